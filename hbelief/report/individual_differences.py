"""What the report shows of correlations with traits, of reliabilities, and of what a user added in PyMC."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hbelief.inference.formulas.pairings import pairings_of
from hbelief.report.drawing import embed
from hbelief.report.figures.effects import correlations_by_method
from hbelief.verdict.claims import leading_among
from hbelief.verdict.individual_differences import correlation_for, doubt_on_reliability, pairing_in_words
from hbelief.verdict.verdict import Verdict

if TYPE_CHECKING:
    from hbelief.results.result import Result


def differences_section(result: Result, verdict: Verdict) -> dict[str, Any] | None:
    if result.correlations.empty:
        return None
    pairings = pairings_of(result.design)
    table = result.correlations.merge(result.sensitivity, on=["learner", "quantity"], how="left")
    table = table.fillna({"diagnosis": "", "converged": True})
    table[["target", "label"]] = table["quantity"].str.split(":", n=1, expand=True)
    table["meaning"] = [pairing_in_words(pairings[label]) for label in table["label"]]
    signs = {
        (claim.finding.learner, quantity): claim.sign
        for claim in verdict.claims.values()
        if (quantity := correlation_for(result, claim))
    }
    table["claimed"] = [signs.get(key) for key in zip(table["learner"], table["quantity"], strict=True)]
    fitted = [record for record in result.ranked_learners if record.name in set(table["learner"])]
    has_occasions = any(pairing.trait is None for pairing in pairings.values())
    focal = {name for name, _ in signs} | (
        {leading_among(result, fitted).name} if has_occasions or not signs else set()
    )
    learners = []
    for record in sorted(fitted, key=lambda record: record.name not in focal):
        own = table[table["learner"] == record.name]
        learners.append(
            {
                "name": record.name,
                "is_focal": record.name in focal,
                "rows": own.to_dict("records"),
                "figure": embed(correlations_by_method(own)) if record.name in focal else None,
                "doubt": doubt_on_reliability(result, record, verdict.claims) * has_occasions,
            }
        )
    has_traits = any(pairing.trait is not None for pairing in pairings.values())
    return {"learners": learners, "has_traits": has_traits, "has_occasions": has_occasions}


def extension_section(result: Result) -> dict[str, Any] | None:
    """A result that came from PyMC has one learner."""
    record = result.learners[0]
    if not record.extension:
        return None
    table = result.summary.merge(result.sensitivity, on=["learner", "quantity"]).fillna({"diagnosis": ""})
    return {"record": record, "rows": table[table["quantity"].isin(record.added_quantities)].to_dict("records")}

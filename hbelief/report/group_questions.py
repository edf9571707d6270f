"""What the report shows of the controls and of the formulas' effects."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief.report.answers import agreement
from hbelief.report.drawing import embed
from hbelief.report.figures import effects as effect_figures
from hbelief.verdict.controls import rivals
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.verdict import Verdict

if TYPE_CHECKING:
    from hbelief.results.result import Result

_REASONS = {
    "grouping": "the two-stage test treats subjects as independent, while the hierarchy knows that they come in groups",
    "bound": "many MAP estimates lie at a bound, where they say little and weigh on the test all the same",
    "weak identification": "one subject's choices fix this so loosely that the priors steer the MAP estimates",
    "shrinkage": "the hierarchy weighs each subject by how much their choices reveal, and least squares does not",
}


def controls_section(verdict: Verdict) -> dict[str, Any] | None:
    claims = {quantity: claim for quantity, claim in verdict.claims.items() if len(claim.family) > 1}
    key = in_prose(f"+{' or +'.join(controls)} for {rival}" for rival, controls in rivals().items())
    return {"figure": embed(effect_figures.under_controls(claims)), "key": key} if claims else None


def effects_section(result: Result, verdict: Verdict) -> dict[str, Any] | None:
    if result.effects.empty:
        return None
    focal = {claim.finding.learner for quantity, claim in verdict.claims.items() if quantity in verdict.effects}
    table = result.effects.merge(result.sensitivity, on=["learner", "quantity"], how="left")
    table["agreement"] = [
        "" if pd.isna(row.agree) else agreement(row.agree, row.mean, row.map_mean) for row in table.itertuples()
    ]
    table[["target", "label"]] = table["quantity"].str.split(":", n=1, expand=True)
    table["meaning"] = table["label"].map(partial(effect_in_words, result.design))
    table["on_link"] = table["target"].str.endswith(("_link", "_logit"))
    learners = []
    for record in sorted(result.ranked_learners, key=lambda record: record.name not in focal):
        fit, own = result.posterior_fits.get(record.name), table[table["learner"] == record.name]
        has_margins = fit and record.name in focal and len(fit.margins)
        drawn = list(fit.margins.groupby("column", sort=False)) if fit and has_margins else []
        if len(own):
            learners.append(
                {
                    "name": record.name,
                    "is_focal": record.name in focal,
                    "converged": not (fit and fit.convergence.failures),
                    "natural": own[~own["on_link"]].fillna({"diagnosis": ""}).to_dict("records"),
                    "link": own[own["on_link"]].fillna({"diagnosis": ""}).to_dict("records"),
                    "levels": {name: _by_level(e) for name, e in drawn if e["position"].isna().all()},
                    "figures": {name: embed(effect_figures.groups_and_slopes(result, record, e)) for name, e in drawn},
                }
            )
    design = result.design
    return {
        "learners": learners,
        "reasons": {name: why for name, why in _REASONS.items() if (table["reason"] == name).any()},
        "levels": {
            ":".join(name): len(factor.categories) for name, factor in design.factors.items() if name != ("subject",)
        },
    }


def _by_level(margins: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each quantity, its population mean at each level of one column."""
    found: dict[str, dict[str, Any]] = {}
    for row in margins.itertuples():
        found.setdefault(row.quantity, {})[f"{row.value}, {row.by} {row.by_value}" if row.by else row.value] = row
    return found

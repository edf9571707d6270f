"""What the report shows of the rival explanations and of the formulas' effects."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from hbelief.report.answers import agreement
from hbelief.report.drawing import embed
from hbelief.report.figures import effects as effect_figures
from hbelief.report.figures.accounts import across_accounts
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.verdict import Verdict

if TYPE_CHECKING:
    from hbelief.results.result import Result

_BEST_OF_A_KIND, _MOST_PANELS = 3, 6
_REASONS = {
    "grouping": "the two-stage test treats subjects as independent, while the hierarchy knows that they come in groups",
    "bound": "many MAP estimates lie at a bound, where they say little and weigh on the test all the same",
    "weak identification": "one subject's choices fix this so loosely that the priors steer the MAP estimates",
    "shrinkage": "the hierarchy weighs each subject by how much their choices reveal, and least squares does not",
}


def accounts_section(result: Result, verdict: Verdict) -> dict[str, Any] | None:
    if not verdict.search:
        return None
    quoted = [(quantity, claim.estimate) for quantity, claim in verdict.claims.items() if claim.average]
    table = result.accounts
    is_best = table.groupby("has_asymmetry").cumcount() < _BEST_OF_A_KIND
    return {
        "figure": embed(across_accounts(verdict.search, dict(quoted[:_MOST_PANELS]))) if quoted else None,
        "best": table[is_best].to_dict("records"),
        "rest": table[~is_best].to_dict("records"),
    }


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
    table["converged"] = [
        name not in result.posterior_fits or result.posterior_fits[name].is_reliable(quantity)
        for name, quantity in zip(table["learner"], table["quantity"], strict=True)
    ]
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
                    "converged": own["converged"].all(),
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

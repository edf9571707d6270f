"""What the report shows of the controls and of the formulas' effects."""

from typing import Any

from hbelief.inference.analysis import Analysis
from hbelief.inference.effects import REASONS
from hbelief.inference.verdict import Verdict
from hbelief.report import effect_figures
from hbelief.report.drawing import embed


def controls_section(verdict: Verdict) -> dict[str, Any] | None:
    claims = {quantity: claim for quantity, claim in verdict.claims.items() if len(claim.family) > 1}
    return {"figure": embed(effect_figures.under_controls(claims))} if claims else None


def effects_section(analysis: Analysis, verdict: Verdict) -> dict[str, Any] | None:
    if analysis.effects.empty:
        return None
    carrying = {claim.finding.learner for quantity, claim in verdict.claims.items() if quantity in verdict.effects}
    table = analysis.effects.merge(analysis.sensitivity, on=["learner", "quantity"], how="left")
    table["agreement"] = table["agree"].map({True: "Yes", False: "No"}).fillna("")
    table[["target", "label"]] = table["quantity"].str.split(":", n=1, expand=True)
    table["meaning"] = table["label"].map(analysis.design.in_words)
    table["on_link"] = table["target"].str.endswith(("_link", "_logit"))
    learners = []
    for record in sorted(analysis.ranked_learners, key=lambda each: each.name not in carrying):
        fit, own = analysis.posterior_fits.get(record.name), table[table["learner"] == record.name]
        drawn = (
            fit.margins.groupby("column", sort=False) if fit and record.name in carrying and len(fit.margins) else ()
        )
        if len(own):
            learners.append(
                {
                    "name": record.name,
                    "carries": record.name in carrying,
                    "converged": not (fit and fit.convergence.failures),
                    "natural": own[~own["on_link"]].fillna({"diagnosis": ""}).to_dict("records"),
                    "link": own[own["on_link"]].fillna({"diagnosis": ""}).to_dict("records"),
                    "figures": {
                        name: embed(effect_figures.groups_and_slopes(analysis, record, e)) for name, e in drawn
                    },
                }
            )
    design = analysis.design
    return {
        "learners": learners,
        "reasons": {name: why for name, why in REASONS.items() if (table["reason"] == name).any()},
        "levels": {
            ":".join(name): len(each.categories) for name, each in design.factors.items() if name != ("subject",)
        },
    }

"""The report: one HTML file with its figures inside."""

from pathlib import Path
from typing import Any

from hbelief.checks.behaviour.of_fit import regressions_of
from hbelief.inference import sensitivity
from hbelief.inference.loo import subjects as subject_loo
from hbelief.inference.sampler import convergence
from hbelief.logs.summary import summarise
from hbelief.report import arviz_figures, behaviour_figures, estimate_figures, wording
from hbelief.report.advice import advice_on
from hbelief.report.behaviour_sections import predictions_section, regressions_section
from hbelief.report.drawing import embed, house_style
from hbelief.report.group_questions import controls_section, effects_section
from hbelief.report.methods import methods_of
from hbelief.report.rendering import write_page
from hbelief.results.analysis import Analysis
from hbelief.results.records import LearnerRecord
from hbelief.verdict import ranking, verdict


def write_report(analysis: Analysis, conclusion: verdict.Verdict, path: Path) -> None:
    ranked = analysis.ranked_learners
    with house_style():
        figures = {"curves": embed(behaviour_figures.learning_curves(analysis))}
        if len(ranked) > 1 and analysis.map_fits:
            figures["pp"] = embed(estimate_figures.posterior_probabilities(analysis))
        if len(ranked) > 1 and analysis.posterior_fits:
            figures["comparison"] = embed(arviz_figures.comparison(analysis.comparison))
        # Figures for every control would bury those of the learners that matter.
        leading = [each.finding.learner for each in conclusion.claims.values()] or [ranked[0].name]
        leading += [conclusion.winner] if conclusion.winner else []
        learners = [_about(analysis, each, each.name in leading or not each.add_ons) for each in ranked]
        learners.sort(key=lambda each: (each["record"].name != leading[0], not each["in_full"]))
        sections = {"controls": controls_section(conclusion), "effects": effects_section(analysis, conclusion)}
    regressions, checks = regressions_of(analysis), analysis.behaviour.get("predictions")
    of_behaviour = {
        "regressions": regressions and regressions_section(regressions),
        "predictions": None
        if checks is None
        else predictions_section([checks[checks["learner"] == each.name] for each in ranked]),
    }
    write_page(
        "report.html",
        path,
        **of_behaviour,
        analysis=analysis,
        has_map=bool(analysis.map_fits),
        has_posterior=bool(analysis.posterior_fits),
        one_subject=len(analysis.log.subjects) == 1,
        verdict=conclusion,
        opening=wording.opening(analysis, conclusion),
        side_by_side=wording.side_by_side(conclusion),
        read=summarise(analysis.log),
        figures=figures,
        **sections,
        learners=learners,
        methods=[
            *methods_of(analysis),
            *(each["methods"] for each in of_behaviour.values() if each and each["methods"]),
        ],
        limits=vars(convergence) | vars(subject_loo) | vars(ranking) | vars(sensitivity),
    )


def _about(analysis: Analysis, learner: LearnerRecord, in_full: bool) -> dict[str, Any]:
    fit = analysis.posterior_fits.get(learner.name)
    figures, drawn = {}, in_full and learner.parameters
    if drawn and learner.rates:
        figures["rates"] = estimate_figures.rates(analysis, learner)
    if drawn and fit and analysis.map_fits:
        figures["shrinkage"] = estimate_figures.shrinkage(analysis, learner)
    if drawn and fit:
        figures["forest"] = arviz_figures.forest(fit, learner)
    if fit and (drawn or fit.failures):
        figures["ranks"] = arviz_figures.ranks(fit, learner)
        figures["pareto_k"] = arviz_figures.pareto_k(fit)

    def by_quantity(summary: Any) -> dict[str, Any]:
        return summary[summary["learner"] == learner.name].set_index("quantity").to_dict("index")

    subjects = []
    if analysis.map_fits:
        subjects.append(("MAP", analysis.map_estimates(learner), analysis.unused(learner, "map")))
    if fit:
        subjects.append(
            ("Posterior mean", analysis.posterior_estimates(learner), analysis.unused(learner, "posterior"))
        )
    posterior = by_quantity(analysis.summary.merge(analysis.sensitivity, on=["learner", "quantity"]))
    return {
        "record": learner,
        "in_full": in_full,
        "correlations": {name: row for name, row in posterior.items() if name.startswith("correlation[")},
        "fit": fit,
        "advice": advice_on(fit) if fit else [],
        "figures": {name: embed(figure) for name, figure in figures.items()},
        "map": by_quantity(analysis.map_summary),
        "posterior": posterior,
        "subjects": subjects,
        "any_unused": any(unused.any(axis=None) for _, _, unused in subjects),
    }

"""The report: one HTML file with its figures inside."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hbelief.checks.behaviour.of_fit import regressions_in
from hbelief.inference.loo import subjects as subject_loo
from hbelief.inference.sampler import convergence
from hbelief.learners.own_tasks import on_poor_recovery
from hbelief.logs.summary import summarise
from hbelief.report.answers import side_by_side
from hbelief.report.behaviour_sections import predictions_section, regressions_section
from hbelief.report.drawing import embed, house_style
from hbelief.report.figures import curves as behaviour_figures
from hbelief.report.figures import estimates as estimate_figures
from hbelief.report.figures import posterior as arviz_figures
from hbelief.report.group_questions import accounts_section, effects_section
from hbelief.report.individual_differences import differences_section, extension_section
from hbelief.report.methods import methods_of, units_of_times
from hbelief.report.rendering import write_page
from hbelief.verdict import diagnostics, ranking
from hbelief.verdict.diagnostics import advice_on
from hbelief.verdict.opening import opening

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


def write_report(result: Result, path: Path) -> None:
    ranked, verdict = result.ranked_learners, result.verdict
    with house_style():
        figures = {"curves": embed(behaviour_figures.learning_curves(result))}
        if len(ranked) > 1 and result.map_fits:
            figures["pp"] = embed(estimate_figures.posterior_probabilities(result))
        if len(ranked) > 1 and result.posterior_fits:
            figures["comparison"] = embed(arviz_figures.comparison(result.comparison))
        # Figures for every set of add-ons would bury those of the learners that matter.
        quoted = [*verdict.parameters, *(claim.finding for claim in verdict.claims.values())]
        leading = [finding.learner for finding in quoted] or [ranked[0].name]
        leading += [verdict.winner] if verdict.winner else []
        learners = [_about(result, learner, learner.name in leading or not learner.add_ons) for learner in ranked]
        learners.sort(key=lambda about: (about["record"].name != leading[0], not about["in_full"]))
        sections = {"accounts": accounts_section(result, verdict), "effects": effects_section(result, verdict)}
        sections |= {"differences": differences_section(result, verdict), "extension": extension_section(result)}
    regressions, checks = regressions_in(result.behaviour), result.behaviour.get("predictions")
    of_behaviour = {
        "regressions": regressions and regressions_section(regressions),
        "predictions": None
        if checks is None
        else predictions_section(
            [checks[checks["learner"] == learner.name] for learner in ranked], result.behaviour.get("time_predictions")
        ),
    }
    write_page(
        "report.html",
        path,
        **of_behaviour,
        result=result,
        has_map=bool(result.map_fits),
        has_posterior=bool(result.posterior_fits),
        one_subject=len(result.log.subjects) == 1,
        verdict=verdict,
        opening=opening(result, verdict),
        side_by_side=side_by_side(verdict),
        read=summarise(result.log),
        units_of_times=units_of_times(result.learners),
        figures=figures,
        **sections,
        learners=learners,
        methods=[
            *methods_of(result),
            *(section["methods"] for section in of_behaviour.values() if section and section["methods"]),
        ],
        limits=vars(convergence) | vars(subject_loo) | vars(ranking) | vars(diagnostics),
    )


def _about(result: Result, learner: LearnerRecord, in_full: bool) -> dict[str, Any]:
    fit = result.posterior_fits.get(learner.name)
    figures, drawn = {}, in_full and learner.parameters
    # A lone rate has its panel among the parameters.
    has_rates = drawn and len(learner.rates) > 1
    if has_rates:
        figures["rates"] = estimate_figures.rates(result, learner)
    if drawn:
        figures["parameters"] = estimate_figures.parameters(result, learner)
    if has_rates and fit:
        figures["forest"] = arviz_figures.forest(fit, learner)
    if fit and (drawn or fit.failures):
        figures["ranks"] = arviz_figures.ranks(fit, learner)
        figures["pareto_k"] = arviz_figures.pareto_k(fit)

    def by_quantity(summary: Any) -> dict[str, Any]:
        return summary[summary["learner"] == learner.name].set_index("quantity").to_dict("index")

    subjects = []
    if result.map_fits:
        subjects.append(("MAP", result.map_estimates(learner), result.unused(learner, "map")))
    if fit:
        subjects.append(("Posterior mean", result.posterior_estimates(learner), result.unused(learner, "posterior")))
    posterior = by_quantity(result.summary.merge(result.sensitivity, on=["learner", "quantity"]))
    return {
        "record": learner,
        "in_full": in_full,
        "on_recovery": on_poor_recovery(learner.base.partition("+")[0]) if learner.built_in else "",
        "correlations": {name: row for name, row in posterior.items() if name.startswith("correlation[")},
        "fit": fit,
        "advice": advice_on(fit) if fit else [],
        "unmixed": list(fit.unmixed_subjects.index) if fit else [],
        "figures": {name: embed(figure) for name, figure in figures.items()},
        "map": by_quantity(result.map_summary),
        "posterior": posterior,
        "subjects": subjects,
        "cautions": result.cautions(learner),
        "any_unused": any(unused.any(axis=None) for _, _, unused in subjects),
    }

"""The report: one HTML file with its figures inside."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hbelief.files import atomically
from hbelief.inference import convergence, subject_loo, verdict
from hbelief.inference.analysis import Analysis
from hbelief.inference.records import LearnerRecord
from hbelief.logs.summary import summarise
from hbelief.report import arviz_figures, behaviour_figures, estimate_figures, wording
from hbelief.report.advice import advice_on
from hbelief.report.drawing import embed, house_style
from hbelief.report.methods import methods_of


def write_report(analysis: Analysis, conclusion: verdict.Verdict, path: Path) -> None:
    templates = Environment(
        loader=PackageLoader("hbelief.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True,
        lstrip_blocks=True,
    )  # fmt: skip
    templates.filters.update(
        number=wording.number,
        estimate=wording.estimate,
        p_value=wording.p_value,
        probability=wording.probability,
    )
    ranked = analysis.ranked_learners
    with house_style():
        figures = {"curves": embed(behaviour_figures.learning_curves(analysis))}
        if len(ranked) > 1 and analysis.map_fits:
            figures["pp"] = embed(estimate_figures.posterior_probabilities(analysis))
        if len(ranked) > 1 and analysis.posterior_fits:
            figures["comparison"] = embed(arviz_figures.comparison(analysis.comparison))
        learners = [_about(analysis, learner) for learner in ranked]
    page = templates.get_template("report.html").render(
        analysis=analysis,
        has_map=bool(analysis.map_fits),
        has_posterior=bool(analysis.posterior_fits),
        one_subject=len(analysis.log.subjects) == 1,
        verdict=conclusion,
        side_by_side=wording.side_by_side(conclusion),
        read=summarise(analysis.log),
        figures=figures,
        learners=learners,
        methods=methods_of(analysis),
        interval=wording.interval,
        limits=vars(convergence) | vars(subject_loo) | vars(verdict),
    )
    with atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _about(analysis: Analysis, learner: LearnerRecord) -> dict[str, Any]:
    fit = analysis.posterior_fits.get(learner.name)
    figures = {}
    if learner.rates:
        figures["rates"] = estimate_figures.rates(analysis, learner)
    if fit and analysis.map_fits:
        figures["shrinkage"] = estimate_figures.shrinkage(analysis, learner)
    if fit:
        figures["forest"] = arviz_figures.forest(fit, learner)
        figures["ranks"] = arviz_figures.ranks(fit, learner)
        figures["pareto_k"] = arviz_figures.pareto_k(fit)

    def by_quantity(summary: Any) -> dict[str, Any]:
        return summary[summary["learner"] == learner.name].set_index("quantity").to_dict("index")

    return {
        "record": learner,
        "fit": fit,
        "advice": advice_on(fit) if fit else [],
        "figures": {name: embed(figure) for name, figure in figures.items()},
        "map": by_quantity(analysis.map_summary),
        "posterior": by_quantity(analysis.summary),
        "subjects_by_map": analysis.map_estimates(learner) if analysis.map_fits else None,
        "subjects_by_posterior": analysis.posterior_estimates(learner) if fit else None,
    }

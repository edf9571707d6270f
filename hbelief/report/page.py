"""The report: one HTML file with its figures inside."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hbelief.checks.behaviour.of_fit import regressions_in
from hbelief.inference.loo import subjects as subject_loo
from hbelief.inference.sampler import convergence
from hbelief.logs.summary import summarise
from hbelief.report import tables
from hbelief.report.answers import side_by_side
from hbelief.report.behaviour_sections import predictions_section, regressions_section
from hbelief.report.charts.files import embed_all
from hbelief.report.charts.of_result import charts_of
from hbelief.report.estimates_section import learners_in_order
from hbelief.report.group_questions import accounts_section, effects_section
from hbelief.report.html_tables import as_html
from hbelief.report.individual_differences import differences_section, extension_section
from hbelief.report.methods import methods_html
from hbelief.report.methods.learners import units_of_times
from hbelief.report.rendering import write_page
from hbelief.verdict import diagnostics, ranking
from hbelief.verdict.diagnostics import on_convergence
from hbelief.verdict.opening import opening

if TYPE_CHECKING:
    from hbelief.results.result import Result


def write_report(result: Result, path: Path) -> None:
    ranked, verdict = result.ranked_learners, result.verdict
    sections = {"accounts": accounts_section(result, verdict), "effects": effects_section(result)}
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
    of_all_learners = tables.comparison(result), tables.trial_level_comparison(result), tables.diagnostics(result)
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
        side_by_side=side_by_side(result),
        convergence=on_convergence(result.posterior_fits),
        tables={table.id: as_html(table) for table in of_all_learners if table},
        read=summarise(result.log),
        units_of_times=units_of_times(result.learners),
        figures=embed_all(charts_of(result)),
        **sections,
        learners=learners_in_order(result),
        methods=methods_html(result),
        limits=vars(convergence) | vars(subject_loo) | vars(ranking) | vars(diagnostics),
    )

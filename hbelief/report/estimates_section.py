"""What the report shows of each learner: its estimates, its subjects and its diagnostics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hbelief.learners.own_tasks import on_poor_recovery
from hbelief.report import tables
from hbelief.report.charts.of_result import shown_in_full
from hbelief.report.html_tables import defined, of_learner
from hbelief.verdict.diagnostics import advice_on

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_MOST_CELLS_OF_THE_LEADER, _MOST_CELLS_OF_OTHERS = 120_000, 5_000
"""In a table of subjects, at about 13 bytes each. A larger one is left to the folder and the export."""


def learners_in_order(result: Result) -> list[dict[str, Any]]:
    """The one that the verdict rests on comes first."""
    in_full = shown_in_full(result)
    rest = [learner for learner in result.ranked_learners if learner not in in_full]
    return [_about(result, learner, learner in in_full, learner is in_full[0]) for learner in (*in_full, *rest)]


def _about(result: Result, learner: LearnerRecord, in_full: bool, leads: bool) -> dict[str, Any]:
    fit = result.posterior_fits.get(learner.name)

    methods = ["map"] * bool(result.map_fits) + ["posterior"] * bool(fit)
    n_cells = len(result.design.conditions.subject) * len(learner.of_subjects) * (len(methods) + bool(fit))
    is_light = n_cells <= (_MOST_CELLS_OF_THE_LEADER if leads else _MOST_CELLS_OF_OTHERS)
    return {
        "record": learner,
        "in_full": in_full,
        "on_recovery": on_poor_recovery(learner.base.partition("+")[0]) if learner.built_in else "",
        "estimates": of_learner(result, learner, tables.estimates(result, learner), defined),
        "correlations": of_learner(result, learner, tables.between_parameters(result, learner)),
        "subjects": of_learner(result, learner, tables.subjects(result, learner)) if is_light else None,
        "fit": fit,
        "advice": advice_on(fit) if fit else [],
        "unmixed": list(fit.unmixed_subjects.index) if fit else [],
        "cautions": result.cautions(learner),
        "any_unused": any(result.unused(learner, method).any(axis=None) for method in methods),
    }

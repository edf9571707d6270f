"""What a fit adds about behaviour itself: the model-free regressions, and each learner's predictive check."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief.arrays import Floats
from hbelief.behaviour.predictive import MOST_REPLAYS, check_predictions
from hbelief.behaviour.regressions import MAX_GROUPS_OF_ONE_SUBJECT, Regressions, regress
from hbelief.design.design import Design
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.analysis import Analysis
from hbelief.inference.draws import draws_of, points_by_lane
from hbelief.inference.hierarchy import Hierarchy
from hbelief.learners.contract import Learner
from hbelief.progress import Progress
from hbelief.tasks.task import Task


def behaviour_tables(
    analysis: Analysis, likelihoods: Sequence[Likelihood], task: Task | None, progress: Progress
) -> dict[str, pd.DataFrame]:
    """`predictions` and, since they are sampled too, the regressions' tables where there are posteriors."""
    log, seed, checks = analysis.log, analysis.settings.seed, []
    with progress.bar("Predictive checks", len(likelihoods)) as done:
        for each in likelihoods:
            checks.append(check_predictions(log, each, _points(analysis, each.learner), task, seed))
            done(len(checks))
    tables = {"predictions": pd.concat(checks, ignore_index=True)}
    if analysis.posterior_fits:
        regressions = regress(log, seed, progress, _groups(analysis.design), task)
        tables |= {f"regression_{name}": table for name, table in regressions._asdict().items()}
    return tables


def regressions_of(analysis: Analysis) -> Regressions | None:
    tables = [analysis.behaviour.get(f"regression_{name}") for name in Regressions._fields]
    return None if tables[0] is None else Regressions(*tables)


def _points(analysis: Analysis, learner: Learner) -> Floats:
    """(draw, parameter, lane), on the scale that the learner sees."""
    log = analysis.log
    if not learner.parameters:
        return np.empty((1, 0, len(log.lanes.length)))
    if fit := analysis.posterior_fits.get(learner.name):
        hierarchy = Hierarchy(learner, analysis.design)
        return points_by_lane(hierarchy, draws_of(fit.tree.posterior.to_dataset(), hierarchy), MOST_REPLAYS)
    table = analysis.map_fits[learner.name].table
    by_subject = np.array([each.as_seen(table[each.name].to_numpy(), log.span) for each in learner.parameters])
    return by_subject[None, :, log.lanes.subject]


def _groups(design: Design) -> pd.Series | None:
    """Each lane's level of the first predictor that forms groups. The regressions know of no other grouping."""
    for predictor in () if design.has_groupings else design.predictors.values():
        column = design.conditions.table[predictor.columns[0]]
        if len(predictor.columns) == 1 and (predictor.baseline or column.nunique() <= MAX_GROUPS_OF_ONE_SUBJECT):
            levels = sorted(map(str, column.sort_values().unique()), key=lambda each: each != predictor.baseline)
            by_lane = column.astype("str").take(design.conditions.of_lane).reset_index(drop=True)
            return by_lane.astype(pd.CategoricalDtype(levels))
    return None

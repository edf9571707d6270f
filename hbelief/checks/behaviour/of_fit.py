"""What a fit adds about behaviour itself: the model-free regressions, and each learner's predictive check."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.progress import Progress
from hbelief.checks.behaviour.predictive import MOST_REPLAYS, check_predictions
from hbelief.checks.behaviour.regressions import MAX_GROUPS_OF_ONE_SUBJECT, Regressions, regress
from hbelief.checks.replay.replay import Replay
from hbelief.inference.draws import draws_of, points_by_lane
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import MapFit, point_in
from hbelief.inference.posterior import PosteriorFit
from hbelief.logs.log import ChoiceLog

_REGRESSION_TABLES = [f"regression_{name}" for name in Regressions._fields]


type _Tables = dict[str, pd.DataFrame]


class _OnFirstUse(Mapping[str, pd.DataFrame]):
    """Tables that can take longer than the fits, and that a verdict may not need."""

    def __init__(self, makers: Mapping[str, Callable[[], _Tables]]) -> None:
        self._makers = makers
        self._made: _Tables = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._made:
            self._made |= self._makers[name]()
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __reduce__(self) -> tuple[object, ...]:
        # Learners hold functions, which could not be pickled.
        return dict, (dict(self),)


def behaviour_tables(
    replay: Replay,
    hierarchies: Sequence[Hierarchy],
    fits: Mapping[str, MapFit | PosteriorFit],
    seed: int,
    saved: Mapping[str, pd.DataFrame],
    progress: Progress,
) -> Mapping[str, pd.DataFrame]:
    """`predictions` and, since they are sampled too, the regressions' tables where there are posteriors.

    Each is made when it is first read, but not what `saved` holds of them.
    """

    def predictions() -> _Tables:
        checks = []
        checked = dict(list(saved["predictions"].groupby("learner"))) if saved else {}
        with progress.bar("Predictive checks", len(hierarchies)) as done:
            for hierarchy in hierarchies:
                learner = hierarchy.learner
                if (check := checked.get(learner.name)) is None:
                    check = check_predictions(replay, learner, _points(replay.log, hierarchy, fits[learner.name]), seed)
                checks.append(check)
                done(len(checks))
        return {"predictions": pd.concat(checks, ignore_index=True)}

    def regressions() -> _Tables:
        found = regressions_in(saved) or regress(replay, seed, progress, _groups(hierarchies[0].design))
        return dict(zip(_REGRESSION_TABLES, found, strict=True))

    is_sampled = any(isinstance(fit, PosteriorFit) for fit in fits.values())
    return _OnFirstUse({"predictions": predictions} | dict.fromkeys(_REGRESSION_TABLES * is_sampled, regressions))


def replay_hash(replay: Replay) -> str:
    """Of all that those tables take from a replay."""
    best = b"" if replay.best is None else replay.best.tobytes()
    return sha256(f"{replay.fingerprint} {replay.description}".encode() + best).hexdigest()


def regressions_in(tables: Mapping[str, pd.DataFrame]) -> Regressions | None:
    return Regressions(*(tables[name] for name in _REGRESSION_TABLES)) if _REGRESSION_TABLES[0] in tables else None


def _points(log: ChoiceLog, hierarchy: Hierarchy, fit: MapFit | PosteriorFit) -> Floats:
    """(draw, parameter, lane), on the scale that the learner sees."""
    learner = hierarchy.learner
    if not learner.parameters:
        return np.empty((1, 0, len(log.lanes.length)))
    if isinstance(fit, PosteriorFit):
        return points_by_lane(hierarchy, draws_of(fit.tree.posterior.to_dataset(), hierarchy), MOST_REPLAYS)
    return point_in(fit.table, learner, log.scale)[None, :, log.lanes.subject]


def _groups(design: Design) -> pd.Series | None:
    """Each lane's level of the first predictor that forms groups. The regressions know of no other grouping."""
    for predictor in () if design.has_groupings else design.predictors.values():
        column = design.conditions.table[predictor.columns[0]]
        if len(predictor.columns) == 1 and (predictor.baseline or column.nunique() <= MAX_GROUPS_OF_ONE_SUBJECT):
            levels = sorted(map(str, column.sort_values().unique()), key=lambda learner: learner != predictor.baseline)
            by_lane = column.astype("str").take(design.conditions.of_lane).reset_index(drop=True)
            return by_lane.astype(pd.CategoricalDtype(levels))
    return None

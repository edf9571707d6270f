"""What a fit adds about behaviour itself: the model-free regressions, and each learner's predictive check."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.progress import Progress
from hbelief.checks.behaviour.predictive import MOST_REPLAYS, check_predictions
from hbelief.checks.behaviour.regressions import MAX_GROUPS_OF_ONE_SUBJECT, Regressions, regress
from hbelief.checks.behaviour.times import TimeCheck
from hbelief.checks.replay.replay import Replay
from hbelief.inference.draws import draws_of, points_by_lane
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import MapFit
from hbelief.inference.posterior import PosteriorFit
from hbelief.learners.contract import Learner
from hbelief.learners.step import step_of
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
    """`predictions`, any `time_predictions` and, where there are posteriors, the regressions' tables.

    Each is made when it is first read, but not what `saved` holds of them.
    """

    predicted = ["predictions", *["time_predictions"] * _times_first_choice(hierarchies[0].learner)]

    def predictions() -> _Tables:
        checks: list[_Tables] = []
        checked = {name: dict(list(saved[name].groupby("learner"))) if name in saved else {} for name in predicted}
        with progress.bar("Predictive checks", len(hierarchies)) as done:
            for hierarchy in hierarchies:
                learner = hierarchy.learner
                if all(learner.name in by_learner for by_learner in checked.values()):
                    checks.append({name: by_learner[learner.name] for name, by_learner in checked.items()})
                else:
                    checks.append(_checked(replay, learner, _points(replay.log, hierarchy, fits[learner.name]), seed))
                done(len(checks))
        return {name: pd.concat([check[name] for check in checks], ignore_index=True) for name in predicted}

    def regressions() -> _Tables:
        found = regressions_in(saved) or regress(replay, seed, progress, _groups(hierarchies[0].design))
        return dict(zip(_REGRESSION_TABLES, found, strict=True))

    is_sampled = any(isinstance(fit, PosteriorFit) for fit in fits.values())
    return _OnFirstUse(
        dict.fromkeys(predicted, predictions) | dict.fromkeys(_REGRESSION_TABLES * is_sampled, regressions)
    )


def _times_first_choice(learner: Learner) -> bool:
    return "choice" in step_of(learner).timed_columns


def _checked(replay: Replay, learner: Learner, points: Floats, seed: int) -> _Tables:
    if not _times_first_choice(learner):
        return {"predictions": check_predictions(replay, learner, points, seed)}
    times = TimeCheck(replay)
    of_choices = check_predictions(replay, learner, points, seed, times.add)
    return {"predictions": of_choices, "time_predictions": times.table(learner.name)}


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
    return fit.points_by_lane(hierarchy)


def _groups(design: Design) -> pd.Series | None:
    """Each lane's level of the first predictor that forms groups. The regressions know of no other grouping."""
    for predictor in () if design.has_groupings else design.predictors.values():
        column = design.conditions.table[predictor.columns[0]]
        if len(predictor.columns) == 1 and (predictor.baseline or column.nunique() <= MAX_GROUPS_OF_ONE_SUBJECT):
            levels = sorted(map(str, column.sort_values().unique()), key=lambda learner: learner != predictor.baseline)
            by_lane = column.astype("str").take(design.conditions.of_lane).reset_index(drop=True)
            return by_lane.astype(pd.CategoricalDtype(levels))
    return None

"""Predictive checks: would a fitted learner, in the subjects' place, have done what they did?"""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.threads import in_threads
from hbelief.checks.behaviour.measures import Measure, Yardstick, at_random
from hbelief.checks.behaviour.tables import CELL, table_of
from hbelief.checks.replay.replay import Replay
from hbelief.inference.intervals import INTERVAL
from hbelief.learners.contract import Learner
from hbelief.logs.lanes import Lanes

MISS_IN_SD = 3
"""A learner is checked on some twenty cells, and by chance one of those would lie outside its 95% interval."""
SMALLEST_MISS = 0.03
"""In probability. A large log shows every learner to be off by a little."""
FEWEST_CHOICES = 20
FEWEST_REPLAYS, MOST_REPLAYS = 50, 200

_TRIALS_REPLAYED = 1_000_000
_TRIALS_WORTH_THREADS = 15_000
"""On shorter arrays, NumPy would spend its time waiting for Python's lock."""
_COLUMNS = {
    "learner": "str", "measure": "str", "best_known": bool, **CELL, "predicted": float, "lower": float, "upper": float,
    "missed": bool, "n_draws": int, "n_replays": int, "source": "str", "description": "str",
}  # fmt: skip


def check_predictions(
    replay: Replay, learner: Learner, draws: Floats, seed: int = 0, watch: Callable[[Lanes], None] = lambda played: None
) -> pd.DataFrame:
    """One row for each cell of each measure: the subjects' share of choices, and the learner's with its 95% interval.

    `draws` is (draw, parameter, lane), on the scale that the learner sees; a MAP fit has one draw. `source` and
    `description` say how the learner got its outcomes. Under one seed, all learners meet the same luck. `watch` is
    shown each replay.
    """
    lanes, replay = replay.log.lanes, replay.suited_to([learner])
    yardstick = Yardstick.of(lanes, replay.best)
    observed = yardstick.measures(lanes)
    n_replays = int(np.clip(_TRIALS_REPLAYED // len(lanes.scored), FEWEST_REPLAYS, MOST_REPLAYS))
    play = replay.player(learner, seed)

    def measured(number: int) -> tuple[Lanes, dict[str, Floats]]:
        played = play(draws[number * len(draws) // n_replays], number)
        measures = yardstick.measures(played) if replay.plays_freely else observed
        return played, {name: _share(measure, played.responses) for name, measure in measures.items()}

    shares, spread = [], in_threads if len(lanes.scored) >= _TRIALS_WORTH_THREADS else map
    for played, own in chain([measured(0)], spread(measured, range(1, n_replays))):
        watch(played)
        shares.append(own)

    how = {"n_draws": len(draws), "n_replays": n_replays, "source": replay.source, "description": replay.description}
    rows = []
    for name, measure in observed.items():
        about = {"learner": learner.name, "measure": name, "best_known": name in yardstick.best}
        cells = measure.cells.assign(
            n_choices=measure.n_choices,
            chance=_share(measure, at_random(lanes)),
            observed=_share(measure, lanes.chosen),
        )
        rows += [
            about | cell | _judged(cell["observed"], cell["n_choices"], predicted[np.isfinite(predicted)]) | how
            for cell, predicted in zip(
                cells.to_dict("records"), np.transpose([own[name] for own in shares]), strict=True
            )
            if cell["n_choices"] >= FEWEST_CHOICES
        ]
    return table_of(rows, _COLUMNS)


def _share(measure: Measure, choices: np.ndarray) -> Floats:
    with np.errstate(invalid="ignore"):
        return measure.total(choices) / measure.n_choices


def _judged(observed: float, n_choices: int, predicted: Floats) -> dict[str, Any]:
    if len(predicted) < FEWEST_REPLAYS / 2:
        # The learner hardly ever meets this kind of trial.
        return {"missed": False}
    lower, upper = np.quantile(predicted, INTERVAL)
    gap = abs(observed - predicted.mean())
    # Half a choice is the continuity correction, which matters where shares are near 0 or 1.
    missed = gap >= SMALLEST_MISS and gap - 0.5 / n_choices > MISS_IN_SD * predicted.std(ddof=1)
    return {"predicted": predicted.mean(), "lower": lower, "upper": upper, "missed": missed}

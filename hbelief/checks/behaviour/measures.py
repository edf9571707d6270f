"""Three measures of choice. Each sorts scored trials into cells, and counts the choices that go to a target.

Cells and targets depend only on earlier trials. So the same count serves for subjects, for a learner that plays
freely, and for one that predicts each of the subjects' choices one step ahead.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.logs.lanes import Lanes

ALIKE = 0.1
"""Options have paid alike if their mean outcomes are within this share of the outcomes' range."""
MOST_STAGES = 8

_MIDDLE = 0.5
_ROUNDING = 1e-7
_AFTER = pd.DataFrame(
    product(["free", "forced"], ["unseen", "good", "bad"], ["good", "bad"]), columns=["agency", "forgone", "outcome"]
)
_PAID = pd.DataFrame({"outcome": ["bad", "good"]})


class Measure(NamedTuple):
    cells: pd.DataFrame
    """One row describes each cell."""
    counted: Flags  # (trial,)
    cell: Integers  # (trial,)
    target: Flags  # (trial, option)

    def share(self, choices: Flags | Floats) -> Floats:
        """How much of each counted trial's (trial, option) choice, or choice probability, goes to the target."""
        return np.multiply(self.target.T, choices.T, order="C").sum(axis=0).compress(self.counted).astype(float)

    def total(self, choices: Flags | Floats) -> Floats:
        return np.bincount(self.cell.compress(self.counted), self.share(choices), len(self.cells))

    @property
    def n_choices(self) -> Integers:
        return np.bincount(self.cell.compress(self.counted), minlength=len(self.cells))


def at_random(lanes: Lanes) -> Floats:
    """The choice probabilities of someone who pays no heed to anything."""
    return lanes.offered / lanes.offered.sum(axis=1, keepdims=True).clip(1)


def stages_of(lanes: Lanes) -> Integers:
    """Edges that cut lanes into stages, shorter at first, where learning is fastest."""
    steps = lanes.trial_step[lanes.scored]
    inner = np.quantile(steps, np.linspace(0, 1, MOST_STAGES + 1)[:-1] ** 1.4, method="lower")
    return np.append(np.unique(inner), steps.max() + 1)


@lru_cache(maxsize=8)
def _cells_of(stages: tuple[int, ...]) -> pd.DataFrame:
    return pd.DataFrame([(first + 1, last) for first, last in pairwise(stages)], columns=["first", "last"])


@dataclass(frozen=True, eq=False)
class History:
    """What had happened in its lane before each trial. Arrays are (option, trial), which sums over options fastest."""

    lanes: Lanes

    @cached_property
    def _step(self) -> Integers:
        return self.lanes.trial_step

    @cached_property
    def _by_option(self) -> list[np.ndarray]:
        """Chosen, offered, shown, and the outcomes shown."""
        lanes = self.lanes
        *flags, outcome = map(np.ascontiguousarray, (lanes.chosen.T, lanes.offered.T, lanes.shown.T, lanes.outcome.T))
        return [*flags, np.where(flags[-1], outcome, 0.0)]

    def _before(self, values: np.ndarray) -> np.ndarray:
        earlier = np.cumsum(values, axis=-1) - values
        return earlier - np.repeat(earlier.take(self.lanes.first_trial, axis=-1), self.lanes.length, axis=-1)

    @cached_property
    def _seen(self) -> tuple[Floats, Integers]:
        _, _, shown, outcome = self._by_option
        return self._before(outcome), self._before(shown)

    @cached_property
    def _usual(self) -> Floats:
        """The mean of all earlier outcomes and one of mid-range. Of two possible outcomes, it lies between them."""
        total, count = self._seen
        return (total.sum(axis=0) + _MIDDLE) / (count.sum(axis=0) + 1)

    @property
    def paid(self) -> Floats:
        """(trial, option): the mean of its earlier outcomes and one of mid-range."""
        total, count = self._seen
        return ((total + _MIDDLE) / (count + 1)).T

    @cached_property
    def _paid_best(self) -> Flags:
        offered = self._by_option[1]
        paid = np.where(offered, self.paid.T, -np.inf)
        return offered & (paid >= paid.max(axis=0) - ALIKE - _ROUNDING)

    def _best(self, known: Flags | None) -> Flags:
        """The (trial, option) ones that are known to be best, or failing that those that have paid best so far."""
        return self._paid_best if known is None else np.ascontiguousarray(known.T)

    def staying(self) -> Measure:
        """Choosing the last option played again, by what it paid, what the best other one shown paid, and who chose."""
        chosen, offered, shown, outcome = self._by_option
        trial = np.arange(len(self._step))
        latest = np.maximum.accumulate(np.where(chosen.any(axis=0), trial, -1))
        last = np.append(-1, latest[:-1])

        def news(seen: Flags) -> Integers:
            """0 if none, 1 if better than usual, 2 if worse, and 3 if neither."""
            above = np.where(seen, outcome, -np.inf).max(axis=0) - self._usual
            return (seen.any(axis=0) * (3 - 2 * (above > _ROUNDING) - (above < -_ROUNDING))).take(last)

        own, forgone, target = news(shown & chosen), news(shown & ~chosen), chosen.take(last, axis=1) & offered
        clear = (own > 0) & (own < 3) & (forgone < 3)
        counted = self.lanes.scored & (last >= trial - self._step) & target.any(axis=0) & clear
        return Measure(_AFTER, counted, 6 * self.lanes.forced[last] + 2 * forgone + own - 1, target.T)

    def learning(self, known: Flags | None, stages: Integers) -> Measure:
        """Choosing the best option where some other is worse, by stage of the lane."""
        best = self._best(known)
        cells = _cells_of(tuple(stages.tolist()))
        stage = (np.searchsorted(stages, np.arange(self.lanes.length.max()), side="right") - 1).take(self._step)
        counted = self.lanes.scored & (self._by_option[1] & ~best).any(axis=0) & (stage >= 0) & (stage < len(cells))
        return Measure(cells, counted, stage, best.T)

    def preference(self, known: Flags | None) -> Measure:
        """Choosing the option chosen most so far where all are equal, by how well the lane has paid."""
        chosen, offered, _, _ = self._by_option
        times = np.where(offered, self._before(chosen & ~self.lanes.forced), -1)
        favourite = times == times.max(axis=0)
        counted = self.lanes.scored & (self._best(known) == offered).all(axis=0) & (favourite.sum(axis=0) == 1)
        return Measure(_PAID, counted, (self._usual > _MIDDLE + _ROUNDING).astype(np.int64), favourite.T)


@dataclass(frozen=True, eq=False)
class Yardstick:
    """How the measures are taken on one log, and so on every replay of it."""

    stages: Integers
    best: Mapping[str, Flags]
    """For each measure that can use them, the options that are truly best."""

    @classmethod
    def of(cls, lanes: Lanes, best: Flags | None) -> Self:
        if best is None:
            return cls(stages_of(lanes), {})
        equal = (best == lanes.offered).all(axis=1)[lanes.scored]
        usable = {"learning": not equal.all(), "preference": equal.any()}
        return cls(stages_of(lanes), {name: best for name, can in usable.items() if can})

    def measures(self, lanes: Lanes) -> dict[str, Measure]:
        history = History(lanes)
        return {
            "learning": history.learning(self.best.get("learning"), self.stages),
            "staying": history.staying(),
            "preference": history.preference(self.best.get("preference")),
        }

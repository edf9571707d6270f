"""The scale on which learners see the outcomes of a log or a task, and where their values start."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import InputError

_TAIL = (0.01, 0.05)
"""Extreme outcomes count as the mean of those between these quantiles, which no one cell can make jump."""
_OTHERS = (0.05, 0.2)
"""Other outcomes, as a share of the rarer of the commonest two, over which a log ceases to be two-valued."""


@dataclass(frozen=True)
class Scale:
    """Learners see `low` as 0 and `high` as 1. All three are in the log's units."""

    low: float
    high: float
    start: float

    @property
    def span(self) -> float:
        return self.high - self.low

    def unrounded(self, reward: Any) -> Any:
        return self.difference_as_seen(reward - self.low)

    def as_seen(self, reward: Any) -> Any:
        """Rounded, so that rewards in any unit give the very same numbers."""
        return np.round(self.unrounded(reward), 13) + 0.0

    def in_log_units(self, seen: Any) -> Any:
        return self.low + self.difference_in_log_units(seen)

    def difference_as_seen(self, difference: Any) -> Any:
        return difference / self.span

    def difference_in_log_units(self, seen: Any) -> Any:
        return seen * self.span

    def weight_as_seen(self, weight: Any) -> Any:
        """Of what multiplies an outcome, such as beta. A product would round otherwise, and change saved results."""
        return weight / (1 / self.span)

    def weight_in_log_units(self, seen: Any) -> Any:
        return seen / self.span


UNIT_SCALE = Scale(0.0, 1.0, 0.5)
"""Of outcomes that are already as learners see them."""


def scale_of(
    outcomes: Floats, lane_length: Integers, ends: tuple[float, float] | None = None, start: float | None = None
) -> Scale:
    """From (trial, option) outcomes in lane order, NaN where not shown. `ends` and `start` replace the defaults."""
    ordered = np.sort(outcomes[~np.isnan(outcomes)])
    if not len(ordered) or ordered[0] == ordered[-1]:
        found = f"Every outcome in the log is {ordered[0]:g}" if len(ordered) else "The log shows no outcome"
        raise InputError(
            f"{found}, so there is no good or bad news to learn from. Check that `reward` is the right column, "
            "and that an outcome of nothing is written as 0: an empty cell means that none was shown."
        )
    usual, others = _two_values(ordered)
    if weight := np.interp(others, _OTHERS, (0, 1)):
        # Two equally common values lie one standard deviation from their mean, so priors mean the same for both.
        bulk = _bulk(ordered)
        middle, spread = _mean_of_options(outcomes.clip(*bulk), lane_length), float(ordered.clip(*bulk).std())
        usual = (1 - weight) * usual + weight * np.array([middle - spread, middle + spread, middle])
    low, high, middle = usual.tolist()
    low, high = ends or (low, high)
    return Scale(low, high, middle if start is None else start)


def _two_values(ordered: Floats) -> tuple[Floats, float]:
    """The commonest two and their midpoint, and how many other outcomes there are for each of the rarer."""
    first = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    counts = np.diff(first, append=len(ordered))
    commonest = np.sort(np.argpartition(counts, -2)[-2:])
    low, high = ordered[first[commonest]]
    return np.array([low, high, (low + high) / 2]), (len(ordered) - counts[commonest].sum()) / counts[commonest].min()


def _bulk(ordered: Floats) -> tuple[float, float]:
    tail = slice(math.floor(_TAIL[0] * len(ordered)), math.ceil(_TAIL[1] * len(ordered)))
    # About its first value, the mean of equal numbers is exact.
    low, high = (float(end[0] + (end - end[0]).mean()) for end in (ordered[tail], ordered[::-1][tail]))
    return (low, high) if low < high else (float(ordered[0]), float(ordered[-1]))


def _mean_of_options(outcomes: Floats, lane_length: Integers) -> float:
    """Each lane's options count alike. A mean over trials would lean towards those that subjects learn to prefer."""
    first_trial, shown = np.cumsum(lane_length) - lane_length, ~np.isnan(outcomes)
    total = np.add.reduceat(np.where(shown, outcomes, 0.0), first_trial)
    count = np.add.reduceat(shown, first_trial, dtype=np.int64)
    return float((total[count > 0] / count[count > 0]).mean())

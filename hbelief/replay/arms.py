"""Which options, in different lanes, are one and the same arm: a source of outcomes that never changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hbelief.arrays import Floats, Integers
from hbelief.logs.lanes import Lanes, count_within
from hbelief.logs.log import ChoiceLog

_SHARED_BY = (("context",), ("block", "context"), ("subject", "context"), ("subject", "block", "context"))
_RECENT = (1, 5)
_Z_OVERALL, _Z_OF_ONE_ARM = 3.0, 4.5


@dataclass(frozen=True, eq=False)
class Arms:
    number: Integers  # (lane, option)
    across_lanes: bool

    @property
    def count(self) -> int:
        return int(self.number.max()) + 1

    def total(self, lanes: Lanes, values: np.ndarray) -> Floats:
        """From (trial, option) to each arm's sum."""
        return np.bincount(self.number[lanes.trial_lane].ravel(), values.ravel(), self.count)


def of_lanes(log: ChoiceLog) -> pd.DataFrame:
    """The first row of each lane."""
    return log.table.take(log.rows[np.cumsum(log.lanes.length) - log.lanes.length]).reset_index(drop=True)


def lane_options(lanes: Lanes) -> np.ndarray:
    """Which options each lane ever offers, (lane, option)."""
    return np.logical_or.reduceat(lanes.offered, np.cumsum(lanes.length) - lanes.length)


def with_names(labels: np.ndarray, present: np.ndarray, known: list[str]) -> np.ndarray:
    """One lane's labels, with its unnamed options named, if `known` leaves just as many names over."""
    unnamed, spare = present & (labels == ""), [each for each in known if each not in labels]
    named = labels.copy()
    if len(spare) == unnamed.sum():
        named[unnamed] = spare
    return named


def groupings(log: ChoiceLog) -> Iterator[Arms]:
    """Ways to pool options of one label, from the widest to none at all."""
    firsts, present = of_lanes(log), lane_options(log.lanes)
    for names in dict.fromkeys(tuple(name for name in each if name in firsts) for each in _SHARED_BY):
        group = firsts.groupby(list(names)).ngroup().to_numpy() if names else np.zeros(len(firsts), dtype=np.int64)
        labels = log.option_labels.copy()
        known = pd.Series(labels.ravel()).groupby(group.repeat(labels.shape[1])).unique()
        for lane in np.flatnonzero((present & (labels == "")).any(axis=1)):
            labels[lane] = with_names(labels[lane], present[lane], sorted(filter(None, known[group[lane]])))
        label = pd.factorize(labels.ravel())[0].reshape(labels.shape)
        # An option that still has no name is pooled with no other.
        key = np.where(
            labels == "", -1 - np.arange(labels.size).reshape(labels.shape), group[:, None] * labels.size + label
        )
        yield Arms(pd.factorize(key.ravel())[0].reshape(labels.shape), across_lanes=int(group.max()) + 1 < len(group))


def steady_arms(log: ChoiceLog) -> Arms | None:
    """The widest pooling under which outcomes show no change over time and no difference between lanes."""
    return next((each for each in groupings(log) if _is_steady(log.lanes, each)), None)


def _is_steady(lanes: Lanes, arms: Arms) -> bool:
    """Whether an option's earlier outcomes in a lane fail to predict its next one, given the arm's mean.

    Each product of a residual with earlier ones has mean 0 however the subject chose, which a chi-squared test
    between lanes could not promise. The last few reveal drift and reversals; all of them, lanes that differ.
    """
    option, trial = np.nonzero(lanes.shown.T)
    lane = lanes.trial_lane[trial]
    arm, outcome = arms.number[lane, option], lanes.outcome[trial, option]
    seen = np.bincount(arm)[arm]
    residual = outcome - np.bincount(arm, outcome)[arm] / seen
    # Two residuals about one estimated mean covary by minus this.
    offset = np.bincount(arm, residual**2)[arm] / (seen * np.maximum(seen - 1, 1))
    earlier = count_within(np.unique(option * len(lanes.length) + lane, return_counts=True)[1])
    before = np.cumsum(residual) - residual
    for n_terms in (earlier, *(np.minimum(earlier, each) for each in _RECENT)):
        products = residual * (before - before[np.arange(len(arm)) - n_terms]) + n_terms * offset
        sums, squares = np.bincount(arm, products), np.bincount(arm, products**2) + 1e-12
        if sums.sum() > _Z_OVERALL * np.sqrt(squares.sum()) or (sums > _Z_OF_ONE_ARM * np.sqrt(squares)).any():
            return False
    return True

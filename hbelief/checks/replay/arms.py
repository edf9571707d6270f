"""Which options, in different lanes, are one and the same arm: a source of outcomes that never changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Integers
from hbelief.logs.inputs import with_names
from hbelief.logs.lanes import Lanes
from hbelief.logs.log import ChoiceLog

_SHARED_BY = (("context",), ("block", "context"), ("subject", "context"), ("subject", "block", "context"))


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
    return log.table.take(log.rows[log.lanes.first_trial]).reset_index(drop=True)


def lane_options(lanes: Lanes) -> np.ndarray:
    """Which options each lane ever offers, (lane, option)."""
    return np.logical_or.reduceat(lanes.offered, lanes.first_trial)


def groupings(log: ChoiceLog) -> Iterator[Arms]:
    """Ways to pool options of one label, from the widest to none at all."""
    firsts, present = of_lanes(log), lane_options(log.lanes)
    for names in dict.fromkeys(tuple(name for name in columns if name in firsts) for columns in _SHARED_BY):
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

"""A log as arrays, free of labels and reward units: all that a learner ever sees."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hbelief.arrays import Flags, Floats, Integers

NO_OPTION = -1
"""In place of an option's number: no one forces this trial, or it was missed, or there is no such option."""
UNSHOWN_OUTCOME = 0.5
"""Fills `outcome` where none was shown. Never learned from; mid-range keeps logarithms and ratios finite."""
OF_TRIALS = ("chosen", "offered", "shown", "outcome", "forced", "scored")
"""The fields of `Lanes` that have a row for each trial."""


@dataclass(frozen=True, eq=False)
class Lanes:
    """Trials in order of subject, lane and time. Outcomes are on the log's `Scale`: two values are 0 and 1."""

    length: Integers  # (lane,)
    subject: Integers  # (lane,), ascending
    chosen: Flags  # (trial, option); all false on a missed trial
    offered: Flags  # (trial, option)
    shown: Flags  # (trial, option)
    outcome: Floats  # (trial, option)
    forced: Flags  # (trial,)
    scored: Flags  # (trial,)
    initial_value: float = 0.5
    zero: float = 0.0  # where a reward of 0 lies on the scale of `outcome`

    @property
    def n_subjects(self) -> int:
        return int(self.subject[-1]) + 1

    @property
    def n_options(self) -> int:
        return self.chosen.shape[1]

    @property
    def trial_lane(self) -> Integers:
        return np.repeat(np.arange(len(self.length)), self.length)

    @property
    def trial_subject(self) -> Integers:
        return np.repeat(self.subject, self.length)

    @property
    def trial_step(self) -> Integers:
        """Each trial's place in its lane, from 0."""
        return count_within(self.length)

    @property
    def first_trial(self) -> Integers:
        """Of each lane."""
        return np.cumsum(self.length) - self.length

    @property
    def first_trial_of_subject(self) -> Integers:
        return self.first_trial[np.searchsorted(self.subject, np.arange(self.n_subjects))]

    @property
    def played(self) -> Flags:
        """The trials that were not missed."""
        return self.chosen.any(axis=1)

    @property
    def free(self) -> Flags:
        """The trials on which the subject chose."""
        return self.played & ~self.forced

    @property
    def forgone(self) -> Flags:
        """(trial, option): the outcomes shown of options that were not chosen."""
        return self.shown & ~self.chosen

    @property
    def n_trials(self) -> Integers:
        """Of each subject."""
        return np.bincount(self.trial_subject)

    @property
    def n_choices(self) -> Integers:
        """Scored choices of each subject."""
        return np.bincount(self.trial_subject[self.scored], minlength=self.n_subjects)

    @property
    def tested_later(self) -> Flags:
        """Trials that a scored choice follows in their lane. Only what is learned on these can matter."""
        scored_so_far = np.cumsum(self.scored)
        return np.repeat(scored_so_far[np.cumsum(self.length) - 1], self.length) > scored_so_far

    def take(self, subjects: Integers) -> Self:
        """The given subjects, renumbered from 0. One may be taken several times."""
        first_lane = np.searchsorted(self.subject, subjects)
        n_lanes = np.searchsorted(self.subject, subjects, side="right") - first_lane
        lanes = np.repeat(first_lane, n_lanes) + count_within(n_lanes)
        return self._rearranged(lanes, np.repeat(np.arange(len(subjects)), n_lanes))

    def regrouped(self, unit_of_lane: Integers) -> Self:
        """With other units, such as conditions, in the place of subjects. Lanes keep their order within a unit."""
        if (np.diff(unit_of_lane) >= 0).all():
            return replace(self, subject=unit_of_lane)
        order = np.argsort(unit_of_lane, kind="stable")
        return self._rearranged(order, unit_of_lane[order])

    def _rearranged(self, lanes: Integers, subject: Integers) -> Self:
        length = self.length[lanes]
        trials = np.repeat(self.first_trial[lanes], length) + count_within(length)
        arrays = {name: getattr(self, name)[trials] for name in OF_TRIALS}
        return replace(self, length=length, subject=subject, **arrays)


def padded(values: np.ndarray, time: Integers, lane: Integers, fill: float) -> np.ndarray:
    """From (trial, ...) to (time, ..., lane), with `fill` after the end of each shorter lane."""
    full = np.full((time.max() + 1, *values.shape[1:], lane.max() + 1), fill, dtype=values.dtype)
    full[time, ..., lane] = values
    return full


def count_within(sizes: Integers) -> Integers:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)

"""A log as arrays, free of labels and reward units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError, counted
from hbelief.logs.fields import STORED
from hbelief.logs.followed import as_read
from hbelief.logs.inputs import Columns, Input
from hbelief.logs.scale import UNIT_SCALE, Scale
from hbelief.logs.times import lack_of_sides, time_columns, times_in

NO_OPTION = -1
"""In place of an option's number: no one forces this trial, or it was missed, or there is no such option."""


@dataclass(frozen=True, eq=False)
class Lanes:
    """Trials in order of subject, lane and time. Outcomes are as seen on `scale`: two values are 0 and 1."""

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
    scale: Scale = UNIT_SCALE
    columns: Columns | None = None
    origin: Integers | None = None
    """Each trial's place in `columns`, if these are not the log's own lanes. A log that is played again counts on."""
    redrawn: Mapping[str, Flags] = field(default_factory=dict)
    """By column, (trial, option) choices that are scored in place of those that were made and learned from."""
    drawn_times: Mapping[str, Floats] | None = None
    """By the column of their choices, simulated response times in the place of the log's."""
    followed: Mapping[str, Floats] = field(default_factory=dict)
    """By column, the (trial,) numbers that a learner's own play led to, in place of the log's."""

    @property
    def span(self) -> float:
        """A trial's field, from which a learner gets raw outcomes."""
        return self.scale.span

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
    def missed(self) -> Flags:
        return ~self.played

    @property
    def exists(self) -> Flags:
        """(trial, option): whether the trial's lane ever offers it."""
        return np.logical_or.reduceat(self.offered, self.first_trial).repeat(self.length, axis=0)

    @property
    def responses(self) -> Flags:
        """(trial, option): the first choices that are scored."""
        return self.redrawn.get("choice", self.chosen)

    @property
    def free(self) -> Flags:
        """The trials on which the subject chose."""
        return self.played & ~self.forced

    @property
    def forgone(self) -> Flags:
        """(trial, option): the outcomes shown of options that were not chosen."""
        return self.shown & ~self.chosen

    @property
    def hides_outcome(self) -> Flags:
        """The trials whose choice gets no feedback."""
        return (self.chosen & ~self.shown).any(axis=1)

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

    @property
    def _source(self) -> tuple[Columns, Integers, Integers]:
        """The log's table and, for each trial, how often that has been played through before, and its place there."""
        if self.columns is None:
            raise InputError("The learner reads more of a log than its standard fields, and these trials have no log.")
        origin = np.arange(len(self.scored)) if self.origin is None else self.origin
        return self.columns, *np.divmod(origin, len(self.columns.rows))

    def read(self, source: Input) -> Floats:
        """(trial,) or (trial, option), with NaN where a cell is blank."""
        if source.column in self.followed and source.kind != "of_option":
            return as_read(source, self.followed[source.column], self)
        columns, _, place = self._source
        return columns.read(source)[place]

    def codes(self, column: str) -> Integers:
        """Equal for equal labels, and -1 where blank. Each further playing of a log has blocks of its own."""
        if (own := self.followed.get(column)) is not None:
            return np.where(np.isnan(own), -1, np.unique(own, return_inverse=True)[1])
        columns, playing, place = self._source
        codes = columns.codes(column)
        return codes[place] + playing * (codes.max() + 1) * (column == "block")

    def time(self, across_blocks: bool) -> Integers:
        """Numbers that put a subject's trials in order."""
        columns, playing, place = self._source
        return playing * len(columns.table) + (columns.time_across_blocks if across_blocks else columns.rows)[place]

    @property
    def has_times(self) -> bool:
        if self.drawn_times is not None:
            return bool(self.drawn_times)
        return bool(self.columns and time_columns("choice", self.columns.table))

    def response_times(self, choice: str = "choice") -> Floats:
        """Of the choices in that column, in seconds, with NaN where there is none."""
        if self.drawn_times is None:
            columns, _, place = self._source
            return times_in(columns, choice).seconds[place]
        if choice not in self.drawn_times:
            raise InputError("The learner scores response times, but these trials were played by one that gives none.")
        return self.drawn_times[choice]

    @property
    def on_the_left(self) -> Flags:
        """(trial, option): on the left or listed first. None is, where the log does not say."""
        return (
            self.read(Input("first")) == 1
            if self.columns and not lack_of_sides(self.columns)
            else np.zeros_like(self.offered)
        )

    @property
    def option_keys(self) -> np.ndarray:
        """(trial, option) labels, with "" for one that is not known."""
        columns, _, place = self._source
        return columns.option_keys[columns.lane[place]]

    @property
    def outcomes_of_missed_trials(self) -> Floats:
        """(trial, option): those in the columns `forgone_<option>`, and NaN elsewhere."""
        columns, _, place = self._source
        outcomes = self.scale.as_seen(columns.of_options("forgone")[place])
        return np.where(self.missed[:, None] & self.offered, outcomes, np.nan)

    def refuse_blanks(self, blank: Flags, what: str) -> None:
        if blank.any():
            columns, _, place = self._source
            raise InputError(
                f"The learner reads {what}, which is empty on {counted(int(blank.sum()), 'trial')}, first at "
                f"{columns.place(place[blank.argmax()])}. Fill it in, or leave those trials out with --where."
            )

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
        return self.of_trials(trials, length, subject)

    def of_trials(self, trials: Integers, length: Integers, subject: Integers) -> Self:
        """These trials, as lanes of the given lengths and subjects."""
        arrays = {name: getattr(self, name)[trials] for name in STORED}
        redrawn = {column: choices[trials] for column, choices in self.redrawn.items()}
        arrays["followed"] = {column: numbers[trials] for column, numbers in self.followed.items()}
        origin = trials if self.origin is None else self.origin[trials]
        arrays["drawn_times"] = self.drawn_times and {column: own[trials] for column, own in self.drawn_times.items()}
        return replace(self, length=length, subject=subject, origin=origin, redrawn=redrawn, **arrays)


def count_within(sizes: Integers) -> Integers:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)

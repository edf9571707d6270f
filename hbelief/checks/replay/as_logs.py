"""Replays as logs that can be fitted, at their own size or another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Integers
from hbelief.checks.replay.replay import Replay
from hbelief.learners.contract import Learner
from hbelief.logs.fields import STORED
from hbelief.logs.lanes import Lanes, count_within
from hbelief.logs.log import ChoiceLog, Reading


def as_played(replay: Replay, lanes: Lanes) -> ChoiceLog:
    """A replay as a log, whose subjects are numbered from 1."""
    subjects = [str(number + 1) for number in range(lanes.n_subjects)]
    table = pd.DataFrame({"subject": pd.Categorical.from_codes(lanes.trial_subject, subjects)})
    labels = np.full((len(lanes.length), lanes.n_options), "", dtype=object)
    return ChoiceLog(table, Reading(), subjects, lanes, np.arange(len(table)), labels, replay.log.extremes)


class Seats(NamedTuple):
    """Which of a log's trials new subjects play. Each of their conditions takes the place of one of the log's."""

    of_lane: Integers
    """The log's own condition, for each of its lanes."""
    subject: Integers  # (new condition,), ascending
    source: Integers  # (new condition,)
    session: Integers  # (new condition,)
    """From 0. A subject who plays the log's trials several times has one for each."""
    predictors: pd.DataFrame
    """A row for each new condition."""

    @classmethod
    def at_random(cls, lanes: Lanes, n_subjects: int, seed: Sequence[int]) -> Self:
        """Each subject is one condition. No place is taken again until all have been."""
        subject = np.arange(n_subjects)
        place = np.random.default_rng([*seed, 0]).permutation(lanes.n_subjects)[subject % lanes.n_subjects]
        return cls(lanes.subject, subject, place, np.zeros_like(subject), pd.DataFrame(index=subject))

    def shared_out(self, n_trials: int, had: Integers) -> Integers:
        """Each subject's trials, over their conditions in proportion to what those `had`."""
        of_subjects = pd.Series(had).groupby(self.subject)
        ends = (n_trials * of_subjects.cumsum() // of_subjects.transform("sum")).to_numpy()
        return np.diff(ends + n_trials * self.subject, prepend=0)


def resized(
    replay: Replay, learner: Learner, values: Floats, n_trials: int | None, seed: Sequence[int],
    seats: Seats | None = None,
) -> ChoiceLog:  # fmt: skip
    """A log of new subjects with the given (parameter, condition) values, each in the place of one of the replay's.

    One with fewer trials than that one stops each condition early. One with more plays it again, as further blocks.
    """
    lanes = replay.log.lanes
    seats = seats or Seats.at_random(lanes, values.shape[1], seed)
    sizes = np.bincount(of_trial := seats.of_lane[lanes.trial_lane])
    had = sizes[seats.source]
    wanted = had if n_trials is None else seats.shared_out(n_trials, had)
    n_rounds = int(np.ceil(wanted / had).max())

    copy = pd.Series(seats.source).groupby(seats.source).cumcount().to_numpy()
    by_source = np.empty((copy.max() + 1, len(values), len(sizes)))
    by_source[:] = values[:, :1]
    by_source[copy, :, seats.source] = values.T
    replays = list(replay.play(learner, by_source[..., seats.of_lane].repeat(n_rounds, axis=0), [*seed, 1]))

    condition = np.repeat(np.arange(len(wanted)), wanted)
    round_, time = np.divmod(count_within(wanted), had[condition])
    trial = np.lexsort((replay.log.rows, of_trial))[(np.cumsum(sizes) - sizes)[seats.source[condition]] + time]
    subject, playing = seats.subject[condition], seats.session[condition] * n_rounds + round_
    lane = (subject * (playing.max() + 1) + playing) * len(lanes.length) + lanes.trial_lane[trial]
    order = np.lexsort((trial, lane))
    _, first, length = np.unique(lane[order], return_index=True, return_counts=True)
    trial, number = trial[order], (copy[condition] * n_rounds + round_)[order]

    new = lanes.of_trials(trial, length, subject[order][first])
    played = {name: np.stack([getattr(own, name) for own in replays])[number, trial] for name in STORED}
    redrawn = {name: np.stack([own.redrawn[name] for own in replays])[number, trial] for name in replays[0].redrawn}
    times = [own.drawn_times or {} for own in replays]
    played["drawn_times"] = {name: np.stack([own[name] for own in times])[number, trial] for name in times[0]}
    played["followed"] = {
        name: np.stack([own.followed[name] for own in replays])[number, trial] for name in replays[0].followed
    }
    origin = trial + playing[order] * len(lanes.scored)
    log = as_played(replay, replace(new, origin=origin, redrawn=redrawn, **played))
    return replace(log, table=log.table.join(seats.predictors.take(condition[order]).reset_index(drop=True)))


def in_time_order(log: ChoiceLog) -> Integers:
    """The lanes' trials by subject and then time, with contexts interleaved as they were."""
    return np.argsort(log.rows)

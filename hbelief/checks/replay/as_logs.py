"""Replays as logs that can be fitted, at their own size or another."""

from collections.abc import Sequence
from dataclasses import replace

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


def resized(replay: Replay, learner: Learner, values: Floats, n_trials: int | None, seed: Sequence[int]) -> ChoiceLog:
    """A log of new subjects with the given (parameter, subject) values, each in the place of one of the replay's.

    One with fewer trials than that one stops early. One with more plays it again, as further blocks.
    """
    lanes, n_subjects = replay.log.lanes, values.shape[1]
    had = lanes.n_trials
    copy, turn = np.divmod(np.arange(n_subjects), lanes.n_subjects)
    place = np.random.default_rng([*seed, 0]).permutation(lanes.n_subjects)[turn]
    wanted = had[place] if n_trials is None else np.full(n_subjects, n_trials)
    n_rounds = int(np.ceil(wanted / had[place]).max())

    by_place = np.empty((copy[-1] + 1, len(values), lanes.n_subjects))
    by_place[:] = values[:, :1]
    by_place[copy, :, place] = values.T
    replays = list(replay.play(learner, by_place[..., lanes.subject].repeat(n_rounds, axis=0), [*seed, 1]))

    subject = np.repeat(np.arange(n_subjects), wanted)
    round_, time = np.divmod(count_within(wanted), had[place][subject])
    trial = in_time_order(replay.log)[lanes.first_trial_of_subject[place][subject] + time]
    lane = (subject * n_rounds + round_) * len(lanes.length) + lanes.trial_lane[trial]
    order = np.lexsort((trial, lane))
    _, first, length = np.unique(lane[order], return_index=True, return_counts=True)
    trial, number = trial[order], (copy[subject] * n_rounds + round_)[order]

    new = lanes.of_trials(trial, length, subject[order][first])
    played = {name: np.stack([getattr(own, name) for own in replays])[number, trial] for name in STORED}
    redrawn = {name: np.stack([own.redrawn[name] for own in replays])[number, trial] for name in replays[0].redrawn}
    origin = trial + round_[order] * len(lanes.scored)
    return as_played(replay, replace(new, origin=origin, redrawn=redrawn, **played))


def in_time_order(log: ChoiceLog) -> Integers:
    """The lanes' trials by subject and then time, with contexts interleaved as they were."""
    return np.argsort(log.rows)

"""Replays of a design as logs that can be fitted, at its own size or another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hbelief.arrays import Floats, Integers
from hbelief.engine.likelihood import Engine, KernelLikelihood, Likelihood, likelihood_of
from hbelief.engine.packs import PLAYED
from hbelief.learners.contract import Learner
from hbelief.logs.lanes import OF_TRIALS, UNSHOWN_OUTCOME, Lanes, count_within
from hbelief.logs.log import ChoiceLog, Reading
from hbelief.replay.replay import Replay


class OneStepLikelihood(KernelLikelihood):
    """For lanes whose trials come in pairs: a simulated choice that is only scored, then the real trial."""

    def __init__(self, learner: Learner, lanes: Lanes) -> None:
        super().__init__(learner, lanes)
        # Every pack starts on an even row. An unplayed trial leaves no trace on the learner.
        self.packs.flags[::2, PLAYED] = 0


@dataclass(frozen=True, eq=False)
class Simulated:
    log: ChoiceLog
    plays_freely: bool

    def likelihood(self, learner: Learner, engine: Engine = "kernel") -> Likelihood:
        lanes = self.log.lanes
        return likelihood_of(learner, lanes, engine) if self.plays_freely else OneStepLikelihood(learner, lanes)


def as_played(design: Replay, replay: Lanes) -> Simulated:
    """The design's own subjects and trials."""
    return _simulated(design, replay, design.log.lanes)


def resized(design: Replay, learner: Learner, values: Floats, n_trials: int | None, seed: Sequence[int]) -> Simulated:
    """A study of new subjects with the given (parameter, subject) values, each in the place of one of the design's.

    One with fewer trials than the design stops early. One with more plays it again, as further blocks.
    """
    lanes, n_subjects = design.log.lanes, values.shape[1]
    had = lanes.n_trials
    copy, turn = np.divmod(np.arange(n_subjects), lanes.n_subjects)
    place = np.random.default_rng([*seed, 0]).permutation(lanes.n_subjects)[turn]
    wanted = had[place] if n_trials is None else np.full(n_subjects, n_trials)
    n_rounds = int(np.ceil(wanted / had[place]).max())

    by_place = np.empty((copy[-1] + 1, len(values), lanes.n_subjects))
    by_place[:] = values[:, :1]
    by_place[copy, :, place] = values.T
    replays = list(design.play(learner, by_place[..., lanes.subject].repeat(n_rounds, axis=0), [*seed, 1]))

    subject = np.repeat(np.arange(n_subjects), wanted)
    round_, time = np.divmod(count_within(wanted), had[place][subject])
    trial = in_time_order(design.log)[lanes.first_trial_of_subject[place][subject] + time]
    lane = (subject * n_rounds + round_) * len(lanes.length) + lanes.trial_lane[trial]
    order = np.lexsort((trial, lane))
    _, first, length = np.unique(lane[order], return_index=True, return_counts=True)
    trial, replay = trial[order], (copy[subject] * n_rounds + round_)[order]

    shape = replace(lanes, length=length, subject=subject[order][first])
    real = {name: getattr(lanes, name)[trial] for name in OF_TRIALS}
    played = {name: np.stack([getattr(each, name) for each in replays])[replay, trial] for name in OF_TRIALS}
    return _simulated(design, replace(shape, **played), replace(shape, **real))


def in_time_order(log: ChoiceLog) -> Integers:
    """The lanes' trials by subject and then time, with contexts interleaved as they were."""
    return np.argsort(log.rows)


def _simulated(design: Replay, played: Lanes, real: Lanes) -> Simulated:
    lanes = played if design.plays_freely else _paired(played, real)
    subjects = [str(number + 1) for number in range(lanes.n_subjects)]
    table = pd.DataFrame({"subject": pd.Categorical.from_codes(lanes.trial_subject, subjects)})
    labels = np.full((len(lanes.length), lanes.n_options), "", dtype=object)
    log = ChoiceLog(
        table, Reading(), subjects, lanes, np.arange(len(table)), labels, design.log.scale, design.log.extremes
    )
    return Simulated(log, design.plays_freely)


def _paired(played: Lanes, real: Lanes) -> Lanes:
    doubled = {name: getattr(real, name).repeat(2, axis=0) for name in OF_TRIALS}
    doubled["chosen"][::2], doubled["shown"][::2], doubled["outcome"][::2] = played.chosen, False, UNSHOWN_OUTCOME
    doubled["scored"][1::2] = False
    return replace(real, length=2 * real.length, **doubled)

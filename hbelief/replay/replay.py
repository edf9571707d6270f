"""A log's design, and learners that play it again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np

from hbelief.arrays import Flags, Floats, Integers
from hbelief.engine.likelihood import likelihood_of
from hbelief.engine.simulate import Schedule, outcomes_shown, simulate
from hbelief.learners.contract import Learner
from hbelief.logs.lanes import NO_OPTION, UNSHOWN_OUTCOME, Lanes
from hbelief.logs.log import ChoiceLog
from hbelief.replay.columns import best_by_regret, highest
from hbelief.replay.outcomes import Outcomes, OutcomeSource, hides_outcome, outcomes_for, shows_forgone
from hbelief.seeds import generator
from hbelief.tasks.task import TaskLike, get_task

_CELLS_AT_ONCE = 500_000


def replay_of(log: ChoiceLog, task: TaskLike | None = None) -> "Replay":
    """Raises an InputError if the log cannot have come from the task."""
    return Replay(log, outcomes_for(log, None if task is None else get_task(task)))


@dataclass(frozen=True, eq=False)
class Replay:
    """Trials stay forced, missed or unscored, offer the same options and give the same kind of feedback."""

    log: ChoiceLog
    outcomes: Outcomes

    @property
    def source(self) -> OutcomeSource:
        return self.outcomes.source

    @property
    def description(self) -> str:
        """Where the outcomes come from, in whole sentences."""
        return self.outcomes.description

    @property
    def plays_freely(self) -> bool:
        """If not, a replay has new choices beside the log's own `shown` and `outcome`, and none builds on another."""
        return self.outcomes.draw is not None

    @cached_property
    def best(self) -> Flags | None:
        """The options on offer with the highest expected outcome, (trial, option), or None if that is not known."""
        chances = self.outcomes.chances
        return best_by_regret(self.log) if chances is None else highest(chances, self.log.lanes.offered)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a replay depends on."""
        sample = self.outcomes.draw(np.random.default_rng(0)).tobytes() if self.outcomes.draw else b""
        return sha256(f"{self.log.fingerprint} {self.source}".encode() + sample).hexdigest()

    def play(
        self, learner: Learner, values: Floats, seed: int | Sequence[int], numbers: Sequence[int] | None = None
    ) -> Iterator[Lanes]:
        """One replay for each of the (replicate, parameter, lane) values, on the scale that the learner sees.

        Each depends only on its values, the seed and its number. By default `numbers` count from 0.
        """
        lanes = self.log.lanes
        if values.shape[1:] != (len(learner.parameters), len(lanes.length)):
            raise ValueError(f"Expected values for each replicate, parameter and lane, not of shape {values.shape}.")
        at_once = max(1, _CELLS_AT_ONCE // lanes.chosen.size)
        for start in range(0, len(values), at_once):
            some = values[start : start + at_once]
            rngs = [generator(seed, number) for number in (numbers or range(len(values)))[start : start + at_once]]
            noise = np.stack([rng.gumbel(size=lanes.chosen.shape) for rng in rngs])
            if self.outcomes.draw:
                yield from _freely(learner, lanes, some, np.stack([self.outcomes.draw(rng) for rng in rngs]), noise)
            else:
                yield from _one_step_ahead(learner, lanes, some, noise)


def _one_step_ahead(learner: Learner, lanes: Lanes, values: Floats, noise: Floats) -> Iterator[Lanes]:
    each_its_own = replace(lanes, subject=np.arange(len(lanes.length)))
    with np.errstate(divide="ignore"):
        drawn = (np.log(likelihood_of(learner, each_its_own).trace(values).probabilities) + noise).argmax(axis=2)
    free = lanes.free[:, None]
    for choices in drawn:
        yield replace(lanes, chosen=np.where(free, np.arange(lanes.n_options) == choices[:, None], lanes.chosen))


def _freely(learner: Learner, lanes: Lanes, values: Floats, payoffs: Floats, noise: Floats) -> Iterator[Lanes]:
    choices = np.empty(payoffs.shape[:2], dtype=np.int64)
    # Lanes of like length play together, so that padding at most doubles the work.
    size = np.log2(lanes.length).astype(int)
    for each in np.unique(size):
        which = np.flatnonzero(size == each)
        time = np.arange(lanes.length[which].max())[:, None]
        real = time < lanes.length[which]
        trials = np.where(real, lanes.first_trial[which] + time, 0)
        choices[:, trials[real]] = _choices(learner, lanes, values[..., which], payoffs, noise, trials)[:, real]
    feedback = shows_forgone(lanes)[:, None], hides_outcome(lanes)[:, None]
    for own_choices, own_payoffs in zip(choices, payoffs, strict=True):
        chosen = np.arange(lanes.n_options) == own_choices[:, None]
        shown = outcomes_shown(chosen, lanes.offered, *feedback)
        yield replace(lanes, chosen=chosen, shown=shown, outcome=np.where(shown, own_payoffs, UNSHOWN_OUTCOME))


def _choices(
    learner: Learner, lanes: Lanes, values: Floats, payoffs: Floats, noise: Floats, trials: Integers
) -> Integers:
    """(replicate, time, lane) choices on the (time, lane) trials."""
    n_replicates, (n_times, n_lanes) = len(values), trials.shape

    def side_by_side(array: np.ndarray) -> np.ndarray:
        """From (replicate, trial, ...) to (time, ..., replicate and lane)."""
        moved = np.moveaxis(array[:, trials], (0, 2), (-2, -1))
        return moved.reshape(*moved.shape[:-2], -1)

    def in_every_replicate(array: np.ndarray) -> np.ndarray:
        return np.tile(side_by_side(array[None]), n_replicates)

    schedule = Schedule(
        payoffs=side_by_side(payoffs),
        offered=in_every_replicate(lanes.offered),
        forced_choice=in_every_replicate(np.where(lanes.forced, lanes.chosen.argmax(axis=1), NO_OPTION)),
        shows_forgone=in_every_replicate(shows_forgone(lanes)),
        initial_value=lanes.initial_value,
        zero=lanes.zero,
        missed=in_every_replicate(~lanes.played),
        hides_outcome=in_every_replicate(hides_outcome(lanes)),
    )
    by_lane = values.swapaxes(0, 1).reshape(values.shape[1], n_replicates * n_lanes)
    choices = simulate(learner, by_lane, schedule, side_by_side(noise))
    return choices.reshape(n_times, n_replicates, n_lanes).swapaxes(0, 1)

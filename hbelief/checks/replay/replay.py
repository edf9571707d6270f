"""A log's trials, and learners that play it again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np

from hbelief._util.arrays import Flags, Floats
from hbelief._util.errors import listing
from hbelief._util.seeds import generator
from hbelief.checks.replay.columns import best_by_regret, expected_in, highest
from hbelief.checks.replay.outcomes import Outcomes, OutcomeSource, one_step, outcomes_for
from hbelief.engine.following import FollowingPlayer
from hbelief.engine.simulate import Luck, gumbel_for, hindrance_to_play
from hbelief.experiments.tasks.task import TaskLike, get_task
from hbelief.learners.contract import Learner
from hbelief.learners.step import step_of
from hbelief.logs.lanes import Lanes
from hbelief.logs.log import ChoiceLog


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
        """If not, a replay is the log's own lanes with `redrawn` choices, none of which builds on another."""
        return self.outcomes.draw is not None

    @cached_property
    def expected(self) -> Floats | None:
        """Each (trial, option)'s expected outcome or chance to win, or None if that is not known."""
        expected = expected_in(self.log)
        return self.outcomes.chances if expected is None else expected

    @cached_property
    def best(self) -> Flags | None:
        """The options on offer with the highest expected outcome, (trial, option), or None if that is not known."""
        return best_by_regret(self.log) if self.expected is None else highest(self.expected, self.log.lanes.offered)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a replay depends on."""
        sample = self.outcomes.draw(np.random.default_rng(0)).tobytes() if self.outcomes.draw else b""
        return sha256(f"{self.log.fingerprint} {self.source}".encode() + sample).hexdigest()

    def suited_to(self, learners: Sequence[Learner]) -> "Replay":
        """One step ahead, unless all these can play freely."""
        for learner in learners if self.plays_freely else ():
            if hindrance := self._unknown_sequel(learner) or self._pooled_over_columns(learner):
                return replace(self, outcomes=one_step(hindrance, self.outcomes.chances))
        return self

    def _unknown_sequel(self, learner: Learner) -> str | None:
        if not (in_general := hindrance_to_play(learner)):
            return None
        player = FollowingPlayer(learner, self.log.lanes)
        # What the log says would have followed holds only beside its own payoffs.
        return in_general if self.source != "payoffs" and (player.follows or learner.stages) else player.hindrance

    def _pooled_over_columns(self, learner: Learner) -> str | None:
        if self.source == "observed" and (columns := step_of(learner).trial_columns):
            return f"outcomes may depend on {listing(columns)}, so those observed cannot stand in for one another"
        return None

    def play(
        self, learner: Learner, values: Floats, seed: int | Sequence[int], numbers: Sequence[int] | None = None
    ) -> Iterator[Lanes]:
        """One replay for each of the (replicate, parameter, lane) values, on the scale that the learner sees.

        Each depends only on its values, the seed and its number. By default `numbers` count from 0.
        """
        return map(self.player(learner, seed), values, numbers or range(len(values)))

    def player(self, learner: Learner, seed: int | Sequence[int]) -> Callable[[Floats, int], Lanes]:
        """From (parameter, lane) values and a number to that replay. After its first call, threads may share it."""
        lanes = self.log.lanes
        player = FollowingPlayer(learner, lanes)

        def play(values: Floats, number: int) -> Lanes:
            if values.shape != (len(learner.parameters), len(lanes.length)):
                raise ValueError(f"Expected values for each parameter and lane, not of shape {values.shape}.")
            rng = generator(seed, number)
            gumbel = gumbel_for(lanes, rng)
            if self.outcomes.draw:
                payoffs = self.outcomes.draw(rng)
                luck = Luck(gumbel, rng.random(len(gumbel)))
                return player.play(values, payoffs, luck, *(Luck.drawn(lanes, rng) for _ in learner.stages))
            gumbels = [gumbel, *(gumbel_for(lanes, rng) for _ in learner.stages)]
            return player.redraw(values, [Luck(of_stage, rng.random(len(gumbel))) for of_stage in gumbels])

        return play

"""The search for a task. Each round finds who would be mistaken for whom, and changes each context to part them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, islice

import numpy as np
from threadpoolctl import threadpool_limits

from hbelief._util.arrays import Floats
from hbelief._util.progress import Progress
from hbelief._util.threads import in_threads
from hbelief.engine.simulate import Luck, Player
from hbelief.experiments.tasks.block import Block, Feedback
from hbelief.experiments.tasks.task import Task
from hbelief.learners.contract import Learner
from hbelief.logs.lanes import Lanes
from hbelief.logs.scale import Scale
from hbelief.task_design.contexts import Context, Gambles, Sequences
from hbelief.task_design.precision import Precision
from hbelief.task_design.sensitivity import Lookalike
from hbelief.task_design.separation import Separation

_MOST_INTERLEAVED = 4
"""Contexts in one block. People keep that many apart."""
_STAGES = ((300, 384), (150, 1024), (50, 3072))
"""Rounds, for a task of 96 trials, and the subjects that judge a change. Late gains are small, and need more."""
_MUTANTS, _SCREENING_SUBJECTS, _FINALISTS = 40, 128, 4

type _Distance = Callable[[Context], float]


@dataclass(frozen=True)
class Constraints:
    n_contexts: int
    n_trials: int
    """In each context."""
    feedback: Feedback
    amounts: tuple[float, ...]
    """Ascending."""
    random_outcomes: bool

    @property
    def scale(self) -> Scale:
        return Scale(self.amounts[0], self.amounts[-1], (self.amounts[0] + self.amounts[-1]) / 2)

    def random_contexts(self, rng: np.random.Generator) -> list[Context]:
        kind = Gambles if self.random_outcomes else Sequences
        return [kind.random(self.n_trials, len(self.amounts), rng) for _ in range(self.n_contexts)]

    def task_of(self, contexts: Sequence[Context], description: str = "") -> Task:
        n_blocks = -(-len(contexts) // _MOST_INTERLEAVED)
        blocks = [
            Block(
                contexts=[[*context.payouts(np.array(self.amounts))] for context in own],
                trials=self.n_trials,
                feedback=self.feedback,
            )
            for own in batched(contexts, -(-len(contexts) // n_blocks))
        ]
        return Task(description=description, blocks=blocks)

    def any_trials(self, rng: np.random.Generator) -> Lanes:
        """Of some task within these constraints, which show what rivals could be at work."""
        lanes = self.lanes(_SCREENING_SUBJECTS, self.n_contexts)
        return replace(lanes, outcome=rng.choice(self.scale.as_seen(np.array(self.amounts)), lanes.outcome.shape))

    def paid(self, context: Context, luck: Floats) -> Floats:
        """On the scale that learners see."""
        return context.paid(self.scale.unrounded(np.array(self.amounts)), luck)

    def lanes(self, n_subjects: int, n_contexts: int) -> Lanes:
        """Yet to be played. Contexts share nothing, so their order does not matter."""
        n_lanes, scale = n_subjects * n_contexts, self.scale
        offered = np.ones((n_lanes * self.n_trials, 2), dtype=bool, order="F")
        chosen, forced = np.asfortranarray(offered & [True, False]), np.zeros(len(offered), dtype=bool)
        return Lanes(
            np.full(n_lanes, self.n_trials), np.arange(n_lanes) // n_contexts, chosen, offered,
            offered if self.feedback == "full" else chosen, np.zeros(offered.shape), forced, ~forced, 0.5,
            scale.unrounded(0.0), scale,
        )  # fmt: skip


def best_contexts(
    aim: Precision | Separation, constraints: Constraints, effort: float, rng: np.random.Generator, progress: Progress
) -> list[Context]:
    """The work is the same for any number of trials and learners, so that the time is."""
    share = effort * 96 / (constraints.n_contexts * constraints.n_trials) / aim.cost
    judges = [count for n_rounds, count in _STAGES for _ in range(round(n_rounds * share))] or [_STAGES[0][1]]
    contexts, work_done = constraints.random_contexts(rng), np.cumsum(judges)
    with progress.bar("Searching for a task", int(work_done[-1])) as done, threadpool_limits(1):
        for count, so_far in zip(judges, work_done.tolist(), strict=True):
            lookalikes = aim.lookalikes(partial(play_contexts, constraints, contexts), count, rng)
            screen, judge = (_distance(constraints, lookalikes, n, rng) for n in (_SCREENING_SUBJECTS, count))
            families = [[context, *(context.mutated(rng) for _ in range(_MUTANTS))] for context in contexts]
            contexts = list(in_threads(partial(_best_of, screen, judge), families))
            done(so_far)
    return contexts


def _best_of(screen: _Distance, judge: _Distance, family: Sequence[Context]) -> Context:
    """Of a context and its mutants, which follow it."""
    mutants = sorted(family[1:], key=screen, reverse=True)
    return max([family[0], *islice((mutant for mutant in mutants if not mutant.has_a_rhythm), _FINALISTS)], key=judge)


def play_contexts(
    constraints: Constraints, contexts: Sequence[Context], learner: Learner, values: Floats, rng: np.random.Generator
) -> Lanes:
    lanes, shape = constraints.lanes(values.shape[1], len(contexts)), (values.shape[1], constraints.n_trials, 2)
    payoffs = np.stack([constraints.paid(context, rng.random(shape)) for context in contexts], axis=1)
    return Player(learner, lanes).play(values[:, lanes.subject], payoffs.reshape(-1, 2), Luck.drawn(lanes, rng))


def _distance(
    constraints: Constraints, lookalikes: Sequence[Lookalike], count: int, rng: np.random.Generator
) -> _Distance:
    """How far a context parts the first so many subjects from their lookalikes. All contexts meet the same luck."""
    lanes, luck = constraints.lanes(count, 1), rng.random((count, constraints.n_trials, 2))
    pairs = [
        (
            pair.weight,
            Player(pair.learner, lanes).shadowed_by(pair.other, Luck.drawn(lanes, rng)),
            pair.values[:, :count].copy(),
        )
        for pair in lookalikes
    ]

    def distance(context: Context) -> float:
        payoffs = constraints.paid(context, luck).reshape(-1, 2)
        return sum(weight * float(apart(values, payoffs).sum()) for weight, apart, values in pairs)

    return distance

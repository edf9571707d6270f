"""All that awaits one subject. It depends on the task, the seed and the subject's number, never on the agent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief._util.seeds import generator
from hbelief.experiments.tasks.chances import chances_over_time
from hbelief.experiments.tasks.layout import forced_choices, interleaved_contexts, lay_out, shuffled
from hbelief.experiments.tasks.task import LETTERS, Block, Task
from hbelief.logs.lanes import NO_OPTION


class Stream(IntEnum):
    """Independent streams of randomness under one seed."""

    BLOCK_ORDER, BETTER_ARM, TRIALS, AGENT, SWEEP = range(5)


@dataclass(frozen=True, eq=False)
class BlockSchedule:
    """Arrays run over the block's trials, then over the task's options; those that a context lacks are NaN."""

    block: Block
    context: Integers
    chances: Floats
    payoffs: Floats
    forced_choice: Integers
    listed: Integers
    """The options in the order in which the agent is told of them."""
    letters: list[str]
    """For each context, its options' names."""

    def __len__(self) -> int:
        return len(self.context)


type Schedules = Sequence[Sequence[BlockSchedule]]
"""By subject, then by block."""


def schedule_for(task: Task, seed: int, subject: int) -> list[BlockSchedule]:
    """`subject` counts from 0."""
    kinds = _block_order(task, seed, subject)
    return [_block_schedule(task, seed, subject, kind, kinds[:place].count(kind)) for place, kind in enumerate(kinds)]


def _block_order(task: Task, seed: int, subject: int) -> list[int]:
    """Subjects come in sets that share one random order with the kinds of block rotated: a Latin square."""
    repeats = np.array([block.repeat for block in task.blocks])
    if task.block_order == "fixed":
        return np.repeat(np.arange(len(repeats)), repeats).tolist()
    rounds = math.gcd(*repeats)
    kinds = np.repeat(np.arange(len(repeats)), repeats // rounds)
    group, member = divmod(subject, len(kinds))
    order = generator(seed, Stream.BLOCK_ORDER, group).permutation(repeats.sum())
    return kinds[(order + member) % len(kinds)].tolist()


def _block_schedule(task: Task, seed: int, subject: int, kind: int, repetition: int) -> BlockSchedule:
    block, rng = task.blocks[kind], generator(seed, Stream.TRIALS, subject, kind, repetition)
    context = interleaved_contexts(block, 1, rng)
    listed = np.full((context.size, task.n_options), NO_OPTION)
    chances, forced, letters, unused = [], [], [], ""
    for number, given in enumerate(block.contexts):
        size = len(given)
        # In each set of `size` subjects, every probability falls once on every option.
        group, member = divmod(subject, size)
        shared = generator(seed, Stream.BETTER_ARM, group, kind, repetition, number).permutation(given)
        chances.append(chances_over_time(block, number, np.roll(shared, member)[:, None], rng))
        listed[context[0] == number, :size] = shuffled(np.arange(size), block.trials, rng)
        turns, ranks = rng.permutation(size), rng.permutation(block.trials).argsort()
        forced.append(forced_choices(block, ranks[None], turns[None]))
        if len(unused) < size:
            unused = "".join(rng.permutation(list(LETTERS)))
        letters.append(unused[:size])
        unused = unused[size:]
    trials = lay_out(context, chances, forced, task.n_options, rng)
    over_time = np.where(trials.offered, trials.chances, np.nan)
    payoffs = np.where(trials.offered, np.where(trials.wins, task.win, task.loss), np.nan)
    return BlockSchedule(block, context[0], over_time[0], payoffs[0], trials.forced_choice[0], listed, letters)

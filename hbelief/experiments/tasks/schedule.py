"""All that awaits one subject. It depends on the task, the seed and the subject's number, never on the agent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief._util.seeds import generator
from hbelief.experiments.tasks.chances import chances_over_time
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
    context = rng.permutation(np.repeat(np.arange(len(block.contexts)), block.trials))
    chances = np.full((len(context), task.n_options), np.nan)
    listed, forced_choice = np.full(chances.shape, NO_OPTION), np.full(len(context), NO_OPTION)
    letters, unused = [], ""
    for number, given in enumerate(block.contexts):
        trials, size = np.flatnonzero(context == number), len(given)
        # In each set of `size` subjects, every probability falls once on every option.
        group, member = divmod(subject, size)
        shared = generator(seed, Stream.BETTER_ARM, group, kind, repetition, number).permutation(given)
        chances[trials, :size] = chances_over_time(block, number, np.roll(shared, member)[:, None], rng)[..., 0]
        listed[trials, :size] = rng.permuted(np.tile(np.arange(size), (block.trials, 1)), axis=1)
        forced_choice[rng.permutation(trials)[: block.n_forced]] = np.resize(rng.permutation(size), block.n_forced)
        if len(unused) < size:
            unused = "".join(rng.permutation(list(LETTERS)))
        letters.append(unused[:size])
        unused = unused[size:]
    payoffs = np.where(rng.random(chances.shape) < chances, task.win, task.loss)
    return BlockSchedule(
        block, context, chances, np.where(np.isnan(chances), np.nan, payoffs), forced_choice, listed, letters
    )

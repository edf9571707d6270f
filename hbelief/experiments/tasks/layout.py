"""From random draws to the trials of many blocks of one kind: for a subject, for training and for sweeps.

Each of those makes its own draws, because their order decides what a seed gives in saved runs, checkpoints and sweeps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.experiments.tasks.task import Block
from hbelief.logs.lanes import NO_OPTION


class Layout(NamedTuple):
    """Arrays over blocks, trials and, for the last three, the task's options."""

    context: Integers
    forced_choice: Integers
    offered: Flags
    chances: Floats
    """0 for an option that the context lacks."""
    wins: Flags


def shuffled(row: Integers, count: int, rng: np.random.Generator) -> Integers:
    """`count` rows, each in an order of its own."""
    return rng.permuted(row[None].repeat(count, axis=0), axis=1)


def interleaved_contexts(block: Block, count: int, rng: np.random.Generator) -> Integers:
    """(block, trial)."""
    return shuffled(np.repeat(np.arange(len(block.contexts)), block.trials), count, rng)


def forced_choices(block: Block, ranks: Integers, turns: Integers) -> Integers:
    """In one context, the (block, trial) trials of lowest rank are forced, to its (block, option) options in turn."""
    by_rank = np.full(ranks.shape, NO_OPTION)
    by_rank[:, : block.n_forced] = turns[:, np.arange(block.n_forced) % turns.shape[1]]
    return _of_each_block(by_rank, ranks) if block.n_forced else by_rank


def lay_out(
    context: Integers, chances: Sequence[Floats], forced: Sequence[Integers], n_options: int, rng: np.random.Generator
) -> Layout:
    """Deal each context's `chances_over_time` and `forced_choices` to its trials, and draw the outcomes."""
    by_context = np.zeros((len(context), len(chances), len(chances[0]), n_options))
    for number, own in enumerate(chances):
        by_context[:, number, :, : own.shape[1]] = own.transpose(2, 0, 1)
    # Where each trial stands when they are sorted by context.
    place = context.argsort(axis=1, kind="stable").argsort(axis=1)
    dealt = _of_each_block(by_context.reshape(*context.shape, n_options), place)
    offered = np.array([np.arange(n_options) < own.shape[1] for own in chances]).take(context, axis=0)
    return Layout(context, _of_each_block(np.hstack(forced), place), offered, dealt, rng.random(dealt.shape) < dealt)


def _of_each_block(values: np.ndarray, trials: Integers) -> np.ndarray:
    """`values[block, trials[block]]` for every block. `take` is several times quicker than indexing."""
    rows = trials + values.shape[1] * np.arange(len(values))[:, None]
    return values.reshape(-1, *values.shape[2:]).take(rows, axis=0)

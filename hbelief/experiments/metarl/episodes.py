"""Many blocks side by side: those of a run, or fresh ones whose probabilities are drawn uniformly."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hbelief._util.arrays import Floats, Values
from hbelief.experiments.metarl.structure import Structure, longest_block, structures_of
from hbelief.experiments.tasks.chances import chances_over_time
from hbelief.experiments.tasks.schedule import BlockSchedule
from hbelief.experiments.tasks.task import Task
from hbelief.logs.lanes import NO_OPTION


class Episodes(NamedTuple):
    """NumPy arrays or tensors over blocks, trials and, for the last three, options."""

    context: Values
    forced_choice: Values
    free: Values
    """False on forced trials, and on those that pad a short block."""
    shows_forgone: Values
    chances: Values
    outcomes: Values
    """1 for a win and -1 for a loss, whatever the task pays. 0 for an option that the context lacks."""
    noise: Values
    """Uniform numbers, from which the agent draws its choices."""

    @classmethod
    def of_run(cls, task: Task, blocks: Sequence[BlockSchedule], noise: Floats) -> Self:
        """The blocks have one structure."""
        context, forced_choice, chances, payoffs = (
            np.stack([getattr(block, name) for block in blocks])
            for name in ("context", "forced_choice", "chances", "payoffs")
        )
        return cls(
            context=context,
            forced_choice=forced_choice,
            free=forced_choice == NO_OPTION,
            shows_forgone=np.full(context.shape, blocks[0].block.shows_forgone),
            chances=np.nan_to_num(chances),
            outcomes=(payoffs == task.win).astype(float) - (payoffs == task.loss),
            noise=noise,
        )


def draw_episodes(task: Task, count: int, rng: np.random.Generator) -> Episodes:
    """Each kind of block comes as often as in the task. `schedule_for` would take longer than the training step."""
    structures, longest = structures_of(task), longest_block(task)
    repeats = np.array(list(structures.values()))
    groups = [
        _padded(_draw(structure, task.n_options, share, rng), longest)
        for structure, share in zip(structures, rng.multinomial(count, repeats / repeats.sum()), strict=True)
    ]
    return Episodes(*map(np.concatenate, zip(*groups, strict=True)))


def _padded(episodes: Episodes, length: int) -> Episodes:
    """By the last trial again, which then no longer counts."""
    trials, last = np.arange(length), episodes.context.shape[1] - 1
    if last == length - 1:
        return episodes
    padded = Episodes(*(episode[:, np.minimum(trials, last)] for episode in episodes))
    return padded._replace(free=padded.free & (trials <= last))


def _draw(structure: Structure, n_options: int, count: int, rng: np.random.Generator) -> Episodes:
    n_contexts, trials = len(structure.options), structure.trials
    chances = np.zeros((count, n_contexts, trials, n_options))
    forced_choice = np.full(chances.shape[:3], NO_OPTION)
    for number, size in enumerate(structure.options):
        over_time = chances_over_time(structure.blank, number, rng.random((count, size)).T, rng)
        chances[:, number, :, :size] = np.moveaxis(over_time, 2, 0)
        in_turn = _shuffled(np.arange(size), count, rng)[:, np.arange(structure.n_forced) % size]
        forced_choice[:, number, : structure.n_forced] = in_turn

    context = _shuffled(np.repeat(np.arange(n_contexts), trials), count, rng)
    # Where each trial stands when they are sorted by context.
    place = np.arange(count)[:, None], context.argsort(axis=1, kind="stable").argsort(axis=1)
    forced_choice = rng.permuted(forced_choice, axis=2).reshape(context.shape)[place]
    chances = chances.reshape(*context.shape, n_options)[place]
    offered = np.arange(n_options) < np.array(structure.options)[context, None]
    return Episodes(
        context=context,
        forced_choice=forced_choice,
        free=forced_choice == NO_OPTION,
        shows_forgone=np.full(context.shape, structure.shows_forgone),
        chances=chances,
        outcomes=np.where(rng.random(chances.shape) < chances, 1.0, -1.0) * offered,
        noise=rng.random(chances.shape),
    )


def _shuffled(row: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permuted(np.tile(row, (count, 1)), axis=1)

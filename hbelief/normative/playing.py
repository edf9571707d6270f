"""Many settings of one learner playing one lane, round after round."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hbelief.arrays import Floats
from hbelief.engine.lowering import unsupported
from hbelief.engine.simd import WIDTH
from hbelief.engine.simulate import Schedule, simulate
from hbelief.errors import InputError, listing
from hbelief.learners.contract import Learner
from hbelief.learners.slips import refuse_unshown_outcomes
from hbelief.learners.step import step_of
from hbelief.logs.lanes import NO_OPTION
from hbelief.normative.batches import BATCHES, PACKS
from hbelief.normative.luck import FORCED, Luck, TaskLane
from hbelief.normative.play_loop import MEASURES, Variant, compile_play


@dataclass(frozen=True, eq=False)
class GridPlayer:
    """Cells are rows of the learner's parameters, on the scale that it sees, and then ε."""

    learner: Learner
    seed: int
    initial_value: float | Sequence[float] = 0.5
    zero: float = 0.0
    greedy: bool = False
    timed: bool = False

    @cached_property
    def obstacles(self) -> list[str]:
        step = step_of(self.learner)
        return unsupported([*step.start, step.logit, *step.next_state, *step.rule])

    def require_compiled(self, wanted: str) -> None:
        if self.obstacles:
            raise InputError(
                f"{wanted} need the compiled loop, which has no form for {listing(self.obstacles)} in learner "
                f"{self.learner.name!r}. Write it with the operations that the kernel supports."
            )

    def draw(self, lane: TaskLane, round_number: int) -> Luck:
        return lane.draw(self.seed, round_number, self.greedy or self.learner.lapse is not None)

    def totals(self, cells: Floats, lane: TaskLane, rounds: Iterable[Luck]) -> Floats:
        """(measure, cell, batch): sums over the rounds and the free choices."""
        if self.obstacles:
            return self._by_scan(cells, lane, rounds)
        return self._play(cells, lane, rounds, np.empty(0))

    def trace(self, cells: Floats, lane: TaskLane, draws: Luck) -> Floats:
        """(cell, trial, option, 1 + state, batch): whether the option was chosen, then its states after the trial."""
        shape = (len(cells), lane.block.trials, lane.n_options, 1 + len(step_of(self.learner).state))
        trace = np.empty((PACKS, *shape, WIDTH))
        self._play(cells, lane, [draws], trace.ravel())
        return np.moveaxis(trace, 0, -2).reshape(*shape, BATCHES)

    def _play(self, cells: Floats, lane: TaskLane, rounds: Iterable[Luck], trace: Floats) -> Floats:
        step, size = step_of(self.learner), lane.n_options
        chosen = np.array([True, False])
        refuse_unshown_outcomes(self.learner, chosen, chosen | True, ~chosen & (not lane.block.shows_forgone))
        lapses = self.greedy or step.lapse is not None or lane.block.forced > 0
        variant = Variant(size, lane.block.shows_forgone, lapses, self.timed, traced=trace.size > 0)
        padded = np.resize(cells, (len(cells) + -len(cells) % variant.cells_at_once(step), cells.shape[1]))
        padded[:, -1] = _share_at_random(padded[:, -1], size)
        setting = np.array([*np.broadcast_to(self.initial_value, size), self.zero])
        packed = _aligned((PACKS, lane.block.trials, variant.n_fields, WIDTH))
        totals, play = np.zeros((PACKS, len(padded), MEASURES, WIDTH)), compile_play(step, variant)
        for draws in rounds:
            by_pack = [each.reshape(*each.shape[:2], PACKS, WIDTH) for each in draws]
            np.concatenate(by_pack, axis=1, out=packed.transpose(1, 2, 0, 3))
            play(padded, setting, packed, totals, trace)
        return totals.transpose(2, 1, 0, 3).reshape(MEASURES, -1, BATCHES)[:, : len(cells)]

    def _by_scan(self, cells: Floats, lane: TaskLane, rounds: Iterable[Luck]) -> Floats:
        """For a learner with an operation that has no vector form. It measures no times."""
        totals = np.zeros((MEASURES, len(cells), BATCHES))
        at_once = max(1, 2**15 // (lane.block.trials * lane.n_options))
        for draws in rounds:
            for first in range(0, len(cells), at_once):
                totals[0, first : first + at_once] += self._scan_round(cells[first : first + at_once], lane, draws)
        return totals

    def _scan_round(self, cells: Floats, lane: TaskLane, draws: Luck) -> Floats:
        noise, outcome, chance, lapse = (np.tile(each, len(cells)) for each in draws)
        values = np.repeat(cells, BATCHES, axis=0).T
        forced_choice = np.full(noise[:, 0].shape, NO_OPTION)
        if lapse.size:
            uniform, instead = lapse[:, 0], lapse[:, 1].astype(int)
            forced_choice = np.where(uniform == FORCED, instead, NO_OPTION)
            lapsed = uniform < _share_at_random(values[-1], lane.n_options)
            noise[lapsed[:, None] & (np.arange(lane.n_options)[:, None] == instead[:, None])] = np.inf
        shows_forgone = np.full(forced_choice.shape, lane.block.shows_forgone)
        offered, initial_value = np.ones(noise.shape, dtype=bool), float(np.mean(self.initial_value))
        schedule = Schedule(outcome, offered, forced_choice, shows_forgone, initial_value, self.zero)
        choices = simulate(self.learner, values[:-1], schedule, noise)
        return np.take_along_axis(chance, choices[:, None], axis=1).sum(axis=(0, 1)).reshape(-1, BATCHES)


def _aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array whose vectors do not straddle cache lines, as NumPy's own may."""
    spare = np.empty(math.prod(shape) + WIDTH)
    skip = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[skip : skip + math.prod(shape)].reshape(shape)


def _share_at_random(epsilon: Floats, n_options: int) -> Floats:
    """ε is the chance of any option but the best, and a choice at random can fall on the best."""
    return epsilon * n_options / (n_options - 1)

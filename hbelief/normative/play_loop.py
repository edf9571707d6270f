"""A learner's step as a compiled loop that makes its own choices, for eight runs and several cells at once."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import cgutils

from hbelief.engine import simd
from hbelief.engine.compiling import by_address, c_function, cache_key, cacheable, inner_function
from hbelief.engine.lowering import lower
from hbelief.engine.pack_loop import LOWEST_LOGIT, Register, of_chosen
from hbelief.engine.simd import WIDTH, Vector
from hbelief.learners.step import Step

MEASURES = 2
"""The sums over trials of the chosen option's chance of a win, and of `_slowness`."""


class Variant(NamedTuple):
    """What the loop is compiled for."""

    n_options: int
    shows_forgone: bool
    lapses: bool
    """Whether a lapse, ε or a forced trial can replace the choice."""
    timed: bool = False
    traced: bool = False

    @property
    def n_fields(self) -> int:
        """Those of `Luck`, one after another."""
        return 3 * self.n_options + 2 * self.lapses

    def cells_at_once(self, step: Step) -> int:
        """Each trial waits for the last, so one cell would leave the processor idle. Too many outgrow its registers."""
        return 1 if self.traced else max(1, min(4, 16 // (self.n_options * len(step.state))))


class Pointers(NamedTuple):
    cells: ir.Value  # (cell, parameter + 1): the parameters, then the share of choices that are made at random
    setting: ir.Value  # each option's initial value, then the zero
    draws: ir.Value  # (pack, trial, field, WIDTH)
    totals: ir.Value  # (pack, cell, measure, WIDTH), added to
    trace: ir.Value  # (pack, cell, trial, option, 1 + state, WIDTH): whether chosen, then the states after the trial


class _Cell(NamedTuple):
    fixed: dict[Any, Vector]
    lapse: Vector
    states: list[list[Register]]
    totals: list[Register]


def _drawn(logits: Sequence[Vector], noise: Sequence[Vector]) -> list[Vector]:
    """The largest logit plus Gumbel noise is a draw from the softmax.

    Comparing differences lets the noise break ties between logits of any size.
    """
    chosen, top_logit, top_noise = [simd.constant(noise[0].builder, 1)], logits[0], noise[0]
    for logit, own in zip(logits[1:], noise[1:], strict=True):
        beats = logit - top_logit > top_noise - own
        chosen = [*(each & ~beats for each in chosen), beats]
        top_logit, top_noise = beats.where(logit, top_logit), beats.where(own, top_noise)
    return chosen


def _slowness(gap: Vector) -> Vector:
    """tanh(x / 2) / x for a gap x between two logits. A diffusion with bounds a apart takes a² / 2 times as long."""
    size = simd.maximum(abs(gap), 1e-6)
    small = simd.exp_in_range(simd.maximum(-size, LOWEST_LOGIT))
    return (1.0 - small) / ((1.0 + small) * size)


@dataclass(eq=False)
class _PlayLoop:
    step: Step
    variant: Variant
    builder: ir.IRBuilder
    at: Pointers

    def write(self, first_cell: ir.Value, place: ir.Value, first_row: ir.Value, n_trials: ir.Value) -> None:
        """`place` counts cells through all packs, and `first_row` trials."""
        builder, step, variant = self.builder, self.step, self.variant
        width = len(step.parameters) + 1
        values = simd.at_row(builder, self.at.cells, first_cell, width)
        totals = simd.at_row(builder, self.at.totals, place, MEASURES * WIDTH)
        *initial_values, zero = (self._spread(self.at.setting, n) for n in range(variant.n_options + 1))
        cells = []
        for number in range(variant.cells_at_once(step)):
            *parameters, lapse = (self._spread(values, number * width + n) for n in range(width))
            fixed = dict(zip(step.parameters, parameters, strict=True)) | {step.trial.zero: zero}
            for own in lower(builder, step.rule, fixed):
                lapse = lapse + own * (1.0 - lapse)
            starts = [lower(builder, step.start, fixed | {step.initial_value: each}) for each in initial_values]
            sums = [Register(simd.load(builder, totals, number * MEASURES + n)) for n in range(MEASURES)]
            cells.append(_Cell(fixed, lapse, [list(map(Register, each)) for each in starts], sums))

        with cgutils.for_range(builder, n_trials) as loop:
            row = simd.at_row(builder, self.at.draws, builder.add(first_row, loop.index), variant.n_fields * WIDTH)
            fields = [simd.load(builder, row, field) for field in range(variant.n_fields)]
            for cell in cells:
                traced = self._write_trial(cell, fields)
            if variant.traced:
                trial = builder.add(builder.mul(place, n_trials), loop.index)
                trace = simd.at_row(builder, self.at.trace, trial, len(traced) * WIDTH)
                for number, vector in enumerate(traced):
                    vector.store(trace, number)

        for number, cell in enumerate(cells):
            # A NaN loses every comparison, and would pass for a preference.
            sound = reduce(operator.and_, (each.equals(each) for each in self._logits(cell)))
            for measure, total in enumerate(cell.totals):
                sound.where(total.get(), math.nan).store(totals, number * MEASURES + measure)

    def _write_trial(self, cell: _Cell, fields: list[Vector]) -> list[Vector]:
        step, trial, size = self.step, self.step.trial, self.variant.n_options
        noise, outcomes, chances = (fields[part * size : (part + 1) * size] for part in range(3))
        yes, logits = simd.constant(self.builder, 1), self._logits(cell)
        chosen, forced = _drawn(logits, noise), ~yes
        if self.variant.lapses:
            uniform, instead = fields[-2:]
            lapsed, forced = uniform < cell.lapse, uniform < 0.0
            chosen = [(lapsed & instead.equals(n)) | (~lapsed & each) for n, each in enumerate(chosen)]

        cell.totals[0].set(cell.totals[0].get() + of_chosen(chances, chosen))
        if self.variant.timed:
            cell.totals[1].set(cell.totals[1].get() + forced.where(0.0, _slowness(logits[0] - logits[1])))

        traced = []
        for option, registers, is_chosen, outcome in zip(
            self._options(cell), cell.states, chosen, outcomes, strict=True
        ):
            option |= {step.played: yes, trial.offered: yes, trial.forced: forced, trial.outcome: outcome}
            option |= {trial.chosen: is_chosen, trial.shown: yes if self.variant.shows_forgone else is_chosen}
            following = lower(self.builder, step.next_state, option)
            for register, state in zip(registers, following, strict=True):
                register.set(state)
            traced += [is_chosen, *following]
        return traced

    def _options(self, cell: _Cell) -> list[dict[Any, Vector]]:
        return [cell.fixed | dict(zip(self.step.state, map(Register.get, each), strict=True)) for each in cell.states]

    def _logits(self, cell: _Cell) -> list[Vector]:
        return [lower(self.builder, [self.step.logit], each)[0] for each in self._options(cell)]

    def _spread(self, doubles: ir.Value, index: int) -> Vector:
        """One double, in every run."""
        builder, lanes = self.builder, ir.VectorType(cgutils.int32_t, WIDTH)
        first = builder.insert_element(
            simd.FLOATS(None), builder.load(cgutils.gep(builder, doubles, index)), cgutils.int32_t(0)
        )
        return Vector(builder, builder.shuffle_vector(first, first, lanes(None)))


@inner_function
def _play(address: int, stride: int, cells: Any, setting: Any, draws: Any, totals: Any, trace: Any) -> None:
    arrays, n_trials = (cells, setting, draws, totals, trace), draws.shape[1]
    for pack in range(len(draws)):
        for cell in range(0, len(cells), stride):
            by_address(arrays, (address, cell, pack * len(cells) + cell, pack * n_trials, n_trials))


@cache
def _compiled_play() -> Any:
    return numba.njit(cacheable(_play, cache_key(__name__)), cache=True, nogil=True)


@lru_cache(maxsize=128)
def compile_play(step: Step, variant: Variant) -> Callable[..., None]:
    """A function of the arrays in `Pointers`. The cells must be a multiple of `cells_at_once`."""

    def write(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
        _PlayLoop(step, variant, builder, Pointers(*pointers)).write(*integers)

    key = cache_key(__name__, step.fingerprint, variant)
    loop, play = c_function(write, [numba.float64] * len(Pointers._fields), 4, key), _compiled_play()
    return lambda *arrays: play(loop.address, variant.cells_at_once(step), *arrays)

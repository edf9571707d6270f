"""The kernel's inner loop: all the trials of one pack, with every state held in registers."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils

from hbelief.engine import packs, simd
from hbelief.engine.lowering import lower
from hbelief.engine.simd import WIDTH, Vector
from hbelief.engine.tangents import Carried
from hbelief.learners.step import Step

# The softmax's denominators, each between 1 and the number of options, are multiplied up and logged once
# in this many trials. The product stays finite for up to 255 options.
_TRIALS_PER_LOG = 128
# exp(-600) adds nothing to 1, and stays clear of denormal numbers, which are slow.
LOWEST_LOGIT = -600.0

type Vectors = Sequence[Vector]


class Pointers(NamedTuple):
    parameters: ir.Value  # (pack, parameter, WIDTH)
    scale: ir.Value
    flags: ir.Value
    outcomes: ir.Value
    totals: ir.Value  # (pack, 1 + parameter, WIDTH): the log-likelihood, then its gradient
    trace: ir.Value  # (point, row, trace_width, WIDTH)


def trace_width(step: Step, n_options: int) -> int:
    """A trace holds the choice's log-probability, then each option's probability and states."""
    return 1 + n_options * (1 + len(step.state))


class Register:
    """A vector that changes between iterations."""

    def __init__(self, first: Vector) -> None:
        self._builder = first.builder
        self._slot = cgutils.alloca_once(first.builder, simd.FLOATS)
        self.set(first)

    def get(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        self._builder.store(vector.floats, self._slot)


class _Softmax(NamedTuple):
    top: Vector
    denominator: Vector
    probabilities: list[Vector]


def _softmax(logits: Vectors) -> _Softmax:
    top = reduce(simd.maximum, logits)
    if len(logits) == 2:
        # The larger of two weights is 1, which saves an exp.
        gap = logits[0] - logits[1]
        smaller = simd.exp_in_range(simd.maximum(-abs(gap), LOWEST_LOGIT))
        weights = [(gap < 0.0).where(smaller, 1.0), (gap < 0.0).where(1.0, smaller)]
        denominator = smaller + 1.0
    else:
        weights = [simd.exp_in_range(simd.maximum(logit - top, LOWEST_LOGIT)) for logit in logits]
        denominator = reduce(operator.add, weights)
    share = 1.0 / denominator
    return _Softmax(top, denominator, [weight * share for weight in weights])


def of_chosen(values: Vectors, chosen: Vectors) -> Vector:
    picked = values[0]
    for is_chosen, value in zip(chosen[1:], values[1:], strict=True):
        picked = is_chosen.where(value, picked)
    return picked


@dataclass(eq=False)
class PackLoop:
    """Writes the loop for one learner and number of options."""

    step: Step
    carried: Carried
    n_options: int
    tracing: bool
    builder: ir.IRBuilder
    pointers: Pointers

    def write(self, pack: ir.Value, first_row: ir.Value, n_rows: ir.Value, rows_traced: ir.Value) -> None:
        builder, step, at = self.builder, self.step, self.pointers
        parameters = simd.at_row(builder, at.parameters, pack, len(step.parameters) * WIDTH)
        totals = simd.at_row(builder, at.totals, pack, (1 + len(self.carried.logit_tangents)) * WIDTH)
        self._trace = simd.at_row(builder, at.trace, rows_traced, trace_width(step, self.n_options) * WIDTH)
        self._fixed = {each: simd.load(builder, parameters, row) for row, each in enumerate(step.parameters)}
        self._fixed[step.initial_value] = simd.load(builder, at.scale, 0)
        self._fixed[step.trial.zero] = simd.load(builder, at.scale, 1)
        start = lower(builder, self.carried.start, self._fixed)
        self._options = [[Register(each) for each in start] for _ in range(self.n_options)]
        zero, one = simd.constant(builder, 0), simd.constant(builder, 1)
        self._log_likelihood, self._product = Register(zero), Register(one)
        self._gradient = [Register(zero) for _ in self.carried.logit_tangents]

        end, stride = builder.add(first_row, n_rows), n_rows.type(_TRIALS_PER_LOG)
        with cgutils.for_range_slice(builder, first_row, end, stride) as (begin, _):
            stop = builder.add(begin, stride)
            stop = builder.select(builder.icmp_signed("<", stop, end), stop, end)
            with cgutils.for_range(builder, stop, start=begin) as loop:
                self._write_trial(loop.index)
            self._log_likelihood.set(self._log_likelihood.get() - simd.log(self._product.get()))
            self._product.set(one)
        for row, total in enumerate([self._log_likelihood, *self._gradient]):
            total.get().store(totals, row)

    def _write_trial(self, row: ir.Value) -> None:
        builder, step, trial = self.builder, self.step, self.step.trial
        flags = simd.at_row(builder, self.pointers.flags, row, packs.option_flag(self.n_options, 0))
        outcomes = simd.at_row(builder, self.pointers.outcomes, row, self.n_options * WIDTH)
        options = [
            self._fixed
            | {name: each.get() for name, each in zip(self.carried.variables, registers, strict=True)}
            | {
                step.played: simd.load_mask(builder, flags, packs.PLAYED),
                trial.forced: simd.load_mask(builder, flags, packs.FORCED),
                trial.chosen: simd.load_mask(builder, flags, packs.option_flag(number, packs.CHOSEN)),
                trial.offered: simd.load_mask(builder, flags, packs.option_flag(number, packs.OFFERED)),
                trial.shown: simd.load_mask(builder, flags, packs.option_flag(number, packs.SHOWN)),
                trial.outcome: simd.load(builder, outcomes, number),
            }
            for number, registers in enumerate(self._options)
        ]
        self._write_choice(row, options, simd.load_mask(builder, flags, packs.SCORED))
        for option, registers in zip(options, self._options, strict=True):
            for register, following in zip(registers, lower(builder, self.carried.next, option), strict=True):
                register.set(following)

    def _write_choice(self, row: ir.Value, options: list[dict[object, Vector]], scored: Vector) -> None:
        step = self.step
        chosen = [option[step.trial.chosen] for option in options]
        offered = [option[step.trial.offered] for option in options]
        lowered = [lower(self.builder, [step.logit, *self.carried.logit_tangents], each) for each in options]
        logits = [on.where(each[0], -math.inf) for on, each in zip(offered, lowered, strict=True)]
        softmax = _softmax(logits)
        tangents = [each[1:] for each in lowered]
        if step.lapse is None:
            log_probability = self._score(logits, tangents, softmax, chosen, scored)
            probabilities = softmax.probabilities
        else:
            log_probability, probabilities = self._score_with_lapse(tangents, softmax, chosen, offered, scored)

        if self.tracing:
            traced = [log_probability]
            for option, on, probability in zip(options, offered, probabilities, strict=True):
                traced += [on.where(probability, 0.0), *(option[state] for state in step.state)]
            trace = simd.at_row(self.builder, self._trace, row, trace_width(step, self.n_options) * WIDTH)
            for place, vector in enumerate(traced):
                vector.store(trace, place)

    def _score(
        self, logits: Vectors, tangents: Sequence[Vectors], softmax: _Softmax, chosen: Vectors, scored: Vector
    ) -> Vector:
        """Add the choice to the totals. LLVM drops the log-probability returned, unless it is traced."""
        below_top = scored.where(of_chosen(logits, chosen) - softmax.top, 0.0)
        denominator = scored.where(softmax.denominator, 1.0)
        self._log_likelihood.set(self._log_likelihood.get() + below_top)
        self._product.set(self._product.get() * denominator)
        residuals = [scored.where(own - share, 0.0) for own, share in zip(chosen, softmax.probabilities, strict=True)]
        self._add_to_gradient(residuals, tangents)
        return below_top - simd.log(denominator)

    def _score_with_lapse(
        self, tangents: Sequence[Vectors], softmax: _Softmax, chosen: Vectors, offered: Vectors, scored: Vector
    ) -> tuple[Vector, list[Vector]]:
        lapse, *by_parameter = lower(self.builder, [self.step.lapse, *self.carried.lapse_tangents], self._fixed)
        chance, by_softmax = 1.0 / reduce(operator.add, offered), of_chosen(softmax.probabilities, chosen)
        probabilities = [each + lapse * (chance - each) for each in softmax.probabilities]
        probability = scored.where(of_chosen(probabilities, chosen), 1.0)
        log_probability = simd.log(probability)
        self._log_likelihood.set(self._log_likelihood.get() + log_probability)
        weight = scored.where(1.0 / probability, 0.0)
        deliberate = weight * (1.0 - lapse) * by_softmax
        residuals = [deliberate * (own - share) for own, share in zip(chosen, softmax.probabilities, strict=True)]
        self._add_to_gradient([scored.where(each, 0.0) for each in residuals], tangents)
        for total, tangent in zip(self._gradient, by_parameter, strict=True):
            total.set(total.get() + scored.where(weight * (chance - by_softmax) * tangent, 0.0))
        return log_probability, probabilities

    def _add_to_gradient(self, residuals: Vectors, tangents: Sequence[Vectors]) -> None:
        # The residuals sum to 0, so the first option's tangents can be taken from all and then skipped.
        for residual, of_option in zip(residuals[1:], tangents[1:], strict=True):
            for total, own, first in zip(self._gradient, of_option, tangents[0], strict=True):
                total.set(total.get() + residual * (own - first))

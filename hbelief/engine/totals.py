"""Sums over trials in compiled code, with one logarithm for a whole lane."""

import math

import pytensor.scalar as ps
import pytensor.tensor as pt
from llvmlite import ir

from hbelief._util.arrays import Tensor
from hbelief.engine import simd
from hbelief.engine.lowering import Lowering
from hbelief.engine.private_apis import cgutils
from hbelief.engine.simd import WIDTH, Register, Vector


def _terms(total: Tensor, sign: int = 1) -> list[tuple[int, bool, Tensor]]:
    """A sum's terms as (sign, whether to take its logarithm, expression)."""
    operation = getattr(total.owner and total.owner.op, "scalar_op", None)
    operands = total.owner.inputs if operation else []
    if isinstance(operation, ps.Log):
        return [(sign, True, operands[0])]
    if isinstance(operation, ps.Add | ps.Sub):
        signs = [sign, -sign] if isinstance(operation, ps.Sub) else [sign] * len(operands)
        return [term for operand, own in zip(operands, signs, strict=True) for term in _terms(operand, own)]
    if isinstance(operation, ps.Switch) and getattr(operands[2], "data", None) == 0:
        inner = _terms(operands[1], sign)
        return [(own, logged, pt.switch(operands[0], term, float(logged))) for own, logged, term in inner]
    return [(sign, False, total)]


class Total:
    """A sum over trials. Terms that are logarithms are multiplied up instead, and logged once at the end."""

    def __init__(self, total: Tensor, first: Vector) -> None:
        self._builder, self._terms = first.builder, _terms(total)
        self._sum, self._positive = Register(first.builder, first.floats), Register(first.builder, first.like(1).mask)
        self._products = {
            place: (Register(first.builder, first.like(1).floats), Register(first.builder, simd.INTEGERS(None)))
            for place, (_, logged, _) in enumerate(self._terms)
            if logged
        }

    def add(self, lowering: Lowering) -> list[tuple[Vector, Vector]]:
        """Take in one trial. Gives its terms, each with the total's derivative by it."""
        seeds = []
        for place, (sign, logged, term) in enumerate(self._terms):
            (value,) = lowering([term])
            seeds.append((value, float(sign) / value if logged else value.like(sign)))
            if not logged:
                self._sum.set((self._sum.vector + value if sign > 0 else self._sum.vector - value).floats)
                continue
            mantissa, exponent = self._products[place]
            product = mantissa.vector * value
            self._positive.set((self._positive.vector & (product >= simd.SMALLEST_NORMAL)).mask)
            reduced, biased = simd.mantissa_and_exponent(product)
            mantissa.set(reduced.floats)
            exponent.set(self._builder.add(exponent.vector.value, biased))
        return seeds

    def value(self, n_trials: ir.Value) -> Vector:
        builder, total = self._builder, self._sum.vector
        for place, (mantissa, exponent) in self._products.items():
            bias = builder.insert_element(
                simd.INTEGERS(None), builder.mul(n_trials, n_trials.type(1023)), n_trials.type(0)
            )
            bias = builder.shuffle_vector(bias, bias, ir.VectorType(cgutils.int32_t, WIDTH)(None))
            twos = Vector(builder, builder.sitofp(builder.sub(exponent.vector.value, bias), simd.FLOATS))
            total = total + (simd.log(mantissa.vector) + twos * math.log(2)) * float(self._terms[place][0])
        return self._positive.vector.where(total, -math.inf)

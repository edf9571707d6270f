"""Sums over trials in compiled code, with one logarithm for a whole lane."""

import math

import pytensor.scalar as ps
import pytensor.tensor as pt
from llvmlite import ir

from hbelief._util.arrays import Tensor
from hbelief.engine import simd
from hbelief.engine.lowering import Lowering
from hbelief.engine.simd import Register, Vector
from hbelief.learners.symbols import Across

_DENOMINATORS_AT_ONCE = 128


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


class _Product:
    """Of positive factors, as a mantissa and a power of 2."""

    def __init__(self, factor: Tensor, builder: ir.IRBuilder) -> None:
        self._builder, one = builder, simd.constant(builder, 1)
        self._mantissa, self._exponent = Register(builder, one.floats), Register(builder, simd.INTEGERS(None))
        self._positive = Register(builder, one.mask)
        self._of_softmax = _is_sum_of_weights(factor)

    def multiply(self, factor: Vector, trial: ir.Value) -> None:
        builder = self._builder
        self._mantissa.set((self._mantissa.vector * factor).floats)
        # A softmax's denominator lies between 1 and the number of options, so many can be multiplied up at once.
        last = trial.type(_DENOMINATORS_AT_ONCE - 1 if self._of_softmax else 0)
        with builder.if_then(builder.icmp_unsigned("==", builder.and_(trial, last), last)):
            product = self._mantissa.vector
            self._positive.set((self._positive.vector & (product >= simd.SMALLEST_NORMAL)).mask)
            mantissa, exponent = simd.mantissa_and_exponent(product)
            self._mantissa.set(mantissa.floats)
            self._exponent.set(builder.add(self._exponent.vector.value, exponent))

    @property
    def log(self) -> Vector:
        twos = Vector(self._builder, self._builder.sitofp(self._exponent.vector.value, simd.FLOATS))
        return self._positive.vector.where(simd.log(self._mantissa.vector) + twos * math.log(2), math.nan)


def _is_sum_of_weights(factor: Tensor) -> bool:
    while factor.owner and factor.owner.op == pt.switch and getattr(factor.owner.inputs[2], "data", None) == 1:
        factor = factor.owner.inputs[1]
    if not (factor.owner and factor.owner.op == Across("sum")):
        return False
    weights, among = factor.owner.inputs
    return bool(weights.owner and weights.owner.op == Across("weights") and getattr(among, "data", False))


class Total:
    """A sum over trials. Terms that are logarithms are multiplied up instead, and logged once at the end."""

    def __init__(self, total: Tensor, first: Vector) -> None:
        self._sum = Register(first.builder, first.floats)
        self._terms = [
            (sign, term, _Product(term, first.builder) if logged else None) for sign, logged, term in _terms(total)
        ]

    def add(self, lowering: Lowering, trial: ir.Value) -> list[tuple[Vector, Vector]]:
        """Take in one trial. Gives its terms, each with the total's derivative by it."""
        seeds = []
        for sign, term, product in self._terms:
            (value,) = lowering([term])
            seeds.append((value, float(sign) / value if product else value.like(sign)))
            if product:
                product.multiply(value, trial)
            else:
                self._sum.set((self._sum.vector + value * float(sign)).floats)
        return seeds

    @property
    def value(self) -> Vector:
        """NaN where a logarithm is not finite."""
        return sum((product.log * float(sign) for sign, _, product in self._terms if product), self._sum.vector)

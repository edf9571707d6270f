"""Scalar PyTensor expressions as vector instructions, for each option in turn, and their derivatives."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from llvmlite import ir
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from hbelief._util.arrays import Tensor
from hbelief.engine import simd
from hbelief.engine.private_apis import cgutils
from hbelief.engine.simd import Register, Vector
from hbelief.learners.symbols import ELAPSED, Across, OverTime

type Value = Vector | list[Vector]
"""One vector that all options share, or one for each."""
type Pullback = Callable[[Vector], Sequence[Vector | None]]
"""From the derivative by an operation's result to those by its operands."""

# exp(-600) adds nothing to 1, and stays clear of denormal numbers, which are slow.
LOWEST_LOGIT = -600.0
LEAST_MASS = 1e-200
"""Of a cell of time, so that a share of it is defined."""


def _folding(combine: Callable[[Vector, Vector], Vector]) -> Callable[..., Vector]:
    return lambda *operands: reduce(combine, operands)


def _intrinsic(name: str) -> Callable[[Vector], Vector]:
    return lambda x: x.apply(name)


_LOGIC: dict[type, Callable[..., Vector]] = {
    ps.AND: _folding(operator.and_),
    ps.OR: _folding(operator.or_),
    ps.XOR: _folding(operator.xor),
    ps.Invert: operator.invert,
}
_OPERATIONS: dict[type, Callable[..., Vector]] = _LOGIC | {
    ps.Add: _folding(operator.add),
    ps.Mul: _folding(operator.mul),
    ps.Sub: operator.sub,
    ps.TrueDiv: operator.truediv,
    ps.Neg: operator.neg,
    ps.Abs: abs,
    ps.Sign: lambda x: (x > 0.0) - (x < 0.0),
    ps.Sqr: lambda x: x * x,
    ps.Reciprocal: lambda x: 1.0 / x,
    ps.Sqrt: _intrinsic("sqrt"),
    ps.Floor: _intrinsic("floor"),
    ps.Ceil: _intrinsic("ceil"),
    ps.Pow: simd.power,
    ps.Exp: simd.exp,
    ps.Expm1: lambda x: simd.exp(x) - 1.0,
    ps.Log: simd.log,
    ps.Log1p: lambda x: simd.log(1.0 + x),
    ps.Sigmoid: simd.sigmoid,
    ps.Softplus: lambda x: simd.maximum(x, 0.0) + simd.log(1.0 + simd.exp(-abs(x))),
    ps.Tanh: lambda x: 2.0 * simd.sigmoid(2.0 * x) - 1.0,
    ps.Sin: simd.sine,
    ps.Cos: lambda x: simd.sine(x, 1),
    ps.Erf: lambda x: 1.0 - simd.erfc(x),
    ps.Erfc: simd.erfc,
    ps.Erfcx: simd.erfcx,
    ps.LT: operator.lt,
    ps.LE: operator.le,
    ps.GT: operator.gt,
    ps.GE: operator.ge,
    ps.EQ: lambda x, y: x.equals(y),
    ps.NEQ: lambda x, y: ~x.equals(y),
    ps.Maximum: _folding(simd.maximum),
    ps.Minimum: _folding(simd.minimum),
    ps.Clip: lambda x, low, high: simd.minimum(simd.maximum(x, low), high),
    ps.Switch: lambda condition, then, otherwise: condition.where(then, otherwise),
    ps.Second: lambda _, second: second,
    ps.Identity: lambda x: x,
    ps.Cast: lambda x: x,
}
_STEEP_AT_ZERO = (ps.Sqrt, ps.Pow)
_NOT_ALWAYS_FINITE = (*_STEEP_AT_ZERO, ps.TrueDiv, ps.Reciprocal, ps.Log, ps.Log1p, ps.Exp, ps.Expm1, ps.Erfcx)


def unsupported(outputs: Sequence[Tensor]) -> list[str]:
    """The operations in these expressions that have no vector form."""
    return sorted({str(node.op) for node in toposort(outputs) if not _supported(node)})


def _supported(node: Apply) -> bool:
    if isinstance(node.op, Across | OverTime):
        return True
    if not isinstance(node.op, Elemwise) or node.outputs[0].ndim:
        return False
    kind = type(node.op.scalar_op)
    return kind in _OPERATIONS and (kind not in _LOGIC or node.outputs[0].dtype == "bool")


@cache
def _derivatives(operation: Any, n_operands: int) -> tuple[list[Tensor], list[Tensor]]:
    """Scalars for the derivative by the result and for the operands, and in them the derivative by each operand."""
    by_result, *operands = (pt.dscalar() for _ in range(1 + n_operands))
    if isinstance(operation, ps.TrueDiv):
        # Divisions are slow, and this way shares one with a reciprocal that was already taken.
        by_numerator = by_result * (1 / operands[1])
        return [by_result, *operands], [by_numerator, -by_numerator * operands[0] * (1 / operands[1])]
    known = {Elemwise(operation)(*operands): by_result}
    return [by_result, *operands], pt.grad(None, operands, known_grads=known, disconnected_inputs="ignore")


def lower(builder: ir.IRBuilder, outputs: Sequence[Tensor], inputs: Mapping[Tensor, Vector]) -> list[Any]:
    """For expressions that have no options."""
    return Lowering(builder, 1, inputs)(outputs)


def vectors_of(values: Sequence[Value]) -> list[Vector]:
    return [vector for value in values for vector in (value if isinstance(value, list) else [value])]


class Lowering:
    """Appends instructions, and notes what `pull_back` needs. LLVM folds constants and merges repeats afterwards."""

    def __init__(
        self, builder: ir.IRBuilder, n_options: int, inputs: Mapping[Tensor, Value], varying: Sequence[Vector] = ()
    ) -> None:
        """Derivatives can be taken by the `varying` inputs."""
        self._builder, self._n_options, self._known = builder, n_options, dict(inputs)
        self._varying = set(varying)
        self.unbounded: set[Vector] = set()
        """The vectors that may not be finite."""
        self._tape: list[tuple[Vector, Sequence[Vector], Pullback]] = []

    def __call__(self, outputs: Sequence[Tensor]) -> list[Any]:
        in_time = {ELAPSED} - self._known.keys()
        for node in toposort(outputs, blockers=list(self._known)):
            if isinstance(node.op, OverTime):
                combined = self._integral if node.op.kind == "integral" else self._quantile
                self._known[node.outputs[0]] = combined(node.op, *node.inputs)
                continue
            if in_time.intersection(node.inputs):
                in_time.update(node.outputs)
                continue
            operands = list(map(self._value, node.inputs))
            if isinstance(node.op, Across):
                result = getattr(self, f"_{node.op.kind}")(*map(self.for_each_option, operands))
            elif _divides_by_a_shared_number(node, operands):
                share = self._apply(ps.true_div, operands[1].like(1), operands[1])
                result = [self._apply(ps.mul, numerator, share) for numerator in operands[0]]
            elif any(isinstance(operand, list) for operand in operands):
                result = [
                    self._elementwise(node, own) for own in zip(*map(self.for_each_option, operands), strict=True)
                ]
            else:
                result = self._elementwise(node, operands)
            self._known[node.outputs[0]] = result
        return list(map(self._value, outputs))

    def for_each_option(self, value: Value) -> list[Vector]:
        return value if isinstance(value, list) else [value] * self._n_options

    def pull_back(self, seeds: Sequence[tuple[Vector, Vector]]) -> dict[Vector, Vector]:
        """From a total's derivative by some vectors to its derivative by all that they were made of."""
        derivatives: dict[Vector, Vector] = {}

        def add(vector: Vector, share: Vector | None) -> None:
            if share is not None and vector in self._varying:
                derivatives[vector] = derivatives[vector] + share if vector in derivatives else share

        for seed in seeds:
            add(*seed)
        for result, operands, pullback in reversed(self._tape):
            if result in derivatives:
                for operand, share in zip(operands, pullback(derivatives[result]), strict=True):
                    add(operand, share)
        return derivatives

    def varies(self, vector: Vector) -> bool:
        return vector in self._varying

    def made_of(self, vector: Vector) -> set[Vector]:
        """It, and all that it has a derivative by."""
        sources = {vector}
        for result, operands, _ in reversed(self._tape):
            if result in sources:
                sources.update(operands)
        return sources

    def _value(self, variable: Tensor) -> Any:
        return simd.constant(self._builder, variable.data) if isinstance(variable, Constant) else self._known[variable]

    def _noted(self, result: Vector, operands: Sequence[Vector], pullback: Pullback) -> Vector:
        if self._varying.intersection(operands) and result not in operands:
            self._varying.add(result)
            self._tape.append((result, operands, pullback))
        return result

    def _elementwise(self, node: Apply, operands: Sequence[Vector]) -> Vector:
        operation, dtype = node.op.scalar_op, node.outputs[0].dtype
        if isinstance(operation, ps.Pow) and getattr(node.inputs[1], "data", None) in (2, 3, 4):
            return self._apply(ps.mul, *[operands[0]] * int(node.inputs[1].data))
        if dtype.startswith("float"):
            return self._apply(operation, *operands)
        # Integers travel as doubles, so a type is a promise about the value.
        result = _OPERATIONS[type(operation)](*operands)
        if dtype == "bool":
            return Vector(self._builder, result.mask)
        return result.apply("trunc") if isinstance(operation, ps.Cast) else result

    def _apply(self, operation: Any, *operands: Vector) -> Vector:
        if isinstance(operation, ps.Switch) and operands[0].value is simd.NEVER:
            return operands[2]
        result = _OPERATIONS[type(operation)](*operands)
        inherited = self.unbounded.intersection(operands) and not isinstance(operation, ps.Switch)
        by_constant = isinstance(operation, ps.TrueDiv) and isinstance(operands[1].value, ir.Constant)
        if inherited or (isinstance(operation, _NOT_ALWAYS_FINITE) and not by_constant):
            self.unbounded.add(result)

        def pullback(by_result: Vector) -> list[Vector | None]:
            scalars, derivatives = _derivatives(operation, len(operands))
            inner = Lowering(self._builder, 1, dict(zip(scalars, [by_result, *operands], strict=True)))
            shares = [
                inner([derivative])[0] if operand in self._varying else None
                for operand, derivative in zip(operands, derivatives, strict=True)
            ]
            if isinstance(operation, _STEEP_AT_ZERO) and shares[0] is not None:
                # A state that starts at 0 has not been moved by any parameter, however steep its root is there.
                shares[0] = (operands[0].equals(0.0) & ~(abs(shares[0]) < math.inf)).where(0.0, shares[0])
            if result in self.unbounded and not isinstance(operation, ps.Add | ps.Sub | ps.Neg):
                # What is not finite in a branch that is not taken must not spoil the sum.
                for place, share in enumerate(shares):
                    others = [*operands[:place], *operands[place + 1 :]]
                    if share and not (isinstance(operation, ps.Mul) and self.unbounded.isdisjoint(others)):
                        shares[place] = by_result.equals(0.0).where(0.0, share)
            return shares

        return self._noted(result, operands, pullback)

    def _switch(self, condition: Vector, then: Vector, otherwise: Vector | float) -> Vector:
        return self._apply(ps.switch, condition, then, then.like(otherwise))

    def _sum(self, values: list[Vector], among: list[Vector]) -> Vector:
        return self._apply(ps.add, *(self._switch(flag, value, 0.0) for flag, value in zip(among, values, strict=True)))

    def _product(self, values: list[Vector], among: list[Vector]) -> Vector:
        return self._apply(ps.mul, *(self._switch(flag, value, 1.0) for flag, value in zip(among, values, strict=True)))

    def _max(self, values: list[Vector], among: list[Vector]) -> Vector:
        counted = [self._switch(flag, value, -math.inf) for flag, value in zip(among, values, strict=True)]
        return reduce(lambda best, value: self._switch(value > best, value, best), counted)

    def _pick(self, values: list[Vector], flags: list[Vector]) -> Vector:
        picked = values[0]
        for flag, value in zip(flags[1:], values[1:], strict=True):
            picked = self._switch(flag, value, picked)
        return picked

    def _top(self, values: list[Vector], among: list[Vector]) -> Vector:
        return reduce(simd.maximum, _or_lowest(values, among))

    def _weights(self, values: list[Vector], among: list[Vector]) -> list[Vector]:
        logits = _or_lowest(values, among)
        if len(logits) == 2:
            # The larger of two weights is 1, which saves an exp.
            gap = logits[0] - logits[1]
            smaller = simd.exp_in_range(simd.maximum(-abs(gap), LOWEST_LOGIT))
            weights = [(gap < 0.0).where(smaller, 1.0), (gap < 0.0).where(1.0, smaller)]
        else:
            top = self._top(values, among)
            weights = [simd.exp_in_range(simd.maximum(logit - top, LOWEST_LOGIT)) for logit in logits]

        def noted(weight: Vector, value: Vector, flag: Vector) -> Vector:
            return self._noted(weight, [value], lambda by_weight: [flag.where(by_weight * weight, 0.0)])

        return list(map(noted, weights, values, among))

    def _largest(self, values: list[Vector], among: list[Vector], noise: list[Vector]) -> list[Vector]:
        """Comparing differences lets the noise break ties between values of any size."""
        first, *others = _or_lowest(values, among)
        chosen, top, top_noise = [Vector(self._builder, first.like(1).mask)], first, noise[0]
        for value, own_noise in zip(others, noise[1:], strict=True):
            beats = value - top > top_noise - own_noise
            chosen = [*(flag & ~beats for flag in chosen), beats]
            top, top_noise = beats.where(value, top), beats.where(own_noise, top_noise)
        return chosen

    def _time_at(self, grid: OverTime, cells: Vector) -> Vector:
        return simd.exp_in_range(cells * grid.width + math.log(grid.SHORTEST))

    @contextmanager
    def _cells(self, grid: OverTime) -> Iterator[tuple[ir.Value, Vector, "Lowering"]]:
        """The body of a loop, with the cell's number, its length in seconds, and a lowering at its middle."""
        middle = Register(self._builder, simd.constant(self._builder, 0.5).floats)
        with cgutils.for_range(self._builder, cgutils.intp_t(grid.n_cells)) as counter:
            time = self._time_at(grid, middle.vector)
            inner = Lowering(self._builder, self._n_options, self._known | {ELAPSED: time}, list(self._varying))
            inner.unbounded |= self.unbounded
            yield counter.index, time * grid.width, inner
            middle.set((middle.vector + 1.0).floats)

    def _integral(self, grid: OverTime, density: Tensor) -> Value:
        """Its slopes by all that the density is made of are summed in the same loop."""
        builder, before = self._builder, self._builder.block

        def summed(term: Vector) -> Register:
            total = Register(builder, simd.FLOATS(None), before)
            total.set((total.vector + term).floats)
            return total

        def noted(total: Register, slopes: dict[Vector, Register]) -> Vector:
            known = [slope.vector for slope in slopes.values()]
            return self._noted(total.vector, list(slopes), lambda by_total: [by_total * slope for slope in known])

        sums = []
        with self._cells(grid) as (_, length, inner):
            (densities,) = inner([density])
            for own in vectors_of([densities]):
                slopes = inner.pull_back([(own, length)])
                sums.append((summed(own * length), {by: summed(slopes[by]) for by in slopes if self.varies(by)}))
        results = [noted(*own) for own in sums]
        return results if isinstance(densities, list) else results[0]

    def _quantile(self, grid: OverTime, density: Tensor, share: Tensor) -> Vector:
        """It only draws, and has no gradient."""
        builder = self._builder
        masses = cgutils.alloca_once(builder, ir.DoubleType(), grid.n_cells * simd.WIDTH)
        left, cells = Register(builder, simd.FLOATS(None)), Register(builder, simd.FLOATS(None))
        with self._cells(grid) as (cell, length, inner):
            mass = inner([density])[0] * length + LEAST_MASS
            mass.store(simd.at_row(builder, masses, cell, simd.WIDTH), 0)
            left.set((left.vector + mass).floats)
        left.set((left.vector * self._value(share)).floats)
        with cgutils.for_range(builder, cgutils.intp_t(grid.n_cells)) as counter:
            mass = simd.load(builder, simd.at_row(builder, masses, counter.index, simd.WIDTH), 0)
            cells.set((cells.vector + simd.minimum(simd.maximum(left.vector, 0.0), mass) / mass).floats)
            left.set((left.vector - mass).floats)
        return self._time_at(grid, cells.vector)


def _divides_by_a_shared_number(node: Apply, operands: Sequence[Value]) -> bool:
    """Division is slow, and there one serves all options."""
    divides = isinstance(node.op.scalar_op, ps.TrueDiv) and not isinstance(node.inputs[1], Constant)
    return divides and isinstance(operands[0], list) and isinstance(operands[1], Vector)


def _or_lowest(values: list[Vector], among: list[Vector]) -> list[Vector]:
    return [flag.where(value, -math.inf) for flag, value in zip(among, values, strict=True)]

"""Turn scalar PyTensor expressions into vector instructions."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import pytensor.scalar as ps
from llvmlite import ir
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from hbelief.arrays import Tensor
from hbelief.engine import simd
from hbelief.engine.simd import Vector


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


def unsupported(outputs: Sequence[Tensor]) -> list[str]:
    """The operations in these expressions that have no vector form."""
    return sorted({str(node.op) for node in toposort(outputs) if not _supported(node)})


def _supported(node: Apply) -> bool:
    if not isinstance(node.op, Elemwise) or node.outputs[0].ndim:
        return False
    kind = type(node.op.scalar_op)
    return kind in _OPERATIONS and (kind not in _LOGIC or node.outputs[0].dtype == "bool")


def lower(builder: ir.IRBuilder, outputs: Sequence[Tensor], inputs: Mapping[Tensor, Vector]) -> list[Vector]:
    """Append the instructions that compute `outputs`. LLVM folds constants and merges repeats afterwards."""
    known = dict(inputs)

    def vector(variable: Tensor) -> Vector:
        return simd.constant(builder, variable.data) if isinstance(variable, Constant) else known[variable]

    for node in toposort(outputs):
        result = _OPERATIONS[type(node.op.scalar_op)](*map(vector, node.inputs))
        # Integers travel as doubles, so a type is a promise about the value.
        dtype = node.outputs[0].dtype
        if dtype == "bool":
            result = Vector(builder, result.mask)
        elif "int" in dtype and isinstance(node.op.scalar_op, ps.Cast):
            result = result.apply("trunc")
        known[node.outputs[0]] = result
    return [vector(output) for output in outputs]

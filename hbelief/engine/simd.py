"""Arithmetic on eight lanes at once, written as LLVM vector instructions.

Explicit vectors leave nothing to the auto-vectoriser, which gives up at the first call of `exp`. LLVM
splits them to fit whatever registers the processor has.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev
from scipy import special

from hbelief.engine.private_apis import cgutils

WIDTH = 8
FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
MASK = ir.VectorType(ir.IntType(1), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
NEVER = MASK(None)

# Fused multiply-adds are allowed. Reassociation is not: it would undo the rounding trick in `exp`.
_FLAGS = ("contract", "nsz")
_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
SMALLEST_NORMAL = 2.0**-1022

type Operand = Vector | float


def _arithmetic(instruction: str, swap: bool = False) -> Callable[["Vector", Operand], "Vector"]:
    def method(self: "Vector", other: Operand) -> "Vector":
        operands = (self.floats, self.like(other).floats)[:: -1 if swap else 1]
        return Vector(self.builder, getattr(self.builder, instruction)(*operands, flags=_FLAGS))

    return method


def _comparison(symbol: str) -> Callable[["Vector", Operand], "Vector"]:
    def method(self: "Vector", other: Operand) -> "Vector":
        return Vector(self.builder, self.builder.fcmp_ordered(symbol, self.floats, self.like(other).floats))

    return method


def _logic(instruction: str) -> Callable[["Vector", "Vector"], "Vector"]:
    def method(self: "Vector", other: "Vector") -> "Vector":
        return Vector(self.builder, getattr(self.builder, instruction)(self.mask, other.mask))

    return method


@dataclass(frozen=True, eq=False)
class Vector:
    """Eight doubles or eight booleans. Each operation appends an instruction to `builder`."""

    builder: ir.IRBuilder
    value: ir.Value

    __add__, __sub__, __mul__, __truediv__ = map(_arithmetic, ("fadd", "fsub", "fmul", "fdiv"))
    __radd__, __rmul__ = _arithmetic("fadd", swap=True), _arithmetic("fmul", swap=True)
    __rsub__, __rtruediv__ = _arithmetic("fsub", swap=True), _arithmetic("fdiv", swap=True)
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))
    __and__, __or__, __xor__ = map(_logic, ("and_", "or_", "xor"))

    def __neg__(self) -> "Vector":
        return Vector(self.builder, self.builder.fneg(self.floats))

    def __invert__(self) -> "Vector":
        return self ^ Vector(self.builder, MASK([True] * WIDTH))

    def __abs__(self) -> "Vector":
        return self.apply("fabs")

    @property
    def floats(self) -> ir.Value:
        return self.builder.uitofp(self.value, FLOATS) if self.value.type == MASK else self.value

    @property
    def mask(self) -> ir.Value:
        return self.value if self.value.type == MASK else (~self.equals(0.0)).value

    @property
    def holds_anywhere(self) -> ir.Value:
        bits = self.builder.bitcast(self.mask, ir.IntType(WIDTH))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def like(self, other: Operand) -> "Vector":
        return other if isinstance(other, Vector) else constant(self.builder, other)

    def where(self, then: Operand, otherwise: Operand) -> "Vector":
        picked = self.builder.select(self.mask, self.like(then).floats, self.like(otherwise).floats)
        return Vector(self.builder, picked)

    def apply(self, intrinsic: str) -> "Vector":
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(FLOATS, [FLOATS]), f"llvm.{intrinsic}.v{WIDTH}f64"
        )
        return Vector(self.builder, self.builder.call(function, [self.floats]))

    def store(self, doubles: ir.Value, row: int) -> None:
        self.builder.store(self.floats, _row(self.builder, doubles, row), align=8)


class Register:
    """A value that changes between iterations."""

    def __init__(self, builder: ir.IRBuilder, first: ir.Value, from_block: ir.Block | None = None) -> None:
        """One that is made within a loop names a block before it, at whose end it takes its first value."""
        self._builder, self._slot = builder, cgutils.alloca_once(builder, first.type)
        with builder.goto_block(from_block or builder.block):
            builder.store(first, self._slot)

    @property
    def vector(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))

    def set(self, value: ir.Value) -> None:
        self._builder.store(value, self._slot)


def constant(builder: ir.IRBuilder, number: float) -> Vector:
    return Vector(builder, _repeated(float(number).hex()))


@cache
def _repeated(number: str) -> ir.Constant:
    """Making and printing constants would take a third of all writing. As text, 0 and -0 stay apart."""
    return FLOATS([float.fromhex(number)] * WIDTH)


def load(builder: ir.IRBuilder, doubles: ir.Value, row: int) -> Vector:
    """Row `row` of the (rows, WIDTH) doubles at a pointer."""
    return Vector(builder, builder.load(_row(builder, doubles, row), align=8))


def load_mask(builder: ir.IRBuilder, octets: ir.Value, index: int) -> Vector:
    """The bits of one byte, lowest first."""
    return Vector(builder, builder.bitcast(builder.load(cgutils.gep(builder, octets, index)), MASK))


def at_row(builder: ir.IRBuilder, pointer: ir.Value, row: ir.Value, row_size: int) -> ir.Value:
    return builder.gep(pointer, [builder.mul(row, row.type(row_size))])


def aligned(builder: ir.IRBuilder, doubles: ir.Value) -> ir.Value:
    """The first place from here on at which a vector does not straddle cache lines."""
    address, last = builder.ptrtoint(doubles, cgutils.intp_t), cgutils.intp_t(8 * WIDTH - 1)
    return builder.gep(doubles, [builder.lshr(builder.and_(builder.neg(address), last), cgutils.intp_t(3))])


def _row(builder: ir.IRBuilder, doubles: ir.Value, row: int) -> ir.Value:
    return builder.bitcast(cgutils.gep(builder, doubles, row * WIDTH), FLOATS.as_pointer())


def maximum(first: Vector, second: Operand) -> Vector:
    """Keeps a NaN in `first`."""
    return (first < second).where(second, first)


def minimum(first: Vector, second: Operand) -> Vector:
    """Keeps a NaN in `first`."""
    return (first > second).where(second, first)


def _polynomial(x: Vector, coefficients: list[float]) -> Vector:
    # Two Horner chains in x², for half the latency of one.
    square = x * x
    even, odd = x.like(coefficients[-2]), x.like(coefficients[-1])
    for power in range(len(coefficients) - 4, -1, -2):
        even, odd = even * square + coefficients[power], odd * square + coefficients[power + 1]
    return odd * x + even


def exp_in_range(x: Vector) -> Vector:
    """exp(x) for -708 <= x <= 709, to a relative 1e-14: 2**n times a series in the remainder."""
    builder = x.builder
    # Adding the rounder leaves the nearest integer, with the exponent's bias, in the lowest bits.
    shifted = x * math.log2(math.e) + (_ROUNDER + 1023)
    n = shifted - (_ROUNDER + 1023)
    remainder = x - n * _LN2_HIGH - n * _LN2_LOW
    power_of_two = builder.shl(builder.bitcast(shifted.value, INTEGERS), INTEGERS([52] * WIDTH))
    series = _polynomial(remainder, [1 / math.factorial(power) for power in range(12)])
    return series * Vector(builder, builder.bitcast(power_of_two, FLOATS))


def exp(x: Vector) -> Vector:
    return (x < -708.0).where(0.0, (x > 709.0).where(math.inf, exp_in_range(x)))


def log(x: Vector) -> Vector:
    """log(x) as n log 2 + 2 atanh((m - 1) / (m + 1)), where x = m 2**n and m is within √2 of 1."""
    builder = x.builder
    tiny = x < SMALLEST_NORMAL
    bits = builder.bitcast(tiny.where(x * 2.0**54, x).value, INTEGERS)
    from_root_half = builder.sub(bits, builder.bitcast(x.like(math.sqrt(0.5)).value, INTEGERS))
    exponent = builder.ashr(from_root_half, INTEGERS([52] * WIDTH))
    m = Vector(builder, builder.bitcast(builder.sub(bits, builder.shl(exponent, INTEGERS([52] * WIDTH))), FLOATS))
    n = Vector(builder, builder.sitofp(exponent, FLOATS)) - tiny.where(54.0, 0.0)
    ratio = (m - 1.0) / (m + 1.0)
    series = ratio * _polynomial(ratio * ratio, [2 / (2 * power + 1) for power in range(10)])
    outside = x.equals(0.0).where(-math.inf, (x > 0.0).where(math.inf, math.nan))
    return ((x > 0.0) & (x < math.inf)).where(n * math.log(2) + series, outside)


def mantissa_and_exponent(x: Vector) -> tuple[Vector, ir.Value]:
    """Of a positive, normal number: m from 1 to 2, and the integer n, where x = m 2**n."""
    builder, bits = x.builder, x.builder.bitcast(x.value, INTEGERS)
    mantissa = builder.or_(builder.and_(bits, INTEGERS([2**52 - 1] * WIDTH)), INTEGERS([1023 << 52] * WIDTH))
    return Vector(builder, builder.bitcast(mantissa, FLOATS)), builder.sub(
        builder.lshr(bits, INTEGERS([52] * WIDTH)), INTEGERS([1023] * WIDTH)
    )


@cache
def _erfcx_series() -> list[float]:
    def smooth(t: np.ndarray) -> np.ndarray:
        x = 3 * (1 + t) / (1 - t)
        return special.erfcx(x) * (1 + x)

    return Chebyshev.interpolate(smooth, 24).coef.tolist()


def _erfcx_of_size(x: Vector) -> Vector:
    """exp(x²) erfc(|x|), to a relative 1e-14, by a Chebyshev series in a variable that maps all sizes to ±1."""
    t, (first, *rest) = 1.0 - 6.0 / (abs(x) + 3.0), _erfcx_series()
    nearer, further = x.like(0.0), x.like(0.0)
    for coefficient in reversed(rest):
        nearer, further = (t + t) * nearer + (coefficient - further), nearer
    return (t * nearer + (first - further)) / (1.0 + abs(x))


def erfcx(x: Vector) -> Vector:
    return (x < 0.0).where(2.0 * exp(x * x) - _erfcx_of_size(x), _erfcx_of_size(x))


def erfc(x: Vector) -> Vector:
    tail = exp(-(x * x)) * _erfcx_of_size(x)
    return (x < 0.0).where(2.0 - tail, tail)


def power(base: Vector, exponent: Vector) -> Vector:
    size = exponent.equals(0.0).where(1.0, exp(exponent * log(abs(base))))
    half = exponent * 0.5
    whole, even = exponent.apply("floor").equals(exponent), half.apply("floor").equals(half)
    return (base < 0.0).where(whole.where(even.where(size, -size), math.nan), size)


def sine(x: Vector, quarter_turns: int = 0) -> Vector:
    """Of x plus so many quarter turns, to an absolute 1e-15 (1 + |x|)."""
    half_turns = (x * (1 / math.pi) + (0.5 + quarter_turns / 2)).apply("floor")
    rest = x - (half_turns - quarter_turns / 2) * math.pi
    size = rest * _polynomial(rest * rest, [(-1) ** power / math.factorial(2 * power + 1) for power in range(12)])
    return (half_turns * 0.5).apply("floor").equals(half_turns * 0.5).where(size, -size)


def sigmoid(x: Vector) -> Vector:
    smaller = exp(-abs(x))
    return (x >= 0.0).where(1.0, smaller) / (1.0 + smaller)

"""The sums of importance weights, for every draw and point: most of the work of LOO, in one compiled loop."""

import ctypes
import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from hbelief._util.arrays import Floats
from hbelief.engine.compiling import DOUBLE, CFunction, c_function, cache_key
from hbelief.engine.private_apis import cgutils

POINTS_AT_ONCE = 64
"""So many weights are summed in single precision, and their sums in double."""
_LANES = 32
_SINGLE = ir.FloatType()
_SINGLES, _DOUBLES, _BITS = (ir.VectorType(kind, _LANES) for kind in (_SINGLE, DOUBLE, ir.IntType(32)))
# Weights are held times 2**_HIGHEST, and at least at 2**_LOWEST, so that their squares fit in single precision.
_HIGHEST, _LOWEST = 55, -60
_ROUNDER = 1.5 * 2**23 + 127


def summed_weights(of_draws: Floats, of_points: Floats) -> Floats:
    """Each draw's sum of `exp(of_draws @ of_points)`, and of its squares. Exponents are held between -80 and 0."""
    (n_draws, n_terms), n_points = of_draws.shape, of_points.shape[1]
    if n_points % POINTS_AT_ONCE or len(of_points) != n_terms:
        raise ValueError(f"Cannot sum weights of the shapes {of_draws.shape} and {of_points.shape}.")
    blocks = np.pad(of_draws * math.log2(math.e), ((0, -n_draws % _LANES), (0, 0))).reshape(-1, _LANES, n_terms).mT
    draws, points = (np.ascontiguousarray(terms, np.float32) for terms in (blocks, of_points.T))
    sums = np.zeros((len(draws), 2, _LANES))
    kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2)
    addresses = (array.ctypes.data for array in (draws, points, sums))
    kind(_compiled(n_terms).address)(*addresses, len(draws), n_points // POINTS_AT_ONCE)
    return sums.swapaxes(0, 1).reshape(2, -1)[:, :n_draws] / 2.0 ** np.array([[_HIGHEST], [2 * _HIGHEST]])


@cache
def _compiled(n_terms: int) -> CFunction:
    return c_function(partial(_write, n_terms), [_SINGLE, _SINGLE, DOUBLE], 2, cache_key(__name__, n_terms))


def _write(n_terms: int, builder: ir.IRBuilder, pointers: Sequence[ir.Value], counts: Sequence[ir.Value]) -> None:
    """A block of draws lies in the lanes, and goes through all the points."""
    (draws, points, sums), (n_blocks, n_portions) = pointers, counts
    draws, sums = builder.bitcast(draws, _SINGLES.as_pointer()), builder.bitcast(sums, _DOUBLES.as_pointer())
    running = [cgutils.alloca_once(builder, _SINGLES) for _ in range(2)]

    def at(array: ir.Value, row: ir.Value, width: int, column: int | ir.Value) -> ir.Value:
        column = row.type(column) if isinstance(column, int) else column
        return builder.gep(array, [builder.add(builder.mul(row, row.type(width)), column)])

    with cgutils.for_range(builder, n_blocks) as block:
        factors = [builder.load(at(draws, block.index, n_terms, term), align=4) for term in range(n_terms)]
        with cgutils.for_range(builder, n_portions) as portion:
            first = at(points, portion.index, POINTS_AT_ONCE * n_terms, 0)
            for total in running:
                builder.store(_all(0), total)
            with cgutils.for_range(builder, cgutils.intp_t(POINTS_AT_ONCE)) as point:
                exponent = _all(0)
                for term, factor in enumerate(factors):
                    value = builder.load(at(first, point.index, n_terms, term))
                    repeated = builder.insert_element(_all(0), value, ir.IntType(32)(0))
                    repeated = builder.shuffle_vector(repeated, repeated, _BITS(None))
                    exponent = _times_plus(builder, factor, repeated, exponent)
                weight = _scaled_power_of_two(builder, exponent)
                for total, factor in zip(running, (_all(1), weight), strict=True):
                    builder.store(_times_plus(builder, weight, factor, builder.load(total)), total)
            for place, total in enumerate(running):
                whole, part = at(sums, block.index, 2, place), builder.fpext(builder.load(total), _DOUBLES)
                builder.store(builder.fadd(builder.load(whole, align=8), part), whole, align=8)


def _all(number: float) -> ir.Constant:
    return _SINGLES([float(number)] * _LANES)


def _times_plus(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, added: ir.Value) -> ir.Value:
    return builder.fadd(builder.fmul(first, second, flags=("contract",)), added, flags=("contract",))


def _scaled_power_of_two(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """As `simd.exp_in_range`, to single precision. A NaN stays one."""
    for beyond, limit in (("<", _all(_LOWEST - _HIGHEST)), (">", _all(0))):
        x = builder.select(builder.fcmp_ordered(beyond, x, limit), limit, x)
    shifted = builder.fadd(x, _all(_ROUNDER + _HIGHEST))
    remainder = builder.fsub(x, builder.fsub(shifted, _all(_ROUNDER + _HIGHEST)))
    series, *rest = map(_all, Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=Polynomial).coef[::-1])
    for coefficient in rest:
        series = _times_plus(builder, series, remainder, coefficient)
    whole = builder.shl(builder.bitcast(shifted, _BITS), _BITS([23] * _LANES))
    return builder.fmul(series, builder.bitcast(whole, _SINGLES))

"""A `MixedModel`'s log-density as one compiled function, which serves every learner, formula, regression and log.

PyTensor's own compilation of a model takes ten times longer than sampling it, even with warm caches. A position
holds the population's variables, unconstrained, and then (offset, subject) values of `u`. See `approximations.py`.
"""

import math
from functools import cache
from typing import Any

import numba
import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief.engine.compiling import by_address, cache_key, cacheable
from hbelief.engine.simd import WIDTH
from hbelief.inference.sampler import c_functions, density_data, spread
from hbelief.inference.sampler.c_functions import pointer
from hbelief.inference.sampler.density_data import BACKWARD, FIXED, FORWARD, LIKELIHOOD, SUBJECTS, Slot
from hbelief.inference.sampler.spread import add_times, dot, summing

# nutpie's calling conventions.
_DOUBLES, _SIZE = numba.types.CPointer(numba.float64), numba.uint64
_DENSITY_SIGNATURE = numba.int64(_SIZE, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.voidptr)
_EXPAND_SIGNATURE = numba.int64(_SIZE, _SIZE, _DOUBLES, _DOUBLES, numba.types.voidptr)
_NOT_FINITE = 3
_N_SLOTS = len(Slot)
_VALUE, _SLOPE, _DENSITY, _DENSITY_SLOPE = range(4)


@summing
def _doubles(table: Integers, slot: int) -> Floats:
    return numba.carray(pointer(table[slot, 0]), (table[slot, 1], table[slot, 2]), np.float64)


@summing
def _integers(table: Integers, slot: int) -> Integers:
    return numba.carray(pointer(table[slot, 0]), table[slot, 2], np.int64)


@summing
def _apply_priors(table: Integers, free: Floats, first: int, last: int, found: Floats) -> None:
    rows, length = np.zeros((5, WIDTH)), np.full(1, WIDTH)
    for place in range(first, last):
        knee, rows[4, 0], slope, bend = _doubles(table, Slot.KNEES.value)[0, place], free[place], 1.0, 0.0
        if knee:
            softplus = max(free[place], 0.0) + math.log1p(math.exp(-abs(free[place])))
            rising = math.exp(free[place] - softplus)
            rows[4, 0], slope = math.log(knee * softplus), rising / softplus
            bend = 1 - rising - slope
        by_address((rows[4], rows, length), (_integers(table, Slot.PRIORS.value)[place],))
        found[_VALUE, place], found[_SLOPE, place] = rows[_VALUE, 0], rows[_SLOPE, 0] * slope
        found[_DENSITY, place] = rows[_DENSITY, 0] + (math.log(slope) if knee else 0.0)
        found[_DENSITY_SLOPE, place] = rows[_DENSITY_SLOPE, 0] * slope + bend


@summing
def _locate(table: Integers, position: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """The rows of each variable's prior, the precision of each w, the scale, its inverse, the transport's rows
    and the offsets."""
    numbers, basis = _integers(table, Slot.NUMBERS.value), _doubles(table, Slot.BASIS.value)
    shrinking, own = _doubles(table, Slot.SHRINKING.value), _doubles(table, Slot.PRECISION.value)
    n_coefficients, size = len(basis), table[Slot.OWN_VALUES.value, 1]
    n_group, n_subjects, (n_triangle, length) = table[Slot.PRIORS.value, 2], numbers[SUBJECTS], own.shape
    group, free, precision = np.zeros((4, n_group)), np.zeros(n_coefficients), np.empty(n_coefficients)
    _apply_priors(table, position, n_coefficients, n_group, group)
    values, first_partial = group[_VALUE], n_coefficients + size + len(shrinking)

    for place in range(n_coefficients):
        precision[place] = _doubles(table, Slot.BASIS_PRECISION.value)[0, place]
        for column in range(len(shrinking)):
            precision[place] += shrinking[column, place] / values[n_coefficients + size + column] ** 2
        w = _doubles(table, Slot.BASIS_PULL.value)[0, place] / precision[place]
        w += position[place] / math.sqrt(precision[place])
        for row in range(n_coefficients):
            free[row] += basis[row, place] * w
    _apply_priors(table, free, 0, numbers[FIXED], group)
    for place in range(numbers[FIXED], n_coefficients):
        values[place], group[_SLOPE, place] = free[place], 1.0

    scale, inverse = spread.scale_and_inverse(values[n_coefficients : n_coefficients + size], values[first_partial:])
    rows, offsets = np.zeros((2 * n_triangle + 3 * size, length)), np.empty((size, length))
    spread.fill_precision(inverse, rows)
    add_times(rows[n_triangle:].reshape(-1), 1.0, own.reshape(-1))
    force = rows[2 * n_triangle :].reshape(-1)
    add_times(force, 1.0, _doubles(table, Slot.PULL.value)[0])
    for place in range(n_coefficients):
        add_times(force, -values[place], _doubles(table, Slot.COUPLING.value)[place])
    for row in range(size):
        first = n_group + row * n_subjects
        add_times(rows[2 * n_triangle + size + row], 1.0, position[first : first + n_subjects])
    by_address((rows, offsets, table[Slot.PRECISION.value, 2:]), (numbers[FORWARD],))
    return group, precision, scale, inverse, rows, offsets


@summing
def _likelihood(table: Integers, values: Floats, offsets: Floats, by_values: Floats, by_offsets: Floats) -> float:
    """Adds its gradient to the last two."""
    common, loadings = _doubles(table, Slot.VALUES.value), _doubles(table, Slot.LOADINGS.value)
    own, own_loadings = _doubles(table, Slot.OWN_VALUES.value), _doubles(table, Slot.OWN_LOADINGS.value)
    subject_of, included = _integers(table, Slot.SUBJECT_OF.value), _doubles(table, Slot.INCLUDED.value)[0]
    n_parameters, length = loadings.shape[1], len(included)
    links, totals, column = np.zeros((n_parameters, length)), np.empty((1 + n_parameters, length)), np.empty(length)
    for place in range(len(common)):
        for parameter in range(n_parameters):
            add_times(links[parameter], loadings[place, parameter] * values[place], common[place])
    for place in range(len(own)):
        for condition in range(length):
            column[condition] = own[place, condition] * offsets[place, np.uint64(subject_of[condition])]
        for parameter in range(n_parameters):
            add_times(links[parameter], own_loadings[place, parameter], column)
    likelihood = _integers(table, Slot.NUMBERS.value)[LIKELIHOOD]
    by_address((links, totals, _integers(table, Slot.LIKELIHOOD_TABLE.value)), (likelihood,))

    for parameter in range(n_parameters):
        slopes = totals[1 + parameter]
        for condition in range(length):
            slopes[condition] *= included[condition]
        for place in range(len(common)):
            if loadings[place, parameter]:
                by_values[place] += loadings[place, parameter] * dot(common[place], slopes)
    for place in range(len(own)):
        column.fill(0.0)
        for parameter in range(n_parameters):
            add_times(column, own_loadings[place, parameter], totals[1 + parameter])
        for condition in range(length):
            by_offsets[place, np.uint64(subject_of[condition])] += own[place, condition] * column[condition]
    return dot(included, totals[0])


@summing
def _through_basis(
    table: Integers, position: Floats, group: Floats, precision: Floats, by: Floats, out: Floats
) -> float:
    """From `by`, the slope by each variable's value, to the gradient `out`. Returns the population's log-density."""
    basis, shrinking = _doubles(table, Slot.BASIS.value), _doubles(table, Slot.SHRINKING.value)
    group_of, values, n_coefficients = _integers(table, Slot.GROUP_OF.value), group[_VALUE], len(basis)
    first_sigma, total = n_coefficients + table[Slot.OWN_VALUES.value, 1], _doubles(table, Slot.CONSTANT.value)[0, 0]
    for level in range(len(group_of)):
        place, sigma = n_coefficients - len(group_of) + level, first_sigma + group_of[level]
        z = values[place] / values[sigma]
        total -= z * z / 2 + math.log(values[sigma])
        by[place] -= z / values[sigma]
        by[sigma] += (z * z - 1) / values[sigma]
    for place in range(n_coefficients):
        by_w, root = 0.0, 1 / math.sqrt(precision[place])
        for row in range(n_coefficients):
            by_w += basis[row, place] * (by[row] * group[_SLOPE, row] + group[_DENSITY_SLOPE, row])
        out[place] = by_w * root
        total += math.log(root) + group[_DENSITY, place]
        moves = _doubles(table, Slot.BASIS_PULL.value)[0, place] * root**2 + position[place] * root / 2
        for column in range(len(shrinking)):
            sigma = first_sigma + column
            by[sigma] += (2 * by_w * moves + 1) * root**2 * shrinking[column, place] / values[sigma] ** 3
    for place in range(n_coefficients, len(by)):
        out[place] = by[place] * group[_SLOPE, place] + group[_DENSITY_SLOPE, place]
        total += group[_DENSITY, place]
    return total


@summing
def _log_density(n: int, at: Any, slopes: Any, value: Any, data: Any) -> int:
    table = numba.carray(data, (_N_SLOTS, 3), np.int64)
    position, gradient = numba.carray(at, n), numba.carray(slopes, n)
    group, precision, scale, inverse, rows, offsets = _locate(table, position)
    numbers, coupling = _integers(table, Slot.NUMBERS.value), _doubles(table, Slot.COUPLING.value)
    (size, length), n_subjects, by = offsets.shape, numbers[SUBJECTS], np.zeros(group.shape[1])
    total = _likelihood(table, group[_VALUE], offsets, by, rows[len(rows) - size :])

    pulled = np.empty((1 + 2 * size + size * (size + 1) // 2, length))
    by_address((rows, pulled, table[Slot.PRECISION.value, 2:]), (numbers[BACKWARD],))
    for row in range(size):
        for subject in range(n_subjects):
            gradient[len(by) + row * n_subjects + subject] = pulled[1 + row, subject]
    for place in range(len(coupling)):
        by[place] -= dot(coupling[place], pulled[1 + size :].reshape(-1))
    sigmas = slice(len(coupling), len(coupling) + size)
    partials = slice(len(coupling) + size + table[Slot.SHRINKING.value, 1], len(by))
    total += spread.total(pulled[0], n_subjects) + spread.pull_back(
        scale, inverse, group[_VALUE][sigmas], group[_VALUE][partials], pulled[1 + 2 * size :], n_subjects,
        by[sigmas], by[partials],
    )  # fmt: skip
    value[0] = total + _through_basis(table, position, group, precision, by, gradient)
    # Every subject's gradient is a term of the population's.
    return 0 if math.isfinite(value[0] + spread.total(gradient, len(by))) else _NOT_FINITE


@summing
def _expand(n: int, n_expanded: int, at: Any, results: Any, data: Any) -> int:
    """The model's own variables: those of the population, and then `z`."""
    table, expanded = numba.carray(data, (_N_SLOTS, 3), np.int64), numba.carray(results, n)
    group, _, _, inverse, _, offsets = _locate(table, numba.carray(at, n))
    numbers, group_of = _integers(table, Slot.NUMBERS.value), _integers(table, Slot.GROUP_OF.value)
    values = group[_VALUE]
    expanded.fill(0.0)
    add_times(expanded, 1.0, values)
    for level in range(len(group_of)):
        expanded[numbers[FIXED] + level] /= values[numbers[FIXED] + len(group_of) + len(offsets) + group_of[level]]
    for row in range(len(offsets)):
        for column in range(row + 1):
            z = expanded[len(values) + row * numbers[SUBJECTS] :]
            add_times(z, inverse[row, column], offsets[column, : numbers[SUBJECTS]])
    return 0


@cache
def compile_density() -> tuple[Any, Any]:
    """nutpie's two C functions. Their last argument is a `DensityData.table`."""
    key = cache_key(__name__, *(cache_key(module.__name__) for module in (c_functions, density_data, spread)))
    return (
        numba.cfunc(_DENSITY_SIGNATURE, cache=True)(cacheable(_log_density, key)),
        numba.cfunc(_EXPAND_SIGNATURE, cache=True)(cacheable(_expand, f"{key}e")),
    )

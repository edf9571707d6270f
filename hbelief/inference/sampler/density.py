"""A `MixedModel`'s log-density in compiled pieces, which serve every learner, formula, regression and log.

PyTensor's own compilation of a model takes ten times longer than sampling it, even with warm caches. A position
holds the population's variables, unconstrained, and then (offset, subject) values of `u`. See `approximations.py`.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief.engine.compiling import by_address, pointer
from hbelief.engine.simd import WIDTH
from hbelief.inference.sampler import spread
from hbelief.inference.sampler.density_data import BACKWARD, FIXED, FORWARD, LIKELIHOOD, SUBJECTS, Slot
from hbelief.inference.sampler.spread import add_times, dot, summing, summing_in_place

_VALUE, _SLOPE, _DENSITY, _DENSITY_SLOPE = range(4)


class OfPopulation(NamedTuple):
    """All that follows from the population's part of a position."""

    group: Floats
    """The rows of each variable's prior."""
    precision: Floats
    """Of each w."""
    scale: Floats
    inverse: Floats
    rows: Floats
    """The transport's. The last ones are room for the subjects' part."""


class OfSubjects(NamedTuple):
    """Given the population, each column depends on one subject's `u` alone."""

    offsets: Floats
    totals: Floats
    """By condition: the log-likelihood, and then its slope by each link."""
    pulled: Floats
    """By subject: the log-density, its slope by each `u`, and the rest of the transport's `Slopes`."""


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
def of_population(table: Integers, position: Floats) -> OfPopulation:
    numbers, basis = _integers(table, Slot.NUMBERS.value), _doubles(table, Slot.BASIS.value)
    shrinking, own = _doubles(table, Slot.SHRINKING.value), _doubles(table, Slot.PRECISION.value)
    n_coefficients, size = len(basis), table[Slot.OWN_VALUES.value, 1]
    n_group, (n_triangle, length) = table[Slot.PRIORS.value, 2], own.shape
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
    rows = np.zeros((2 * n_triangle + 3 * size, length))
    spread.fill_precision(inverse, rows)
    add_times(rows[n_triangle:].reshape(-1), 1.0, own.reshape(-1))
    force = rows[2 * n_triangle :].reshape(-1)
    add_times(force, 1.0, _doubles(table, Slot.PULL.value)[0])
    for place in range(n_coefficients):
        add_times(force, -values[place], _doubles(table, Slot.COUPLING.value)[place])
    return OfPopulation(group, precision, scale, inverse, rows)


@summing
def of_subjects(table: Integers, position: Floats, population: OfPopulation) -> OfSubjects:
    common, loadings = _doubles(table, Slot.VALUES.value), _doubles(table, Slot.LOADINGS.value)
    own, own_loadings = _doubles(table, Slot.OWN_VALUES.value), _doubles(table, Slot.OWN_LOADINGS.value)
    subject_of, included = _integers(table, Slot.SUBJECT_OF.value), _doubles(table, Slot.INCLUDED.value)[0]
    numbers, values, rows = _integers(table, Slot.NUMBERS.value), population.group[_VALUE], population.rows
    size, n_subjects, n_parameters, length = len(own), numbers[SUBJECTS], loadings.shape[1], len(included)
    by_offsets, offsets = rows[len(rows) - size :], np.empty((size, rows.shape[1]))
    rows[len(rows) - 2 * size :].fill(0.0)
    for row in range(size):
        first = len(values) + row * n_subjects
        add_times(rows[len(rows) - 2 * size + row], 1.0, position[first : first + n_subjects])
    by_address((rows, offsets, table[Slot.PRECISION.value, 2:]), (numbers[FORWARD],))

    links, totals, column = np.zeros((n_parameters, length)), np.empty((1 + n_parameters, length)), np.empty(length)
    for place in range(len(common)):
        for parameter in range(n_parameters):
            add_times(links[parameter], loadings[place, parameter] * values[place], common[place])
    for place in range(size):
        for condition in range(length):
            column[condition] = own[place, condition] * offsets[place, np.uint64(subject_of[condition])]
        for parameter in range(n_parameters):
            add_times(links[parameter], own_loadings[place, parameter], column)
    by_address((links, totals, _integers(table, Slot.LIKELIHOOD_TABLE.value)), (numbers[LIKELIHOOD],))

    for row in range(len(totals)):
        for condition in range(length):
            totals[row, condition] = totals[row, condition] if included[condition] else 0.0
    for place in range(size):
        column.fill(0.0)
        for parameter in range(n_parameters):
            add_times(column, own_loadings[place, parameter], totals[1 + parameter])
        for condition in range(length):
            by_offsets[place, np.uint64(subject_of[condition])] += own[place, condition] * column[condition]
    pulled = np.empty((1 + 2 * size + size * (size + 1) // 2, rows.shape[1]))
    by_address((rows, pulled, table[Slot.PRECISION.value, 2:]), (numbers[BACKWARD],))
    for condition in range(length):
        pulled[0, np.uint64(subject_of[condition])] += totals[0, condition]
    return OfSubjects(offsets, totals, pulled)


@summing_in_place
def restore(table: Integers, subjects: OfSubjects, earlier: OfSubjects, rejected: Floats) -> None:
    """Give each subject who is marked in `rejected` their earlier columns."""
    subject_of = _integers(table, Slot.SUBJECT_OF.value)
    for subject in range(len(rejected)):
        if rejected[subject]:
            for row in range(len(subjects.offsets)):
                subjects.offsets[row, subject] = earlier.offsets[row, subject]
            for row in range(len(subjects.pulled)):
                subjects.pulled[row, subject] = earlier.pulled[row, subject]
    for condition in range(len(subject_of)):
        if rejected[subject_of[condition]]:
            for row in range(len(subjects.totals)):
                subjects.totals[row, condition] = earlier.totals[row, condition]


@summing_in_place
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
def log_density(
    table: Integers, position: Floats, population: OfPopulation, subjects: OfSubjects, slopes: Floats
) -> float:
    """Puts its gradient by the population's variables in the first `slopes`."""
    (group, precision, scale, inverse, _), (offsets, totals, pulled) = population, subjects
    common, loadings = _doubles(table, Slot.VALUES.value), _doubles(table, Slot.LOADINGS.value)
    n_subjects, coupling = _integers(table, Slot.NUMBERS.value)[SUBJECTS], _doubles(table, Slot.COUPLING.value)
    size, by = len(offsets), np.zeros(group.shape[1])
    for place in range(len(common)):
        by[place] = -dot(coupling[place], pulled[1 + size :].reshape(-1))
        for parameter in range(loadings.shape[1]):
            if loadings[place, parameter]:
                by[place] += loadings[place, parameter] * dot(common[place], totals[1 + parameter])
    sigmas = slice(len(common), len(common) + size)
    partials = slice(len(common) + size + table[Slot.SHRINKING.value, 1], len(by))
    total = spread.total(pulled[0], n_subjects) + spread.pull_back(
        scale, inverse, group[_VALUE][sigmas], group[_VALUE][partials], pulled[1 + 2 * size :], n_subjects,
        by[sigmas], by[partials],
    )  # fmt: skip
    return total + _through_basis(table, position, group, precision, by, slopes)


@summing_in_place
def expand(table: Integers, population: OfPopulation, subjects: OfSubjects, expanded: Floats) -> None:
    """The model's own variables: those of the population, and then `z`."""
    numbers, group_of = _integers(table, Slot.NUMBERS.value), _integers(table, Slot.GROUP_OF.value)
    values, offsets = population.group[_VALUE], subjects.offsets
    expanded.fill(0.0)
    add_times(expanded, 1.0, values)
    for level in range(len(group_of)):
        expanded[numbers[FIXED] + level] /= values[numbers[FIXED] + len(group_of) + len(offsets) + group_of[level]]
    for row in range(len(offsets)):
        for column in range(row + 1):
            z = expanded[len(values) + row * numbers[SUBJECTS] :]
            add_times(z, population.inverse[row, column], offsets[column, : numbers[SUBJECTS]])

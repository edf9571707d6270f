"""For the compiled density: from standard deviations and partial correlations to the offsets' precision, and back."""

import math

import numpy as np

from hbelief._util.arrays import Floats
from hbelief.engine.private_apis import njit_without_wrappers

summing = njit_without_wrappers(error_model="numpy", fastmath={"reassoc"})
"""For functions that only compiled code calls, and whose sums may be vectorised."""
in_place = njit_without_wrappers(error_model="numpy", _nrt=False)
"""For those that make no array. They count no references, so they compile and run sooner."""
summing_in_place = njit_without_wrappers(error_model="numpy", fastmath={"reassoc"}, _nrt=False)


@summing_in_place
def add_times(totals: Floats, weight: float, values: Floats) -> None:
    """`totals` may be longer than `values`."""
    if weight:
        for place in range(len(values)):
            totals[place] += weight * values[place]


@summing_in_place
def dot(left: Floats, right: Floats) -> float:
    """`right` may be longer than `left`."""
    found = 0.0
    for place in range(len(left)):
        found += left[place] * right[place]
    return found


@summing_in_place
def total(values: Floats, count: int) -> float:
    found = 0.0
    for place in range(count):
        found += values[place]
    return found


@summing
def _place(row: int, column: int, size: int) -> int:
    """Partial correlations are kept column after column."""
    return column * (2 * size - column - 3) // 2 + row - 1


@summing
def scale_and_inverse(sigma: Floats, partials: Floats) -> tuple[Floats, Floats]:
    """`partials` lie between 0 and 1, and may be absent."""
    size = len(sigma)
    scale, inverse = np.zeros((size, size)), np.zeros((size, size))
    for row in range(size):
        left = sigma[row]
        for column in range(row if len(partials) else 0):
            partial = 2 * partials[_place(row, column, size)] - 1
            scale[row, column] = left * partial
            left *= math.sqrt(1 - partial**2)
        scale[row, row], inverse[row, row] = left, 1 / left
        for column in range(row if len(partials) else 0):
            for between in range(column, row):
                inverse[row, column] -= scale[row, between] * inverse[between, column] / left
    return scale, inverse


@summing_in_place
def fill_precision(inverse: Floats, rows: Floats) -> None:
    """Each of the first rows gets one entry of the precision's lower triangle."""
    for row in range(len(inverse)):
        for column in range(row + 1):
            entry = 0.0
            for between in range(row, len(inverse)):
                entry += inverse[between, row] * inverse[between, column]
            rows[row * (row + 1) // 2 + column].fill(entry)


@summing
def _product(left: Floats, right: Floats, transposed: bool) -> Floats:
    """left @ right, or leftᵀ @ right."""
    found = np.zeros(right.shape)
    for row in range(len(left)):
        for between in range(len(left)):
            add_times(found[row], left[between, row] if transposed else left[row, between], right[between])
    return found


@summing
def pull_back(
    scale: Floats, inverse: Floats, sigma: Floats, partials: Floats, by_precision: Floats, n_subjects: int,
    by_sigma: Floats, by_partials: Floats,
) -> float:  # fmt: skip
    """Add the subjects' slopes by the precision to the last two. Returns their normalisers, and adds that slope."""
    size, normaliser = len(sigma), 0.0
    summed = np.empty((size, size))
    for row in range(size):
        normaliser += n_subjects * math.log(inverse[row, row])
        for column in range(row + 1):
            summed[row, column] = summed[column, row] = total(by_precision[row * (row + 1) // 2 + column], n_subjects)
    if not len(partials):
        for row in range(size):
            by_sigma[row] -= (2 * summed[row, row] * inverse[row, row] ** 2 + n_subjects) * inverse[row, row]
        return normaliser
    restored = _product(inverse, _product(inverse, summed, False), True)
    for row in range(size):
        later = 0.0  # The slope by the logarithm of the entries to the right.
        for column in range(row, -1, -1):
            by_scale = -2 * dot(restored[row], inverse[column])
            if column == row:
                by_scale -= n_subjects * inverse[row, row]
            else:
                place, left = _place(row, column, size), math.sqrt(dot(scale[row, column:], scale[row, column:]))
                partial = 2 * partials[place] - 1
                by_partials[place] += 2 * (by_scale * left - later * partial / (1 - partial**2))
            later += by_scale * scale[row, column]
        by_sigma[row] += later / sigma[row]
    return normaliser

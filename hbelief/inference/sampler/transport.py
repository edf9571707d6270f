"""One subject's offsets from the sampler's `u`, and the gradient back, in arithmetic that serves arrays or vectors.

With the population's precision Λ and a Gaussian approximation's precision P and force f, let L Lᵀ = Λ + P. Then
offsets = L⁻ᵀ (L⁻¹ f + u). Symmetric matrices are lists of their lower triangle, row by row.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hbelief._util.arrays import Values

type Entries = Sequence[Values]


class Slopes(NamedTuple):
    """Of the offsets' log-density and the log-Jacobian, without log|Λ| / 2 and constants, plus the likelihood."""

    value: Values
    """Without the likelihood."""
    u: Entries
    force: Entries
    population_precision: Entries
    """By each entry of the full matrix, made symmetric."""


def triangle(size: int) -> list[tuple[int, int]]:
    return [(row, column) for row in range(size) for column in range(row + 1)]


def _dot(left: Entries, right: Entries) -> Values:
    return sum(a * b for a, b in zip(left, right, strict=True))


class Transport:
    def __init__(
        self, population: Entries, precision: Entries, force: Entries, u: Entries, sqrt: Callable[[Values], Values]
    ) -> None:
        self._size = size = len(u)
        self._population, self._u = dict(zip(triangle(size), population, strict=True)), u
        self._factor: list[list[Values]] = [[] for _ in u]
        factor = self._factor
        self._inverse: dict[tuple[int, int], Values] = {}
        for (row, column), own in zip(triangle(size), precision, strict=True):
            rest = self._population[row, column] + own - _dot(factor[row][:column], factor[column][:column])
            if column < row:
                factor[row].append(rest * self._inverse[column, column])
                continue
            factor[row].append(sqrt(rest))
            self._inverse[row, row] = 1.0 / factor[row][row]
            for earlier in range(row):
                above = [self._inverse[between, earlier] for between in range(earlier, row)]
                self._inverse[row, earlier] = -_dot(factor[row][earlier:row], above) * self._inverse[row, row]
        self._whitened = self._forward(force)
        self.offsets = self._backward([mean + score for mean, score in zip(self._whitened, u, strict=True)])

    def _forward(self, vector: Entries) -> list[Values]:
        """L⁻¹ vector."""
        return [sum(self._inverse[row, n] * vector[n] for n in range(row + 1)) for row in range(self._size)]

    def _backward(self, vector: Entries) -> list[Values]:
        """L⁻ᵀ vector."""
        return [sum(self._inverse[n, row] * vector[n] for n in range(row, self._size)) for row in range(self._size)]

    def u_of(self, offsets: Entries) -> list[Values]:
        """The `u` that would give these."""
        rows = range(self._size)
        return [sum(self._factor[n][row] * offsets[n] for n in rows[row:]) - self._whitened[row] for row in rows]

    def slopes(self, by_offsets: Entries, log: Callable[[Values], Values]) -> Slopes:
        """`by_offsets` is the likelihood's gradient."""
        rows, offsets, u = range(self._size), self.offsets, self._u
        restoring = [sum(self._population[max(i, j), min(i, j)] * offsets[j] for j in rows) for i in rows]
        by_u = self._forward([own - back for own, back in zip(by_offsets, restoring, strict=True)])
        # Through the Cholesky factor, its log-determinant and the mean, the slope by Λ + P is -L⁻ᵀ inner L⁻¹.
        inner = {
            (i, j): 0.5 * (u[i] * by_u[j] + by_u[i] * self._whitened[j] + by_u[j] * self._whitened[i] + float(i == j))
            for i, j in triangle(self._size)
        }
        half = [self._backward([inner[max(i, j), min(i, j)] for i in rows]) for j in rows]
        whole = [self._backward([half[j][i] for j in rows]) for i in rows]
        determinant = self._inverse[0, 0]
        for row in rows[1:]:
            determinant = determinant * self._inverse[row, row]
        return Slopes(
            log(determinant) - 0.5 * _dot(offsets, restoring),
            by_u,
            self._backward(by_u),
            [-whole[i][j] - 0.5 * offsets[i] * offsets[j] for i, j in triangle(self._size)],
        )

"""The log-density of a Bambi model of `binomial.py`, as one compiled function that serves every log.

PyTensor would compile each log's model anew, which takes ten times longer than sampling it.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.special import expit

from hbelief._util.arrays import Floats, Integers


class Counts(NamedTuple):
    """The arrays have one row for each count, and a subject has at most one count in a cell."""

    cell: Integers
    subject: Integers
    contrasts: Floats  # (count, contrast)
    hits: Floats
    n: Floats
    cell_scale: float
    spread_scale: float

    @property
    def coding(self) -> Floats:
        """(cell, contrast)"""
        return self.contrasts[np.unique(self.cell, return_index=True)[1]]


class StandIn(NamedTuple):
    """A normal stand-in for each count's likelihood. It shapes the sampler's variables, and never the posterior."""

    log_odds: Floats
    weight: Floats
    precision: Floats  # (subject, contrast, contrast)
    cell_centre: Floats
    cell_root: Floats
    """Times its transpose, this is the covariance of the cells' log-odds."""


def counts_in(model: Any) -> Counts:
    """Read the data, the design matrices and the priors from Bambi's model."""
    predictor = model.parameters["p"]
    (common,), (specific,) = predictor.common_terms.values(), predictor.group_specific_terms.values()
    hits, n = np.array(model.response_term.data.T, dtype=float, order="C")
    subject = np.array(specific.group_index, dtype=np.int64)
    contrasts = np.array(specific.predictor, dtype=float, order="C").reshape(len(n), -1)
    scales = float(common.prior.args["sigma"]), float(specific.prior.args["sigma"].args["sigma"])
    return Counts(common.data.argmax(axis=1), subject, contrasts, hits, n, *scales)


def stand_in_at(counts: Counts, log_odds: Floats, spread: Floats) -> StandIn:
    """From the likelihood's mean slope and curvature over some (draw, count) log-odds, and typical spreads."""
    share = expit(log_odds)
    weight = counts.n * (share * (1 - share)).mean(axis=0) + 1e-9
    peak = log_odds.mean(axis=0) + (counts.hits - counts.n * share.mean(axis=0)) / weight
    coding, place = counts.coding, (counts.subject, counts.cell)
    weights, pulls = np.zeros((2, counts.subject.max() + 1, len(coding)))
    weights[place], pulls[place] = weight, weight * peak
    coupling = weights[:, :, None] * coding
    precision = coding.T @ coupling
    # With the subjects' deviations integrated out, the cells' posterior under the stand-in is normal.
    absorbed = coupling @ np.linalg.inv(precision + np.diag(spread**-2.0))
    of_cells = np.diag(weights.sum(axis=0) + counts.cell_scale**-2) - np.einsum("scj,sdj->cd", absorbed, coupling)
    covariance = np.linalg.inv(of_cells)
    centre = covariance @ (pulls.sum(axis=0) - np.einsum("scj,sj->c", absorbed, pulls @ coding))
    return StandIn(peak, weight, precision, centre, np.linalg.cholesky(covariance))


_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def _inverse_roots(precision: Floats, tightness: Floats) -> Floats:
    """For each subject, the inverse of the Cholesky factor of `precision + diag(tightness)`."""
    size = len(tightness)
    root, inverse = np.empty((size, size)), np.zeros(precision.shape)
    for s in range(len(precision)):
        for i in range(size):
            for j in range(i + 1):
                rest = precision[s, i, j]
                for k in range(j):
                    rest -= root[i, k] * root[j, k]
                root[i, j] = rest * inverse[s, j, j] if j < i else math.sqrt(rest + tightness[i])
            inverse[s, i, i] = 1 / root[i, i]
            for k in range(i):
                for j in range(k + 1):
                    inverse[s, i, j] -= inverse[s, i, i] * root[i, k] * inverse[s, k, j]
    return inverse


@_compiled
def _times(lower: Floats, vectors: Floats, transposed: bool) -> Floats:
    """Each subject's triangular matrix times its vector."""
    product = np.zeros(vectors.shape)
    for s in range(len(vectors)):
        for i in range(vectors.shape[1]):
            for j in range(i + 1):
                if transposed:
                    product[s, j] += lower[s, i, j] * vectors[s, i]
                else:
                    product[s, i] += lower[s, i, j] * vectors[s, j]
    return product


@_compiled
def log_density(position: Floats, counts: Counts, stand_in: StandIn) -> tuple[float, Floats, Floats, Floats]:
    """Up to a constant; then its gradient, the cells' log-odds, and the (subject, contrast) deviations.

    A position holds standard scores for the cells, the logarithms of the spreads, and standard scores for each subject.
    The last are taken against the stand-in's posterior of the subject's deviations, given the rest. So the
    sampler meets no funnel, whether subjects have many trials or few.
    """
    cell, subject, contrasts, hits, n, cell_scale, spread_scale = counts
    peak, weight, precision, cell_centre, cell_root = stand_in
    n_subjects, size, _ = precision.shape
    n_cells, first_score = len(cell_centre), len(cell_centre) + size
    of_cell = cell_centre + (cell_root * position[:n_cells]).sum(axis=1)
    score = position[first_score:].copy().reshape(n_subjects, size)
    tightness = np.exp(-2 * position[n_cells:first_score])
    total, gradient = 0.0, np.zeros(len(position))
    for c in range(n_cells):
        total -= 0.5 * (of_cell[c] / cell_scale) ** 2
        gradient[c] -= of_cell[c] / cell_scale**2
    for j in range(size):
        total += (1 - n_subjects) * position[n_cells + j] - 0.5 / (tightness[j] * spread_scale**2)
        gradient[n_cells + j] += 1 - n_subjects - 1 / (tightness[j] * spread_scale**2)

    pull, inverse = np.zeros(score.shape), _inverse_roots(precision, tightness)
    for row in range(len(n)):
        for j in range(size):
            pull[subject[row], j] += weight[row] * contrasts[row, j] * (peak[row] - of_cell[cell[row]])
    centre = _times(inverse, _times(inverse, pull, False), True)
    deviation = centre + _times(inverse, score, True)

    slope = -deviation * tightness
    for row in range(len(n)):
        log_odds = of_cell[cell[row]]
        for j in range(size):
            log_odds += contrasts[row, j] * deviation[subject[row], j]
        small = math.exp(-abs(log_odds))
        total += hits[row] * log_odds - n[row] * (max(log_odds, 0.0) + math.log(1 + small))
        surplus = hits[row] - n[row] * (1.0 if log_odds > 0 else small) / (1 + small)
        gradient[cell[row]] += surplus
        for j in range(size):
            slope[subject[row], j] += surplus * contrasts[row, j]

    by_score = _times(inverse, slope, False)
    by_pull = _times(inverse, by_score, True)
    for row in range(len(n)):
        for j in range(size):
            gradient[cell[row]] -= weight[row] * contrasts[row, j] * by_pull[subject[row], j]
    for s in range(n_subjects):
        for j in range(size):
            total += math.log(inverse[s, j, j]) - 0.5 * tightness[j] * deviation[s, j] ** 2
            gradient[first_score + s * size + j] = by_score[s, j]
            # A spread acts through the prior, the centre, the Jacobian and the Cholesky factor.
            through, above = 0.5 * deviation[s, j] ** 2 + by_pull[s, j] * centre[s, j], 0.0
            for i in range(j, size):
                entry = inverse[s, i, j]
                through += entry * (0.5 * entry + score[s, i] * (above + 0.5 * entry * by_score[s, i]))
                above += entry * by_score[s, i]
            gradient[n_cells + j] += 2 * tightness[j] * through
    gradient[:n_cells] = (cell_root.T * gradient[:n_cells]).sum(axis=1)
    return total, gradient, of_cell, deviation

"""Where subjects jump to: each one's posterior as a mixture, fitted to their earlier draws (Giordani and Kohn 2010).

A jump is drawn from it afresh, so one jump can cross to another mode or to the far end of a bent ridge. A poor
mixture costs efficiency only, since its jumps are then rejected.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hbelief._util.arrays import Floats
from hbelief.inference.sampler.spread import in_place

_FITTED_COMPONENTS, _EM_STEPS = 3, 3
_SHARE_FROM_POPULATION = 0.1
_LEAST_VARIANCE, _LEAST_SHARE_OF_VARIANCE = 1e-6, 1e-10
_LEAST_FREEDOM = 10


class Jumps(NamedTuple):
    """Student's t distributions. Each array begins with the component, and ends with the subject.

    The last component is as wide as the population, and finds new modes.
    """

    weight: Floats
    mean: Floats
    factor: Floats
    """The scale's Cholesky factor."""
    inverse: Floats
    height: Floats
    """Of the weighted density at its mean, but for a constant."""


def degrees_of_freedom(size: int) -> int:
    """With these, the density's exponent is a power of 2, and squaring takes the place of slow exponentials."""
    return 2 ** math.ceil(math.log2(size + _LEAST_FREEDOM)) - size


def fit_jumps(drawn: Floats, from_population: Floats) -> Jumps:
    """To (subject, offset, draw) values from the subjects' posteriors, and from the population alone."""
    own_weight, own_mean, own_covariance = _by_expectation_maximisation(drawn)
    _, wide_mean, wide_covariance = _components(from_population, np.ones_like(from_population[:, :1]))
    weight = np.insert(own_weight * (1 - _SHARE_FROM_POPULATION), _FITTED_COMPONENTS, _SHARE_FROM_POPULATION, axis=1)
    mixture = _mixture(weight, np.hstack([own_mean, wide_mean]), np.hstack([own_covariance, wide_covariance]))
    return Jumps(*(np.moveaxis(part, 0, -1).copy() for part in mixture))


def _mixture(weight: Floats, mean: Floats, covariance: Floats) -> tuple[Floats, ...]:
    """The fields of `Jumps`, with the subject first."""
    factor = np.linalg.cholesky(covariance)
    height = softmax(np.log(weight) - np.log(np.linalg.diagonal(factor)).sum(axis=2), axis=1)
    return weight, mean, factor, np.linalg.inv(factor), np.maximum(height, 1e-300)


def _by_expectation_maximisation(drawn: Floats) -> tuple[Floats, Floats, Floats]:
    """Gaussians, which start as slices of equal width across the draws' longest axis. So a far mode gets its own."""
    centred = drawn - drawn.mean(axis=2, keepdims=True)
    along = np.linalg.eigh(centred @ centred.mT)[1][:, None, :, -1] @ centred
    along -= along.min(axis=2, keepdims=True)
    slices = (along * _FITTED_COMPONENTS / (along.max(axis=2, keepdims=True) + _LEAST_VARIANCE)).astype(np.int64)
    shares = (slices == np.arange(_FITTED_COMPONENTS)[:, None]).astype(np.float64)
    for _ in range(_EM_STEPS):
        _, mean, _, inverse, height = _mixture(*_components(drawn, shares))
        scores = inverse @ (drawn[:, None] - mean[..., None])
        shares = np.log(height)[..., None] - np.einsum("scod,scod->scd", scores, scores) / 2
        shares = np.exp(np.maximum(shares - shares.max(axis=1, keepdims=True), -50))
        shares /= shares.sum(axis=1, keepdims=True)
    return _components(drawn, shares)


def _components(drawn: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Their weights, means and covariances, given their (subject, component, draw) shares in the draws."""
    (_, size, n_draws), counts = drawn.shape, shares.sum(axis=2) + 1e-9
    mean = shares @ drawn.mT / counts[..., None]
    centred = drawn[:, None] - mean[..., None]
    scatter = (centred * shares[:, :, None]) @ centred.mT
    # A component with few draws borrows the pooled covariance, as if from one draw for each offset.
    covariance = (scatter + size * scatter.sum(axis=1, keepdims=True) / n_draws) / (counts + size)[..., None, None]
    ridge = _LEAST_VARIANCE + _LEAST_SHARE_OF_VARIANCE * np.linalg.trace(covariance)
    return counts / counts.sum(axis=1, keepdims=True), mean, covariance + ridge[..., None, None] * np.eye(size)


class JumpNoise(NamedTuple):
    """Each array begins with the jump, and ends with the subject."""

    uniform: Floats
    student: Floats
    freedom: int


def jump_noise(jumps: Jumps, count: int, rng: np.random.Generator) -> JumpNoise:
    _, size, n_subjects = jumps.mean.shape
    freedom, student = degrees_of_freedom(size), rng.standard_normal((count, size, n_subjects))
    student *= np.sqrt(freedom / rng.chisquare(freedom, (count, 1, n_subjects)))
    return JumpNoise(rng.random((count, n_subjects)), student, freedom)


@in_place
def propose(jumps: Jumps, noise: JumpNoise, number: int, moved: Floats) -> None:
    """Fills `moved` with (offset, subject) values."""
    n_components, size, n_subjects = jumps.mean.shape
    for subject in range(n_subjects):
        chosen, left = np.uint64(0), noise.uniform[number, subject]
        for component in range(n_components - 1):
            left -= jumps.weight[component, subject]
            chosen += np.uint64(left > 0)
        for row in range(size):
            place = jumps.mean[chosen, row, subject]
            for column in range(row + 1):
                place += jumps.factor[chosen, row, column, subject] * noise.student[number, column, subject]
            moved[np.uint64(row * n_subjects + subject)] = place


@in_place
def fill_density(jumps: Jumps, freedom: int, values: Floats, score: Floats, spread: Floats, density: Floats) -> None:
    """Each subject's, at (offset, subject) values and but for a constant. `score` and `spread` are room to work in."""
    n_components, size, n_subjects = jumps.mean.shape
    density.fill(0.0)
    for component in range(n_components):
        spread.fill(freedom)
        for row in range(size):
            score.fill(0.0)
            for column in range(row + 1):
                own, mean = values[column * n_subjects :], jumps.mean[component, column]
                for subject in range(n_subjects):
                    score[subject] += jumps.inverse[component, row, column, subject] * (own[subject] - mean[subject])
            for subject in range(n_subjects):
                spread[subject] += score[subject] ** 2
        for subject in range(n_subjects):
            spread[subject] = freedom / spread[subject]
        power = 2
        while power < freedom + size:
            for subject in range(n_subjects):
                spread[subject] *= spread[subject]
            power *= 2
        for subject in range(n_subjects):
            density[subject] += jumps.height[component, subject] * spread[subject]

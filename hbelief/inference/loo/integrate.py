"""One subject's likelihood with their parameters integrated out, under each draw of the population.

One importance sample, fitted to the subject's posterior, serves most draws. It fails for a draw whose
population is so narrow, or so far away, that few points fall within it; those draws get samples of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy

from hbelief._util.arrays import Floats, Integers
from hbelief.inference.loo.weights import summed_weights

type LogLikelihood = Callable[[Floats, Integers | None], Floats]
"""(draw, point, offset) values -> (draw, point). It is told the draws, or None for points that serve all."""

_SHARED_POINTS = 2048
_OWN_POINTS = {64: 0.15, 512: 0.3}
"""A draw gets so many points of its own if its error is above this."""
# Logistic tails are heavier than a normal's, which bounds the weights. This scale widens the spread by 18%.
_LOGISTIC_SCALE = 0.65
_DRAWS_AT_ONCE = 128
_BITS = 30
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


class Integral(NamedTuple):
    log_likelihood: Floats  # (draw,)
    error: Floats
    """The standard error of each. It treats the points as independent, and so errs high."""


@dataclass(frozen=True, eq=False)
class Scales:
    """Each draw's Cholesky factor of the population's covariance, and what all subjects need of it."""

    factor: Floats  # (draw, offset, offset)

    @cached_property
    def precision(self) -> Floats:
        inverse = np.linalg.inv(self.factor)
        return inverse.mT @ inverse

    @cached_property
    def quadratic(self) -> tuple[Integers, Integers, Floats]:
        """The pairs of offsets whose products are in the log-density, and each draw's weights for them."""
        rows, columns = np.nonzero(np.tril(self.precision.any(axis=0)))
        return rows, columns, self.precision[:, rows, columns] * np.where(rows == columns, -0.5, -1)

    @cached_property
    def log_normaliser(self) -> Floats:
        return log_volume(self.factor * _ROOT_TWO_PI)

    @cached_property
    def mean_covariance(self) -> Floats:
        return (self.factor @ self.factor.mT).mean(axis=0)


def integrate_out(
    log_likelihood: LogLikelihood, posterior: Floats, mean: Floats, scales: Scales, rng: np.random.Generator,
    same_for_all_draws: bool = True,
) -> Integral:  # fmt: skip
    """Each draw's population is `mean + scales.factor @ z`. `posterior` has draws of the subject's own values.

    All three have the draw as their first axis. A likelihood that differs between draws can share no sample.
    """
    centre, covariance = posterior.mean(axis=0), np.atleast_2d(np.cov(posterior.T))
    covariance += 1e-10 * np.eye(len(centre))
    value, error = np.zeros(len(mean)), np.full(len(mean), np.nan)
    if same_for_all_draws:
        value, error = _shared_sample(log_likelihood, centre, covariance, mean, scales, rng)
    precision, pull = gaussian_likelihood(centre, covariance, mean, scales)
    for n_points, tolerated in _OWN_POINTS.items():
        poor = np.flatnonzero(~(error <= tolerated))
        for draws in np.split(poor, range(_DRAWS_AT_ONCE, len(poor), _DRAWS_AT_ONCE)) if len(poor) else ():
            own = _own_samples(log_likelihood, precision, pull, mean, scales.factor, draws, n_points, rng)
            better = ~(own.error >= error[draws])
            value[draws[better]], error[draws[better]] = own.log_likelihood[better], own.error[better]
    return Integral(value, error)


def logistic_points(n_coordinates: int, n_points: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Evenly spread (coordinate, point) values, and their log-density."""
    # A random digital shift keeps Sobol's points even, and costs far less than scrambling them again.
    uniform = ((_sobol(n_coordinates, n_points) ^ rng.integers(2**_BITS, size=(n_coordinates, 1))) + 0.5) / 2**_BITS
    below, above = np.log(uniform), np.log(1 - uniform)
    return _LOGISTIC_SCALE * (below - above), (below + above - np.log(_LOGISTIC_SCALE)).sum(axis=0)


@cache
def _sobol(n_coordinates: int, n_points: int) -> Integers:
    points = scipy.stats.qmc.Sobol(n_coordinates, bits=_BITS, rng=0).random(n_points)
    return np.ascontiguousarray(points.T * 2**_BITS, np.int64)


def log_volume(triangular: Floats) -> Floats:
    return np.log(np.diagonal(triangular, axis1=-2, axis2=-1)).sum(axis=-1)


def mean_and_error(weights: Floats) -> Integral:
    return _from_sums(np.array([weights.sum(axis=-1), np.vecdot(weights, weights)]), weights.shape[-1])


def _from_sums(sums: Floats, n_points: int) -> Integral:
    total, squares = sums
    with np.errstate(all="ignore"):
        error = np.sqrt(np.maximum(squares / total**2 - 1 / n_points, 0))
        # Below this, the weights' floor may count and the error cannot be known.
        return Integral(np.log(total / n_points), np.where(total > 1e-15, error, np.inf))


def _shared_sample(
    log_likelihood: LogLikelihood, centre: Floats, covariance: Floats, mean: Floats, scales: Scales,
    rng: np.random.Generator,
) -> Integral:  # fmt: skip
    size = len(centre)
    unit, log_density = logistic_points(size, _SHARED_POINTS * (1 if size <= 4 else 4), rng)
    factor = np.linalg.cholesky(covariance)
    offsets = factor @ unit
    log_weight = log_likelihood((centre + offsets.T)[None], None)[0] - log_density + log_volume(factor)
    log_weight = np.nan_to_num(log_weight, nan=-1e30, neginf=-1e30)
    top = log_weight.max()

    # The normal's exponent, expanded, is one matrix product for all draws and points.
    shift, (rows, columns, quadratic) = mean - centre, scales.quadratic
    of_points = np.vstack([offsets[rows] * offsets[columns], offsets, np.ones_like(log_weight), log_weight - top])
    pulled = np.einsum("dij,dj->di", scales.precision, shift)
    of_draws = np.column_stack([quadratic, pulled, -np.vecdot(shift, pulled) / 2, np.ones(len(mean))])
    value, error = _from_sums(summed_weights(of_draws, of_points), len(log_weight))
    return Integral(value + top - scales.log_normaliser, error)


def gaussian_likelihood(centre: Floats, covariance: Floats, mean: Floats, scales: Scales) -> tuple[Floats, Floats]:
    """The precision and pull of the Gaussian that would turn the average population into this posterior."""
    population = np.linalg.inv(np.atleast_2d(np.cov(mean.T)) + scales.mean_covariance)
    strength, directions = np.linalg.eigh(np.linalg.inv(covariance) - population)
    precision = (directions * np.maximum(strength, 0)) @ directions.T
    return precision, (precision + population) @ centre - population @ mean.mean(axis=0)


def _own_samples(
    log_likelihood: LogLikelihood, precision: Floats, pull: Floats, mean: Floats, scale: Floats, draws: Integers,
    n_points: int, rng: np.random.Generator,
) -> Integral:  # fmt: skip
    """Sample z near the product of the Gaussian likelihood and each draw's population."""
    mean, scale, size = mean[draws], scale[draws], len(pull)
    covariance = np.linalg.inv(np.eye(size) + scale.mT @ precision @ scale)
    centre = covariance @ scale.mT @ (pull - mean @ precision)[:, :, None]
    factor = np.linalg.cholesky((covariance + covariance.mT) / 2)
    unit, log_density = logistic_points(size, n_points, rng)
    # Flipping signs at random keeps the draws' errors from all pointing one way.
    z = centre + (factor * rng.choice([-1.0, 1.0], (len(draws), 1, size))) @ unit
    log_weight = log_likelihood((mean[:, :, None] + scale @ z).mT, draws) - (z**2).sum(axis=1) / 2 - log_density
    log_weight = np.nan_to_num(log_weight, nan=-1e30, neginf=-1e30)
    top = log_weight.max(axis=1)
    value, error = mean_and_error(np.exp(log_weight - top[:, None]))
    # LOO averages the reciprocals, which noise inflates by its variance.
    return Integral(value + top + log_volume(factor / _ROOT_TWO_PI) + np.fmin(error, 1) ** 2, error)

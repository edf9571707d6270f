"""One subject's likelihood with their parameters integrated out, under each draw of the population.

One importance sample, fitted to the subject's posterior, serves most draws. It fails for a draw whose
population is so narrow, or so far away, that few points fall within it; those draws get samples of their own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.stats import qmc

from hbelief.arrays import Floats

type LogLikelihood = Callable[[Floats], Floats]
"""(coordinate, point) -> (point,)."""

_SHARED_POINTS = 2048
_OWN_POINTS = (64, 512)
_TOLERATED_ERROR = 0.15
# Logistic tails are heavier than a normal's, which bounds the weights. This scale widens the spread by 18%.
_LOGISTIC_SCALE = 0.65
_DRAWS_AT_ONCE = 128


class Integral(NamedTuple):
    log_likelihood: Floats  # (draw,)
    error: Floats
    """The standard error of each. It treats the points as independent, and so errs high."""


def integrate_out(
    log_likelihood: LogLikelihood, posterior: Floats, mu: Floats, sigma: Floats, rng: np.random.Generator
) -> Integral:
    """`posterior` holds draws of the subject's coordinates. It, `mu` and `sigma` are (coordinate, draw)."""
    centre, covariance = posterior.mean(axis=1), np.atleast_2d(np.cov(posterior))
    covariance += 1e-10 * np.eye(len(centre))
    value, error = _shared_sample(log_likelihood, centre, covariance, mu, sigma, rng)
    precision, pull = _gaussian_likelihood(centre, covariance, mu, sigma)
    for n_points in _OWN_POINTS:
        poor = np.flatnonzero(~(error <= _TOLERATED_ERROR))
        for draws in np.split(poor, range(_DRAWS_AT_ONCE, len(poor), _DRAWS_AT_ONCE)) if len(poor) else ():
            own = _own_samples(log_likelihood, precision, pull, mu[:, draws], sigma[:, draws], n_points, rng)
            better = ~(own.error >= error[draws])
            value[draws[better]], error[draws[better]] = own.log_likelihood[better], own.error[better]
    return Integral(value, error)


def _logistic_points(n_coordinates: int, n_points: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Evenly spread (coordinate, point) values, and their log-density."""
    uniform = np.clip(qmc.Sobol(n_coordinates, rng=rng).random(n_points).T, 1e-9, 1 - 1e-9)
    return _LOGISTIC_SCALE * special.logit(uniform), np.log(uniform * (1 - uniform) / _LOGISTIC_SCALE).sum(axis=0)


def _log_normaliser(sigma: Floats) -> Floats:
    return np.log(sigma * np.sqrt(2 * np.pi)).sum(axis=0)


def _mean_and_error(weights: Floats) -> Integral:
    total, squares = weights.sum(axis=-1, dtype=np.float64), np.einsum("...i,...i", weights, weights)
    with np.errstate(all="ignore"):
        error = np.sqrt(np.maximum(squares / total**2 - 1 / weights.shape[-1], 0))
        # Below this, squares of single-precision weights underflow and the error cannot be known.
        return Integral(np.log(total / weights.shape[-1]), np.where(total > 1e-15, error, np.inf))


def _shared_sample(
    log_likelihood: LogLikelihood, centre: Floats, covariance: Floats, mu: Floats, sigma: Floats,
    rng: np.random.Generator,
) -> Integral:  # fmt: skip
    unit, log_density = _logistic_points(len(centre), _SHARED_POINTS, rng)
    factor = np.linalg.cholesky(covariance)
    offsets = factor @ unit
    log_weight = log_likelihood(centre[:, None] + offsets) - log_density + np.log(np.diag(factor)).sum()
    log_weight = np.nan_to_num(log_weight, nan=-1e30, neginf=-1e30)
    top = log_weight.max()

    # The normal's exponent, expanded, is one matrix product for all draws and points.
    shift, precision = mu - centre[:, None], sigma**-2.0
    of_points = np.vstack([offsets**2, offsets, np.ones(_SHARED_POINTS), log_weight - top]).astype(np.float32)
    constant = -(shift**2 * precision).sum(axis=0) / 2
    of_draws = np.vstack([-precision / 2, shift * precision, constant, np.ones_like(constant)]).T.astype(np.float32)
    parts = []
    for first in range(0, len(of_draws), _DRAWS_AT_ONCE):
        exponent = of_draws[first : first + _DRAWS_AT_ONCE] @ of_points
        parts.append(_mean_and_error(np.exp(exponent.clip(-80, 0, out=exponent), out=exponent)))
    value, error = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Integral(value + top - _log_normaliser(sigma), error)


def _gaussian_likelihood(centre: Floats, covariance: Floats, mu: Floats, sigma: Floats) -> tuple[Floats, Floats]:
    """The precision and pull of the Gaussian that would turn the average population into this posterior."""
    population = np.linalg.inv(np.atleast_2d(np.cov(mu)) + np.diag((sigma**2).mean(axis=1)))
    strength, directions = np.linalg.eigh(np.linalg.inv(covariance) - population)
    precision = (directions * np.maximum(strength, 0)) @ directions.T
    return precision, (precision + population) @ centre - population @ mu.mean(axis=1)


def _own_samples(
    log_likelihood: LogLikelihood, precision: Floats, pull: Floats, mu: Floats, sigma: Floats, n_points: int,
    rng: np.random.Generator,
) -> Integral:  # fmt: skip
    """Sample near the product of the Gaussian likelihood and each draw's population, in units of `sigma`."""
    n_coordinates, n_draws = mu.shape
    scale = sigma.T[:, :, None]
    covariance = np.linalg.inv(np.eye(n_coordinates) + scale * precision * scale.mT)
    centre = covariance @ (scale * (pull[:, None] - precision @ mu).T[:, :, None])
    factor = np.linalg.cholesky((covariance + covariance.mT) / 2)
    unit, log_density = _logistic_points(n_coordinates, n_points, rng)
    # Flipping signs at random keeps the draws' errors from all pointing one way.
    z = centre + factor @ (unit * rng.choice([-1.0, 1.0], (n_draws, n_coordinates, 1)))
    points = (mu.T[:, :, None] + scale * z).swapaxes(0, 1).reshape(n_coordinates, -1)
    log_weight = log_likelihood(points).reshape(n_draws, n_points) - (z**2).sum(axis=1) / 2 - log_density
    log_weight = np.nan_to_num(log_weight, nan=-1e30, neginf=-1e30)
    top = log_weight.max(axis=1)
    value, error = _mean_and_error(np.exp(log_weight - top[:, None]))
    volume = np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1) - _log_normaliser(np.ones_like(sigma))
    return Integral(value + top + volume, error)

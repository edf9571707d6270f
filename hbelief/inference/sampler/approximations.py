"""Gaussian approximations of the likelihood, which shape the sampler's change of variables.

Non-centred offsets suit subjects whose choices say little, centred ones those whose choices say much, and real logs
have both. So the sampler moves offsets and coefficients that are standardised by their conditional posterior under
these approximations. A poor one costs efficiency only, and the blank one gives the plain non-centred model.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from hbelief._util.arrays import Floats
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Population
from hbelief.inference.sampler.mixed_model import MixedModel

_LEAST_PRECISION = 0.25
"""Of what stands for a fixed coefficient's prior."""
_LEAST_SPREAD = 1e-3
"""For a direction in which the draws have not moved."""
_KNEE = 0.5
"""As a share of a spread's typical value."""


class OfConditions(NamedTuple):
    """exp(pull . links - links . precision . links / 2)."""

    precision: Floats  # (condition, link, link)
    pull: Floats  # (condition, link)


class OfSubjects(NamedTuple):
    """exp((pull - coupling @ coefficients) . offsets - offsets . precision . offsets / 2)."""

    precision: Floats  # (subject, offset, offset)
    pull: Floats  # (subject, offset)
    coupling: Floats  # (subject, offset, coefficient)


class OfCoefficients(NamedTuple):
    """The coefficients are `basis @ w`, where each w is normal with precision p and mean `pull / p`.

    p is `precision + group_sigma**-2 @ shrinking`.
    """

    basis: Floats  # (coefficient, w)
    pull: Floats
    precision: Floats
    shrinking: Floats  # (grouped column, w)


class Approximation(NamedTuple):
    subjects: OfSubjects
    coefficients: OfCoefficients
    knees: Floats
    """For each of the population's variables. Unless it is 0, that one is `knee * softplus(x)` rather than `exp(x)`.

    On a logarithmic scale the upper tail of a spread is a wall, on which trajectories diverge.
    """


def _membership(model: MixedModel) -> Floats:
    """(grouped column, coefficient)."""
    group_of = np.concatenate([np.full(model.n_coefficients - len(model.group_of), -1), model.group_of])
    return (group_of == np.arange(group_of.max() + 1)[:, None]).astype(np.float64)


def blank_approximation(model: MixedModel) -> Approximation:
    membership, shape, size = _membership(model), (len(model.included), model.n_offsets), model.n_coefficients
    return Approximation(
        OfSubjects(np.zeros((*shape, shape[1])), np.zeros(shape), np.zeros((*shape, size))),
        OfCoefficients(np.eye(size), np.zeros(size), 1 - membership.sum(axis=0), membership),
        np.zeros(len(model.priors)),
    )


def _root(symmetric: Floats) -> Floats:
    strength, directions = np.linalg.eigh(symmetric)
    return (directions * np.sqrt(np.maximum(strength, 0))[:, None]) @ directions.mT


def _of_conditions(model: MixedModel, guide: Draws) -> OfConditions:
    """A Gaussian's precision P gives its gradient the covariance P C P, where C is that of the links.

    Solved for P, this also suits a curved ridge or two narrow modes, to which a regression would give no precision.
    """
    (values, loadings), (own_values, own_loadings), (population, z) = model.coefficients, model.offsets, guide
    links = (loadings.T * population.coefficients[:, None]) @ values
    links += own_loadings.T @ ((population.scale @ z)[..., model.subject_of] * own_values)
    points, gradient = np.moveaxis(links, 2, 0), np.nan_to_num(np.moveaxis(model.likelihood.slopes(links), 2, 0))
    of_links, of_gradient = (
        centred.mT @ centred for centred in (own - own.mean(axis=1, keepdims=True) for own in (points, gradient))
    )
    root = _root(of_links) + _LEAST_SPREAD * np.eye(points.shape[2])
    inverse = np.linalg.inv(root)
    precision = inverse @ _root(root @ of_gradient @ root) @ inverse
    return OfConditions(precision, (gradient + points @ precision).mean(axis=1))


def approximate(model: MixedModel, guide: Draws) -> Approximation:
    """Around draws from near the posterior."""
    conditions, population = _of_conditions(model, guide), guide.population
    weight = model.included[model.subject_of]
    precision, pull = conditions.precision * weight[:, None, None], conditions.pull * weight[:, None]
    # Both are (condition, link, column).
    common, own = (values.T[:, None] * loadings.T for values, loadings in (model.coefficients, model.offsets))
    starts = np.searchsorted(model.subject_of, np.arange(len(model.included)))
    parts = (own.mT @ precision @ own, np.vecmat(pull, own), own.mT @ precision @ common)
    subjects = OfSubjects(*(np.add.reduceat(part, starts) for part in parts))

    # Integrating the offsets out, at a typical spread, leaves a Gaussian in the coefficients.
    scale = population.scale
    between = np.linalg.inv((scale @ scale.mT).mean(axis=0))
    absorbed = np.linalg.solve(between + subjects.precision, subjects.coupling)
    summed = ([0, 1], [0, 1])
    joint = np.tensordot(common, precision @ common, summed) - np.tensordot(subjects.coupling, absorbed, summed)
    force = np.tensordot(pull, common, summed) - np.tensordot(subjects.pull, absorbed, summed)
    return Approximation(subjects, _of_coefficients(model, population, joint, force), _knees(model, population))


def _knees(model: MixedModel, population: Population) -> Floats:
    sigmas = np.append(np.linalg.norm(population.scale, axis=2).mean(axis=0), population.group_sigma.mean(axis=0))
    knees = np.zeros(len(model.priors))
    knees[model.n_coefficients :][: len(sigmas)] = _KNEE * sigmas
    return knees * [prior.is_logarithm for prior in model.priors]


def _of_coefficients(model: MixedModel, population: Population, precision: Floats, pull: Floats) -> OfCoefficients:
    membership, mean = _membership(model), population.coefficients.mean(axis=0)
    of_priors = np.fmax([prior.precision for prior in model.priors[: len(mean)]], _LEAST_PRECISION)
    of_priors *= 1 - membership.sum(axis=0)
    precision, pull = precision + np.diag(of_priors), pull + of_priors * mean
    typical = np.diag((population.group_sigma**2).mean(axis=0) ** -1.0 @ membership)
    # One basis makes the precision diagonal at every value of one sigma, so each direction gets its own.
    block = np.unique(model.directions, return_inverse=True)[1] if len(membership) else np.zeros(len(mean))
    within = np.where(block[:, None] == block, precision, 0)
    basis = np.zeros_like(precision)
    for own in (np.ix_(block == number, block == number) for number in set(block)):
        basis[own] = linalg.eigh(typical[own], (within + typical)[own])[1]
    diagonal = np.maximum(np.einsum("ji,jk,ki->i", basis, within, basis), 0)
    return OfCoefficients(basis, (pull - (precision - within) @ mean) @ basis, diagonal, membership @ basis**2)

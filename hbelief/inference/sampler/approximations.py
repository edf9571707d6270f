"""Gaussian stand-ins for the likelihood, which shape the sampler's change of variables.

Non-centred offsets suit subjects whose choices say little, centred ones those whose choices say much, and real logs
have both. So the sampler moves offsets and coefficients that are standardised by their conditional posterior under
these stand-ins. A poor stand-in costs efficiency only, and the blank ones give the plain non-centred model.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from hbelief._util.arrays import Floats
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Hierarchy

_DRAWS_TO_FIT = 400
_VAGUE_PRECISION = 0.25
"""Stands in for the prior of a fixed coefficient."""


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


def _membership(hierarchy: Hierarchy) -> Floats:
    """(grouped column, coefficient)."""
    group_of = np.concatenate([np.full(len(hierarchy.fixed), -1), hierarchy.group_of])
    return (group_of == np.arange(len(hierarchy.grouped))[:, None]).astype(np.float64)


def blank_stand_ins(hierarchy: Hierarchy, n_subjects: int) -> tuple[OfSubjects, OfCoefficients]:
    membership = _membership(hierarchy)
    shape, size = (n_subjects, len(hierarchy.offsets)), membership.shape[1]
    return (
        OfSubjects(np.zeros((*shape, shape[1])), np.zeros(shape), np.zeros((*shape, size))),
        OfCoefficients(np.eye(size), np.zeros(size), 1 - membership.sum(axis=0), membership),
    )


def _of_conditions(hierarchy: Hierarchy, likelihood: Likelihood, draws: Draws) -> tuple[Floats, Floats]:
    """Each condition's precision and pull on the links. A Gaussian's gradient is linear, so regress the true one."""
    links = hierarchy.links(*draws)
    slopes = np.stack([each.slope(links[:, n]) for n, each in enumerate(hierarchy.learner.parameters)], axis=1)
    gradient = np.moveaxis(likelihood.value_and_gradient(hierarchy.natural(links))[1] * slopes, 2, 0)
    points = np.moveaxis(links, 2, 0)
    slope = np.linalg.pinv(points - points.mean(axis=1, keepdims=True)) @ gradient
    strength, directions = np.linalg.eigh(-(slope + slope.mT) / 2)
    precision = (directions * np.maximum(strength, 0)[:, None]) @ directions.mT
    return precision, (gradient + points @ precision).mean(axis=1)


def fit_stand_ins(
    hierarchy: Hierarchy, by_condition: Likelihood, draws: Draws, included: Floats
) -> tuple[OfSubjects, OfCoefficients]:
    draws, subject = draws.thinned(_DRAWS_TO_FIT), hierarchy.design.conditions.subject
    precision, pull = _of_conditions(hierarchy, by_condition, draws)
    precision, pull = precision * included[subject, None, None], pull * included[subject, None]
    # Both are (condition, parameter, column).
    common, own = (v.T[:, None] * loadings.T for v, loadings in (hierarchy.coefficient_arrays, hierarchy.offset_arrays))
    starts = np.searchsorted(subject, np.arange(len(included)))
    parts = (own.mT @ precision @ own, np.vecmat(pull, own), own.mT @ precision @ common)
    subjects = OfSubjects(*(np.add.reduceat(each, starts) for each in parts))

    # Integrating the offsets out, at a typical spread, leaves a Gaussian in the coefficients.
    scale = draws.population.scale
    between = np.linalg.inv((scale @ scale.mT).mean(axis=0))
    absorbed = np.linalg.solve(between + subjects.precision, subjects.coupling)
    summed = ([0, 1], [0, 1])
    joint = np.tensordot(common, precision @ common, summed) - np.tensordot(subjects.coupling, absorbed, summed)
    force = np.tensordot(pull, common, summed) - np.tensordot(subjects.pull, absorbed, summed)
    return subjects, _of_coefficients(hierarchy, draws, joint, force)


def _of_coefficients(hierarchy: Hierarchy, draws: Draws, precision: Floats, pull: Floats) -> OfCoefficients:
    membership, mean = _membership(hierarchy), draws.population.coefficients.mean(axis=0)
    vague = _VAGUE_PRECISION * (1 - membership.sum(axis=0))
    precision, pull = precision + np.diag(vague), pull + vague * mean
    typical = np.diag((draws.population.group_sigma**2).mean(axis=0) ** -1.0 @ membership)
    # One basis makes the precision diagonal at every value of one sigma, so each direction gets its own.
    directions = [
        each.direction.name for each in (*hierarchy.fixed, *(hierarchy.grouped[n] for n in hierarchy.group_of))
    ]
    block = np.unique(directions, return_inverse=True)[1] * bool(hierarchy.grouped)
    within = np.where(block[:, None] == block, precision, 0)
    basis = np.zeros_like(precision)
    for own in (np.ix_(block == each, block == each) for each in set(block)):
        basis[own] = linalg.eigh(typical[own], (within + typical)[own])[1]
    diagonal = np.maximum(np.einsum("ji,jk,ki->i", basis, within, basis), 0)
    return OfCoefficients(basis, (pull - (precision - within) @ mean) @ basis, diagonal, membership @ basis**2)

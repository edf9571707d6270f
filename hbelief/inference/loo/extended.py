"""New-subject LOO for a model that was extended in PyMC.

A subject's choices are left out, and whatever else was observed of them stays, as a formula's predictors do. So the
elpd is of the same choices as any other fit's. With y for those observations, each draw gives the ratio of two
integrals over the subject's own parameters: p(choices | y) = p(choices, y) / p(y). All subjects are integrated at
once, since the added terms can only be computed for all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse

from hbelief._util.arrays import Floats, Integers
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.extension import Extension, Point
from hbelief.inference.hierarchy import Population
from hbelief.inference.loo.integrate import (
    Integral,
    Scales,
    gaussian_likelihood,
    log_volume,
    logistic_points,
    mean_and_error,
)
from hbelief.inference.loo.subjects import MAX_INTEGRATION_ERROR, columns_of

_POINTS, _MORE_POINTS = 64, 8
"""For up to three offsets, and four times as many above. A draw whose error is too large gets so many times more."""
_CELLS_AT_ONCE = 1_000_000
_PROBES = 8


class Predictions(NamedTuple):
    choices: Integral
    """(draw, subject)."""
    added: Floats
    """(draw, subject) log p(y)."""


def flat_draws(posterior: xr.Dataset, names: list[str]) -> Point:
    """All chains end to end."""
    return {name: posterior[name].to_numpy().reshape(-1, *posterior[name].shape[2:]) for name in names}


class Predictor:
    """`fitted` saw every subject, and says where each one's parameters are likely to be."""

    def __init__(self, extension: Extension, fitted: xr.Dataset, seed: int) -> None:
        self._extension, self._rng = extension, np.random.default_rng(seed)
        hierarchy = self._hierarchy = extension.hierarchy
        self._likelihood = extension.responses.likelihood.regrouped(hierarchy.design.conditions.of_lane)
        (population, z), subjects = draws_of(fitted, hierarchy), range(fitted.sizes["subject"])
        self._to_mean = np.array([columns_of(hierarchy, subject).to_mean for subject in subjects])
        sites, scales = [], Scales(population.scale)
        for subject in subjects:
            mean = population.coefficients @ self._to_mean[subject]
            values = mean + np.matvec(population.scale, z[:, :, subject])
            covariance = np.atleast_2d(np.cov(values.T)) + 1e-10 * np.eye(z.shape[1])
            sites.append(gaussian_likelihood(values.mean(axis=0), covariance, mean, scales))
        self._precision, self._pull = map(np.array, zip(*sites, strict=True))
        flat = flat_draws(fitted, extension.free)
        probed = np.linspace(0, len(z) - 1, _PROBES).astype(int)
        owners = extension.owners([{name: values[draw] for name, values in flat.items()} for draw in probed])
        (terms,) = np.nonzero(owners >= 0)
        self._of_subjects = sparse.csr_array(
            (np.ones(len(terms)), (terms, owners[terms])), (len(owners), len(subjects))
        )

    def under(self, posterior: xr.Dataset, done: Callable[[int], None] = lambda draws: None) -> Predictions:
        flat, draws = flat_draws(posterior, self._extension.free), draws_of(posterior, self._hierarchy)
        n_draws, size, n_subjects = draws.z.shape
        found, n_points = np.zeros((4, n_draws, n_subjects)), _POINTS * (1 if size <= 3 else 4)
        at_once = _CELLS_AT_ONCE // (n_points * size * len(self._hierarchy.design.conditions.subject))
        for batch in _batches(np.arange(n_draws), at_once):
            for place, with_choices in enumerate([True, False] if self._extension.personal else [True]):
                value, error = found[2 * place : 2 * place + 2]
                value[batch], error[batch] = self._integral(flat, draws, batch, n_points, with_choices)
                poor = batch[~(error[batch] <= MAX_INTEGRATION_ERROR).all(axis=1)]
                for some in _batches(poor, at_once // _MORE_POINTS):
                    value[some], error[some] = self._integral(flat, draws, some, n_points * _MORE_POINTS, with_choices)
            done(batch[-1] + 1)
        joint, joint_error, added, added_error = found
        # LOO averages the reciprocals, which noise inflates by its variance.
        value = joint + np.fmin(joint_error, 1) ** 2 - added
        return Predictions(Integral(value, np.hypot(joint_error, added_error)), added)

    def _integral(self, flat: Point, draws: Draws, batch: Integers, n_points: int, with_choices: bool) -> Integral:
        """Of the personal terms, with or without the choices, from points near each subject's Gaussian posterior."""
        population, size = Population(*(values[batch, None] for values in draws.population)), draws.z.shape[1]
        scale, precision, pull = population.scale, self._precision * with_choices, self._pull * with_choices
        covariance = np.linalg.inv(np.eye(size) + scale.mT @ precision @ scale)
        force = pull - np.vecmat(np.vecmat(population.coefficients, self._to_mean), precision)
        factor = np.linalg.cholesky((covariance + covariance.mT) / 2)
        unit, log_density = logistic_points(size, n_points, self._rng)
        signs = self._rng.choice([-1.0, 1.0], (*force.shape[:2], 1, size))
        z = covariance @ scale.mT @ force[..., None] + (factor * signs) @ unit  # (draw, subject, offset, point)
        log_weight, z = -(z**2).sum(axis=2) / 2 - log_density, z.transpose(0, 3, 2, 1)
        if personal := self._extension.personal:
            densities = self._extension.densities({name: values[batch] for name, values in flat.items()}, z)
            terms = np.concatenate([densities[name] for name in personal], axis=2)
            log_weight += (terms.reshape(-1, terms.shape[2]) @ self._of_subjects).reshape(*z.shape[:2], -1).mT
        if with_choices:
            natural, starts = (
                self._hierarchy.natural(self._hierarchy.links(population, z)),
                self._hierarchy.design.conditions.starts,
            )
            by_condition = self._likelihood.value(natural.reshape(-1, *natural.shape[2:]))
            log_weight += np.add.reduceat(by_condition, starts, axis=1).reshape(*z.shape[:2], -1).mT
        log_weight = np.nan_to_num(log_weight, nan=-1e30, neginf=-1e30)
        top = log_weight.max(axis=2)
        value, error = mean_and_error(np.exp(log_weight - top[..., None]))
        return Integral(value + top + log_volume(factor / np.sqrt(2 * np.pi)), error)


def _batches(draws: Integers, size: int) -> list[Integers]:
    return [draws[first : first + max(size, 1)] for first in range(0, len(draws), max(size, 1))]

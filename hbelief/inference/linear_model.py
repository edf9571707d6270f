"""A hierarchy in which each condition's likelihood is a Gaussian site. It is a linear mixed model, and solved exactly.

A site is exp(pull . links - links . precision . links / 2). Subjects' coordinates are taken as uncorrelated, and the
priors of coefficients as normal. Only the spreads are approximated, by Laplace's method on their logarithms.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from hbelief._util.arrays import Floats
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Hierarchy, Population
from hbelief.inference.priors import Priors, parse_prior

_LEAST_CURVATURES = (-0.5, -0.25, -0.1, -0.03, -0.01, 0.0)
"""Of a site, relative to its prior's. Likelihoods do curve upward in places, and denying it would overstate them."""
_LOG_SIGMAS = np.linspace(-7, 3.5, 211)


class Solution(NamedTuple):
    precision: Floats  # (condition, link, link)
    pull: Floats  # (condition, link)
    log_sigma: Floats  # of the offsets, and then of the grouping factors
    log_evidence: float
    coefficients: Floats
    covariance: Floats
    response: Floats
    """(coefficient, log sigma): how the mean of one follows the other."""
    z: Floats
    """(subject, offset) means, in units of their sigmas."""
    z_covariance: Floats
    links: Floats  # (condition, link)
    links_factor: Floats  # (condition, link, link), lower triangular
    slope: Floats
    """Of the log-evidence, by each log sigma."""
    information: Floats


@cache
def normal_like(prior: str) -> tuple[float, float]:
    """Its mean and standard deviation."""
    grid = np.sinh(np.linspace(-4.5, 4.5, 4001))
    weights = special.softmax(parse_prior(prior).at(grid) + np.log(np.gradient(grid)))
    return float(mean := weights @ grid), float(max(weights @ (grid - mean) ** 2, 1e-6) ** 0.5)


@cache
def _on_log_sigma(prior: str) -> Floats:
    """Its log-density and that one's slope, at `_LOG_SIGMAS`. Outside its support it falls away steeply."""
    density = parse_prior(prior).at(np.exp(_LOG_SIGMAS)) + _LOG_SIGMAS
    inside = np.isfinite(density)
    outside_by = abs(_LOG_SIGMAS - _LOG_SIGMAS.clip(*_LOG_SIGMAS[inside][[0, -1]]))
    density = np.interp(_LOG_SIGMAS, _LOG_SIGMAS[inside], density[inside]) - 50 * outside_by
    return np.stack([density, np.gradient(density, _LOG_SIGMAS)])


@lru_cache(maxsize=64)
def _evenly_normal(n_draws: int, size: int) -> Floats:
    return scipy.stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=np.random.default_rng(0)).random(n_draws)


class LinearModel:
    def __init__(self, hierarchy: Hierarchy, priors: Priors) -> None:
        self.hierarchy, self._subject = hierarchy, hierarchy.design.conditions.subject
        self._starts = np.flatnonzero(np.diff(self._subject, prepend=-1))
        arrays = hierarchy.coefficient_arrays, hierarchy.offset_arrays
        # Both are (condition, link, column).
        self._common, self._own = (values.T[:, None] * loadings.T for values, loadings in arrays)
        self._n_offsets, n_coefficients = self._own.shape[2], self._common.shape[2]
        named = [
            (f"{variable.name} {place}", priors.get(variable.prior, variable.prior))
            for variable in hierarchy.variables
            for place in range(variable.size)
        ]
        self._prior_mean, self._prior_sd = np.array([normal_like(text) for _, text in named[:n_coefficients]]).T
        of_sigmas = named[n_coefficients:][: self._n_offsets + len(hierarchy.grouped)]
        self._sigma_priors = {name: _on_log_sigma(text) for name, text in of_sigmas}
        # (grouping's sigma, coefficient): whether it is one of that grouping's levels.
        group_of = np.concatenate([np.full(len(hierarchy.fixed), -1), hierarchy.group_of])
        self._levels = group_of == np.arange(len(hierarchy.grouped))[:, None]

    def _by_subject(self, of_conditions: Floats) -> Floats:
        one_each = len(self._starts) == len(of_conditions)
        return of_conditions if one_each else np.add.reduceat(of_conditions, self._starts)

    def _spread(self, log_sigma: Floats) -> Floats:
        """(condition, link, link): the prior covariance, shared out among a subject's conditions."""
        own = self._own * np.exp(log_sigma[: self._n_offsets])
        return np.bincount(self._subject)[self._subject, None, None] * own @ own.mT

    def first_solution(self, like: "tuple[LinearModel, Solution] | None") -> Solution:
        """Near that of a related learner. What that one lacks begins at its prior's centre."""
        names, links = self.hierarchy.learner.parameter_names, self._common @ self._prior_mean
        precision = np.tile(np.eye(len(names)), (len(links), 1, 1))
        log_sigmas = {name: _LOG_SIGMAS[prior[0].argmax()] - 0.7 for name, prior in self._sigma_priors.items()}
        if like:
            other, solution = like
            log_sigmas |= zip(other._sigma_priors, solution.log_sigma, strict=True)
            others = other.hierarchy.learner.parameter_names
            mine, theirs = (np.array([own.index(n) for n in names if n in others], int) for own in (names, others))
            strength, directions = np.linalg.eigh(solution.precision[:, theirs[:, None], theirs])
            precision[:, mine[:, None], mine] = directions * np.maximum(strength, 0.05)[:, None] @ directions.mT
            links[:, mine] = solution.links[:, theirs]
        log_sigma = np.array([log_sigmas[name] for name in self._sigma_priors])
        offsets = links - self._common @ np.linalg.lstsq(np.concatenate(self._common), links.ravel())[0]
        against_prior = np.linalg.solve(self._spread(log_sigma), offsets[..., None])[..., 0]
        return self.solve(precision, np.matvec(precision, links) + against_prior, log_sigma, links)

    def solve(self, precision: Floats, pull: Floats, log_sigma: Floats, centre: Floats) -> Solution:
        """Sites that curve upward too much for a posterior are straightened, and keep their force at `centre`."""
        log_sigma = log_sigma.clip(*_LOG_SIGMAS[[0, -1]])
        factor = np.linalg.cholesky(self._spread(log_sigma))
        strength, directions = np.linalg.eigh(factor.mT @ precision @ factor)
        directions = np.linalg.solve(factor.mT, directions)
        for least in _LEAST_CURVATURES:
            added = (directions * np.maximum(least - strength, 0)[:, None]) @ directions.mT
            if solution := self._solved(precision + added, pull + np.matvec(added, centre), log_sigma):
                return solution
        raise np.linalg.LinAlgError("The sites have no posterior.")

    def _solved(self, precision: Floats, pull: Floats, log_sigma: Floats) -> Solution | None:
        n_offsets, subject, levels = self._n_offsets, self._subject, self._levels
        # In these units every prior is a standard normal.
        units = self._prior_sd * np.exp(log_sigma[n_offsets:] @ levels)
        own, common = self._own * np.exp(log_sigma[:n_offsets]), self._common * units
        at_prior = self._common @ self._prior_mean
        force, stiffness = pull - np.matvec(precision, at_prior), own.mT @ precision
        inner = np.eye(n_offsets) + self._by_subject(stiffness @ own)
        coupling, on_offsets = self._by_subject(stiffness @ common), self._by_subject(np.vecmat(force, own))
        spread = np.linalg.inv(inner)
        absorbed = spread @ coupling
        flat_common, flat_absorbed = common.reshape(-1, len(units)), absorbed.reshape(-1, len(units))
        outer = flat_common.T @ (precision @ common).reshape(-1, len(units))
        outer -= coupling.reshape(-1, len(units)).T @ flat_absorbed
        strength, directions = np.linalg.eigh(outer)
        if not strength[0] >= _LEAST_CURVATURES[0]:
            return None
        covariance = directions / (1 + strength) @ directions.T
        mean = covariance @ (force.ravel() @ flat_common - on_offsets.ravel() @ flat_absorbed)

        left, fixed = on_offsets - coupling @ mean, at_prior + common @ mean
        offsets, through = np.matvec(spread, left), common - own @ absorbed[subject]
        at_mean = np.vdot(pull - np.matvec(precision, fixed) / 2, fixed)
        at_mean += (np.vdot(left, offsets) - np.linalg.slogdet(inner)[1].sum()) / 2

        with_coefficients = absorbed @ covariance
        squares = offsets**2 + spread.diagonal(0, 1, 2) + np.vecdot(with_coefficients, absorbed)
        slope = np.concatenate([(squares - 1).sum(axis=0), levels @ (mean**2 + covariance.diagonal() - 1)])
        response = np.vstack([-(offsets[..., None] * with_coefficients).sum(axis=0), levels * mean @ covariance])
        # At its mode, a half-normal prior adds 2 to Fisher's information about the logarithm.
        information = 2 * np.eye(len(log_sigma))
        information[:n_offsets, :n_offsets] += 2 * ((np.eye(n_offsets) - spread) ** 2).sum(axis=0)
        information[n_offsets:, n_offsets:] += 2 * levels @ (np.eye(len(units)) - covariance) ** 2 @ levels.T
        # Sites that curve upward could take more than the data gave.
        amounts, axes = np.linalg.eigh(information)
        information = axes * np.maximum(amounts, 2) @ axes.T
        tables = zip(log_sigma, self._sigma_priors.values(), strict=True)
        prior = np.array([[np.interp(at, _LOG_SIGMAS, row) for row in table] for at, table in tables])
        narrowing = np.log1p(strength).sum() + np.linalg.slogdet(information / (2 * np.pi))[1]
        return Solution(
            precision=precision,
            pull=pull,
            log_sigma=log_sigma,
            log_evidence=float(at_mean + prior[:, 0].sum() - (narrowing + mean @ mean) / 2),
            coefficients=self._prior_mean + units * mean,
            covariance=units[:, None] * covariance * units,
            response=2 * units[:, None] * response.T,
            z=offsets,
            z_covariance=spread,
            links=fixed + np.matvec(own, offsets[subject]),
            links_factor=np.linalg.cholesky(own @ spread[subject] @ own.mT + through @ covariance @ through.mT),
            slope=slope + prior[:, 1],
            information=information,
        )

    def population(self, solution: Solution, n_draws: int) -> Population:
        """Evenly spread draws, of which there must be a power of 2."""
        size, n_offsets = len(solution.coefficients), self._n_offsets
        z = _evenly_normal(n_draws, size + len(solution.log_sigma))
        relative = z[:, size:] @ np.linalg.cholesky(np.linalg.inv(solution.information)).T
        # A spread's posterior is nearer a normal than its logarithm's is.
        sigma = np.exp(solution.log_sigma) * abs(1 + relative)
        moved = z[:, :size] @ np.linalg.cholesky(solution.covariance).T
        if len(self._levels):
            # A grouping's few levels leave its spread so uncertain that the coefficients follow Student's t.
            freedom = self._levels.sum(axis=1).min() + 1
            moved *= np.sqrt(freedom / special.chdtri(freedom, special.ndtr(z[:, [size + n_offsets]])))
        moved += relative @ solution.response.T
        return Population(
            solution.coefficients + moved, sigma[:, :n_offsets, None] * np.eye(n_offsets), sigma[:, n_offsets:]
        )

    def draws(self, solution: Solution, n_draws: int) -> Draws:
        """With the subjects too. They are drawn apart from the population, which is close enough to guide a sampler."""
        noise = np.random.default_rng(0).standard_normal((n_draws, *solution.z.shape))
        z = solution.z + np.matvec(np.linalg.cholesky(solution.z_covariance), noise)
        population = self.population(solution, n_draws)
        # Each offset keeps its size, whatever the sigma that was drawn.
        rescaled = np.exp(solution.log_sigma[: self._n_offsets]) / population.scale.diagonal(0, 1, 2)
        return Draws(population, z.mT * rescaled[..., None])

"""Leave one subject out: how well the population predicts someone new (Vehtari et al. 2016, 2017)."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from hbelief._util.arrays import Floats, Integers
from hbelief._util.progress import Progress
from hbelief._util.threads import in_threads
from hbelief.engine.one_subject import OneSubject
from hbelief.inference.by_arviz import array_stats, loo
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.loo.integrate import Integral, Scales, integrate_out
from hbelief.inference.sampler.learner import Sampler
from hbelief.inference.sampler.runs import Run

MAX_INTEGRATION_ERROR = 0.3
MAX_REFITS = 10
_REFIT_R_HAT = 1.05
_REFIT_TUNE, _REFIT_DRAWS = 300, 400


def pareto_k_limit(n_draws: int) -> float:
    """Above it, so many draws are too few for importance sampling (Vehtari et al. 2024)."""
    return min(1 - 1 / math.log10(n_draws), 0.7) if n_draws > 1 else 0.7


class Columns(NamedTuple):
    """How the coefficients and one subject's offsets move that subject's (parameter, condition) links, flattened."""

    conditions: Integers
    common: Floats
    own: Floats

    @property
    def to_mean(self) -> Floats:
        """Whatever the coefficients do that the subject's offsets could also do is the mean of those offsets."""
        return self.common @ np.linalg.pinv(self.own)


def columns_of(hierarchy: Hierarchy, subject: int) -> Columns:
    conditions = np.flatnonzero(hierarchy.design.conditions.subject == subject)
    common, own = (
        (loadings[:, :, None] * values[:, None, conditions]).reshape(len(values), -1)
        for values, loadings in (hierarchy.coefficient_arrays, hierarchy.offset_arrays)
    )
    return Columns(conditions, common, own)


def integrated(
    sampler: Sampler, subject: int, fitted: Draws, population: Draws, seed: int, scales: Scales | None = None
) -> Integral:
    """A subject's likelihood under each draw of `population`. `fitted` saw the subject, and guides the search."""
    hierarchy = sampler.hierarchy
    conditions, common, own = columns = columns_of(hierarchy, subject)
    one, shape = OneSubject(sampler.likelihood, conditions), (len(hierarchy.learner.parameters), len(conditions))
    to_mean = columns.to_mean
    rest = population.population.coefficients @ (common - to_mean @ own)
    offsets = np.einsum("dij,dj->di", fitted.population.scale, fitted.z[:, :, subject])

    def log_likelihood(values: Floats, draws: Integers | None) -> Floats:
        links = values @ own + (0 if draws is None else rest[draws, None])
        return one.log_likelihood(hierarchy.natural(links.reshape(-1, *shape))).reshape(values.shape[:2])

    return integrate_out(
        log_likelihood,
        fitted.population.coefficients @ to_mean + offsets,
        population.population.coefficients @ to_mean,
        scales or Scales(population.population.scale),
        np.random.default_rng([seed, subject]),
        same_for_all_draws=np.abs(rest).max() < 1e-9,
    )


def shortened(run: Run) -> Run:
    """For a refit, of which only a mean is wanted."""
    thin = math.ceil(run.thin / 2)
    return replace(run, tune=min(run.tune, _REFIT_TUNE * thin), draws=min(run.draws, _REFIT_DRAWS), thin=thin)


def _refit(sampler: Sampler, fitted: Draws, run: Run, seed: int, subject: int) -> Floats:
    """The subject's (chain, draw) likelihood under a fit to everyone else, which the whole fit guides."""
    posterior = sampler.sample(run, seed + 1 + subject, guide=fitted, without=subject).posterior.to_dataset()
    values = integrated(sampler, subject, fitted, draws_of(posterior, sampler.hierarchy), seed).log_likelihood
    return values.reshape(run.chains, -1)


def for_each_subject[T](work: Callable[[int], T], n_subjects: int, done: Callable[[int], None]) -> list[T]:
    results = []
    with threadpool_limits(1):
        for result in in_threads(work, range(n_subjects)):
            results.append(result)
            done(len(results))
    return results


def subject_loo(
    sampler: Sampler, posterior: xr.Dataset, draws: Draws, run: Run | None, seed: int, progress: Progress
) -> tuple[xr.Dataset, xr.Dataset]:
    """The `log_likelihood` group, and a table by subject of the elpd and its diagnostics.

    Exact refits use `run`. Without one there are none.
    """
    name, n_subjects = sampler.likelihood.learner.name, len(sampler.log.subjects)
    with progress.bar(f"{name}: new-subject LOO", n_subjects) as done:
        scales = Scales(draws.population.scale)
        integrals = for_each_subject(
            lambda subject: integrated(sampler, subject, draws, draws, seed, scales), n_subjects, done
        )
    refit = partial(_refit, sampler, draws, shortened(run), seed) if run else None
    return leave_subjects_out(name, posterior, integrals, refit, progress)


def leave_subjects_out(
    name: str, posterior: xr.Dataset, integrals: Sequence[Integral], refit: Callable[[int], Floats] | None,
    progress: Progress,
) -> tuple[xr.Dataset, xr.Dataset]:  # fmt: skip
    """The same, from each subject's integrals. A `refit` gives them by chain and draw, from a fit without that one."""
    coords = {dim: posterior[dim] for dim in ("chain", "draw", "subject")}
    stacked = np.stack([integral.log_likelihood for integral in integrals], axis=-1)
    values = xr.DataArray(stacked.reshape([len(labels) for labels in coords.values()]), coords, list(coords))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A high Pareto k is dealt with here.
        psis = loo(
            xr.DataTree.from_dict({"posterior": posterior, "log_likelihood": values.to_dataset(name="choices")}),
            pointwise=True,
        )

    pareto_k, elpd, refitted = psis.pareto_k.to_numpy(), psis.elpd_i.to_numpy().copy(), np.zeros(len(integrals), bool)
    limit = pareto_k_limit(len(stacked))
    worst = [subject for subject in np.argsort(-pareto_k)[:MAX_REFITS] if pareto_k[subject] > limit]
    if refit and worst:
        with progress.bar(f"{name}: exact refits for LOO", len(worst)) as done:
            for count, subject in enumerate(worst, 1):
                exact = refit(int(subject))
                elpd[subject] = logsumexp(exact.ravel(), b=1 / exact.size)
                refitted[subject] = array_stats().rhat(exact) <= _REFIT_R_HAT
                done(count)
    # PSIS weights ignore a constant, so this shift makes ArviZ's own estimate the exact one.
    shift = elpd - psis.elpd_i
    table = {
        "elpd": elpd,
        "pareto_k": pareto_k,
        "refitted": refitted,
        "shift": shift.to_numpy(),
        "integration_error": [np.sqrt(np.mean(integral.error**2)) for integral in integrals],
    }
    by_subject = xr.Dataset({key: ("subject", column) for key, column in table.items()}, {"subject": coords["subject"]})
    return (values + shift).to_dataset(name="choices"), by_subject

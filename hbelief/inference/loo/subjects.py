"""Leave one subject out: how well the population predicts someone new (Vehtari et al. 2016, 2017)."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import xarray as xr
from arviz_stats import loo
from arviz_stats.base import array_stats
from joblib import cpu_count
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from hbelief._util.arrays import Floats, Integers
from hbelief._util.progress import Progress
from hbelief.engine.one_subject import OneSubject
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.loo.integrate import Integral, integrate_out
from hbelief.inference.sampler.nuts import Run, Sampler

MAX_INTEGRATION_ERROR = 0.3
MAX_REFITS = 10
_REFIT_R_HAT = 1.05
_REFIT_TUNE, _REFIT_DRAWS = 300, 400


def pareto_k_limit(n_draws: int) -> float:
    """Above it, so many draws are too few for importance sampling (Vehtari et al. 2024)."""
    return min(1 - 1 / math.log10(n_draws), 0.7) if n_draws > 1 else 0.7


def integrated(sampler: Sampler, subject: int, fitted: Draws, population: Draws, seed: int) -> Integral:
    """A subject's likelihood under each draw of `population`. `fitted` saw the subject, and guides the search."""
    hierarchy = sampler.hierarchy
    conditions = np.flatnonzero(hierarchy.design.conditions.subject == subject)
    one, shape = OneSubject(sampler.likelihood, conditions), (len(hierarchy.learner.parameters), len(conditions))
    common, own = (
        (loadings[:, :, None] * values[:, None, conditions]).reshape(len(values), -1)
        for values, loadings in (hierarchy.coefficient_arrays, hierarchy.offset_arrays)
    )
    # Whatever the coefficients do that the subject's offsets could also do is the mean of those offsets.
    to_mean = common @ np.linalg.pinv(own)
    rest = population.population.coefficients @ (common - to_mean @ own)

    def log_likelihood(values: Floats, draws: Integers | None) -> Floats:
        links = values @ own + (0 if draws is None else rest[draws, None])
        return one.log_likelihood(hierarchy.natural(links.reshape(-1, *shape))).reshape(values.shape[:2])

    return integrate_out(
        log_likelihood,
        fitted.population.coefficients @ to_mean + np.matvec(fitted.population.scale, fitted.z[:, :, subject]),
        population.population.coefficients @ to_mean,
        population.population.scale,
        np.random.default_rng([seed, subject]),
        same_for_all_draws=np.abs(rest).max() < 1e-9,
    )


def _exact_elpd(sampler: Sampler, subject: int, fitted: Draws, run: Run, seed: int) -> tuple[float, bool]:
    """The subject's log predictive density from a fit to everyone else, and whether its chains agree on that."""
    # The whole fit guides the refit, which therefore needs less tuning, and only a mean is wanted of it.
    run = replace(run, tune=min(run.tune, _REFIT_TUNE), draws=min(run.draws, _REFIT_DRAWS), thin=min(run.thin, 2))
    tree = sampler.sample(run, seed + 1 + subject, guide=fitted, without=subject)
    posterior = tree.posterior.to_dataset()
    values = integrated(sampler, subject, fitted, draws_of(posterior, sampler.hierarchy), seed).log_likelihood
    r_hat = array_stats.rhat(values.reshape(run.chains, -1))
    return float(logsumexp(values, b=1 / len(values))), bool(r_hat <= _REFIT_R_HAT)


def _for_each_subject[T](work: Callable[[int], T], n_subjects: int, done: Callable[[int], None]) -> list[T]:
    results = []
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as threads:
        for result in threads.map(work, range(n_subjects)):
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
        integrals = _for_each_subject(
            lambda subject: integrated(sampler, subject, draws, draws, seed), n_subjects, done
        )
    coords = {dim: posterior[dim] for dim in ("chain", "draw", "subject")}
    stacked = np.stack([integral.log_likelihood for integral in integrals], axis=-1)
    values = xr.DataArray(stacked.reshape([len(labels) for labels in coords.values()]), coords, list(coords))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A high Pareto k is dealt with here.
        psis = loo(
            xr.DataTree.from_dict({"posterior": posterior, "log_likelihood": values.to_dataset(name="choices")}),
            pointwise=True,
        )

    pareto_k, elpd, refitted = psis.pareto_k.to_numpy(), psis.elpd_i.to_numpy().copy(), np.zeros(n_subjects, bool)
    limit = pareto_k_limit(len(draws.z))
    worst = [subject for subject in np.argsort(-pareto_k)[:MAX_REFITS] if pareto_k[subject] > limit]
    if run and worst:
        with progress.bar(f"{name}: exact refits for LOO", len(worst)) as done:
            for count, subject in enumerate(worst, 1):
                elpd[subject], refitted[subject] = _exact_elpd(sampler, int(subject), draws, run, seed)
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

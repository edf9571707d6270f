import json
from dataclasses import asdict, replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import logsumexp

import hbelief as hb
from hbelief._util.progress import SILENT
from hbelief.inference.draws import draws_of
from hbelief.inference.loo import trials as trial_loo
from hbelief.inference.loo.integrate import Scales, integrate_out
from hbelief.inference.sampler.runs import Run
from tests.support import reference
from tests.support.arviz_table import assert_arviz_gives_our_table
from tests.support.densities import sampler_for
from tests.support.studies import PAIR, rows_by_subject, study

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@pytest.mark.parametrize("spread", [1.0, 1e-2, 1e-5])
def test_the_integral_of_a_gaussian_is_right_however_narrow_the_population(spread):
    rng, observed, noise = (
        np.random.default_rng(0),
        np.array([[0.5], [-1.0], [2.0]]),
        np.array([[0.2], [1.0], [0.5]]),
    )
    mu = rng.normal(0, 0.2, (3, 2000))
    sigma = np.abs(rng.normal(size=mu.shape)) * [[1.0], [spread], [spread]]
    precision = sigma**-2 + noise**-2
    posterior = rng.normal((mu / sigma**2 + observed / noise**2) / precision, precision**-0.5)
    found = integrate_out(
        lambda x, draws: stats.norm.logpdf(observed.T, x, noise.T).sum(axis=-1),
        posterior.T, mu.T, Scales(sigma.T[:, :, None] * np.eye(3)), rng,
    )  # fmt: skip
    error = found.log_likelihood - stats.norm.logpdf(observed, mu, np.hypot(sigma, noise)).sum(axis=0)
    assert abs(error.mean()) < 0.01 and np.abs(error).max() < 0.4
    assert error.std() < np.sqrt(np.mean(found.error**2)) < 0.15


def brute_force_elpd(sampler, subject, draws, rng):
    """Draw a new subject from each draw of the population, many times over."""
    hierarchy, (coefficients, scale, _) = sampler.hierarchy, draws.population
    coordinates = coefficients[..., None] + scale @ rng.normal(size=(*coefficients.shape, 100))
    natural = hierarchy.natural(hierarchy.loadings(hierarchy.offsets).T @ coordinates)
    values = sampler.likelihood.take(np.full(100, subject)).value(natural)
    return logsumexp(values, b=1 / values.size)


def test_integrated_loo_agrees_with_fits_that_never_saw_the_subject(optimists, result):
    everyone, rng, exact = sampler_for(optimists), np.random.default_rng(0), []
    for subject, name in enumerate(result.log.subjects):
        others = sampler_for(optimists[optimists["subject"] != name])
        posterior = others.sample(Run(4, 500, 1000, 0.9), subject).posterior.to_dataset()
        exact.append(brute_force_elpd(everyone, subject, draws_of(posterior, others.hierarchy), rng))
    ours = result.posterior_fits["asymmetric"].loo["elpd"]
    np.testing.assert_allclose(ours, exact, atol=0.2)
    assert ours.sum() == pytest.approx(sum(exact), abs=0.5)


def test_arviz_gives_our_table(saved):
    assert_arviz_gives_our_table(saved[1])


@pytest.mark.slow
def test_an_outlier_is_refitted_exactly(tmp_path):
    crowd = study(n_subjects=7, n_trials=200)
    pessimist = study(means={"alpha_pos": 0.03, "alpha_neg": 0.7, "beta": 25}, n_subjects=1, n_trials=400)
    frame = pd.concat([crowd, pessimist.assign(subject="zz")])
    fit = hb.fit(frame, PAIR, method="posterior", out=tmp_path, progress=False).posterior_fits["asymmetric"]
    outlier = fit.loo.loc["zz"]
    assert outlier["pareto_k"] > 0.7 and outlier["refitted"] and "pareto_k" not in fit.failures
    others = sampler_for(crowd)
    draws = draws_of(others.sample(Run(4, 1000, 4000, 0.9), 0).posterior.to_dataset(), others.hierarchy)
    assert outlier["elpd"] == pytest.approx(
        brute_force_elpd(sampler_for(frame), 7, draws, np.random.default_rng(0)), abs=2
    )
    assert_arviz_gives_our_table(tmp_path)


def test_trial_level_loo_is_arvizs_on_the_choices_that_vary(optimists, result):
    posterior = result.posterior["rw"].posterior.sel(subject="s3").isel(draw=slice(None, None, 4))
    rows, (alpha, beta) = (
        rows_by_subject(optimists)[2],
        (posterior[f"{n}_subject"].values for n in ("alpha", "beta")),
    )
    draws = [
        [log_probability for log_probability, _ in reference.run("rw", {"alpha": a, "beta": b}, rows, ["A", "B"])]
        for a, b in zip(alpha.flat, beta.flat, strict=True)
    ]
    choices = xr.DataArray(np.reshape(draws, (4, 250, -1)), dims=["chain", "draw", "trial"])
    constant = choices.std(["chain", "draw"]) < 1e-12
    assert constant.sum() >= 2
    varying = az.loo(xr.DataTree.from_dict({"log_likelihood": choices[..., ~constant].to_dataset(name="y")}), reff=1)
    expected = varying.elpd + np.log(0.5) * int(constant.sum())
    assert result.posterior_fits["rw"].loo.at["s3", "trial_elpd"] == pytest.approx(expected, abs=0.01)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(("n_draws", "limit"), [(50, 0.565), (250, 0.667), (1000, 0.7)])
def test_the_pareto_k_limit_follows_the_number_of_draws_as_arvizs_does(result, n_draws, limit):
    fit = result.posterior_fits["rw"]
    tree = fit.tree.isel(draw=slice(n_draws)).copy(deep=True)
    tree.sample_stats.attrs["convergence"] = json.dumps(asdict(fit.convergence) | {"draws": 4 * n_draws})
    tree["loo"]["pareto_k"].values[:], tree["loo"]["refitted"].values[:] = limit - 0.01, False
    tree["loo"]["pareto_k"].values[0] = limit + 0.01
    shorter = replace(fit, tree=tree)
    assert shorter.pareto_k_limit == pytest.approx(az.loo(tree).good_k) == pytest.approx(limit, abs=0.001)
    assert list(shorter.unsettled_subjects) == result.log.subjects[:1]


@pytest.mark.parametrize(("pareto_k", "n_high"), [(0.66, 0), (0.68, 60)])
def test_trial_level_loo_has_the_limit_of_its_thousand_draws(optimists, result, monkeypatch, pareto_k, n_high):
    monkeypatch.setattr(trial_loo, "_of_choices", lambda values: (values[:, 0], np.full(len(values), pareto_k)))
    sampler = sampler_for(optimists)
    draws = draws_of(result.posterior["asymmetric"].posterior.to_dataset(), sampler.hierarchy)
    found = trial_loo.trial_loo(sampler.hierarchy, sampler.likelihood, draws, SILENT)
    assert set(found["trial_high_k"].values) == {n_high}

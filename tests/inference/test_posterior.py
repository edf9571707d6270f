import json
from dataclasses import asdict, replace

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy.special import expit

import hbelief as hb
from hbelief.inference.sampler.convergence import check_convergence
from hbelief.inference.sampler.runs import Run
from hbelief.inference.sampler.target import Target
from tests.support.densities import density_at, sampler_for
from tests.support.studies import PAIR

UNUSUAL = {
    "asymmetry_mu": "StudentT(nu=4, mu=0, sigma=1)",
    "beta_sigma": "Gamma(2, 2)",
    "level_mu": "Uniform(-4, 3)",
}


@pytest.mark.slow
@pytest.mark.parametrize(("priors", "engine"), [(None, "kernel"), (None, "scan"), (UNUSUAL, "kernel")])
def test_the_compiled_density_is_the_pymc_models(optimists, interpreted, priors, engine):
    model = hb.build_model(optimists, "asymmetric", priors=priors, engine=engine)
    included = np.arange(12) != 4
    pm.set_data({"included": included.astype(float)}, model)
    target = Target(sampler_for(optimists, priors=priors).model._replace(included=included.astype(float)))
    rng, start = np.random.default_rng(0), model.initial_point()
    logp, dlogp = model.compile_logp(), model.compile_dlogp()
    for _ in range(3):
        point = {name: rng.normal(size=np.shape(value)) for name, value in start.items()}
        value, gradient = density_at(target, np.concatenate([np.ravel(values) for values in point.values()]))
        assert value == pytest.approx(logp(point), rel=1e-10)
        np.testing.assert_allclose(gradient, dlogp(point), rtol=1e-8, atol=1e-8)


def test_saved_quantities_are_the_models_deterministics(result, interpreted):
    posterior = result.posterior["asymmetric"].posterior.to_dataset().isel(chain=[0], draw=[0, 1])
    computed = pm.compute_deterministics(posterior, model=hb.build_model(result.log, "asymmetric"), progressbar=False)
    assert {"asymmetry", "asymmetry_logit", "beta_subject"} <= set(computed)
    for name, values in computed.items():
        np.testing.assert_allclose(values, posterior[name])


def test_a_population_mean_is_a_mean(result):
    draw = {
        name: float(draws[0, 0]) for name, draws in result.posterior["asymmetric"].posterior.items() if draws.ndim == 2
    }
    z = np.random.default_rng(0).normal(size=(3, 2_000_000))
    level, contrast, beta = (
        draw[f"{n}_mu"] + draw[f"{n}_sigma"] * z[i] for i, n in enumerate(["level", "asymmetry", "beta"])
    )
    assert draw["alpha_neg"] == pytest.approx(expit(level - contrast / 2).mean(), rel=3e-3)
    assert draw["asymmetry"] == pytest.approx(
        (expit(level + contrast / 2) - expit(level - contrast / 2)).mean(), rel=3e-3
    )
    assert draw["beta"] == pytest.approx(5 * np.log1p(np.exp(beta)).mean(), rel=3e-3)


def test_the_truth_is_recovered(result):
    summary = result.summary.query("learner == 'asymmetric'").set_index("quantity")
    for name, truth in {"alpha_pos": 0.51, "alpha_neg": 0.122, "beta": 6.1, "asymmetry": 0.39}.items():
        assert summary.at[name, "lower"] < truth < summary.at[name, "upper"]
    assert summary.at["asymmetry", "lower"] > 0
    assert (summary["r_hat"] <= 1.01).all() and (summary["ess_bulk"] >= 400).all()


@pytest.mark.slow
def test_the_scan_gives_the_same_posterior(optimists):
    frame = optimists.query("subject in ['s1', 's2', 's3', 's4', 's5'] and trial <= 30")
    kernel, scan = (
        sampler_for(frame, "rw", engine=engine).sample(Run(4, 500, 1000, 0.9), seed).posterior.to_dataset()
        for seed, engine in enumerate(["kernel", "scan"])
    )
    error = np.hypot(az.mcse(kernel), az.mcse(scan))
    gap = abs(kernel.mean(["chain", "draw"]) - scan.mean(["chain", "draw"])) / error
    assert max(float(errors.max()) for errors in gap.values()) < 4


@pytest.mark.slow
def test_a_user_can_extend_the_model_and_sample_it_with_pymc(optimists):
    with hb.build_model(optimists.query("trial <= 20"), "rw") as model:
        pm.Normal("a_questionnaire", model["alpha_mu"], 0.01, observed=1.5)
        draws = pm.sample(100, tune=200, chains=1, random_seed=0, progressbar=False, compute_convergence_checks=False)
    assert float(draws.posterior["alpha_mu"].mean()) == pytest.approx(1.5, abs=0.02)
    assert draws.posterior["alpha_subject"].dims == ("chain", "draw", "subject")


@pytest.mark.slow
def test_a_replaced_prior_is_used(optimists):
    draws = sampler_for(optimists, priors={"asymmetry_mu": "Normal(-1, 0.01)"}).sample(Run(2, 300, 200, 0.8), 0)
    assert float(draws.posterior["asymmetry_mu"].mean()) == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"asymmetry": "Normal(0, 1)"}, "'asymmetry_mu'"),
        ({"beta_mu": "Normle(0, 1)"}, "not one of PyMC's"),
        ({"beta_mu": "Normal(0, -1)"}, "not valid"),
        ({"beta_mu": "Normal(0, print(1))"}, "not valid"),
        ({"beta_sigma": "Normal(0, 1)"}, "allows negative"),
        ({"beta_map": "Uniform(0, 20)"}, "rules out part"),
        ({"alpha_pos_map": "Beta(0.5, 0.5)"}, "infinite at an edge"),
        ({"beta_mu": 3}, "as text"),
    ],
)
def test_a_faulty_prior_is_explained(optimists, priors, message):
    with pytest.raises(hb.InputError, match=message):
        hb.build_model(optimists, "asymmetric", priors=priors)


def test_a_chain_that_disagrees_and_divergences_fail_the_checks(result):
    tree = result.posterior["rw"].copy(deep=True)
    assert not check_convergence(tree).failures
    tree.posterior["alpha_sigma"][0] += 1
    assert check_convergence(tree).failures == ["hidden_r_hat"]
    tree.posterior["alpha"][0] += 1
    tree.sample_stats["diverging"][0, :5] = True
    assert check_convergence(tree).failures == ["r_hat", "ess_bulk", "ess_tail", "hidden_r_hat", "divergences"]


def test_chains_that_linger_in_a_tail_fail_on_tail_ess_alone(result):
    tree = result.posterior["rw"].copy(deep=True)
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    # Each half of a chain has its lowest 5% of draws in one stretch.
    for half in draws.reshape(8, 500):
        lowest = half <= np.quantile(half, 0.05)
        half[:] = np.concatenate([half[~lowest][:200], half[lowest], half[~lowest][200:]])
    tree.posterior["alpha"].values[:] = draws
    assert check_convergence(tree).failures == ["ess_tail"] and not check_convergence(tree, ["alpha"]).failures


def test_tail_ess_is_arvizs_and_a_posterior_saved_without_it_gets_it_from_its_draws(result):
    fit = result.posterior_fits["asymmetric"]
    theirs = az.ess(fit.tree, var_names=["asymmetry"], method="tail", prob=(0.05, 0.95))["asymmetry"]
    assert result.summary.set_index("quantity").at["asymmetry", "ess_tail"] == pytest.approx(float(theirs))
    tree, saved = fit.tree.copy(deep=True), asdict(fit.convergence)
    del saved["ess_tail"]
    tree.sample_stats.attrs["convergence"] = json.dumps(saved)
    assert replace(fit, tree=tree).convergence == fit.convergence


def test_the_saved_diagnostics_of_each_quantity_are_those_of_its_draws(result):
    fit = result.posterior_fits["asymmetric"]
    tree = fit.tree.copy(deep=True)
    saved = json.loads(tree.sample_stats.attrs.pop("diagnostics"))
    assert set(saved) == {"alpha_pos", "alpha_neg", "beta", "asymmetry", "asymmetry_logit"}
    assert all(replace(fit, tree=tree).summarise(name) == fit.summarise(name) for name in saved)


@pytest.mark.slow
def test_sampling_escalates_and_a_failure_names_no_winner(optimists, tmp_path):
    result = hb.fit(optimists, PAIR, sampling=hb.Sampling(chains=2, tune=100, draws=100), progress=False)
    assert all(fit.run.thin == 8 for fit in result.posterior_fits.values())
    assert not result.comparison["converged"].any()
    assert (result.verdict.winner, result.verdict.asymmetry) == (None, 0)
    assert "Raise --draws" in result.report(tmp_path / "report.html").read_text(encoding="utf-8")

"""Formulas inside the hierarchy: the density, the estimates, LOO, and what is stored and said."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import logit, logsumexp

import hbelief as hb
from hbelief.inference.draws import draws_of
from hbelief.inference.loo.subjects import integrated
from hbelief.inference.sampler.runs import Run
from hbelief.inference.sampler.target import Target
from tests.support.altering import unrivalled
from tests.support.densities import density_at, expanded_at, sampler_for
from tests.support.studies import PAIR, study, with_predictors

pytestmark = pytest.mark.slow

MODELS = [
    (["asymmetry ~ group * scale(age) + context + (1 | subject) + (1 | site)"], False),
    (["beta ~ context + (context | subject)"], True),
]


@pytest.fixture(scope="module")
def few(optimists):
    return with_predictors(optimists).query("subject in ['s1', 's2', 's3', 's4', 's5', 's6'] and trial <= 30")


def short_run(sampler):
    return draws_of(sampler.sample(Run(2, 200, 100, 0.8), 0).posterior.to_dataset(), sampler.hierarchy)


@pytest.mark.parametrize(("formulas", "correlated"), MODELS)
def test_the_compiled_density_is_the_pymc_models_times_a_jacobian(few, interpreted, formulas, correlated):
    sampler = sampler_for(few, formulas=formulas, correlated=correlated)
    target, model = (
        Target(sampler.model, short_run(sampler)),
        hb.build_model(few, "asymmetric", formulas=formulas, correlated=correlated),
    )
    position, start = np.random.default_rng(0).normal(0, 0.5, target.n_variables), model.initial_point()
    logged, as_odds = (
        np.concatenate([[name.endswith(ending)] * np.size(value) for name, value in start.items()])
        for ending in ("_log__", "_logodds__")
    )

    def in_the_model(position):
        values = expanded_at(target, position)
        values[logged], values[as_odds] = np.log(values[logged]), logit(values[as_odds])
        return values

    def derivative(function):
        steps = 1e-5 * np.eye(len(position))
        return np.array([function(position + step) - function(position - step) for step in steps]) / 2e-5

    parts = np.split(in_the_model(position), np.cumsum([np.size(value) for value in start.values()]))
    point = {name: part.reshape(np.shape(value)) for (name, value), part in zip(start.items(), parts, strict=False)}
    value, gradient = density_at(target, position)
    assert value == pytest.approx(
        model.compile_logp()(point) + np.linalg.slogdet(derivative(in_the_model))[1], abs=1e-5
    )
    np.testing.assert_allclose(gradient, derivative(lambda position: density_at(target, position)[0]), atol=1e-5)


def test_correlations_have_the_lkj_prior(few):
    """Under LKJ(2) with six variables, each correlation has variance 1 / (2 * 2 + 6 - 1)."""
    hierarchy, rng = sampler_for(few, formulas=MODELS[1][0], correlated=True).hierarchy, np.random.default_rng(0)
    flat = [
        rng.beta(*map(float, variable.prior[5:-1].split(",")), (20_000, variable.size))
        if variable.prior.startswith("Beta")
        else np.ones((20_000, variable.size))
        for variable in hierarchy.variables
    ]
    scale = hierarchy.population(np.hstack(flat)).scale
    np.testing.assert_allclose(((scale @ scale.mT) ** 2).mean(axis=0), np.where(np.eye(6), 1, 1 / 9), rtol=0.04)


@pytest.mark.parametrize(("formulas", "correlated"), MODELS)
def test_a_subject_is_integrated_out_as_by_brute_force(few, formulas, correlated):
    sampler = sampler_for(few, formulas=formulas, correlated=correlated)
    draws, hierarchy, rng = short_run(sampler), sampler.hierarchy, np.random.default_rng(0)
    ours, own = integrated(sampler, 2, draws, draws, 0).log_likelihood, sampler.likelihood.take(np.array([4, 5]))
    errors = []
    for draw in range(0, 200, 20):
        new = draws.take(slice(draw, draw + 1))._replace(z=rng.normal(size=(20_000, *draws.z.shape[1:])))
        errors.append(ours[draw] - logsumexp(own.value(new.points(hierarchy, slice(2, 3))).sum(axis=1), b=1 / 20_000))
    assert np.abs(errors).max() < 0.35 and abs(np.mean(errors)) < 0.1


def two_groups(other, seed=0):
    usual = {"alpha_pos": 0.5, "alpha_neg": 0.15, "beta": 6}
    first, second = (study(means=usual | shift, n_trials=120, seed=2 * seed + n) for n, shift in enumerate([{}, other]))
    patients = second.assign(group="pa/tient <b>", subject="p" + second["subject"])
    return pd.concat([first.assign(group="control"), patients])


EFFECT = "asymmetry:group[pa/tient <b>]"


@pytest.fixture(scope="module")
def differing(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("groups"), two_groups({"alpha_pos": 0.25, "alpha_neg": 0.3})
    return hb.fit(frame, PAIR, formulas="asymmetry ~ group", out=folder, progress=False), folder


def test_a_true_effect_is_found_by_both_methods(differing):
    result, folder = differing
    row = pd.read_csv(folder / "posterior.csv").set_index("quantity").loc[EFFECT]
    assert row["lower"] < -0.4 * 1.02 < row["upper"] < 0 and result.verdict.effects == {EFFECT: 0}
    assert unrivalled(result).verdict.effects == {EFFECT: -1}
    assert pd.read_csv(folder / "effects.csv").set_index("quantity").at[EFFECT, "agree"]
    assert "group[pa/tient <b>] against control on the asymmetry under asymmetric" in str(result.verdict)
    assert "alpha:group[pa/tient <b>]" in set(result.summary.query("learner == 'rw'")["quantity"])


@pytest.mark.parametrize("other", [{}, {"beta": 2.5}, {"alpha_pos": 0.7, "alpha_neg": 0.35}])
def test_no_effect_is_claimed_where_groups_differ_in_something_else(other):
    result = hb.fit(
        two_groups(other, 1), "asymmetric", formulas="asymmetry ~ group", method="posterior", progress=False
    )
    row = result.summary.set_index("quantity").loc[EFFECT]
    assert row["lower"] < 0 < row["upper"] and unrivalled(result).verdict.effects == {EFFECT: 0}


def test_effects_are_the_pymc_models_and_the_margins_agree(differing, interpreted):
    result = differing[0]
    posterior = result.posterior["asymmetric"].posterior.to_dataset().isel(chain=[0], draw=[0, 1])
    model = hb.build_model(result.log, "asymmetric", formulas="asymmetry ~ group")
    for name, values in pm.compute_deterministics(posterior, model=model, progressbar=False).items():
        np.testing.assert_allclose(values, posterior[name])
    control, patient = result.posterior_fits["asymmetric"].margins.query("quantity == 'asymmetry'")["mean"]
    assert patient - control == pytest.approx(result.effects.set_index("quantity").at[EFFECT, "mean"], abs=0.01)


def test_a_folder_opens_whole_and_other_formulas_do_not_reuse_it(differing):
    result, folder = differing
    opened, before = hb.load(folder), (folder / "report.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(opened.effects, result.effects)
    assert opened.report(folder / "report.html").read_text(encoding="utf-8") == before and "tient <b>" not in before
    swapped = result.log.table.assign(group=result.log.table["group"].to_numpy()[::-1])
    for frame, formulas in [(swapped, "asymmetry ~ group"), (result.log, ())]:
        with pytest.raises(hb.InputError, match="another formula or predictor"):
            hb.fit(frame, PAIR, formulas=formulas, out=folder, progress=False)


def test_where_the_methods_differ_a_reason_is_given(differing):
    result = hb.load(differing[1])
    tests = result.map_fits["asymmetric"].effects
    tests.loc[tests["quantity"] == EFFECT, ["upper", "at_bound"]] = 0.1, 0.5
    assert list(result.effects.set_index("quantity").loc[EFFECT, ["agree", "reason"]]) == [False, "bound"]


def test_prior_sensitivity_is_arvizs_and_finds_a_prior_that_matters(optimists, result):
    ours = result.sensitivity.set_index(["learner", "quantity"])
    assert set(ours.index) == set(result.summary.set_index(["learner", "quantity"]).index)
    theirs = az.psense(result.posterior["asymmetric"], var_names="beta")["beta"]
    assert ours.at[("asymmetric", "beta"), "prior"] == pytest.approx(float(theirs)) and theirs < 0.05
    tight = hb.fit(optimists, "asymmetric", priors={"beta_mu": "Normal(3, 0.3)"}, method="posterior", progress=False)
    assert tight.sensitivity.set_index("quantity").at["beta", "diagnosis"]

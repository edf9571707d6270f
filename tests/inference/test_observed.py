"""The choices as an observed variable of the PyMC model."""

import warnings

import arviz as az
import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.graph import ancestors

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.model import hierarchical_model
from hbelief.inference.priors import default_priors
from tests.support import reference
from tests.support.capabilities import two_step_log
from tests.support.studies import rows_by_subject, study


@pytest.fixture(scope="module")
def frame():
    table = study(n_subjects=4, n_trials=30, forced=0.2)
    # One context has other options, so that a code must mean a label and not a place.
    return table.assign(choice=table["choice"].mask(table["context"] == "y", table["choice"].map({"A": "C", "B": "A"})))


def somewhere(model, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=np.shape(value)) for name, value in model.initial_point().items()}


def by_trial(model, point):
    return model.compile_logp([model["choices"]], sum=False)(point)[0]


def test_each_scored_trial_has_its_own_term(frame, interpreted):
    log = hb.read_log(frame)
    model = hb.build_model(log, "rw")
    point, rows = somewhere(model), log.table.iloc[list(model.coords["scored_trial"])]
    assert len(rows) == (frame["forced"] == 0).sum()
    labels = np.array(model.coords["option"])[model.rvs_to_values[model["choices"]].data]
    assert labels.tolist() == rows["choice"].tolist()
    own = model.replace_rvs_by_values([model["alpha_subject"], model["beta_subject"]])
    values, expected = model.compile_fn(own, inputs=model.value_vars)(point), []
    offered = frame.assign(offered=frame["context"].map({"x": "A|B", "y": "A|C"}))
    for alpha, beta, trials in zip(*values, rows_by_subject(offered), strict=True):
        expected += [term for term, _ in reference.run("rw", {"alpha": alpha, "beta": beta}, trials, list("ABC"))]
    np.testing.assert_allclose(by_trial(model, point), np.array(expected)[rows.index])


def test_the_density_and_its_gradient_never_take_the_trials_apart(frame, interpreted):
    model = hb.build_model(frame, "asymmetric", formulas="beta ~ context")
    responses = model["choices"].owner.op.responses
    hierarchy, by_condition = (
        responses.hierarchy,
        responses.likelihood.regrouped(responses.hierarchy.design.conditions.of_lane),
    )
    potential = hierarchical_model(responses.log, hierarchy, by_condition, default_priors(hierarchy.learner))
    point, expected = somewhere(model), potential.compile_dlogp()
    np.testing.assert_allclose(model.compile_dlogp()(point), expected(point))
    assert by_trial(model, point).sum() == pytest.approx(potential.compile_logp(potential.potentials)(point))
    outputs = [model.dlogp(), pm.pytensorf.rewrite_pregrad(model.logp())]
    assert not [own for own in ancestors(outputs) if own.owner and str(own.owner.op) == "ByTrial"]

    # Whoever differentiates the terms themselves gets the same, or an error.
    terms = model.logp([model["choices"]], sum=False)[0]
    z, weights = model.rvs_to_values[model["z"]], np.arange(terms.type.shape[0])
    direct = model.compile_fn(pt.grad((2 * terms).mean(), z), inputs=model.value_vars)(point)
    np.testing.assert_allclose(direct.ravel() * len(weights) / 2 - point["z"].ravel(), expected(point)[-direct.size :])
    with pytest.raises(AssertionError, match="one weight"):
        model.compile_fn(pt.grad(terms @ weights, z), inputs=model.value_vars)(point)


def test_draws_are_one_step_ahead_of_the_real_history(frame, interpreted):
    model = hb.build_model(frame, "rw", formulas="beta ~ context")
    values = {own.name: np.full(own.type.shape, 0.5) for own in model.free_RVs}
    held = pm.do(model, values)
    drawn, real = pm.draw(held["choices"], 400, random_seed=0), model.rvs_to_values[model["choices"]].data
    chances = np.exp(by_trial(held, {}))
    errors = ((drawn == real).mean(axis=0) - chances) / np.sqrt(chances * (1 - chances) / 400)
    assert chances.min() < 0.3 < 0.7 < chances.max() and abs(errors).max() < 4
    # Other choices are scored against the same history.
    other = np.exp(pm.logp(held["choices"], drawn[0]).eval())
    np.testing.assert_allclose(other, np.where(drawn[0] == real, chances, 1 - chances))
    for values, message in ((real[1:], "shape"), (real * 0 + 1, "on offer"), (pt.lvector(), "must be observed")):
        with pytest.raises((hb.InputError, TypeError), match=message):
            pm.logp(held["choices"], values)


def test_a_trial_of_two_stages_has_two_choices_and_one_term(interpreted):
    log = hb.read_log(two_step_log(np.random.default_rng(0), [30, 20]))
    model = hb.build_model(log, "two-step")
    likelihood, point = Likelihood(hb.get_learner("two-step"), log.lanes), somewhere(model)
    natural = model.compile_fn(model.replace_rvs_by_values(model["choices"].owner.inputs[:1]), inputs=model.value_vars)
    assert by_trial(model, point).sum() == pytest.approx(likelihood.value(np.array(natural(point))).sum())
    prior = pm.sample_prior_predictive(3, model, random_seed=0)
    assert prior.prior_predictive["choices"].dims[2:] == ("scored_trial", "response")
    assert prior.observed_data["choices"].size == likelihood.n_choices.sum()
    assert (prior.prior_predictive["choices"] != prior.observed_data["choices"]).any(["draw", "scored_trial"]).all()
    assert prior.observed_data["response"].to_numpy().tolist() == likelihood.stages


@pytest.mark.slow
def test_response_times_are_observed_drawn_and_scored_beside_the_choices(frame, interpreted):
    seconds = np.random.default_rng(0).uniform(0.5, 1.5, len(frame)).round(3)
    log = hb.read_log(frame.assign(rt=np.where(frame["trial"] == 7, np.nan, seconds)))
    model = hb.build_model(log, "rw+ddm")
    real, rows = model.rvs_to_values[model["choices"]].data, list(model.coords["scored_trial"])
    assert model.coords["response"] == ("choice", "rt") and (real[:, 1] == 0).any()
    np.testing.assert_allclose(real[:, 1], log.table["rt"].iloc[rows].fillna(0))
    values = {own.name: np.full(own.type.shape, 0.1) for own in model.free_RVs}
    held = pm.do(model, values | {name: -3.0 for name in values if name.endswith("time_mu")})
    assert by_trial(held, {}).sum() == pytest.approx(held.compile_logp()({}))
    drawn = pm.draw(held["choices"], random_seed=0)
    assert ((drawn[:, 1] > 0) == (real[:, 1] > 0)).all() and (drawn != real).any(axis=0).all()
    slower = real.copy()
    slower[3, 1] += 1
    changed = ~np.isclose(pm.logp(held["choices"], slower).eval(), by_trial(held, {}))
    assert changed.nonzero()[0].tolist() == [3] and np.isfinite(pm.logp(held["choices"], drawn).eval()).all()


def test_a_model_can_be_sent_to_another_process(frame, interpreted):
    model = hb.build_model(frame, "asymmetric+trace")
    point = somewhere(model)
    np.testing.assert_allclose(by_trial(cloudpickle.loads(cloudpickle.dumps(model)), point), by_trial(model, point))


@pytest.mark.slow
def test_pymc_and_arviz_score_and_predict_the_choices(result):
    draws = result.posterior["rw"].isel(draw=slice(None, None, 4)).filter(lambda group: group.name != "log_likelihood")
    with hb.build_model(result.log, "rw"), warnings.catch_warnings(action="error", category=UserWarning):
        pm.compute_log_likelihood(draws, progressbar=False)
        predicted = pm.sample_posterior_predictive(draws.isel(draw=slice(50)), random_seed=0, progressbar=False)
    expected = result.trial_level_comparison.set_index("learner").at["rw", "elpd"]
    assert az.loo(draws).elpd == pytest.approx(expected, abs=0.5)
    hits = predicted.posterior_predictive["choices"] == predicted.observed_data["choices"]
    assert float(hits.mean()) == pytest.approx(float(np.exp(draws.log_likelihood["choices"]).mean()), abs=0.01)

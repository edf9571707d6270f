"""A model that was extended in PyMC comes back."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import special, stats

import hbelief as hb
from hbelief.engine.one_subject import OneSubject
from hbelief.inference.extension import Extension
from tests.support.individuals import People
from tests.support.pages import opened

N_SUBJECTS = 20
ASKED = np.arange(N_SUBJECTS)[::-1][:-2]
"""Two people filled in no questionnaire, and the others are listed backwards."""
QUICK = hb.Sampling(2, 300, 800)


@pytest.fixture(scope="module")
def people():
    table, (values, _) = People().play(N_SUBJECTS, seed=5, sessions=(1,))
    symptoms = 8 * (values["alpha"] - 0.3) + np.random.default_rng(0).normal(0, 0.7, N_SUBJECTS)
    return hb.read_log(table), symptoms


def with_symptoms(log, symptoms):
    with hb.build_model(log, "rw") as model:
        slope, noise = pm.Normal("slope", 0, 10), pm.HalfNormal("noise", 2)
        centred = model["alpha_subject"] - model["alpha"]
        pm.Normal("symptoms", pm.Normal("intercept", 0, 2) + slope * centred[ASKED], noise, observed=symptoms[ASKED])
        pm.Deterministic("ratio", slope / noise)
    return model


@pytest.fixture(scope="module")
def extended(people):
    return hb.from_pymc(with_symptoms(*people), sampling=QUICK, progress=False)


@pytest.fixture(scope="module")
def plain(people):
    return hb.fit(people[0], "rw", method="posterior", sampling=QUICK, progress=False)


@pytest.mark.slow
def test_a_new_subjects_choices_are_predicted_given_their_symptoms(people, extended):
    """By a grid over one subject's two parameters."""
    (log, symptoms), tree = people, extended.posterior["rw"]
    likelihood, grid = hb.build_model(log, "rw")["choices"].owner.op.responses.likelihood, np.linspace(-5, 5, 101)
    z, gaps = np.array(np.meshgrid(grid, grid)).reshape(2, -1), []
    for subject, place in [(0, 5), (1, 50), (7, 100), (12, 300), (19, 700)]:
        draw = {name: float(values[1, place]) for name, values in tree.posterior.items() if values.ndim == 2}
        alpha = special.expit(draw["alpha_mu"] + draw["alpha_sigma"] * z[0])
        beta = 5 * special.softplus(draw["beta_mu"] + draw["beta_sigma"] * z[1])
        known = stats.norm.logpdf(z).sum(axis=0)
        if subject in ASKED:
            mean = draw["intercept"] + draw["slope"] * (alpha - draw["alpha"])
            known += stats.norm.logpdf(symptoms[subject], mean, draw["noise"])
        choices = OneSubject(likelihood, np.array([subject])).log_likelihood(np.column_stack([alpha, beta])[..., None])
        saved = tree.log_likelihood["choices"][1, place, subject] - tree.loo["shift"][subject]
        gaps.append(float(saved) - special.logsumexp(known + choices) + special.logsumexp(known))
    assert np.abs(gaps).max() < 0.2 and abs(np.mean(gaps)) < 0.1


@pytest.mark.slow
def test_it_is_compared_saved_and_reported_like_any_result(extended, plain, tmp_path, browser):
    assert not extended.posterior_fits["rw"].failures
    slope = extended.summary.set_index("quantity").loc["slope"]
    assert 0 < slope["lower"] < 8 < slope["upper"] and extended.effects.empty
    assert extended.posterior["rw"].posterior["ratio"].dims == ("chain", "draw")
    assert "slope" in set(extended.sensitivity["quantity"])
    assert extended.subject_estimates["caution"].str.startswith("The fit used symptoms").all()
    opened_again = hb.load(extended.save(tmp_path / "extended"))
    loo = hb.compare({"plain": plain, "symptoms": opened_again}).loo
    assert loo["result"].tolist() == ["symptoms", "plain"]
    text = opened(browser, tmp_path / "extended" / "report.html").inner_text("body")
    assert "Added in PyMC" in text and "slope ~ Normal(0, 10)" in text and "took their symptoms as known" in text
    with pytest.raises(hb.InputError, match="another extension in PyMC"):
        plain.save(tmp_path / "extended")


@pytest.mark.slow
def test_draws_from_pymc_give_the_loo_that_fit_does_and_must_be_the_models(people, plain, monkeypatch):
    log, symptoms = people
    model = hb.build_model(log, "rw")
    draws = pm.sample(800, tune=400, chains=2, model=model, random_seed=0, progressbar=False, target_accept=0.9)
    # Refit one subject, whatever their Pareto k.
    monkeypatch.setattr("hbelief.inference.loo.subjects.pareto_k_limit", lambda n_draws: -1)
    monkeypatch.setattr("hbelief.inference.loo.subjects.MAX_REFITS", 1)
    monkeypatch.setattr("hbelief.inference.sampler.convergence.MIN_ESS", 100)
    monkeypatch.setattr("hbelief.inference.sampler.convergence.MAX_R_HAT", 1.05)
    loo = hb.from_pymc(model, draws, sampling=QUICK, progress=False).posterior_fits["rw"].loo
    np.testing.assert_allclose(loo["elpd"], plain.posterior_fits["rw"].loo["elpd"], atol=0.25)
    assert loo["refitted"].sum() == 1 and "loo" not in draws

    with model:
        pm.Normal("symptoms", model["alpha_subject"], 1, observed=symptoms)
    for other, given, message in [
        (model, draws, "not this model's"),
        (hb.build_model(log.table.query("context != '3'"), "rw"), draws, "not this model's"),
        (hb.build_model(log.table.query("subject != '3'"), "rw"), draws, "other subjects"),
        (with_symptoms(*people), draws, "lack 'slope'"),
        (model, draws.isel(chain=[0]), "fewer than 2 chains"),
        (model, xr.DataTree.from_dict({"posterior": draws.posterior.to_dataset()}), "not from NUTS"),
        (draws, None, "Pass the PyMC model first"),
    ]:
        with pytest.raises(hb.InputError, match=message):
            hb.from_pymc(other, given, progress=False)


def test_each_term_is_traced_to_its_subject(people):
    with hb.build_model(people[0], "rw", formulas="beta ~ context + (1 | subject)") as model:
        pm.Normal("items", model["beta_subject"][ASKED, None], 1, observed=np.zeros((len(ASKED), 2)))
        pm.Normal("earlier_study", model["alpha"], 0.1, observed=0.3)
    extension = Extension(model)
    point = {own.name: np.ones(own.type.shape) for own in model.free_RVs}
    assert extension.personal == ["items"] and extension.owners([point]).tolist() == ASKED.repeat(2).tolist()


def observing(mean):
    return lambda model: pm.Normal("symptoms", mean(model), 1, observed=np.zeros(N_SUBJECTS))


def replacing(name, by):
    def changed(model):
        graph, memo = pm.model.fgraph.fgraph_from_model(model)
        old = by(memo[model[name]])
        graph.replace_all([old], import_missing=True)
        return pm.model.fgraph.model_from_fgraph(graph)

    return changed


def natural_halved(choices):
    natural = choices.owner.inputs[0].owner.inputs[0]
    return natural, natural.owner.op(*natural.owner.inputs) / 2


UNSOUND = {
    "several subjects": observing(lambda m: pm.Normal("slope") * (m["beta_subject"] - m["beta_subject"].mean())),
    "depends on the choices themselves": observing(lambda m: m["choices"].mean()),
    "potential 'tails' bears on subjects'": lambda m: pm.Potential("tails", -pt.abs(m["z"])),
    "leaves subjects out": lambda m: pm.set_data({"included": np.arange(N_SUBJECTS) > 0}),
    "'beta_mu' is no longer a free variable": lambda m: pm.do(m, {"beta_mu": 1.0}),
    "still observe its `choices`": lambda m: pm.Model(model=None),
    "other choices than its log's": lambda m: pm.observe(m, {"choices": 1 - m.rvs_to_values[m["choices"]].data}),
    "prior of beta_mu was changed": replacing("beta_mu", lambda own: (own.owner.inputs[0], pm.Normal.dist(3))),
    "no longer come from hbelief's hierarchy": replacing("choices", natural_halved),
    "keeps the name 'effect'": lambda m: pm.Normal("effect"),
    "'kind', which is discrete": lambda m: pm.Bernoulli("kind", 0.5),
}


@pytest.mark.parametrize("message", UNSOUND)
def test_what_cannot_be_sound_is_refused_before_any_sampling(people, message):
    with hb.build_model(people[0], "rw") as model:
        changed = UNSOUND[message](model)
    with pytest.raises(hb.InputError, match=message):
        hb.from_pymc(changed if isinstance(changed, pm.Model) else model, progress=False)

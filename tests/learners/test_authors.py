"""The library gives the figures of those who published its learners."""

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.adjusting import Adjustments
from tests.support.field import lead_over_authors, tables_in

INPUTS = np.array(list("1101111011100010000100011111011010100000"), dtype=int)
TRIALS = [4, 14, 27, 39]
# From pyhgf 0.2.12 with update_type="standard": the chance of a 1 on those trials, and the volatility before each.
PYHGF = [
    (
        "hgf", {"kappa": 1, "omega": -3, "omega_volatility": -6},
        [0.56688710783, 0.439617216916, 0.634317958131, 0.304533246687],
        [0.997316187344, 0.995138030425, 0.991578161787, 0.987292006515],
    ),
    (
        "hgf", {"kappa": 1, "omega": -1.5, "omega_volatility": -2},
        [0.637097063236, 0.260902550741, 0.807528041941, 0.163810037641],
        [0.980791649071, 0.971072071012, 0.946888160589, 0.951853354141],
    ),
    (
        "hgf", {"kappa": 1.4, "omega": -2.5, "omega_volatility": -2},
        [0.60591156631, 0.341381226013, 0.735844633481, 0.218344332093],
        [0.988588169719, 0.991863910099, 0.966630021528, 0.947697176646],
    ),
    (
        "hgf-ibrb", {"kappa": 1, "omega": -2, "omega_volatility": -4},
        [0.66553640747, 0.325289819983, 0.749773653052, 0.21185261864],
        [0.98368804955, 0.983512231671, 0.972298337991, 0.96543840039],
    ),
    ("hgf-2", {"omega": -1}, [0.610958613049, 0.320637360413, 0.752653423617, 0.211319414137], [1, 1, 1, 1]),
]  # fmt: skip


@pytest.fixture
def field(public):
    """A data set's trials, and its authors' fits."""
    return lambda name: tables_in(public / "field", name)


def at(fits, learner, log):
    return Likelihood(learner, log.lanes).value(fits[learner.parameter_names].to_numpy(float).T[None])[0]


def assert_gives(fits, name, log):
    np.testing.assert_allclose(at(fits, hb.get_learner(name), log), fits["log_likelihood"], rtol=0, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "parameters", "chances", "volatilities"), PYHGF)
def test_the_gaussian_filter_is_pyhgfs(name, parameters, chances, volatilities):
    responses, learner = np.arange(len(INPUTS)) // 3 % 2, hb.get_learner(name)
    log = hb.read_log(pd.DataFrame({"subjID": 1, "trialNum": range(len(INPUTS)), "u": INPUTS, "y": responses}))
    trace = Likelihood(learner, log.lanes).trace(np.array([*parameters.values(), 1.0])[None, :, None])
    place = log.option_labels[0].tolist().index("1")
    np.testing.assert_allclose(trace.probabilities[0, TRIALS, place], chances, rtol=0, atol=1e-10)
    np.testing.assert_allclose(trace.states["volatility"][0, TRIALS], volatilities, rtol=0, atol=1e-10)


def test_hbayesdms_filter_on_its_own_example(public):
    file = public / "field" / "hbayesdm" / "hgf_ibrb_single_exampleData.txt"
    fit = pd.DataFrame([{"kappa": 1, "omega": -3, "omega_volatility": -6, "beta": 1}])
    assert_gives(fit.assign(log_likelihood=-150.812779), "hgf-ibrb", hb.read_log(file))
    later = hb.read_log(file, score_where="trialnum > 1")
    assert_gives(fit.assign(log_likelihood=-149.800023), "hgf-ibrb-lagged", later)


def test_two_step(field):
    trials, fits = field("two-step")
    log = hb.read_log(trials, columns={"choice": "choice1", "context": "none", "left": "left1"})
    assert fits["model"].nunique() == 12 and len(log.subjects) == 197
    for model, theirs in fits.rename(columns={"lambda": "eligibility"}).groupby("model"):
        assert_gives(theirs, "two-step-side" if "side" in model else "two-step", log)


@pytest.mark.parametrize("model", ["no-bias", "classic", "wm-bias", "shared-bias", "habit", "free-r0"])
def test_rlwm(field, model):
    trials, fits = field("rlwm")
    log = hb.read_log(trials[trials["rt"] > 0.15], columns={"context": "stimulus"})
    theirs = fits[fits["model"] == model].rename(columns={"epsilon": "lapse"})
    assert len(theirs) == 79 and log.lanes.scored.sum() == 52_911
    assert_gives(theirs, f"rlwm-{model}".removesuffix("-no-bias"), log)


def test_range(field):
    trials, fits = field("range")
    assert len(fits) == 200
    assert_gives(fits, "range", hb.read_log(trials, score_where="phase == 'learning'"))
    assert at(fits, hb.get_learner("range"), hb.read_log(trials, score_where="phase == 'transfer'")).sum() == (
        pytest.approx(-15409.517, abs=1e-3)
    )


def test_relative_coding(field):
    trials, fits = field("llm-relative")
    fits = fits.rename(columns={"first_bias": "side_bias"}).set_index(["task", "llm", "prompt"]).sort_index()
    adjustments, gaps = Adjustments({"side_repeat": 0}, {"beta": "phase"}), []
    for cell, runs in trials.groupby(["task", "llm", "prompt"]):
        outcomes = runs.filter(regex="^(reward|forgone)")
        log = hb.read_log(
            runs.dropna(axis=1, how="all"), outcome_range=(outcomes.min(axis=None), outcomes.max(axis=None))
        )
        learner, theirs = adjustments.applied(hb.get_learner("relative+confirmation+side"), log.lanes), fits.loc[cell]
        points = theirs[learner.parameter_names].to_numpy()[:, :, None].repeat(len(log.subjects), axis=2)
        gaps += list(Likelihood(learner, log.lanes).value(points).sum(axis=1) - theirs["log_likelihood"])
    assert len(gaps) == 320 and np.abs(gaps).max() < 1e-6


@pytest.mark.parametrize(
    ("name", "model", "where"),
    [
        ("two-step", "hybrid+stimulus+side", "subject <= 8"),
        ("rlwm", "habit", "subject <= 3"),
        ("range", None, "subject <= 8"),
        ("llm-relative", "relative+asymmetry+two-betas", "task == 2 and prompt == 'standard'"),
    ],
)
def test_our_map_is_at_least_as_good_under_their_priors(public, name, model, where):
    """Some are equal, so the two score the same thing."""
    lead = lead_over_authors(public / "field", name, model, where)
    assert len(lead) >= 3 and abs(lead.min()) < 1e-3

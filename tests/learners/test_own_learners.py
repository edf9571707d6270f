from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.step import step_of
from tests.conftest import PEARCE_HALL
from tests.support.studies import awkward, study

ALPHA = hb.Parameter("alpha", "unit")


def delta(state, trial, p):
    return {"value": state["value"] + p["alpha"] * (trial.outcome - state["value"])}


def learner(learn=delta, parameters=(ALPHA, hb.BETA), **parts):
    return hb.Learner("mine", parameters, learn, **parts)


@pytest.mark.slow
def test_a_learner_from_a_file_gets_all_that_a_built_in_gets(optimists, tmp_path):
    hb.fit(optimists, ["asymmetric", PEARCE_HALL], out=tmp_path, progress=False)
    result = hb.load(tmp_path)
    assert [learner.engine for learner in result.learners] == ["kernel", "kernel"]
    assert result.comparison["learner"].tolist() == ["asymmetric", "pearce-hall"]
    assert result.comparison.notna().all().all()
    assert result.summary.query("learner == 'pearce-hall'")["quantity"].tolist() == ["kappa", "eta", "beta"]
    assert result.trials.query("learner == 'pearce-hall'")["associability_chosen"].between(0, 1).all()


@pytest.mark.slow
def test_every_part_of_the_contract_reaches_the_kernel(interpreted):
    """A fitted start, states that feed each other, a trace, and a parameter that only the start uses."""
    everything = hb.Learner(
        "everything",
        [
            ALPHA,
            hb.Parameter("first", "unit"),
            hb.Parameter("decay", "positive"),
            hb.Parameter("phi", "real"),
            hb.BETA,
        ],
        start=lambda initial, p: {"value": initial * p["first"], "count": 1, "trace": 0, "echo": 0},
        learn=lambda s, t, p: {
            "value": s["value"] + p["alpha"] * s["count"] ** -p["decay"] * pt.tanh(t.outcome - t.zero - s["value"]),
            "count": s["count"] + 1,
        },
        after_trial=lambda s, t, p: {
            "trace": s["echo"],
            "echo": s["value"] * (t.chosen & ~t.forced) - t.offered,
        },
        logit=lambda s, p: p["beta"] * s["value"] + p["phi"] * s["trace"],
    )
    rng = np.random.default_rng(0)
    frame = awkward(rng, 3, [60, 40])[0]
    lanes = hb.read_log(frame.assign(reward=frame["reward"] * 3 - 1), initial_value=0.2).lanes
    points = rng.uniform(0.1, 0.9, (2, 5, 2))
    kernel, scan = (Likelihood(everything, lanes, engine) for engine in ("kernel", "scan"))
    assert kernel.engine == "kernel"
    for ours, theirs in zip(kernel.value_and_gradient(points), scan.value_and_gradient(points), strict=True):
        assert np.abs(theirs).min() > 1e-4
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)


@pytest.mark.slow
def test_a_step_that_cannot_be_lowered_runs_as_the_scan(optimists, interpreted):
    roundabout = learner(logit=lambda s, p: p["beta"] * pt.arcsinh(pt.sinh(s["value"])))
    few = optimists.query("subject in ['s1', 's2'] and trial <= 12")
    result = hb.fit(few, [roundabout], method="map", progress=False)
    assert result.learners[0].engine == "scan"
    assert "ran as a scan" in result.notes[0]
    expected = hb.fit(few, ["rw"], method="map", progress=False).map
    np.testing.assert_allclose(result.map["log_posterior"], expected["log_posterior"], atol=1e-7)


def test_a_root_of_a_state_that_starts_at_zero_has_a_gradient(optimists):
    risky = learner(
        start=lambda initial, p: {"value": initial, "variance": 0},
        learn=lambda s, t, p: (
            delta(s, t, p) | {"variance": s["variance"] + p["alpha"] * ((t.outcome - s["value"]) ** 2 - s["variance"])}
        ),
        logit=lambda s, p: p["beta"] * (s["value"] + pt.sqrt(s["variance"])),
    )
    likelihood, point = Likelihood(risky, hb.read_log(optimists).lanes), np.full((1, 2, 12), 0.4)
    step = np.array([[1e-6], [0]])
    expected = (likelihood.value(point + step) - likelihood.value(point - step)) / 2e-6
    np.testing.assert_allclose(likelihood.value_and_gradient(point)[1][:, 0], expected, rtol=1e-5)


def test_one_model_is_known_in_any_order_but_not_under_other_priors(optimists):
    def fitted(*parameters):
        return len(hb.fit(optimists, ["rw", learner(parameters=parameters)], method="map", progress=False).learners)

    assert (fitted(hb.BETA, ALPHA), fitted(replace(ALPHA, map_prior="Beta(5, 5)"), hb.BETA)) == (1, 2)


def test_the_fingerprint_follows_the_expressions():
    def scaled(factor):
        return step_of(learner(logit=lambda s, p: factor * p["beta"] * s["value"])).definition

    assert scaled(1.1) == scaled(1.1) != scaled(1.1 + 1e-12)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"learn": lambda s, t, p: {"value": 1 if t.outcome > 0 else 0}}, "pt.switch"),
        ({"learn": lambda s, t, p: {"value": 1 if t.chosen else 0}}, "pt.switch"),
        ({"learn": lambda s, t, p: {"value": p["alhpa"]}}, "'alhpa', which is neither"),
        ({"learn": lambda s, t, p: {"valeu": s["value"]}}, "'valeu', which `start` does not"),
        ({"learn": lambda s, t, p: s["value"]}, "must return a dict"),
        ({"logit": lambda s, p: pt.ones(2) * s["value"]}, "array"),
        ({"logit": lambda s, p: pt.dscalar("stray")}, "stray"),
        ({"logit": lambda s, p: pt.log(s["value"] - p["alpha"])}, "no finite likelihood or gradient at alpha="),
        ({"parameters": [ALPHA, ALPHA]}, "differ from each other"),
        ({"parameters": [hb.Parameter("bic", "unit")]}, "cannot use the name 'bic'"),
        ({"parameters": ["alpha"]}, "hbelief.Parameter"),
        ({"contrasts": [hb.Contrast("asymmetry", "alpha", "beta")]}, "support 'unit'"),
    ],
)
def test_a_faulty_learner_is_explained(optimists, parts, message):
    with pytest.raises(hb.InputError, match=message):
        hb.fit(optimists, [learner(**parts)], method="map", progress=False)


@pytest.mark.parametrize("across", [pt.mean, pt.sum, pt.max, pt.std, pt.special.softmax, lambda value: value.size])
def test_a_reduction_that_seems_to_reach_the_other_options_is_refused(optimists, across):
    with pytest.raises(hb.InputError, match="describe one option"):
        hb.build_model(optimists, learner(logit=lambda s, p: p["beta"] * (s["value"] - across(s["value"]))))


def double_update(state, trial, p):
    return {"value": state["value"] + ~trial.chosen * p["alpha"] * (1 - trial.outcome - state["value"])}


@pytest.mark.parametrize(
    "use",
    [
        lambda mine, log: hb.fit(log, [mine], method="map", progress=False),
        lambda mine, log: hb.build_model(log, mine),
        lambda mine, log: hb.run("partial", hb.LearnerAgent(mine, alpha=0.3, beta=5), subjects=2, progress=False),
        lambda mine, log: hb.normative.sweep(mine, {"alpha": 0.3, "beta": 5}, task="partial", runs=40, workers=1),
    ],
)
def test_reading_an_outcome_that_was_not_shown_is_refused(optimists, use):
    with pytest.raises(hb.InputError, match=r"reads trial\.outcome for an option that was not chosen"):
        use(learner(after_trial=double_update), optimists)


def test_an_outcome_may_be_read_after_the_trial_wherever_the_log_shows_it(optimists):
    def last_outcome(state, trial, p):
        return {"value": pt.switch(trial.chosen, trial.outcome, state["value"])}

    hb.build_model(study(n_subjects=2, forgone=True), learner(after_trial=double_update))
    hb.build_model(optimists, learner(after_trial=last_outcome))
    with pytest.raises(hb.InputError, match="a choice without feedback"):
        hidden = optimists.assign(reward=optimists["reward"].mask(optimists["trial"] == 5))
        hb.build_model(hidden, learner(after_trial=last_outcome))


def test_a_name_cannot_leave_the_folder():
    with pytest.raises(hb.InputError, match="cannot be called"):
        replace(learner(), name="../mine")


@pytest.mark.parametrize(
    ("wanted", "source", "message"),
    [
        ("asymetric", None, "Use one of 'rw', 'asymmetric'"),
        ("mine.py:x", None, "does not exist"),
        ("mine.py:x", "1 / 0", "ZeroDivisionError"),
        ("mine.py", "import hbelief as hb\nother = hb.get_learner('rw')", "NAME with one of 'other'"),
        ("rw,RW", None, "named twice"),
    ],
)
def test_a_learner_that_cannot_be_found_is_explained(optimists, tmp_path, monkeypatch, wanted, source, message):
    monkeypatch.chdir(tmp_path)
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(hb.InputError, match=message):
        hb.fit(optimists, wanted)

"""Every learner, built-in or not, must pass these."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.simulate import Luck, Player
from hbelief.learners.lookup import BUILT_IN
from hbelief.logs.lanes import Lanes
from tests.conftest import PEARCE_HALL
from tests.support import reference
from tests.support.studies import awkward, rows_by_subject

WITH_ADD_ONS = ["confirmatory+habit+v0+decay", "rw+lapse+sticky", f"{PEARCE_HALL}+forget+trace+v0+decay"]
LEARNERS = [*BUILT_IN.values(), *map(hb.get_learner, [PEARCE_HALL, *WITH_ADD_ONS])]
every_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)
pytestmark = pytest.mark.usefixtures("interpreted")


def as_written(frame):
    return hb.read_log(frame, outcome_range=(0, 1), initial_value=0.5)


def assert_all_agree(learner, frame, log, options, rng, beta, engines=("kernel", "scan")):
    point = rng.uniform(0.001, 0.999, (1, len(learner.parameters), len(log.subjects)))
    point[:, [name == "beta" for name in learner.parameter_names]] = beta
    for place, parameter in enumerate(learner.parameters):
        point[:, place] = np.interp(point[:, place], (0, 1), parameter.usual) if parameter.usual else point[:, place]
    subjects = [
        (learner.name, dict(zip(learner.parameter_names, values, strict=True)), rows, options)
        for values, rows in zip(point[0].T, rows_by_subject(frame), strict=True)
    ]
    value = [reference.log_likelihood(*subject) for subject in subjects]
    gradient = np.transpose([reference.gradient(*subject) for subject in subjects]).reshape(point[0].shape)
    for engine in engines:
        likelihood = Likelihood(learner, log.lanes, engine)
        assert likelihood.engine == engine
        found = likelihood.value_and_gradient(point)
        np.testing.assert_allclose(found[0][0], value, rtol=1e-8, atol=1e-8)
        np.testing.assert_allclose(found[1][0], gradient, rtol=1e-8, atol=1e-8)


@every_learner
def test_the_kernel_agrees_with_numpy(learner):
    rng = np.random.default_rng(0)
    frame, options = awkward(rng, 2, [25, 0, 3, 40], continuous=True)
    assert_all_agree(learner, frame, as_written(frame), options, rng, beta=4.0, engines=["kernel"])


@pytest.mark.slow
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32),
    n_options=st.sampled_from([2, 3, 5]),
    lengths=st.lists(st.integers(0, 30), min_size=1, max_size=5),
    continuous=st.booleans(),
    beta=st.sampled_from([0.0, 1e-9, 1e3, 1e6]) | st.floats(0.1, 30),
)
def test_kernel_scan_and_numpy_agree(seed, n_options, lengths, continuous, beta):
    rng = np.random.default_rng(seed)
    frame, options = awkward(rng, n_options, lengths, continuous)
    log = as_written(frame)
    for learner in LEARNERS:
        assert_all_agree(learner, frame, log, options, rng, beta)


@pytest.mark.slow
@every_learner
def test_they_agree_on_a_lane_of_5000_trials(learner):
    rng = np.random.default_rng(1)
    frame, options = awkward(rng, 3, [5000, 1000], continuous=True)
    assert_all_agree(learner, frame, as_written(frame), options, rng, beta=[0.01, 1e4])


@pytest.mark.slow
@every_learner
def test_traces_agree_and_add_up_to_the_likelihood(learner):
    rng = np.random.default_rng(2)
    lanes = hb.read_log(awkward(rng, 2, [25, 3, 40])[0]).lanes
    points = rng.uniform(0.05, 0.95, (2, len(learner.parameters), 3))
    kernel = Likelihood(learner, lanes)
    trace = kernel.trace(points)
    by_scan = Likelihood(learner, lanes, "scan").trace(points)
    for ours, theirs in zip(*([*found[:2], *found.states.values()] for found in (trace, by_scan)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    sums = [np.bincount(lanes.trial_subject, at_point) for at_point in trace.log_probability]
    np.testing.assert_allclose(sums, kernel.value(points), atol=1e-10)


@pytest.mark.parametrize(
    "learner", [learner for learner in LEARNERS if learner.parameters], ids=lambda learner: learner.name
)
def test_simulated_choices_follow_the_likelihood(learner):
    """The gradient of the log-likelihood averages 0 at the true parameters, and only there."""
    rng, (n_trials, n_lanes) = np.random.default_rng(3), (20, 3000)
    size = n_trials * n_lanes
    payoffs, forced = (rng.random((size, 2)) < [0.3, 0.6]).astype(float), rng.random(size) < 0.3
    chosen = np.eye(2, dtype=bool)[rng.integers(2, size=size)]
    shown = chosen | (rng.random((size, 1)) < 0.5)
    schedule = Lanes(
        np.full(n_lanes, n_trials), np.arange(n_lanes), chosen, chosen | True, shown, payoffs, forced, ~forced
    )
    rates = iter([0.5, 0.15, 0.3, 0.6, 0.2])
    usual = {"unit": lambda: next(rates), "positive": lambda: 5.0, "real": lambda: 1.0}
    truth = np.array([[usual[parameter.support]()] * n_lanes for parameter in learner.parameters])
    lanes = Player(learner, schedule).play(truth, payoffs, Luck(rng.gumbel(size=(size, 2)), rng.random(size)))
    assert (lanes.chosen == chosen)[forced].all()

    gradient = Likelihood(learner, lanes).value_and_gradient(np.array([truth, truth * 0.8]))[1]
    at_truth, elsewhere = np.abs(gradient.mean(axis=2)) / gradient.std(axis=2) * np.sqrt(n_lanes)
    assert at_truth.max() < 4 < elsewhere.max()

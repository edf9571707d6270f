"""Each capability of the contract gives the same in the kernel, in the scan and in plain Python, and can play."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import hbelief as hb
from hbelief.engine import gradients
from hbelief.engine.compiling import cache_key
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.simulate import Luck, Player
from hbelief.learners.adjusting import Adjustments
from tests.support import capabilities, own_learners
from tests.support.capabilities import CASES, Row, read, rich_log, value_and_gradient
from tests.support.studies import rows_by_subject

pytestmark = pytest.mark.usefixtures("interpreted")
TWO_STEP, GO_NOGO = map(hb.get_learner, (own_learners.TWO_STEP, own_learners.GO_NOGO))


def points_for(learner, n_subjects, rng):
    return np.array([[parameter.natural(rng.uniform(-1.5, 1.5, n_subjects)) for parameter in learner.parameters]])


def assert_all_agree(learner, plain, log, subjects, rng):
    point = points_for(learner, len(subjects), rng)
    values, slopes = zip(
        *(
            value_and_gradient(plain, dict(zip(learner.parameter_names, own, strict=True)), rows)
            for own, rows in zip(point[0].T, subjects, strict=True)
        ),
        strict=True,
    )
    assert np.abs(slopes).max(axis=0).min() > 1e-4
    traces = []
    for engine in ("kernel", "scan"):
        likelihood = Likelihood(learner, log.lanes, engine)
        assert likelihood.engine == engine
        value, gradient = likelihood.value_and_gradient(point)
        np.testing.assert_allclose(value[0], values, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(gradient[0].T, slopes, rtol=1e-8, atol=1e-8)
        traces.append(likelihood.trace(point))
        np.testing.assert_allclose(
            np.bincount(log.lanes.trial_subject, traces[-1].log_probability[0]), values, atol=1e-9
        )
    by_kernel, by_scan = (
        [trace.probabilities, *trace.later_choices.values(), *trace.states.values()] for trace in traces
    )
    for ours, theirs in zip(by_kernel, by_scan, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(traces[0].probabilities.sum(axis=2), 1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", CASES)
def test_kernel_scan_and_plain_python_agree_on_ragged_logs(name, seed):
    (learner, plain, two_options), rng = CASES[name], np.random.default_rng(seed)
    frame, options = rich_log(rng, 2 if two_options or seed == 0 else 3, rng.integers(1, 60, 9))
    subjects = [[Row(cells, options) for cells in rows] for rows in rows_by_subject(frame)]
    assert_all_agree(learner, plain, read(frame), subjects, rng)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "plain", "make"),
    [
        (TWO_STEP, capabilities.two_step, capabilities.two_step_log),
        (GO_NOGO, capabilities.go_nogo, capabilities.go_nogo_log),
    ],
    ids=["two-step", "go-nogo"],
)
def test_the_examples_agree_too(learner, plain, make):
    rng = np.random.default_rng(4)
    frame = make(rng, [40, 7, 90, 23])
    # Outcomes that are drawn at random, whatever is chosen, cannot show that -1 is no code.
    assert_all_agree(learner, plain, hb.read_log(frame, real_outcome=-1), rows_by_subject(frame), rng)


@pytest.mark.slow
def test_a_parameter_may_differ_by_phase_or_be_fixed_while_the_state_carries_over():
    def plain(p, rows):
        q = capabilities.table(0.5)
        for row in (row for row in rows if row.choice):
            beta = {"early": p["beta_early"], "late": 0.7 * (capabilities.HIGH - capabilities.LOW)}[row.phase]
            yield capabilities.scored(row, lambda o, row=row, beta=beta: beta * q[row.lane, o])
            for o, x in row.shown.items():
                q[row.lane, o] += p[f"alpha_{row.phase}"] * (x - q[row.lane, o])

    rng = np.random.default_rng(5)
    frame, options = rich_log(rng, 3, [30, 12, 45])
    log, adjustments = read(frame), Adjustments({"beta_late": 0.7}, {"alpha": "phase", "beta": "Phase"})
    subjects = [[Row(cells, options) for cells in rows] for rows in rows_by_subject(frame)]
    assert_all_agree(adjustments.applied(hb.get_learner("rw"), log.lanes), plain, log, subjects, rng)


@pytest.mark.slow
@pytest.mark.parametrize("most_derivatives", [0, np.inf], ids=["reverse", "forward"])
def test_either_mode_of_differentiation_is_right(monkeypatch, most_derivatives):
    monkeypatch.setattr(gradients, "MOST_DERIVATIVES", most_derivatives)
    monkeypatch.setattr(
        "hbelief.engine.kernel.cache_key", lambda *parts: f"{hash(most_derivatives)}{cache_key(*parts)}"
    )
    rng = np.random.default_rng(6)
    frame, options = rich_log(rng, 3, [50, 3, 20])
    subjects = [[Row(cells, options) for cells in rows] for rows in rows_by_subject(frame)]
    for learner, plain, _ in (CASES["across-options"], CASES["working-memory"]):
        assert_all_agree(replace(learner), plain, read(frame), subjects, rng)


def test_a_branch_that_is_not_taken_may_have_no_value():
    def utility(state, trial, p):
        raw = trial.raw_outcome
        felt = pt.switch(raw >= 0, raw ** p["power"], -p["loss"] * (-raw) ** p["power"])
        return {"worth": state["worth"] + p["alpha"] * (felt - state["worth"])}

    learner, rng = CASES["raw-outcomes"][0], np.random.default_rng(6)
    lanes, point = read(rich_log(rng, 3, [50, 3, 20])[0]).lanes, points_for(learner, 3, rng)
    expected = Likelihood(learner, lanes).value_and_gradient(point)
    for ours, theirs in zip(
        Likelihood(replace(learner, learn=utility), lanes).value_and_gradient(point), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)


def test_a_parameter_may_shut_a_branch_in_which_it_has_no_value():
    def logit(state, p):
        return state["value"] * p["beta"] + pt.switch(p["x"] > 0, state["value"] * pt.log(p["x"]), 0.0)

    rw, lanes = hb.get_learner("rw"), read(rich_log(np.random.default_rng(6), 3, [50, 3, 20])[0]).lanes
    mine = replace(rw, parameters=[*rw.parameters, hb.Parameter("x", "real")], logit=logit)
    point = np.repeat([[[0.3], [4.0], [-1.0]]], 3, axis=2)
    gradient = Likelihood(mine, lanes).value_and_gradient(point)[1]
    np.testing.assert_allclose(gradient[:, :2], Likelihood(rw, lanes).value_and_gradient(point[:, :2])[1])
    assert (gradient[:, 2] == 0).all()


def test_the_two_step_example_gives_its_authors_log_likelihoods(public):
    trials = pd.read_csv(public / "field" / "two-step.csv.gz")
    log = hb.read_log(trials, columns={"choice": "choice1", "context": "none"})
    likelihood = Likelihood(TWO_STEP, log.lanes)
    fits = pd.read_csv(public / "field" / "two-step-fits.csv").rename(columns={"lambda": "eligibility"})
    assert fits["model"].nunique() == 12 and len(log.subjects) == 197
    for _, theirs in fits.groupby("model"):
        ours = likelihood.value(theirs[TWO_STEP.parameter_names].to_numpy().T[None])[0]
        np.testing.assert_allclose(ours, theirs["log_likelihood"], rtol=0, atol=1e-6)


def assert_follows_the_likelihood(learner, lanes, truth):
    """The gradient of the log-likelihood averages 0 at the true parameters, and only there."""
    elsewhere = np.array(
        [parameter.natural(parameter.link(own) + 1) for parameter, own in zip(learner.parameters, truth, strict=True)]
    )
    gradient = Likelihood(learner, lanes).value_and_gradient(np.array([truth, elsewhere]))[1]
    at_truth, away = np.abs(gradient.mean(axis=2)) / gradient.std(axis=2) * np.sqrt(lanes.n_subjects)
    assert at_truth.max() < 4 < away.max()


def luck_for(lanes, rng):
    return Luck(rng.gumbel(size=lanes.chosen.shape), rng.random(len(lanes.chosen)))


@pytest.fixture(scope="module")
def many():
    frame, _ = rich_log(np.random.default_rng(7), 2, [60] * 20)
    return read(frame.assign(reward=frame["reward"].fillna(1.0))).lanes.take(np.arange(3000) % 20)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name != "epsilon-greedy"])
def test_play_follows_the_likelihood_on_both_engines(name, many):
    learner, rng = CASES[name][0], np.random.default_rng(8)
    truth = points_for(learner, 1, rng)[0].repeat(many.n_subjects, axis=1)
    payoffs, luck = rng.random(many.chosen.shape) * [0.6, 1], luck_for(many, rng)
    played = Player(learner, many).play(truth[:, many.subject], payoffs, luck)
    assert_follows_the_likelihood(learner, played, truth)
    few = many.take(np.arange(5))
    some = slice(len(few.chosen))
    by_scan = Player(learner, few, "scan").play(
        truth[:, few.subject], payoffs[some], Luck(*(own[some] for own in luck))
    )
    assert (by_scan.chosen == played.chosen[some]).all()


def test_every_stage_can_be_drawn_one_step_ahead():
    rng = np.random.default_rng(9)
    lanes = hb.read_log(capabilities.two_step_log(rng, [50] * 10), columns={"context": "none"}).lanes.take(
        np.arange(2000) % 10
    )
    truth = points_for(TWO_STEP, 1, rng)[0].repeat(lanes.n_subjects, axis=1)
    redrawn = Player(TWO_STEP, lanes).redraw(truth[:, lanes.subject], [luck_for(lanes, rng) for _ in range(2)])
    assert list(redrawn.redrawn) == ["choice", "choice2"]
    assert_follows_the_likelihood(TWO_STEP, redrawn, truth)


def test_epsilon_greedy_plays_exactly(many):
    learner, rng = CASES["epsilon-greedy"][0], np.random.default_rng(10)
    values = np.array([[0.001], [0.3]]).repeat(many.n_subjects, axis=1)
    played = Player(learner, many).play(values[:, many.subject], rng.random(many.chosen.shape), luck_for(many, rng))
    value = Likelihood(learner, played).trace(values[None]).states["value"][0]
    clear = played.free & (value[:, 0] != value[:, 1])
    # Values differ by about a thousandth, where the softmax that stands in for a fit would be near chance.
    assert (played.chosen.argmax(axis=1) == value.argmax(axis=1))[clear].mean() == pytest.approx(0.85, abs=0.005)

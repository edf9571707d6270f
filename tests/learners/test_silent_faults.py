"""Combinations of the contract's parts that could give a wrong number without a word."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import hbelief as hb
from hbelief.checks.replay.replay import replay_of
from hbelief.engine.likelihood import Likelihood
from tests.support import capabilities
from tests.support.capabilities import ALPHA
from tests.support.own_learners import GO_NOGO, QUICK, TWO_STEP, learner, reading
from tests.support.studies import study

RAW_PARAMETERS = [ALPHA, hb.Parameter("beta", "positive")]


def from_zero(initial_value, parameters):
    return {"value": 0}


def learning_from(outcome, **parts):
    return learner(learn=lambda s, t, p: {"value": s["value"] + p["alpha"] * (outcome(t) - s["value"])}, **parts)


RAW = learning_from(lambda trial: trial.raw_outcome, parameters=RAW_PARAMETERS, start=from_zero)


class Unnormalised(hb.Rule):
    def __init__(self, logit):
        self.logit = logit

    def probability(self, trial):
        return pt.sigmoid(self.logit)


@pytest.fixture(scope="module")
def table():
    frame, rng = study(n_subjects=6), np.random.default_rng(0)
    return frame.assign(
        gain=frame["reward"], stimulus=rng.integers(3, size=len(frame)), left=rng.choice(["A", "B"], len(frame))
    )


def log_likelihood(mine, frame, **values):
    lanes = hb.read_log(frame, blocks_reset=True).lanes
    point = np.array([[[values[name]] * lanes.n_subjects for name in mine.parameter_names]], dtype=float)
    return Likelihood(mine, lanes).value(point).sum()


@pytest.mark.parametrize(
    ("mine", "options", "message"),
    [
        (learner(choice=lambda s, t, p: Unnormalised(p["beta"] * s["value"])), {}, "add up to"),
        (
            learner(choice=lambda s, t, p: hb.Mixture(s["value"], hb.Softmax(p["beta"] * s["value"]), hb.Softmax(0.0))),
            {},
            "add up to",
        ),
        (reading(lambda trial: trial.equals("choice", "A") * trial.is_option("A")), {}, "not known until"),
        (learner(logit=lambda s, p: p["beta"] * s["value"].flatten().mean()), {}, "of a single number"),
        (learner(logit=lambda s, p: p["beta"] * pt.atleast_1d(s["value"]).max()), {}, "of a single number"),
        ("rw", {"vary": {"beta": "choice"}}, "not known until"),
        ("rw", {"vary": {"beta": "reward"}}, "not known until"),
        (learning_from(lambda trial: trial["gain"], start=from_zero), {}, "already per unit of reward"),
        (learning_from(lambda trial: trial.raw_outcome, parameters=RAW_PARAMETERS), {}, "starts from `initial_value`"),
        ("rw", {"fix": {"beta": 5}, "formulas": "beta ~ context"}, "that --fix holds"),
    ],
)
def test_these_are_refused(table, mine, options, message):
    with pytest.raises(hb.InputError, match=message):
        hb.fit(table, mine, **options, **QUICK)


@pytest.mark.parametrize("add_on", ["fictive", "risk", "forget-to"])
def test_add_ons_on_the_outcomes_scale_refuse_a_learner_in_the_logs_units(add_on):
    with pytest.raises(hb.InputError, match="learns in the log's units"):
        hb.get_learner(RAW, add_on)


@pytest.mark.parametrize("add_on", ["forget", "decay"])
def test_add_ons_refuse_the_states_of_a_later_choice(add_on):
    with pytest.raises(hb.InputError, match="'second_value' for a later one"):
        hb.get_learner(TWO_STEP, add_on)


def test_values_learned_from_a_column_keep_its_units(table):
    points = table.assign(reward=table["reward"] * 100, gain=table["reward"] * 100)
    mine = learning_from(lambda trial: trial["gain"], parameters=RAW_PARAMETERS, start=from_zero)
    by_column, by_outcome = (hb.fit(points, own, fix={"beta": 0.05}, **QUICK).trials for own in (mine, RAW))
    assert by_column["value_chosen"].between(0, 100).all()
    pd.testing.assert_frame_equal(by_column, by_outcome, atol=1e-4)


def test_outcomes_are_not_pooled_over_a_column_that_the_learner_reads():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"subject": np.arange(600) // 100, "cue": rng.integers(2, size=600)})
    frame["choice"] = rng.integers(2, size=600)
    frame["reward"] = 1 * (rng.random(600) < np.where(frame["choice"] == frame["cue"], 0.8, 0.2))
    replay = replay_of(hb.read_log(frame, columns={"context": "none"}))
    assert replay.suited_to([hb.get_learner("rw")]).source == "observed"
    assert "may depend on 'cue'" in replay.suited_to([hb.get_learner(GO_NOGO)]).description


def test_a_rate_that_varies_with_the_outcome_is_replayed_one_step_ahead(table):
    result = hb.fit(table.assign(**{f"payoff_{o}": table["gain"] for o in "AB"}), "rw", vary={"alpha": "gain"}, **QUICK)
    assert set(result.behaviour["predictions"]["source"]) == {"one step"}


def test_a_change_at_every_key_stays_within_its_context_whatever_else_the_learner_keeps(table):
    fading = learner(
        start=lambda first, p: {"value": hb.State(first, by="stimulus")},
        after_trial=lambda s, t, p: {"value": lambda value, is_current: value + 0.2 * (0.5 - value)},
    )
    expected = 0
    for _, rows in table.groupby(["subject", "context"]):
        values = np.full((3, 2), 0.5)
        for stimulus, choice, reward in zip(rows["stimulus"], 1 * (rows["choice"] == "B"), rows["reward"], strict=True):
            expected += 8 * values[stimulus, choice] - np.logaddexp(*(8 * values[stimulus]))
            values[stimulus, choice] += 0.6 * (reward - values[stimulus, choice])
            values += 0.2 * (0.5 - values)
    for mine in (fading, hb.get_learner(fading, "side")):
        assert log_likelihood(mine, table, alpha=0.6, beta=8, side_bias=0, side_repeat=0) == pytest.approx(expected)


def test_blocks_saved_in_another_order_than_their_numbers_stop_a_state_that_outlives_them(table, tmp_path):
    lasting = learner(start=lambda first, p: {"value": hb.State(first, lasts="subject", by="context")})
    third = (table["trial"] - 1) // 20
    in_order = table.assign(block=third + 1, trial=table["trial"] - 20 * third, offered="A|B")
    whole = log_likelihood(hb.get_learner("rw"), table, alpha=0.3, beta=5)
    assert log_likelihood(lasting, in_order, alpha=0.3, beta=5) == pytest.approx(whole)
    shuffled = in_order.assign(block=in_order["block"].replace({2: 3, 3: 2}))
    hb.read_log(shuffled, blocks_reset=True).write(tmp_path / "clean.csv")
    for log in (shuffled, tmp_path / "clean.csv"):
        with pytest.raises(hb.InputError, match="order of the blocks"):
            log_likelihood(lasting, log, alpha=0.3, beta=5)


def test_a_later_stages_state_is_tabled_by_that_stages_choice():
    log = hb.read_log(capabilities.two_step_log(np.random.default_rng(0), [40] * 2), columns={"context": "none"})
    trials = hb.fit(log, TWO_STEP, fix={"beta": 3}, **QUICK).trials.dropna(subset="p_choice2")
    gap = trials["second_value_chosen"] - trials["second_value_unchosen"]
    assert gap.abs().max() > 0 and (1 / (1 + np.exp(-3 * gap))).tolist() == pytest.approx(trials["p_choice2"].tolist())


def test_the_prediction_error_under_relative_coding_is_what_moves_the_value(table):
    fixed = {"relative_weight": 1, "context_rate": 0.3, "alpha": 0.5}
    trials = hb.fit(table, "rw+relative", fix=fixed, **QUICK).trials
    moved = -trials.groupby(["subject", "context"])["value[A]"].diff(-1)
    rows = (trials["choice"] == "A") & moved.notna()
    assert moved[rows].tolist() == pytest.approx((0.5 * trials["prediction_error"][rows]).tolist())


def test_a_miss_needs_no_side(table):
    missed = table["trial"] == 7
    frame = table.assign(**{name: table[name].mask(missed) for name in ("choice", "reward", "left")})
    values = {"alpha": 0.3, "beta": 5, "side_bias": 1, "side_repeat": 1}
    found = [
        log_likelihood(hb.get_learner(learner(learns_on_misses=learns), "side"), frame, **values)
        for learns in (False, True)
    ]
    assert found[0] == pytest.approx(found[1])


@pytest.mark.slow
def test_a_rival_whose_parameter_is_fixed_is_not_ruled_out():
    frame = study(n_subjects=20, n_trials=400)
    free, fixed = (hb.fit(frame, fix=fix, **QUICK).verdict for fix in ({}, {"trace_weight": 0}))
    assert (free.asymmetry, fixed.asymmetry) == (1, 0) and "--fix keeps perseveration from" in str(fixed)


def test_recover_takes_a_population_for_the_parameters_that_it_fits(table):
    result = hb.fit(table.assign(half=(table["trial"] > 30) + 1), "rw", vary={"beta": "half"}, **QUICK)
    with pytest.raises(hb.InputError, match=r"names 'beta', but these learners have .*'beta_1'"):
        hb.recover(result, population={"beta": (50, 1)}, replicates=1, workers=1, **QUICK)

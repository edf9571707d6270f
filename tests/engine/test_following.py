"""Free play where a choice leads to more than an outcome."""

import numpy as np
import pytest

import hbelief as hb
from hbelief.checks.replay.as_logs import resized
from hbelief.checks.replay.replay import replay_of
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.own_tasks import own_task_of, typical
from hbelief.logs.inputs import Input

pytestmark = pytest.mark.slow


def table_of(task):
    return hb.run(task, "random", subjects=4, seed=1, progress=False).table


def keyed_without_names():
    """It never reads a state at a named key, as a planner would."""

    def learn(state, trial, p):
        second = trial.stage("choice2")
        return {
            "first": state["first"] + trial.chosen * p["alpha"] * (trial.chosen_outcome - state["first"]),
            "second": state["second"] + second.chosen * p["alpha"] * (trial.chosen_outcome - state["second"]),
        }

    return hb.Learner(
        "habit", [hb.Parameter("alpha", "unit"), hb.BETA], after_trial=learn,
        start=lambda value, _: {"first": value, "second": hb.State(value, by="state2")},
        logit=lambda state, p: p["beta"] * state["first"],
        stages={"choice2": lambda state, _, p: hb.Softmax(p["beta"] * state["second"])},
    )  # fmt: skip


@pytest.mark.parametrize("name", ["two-step-side+lapse", "gain-loss-decay", "range", keyed_without_names()])
def test_new_subjects_choose_as_the_likelihood_says(name):
    """The gradient of their log-likelihood averages 0 at the true parameters, and not elsewhere."""
    learner, n_subjects = hb.get_learner(name), 300
    replay = replay_of(hb.read_log(table_of(own_task_of(learner) or "two-step"))).suited_to([learner])
    truth = np.array([[typical(parameter, learner)[0]] * n_subjects for parameter in learner.parameters])
    played = resized(replay, learner, truth, 260, [0]).lanes
    gradient = Likelihood(learner, played).value_and_gradient(np.stack([truth, 0.8 * truth]))[1]
    at_truth, elsewhere = np.abs(gradient.mean(axis=2)) / gradient.std(axis=2) * np.sqrt(n_subjects)
    assert replay.plays_freely and at_truth.max() < 4 < elsewhere.max()


def test_states_and_rewards_are_those_that_the_choices_lead_to():
    table, learner = table_of("two-step"), hb.get_learner("two-step-simple")
    log = hb.read_log(table)
    (played,) = replay_of(log).play(learner, np.full((1, 3, 4), [[0.5], [0.5], [5]]), 0)
    first = played.option_keys[played.chosen].astype(int)
    second, rows = played.followed["choice2"].astype(int), table.take(log.rows).to_dict("records")
    assert 0.3 < (first != table["choice"]).mean() < 0.7
    assert played.followed["state2"].tolist() == [row[f"state2_{a}"] for row, a in zip(rows, first, strict=True)]
    paid = [row[f"payoff2_{a}_{b}"] for row, a, b in zip(rows, first, second, strict=True)]
    assert played.outcome[played.chosen].tolist() == paid


def test_gains_follow_the_choices_of_a_learner_that_never_reads_them():
    log = hb.read_log(table_of("gain-loss"))
    (played,) = replay_of(log).play(hb.get_learner("rw"), np.full((1, 2, 4), 0.5), 0)
    net = sum(played.read(Input("number", name)) for name in ("gain", "loss"))
    assert (played.chosen != log.lanes.chosen).any()
    np.testing.assert_allclose(net, log.scale.in_log_units(played.outcome[played.chosen]), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("two-step", lambda table: table.drop(columns="payoff2_2_1")),
        ("two-step", lambda table: table.assign(payoff2_2_1=1 - table["payoff2_2_1"])),
        ("two-step", lambda table: table.drop(columns=["state2_1", "state2_2"])),
        ("gain-loss", lambda table: table.assign(gain_2=1 - table["gain_2"])),
        ("range", lambda table: table.assign(pair=table["choice"])),
    ],
)
def test_a_log_that_does_not_say_what_would_follow_is_replayed_one_step_ahead(name, change):
    replay = replay_of(hb.read_log(change(table_of(name))))
    assert replay.plays_freely and not replay.suited_to([hb.get_learner(name)]).plays_freely

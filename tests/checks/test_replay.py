import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbelief as hb
from hbelief.checks.replay.as_logs import as_played, resized
from hbelief.checks.replay.replay import replay_of
from hbelief.engine.likelihood import Likelihood
from tests.conftest import ROOT
from tests.support.studies import awkward, study

RW, TRACE = hb.get_learner("rw"), hb.get_learner("rw+trace")
REVERSAL = ROOT / "models" / "reversal.toml"


def played(task, subjects=12, agent="rw:alpha=0.3,beta=5"):
    return hb.run(task, agent, subjects=subjects, seed=1, progress=False).table


def without(table, pattern="payoff|chance|regret"):
    return hb.read_log(table.drop(columns=table.filter(regex=pattern).columns))


def everywhere(design, values, replicates=1):
    return np.tile(np.array(values, float)[:, None], (replicates, 1, len(design.log.lanes.length)))


def share_of_equal_lanes(design):
    lanes = design.log.lanes
    return np.logical_and.reduceat((design.best == lanes.offered).all(axis=1), lanes.first_trial).mean()


def awkward_design(seed, n_options=2, lengths=(40, 3, 150)):
    """Trials of every kind, with a payoff for each option."""
    rng = np.random.default_rng(seed)
    table, options = awkward(rng, n_options, lengths)
    shows = rng.random(len(table)) < 0.5
    for option in options:
        payoff = rng.integers(2, size=len(table)).astype(float)
        table[f"payoff_{option}"] = table["reward"].where(table["choice"] == option).fillna(pd.Series(payoff))
        other = table["offered"].str.contains(option) & (table["choice"] != option)
        table[f"forgone_{option}"] = table[f"payoff_{option}"].where(other & shows)
    return replay_of(hb.read_log(table))


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 4))
def test_a_replay_keeps_the_design(seed, n_options):
    design = awkward_design(seed, n_options)
    real, (replay,) = design.log.lanes, design.play(RW, everywhere(design, [0.3, 3]), seed)
    assert design.source == "payoffs" and (replay.chosen != real.chosen).any()
    assert (replay.chosen[real.forced] == real.chosen[real.forced]).all() and not (replay.chosen & ~real.offered).any()
    for count in (lambda x: x.chosen, lambda x: x.shown & x.chosen, lambda x: x.shown & ~x.chosen):
        assert (count(replay).sum(axis=1) == count(real).sum(axis=1)).all()
    assert (replay.scored == real.scored).all()
    assert (replay.outcome == real.outcome)[replay.shown & real.shown].all()


def test_the_likelihood_agrees_with_every_choice_of_a_greedy_replay():
    design, values = awkward_design(0, 3), np.array([0.4, 1e5, 0.3, 2e4])
    (replay,) = design.play(TRACE, everywhere(design, values), 0)
    trace = Likelihood(TRACE, replay).trace(np.tile(values[:, None], (1, 1, replay.n_subjects)))
    assert trace.log_probability.min() > np.log(0.01)


def test_a_replicate_depends_only_on_its_number_and_the_seed():
    design = replay_of(hb.read_log(study()))
    values = everywhere(design, [0.3, 3], 3)
    together = [lanes.outcome for lanes in design.play(RW, values, 5)]
    assert (next(design.play(RW, values[:1], 5, [2])).outcome == together[2]).all()
    assert (together[0] != together[1]).any() and (next(design.play(RW, values, 6)).outcome != together[0]).any()


def test_each_lane_plays_with_its_own_parameters():
    design = replay_of(hb.read_log(played("agency", 2)), "agency")
    lanes, values = design.log.lanes, everywhere(design, [0.2, 0], 4)
    values[:, 1, ::2] = 20
    right = np.mean([(lanes.chosen & design.best).any(axis=1) for lanes in design.play(RW, values, 0)], axis=0)
    learns = lanes.trial_lane % 2 == 0
    assert right[lanes.scored & learns].mean() > 0.7 and abs(right[lanes.scored & ~learns].mean() - 0.5) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("task", "least"), [("partial", 0.85), ("full", 0.97), (REVERSAL, 0.95)])
def test_a_task_is_matched_to_a_log_that_names_no_chances(task, least):
    table = played(task, 8, "random")
    known, matched = replay_of(hb.read_log(table)), replay_of(without(table), task)
    assert (known.source, matched.source) == ("payoffs", "task")
    assert (known.best == matched.best).mean() > least
    assert (replay_of(without(table, "payoff|chance"), task).best == known.best).all()


@pytest.mark.parametrize("dropped", ["payoff|chance|regret", "^$"])
def test_a_task_that_the_log_cannot_have_come_from_is_refused(dropped):
    log = without(played("partial", 30), dropped)
    task = hb.get_task("partial")
    rich = task.model_copy(update={"blocks": [task.blocks[0].model_copy(update={"contexts": [[0.9, 0.8]] * 4})]})
    longer = task.model_copy(update={"blocks": [task.blocks[0].model_copy(update={"repeat": 2})]})
    assert "only 96 of the task's 192 trials" in replay_of(log, longer).description
    for task, message in [(rich, "does not look like this task"), ("partial-3arm", "but the task has 3")]:
        with pytest.raises(hb.InputError, match=message):
            replay_of(log, task)
    with pytest.raises(hb.InputError, match="different outcomes"):
        replay_of(hb.read_log(study().assign(reward=np.arange(720) % 7)), "partial")


def test_observed_outcomes_are_pooled_only_where_subjects_share_them():
    shared = replay_of(hb.read_log(study(n_subjects=30)))
    assert shared.source == "observed" and "pooled" in shared.description
    lanes, paid = shared.log.lanes, np.mean([shared.outcomes.draw(np.random.default_rng(n)) for n in range(20)], axis=0)
    context = shared.log.table["context"].to_numpy()[shared.log.rows] == "x"
    by_label = [
        paid[context[:, None] & (shared.log.option_labels == option)[lanes.trial_lane]].mean() for option in "AB"
    ]
    assert by_label == pytest.approx([0.3, 0.7], abs=0.07)

    counterbalanced = replay_of(without(played("full", 4)))
    assert counterbalanced.source == "observed" and "by the same subject" in counterbalanced.description


def test_unsound_outcomes_fall_back_to_one_step_ahead(tmp_path):
    drifting = tmp_path / "drift.toml"
    drifting.write_text("[[blocks]]\ncontexts = [[0.5, 0.5]]\ntrials = 200\ndrift = 0.1\n")
    wrong = played("partial", 4, "rw:alpha=0.3,beta=50").assign(payoff_1=0.25)
    for log, reason in [
        (without(played(REVERSAL)), "change over time"),
        (without(played(drifting)), "change over time"),
        (without(played("partial", agent="rw:alpha=0.3,beta=12")), "too seldom"),
        (without(played("partial", agent="rw:alpha=0.3,beta=50"), "payoff|chance"), "too seldom"),
        (hb.read_log(wrong), "differ from the outcomes"),
        (hb.read_log(awkward(np.random.default_rng(0), 4, [60])[0]), "only some forgone"),
    ]:
        design = replay_of(log)
        assert not design.plays_freely and reason in design.description


def test_full_feedback_is_its_own_payoff_even_under_reversals():
    task = hb.get_task(REVERSAL)
    shown = task.model_copy(update={"blocks": [block.model_copy(update={"feedback": "full"}) for block in task.blocks]})
    design = replay_of(without(played(shown, 2)))
    (replay,) = design.play(RW, everywhere(design, [0.3, 3]), 0)
    assert design.source == "payoffs" and (replay.outcome == design.log.lanes.outcome).all()


def test_regret_tells_equal_lanes_unless_an_untried_option_leaves_it_open():
    table = played("partial", agent="random")
    by_regret, by_chances = replay_of(without(table, "chance")), replay_of(hb.read_log(table))
    assert (by_regret.best == by_chances.best).all() and share_of_equal_lanes(by_regret) == 0.5
    assert replay_of(without(played("partial", agent="rw:alpha=0.3,beta=50"), "chance")).best is None


def test_one_step_ahead_draws_from_the_real_history_and_is_refitted_on_it():
    design = replay_of(without(played(REVERSAL, 4)))
    lanes, values = design.log.lanes, [0.3, 4, 0.4, 1]
    point = np.tile(np.array(values)[:, None], (1, 1, 4))
    real = Likelihood(TRACE, lanes)
    replays = list(design.play(TRACE, everywhere(design, values, 300), 0))
    expected = real.trace(point).probabilities[0]
    assert np.abs(np.mean([replay.responses for replay in replays], axis=0) - expected).max() < 0.12
    refitted = Likelihood(TRACE, as_played(design, replays[0]).lanes).take(np.arange(4)).value(point)[0]
    assert refitted == pytest.approx(np.bincount(lanes.trial_subject, np.log(expected[replays[0].responses])))


@pytest.mark.parametrize(("n_subjects", "n_trials"), [(3, None), (30, 25), (14, 150)])
def test_a_design_is_resized(n_subjects, n_trials):
    design = replay_of(hb.read_log(study(forced=0.3)))
    values = np.array([np.full(n_subjects, 0.3), np.arange(n_subjects) % 2 * 1e4])
    lanes = resized(design, RW, values, n_trials, [0]).lanes
    assert (np.bincount(lanes.trial_subject) == (n_trials or 60)).all() and lanes.n_subjects == n_subjects
    assert (np.bincount(lanes.subject) == 2 * -(-(n_trials or 60) // 60)).all()
    # Every other subject is greedy, so only theirs are choices that a greedy learner could have made.
    fits = Likelihood(RW, lanes).value(np.array([[values[0], np.full(n_subjects, 1e4)]]))[0]
    assert (fits[1::2] > -30).all() and (fits[::2] < -100).all()


def test_public_logs(public):
    human = hb.read_log(public / "data" / "logs" / "partial-human.csv")
    assert (replay_of(human).source, share_of_equal_lanes(replay_of(human))) == ("observed", 0.5)
    assert (replay_of(without(human.table), "partial").best == replay_of(human).best).all()
    reversals = hb.read_log(public / "data" / "lab" / "prl_multipleB_exampleData.txt")
    assert "change over time" in replay_of(reversals).description

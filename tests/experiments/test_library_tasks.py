"""What task files have for the library's learners: losses, drifting means, a second stage, punishments and labels."""

import numpy as np
import pytest

import hbelief as hb
from hbelief.experiments.tasks.export import trial_lists
from hbelief.experiments.tasks.task import Task


def log_of(task, subjects=40, agent="random"):
    return hb.run(task, agent, subjects=subjects, progress=False).table


def of_chosen(table, prefix):
    return table.filter(regex=rf"^{prefix}_\d$").to_numpy()[np.arange(len(table)), table["choice"].to_numpy(int) - 1]


def test_iowas_decks():
    table = log_of("iowa", 200)
    assert (table["reward"] == table["gain"] + table["loss"]).all()
    assert (table["loss"] == of_chosen(table, "loss")).all()
    assert table.filter(regex="^expected").round(9).drop_duplicates().to_numpy().tolist() == [[-25, -25, 25, 25]]
    assert table.filter(regex="^payoff").mean().tolist() == pytest.approx([-25, -25, 25, 25], abs=8)
    assert (table.filter(regex="^loss_") < 0).mean().tolist() == pytest.approx([0.5, 0.1, 0.5, 0.1], abs=0.015)
    assert (
        {-1150, 100}
        == {*hb.get_task("iowa").typical_outcomes[1]}
        < {*hb.get_task("iowa").amounts_in(hb.get_task("iowa").blocks)}
    )


def test_chances_of_gains_and_of_losses_drift_apart():
    table = log_of("gain-loss")
    assert table["expected_1"].groupby(table["subject"]).diff().std() == pytest.approx(0.05 * 2**0.5, rel=0.06)
    assert np.polyfit(table["expected_1"], table["payoff_1"], 1) == pytest.approx([1, 0], abs=0.06)


def test_a_block_without_losses_gains_what_it_pays():
    blocks = [{"trials": 30, "contexts": [[0.5, 0.5]], **more} for more in ({}, {"losses": [[1, 0]], "stakes": [3]})]
    table = log_of(Task(blocks=blocks, block_order="fixed"), 2)
    assert (table["reward"] == table["gain"] + table["loss"]).all()
    assert table.groupby("block")["loss"].min().tolist() == [0, -3]


def test_a_mean_drifts_as_written():
    table = log_of("restless", 100)
    away = table["expected_1"].to_numpy().reshape(100, -1) - 50
    assert (away[:, 1:] - (1 - 0.0164) * away[:, :-1]).std() == pytest.approx(2.8, rel=0.02)
    assert [away[:, 0].std(), away[:, -1].std()] == pytest.approx([15.5, 15.5], rel=0.2)
    assert (table["payoff_1"] - table["expected_1"]).std() == pytest.approx(4, rel=0.02)


def test_two_stages():
    table = log_of("two-step")
    assert len(table) == 40 * hb.get_task("two-step").n_trials == 8000
    assert (table["state2"] == table["choice"]).mean() == pytest.approx(0.7, abs=0.02)
    paid = [row[f"payoff2_{row['choice']}_{row['choice2']}"] for row in table.to_dict("records")]
    assert table["reward"].tolist() == paid
    same_state = table[table["state2_1"] == table["state2_2"]]
    assert (same_state["payoff2_1_2"] == same_state["payoff2_2_2"]).all()


def test_each_state_pays_by_its_own_chances():
    block = {"trials": 400, "contexts": [[1, 1], [0, 0], [1, 0]], "transitions": [[0.5, 0.5, 0], [0, 0.2, 0.8]]}
    table = log_of(Task(blocks=[block | {"option_order": "fixed"}]), 1)
    assert table.groupby(["state2", "choice2"])["reward"].mean().tolist() == [1, 1, 0, 0, 1, 0]
    assert table.groupby("choice")["state2"].agg(set).tolist() == [{1, 2}, {2, 3}]
    assert table.loc[0, ["expected_1", "expected_2"]].tolist() == pytest.approx([0.5, 0.8])


def test_the_best_option_is_the_least_punished():
    table = log_of("aversive")
    harm = table["reward"] * of_chosen(table, "stake")
    assert harm[table["regret"] == 0].mean() < 0.5 * harm[table["regret"] > 0].mean()


def test_labels_follow_the_set_on_offer_and_option_1_stays_the_first():
    cues = (
        log_of("go-nogo", 4).groupby("cue")[["expected_1", "expected_2"]].agg(lambda own: own.round(9).unique().item())
    )
    assert cues.to_numpy().tolist() == [[0.8, 0.2], [-0.2, -0.8], [0.2, 0.8], [-0.8, -0.2]]
    pairs = log_of("range", 2).groupby(["subject", "pair"])
    assert (pairs["offered"].nunique() == 1).all() and pairs.size().tolist() == [30] * 16


def test_trial_lists_say_what_follows_each_choice():
    assert {"gain_4", "loss_4"} <= set(trial_lists(hb.get_task("iowa"), 1, 0))
    columns = set(trial_lists(hb.get_task("two-step"), 1, 0))
    assert {"state2_1", "payoff2_2_1"} <= columns and not {"outcome_left", "payoff_1", "choice2"} & columns


@pytest.mark.parametrize("task", ["two-step", "aversive"])
@pytest.mark.parametrize("agent", ["thompson", lambda situation: situation.options[0]])
def test_agents_that_would_not_be_told_enough_are_refused(task, agent):
    with pytest.raises(hb.InputError, match=r"cannot take this task.*A learner can play it"):
        log_of(task, 1, agent)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("losses = [[0.5]]", "one entry for each option"),
        ("losses = [[{ sure = -5 }, 0]]", "without a minus sign"),
        ("losses = [[0.5, 0.5]]\nreversals = [2]", "cannot reverse"),
        ("losses = [[0.5, 0.5]]\nlabels = { gain = 1 }", "label 'gain'"),
        ("labels = { cue = [1, 2] }", "lists 2, but phase 1 has 1 set"),
        ("transitions = [[1], [1], [1]]", "a row for each option"),
        ("transitions = [[1], [0.5]]", "add up to 1"),
        ('transitions = [[1], [1]]\nfeedback = "full"', "cannot go with feedback"),
        ("transitions = [[1], [1]]\n[[blocks]]\ntrials = 2\ncontexts = [[0, 1]]", "every block has transitions"),
        ("punishments = { sure = 1 }\nstakes = [2]", "cannot go with losses or stakes"),
        ("punishments = { mean = 1, sd = 1, drift = 1 }", "need each other"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, keys, message):
    (path := tmp_path / "task.toml").write_text(f"[[blocks]]\ntrials = 4\ncontexts = [[0.2, 0.8]]\n{keys}")
    with pytest.raises(hb.InputError, match=message):
        hb.get_task(path)

"""Simulated agents, users' own, and what any agent gets to see."""

import re

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.experiments.agents.prompt import PromptTemplate
from hbelief.experiments.agents.replies import choice_in
from hbelief.experiments.running import player
from hbelief.learners.library.rates import distinguishable
from tests.conftest import PEARCE_HALL, ROOT


def play(task, agent, subjects=2, **options):
    return hb.run(task, agent, subjects=subjects, progress=False, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "name", "means", "subjects"),
    [
        ("partial", "asymmetric", {"alpha_pos": 0.5, "alpha_neg": 0.1, "beta": 14}, 50),
        ("full", "confirmatory", {"alpha_conf": 0.4, "alpha_disconf": 0.1, "beta": 3}, 24),
        ("agency", "agency-3", {"alpha_pos_free": 0.45, "alpha_neg_free": 0.1, "alpha_forced": 0.25, "beta": 3}, 24),
    ],
)
def test_simulate_then_fit_recovers_the_learner(tmp_path, task, name, means, subjects):
    spec = f"{name}:" + ",".join(f"{key}={mean}+-{mean / 6}" for key, mean in means.items())
    play(task, spec, subjects, out=tmp_path / "log.csv")
    log = hb.read_log(tmp_path / "log.csv")
    assert not log.reading.notes
    assert hb.fit(log, distinguishable(log.lanes), method="map", progress=False).verdict.winner == name
    summary = hb.fit(log, name, method="posterior", progress=False).summary.set_index("quantity")
    for key in means:
        assert summary.at[key, "lower"] < log.table[f"true_{key}"].mean() < summary.at[key, "upper"]


@pytest.mark.slow
def test_a_population_has_the_given_moments(short_task):
    agent = hb.LearnerAgent("asymmetric", alpha_pos=(0.2, 0.15), alpha_neg=0.1, beta=(5, 4))
    truth = play(short_task, agent, 3000).table.filter(like="true_")
    np.testing.assert_allclose(truth.agg(["mean", "std"]), [[0.2, 0.1, 5], [0.15, 0, 4]], rtol=0.05, atol=1e-9)


def test_a_simulation_ignores_the_reward_unit_and_later_subjects():
    first = play("partial", f"{PEARCE_HALL}:kappa=0.5,eta=0.3,beta=10", 3).table
    second = play(hb.get_task("partial", (60, 10)), f"{PEARCE_HALL}:kappa=0.5,eta=0.3,beta=0.1", 5).table
    assert first["choice"].equals(second["choice"][: len(first)])


def test_an_agent_in_a_few_lines(tmp_path):
    (tmp_path / "mine.py").write_text("def first(situation):\n    return situation.options[0]\n")
    played = play("full", f"{tmp_path / 'mine.py'}:first")
    free = played.table.query("forced == 0")
    assert (free["choice"] == free["listed_first"]).all() and set(free["choice"]) == {1, 2}
    assert "100.0% of trials (chance: 50.0%)" in played.summary["Position bias"]


def test_an_edited_agent_is_not_given_its_old_answers(short_task, tmp_path):
    def run(place, **options):
        (tmp_path / "mine.py").write_text(
            f"PLACE = {place}\ndef pick(situation):\n    return situation.options[PLACE]\n"
        )
        return play(short_task, f"{tmp_path / 'mine.py'}:pick", out=tmp_path / "log.csv", **options)

    run(0)
    with pytest.raises(hb.InputError, match="differs in the global PLACE and the agent's file"):
        run(1)
    assert "on 0.0%" in run(1, overwrite=True).summary["Position bias"]


def test_no_answer_is_a_miss_that_shows_nothing(short_task):
    table = play(short_task, lambda situation: None).table
    assert table.query("forced == 0")[["choice", "reward", "forgone", "regret"]].isna().all().all()
    assert table.query("forced == 1")[["choice", "reward", "forgone", "regret"]].notna().all().all()


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("gpt", "There is no agent 'gpt'"),
        ("rw", "Write rw:alpha=0.3,beta=6"),
        ("rw:alpha=0.3,beta=5,gamma=1", "needs values for 'alpha', 'beta'"),
        ("rw:alpha=high,beta=5", "should look like"),
        ("rw:alpha=3,beta=5", "from 0 to 1"),
        ("rw:alpha=0.1+-0.5,beta=5", "cannot have a mean of 0.1"),
        ("openai:", "needs a model's name"),
        ("openai:any", "Pass `out`"),
        (lambda situation: 0, "answered 0, but must answer one of"),
    ],
)
def test_a_faulty_agent_is_explained(short_task, agent, message):
    with pytest.raises(hb.InputError, match=message):
        play(short_task, agent)


def prompts_and_log(task, template=None):
    prompts, template = [], PromptTemplate(template)

    def reader(situation):
        prompts.append(template.render(situation).text)
        return None if situation.trial % 7 == 0 else situation.rng.choice(situation.options)

    return prompts, play(task, reader, subjects=1).table


@pytest.mark.slow
@pytest.mark.parametrize("task", ["partial", "partial-4arm", "full", "agency"])
def test_a_prompt_tells_the_blocks_history_as_the_log_has_it(task):
    prompts, log = prompts_and_log(task)
    assert len(prompts) == (log["forced"] == 0).sum()
    names = {}
    for prompt, now in zip(prompts, log.query("forced == 0").itertuples(), strict=True):
        earlier = log[(log["block"] == now.block) & (log["trial"] < now.trial)]
        lines = re.findall(r"^- Round .*", prompt, re.MULTILINE)
        assert len(lines) == len(earlier)
        for line, past in zip(lines[-3:], earlier[-3:].itertuples(), strict=True):
            shown = pd.Series([past.reward, getattr(past, "forgone", None)]).dropna().tolist()
            assert [float(points) for points in re.findall(r"(\S+) points?", line)] == shown
            assert ("someone else" in line) == past.forced
            if shown:
                letter = re.search(r"Machine (\w)", line)[1]
                assert names.setdefault((past.block, letter), (past.context, past.choice)) == (
                    past.context,
                    past.choice,
                )
    letters = {letter for _, letter in names}
    assert len(letters) > 4 and letters.isdisjoint("IUXYZ")


@pytest.mark.slow
@pytest.mark.parametrize("template", [None, ROOT / "models" / "doctor.txt"])
@pytest.mark.parametrize("task", ["partial", "full", "agency"])
def test_no_prompt_depends_on_an_outcome_that_was_not_shown(monkeypatch, task, template):
    prompts, log = prompts_and_log(task, template)
    real = player.Player.__init__

    def with_hidden_outcomes_flipped(self, task, blocks, *rest):
        for block, (_, rows) in zip(blocks, log.groupby("block"), strict=True):
            choice = rows["choice"].fillna(0).to_numpy(int)[:, None]
            shown = (choice == [1, 2]) | ((choice > 0) & (block.block.feedback == "full"))
            block.payoffs[~shown] = task.win + task.loss - block.payoffs[~shown]
            block.chances[:] = 0.123
        real(self, task, blocks, *rest)

    monkeypatch.setattr(player.Player, "__init__", with_hidden_outcomes_flipped)
    again, flipped = prompts_and_log(task, template)
    assert again == prompts and not flipped["payoff_1"].equals(log["payoff_1"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{% if %}", "line 1"),
        ("{{ payoffs }}", "'payoffs' is undefined. A template can use subject"),
        ("{{ rules.__class__.__init__ }}", "unsafe"),
        ("{{ options }}{% for past in history %}{{ past.reward | points }}{% endfor %}", "has no reward"),
        ("choose", "does not name the options"),
    ],
)
def test_a_faulty_template_is_explained(tmp_path, source, message):
    (tmp_path / "prompt.txt").write_text(source)
    with pytest.raises(hb.InputError, match=message):
        hb.dry_run("partial", hb.get_agent("openai:any", prompt=tmp_path / "prompt.txt"))


@pytest.mark.parametrize(
    "reply",
    [
        "R", " r.", "Machine R", "**Machine R**", '{"choice": "r"}', '```json\n{"choice": "R"}\n```', "A: Machine R",
        "I choose Machine R. It has done well.", "M paid twice, R thrice.\nAnswer: R", "<think>M</think>R",
        "I'll go with 'R'!",
    ],
)  # fmt: skip
def test_replies_that_name_an_option(reply):
    assert choice_in(reply, ["M", "R", "A"], "Machine") == "R"


@pytest.mark.parametrize(
    "reply",
    [
        "", "Machine", "Machine Q", "Maybe", "A good question", "R or M", "Machine R\nMachine M", "Not Machine R",
        "I would not play Machine R", '{"choice": "Q"}', '{"choice": ["R", "M"]}', "<think>R", "Machine R is worse",
        "Machine M.\nHmm.</think>\nR is better", "Machine M. No wait, Machine R is it.", "Machine R or\nMachine M",
    ],
)  # fmt: skip
def test_replies_that_do_not(reply):
    assert choice_in(reply, ["M", "R", "A"], "Machine") is None

"""Predictive checks."""

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

import hbelief as hb
from hbelief.checks.behaviour.predictive import check_predictions
from hbelief.checks.replay.replay import replay_of
from hbelief.report.behaviour_sections import predictions_section
from hbelief.report.rendering import render
from tests.support.studies import study

pytestmark = pytest.mark.slow

TRUTH = {"alpha_pos": 0.5, "alpha_neg": 0.1, "beta": 6.0}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    path = tmp_path_factory.mktemp("played") / "log.csv"
    agent = "asymmetric:alpha_pos=0.5,alpha_neg=0.1,beta=12"
    hb.run("partial", agent, subjects=30, seed=1, out=path, progress=False)
    return pd.read_csv(path)


def check(log, name, draws, task=None):
    draws = np.array(draws, dtype=float)[:, :, None].repeat(len(log.lanes.length), axis=2)
    return check_predictions(replay_of(log, task), hb.get_learner(name), draws)


def page_of(*checks):
    return render("predictions.html", predictions=predictions_section(checks), figures={})


@pytest.mark.parametrize(
    ("source", "columns", "task"),
    [("payoffs", "", None), ("task", "", "partial"), ("one step", "payoff_|chance_|regret", None)],
)
def test_the_true_learner_passes_and_a_symmetric_one_misses(played, source, columns, task):
    frame = played.drop(columns=played.filter(regex=columns or "^$").columns)
    if source == "one step":
        # With contexts of their own, subjects try some options too seldom for outcomes to be drawn from those seen.
        frame["context"] += 10 * frame["subject"]
    log = hb.read_log(frame)
    true, wrong = check(log, "asymmetric", [[*TRUTH.values()]], task=task), check(log, "rw", [[0.3, 6]], task=task)
    assert set(true["source"]) == {source} and set(true["measure"]) == {"learning", "staying", "preference"}
    assert true["best_known"].any() == (source != "one step")
    assert not true["missed"].any() and true["observed"].between(true["lower"], true["upper"]).mean() > 0.7
    assert wrong.set_index(["measure", "outcome"])["missed"].to_dict()["staying", "bad"]
    page = page_of(wrong, true)
    assert "Stays too seldom<small>after a bad outcome" in page and "Nothing is missed by asymmetric." in page
    assert escape(true["description"][0]) in page and "their MAP estimates" in page


def test_draws_widen_the_interval_and_a_seed_fixes_it(played, tmp_path):
    log = hb.read_log(played)
    sure, unsure = check(log, "rw", [[0.3, 4]]), check(log, "rw", [[0.3, 1], [0.3, 8]])
    assert ((unsure["upper"] - unsure["lower"]) / (sure["upper"] - sure["lower"])).median() > 2
    check(log, "rw", [[0.3, 4]]).to_parquet(tmp_path / "again")
    pd.testing.assert_frame_equal(sure, pd.read_parquet(tmp_path / "again"), check_exact=True)
    assert "drawn from their posterior" in page_of(unsure)


def test_a_learner_without_parameters_chooses_at_chance():
    found = check(hb.read_log(study(forgone=True, forced=0.3, n_trials=120)), "random", [[]])
    assert found["predicted"].to_numpy() == pytest.approx(found["chance"], abs=0.03)
    assert set(found["agency"]) == {"", "free", "forced"}
    page = page_of(*(found.assign(learner=f"<i>{number}+x") for number in range(6)))
    assert page.count("<wbr>+x</th>") == 6 and "&lt;i&gt;5<wbr>+x" in page and "<i>" not in page


@pytest.mark.parametrize(("n_trials", "wording"), [(8, "too small"), (70, "rw misses")])
def test_a_small_log_is_checked_as_far_as_it_goes(n_trials, wording):
    assert wording in page_of(check(hb.read_log(study(n_subjects=1, n_trials=n_trials)), "rw", [[0.3, 6]]))


def test_threads_give_the_same_check(played, monkeypatch):
    log, draws = hb.read_log(played), [[0.5, 0.1, 6.0], [0.3, 0.2, 4.0]]
    alone = check(log, "asymmetric", draws)
    monkeypatch.setattr("hbelief.checks.behaviour.predictive._TRIALS_WORTH_THREADS", 1)
    pd.testing.assert_frame_equal(check(log, "asymmetric", draws), alone, check_exact=True)

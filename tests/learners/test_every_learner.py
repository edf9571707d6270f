"""Every learner of the library does all that the general ones do, on its own task."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.experiments.agents.simulated import example_agent
from hbelief.learners.lookup import BUILT_IN, LIBRARY, learning_rates_of
from hbelief.learners.own_tasks import own_task_of, recovery_of, typical
from hbelief.verdict.opening import opening
from tests.conftest import ROOT
from tests.support.library_players import played

pytestmark = pytest.mark.slow
NAMES = [name for name in LIBRARY if name not in BUILT_IN]
ONE_FOR_EACH_TASK = list({own_task_of(LIBRARY[name]): name for name in reversed(NAMES)}.values())
QUIET = {"progress": False}
BRIEF = hb.Sampling(chains=2, tune=100, draws=100)


@cache
def log_of(name, n_subjects=5):
    """The first 100 trials of each, to be quick."""
    learner = hb.get_learner(name)
    table = hb.run(own_task_of(learner), example_agent(learner), subjects=n_subjects, **QUIET).table
    return hb.read_log(table.groupby("subject").head(100).assign(group=lambda rows: rows["subject"] % 2))


@cache
def by_map(names, player=None):
    return hb.fit(log_of(player or names.split(",")[0]), names, method="map", **QUIET)


@pytest.mark.parametrize("name", NAMES)
def test_it_plays_is_fitted_and_checked_and_is_recovered(name, monkeypatch):
    monkeypatch.setattr("hbelief.checks.behaviour.predictive.MOST_REPLAYS", 50)
    result, parameters = by_map(name), LIBRARY[name].parameter_names
    assert result.notes == [] and list(result.learners[0].parameters) == parameters
    latents = result.trials.filter(regex="^p_choice|_chosen$")
    assert np.isfinite(latents).all(axis=None) and result.trials.shape[1] > latents.shape[1] > 0
    assert result.map["log_likelihood"].sum() > -np.log(result.log.lanes.offered.sum(axis=1)).sum() * (
        1 + len(LIBRARY[name].stages)
    )
    checks = result.behaviour["predictions"]
    assert len(checks) and "one step" not in set(checks["source"])
    assert [finding.quantity for finding in result.verdict.parameters] == parameters
    recovered = hb.recover(result, subjects=4, replicates=1, method="map", search=False, workers=1, **QUIET)
    assert set(parameters) <= set(recovered.parameters["quantity"]) and recovered.replay.plays_freely


@pytest.mark.parametrize("name", ONE_FOR_EACH_TASK)
def test_it_is_sampled_with_a_formula_and_reported(name, tmp_path):
    asked = LIBRARY[name].parameter_names[-1]
    hb.fit(log_of(name), name, formulas=f"{asked} ~ group", sampling=BRIEF, out=tmp_path, **QUIET)
    result = hb.load(tmp_path)
    assert list(result.verdict.effects) == [f"{asked}:group"] and np.isfinite(result.comparison["elpd"]).all()
    assert set(result.trials["estimate"]) == {"map", "posterior"}
    assert f"Under {name}, the population&#39;s means" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_best_learner_and_its_parameters_come_first():
    result = by_map("orl,orl-symmetric,pvl-delta")
    (headline, (first, *rest)), leader = opening(result, result.verdict), result.verdict.map_ranking.leader
    assert headline in (f"{leader} accounts best for the choices.", "Cannot tell which learner is best.")
    names = [result.ranked_learners[0].called(name).name for name in LIBRARY[leader].parameter_names]
    assert all(f"the {name} is " in first.partition(f"Under {leader}, ")[2] for name in names)
    assert "for gains minus that for losses" not in first and "for gains minus that for losses" in rest[-1]


@pytest.mark.parametrize(
    ("names", "player", "is_asked"),
    [
        ("fictitious,fictitious+confirmation", "fictitious", True),
        ("rw,asymmetric", "fictitious", True),
        ("go-nogo,asymmetric", "go-nogo", False),
    ],
)
def test_an_asymmetry_that_was_asked_about_comes_first(names, player, is_asked):
    verdict = by_map(names, player).verdict
    assert (" minus " in verdict.reasons[0]) == is_asked != bool(verdict.parameters)


@pytest.mark.parametrize(
    ("name", "null"),
    [
        ("two-step+asymmetry", "two-step"),
        ("gain-loss-decay", "gain-loss-decay-symmetric"),
        ("kalman+asymmetry", "kalman+asymmetry-symmetric"),
    ],
)
def test_an_asymmetry_is_held_against_the_same_learner_with_equal_rates(name, null):
    found = hb.bootstrap(by_map(name), replicates=2, workers=1, **QUIET)
    assert list(found.summary["rival"]) == [null] == [hb.get_learner(null).name] and found.replay.plays_freely


def test_a_task_alone_is_recovered_with_its_own_learner():
    found = hb.recover(task="two-step", subjects=20, replicates=1, method="map", workers=1, **QUIET)
    assert set(found.parameters["learner"]) == {"two-step"} and "correlate with the truth" in found.headline


@pytest.mark.parametrize("name", ["two-step-simple", "go-nogo-bias", "gain-loss-symmetric"])
def test_plain_numpy_subjects_are_recovered(name):
    learner, rng = LIBRARY[name], np.random.default_rng(5)
    task, rate = hb.get_task(own_task_of(learner)), learner.parameter_names[0]
    usual, rates = {own.name: typical(own, learner)[0] for own in learner.parameters}, np.linspace(0.05, 0.6, 16)
    schedule = hb.run(task, "random", subjects=len(rates), **QUIET).table
    table = played(name, schedule, [usual | {rate: own} for own in rates], task.scale, rng)
    assert np.corrcoef(rates, hb.fit(table, name, method="map", **QUIET).map[rate])[0, 1] > 0.7


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("two-step-stages+sticky", ["alpha", "alpha_second"]),
        ("rlwm-habit", ["alpha"]),
        ("pearce-hall+asymmetry+trace", ["kappa_pos", "kappa_neg"]),
        ("kalman", []),
        ("agency-3+lapse", ["alpha_pos_free", "alpha_neg_free", "alpha_forced"]),
        (f"{ROOT / 'models' / 'pearce_hall.py'}:pearce_hall", ["kappa", "eta"]),
    ],
)
def test_only_learning_rates_are_taken_for_such(name, rates):
    assert learning_rates_of(hb.get_learner(name)) == rates


def test_each_page_says_what_is_poorly_recovered(hbelief_command):
    manual = (ROOT / "docs" / "library.md").read_text(encoding="utf-8").partition("## Recovery")[2]
    for name in NAMES:
        assert list(recovery_of(name)) == LIBRARY[name].parameter_names
        poor = pd.Series(recovery_of(name)).loc[lambda correlation: correlation < 0.5]
        said = " ".join(hbelief_command(f"learners {name}")[1].split()).partition("correlate poorly")[2]
        (row,) = re.findall(rf"^\| `{name}` \|.*", manual, re.MULTILINE)
        assert [own for own, r in poor.items() if f"{own} ({r:.2f})" not in said or f"`{own}` {r:.2f}" not in row] == []
        assert bool(said) == bool(len(poor))


@pytest.mark.parametrize(
    ("task", "agent", "message"),
    [
        (
            "partial",
            "two-step",
            "more than one choice in a trial, and this task has one. It is made for --task two-step",
        ),
        ("two-step", "rw", "one choice in a trial, and this task has two"),
        ("partial", "go-nogo", "'cue', which this task does not have. It is made for --task go-nogo"),
        ("reversal", "aversive", "This task has no columns stake_<option>.* made for --task aversive"),
    ],
)
def test_a_learner_on_the_wrong_task_is_told_its_own(task, agent, message):
    with pytest.raises(hb.InputError, match=message):
        hb.run(task, example_agent(hb.get_learner(agent)), subjects=1, **QUIET)


@pytest.mark.parametrize(("name", "null"), [("two-step+asymmetry", "two-step"), ("orl", "orl-symmetric")])
def test_a_search_gives_the_verdict_on_a_library_learners_asymmetry(name, null):
    result = hb.fit(log_of(name), name, search=True, method="map", **QUIET)
    verdict = result.verdict
    assert {name, null} <= set(result.accounts["learner"]) and len(result.accounts) > 10
    assert verdict.contrast == "asymmetry" and not verdict.parameters and verdict.reasons[0].startswith("The search")


def test_a_learner_with_times_is_recovered_on_a_task():
    options = {"subjects": 8, "replicates": 1, "method": "map", "workers": 1}
    found = hb.recover(task="reversal", learners="rw+ddm", **options, **QUIET).parameters.set_index("quantity")
    assert found.at["non_decision", "correlation"] > 0.8

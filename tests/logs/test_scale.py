"""The scale and the starting value hang on no one cell."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from tests.support.studies import gaussian_rewards, skewed_rewards, symmetric_study


def log_of(rewards, **options):
    table = pd.DataFrame({"subject": "a", "choice": np.resize(["A", "B"], len(rewards)), "reward": rewards})
    return hb.read_log(table.assign(trial=table.index), **options)


def mean_asymmetry(table):
    fitted = hb.fit(table, "asymmetric", method="map", progress=False).map
    return (fitted["alpha_pos"] - fitted["alpha_neg"]).mean()


@pytest.mark.slow
@given(st.floats(-100, 100), st.floats(0.01, 100), st.integers(1, 499))
def test_two_values_are_the_ends_and_values_start_midway_however_rare_one_is(low, gap, n_high):
    scale = log_of([low + gap] * n_high + [low] * (500 - n_high)).scale
    assert (scale.low, scale.high, scale.start) == pytest.approx((low, low + gap, low + gap / 2), abs=1e-9)


@pytest.mark.parametrize("stray", [0.5, 2, -1])
def test_a_stray_cell_leaves_a_two_valued_log_as_it_was(stray):
    log = log_of([stray, *[0, 0, 0, 1] * 100], real_outcome=stray)
    assert (log.scale.low, log.scale.high, log.initial_value) == (0, 1, 0.5)
    assert log.lanes.outcome[0, 0] == stray


@pytest.mark.slow
def test_no_one_cell_tips_a_two_valued_log_over_to_the_other_scale():
    scales = [log_of([0] * 200 + [0.5] * n + [1] * (1800 - n), real_outcome=0.5).scale for n in range(0, 60)]
    starts = np.array([scale.start for scale in scales])
    assert starts[0] == 0.5 and starts[-1] > 0.85 and np.abs(np.diff(starts)).max() < 0.015


def test_options_count_alike_in_the_start_however_often_they_are_chosen():
    table = pd.DataFrame({"subject": "a", "choice": ["A"] * 90 + ["B"] * 10, "reward": [9, 11] * 45 + [1, 3] * 5})
    log = hb.read_log(table)
    assert (log.initial_value, log.lanes.initial_value) == (6, 0.5)


@pytest.mark.slow
@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(-100, 100))
def test_learners_see_the_same_in_any_unit(seed, factor, shift):
    rewards = np.random.default_rng(seed).lognormal(size=200)
    plain, recoded = log_of(rewards).lanes, log_of(rewards * factor + shift).lanes
    assert recoded.outcome == pytest.approx(plain.outcome, abs=1e-9)
    assert recoded.initial_value == pytest.approx(plain.initial_value, abs=1e-9)


def test_outcomes_that_are_nearly_all_alike_still_have_a_scale():
    scale = log_of([1.0, 1.5, 2.0, *[0.0] * 1000]).scale
    assert scale.low < 0 < scale.high < 1


@pytest.mark.slow
def test_one_stray_cell_hardly_moves_the_asymmetry():
    table = symmetric_study(gaussian_rewards, start=50, beta=0.2, seed=1)
    with_stray = table.assign(reward=table["reward"].mask(table.index == 1000, 0))
    assert mean_asymmetry(with_stray) == pytest.approx(mean_asymmetry(table), abs=0.02)


@pytest.mark.slow
def test_skewed_outcomes_start_at_their_mean_and_fake_no_asymmetry():
    table = symmetric_study(skewed_rewards, start=11, beta=0.5, seed=1)
    result = hb.fit(table, ["rw", "asymmetric"], method="posterior", progress=False)
    found = result.summary.set_index(["learner", "quantity"])
    assert result.log.initial_value == pytest.approx(11, abs=0.5)
    assert found.loc[("rw", "alpha"), "mean"] == pytest.approx(0.3, abs=0.07)
    assert found.loc[("asymmetric", "asymmetry"), "lower"] < 0 < found.loc[("asymmetric", "asymmetry"), "upper"]


def test_the_scale_and_the_start_can_be_given_and_are_shown(hbelief_command):
    symmetric_study(skewed_rewards, start=11, beta=0.5, seed=0, n_subjects=3).to_csv("log.csv", index=False)
    code, out, _ = hbelief_command("check log.csv --outcome-range -5 40 --initial-value 7 --out clean.csv")
    assert code == 0 and "values start at 7" in out and "learners see -5 as 0 and 40 as 1" in out
    assert "It still needs --initial-value 7 --outcome-range -5 40" in out
    code, _, error = hbelief_command("check log.csv --outcome-range 40 -5")
    assert code == 2 and "the lower first" in error


def test_a_folder_keeps_its_scale_whatever_the_default_becomes(tmp_path, monkeypatch, blank_reports):
    table = symmetric_study(skewed_rewards, start=11, beta=0.5, seed=0, n_subjects=3)
    saved = hb.fit(table, "rw", method="map", out=tmp_path, progress=False).log
    monkeypatch.setattr("hbelief.logs.scale._TAIL", (0.2, 0.3))
    assert hb.read_log(table).scale != saved.scale == hb.load(tmp_path).log.scale

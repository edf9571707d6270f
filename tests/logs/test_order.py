"""Logs without trial numbers: rows that are out of order, rows that only seem to be, and rows that are no trials."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from tests.support.advice import Checker, assert_same_trials, options_in, saved
from tests.support.breaks import study_in_blocks

LOG = study_in_blocks(seed=4, kept=1, n_subjects=30, n_blocks=1, per_block=96).drop(columns="block")
TRIAL, BARE = LOG["trial"], LOG.drop(columns="trial")
ONE = BARE.query("subject == 1")
SIZES = {"whole": LOG.index, "one": ONE.index, "short": LOG.query("subject <= 2 and trial <= 16").index}


@pytest.fixture
def check(hbelief_command):
    return Checker(hbelief_command)


def stop(source, **options):
    with pytest.raises(hb.InputError) as error:
        hb.read_log(source, **options)
    return str(error.value)


def in_some(frame, n_subjects, disorder):
    return pd.concat(disorder(rows) if subject <= n_subjects else rows for subject, rows in frame.groupby("subject"))


def stamps(seconds_apart, layout):
    seconds = seconds_apart * TRIAL + 3600 * LOG["subject"]
    return (pd.Timestamp("2025-03-14 09:00") + pd.to_timedelta(seconds, "s")).dt.strftime(layout)


@pytest.mark.parametrize("name", ["round", "n"])
def test_an_empty_cell_does_not_hide_the_order(name):
    frame = BARE.assign(**{name: TRIAL.mask(LOG.index == 7)})
    assert_same_trials(hb.read_log(frame), LOG)
    assert f"fill its empty cells and pass --column trial={name}" in stop(frame[::-1])


@pytest.mark.parametrize(
    "disorder",
    [
        lambda frame: frame.sort_values(["subject", "reward", "n"]),
        lambda frame: frame.sort_values(["subject", "reward", "n"], ascending=[True, False, True]),
        lambda frame: frame.sample(frac=1, random_state=0).sort_values("reward", kind="stable"),
        lambda frame: frame.sort_values(["subject", "choice", "n"]),
        lambda frame: frame.query("subject == 1").sort_values(["reward", "n"]),
        *(lambda frame, n=n: in_some(frame, n, lambda rows: rows[::-1]) for n in (1, 3, 10, 20)),
        lambda frame: in_some(frame, 3, lambda rows: rows.sample(frac=1, random_state=0)),
        lambda frame: in_some(frame, 3, lambda rows: rows.sort_values(["reward", "n"])),
    ],
)
def test_a_counter_under_any_name_shows_lanes_out_of_order(disorder):
    frame = disorder(BARE.assign(n=TRIAL))
    assert options_in(stop(frame)) == ["--column trial=n", "--column trial=none"]


def test_rows_sorted_by_outcome_need_no_counter_to_be_noticed():
    frame = BARE.sort_values(["subject", "reward"], kind="stable")
    assert "in order of size" in stop(frame)
    assert len(hb.read_log(frame, columns={"trial": "none"}).table) == len(LOG)


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", ["t", "elapsed"])
def test_running_seconds_under_any_name(check, name, size):
    frame = BARE.assign(**{name: 3.21 * TRIAL}).loc[SIZES[size]]
    assert_same_trials(check.following(saved(frame[::-1])), frame)


def test_counters_with_letters(check):
    frame = BARE.assign(label="T" + TRIAL.astype(str))
    assert_same_trials(hb.read_log(frame), LOG)
    assert_same_trials(check.following(saved(frame.sort_values(["subject", "label"]))), LOG)


@pytest.mark.parametrize("clock", [stamps(5, "%m/%d/%Y %H:%M"), stamps(0.8, "%F %T"), stamps(0.8, "%F %H:%M")])
def test_times_that_repeat_are_not_offered_as_trial_numbers(clock):
    frame = BARE.assign(timestamp=clock)
    assert_same_trials(hb.read_log(frame), LOG)
    assert "--column trial=none" in stop(frame, columns={"trial": "timestamp"})
    for newest_first in (frame[::-1], frame.sort_values("timestamp", ascending=False, kind="stable")):
        assert "oldest first" in stop(newest_first)
        assert "trial=timestamp" not in stop(newest_first)
        assert "trial=none" not in stop(newest_first, columns={"trial": "timestamp"})


def harmless_columns(frame, rng):
    own, size = frame.groupby("subject"), len(frame)
    place = own.cumcount()

    def summed(values):
        return pd.Series(values, frame.index).groupby(frame["subject"]).cumsum()

    shuffled = place.groupby(frame["subject"]).transform(rng.permutation)
    return {
        "stimulus": shuffled,
        "image": "face" + shuffled.astype(str) + ".png",
        "rt": np.where(rng.random(size) < 0.05, np.nan, rng.integers(300, 900, size)),
        "wait_time": rng.gamma(4, 0.2, size),
        "total": summed(frame["reward"]),
        "net": summed(2 * frame["reward"] - 1),
        "earned": summed(np.where(rng.random(size) < 0.002, -5, rng.integers(1, 9, size))),
        "trials_left": 96 - place,
        "points_left": 500 - summed(rng.integers(0, 4, size)),
        "time_remaining": 600 - summed(rng.gamma(9, 0.3, size)),
        "epsilon": 0.97**place,
        "p_drifting": 0.5 + summed(rng.normal(0, 0.02, size)),
        "p_ramp": 0.5 + (place - 48) / 200 * (-1) ** frame["subject"],
        "p_reversing": np.where(place < 8, 80, 20),
        "frame_rate": np.where(rng.random(size) < 0.02, 59, 60),
        "level": 5 - place // 20,
        "day": np.where(place < 8, "05/03/2025 10:00", "02/04/2025 10:00"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("learns", [True, False])
def test_columns_that_are_no_clocks(size, learns):
    for seed in range(3):
        rng, frame = np.random.default_rng(seed), BARE.loc[SIZES[size]]
        frame = frame if learns else frame.assign(choice=rng.integers(1, 3, len(frame)))
        assert_same_trials(hb.read_log(frame.assign(**harmless_columns(frame, rng))), frame)


def test_countdowns_under_other_names_are_cleared_by_the_choices():
    assert_same_trials(hb.read_log(BARE.assign(tokens=97 - TRIAL, timer=300 - 3.1 * TRIAL)), LOG)


def test_a_learner_that_errs_only_at_first_is_not_sorted():
    right = TRIAL.gt(1 + LOG["subject"] % 4)
    frame = BARE.assign(choice=1 + right, reward=1.0 * right)
    assert len(hb.read_log(frame.assign(**harmless_columns(frame, np.random.default_rng(0)))).table) == len(LOG)


LATE = LOG.index % 20 == 7


@pytest.mark.parametrize(
    "others",
    [
        {"total": (LOG.index % 5 > 0).cumsum()},
        {"total": np.where(LOG.index % 5 > 0, 1, -1).cumsum()},
        {"round": TRIAL},
    ],
)
def test_misses_that_another_column_leaves_empty_are_trials(others):
    frame = BARE.assign(**others).astype(float)
    frame.loc[LATE, ["choice", "reward", *others]] = np.nan
    assert (hb.read_log(frame).table["choice"] == "").sum() == LATE.sum()


@pytest.mark.parametrize("others", [{}, {"trial_index": TRIAL}])
def test_a_labs_own_trial_type_makes_no_event_list(others):
    frame = BARE.assign(trial_type="free", rt=np.where(LATE, 2.0, 0.5), reward=LOG["reward"].mask(LATE), **others)
    assert hb.read_log(frame).table["reward"].isna().sum() == LATE.sum()
    assert (hb.read_log(frame.assign(choice=LOG["choice"].mask(LATE))).table["choice"] == "").sum() == LATE.sum()
    assert "as breaks and instructions do" in stop(frame.assign(trial_index=TRIAL, time_elapsed=900 * TRIAL))


OTHER = BARE.query("subject == 2")


@pytest.mark.slow
@pytest.mark.parametrize(
    "pieces",
    [
        (ONE, ONE),
        (BARE, BARE),
        (ONE, ONE[["reward", "choice", "subject"]]),
        (ONE.drop(columns="subject"), OTHER.drop(columns="subject")),
        [ONE.rename(columns={"choice": "Response"})] * 2,
    ],
)
def test_a_second_header_among_unnumbered_trials_stops_the_log(check, pieces):
    Path("log.csv").write_text("".join(piece.to_csv(index=False) for piece in pieces))
    assert "under a second header" in stop("log.csv")
    assert len(check.following("log.csv").table) == sum(map(len, pieces))


@pytest.mark.parametrize("pieces", [(ONE, OTHER), (ONE.assign(block=1), OTHER.assign(subject=1, block=2))])
def test_a_header_between_subjects_or_blocks_does_not(tmp_path, pieces):
    (tmp_path / "log.csv").write_text("".join(piece.to_csv(index=False) for piece in pieces))
    log, expected = hb.read_log(tmp_path / "log.csv"), hb.read_log(pd.concat(pieces))
    assert (log.fingerprint, set(log.table) - set(expected.table)) == (expected.fingerprint, {"source", "folder"})


@pytest.mark.parametrize("delimiter", ",\t ")
@pytest.mark.parametrize("scale", [1, 1000])
def test_a_row_that_lacks_only_its_last_cell_is_read(tmp_path, delimiter, scale):
    frame = LOG[:192].assign(rt=(scale * np.random.default_rng(0).uniform(0.3, 2, 192)).round(3 * (scale == 1)))
    lines = frame.to_csv(index=False, sep=delimiter).splitlines()
    lines[5] = lines[5].rpartition(delimiter)[0]
    (tmp_path / "log.txt").write_text("\n".join(lines))
    assert_same_trials(hb.read_log(tmp_path / "log.txt"), frame)

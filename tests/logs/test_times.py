"""Response times, as labs save them."""

import numpy as np
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.logs.times import times_in
from tests.support.accumulators import timed_study

FRAME = timed_study(n_subjects=4, n_trials=30)[0]


def read(frame, **options):
    log = hb.read_log(frame, **options)
    seconds, notes = times_in(log.lanes.columns, "choice")
    return seconds[np.argsort(log.rows)], " ".join(notes)


def hashed(frame):
    return Likelihood(hb.get_learner("rw+ddm"), hb.read_log(frame).lanes).binding.times_hash


def test_milliseconds_give_the_very_same_numbers_as_seconds():
    in_milliseconds = FRAME.assign(rt=(FRAME["rt"] * 1000).round(1))
    assert read(FRAME)[0].tolist() == read(in_milliseconds)[0].tolist() == FRAME["rt"].tolist()
    assert not read(FRAME)[1]
    assert "as milliseconds" in read(in_milliseconds)[1]
    assert hashed(FRAME) == hashed(in_milliseconds) != hashed(FRAME.assign(rt=FRAME["rt"] + 0.1))


@pytest.mark.parametrize("subjects", [[2], [1, 2], [1, 2, 4]])
def test_subjects_who_were_saved_in_the_other_unit_are_read_in_it(subjects):
    seconds, notes = read(FRAME.assign(rt=FRAME["rt"] * np.where(FRAME["subject"].isin(subjects), 1000, 1)))
    assert seconds.tolist() == FRAME["rt"].tolist()
    assert "unlike the rest" in notes


def test_a_subject_who_only_mashes_keys_keeps_the_logs_unit():
    seconds, _ = read(FRAME.assign(rt=FRAME["rt"] * np.where(FRAME["subject"] == 1, 40, 1000)))
    assert np.median(seconds[:30]) < 0.1


def test_a_median_that_suits_neither_unit_is_a_question_that_a_name_answers():
    slow = FRAME.assign(rt=FRAME["rt"] * 60)
    with pytest.raises(hb.InputError, match=r"in seconds or in milliseconds\?.*--column rt_s=rt"):
        read(slow)
    np.testing.assert_allclose(read(slow, columns={"rt_s": "rt"})[0], slow["rt"])
    np.testing.assert_allclose(read(slow, columns={"rt_ms": "rt"})[0], slow["rt"] / 1000)


def test_a_column_of_another_name_can_be_named():
    renamed = FRAME.rename(columns={"rt": "key_resp.rt"})
    assert read(renamed, columns={"rt": "key_resp.rt"})[0].tolist() == FRAME["rt"].tolist()


def test_the_column_that_was_named_wins_over_one_that_gives_its_unit():
    both = FRAME.assign(rt_ms=1000 * FRAME["rt"] + 300, decision=2 * FRAME["rt"])
    seconds, notes = read(both)
    np.testing.assert_allclose(seconds, FRAME["rt"] + 0.3)
    assert "not of 'rt'. To change that, pass --column rt=rt." in notes
    for named in ("rt", "decision"):
        seconds, notes = read(both, columns={"rt": named})
        assert seconds.tolist() == both[named].tolist() and not notes


def test_the_question_of_the_unit_is_about_the_column_that_was_named():
    with pytest.raises(hb.InputError, match="--column rt_s=slow"):
        read(FRAME.assign(slow=FRAME["rt"] * 60), columns={"rt": "slow"})


def test_a_clock_is_known_among_many_short_contexts():
    clocked = FRAME.assign(context=FRAME["trial"] % 6, rt=100 + FRAME.groupby("subject")["rt"].cumsum())
    with pytest.raises(hb.InputError, match="like a clock"):
        read(clocked)


def test_zeros_codes_and_words_are_no_times_and_a_very_fast_one_is():
    odd = FRAME.astype({"rt": object})
    odd.loc[:5, "rt"] = [0, -1, -99, "timeout", None, 0.002]
    seconds, notes = read(odd)
    np.testing.assert_array_equal(seconds, [*[np.nan] * 5, 0.002, *FRAME["rt"][6:]])
    assert "for 5 choices" in notes


def test_an_option_that_is_chosen_by_waiting_for_the_deadline_has_no_time():
    waits = FRAME["choice"] == 2
    seconds, notes = read(FRAME.assign(rt=FRAME["rt"].mask(waits, 1.5 + FRAME["trial"] % 3 / 60)))
    np.testing.assert_array_equal(seconds, FRAME["rt"].mask(waits))
    assert "deadline" in notes


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.rename(columns={"rt": "key_resp.rt"}), "--column rt=key_resp.rt"),
        (FRAME.assign(rt=FRAME["rt"] * (2 * FRAME["choice"] - 3)), "too varied to be codes"),
        (FRAME.assign(rt=FRAME.groupby("subject")["rt"].cumsum()), "like a clock"),
        (FRAME.assign(rt=0), "holds no such times"),
        (FRAME.assign(rt="fast"), "holds no such times"),
    ],
)
def test_a_column_that_holds_no_response_times_is_refused(frame, message):
    with pytest.raises(hb.InputError, match=message):
        hashed(frame)

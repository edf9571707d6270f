"""The meaning of each column of the standard format."""

import io

import numpy as np
import pandas as pd
import pytest

import hbelief as hb


def read(text, **options):
    """Rows are parted by spaces."""
    frame = pd.read_csv(io.StringIO(text.replace(" ", "\n")), dtype=str, keep_default_na=False)
    return hb.read_log(frame, **options)


def shown(log):
    return np.where(log.lanes.shown, log.scale.in_log_units(log.lanes.outcome), -9).round(9).tolist()


def test_subjects_are_text():
    log = read("subject,choice,reward 007,a,1 07,a,0 NA,a,1 7,b,0 10,b,0")
    assert log.subjects == ["007", "07", "7", "10", "NA"]


def test_contexts_interleave_and_blocks_reset_in_trial_order():
    log = read("subject,block,context,trial,choice,reward s,1,x,10,a,4 s,1,y,2,a,2 s,2,x,1,a,5 s,1,x,9,a,3 s,1,x,1,a,1")
    assert log.lanes.length.tolist() == [3, 1, 1]
    assert [row[0] for row in shown(log)] == [1, 3, 4, 2, 5]
    assert log.initial_value == pytest.approx(((1 + 3 + 4) / 3 + 2 + 5) / 3)
    assert log.lanes.zero == pytest.approx(0.5 - log.initial_value / (2 * np.std([1, 2, 3, 4, 5])))


def test_what_is_scored_and_what_is_learned():
    log = read("subject,choice,reward,forced,scored s,,99,0,1 s,a,,0,1 s,a,1,1,1 s,b,0,0,0 s,b,1,,")
    assert log.lanes.scored.tolist() == [False, True, False, False, True]
    assert shown(log) == [[-9, -9], [-9, -9], [1, -9], [-9, 0], [-9, 1]]


def test_forgone_outcomes_reach_the_right_option_and_payoffs_none():
    assert shown(read("subject,choice,reward,forgone,payoff_b s,a,1,3,7 s,a,2,,7")) == [[1, 3], [2, -9]]
    assert shown(read("subject,offered,choice,reward,forgone s,a|b,a,1,2 s,c|b,b,3,4")) == [
        [1, 2, -9],
        [-9, 3, 4],
    ]
    assert shown(read("subject,choice,reward,forgone_A,forgone_B,forgone_C s,A,1,,2,3 s,B,4,5,,")) == [
        [1, 2, 3],
        [5, 4, -9],
    ]


@pytest.mark.parametrize(
    ("text", "options", "on_offer"),
    [
        ("subject,choice,reward s,a,1 s,a,0", None, [2, 2]),
        ("subject,choice,reward s,a,1 s,a,0", 4, [4, 4]),
        ("subject,choice,reward s,a,1 s,b,0 s,c,0 t,a,1", None, [3, 3, 3, 3]),
        ("subject,context,choice,reward s,1,a,1 s,1,b,0 s,2,c,0 s,2,d,1", None, [2, 2, 2, 2]),
        ("subject,offered,choice,reward s,a|b,a,1 s,,a,0 s,c|a,a,0", None, [2, 3, 2]),
        ("subject,context,offered,choice,reward s,1,a|b,a,1 s,2,c|d|e,c,0", None, [2, 3]),
    ],
)
def test_how_many_options_are_on_offer(text, options, on_offer):
    assert read(text, options=options).lanes.offered.sum(axis=1).tolist() == on_offer


def test_a_single_option_on_offer_is_no_choice():
    assert read("subject,offered,choice,reward s,a,a,1 s,a|b,a,0").lanes.scored.tolist() == [False, True]


def test_one_label_has_many_spellings_and_a_miss_many_codes():
    log = read(
        "subject,choice,reward s,1,1 s,1.0,0 s,Left,1 s,LEFT,0 s,None,0 s,null,0 s,NaN,0 s,NA,0 s,-1.0,0",
        missed=[-1],
    )
    assert log.table["choice"].tolist() == ["1", "1", "LEFT", "LEFT", "", "", "", "", ""]


def test_flags_have_many_spellings():
    log = read("subject,choice,reward,forced s,a,1,true s,a,0,TRUE s,a,1,yes s,a,1,1.0 s,a,1,No s,a,1,false")
    assert log.lanes.forced.tolist() == [True] * 4 + [False] * 2


def test_a_trial_may_be_repeated_after_a_miss():
    assert read("subject,trial,choice,reward s,1,,0 s,1,,0 s,1,a,1 s,2,a,0").lanes.scored.tolist() == [
        False,
        False,
        True,
        True,
    ]


TIMED = (
    "subject,phase,rt,late,choice,reward "
    "1,Practice,0.5,false,a,0 1,main,0.1,false,a,1 1,main,,true,b,0 2,MAIN,0.9,false,b,0"
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("phase == 'main'", 3),
        ("Phase != 'practice' & RT < 5", 2),
        ("`rt` * 1000 >= 100 and subject == '1'", 2),
        ("subject != 2", 3),
        ("subject in ['1']", 3),
        ("not late", 3),
        ("late == False", 3),
        ("rt.notna()", 3),
        ("phase.str.startswith('ma')", 3),
    ],
)
def test_where(where, kept):
    assert len(read(TIMED, where=where).table) == kept


def test_where_says_when_it_cuts_a_sequence_or_a_value_is_absent():
    assert "removed 1 trial that came before" in read(TIMED, where="phase == 'main'").reading.notes[0]
    assert not read(TIMED, where="subject == 1").reading.notes
    assert "no row has 'practise'" in read(TIMED, where="phase != 'practise'").reading.notes[0]


def test_score_where_keeps_the_learning():
    log = read(TIMED, score_where="rt > 0.2")
    assert log.lanes.scored.tolist() == [True, False, False, True]
    assert log.lanes.shown.sum() == 4


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("subject,choice s,a", {}, "no 'reward' column"),
        ("subject,choice,reward", {}, "no rows"),
        ("subject,choice,reward s,a,1 s,a,win", {}, "row 2, column 'reward': 'win' is not a number"),
        ("subject,choice,outcome s,a,1 s,a,inf", {}, "row 2, column 'outcome': 'inf' is not a number"),
        ("subject,choice,reward s,a,1 ,a,0", {}, "row 2, column 'subject': an empty cell"),
        ("subject,context,choice,reward s,x,a,1 s,,a,0", {}, "row 2, column 'context'"),
        ("subject,trial,choice,reward s,1,a,1 s,,a,0", {}, "row 2, column 'trial'"),
        (
            "subject,trial,choice,reward s,1,a,1 s,1.0,a,0",
            {},
            "row 2 repeats subject 's', trial '1.0' from .* row 1",
        ),
        ("subject,block,trial,choice,reward s,1,#REF!,a,1 s,1,2,a,0 s,2,3,a,0", {}, "row 1, column 'trial'"),
        ("subject,trial,choice,reward s,1,a,1 s,1,,0", {}, "repeats"),
        ("subject,choice,reward,forced s,a,1,2", {}, "'2' is not a flag"),
        ("subject,offered,choice,reward s,a|b,a,1 s,a|b,c,0", {}, "row 2, column 'choice': 'c' is not among"),
        ("subject,choice,reward,forgone s,a,1,0", {"options": 3}, "did not offer exactly two"),
        ("subject,offered,choice,reward,forgone_c s,a|c,a,1, s,a|b,a,0,1", {}, "row 2, column 'forgone_c'"),
        ("subject,choice,reward,forgone_rewards s,a,1,0", {}, "--column forgone=forgone_rewards"),
        ("subject,choice,reward s,a,1 s,b,0 s,c,0", {"options": 2}, "3 options in one context .*'c'"),
        (TIMED, {"where": "phse == 'main'"}, "Did you mean 'phase'"),
        (TIMED, {"where": "phase = 'main'"}, "not an expression"),
        (TIMED, {"where": "phase > 2"}, "'Practice' is not a number"),
        (TIMED, {"where": "rt > 9"}, "none of the 4 trials"),
        (TIMED, {"where": "rt + 1"}, "not true or false"),
        (TIMED, {"where": "rt.to_csv('x')"}, "may use comparisons"),
        ("subject,choice,reward 07,a,1 7,a,0", {"where": "subject != 7"}, "subjects are text"),
        (TIMED, {"initial_value": float("nan")}, "finite"),
    ],
)
def test_a_faulty_log_is_explained(text, options, message):
    with pytest.raises(hb.InputError, match=message):
        read(text, **options)


def test_a_dataframe_is_read_by_its_values_and_left_unchanged(optimists):
    typed = optimists.assign(subject=optimists["subject"].str[1:].astype(float), choice=optimists["choice"] == "A")
    typed = typed.astype({"reward": "Int64", "context": "category"}).set_index(["subject", "trial"])
    before = typed.copy()
    log = hb.read_log(typed)
    assert log.subjects[:2] == ["1", "2"] and typed.equals(before)
    assert (log.lanes.outcome == hb.read_log(optimists).lanes.outcome).all()

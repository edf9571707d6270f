"""Derived columns, words with values, lists of keys, and what `check` says when several things are wrong."""

import builtins
import operator
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbelief as hb
from hbelief.logs import cells
from hbelief.logs.rules.evaluation import Scope, rows_where
from hbelief.logs.rules.expressions import parse
from hbelief.logs.sheet import Sheet
from tests.support.advice import Checker, assert_same_trials, options_in, saved
from tests.support.lab_files import assert_reads_as, small_study
from tests.support.studies import study

LOG = small_study()


@pytest.fixture
def check(hbelief_command):
    return Checker(hbelief_command)


TABLE = pd.DataFrame(
    {"a": [1, -2, 0, np.nan, 3.5, 2], "b": [4, np.nan, 2, 7, -1, 2], "w": ["x", "y", None, "x", "z", "y"]}
)
SHEET = Sheet({name: cells.text(TABLE[name]) for name in TABLE}, pd.Categorical(["table"] * 6), np.arange(6))
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt}


def combined(operators, left, right):
    """An expression, and its value in pandas' types that carry NA along."""
    return st.builds(
        lambda sign, one, other: (f"({one[0]} {sign} {other[0]})", operators[sign](one[1], other[1])),
        st.sampled_from(list(operators)),
        left,
        right,
    )


COLUMNS = st.sampled_from([(name, TABLE[name].astype("Float64")) for name in "ab"])
CONSTANTS = st.integers(0, 4).map(lambda number: (str(number), number))
NUMBERS = st.recursive(COLUMNS, lambda inner: combined(ARITHMETIC, inner, inner | CONSTANTS), max_leaves=3)
WORDS = combined(
    COMPARISONS, st.just(("w", TABLE["w"].astype("string"))), st.sampled_from([(repr(w), w) for w in "xyq"])
)
CONDITIONS = st.recursive(
    combined(COMPARISONS, NUMBERS, NUMBERS | CONSTANTS) | WORDS.map(lambda own: (own[0], own[1].astype("boolean"))),
    lambda inner: (
        combined({"and": operator.and_, "or": operator.or_}, inner, inner)
        | inner.map(lambda own: (f"(not {own[0]})", ~own[1]))
    ),
    max_leaves=4,
)


def derived(text):
    return cells.numbers(Scope(SHEET, text).column(parse(text, text)))


@settings(max_examples=40)
@given(CONDITIONS)
def test_filters_keep_the_rows_that_pandas_would(condition):
    expected = TABLE.eval(condition[0], engine="python")
    assert rows_where(SHEET, condition[0], "--where", []).tolist() == expected.tolist()


@settings(max_examples=40)
@given(CONDITIONS, NUMBERS, NUMBERS)
def test_a_derived_cell_is_empty_where_it_cannot_be_known(condition, first, second):
    holds = condition[1].astype("Float64").to_numpy(float, na_value=np.nan)
    np.testing.assert_array_equal(derived(condition[0]), holds)
    values = [number[1].to_numpy(float, na_value=np.nan) for number in (first, second)]
    expected = np.select([holds == 1, holds == 0], values, np.nan)
    np.testing.assert_array_equal(derived(f"{first[0]} if {condition[0]} else {second[0]}"), expected)


PIECES = re.findall(
    r"\S+",
    "a w `b` 1 0 1e999 'x' '(' None ( ) [ ] , . + - ** / % == < in not and if else ~ lambda : for := @ f'{a}' b'x' 1j "
    "abs( log( max( previous( first( cumsum( open( eval( __import__( .__class__ .str.contains( .isin( .between( "
    ".fillna( .str.extract( .to_csv( .isna()",
)
OF_PYTHON = [
    "open('made', 'w')", "a.to_csv('made')", "a.__class__.__init__.__globals__", "(lambda: open('made', 'w'))()",
    "[open('made', 'w') for _ in a]", "f'{open(0)}'", "9 ** 9 ** 9 ** 9", "w * 10 ** 10", "-" * 5000 + "a", "(" * 500,
    "a.abs(open('made', 'w'))", "1" + "0" * 400 + " + a", "a + " * 5000 + "a", "abs", "a.str", "`a",
]  # fmt: skip


def assert_is_no_python(text):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("eval", "exec", "open"):
            patch.setattr(builtins, name, lambda *_, **__: pytest.fail("An expression ran Python"))
        try:
            found = len(derived(text))
        except hb.InputError:
            found = None
    return found


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=7), st.integers(0, 2))
def test_any_text_gives_a_column_or_a_message(pieces, n_closing):
    assert assert_is_no_python(" ".join(pieces) + ")" * n_closing) in (None, 6)


@pytest.mark.parametrize("text", OF_PYTHON, ids=lambda text: text[:30])
def test_python_is_not_run(text):
    assert assert_is_no_python(text) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("abs(a) + b.abs()", [5, None, 2, None, 4.5, 4]),
        ("max(a, b, 3) // 2", [2, None, 1, None, 1, 1]),
        ("a.fillna(b) ** 2", [1, 4, 0, 49, 12.25, 4]),
        ("previous(a)", [None, 1, -2, 0, 0, 3.5]),
        ("w != previous(w, 'x')", [0, 1, None, 1, 1, 1]),
        ("cumsum(w == 'X')", [1, 1, 1, 2, 2, 2]),
        ("0 < a <= 2", [1, 0, 0, None, 0, 1]),
        ("a.between(0, 2, 'left')", [1, 0, 1, None, 0, 0]),
        ("w not in ['x', 'z']", [0, 1, None, 0, 0, 1]),
        ("w.str.endswith(('Y', 'z'))", [0, 1, None, 0, 1, 1]),
        (r"a.str.extract('\.(\d)')", [None, None, None, None, 5, None]),
        ("log(a) if a > 0 and a < 2 else None", [0, None, None, None, None, None]),
    ],
)
def test_functions(text, expected):
    np.testing.assert_array_equal(derived(text), np.array(expected, dtype=float))


def test_rules_read_the_files_columns_and_each_others():
    forced = LOG["trial"] % 4 == 0
    frame = LOG.assign(context=LOG["context"].mask(forced, -LOG["context"]), **{"fb.pence": LOG["reward"] * 100})
    rules = {"reward": "pounds", "pounds": "fb.pence / 100", "forced": "context < 0", "context": "abs(context)"}
    log = hb.read_log(frame.drop(columns="reward"), columns=rules)
    assert log.fingerprint == hb.read_log(LOG.assign(forced=forced)).fingerprint


def test_a_running_total_gives_the_outcomes():
    frame = LOG.assign(total=LOG["reward"].groupby(LOG["subject"]).cumsum()).drop(columns="reward")
    assert_reads_as(LOG, frame, columns={"reward": "total - previous(total, 0)"})
    with pytest.raises(hb.InputError, match=r"row 1, only one of two terms is empty.*previous\(total, 0\)"):
        hb.read_log(frame, columns={"reward": "total - previous(total)"})
    with pytest.raises(hb.InputError, match="follows the order of the rows"):
        hb.read_log(frame[::-1], columns={"reward": "total - previous(total, 0)"})


def test_codes_do_not_hide_in_an_expression():
    frame = LOG.assign(
        key=LOG["choice"].map({1: "f", 2: "j"}).fillna("late"), points=LOG["reward"].mask(LOG.index == 5, -99)
    )
    rules = {"choice": "1 if key == 'f' else 2", "reward": "2 if points > 1 else 0.1"}
    with pytest.raises(hb.InputError, match="--no-outcome=-99"):
        hb.read_log(frame, columns=rules, missed="late")
    expected = LOG.assign(reward=LOG["reward"].mask(LOG.index == 5))
    assert_reads_as(expected, frame, columns=rules, missed="late", no_outcome=-99)


def test_words_are_given_values(check):
    frame = LOG.assign(feedback=LOG["reward"].map({2: "Correct", 0.1: "wrong"}).fillna("too slow")).drop(
        columns="reward"
    )
    assert check.offers(saved(frame)) == ["--column reward=feedback:correct=1,wrong=0"]
    assert_reads_as(LOG, frame, columns={"reward": "feedback:correct=2,wrong=0.1"})
    log = hb.read_log(LOG, columns={"context": "context:1=gains,2=losses", "choice": "choice:1='A',2='B'"})
    assert (set(log.table["context"]), set(log.table["choice"])) == ({"gains", "losses"}, {"A", "B", ""})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"choice": "choice:1=lft,2=rght"}, "no column 'lft'.*needs quotes"),
        ({"kind": "choice:1=contxt,2=rewrd"}, "Did you mean 'context'"),
        ({"reward": "choice:1=5"}, "row .*'2' is none of '1'"),
        ({"late": "trail > 6"}, "no column 'trail'.*Did you mean 'trial'"),
        ({"late": "floor(trial)"}, "may use comparisons"),
        ({"late": "trial / (trial - 2)"}, "not a finite number in .*row 2"),
        ({"late": "first(trial)"}, "needs --trial-start"),
        ({"one": "two + 1", "two": "one + 1"}, "each need another"),
        ({"forced": "trial + 1"}, "is not a flag"),
    ],
)
def test_a_faulty_rule_is_explained(columns, message):
    with pytest.raises(hb.InputError, match=message):
        hb.read_log(LOG, columns=columns)


def test_derived_columns_are_predictors_in_a_study_file(hbelief_command):
    saved(study(n_subjects=6).rename(columns={"reward": "feedback"}))
    saved(pd.DataFrame({"subject": [f"s{number}" for number in range(1, 7)], "age": range(20, 80, 10)}), "people.csv")
    Path("study.toml").write_text(
        'logs = "log.csv"\ncovariates = "people.csv"\nformulas = ["asymmetry ~ group + second"]\n[columns]\n'
        "group = \"'old' if age >= 50 else 'young'\"\nsecond = \"context == 'y'\"\nwon = \"feedback > 0\"\n"
    )
    table = hb.read_study("study.toml").read_log().table
    assert (table["group"] == np.where(table["age"] >= 50, "old", "young")).all() and table["won"].equals(
        table["reward"]
    )
    _, out, error = hbelief_command("check --study study.toml")
    assert "group[young] against old; one unit of second" in out, error


def test_a_covariate_may_say_which_key_was_which():
    people = pd.DataFrame({"subject": [1, 2, 3], "swapped": [0, 1, 0]})
    frame = LOG.assign(key=LOG["choice"].mask(LOG["subject"] == 2, 3 - LOG["choice"])).drop(columns="choice")
    assert_reads_as(LOG, frame, columns={"choice": "3 - key if swapped else key"}, covariates=people)


def test_keeping_only_the_subjects_of_the_covariates(check):
    saved(pd.DataFrame({"subject": [1, 3, 4], "age": [30, 40, 50]}), "people.csv")
    assert check.read(check.suggested(f"{saved(LOG)} --covariates people.csv")).subjects == ["1", "3"]
    with pytest.raises(hb.InputError, match="It has '02', but names must match exactly"):
        hb.read_log(LOG, covariates=pd.DataFrame({"subject": ["1", "02"]}), only_listed=True)


def pressed(lists):
    keys = LOG["choice"].map({1: "f", 2: "j"})
    cells = ["[]" if pd.isna(key) else lists[row % len(lists)].format(key) for row, key in enumerate(keys)]
    return LOG.drop(columns="choice").assign(**{"resp.keys": cells, "resp.rt": "[0.5, 0.75]", "one": 1, "two": 2})


def test_a_key_that_was_repeated_is_one_key():
    frame = pressed(["['{}']", "['{0}', '{0}']", "{}", "[u'{}']"])
    assert_reads_as(LOG.replace({"choice": {1: "f", 2: "j"}}), frame, columns={"choice": "resp.keys"})
    log = assert_reads_as(LOG, frame, columns={"choice": "resp.keys:f=one,j=two", "rt": "resp.rt"})
    assert set(log.table["rt"]) == {0.5}


@pytest.mark.parametrize("rule", ["resp.keys", "resp.keys:f=one,j=two"])
@pytest.mark.parametrize(("listed", "answer"), [("['{}', 'x']", 0), ("['x', '{}']", 1)])
def test_different_keys_on_one_trial_are_asked_about(check, rule, listed, answer):
    path = saved(pressed(["['{}']", listed]))
    assert_same_trials(check.read(f"{path} {check.offers(f'{path} --column choice={rule}')[answer]}"), LOG)


def three_of_four(order):
    """The other options' outcomes are in the order of their labels, or of their places."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(60):
        offered = rng.permutation([2, 10, 30, 50])[: rng.integers(2, 4)].tolist()
        paid, choice = {option: option + rng.integers(5) for option in offered}, rng.choice(offered)
        others = [option for option in (sorted(offered) if order == "label" else offered) if option != choice]
        row = {"subject": 1, "offered": "|".join(map(str, offered)), "choice": choice, "reward": paid[choice]}
        row |= {f"other{place}": paid[option] for place, option in enumerate(others, 1)}
        rows.append(row | {f"forgone_{option}": paid[option] for option in others})
    return pd.DataFrame(rows)


def test_forgone_outcomes_whose_options_change(check):
    by_label, by_place = three_of_four("label"), three_of_four("place")
    rule = "--column forgone=other1,other2"
    with_a_miss = pd.concat([by_label.filter(regex="^(?!forgone)"), pd.DataFrame({"subject": [1]})])
    assert_same_trials(hb.read_log(with_a_miss, columns={"forgone": "other1,other2"}), by_label)
    assert_same_trials(check.read(f"{saved(by_label.filter(regex='^(?!forgone)'))} {rule}"), by_label)
    assert_same_trials(check.read(check.suggested(f"{saved(by_place.filter(regex='^(?!forgone)'))} {rule}")), by_place)


def test_a_forgone_outcome_for_each_side():
    left = np.resize([1, 2, 2], len(LOG))
    paid = {side: LOG["reward"].where(LOG["choice"] == option, 0.5) for side, option in (("l", left), ("r", 3 - left))}
    frame = LOG.assign(left=left, right=3 - left, **paid)
    log = hb.read_log(
        frame, columns={"offered": "left,right", "forgone": "l,r", "reward": "l if choice == left else r"}
    )
    assert_same_trials(log, LOG.assign(forgone=0.5))


def test_an_unrelated_response_column_is_named_as_the_cause(check):
    frame = LOG.rename(columns={"choice": "key_press"}).assign(response=np.where(LOG["trial"] == 12, "yes", ""))
    error = check.command(f"check {saved(frame)}")[2]
    assert "the choices come from 'response', which is empty beside 91%" in error
    assert_same_trials(check.read(f"log.csv {options_in(error)[0]}"), LOG)
    with pytest.raises(hb.InputError, match=r"3 have no choice and 33 are forced.*took `choice` from 'response'"):
        hb.read_log(LOG.rename(columns={"choice": "response"}).assign(forced=1))


def test_check_lists_the_problems_together_and_suggests_a_command(check):
    truth = study(n_subjects=8, n_trials=80)
    late, coded = truth.index % 50 == 0, truth.index % 50 == 7
    frame = truth.assign(choice=truth["choice"].mask(late, "timeout"), reward=truth["reward"].mask(coded, -99))
    path = saved(frame.rename(columns={"subject": "ppt", "reward": "points", "context": "casino"}), "my log.csv")
    code, _, error = check.command(f"check '{path}' --where \"ppt != 's1'\"")
    assert code == 2 and [line[:2] for line in error.splitlines() if line[:1].isdigit()] == ["2.", "3.", "4."]
    expected = truth.assign(reward=truth["reward"].mask(coded))[~late].query("subject != 's1'")
    assert_same_trials(check.read(error.rpartition("hbelief check ")[2]), expected)


def test_what_another_option_would_have_paid_is_no_code():
    frame = study(n_subjects=6)
    frame = frame.assign(reward=frame["reward"].mask(frame.index % 20 == 0, -1))
    with pytest.raises(hb.InputError, match="stands apart"):
        hb.read_log(frame)
    assert hb.read_log(frame.assign(payoff_A=frame["reward"][::-1].to_numpy())).extremes == (-1, 1)

"""A term's label says what was computed, and is its own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbelief as hb
from hbelief.inference.formulas.building import design_of
from hbelief.inference.formulas.formula import parse_formula
from hbelief.results.store.layout import Layout


@pytest.fixture(scope="module")
def frame(optimists):
    number = optimists["subject"].str[1:].astype(int)
    return optimists.assign(a=number % 5, b=number % 3, c=number % 4, other=number**2)


def call_of(text):
    formula = parse_formula(f"beta ~ {text}")
    (label,) = formula.terms[0].predictors
    return label, formula.parsed[label].call


@pytest.mark.parametrize(
    ("written", "label"),
    [
        *((text, text) for text in ["I(1 - (a - b))", "I((a + b) * c)", "I(a / (b * c))", "I(-(a + b))"]),
        *((text, text) for text in ["scale(np.log(a / (b + 1)))", "I((a > 1) * b)", "I(`a - b` - c)", "I(a * -b)"]),
        ("I(((a) - b) - (c*a))", "I(a - b - c * a)"),
        ("{a-(b-c)}", "I(a - (b - c))"),
        ("I(-a ** 2)", "I((-a) ** 2)"),
        ("T(group,'a-(b)')", "T(group, 'a-(b)')"),
    ],
)
def test_a_label_has_the_brackets_that_it_needs(written, label):
    assert call_of(written)[0] == label


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "c"]),
    lambda inner: (
        st.builds("(-{})".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(EXPRESSIONS)
def test_a_label_reads_back_as_the_same_term_and_means_the_same_in_python(expression):
    label, call = call_of(f"I({expression})")
    assert call_of(label) == (label, call)
    values = {"I": lambda value: value, "a": np.float64(2), "b": np.float64(3), "c": np.float64(0.5)}
    with np.errstate(all="ignore"):
        np.testing.assert_equal(eval(label, values), eval(expression, values))


@pytest.mark.parametrize(
    "formulas", ["beta ~ I(a - b - c) + I(a - (b - c))", ["alpha ~ I(a - b - c)", "beta ~ I(a - (b - c))"]]
)
def test_terms_that_differ_only_in_brackets_are_not_taken_for_one(frame, formulas):
    log = hb.read_log(frame)
    with pytest.raises(hb.InputError, match=r"'I\(a - b - c\)' and 'I\(a - \(b - c\)\)' both come from"):
        design_of(log, formulas)
    assert list(design_of(log, formulas, saved=True).effects) == ["I(a - (b - c))"]


def test_a_fit_of_one_is_not_reused_for_the_other(frame):
    first, second = (design_of(hb.read_log(frame), f"beta ~ I({text})") for text in ("a - b - c", "a - (b - c)"))
    assert first.fingerprint != second.fingerprint


@pytest.mark.parametrize(
    ("column", "formula", "message"),
    [
        ("scale(a)", "beta ~ `scale(a)` + scale(a)", "Rename the column"),
        ("a:b", "beta ~ `a:b` + a * b", "both be called"),
    ],
)
def test_a_column_that_is_named_like_another_term_is_refused(frame, column, formula, message):
    with pytest.raises(hb.InputError, match=message):
        design_of(hb.read_log(frame.rename(columns={"other": column})), formula)


@pytest.mark.slow
def test_fits_that_were_saved_without_brackets_get_them(frame, tmp_path, blank_reports):
    result = hb.fit(frame, "rw", formulas="beta ~ I(a - (b - c))", progress=False)
    by_map, joint = result.map_fits["rw"], result.posterior_fits["rw"]

    def bare(names):
        return [name.replace("(b - c)", "b - c") for name in names.to_numpy().tolist()]

    tree = joint.tree.copy()
    for group in ("posterior", "sensitivity"):
        tree[group] = tree[group].to_dataset().assign_coords(quantity=bare(tree[group]["quantity"]))
    effects = by_map.effects.assign(quantity=bare(by_map.effects["quantity"]))
    layout = Layout(result.save(tmp_path))
    layout.write_fit("rw", "map", replace(by_map, effects=effects))
    layout.write_fit("rw", "posterior", replace(joint, tree=tree))
    saved = hb.load(tmp_path)
    assert "beta:I(a - b - c)" in tree["posterior"]["quantity"] and list(saved.verdict.effects) == [
        "beta:I(a - (b - c))"
    ]
    for table in ("effects", "summary", "sensitivity"):
        pd.testing.assert_frame_equal(getattr(saved, table), getattr(result, table))

"""What a formula means, and what is refused before anything compiles."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hbelief as hb
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.two_stage import _least_squares
from hbelief.inference.population import effects, overall
from hbelief.verdict.notes import notes_on_levels
from tests.support.altering import shown
from tests.support.studies import study, with_predictors


@pytest.fixture(scope="module")
def frame(optimists):
    return with_predictors(optimists)


def hierarchy_of(frame, learner, formulas, **options):
    return Hierarchy(hb.get_learner(learner), design_of(hb.read_log(frame), formulas, **options))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "formulas", "shared", "entered"),
    [
        ("asymmetric", ["asymmetry ~ group"], True, "level asymmetry beta"),
        ("asymmetric", ["asymmetry ~ group"], False, "asymmetry"),
        ("asymmetric", ["alpha_pos ~ group"], False, "alpha_pos"),
        ("asymmetric", ["alpha_pos ~ group", "alpha_neg ~ group"], False, "level asymmetry"),
        ("asymmetric", ["asymmetry ~ group", "beta ~ 1"], True, "level asymmetry"),
        ("asymmetric", ["beta ~ group", "alpha_neg ~ 1"], True, "alpha_pos beta"),
        ("rw", ["asymmetry ~ group"], False, "alpha beta"),
        ("asymmetric+trace", ["asymmetry ~ group"], False, "asymmetry trace_rate trace_weight"),
    ],
)
def test_where_a_predictor_enters(frame, learner, formulas, shared, entered):
    fixed = hierarchy_of(frame, learner, formulas, shared=shared).fixed
    assert [column.direction.name for column in fixed if column.label] == entered.split()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("asymmetry ~ gruop", "no such column. Did you mean 'group'"),
        ("asymetry ~ group", "Did you mean 'asymmetry'"),
        ("asymmetry ~ constant", "'constant' is constant"),
        ("asymmetry ~ scale(constant)", "is constant"),
        ("asymmetry ~ C(constant)", "is constant"),
        ("asymmetry ~ age + months", "'months' is collinear.*'age'"),
        ("asymmetry ~ site + group + coded", "'coded' is collinear.*follows exactly from 'group',"),
        ("asymmetry ~ reward", "changes within one block and context of subject 's1'"),
        ("asymmetry ~ group + (group | subject)", "group never varies within one subject"),
        ("asymmetry ~ (context | subject)", "Add '\\+ context'"),
        ("asymmetry ~ group:age", "Add '\\+ group'"),
        ("asymmetry ~ (1 | constant)", "constant is constant"),
        ("asymmetry ~ (1 | age)", "each level of age is one subject"),
        ("asymmetry ~ subject", "nothing to estimate their spread from"),
        ("asymmetry ~ gappy", "empty for 1 subject.*'s3'"),
        ("asymmetry ~ typo", "holds numbers, but also 'unknown'"),
        ("asymmetry ~ stray", "has the labels 'a', 'a.'"),
        ("asymmetry ~ (1 | stray)", "has the labels 'a', 'a.'"),
        ("asymmetry ~ looked_up", "holds '#N/A', where a spreadsheet"),
        ("asymmetry ~ scale(group)", "'group' holds the labels 'a', 'b'"),
        ("asymmetry ~ np.log(age - 21)", "not a finite number"),
        ("asymmetry ~ open(age)", "Cannot evaluate"),
        ("asymmetry ~ 0 + group", "drops the intercept"),
        ("asymmetry ~ group +", "Cannot read the formula"),
        ("asymmetry ~ group, age", "cannot go on with ','"),
        ("asymmetry ~ age group", "cannot go on with 'group'"),
        ("asymmetry ~ group) + age", "cannot go on"),
        ("asymmetry ~ group + 1 | site", "needs parentheses"),
        ("asymmetry ~ age**2", "not powers"),
        ("asymmetry ~ age + I(age**2)", "both come from 'age'"),
        ("asymmetry ~ log(age)", "np.log"),
        ("asymmetry ~ dose", "is empty for 12 subjects"),
        ("group", "names no parameter"),
    ],
)
def test_a_faulty_formula_is_explained_before_anything_compiles(frame, formula, message, monkeypatch):
    monkeypatch.setattr("hbelief.results.models.prepare", None)
    third = frame["subject"] == "s3"
    odd = frame.assign(
        constant=3,
        dose=frame["age"].where(frame["context"] == "x"),
        months=frame["age"] * 12,
        coded=frame["group"] == "a",
        gappy=frame["age"].mask(third),
        typo=frame["age"].astype("str").mask(third, "unknown"),
        stray=frame["group"].mask(third, "a."),
        looked_up=frame["group"].mask(third, "#N/A"),
    )
    with pytest.raises(hb.InputError, match=message):
        hb.fit(odd, formulas=formula, progress=False)


def test_spelling_and_blank_cells_do_not_matter(frame):
    only_first = frame.assign(age=frame["age"].where(frame.groupby(["subject", "context"]).cumcount() == 0))
    plain, other = design_of(hb.read_log(frame), "beta ~ age"), design_of(hb.read_log(only_first), "beta  ~\xa0Age")
    np.testing.assert_array_equal(plain.matrix(plain.terms[0]), other.matrix(other.terms[0]))


def test_a_group_of_one_is_noted(frame):
    slip = frame.assign(group=frame["group"].mask(frame["subject"] == "s3", "aa"))
    assert not notes_on_levels(design_of(hb.read_log(frame), "beta ~ group + age"))
    (note,) = hb.fit(slip, "rw", formulas="beta ~ group", method="map", progress=False).notes
    assert "Only one subject has group 'aa'" in note


def test_the_reference_level_can_be_chosen(frame):
    assert list(design_of(hb.read_log(frame), "beta ~ T(group, “b”)").effects) == ['T(group, "b")[a]']


def test_the_reference_is_first_in_the_alphabet_whatever_its_case(frame):
    log = hb.read_log(frame.replace({"group": {"a": "control", "b": "Patient"}}))
    assert list(design_of(log, "beta ~ group").effects) == ["group[Patient]"]


@pytest.mark.parametrize(
    ("written", "terms"),
    [
        ("group * context", "group, context, group:context, (context | subject)"),
        ("context + (1 | Subject)", "context"),
        ("group + (1 | site/subject)", "group, (1 | site)"),
    ],
)
def test_an_effect_within_subjects_varies_between_them_unless_the_formula_says_not(frame, written, terms):
    assert ", ".join(map(str, design_of(hb.read_log(frame), f"beta ~ {written}").terms)) == terms


def test_a_rate_that_one_condition_never_uses_gets_no_effect():
    table = hb.run("agency", "agency-3:alpha_pos_free=0.4,alpha_neg_free=0.1,alpha_forced=0.2,beta=3", subjects=5).table
    result = hb.fit(table, "agency-3", formulas="alpha_forced ~ agency", method="map", progress=False)
    assert not result.effects["quantity"].str.startswith("alpha_forced").any() and len(result.effects)
    assert "agency has no effect on alpha_forced" in result.notes[-1]


@pytest.mark.slow
def test_a_formula_about_another_learners_rate_gets_a_search_too():
    frame = with_predictors(
        study("confirmatory", {"alpha_conf": 0.5, "alpha_disconf": 0.1, "beta": 6}, 6, forgone=True)
    )
    verdict = hb.fit(frame, formulas="alpha_neg_unchosen ~ group", method="map", progress=False).verdict
    assert verdict.claims["alpha_neg_unchosen:group[b]"].finding.learner.startswith("four-rate")
    assert {"four-rate+trace", "four-rate+lapse"} <= set(verdict.search.accounts["learner"])


def test_map_alone_claims_nothing_of_subjects_who_come_in_groups(frame):
    plain, grouped = (
        hb.fit(frame, "asymmetric", formulas=formulas, method="map", progress=False)
        for formulas in ((), "beta ~ (1 | site)")
    )
    assert (shown(plain.verdict), shown(grouped.verdict)) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("n_patients", "least"), [(2, 0), (15, 0.02)])
def test_clustered_errors_are_not_too_small_for_a_small_group(n_patients, least):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(30), 2)
    columns = np.column_stack([np.ones(60), subject < n_patients, np.tile([0, 1], 30)])
    tests = [
        _least_squares(columns, rng.normal(size=30)[subject] + rng.normal(size=60), np.array([0, 1, 0]), subject)
        for _ in range(400)
    ]
    assert least <= np.mean([test["p"] < 0.05 for test in tests]) < 0.09


def drawn(hierarchy, seed=0):
    flat = np.random.default_rng(seed).uniform(0.1, 0.9, sum(variable.size for variable in hierarchy.variables))
    return hierarchy.population(flat)


@pytest.mark.slow
@given(unit=st.sampled_from([1e-3, 12, 1e4]), origin=st.sampled_from([0, -2000]))
def test_a_predictors_unit_changes_only_the_unit_of_its_effects(frame, unit, origin):
    plain, recoded = (
        hierarchy_of(table, "rw", "beta ~ group * age")
        for table in (frame, frame.assign(age=frame["age"] * unit + origin))
    )
    first, second = (effects(hierarchy, drawn(hierarchy)) for hierarchy in (plain, recoded))
    for name, value in first.items():
        assert second[name] * (unit if "age" in name else 1) == pytest.approx(value, rel=1e-5)


def test_an_effect_is_a_difference_of_population_means(frame):
    """By simulating new subjects at new sites, with correlated slopes."""
    formula = "asymmetry ~ group + age + context + (context | subject) + (1 | site)"
    hierarchy, rng = hierarchy_of(frame, "asymmetric", formula, correlated=True), np.random.default_rng(1)
    population, n_fixed, table = drawn(hierarchy), len(hierarchy.fixed), hierarchy.design.conditions.table
    fresh = np.hstack([np.tile(population.coefficients[:n_fixed], (40_000, 1)), rng.normal(size=(40_000, 9))])
    fresh[:, n_fixed:] *= population.group_sigma[hierarchy.group_of]
    links = hierarchy.links(population._replace(coefficients=fresh), rng.normal(size=(40_000, 6, 12)))
    by_group = hierarchy.loadings(hierarchy.fixed).T @ (
        population.coefficients[:n_fixed] * [column.label == "group[b]" for column in hierarchy.fixed]
    )

    def asymmetry(is_b):
        rates = hierarchy.natural(links + by_group[:, None] * (is_b - (table["group"] == "b").to_numpy(float)))
        return (rates[:, 0] - rates[:, 1]).mean()

    found = effects(hierarchy, population)
    assert found["asymmetry:group[b]"] == pytest.approx(asymmetry(1) - asymmetry(0), abs=5e-4)
    assert found["asymmetry_logit:group[b]"] == pytest.approx(by_group[0] - by_group[1])
    observed = asymmetry((table["group"] == "b").to_numpy(float))
    assert overall(hierarchy, population)["asymmetry"] == pytest.approx(observed, abs=2e-3)


def two_stage(frame, formula, quantity):
    result = hb.fit(frame, "asymmetric", formulas=formula, method="map", progress=False)
    return result, result.effects.set_index("quantity").loc[quantity]


def test_two_stage_is_a_t_test_between_groups_and_a_regression_on_a_number(frame):
    of_subjects = frame.groupby("subject")[["group", "age"]].first()
    result, found = two_stage(frame, "asymmetry ~ group", "asymmetry:group[b]")
    own = result.map_estimates(result.learners[0]).join(of_subjects)
    test = stats.ttest_ind(*(own.query(f"group == '{group}'")["asymmetry"] for group in "ba"))
    assert list(found[["map_p", "map_lower", "map_upper"]]) == pytest.approx([test.pvalue, *test.confidence_interval()])
    line, found = stats.linregress(own["age"], own["beta"]), two_stage(frame, "beta ~ age", "beta:age")[1]
    assert list(found[["map_mean", "map_p"]]) == pytest.approx([line.slope, line.pvalue])


@pytest.mark.parametrize(
    "saved",
    [
        "subject,Group,Age\ns1,a,20.5\ns2,b,31\ns3,a,40\n",
        "\ufeffSubject ;group;age\r\ns2;b;31\r\n s1;a;20,5\r\n;;\r\ns1;a;20,5\r\n",
        "participant_id\tgroup\tage\ns1\ta\t20.5\ns2\tb\t31\n",
    ],
)
def test_covariates_join_by_subject(optimists, tmp_path, saved):
    (tmp_path / "people.csv").write_bytes(saved.encode())
    log = hb.read_log(optimists, covariates=tmp_path / "people.csv", where="age < 35")
    assert log.table.groupby("subject")[["group", "age"]].first().to_numpy().tolist() == [["a", 20.5], ["b", 31]]


def test_covariates_fill_a_column_that_the_log_has_only_in_part(frame):
    people = frame.groupby("subject", as_index=False)["age"].first()
    log = hb.read_log(frame.assign(age=frame["age"].where(frame["trial"] == 1)), covariates=people)
    assert log.table["age"].tolist() == frame["age"].tolist()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"subject": ["007"], "age": [3]}, "lacks 1 subject of the log: '08'. Add them"),
        ({"subject": [7, 8], "age": [3, 4]}, "It has '7', but names must match"),
        ({"subject": ["007", "08", "08"], "age": [3, 4, 5]}, "row 3: subject '08' has a second row"),
        ({"person": ["007", "08"], "age": [3, 4]}, "no column 'subject'"),
        ({"subject": ["007", "08"], "block": [1, 2]}, "a name that logs use for trials"),
        ({"subject": ["007", "08"], "site": ["x", "y"]}, "'site' is 'x' in .* but 'y'"),
        ({"subject": ["007", "08"], "income": ["1,250", "900"]}, "ambiguous"),
    ],
)
def test_faulty_covariates_are_explained(optimists, table, message):
    two = optimists.query("subject in ['s1', 's2']").replace({"subject": {"s1": "007", "s2": "08"}}).assign(site="x")
    with pytest.raises(hb.InputError, match=message):
        hb.read_log(two, covariates=pd.DataFrame(table))

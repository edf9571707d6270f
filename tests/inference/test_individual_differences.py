"""Correlations with a trait, and reliabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import hbelief as hb
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.individual_differences import in_the_population
from tests.conftest import ROOT
from tests.support.altering import unrivalled
from tests.support.individuals import People
from tests.support.pages import inspected, opened

QUICK = hb.Sampling(2, 300, 1000)


@pytest.fixture(scope="module")
def twice():
    table, _ = People((0.6, 0), (0.8, 0.5)).play(24, seed=1)
    return table.assign(group=np.where(table["subject"] % 2, "a", "b"), site=table["subject"] % 6)


def by_map(table, learners="rw", **options):
    return hb.fit(table, learners, method="map", progress=False, **options)


def under(table, values, n_draws=1, learner="rw", **design):
    """The correlations of a population whose variables have these values."""
    hierarchy = Hierarchy(hb.get_learner(learner), design_of(hb.read_log(table), **design))
    flat = np.hstack([np.broadcast_to(values.get(own.name, 0.0), own.size) for own in hierarchy.variables])
    return in_the_population(hierarchy, hierarchy.population(np.tile(flat, (n_draws, 1))))


def residuals(values, held):
    columns = np.column_stack([np.ones(len(values)), held])
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def test_the_joint_reliability_is_that_of_new_subjects_on_the_natural_scale(twice):
    values = {"level_mu": -1, "level_sigma": 1.2, "level_slope_sigma": 1, "level_effect": 0.5, "asymmetry_mu": 1}
    values |= {"asymmetry_sigma": 0.6, "asymmetry_slope_sigma": 1.5, "beta_sigma": 1}
    found = under(twice, values, learner="asymmetric", retest="session")
    z, side = np.random.default_rng(0).normal(size=(4, 300_000)), np.array([[-0.5], [0.5]])
    level, gap = -1 + 1.2 * z[0] + side * (0.5 + z[1]), 1 + 0.6 * z[2] + side * 1.5 * z[3]
    good, bad = special.expit(level + gap / 2), special.expit(level - gap / 2)
    assert found["alpha_neg:retest(session)"] == pytest.approx(np.corrcoef(bad)[0, 1], abs=0.015)
    assert found["asymmetry:retest(session)"] == pytest.approx(np.corrcoef(good - bad)[0, 1], abs=0.015)
    assert found["beta:retest(session)"] == pytest.approx(1)


@pytest.mark.parametrize("between_sites", [0, 1.5])
def test_the_joint_correlation_holds_other_predictors_and_takes_new_levels_of_a_grouping(twice, between_sites):
    table = twice.assign(anxiety=twice["anxiety"] + 10 * (twice["group"] == "b"))
    values = {"alpha_mu": -1, "alpha_sigma": 0.8, "alpha_effect": [1.5, -1], "beta_sigma": 1, "alpha_group_z": 2}
    values |= {"alpha_group_sigma": between_sites}
    found = under(table, values, 400, formulas="alpha ~ anxiety + group + (1 | site)")
    people = table.groupby("subject").first().sample(300_000, replace=True, random_state=0)
    trait, is_b = stats.zscore(people["anxiety"]) / 2, (people["group"] == "b") - 0.5
    noise = np.hypot(0.8, between_sites) * np.random.default_rng(0).normal(size=len(people))
    rate = special.expit(-1 + 1.5 * trait - is_b + noise)
    expected = np.corrcoef(residuals(rate, is_b), residuals(trait, is_b))[0, 1]
    assert found["alpha:correlation(anxiety)"].mean() == pytest.approx(expected, abs=0.03)
    assert 0.01 < found["alpha:correlation(anxiety)"].std() < 0.1
    assert found["beta:correlation(anxiety)"].mean() == pytest.approx(0, abs=0.01)


def test_the_two_stage_figures_are_pearsons(twice):
    result = by_map(twice, formulas="alpha ~ anxiety")
    test = stats.pearsonr(result.map["alpha"], twice.groupby("subject")["anxiety"].first())
    found = result.correlations.set_index("quantity").loc["alpha:correlation(anxiety)"]
    expected = [test.statistic, *test.confidence_interval(), test.pvalue]
    assert list(found[["map_mean", "map_lower", "map_upper", "map_p"]]) == pytest.approx(expected)
    assert not result.effects["quantity"].str.contains("correlation").any()
    assert "The noise in MAP estimates weakens that" in str(result.verdict)

    table = twice.query("subject != 3 or session == 1")
    first, second = (by_map(table.query(f"session == {n} and subject != 3")).map["beta"] for n in (1, 2))
    found = by_map(table, retest="Session").correlations.set_index("quantity").loc["beta:retest(session)"]
    test = stats.pearsonr(first, second)
    assert list(found[["map_mean", "map_lower"]]) == pytest.approx([test[0], test.confidence_interval().low], abs=1e-3)


def test_labels_curves_and_what_varies_within_subjects_are_no_traits(twice):
    assert by_map(twice, formulas="alpha ~ group + poly(anxiety, 2) + session").correlations.empty


def test_halves_take_whole_contexts_in_turn_within_each_condition(twice):
    table = twice.assign(context=twice["context"] + 7 * twice["subject"], kind=np.where(twice["context"] % 2, "p", "q"))

    def halves(*formulas):
        design = design_of(hb.read_log(table.query("block == 1")), formulas, split_half="context")
        by_lane = design.conditions.table["half_of_context"].to_numpy()[design.conditions.of_lane]
        return set(map(tuple, by_lane.reshape(-1, 4)))

    assert halves() == {("odd", "even", "odd", "even")}
    assert halves("beta ~ kind") == {("odd", "odd", "even", "even")}


def test_three_sessions_give_each_pair_and_free_correlations(twice):
    table = pd.concat([twice, twice.query("session == 1").assign(session=3, block=3)])
    result = by_map(table, retest="session", formulas="beta ~ anxiety", share_predictors=False)
    found = result.correlations.set_index("quantity")["map_mean"]
    assert result.design.correlated and found["alpha:retest(session, 1, 3)"] == pytest.approx(1, abs=1e-4)
    assert found["beta:retest(session, 1, 2)"] == pytest.approx(found["beta:retest(session, 2, 3)"], abs=1e-4)
    assert "beta:correlation(anxiety)" in found and "alpha:correlation(anxiety)" not in found
    assert "between session 1 and 3, with anxiety held" in str(result.verdict)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"retest": "sesion"}, "--retest names 'sesion', but the log has no such column.*session"),
        ({"retest": "group"}, "the same name in every session"),
        ({"retest": "lane"}, "up to 4 sessions, and 'lane' has 8.*--split-half lane"),
        ({"retest": "again"}, "at least 5 subjects with more than one again, and the log has 2"),
        ({"split_half": "choice"}, "changes within one block and context"),
        ({"split_half": "block", "retest": "session"}, "Each half needs one, at each level of any other predictor"),
    ],
)
def test_occasions_that_cannot_be_compared_are_explained(twice, options, message):
    table = twice.assign(lane=4 * twice["block"] + twice["context"], again=(twice["subject"] < 2) * twice["block"] % 2)
    with pytest.raises(hb.InputError, match=message):
        by_map(table, **options)


def test_the_command_and_a_study_file_ask_the_same(twice, hbelief_command, tmp_path, blank_reports):
    twice.to_csv("log.csv", index=False)
    (tmp_path / "study.toml").write_text('logs = "log.csv"\nsplit_half = "context"\nlearners = "rw"\nmethod = "map"\n')
    assert "reliability between session 1 and 2" in " ".join(
        hbelief_command("check log.csv --retest session")[1].split()
    )
    code, printed, _ = hbelief_command("fit log.csv --learners rw --method map --split-half context --out halves")
    assert code == 0 and printed.strip().startswith("Under rw, the split-half reliability between odd and even")
    expected = hb.read_study("study.toml").fit(progress=False).correlations
    pd.testing.assert_frame_equal(hb.load("halves").correlations, expected)
    assert pd.read_csv("halves/correlations.csv")["map_mean"].tolist() == pytest.approx(expected["map_mean"].tolist())
    code, _, error = hbelief_command("fit log.csv --learners rw --method map --retest session --out halves")
    assert code == 2 and "another formula or predictor" in error


def test_the_manuals_example_is_what_the_simulator_gives():
    table, _ = People((0.5, 0), (0.8, 0.6), (0.35, 6)).play(30, seed=0)
    expected = table.assign(anxiety=table["anxiety"].round(), subject=table["subject"] + 1)
    example = pd.read_csv(ROOT / "docs" / "examples" / "two-sessions.csv")
    np.testing.assert_array_equal(example, expected[example.columns])


@pytest.fixture(scope="module")
def anxious(tmp_path_factory):
    table, _ = People((0.75, 0), bad_rate=0.12).play(50, seed=2, sessions=(1,))
    folder = tmp_path_factory.mktemp("anxious")
    result = hb.fit(table, "asymmetric", formulas="asymmetry ~ anxiety", sampling=QUICK, out=folder, progress=False)
    return result, folder, table.groupby("subject")["anxiety"].first()


@pytest.mark.slow
def test_subjects_estimates_say_that_they_are_circular_and_give_the_right_figure(anxious):
    result, folder, trait = anxious
    found = result.correlations.set_index("quantity").loc["asymmetry:correlation(anxiety)"]
    assert found["lower"] < People((0.75, 0), bad_rate=0.12).truth("asymmetry")["correlation"] < found["upper"]
    own = pd.read_csv(folder / "subject_estimates.csv").query("quantity == 'asymmetry'")
    assert found["map_mean"] < found["mean"] < np.corrcoef(own["mean"], trait)[0, 1]
    (caution,) = set(own["caution"])
    assert "is circular" in caution and f"correlation with anxiety is {found['mean']:.3f}" in caution
    assert hb.load(folder).posterior["asymmetric"].posterior["asymmetry_subject"].attrs["caution"] == caution
    pd.testing.assert_frame_equal(hb.load(folder).correlations, result.correlations)


@pytest.mark.slow
def test_a_correlation_with_an_asymmetry_is_claimed_only_against_its_rivals(anxious, browser, tmp_path):
    result, folder, _ = anxious
    assert "It is not claimed, since the effect is not." in str(result.verdict)
    text = inspected(browser, folder / "report.html").inner_text("body")
    assert "Individual differences" in text and "to it is circular" in text and "Above 0" not in text
    searched = unrivalled(result)
    assert searched.verdict.effects == {"asymmetry:anxiety": 1} and "not claimed" not in str(searched.verdict)


@pytest.mark.slow
def test_reliability_is_recovered_where_two_stage_falls_short(browser, tmp_path):
    people = People(steadiness=(0.9, 0.2))
    result = hb.fit(people.play(50, seed=3)[0], "rw", retest="session", sampling=QUICK, progress=False)
    found = result.correlations.set_index("quantity")
    for name in ("alpha", "beta"):
        row = found.loc[f"{name}:retest(session)"]
        assert row["converged"] and row["lower"] < people.truth(name)["reliability"] < row["upper"]
    assert found.at["alpha:retest(session)", "map_upper"] < people.truth("alpha")["reliability"]
    assert not result.verdict.effects and "No rivals were searched for, so a steady habit" in str(result.verdict)
    assert "Test-retest reliability" in opened(browser, result.report(tmp_path / "report.html")).inner_text("body")


@pytest.mark.slow
def test_after_a_search_reliability_is_that_of_the_most_probable_account():
    table, _ = People().play(20, seed=4, kind="perseveration")
    result = hb.fit(table, retest="session", method="map", progress=False)
    best = result.accounts["learner"].iloc[0]
    assert "+" in best and f"Under {best}, the test-retest reliability" in str(result.verdict)

"""Correlations and reliabilities where a study is uneven, or its people are not as the model expects."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import hbelief as hb
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.population import correlations
from hbelief.verdict.individual_differences import cautions_on, correlation_sign, on_trait
from tests.support.altering import unrivalled
from tests.support.individuals import People


@pytest.fixture(scope="module")
def twice():
    return People((0.6, 0), (0.8, 0.5)).play(24, seed=1)[0]


def by_map(table, learners="rw", **options):
    return hb.fit(table, learners, method="map", progress=False, **options)


def under(table, values, n_draws=1, z=0.0, **design):
    """The correlations of a population whose variables have these values, and whose subjects have these offsets."""
    hierarchy = Hierarchy(hb.get_learner("rw"), design_of(hb.read_log(table), **design))
    flat = np.hstack([np.broadcast_to(values.get(own.name, 0.0), own.size) for own in hierarchy.variables])
    z = np.broadcast_to(z, (n_draws, len(hierarchy.offsets), table["subject"].nunique()))
    return correlations(hierarchy, hierarchy.population(np.tile(flat, (n_draws, 1))), z)


def test_where_subjects_parameters_are_known_the_joint_correlation_is_pearsons(twice):
    z, trait = np.random.default_rng(0).standard_t(2, size=(2, 24)), twice.groupby("subject")["anxiety"].first()
    values = {"alpha_mu": -1, "alpha_sigma": 0.8, "alpha_effect": 1.5, "beta_sigma": 1}
    found = under(twice, values, 20_000, z=z, formulas="alpha ~ anxiety")["alpha:correlation(anxiety)"]
    test = stats.pearsonr(special.expit(-1 + 1.5 * stats.zscore(trait) / 2 + 0.8 * z[0]), trait)
    expected = [test.statistic, *test.confidence_interval()]
    assert np.quantile(found, [0.5, 0.025, 0.975]) == pytest.approx(expected, abs=0.015)


def test_a_reliability_can_be_0_however_few_return(twice):
    values = {"alpha_sigma": 0.5, "alpha_slope_sigma": 1, "beta_sigma": 1}
    found = under(twice.query("session == 1 or subject < 6"), values, retest="session")
    assert found["alpha:retest(session)"] == pytest.approx(0, abs=0.03)


def test_no_session_of_three_is_set_apart(twice):
    table = pd.concat([twice, twice.query("session == 1 and subject < 12").assign(session=3, block=3)])
    values = {"alpha_sigma": 0.2, "alpha_slope_sigma": 0.3, "beta_sigma": 1, "beta_slope_sigma": 1}
    values |= {f"partial_correlation_{column}": 0.5 for column in range(5)}
    found = under(table, values, retest="session")
    pairs = [found[f"alpha:retest(session, {pair})"].item() for pair in ("1, 2", "1, 3", "2, 3")]
    # Any two differ with a variance of 0.09, and each has a third of that beside the mean's.
    assert pairs == pytest.approx([1 - 0.045 / (0.04 + 0.03)] * 3, abs=0.03)


def test_a_derived_column_is_fitted_as_one_in_the_file_is(twice):
    options = {"formulas": ["alpha ~ late + worry"]}
    log = hb.read_log(twice, columns={"late": "session > 1", "worry": "anxiety / 10"})
    found = by_map(log, **options)
    expected = by_map(twice.assign(late=twice["session"] - 1, worry=twice["anxiety"] / 10), **options)
    assert set(found.map["n_parameters"]) == {3} and "alpha:correlation(worry)" in set(found.correlations["quantity"])
    assert found.map_summary["mean"].tolist() == pytest.approx(expected.map_summary["mean"].tolist(), nan_ok=True)


@pytest.fixture(scope="module")
def anxious():
    table, _ = People((0.9, 0), bad_rate=0.12).play(60, seed=2, sessions=(1, 1, 1))
    return by_map(table, "asymmetric", formulas="asymmetry ~ anxiety")


def test_a_correlation_is_claimed_only_if_both_it_and_the_effect_hold(anxious):
    assert correlation_sign(anxious, anxious.verdict.claims["asymmetry:anxiety"]) == 0
    searched = unrivalled(anxious)
    claim = searched.verdict.claims["asymmetry:anxiety"]
    assert correlation_sign(searched, claim) == 1
    summary = searched.map_summary
    summary.loc[summary["quantity"] == "asymmetry:correlation(anxiety)", "lower"] = -0.01
    assert claim.sign == 1 and correlation_sign(searched, claim) == 0
    assert "is not claimed" in on_trait(searched, claim)


def test_the_figure_beside_subjects_rates_says_that_rivals_bear_on_it(anxious):
    fit = SimpleNamespace(
        effects=list(anxious.correlations["quantity"]),
        summarise=lambda _: {"mean": 0.5, "lower": 0.2, "upper": 0.7},
        is_reliable=lambda _: True,
    )
    cautions = cautions_on(anxious.design, anxious.learners[0], fit)
    assert ["rival" in cautions.on(name) for name in ("asymmetry", "alpha_pos", "beta")] == [True, True, False]

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import hbelief as hb
from hbelief.inference.map.optimise import maximise
from hbelief.inference.map.selection import _exceedance, protected_exceedance
from tests.support import reference
from tests.support.studies import rows_by_subject, study


def fit_map(log, learners=None, **options):
    return hb.fit(log, learners, method="map", progress=False, **options)


def log_posterior(values, rows, high):
    p = dict(zip(["alpha_pos", "alpha_neg", "beta"], values, strict=True))
    prior = stats.beta.logpdf(values[:2], 1.1, 1.1).sum() + stats.gamma.logpdf(values[2], 1.2, scale=5)
    return reference.log_likelihood("asymmetric", p, rows, ["A", "B"], 0, high) + prior


def test_the_fit_is_the_papers(optimists):
    frame = optimists.query("subject in ['s1', 's2', 's3']").assign(reward=optimists["reward"] / 2)
    table = fit_map(frame, "rw,asymmetric").map
    for fitted, rows in zip(table.query("learner == 'asymmetric'").itertuples(), rows_by_subject(frame), strict=True):
        values = [fitted.alpha_pos, fitted.alpha_neg, fitted.beta]
        assert fitted.log_posterior == pytest.approx(log_posterior(values, rows, 0.5))
        assert fitted.bic == pytest.approx(3 * np.log(60) - 2 * fitted.log_likelihood)
        bounds = [(1e-6, 1 - 1e-6)] * 2 + [(1e-6, 100)]
        for start in (values, [0.2, 0.8, 2], [0.8, 0.2, 15]):
            rival = optimize.minimize(lambda x, rows=rows: -log_posterior(x, rows, 0.5), start, bounds=bounds)
            assert -rival.fun < fitted.log_posterior + 1e-6
    np.testing.assert_allclose(
        table["pp"].to_numpy().reshape(3, 2),
        special.softmax(-table["bic"].to_numpy().reshape(3, 2) / 2, axis=1),
    )


@pytest.mark.slow
def test_a_subjects_fit_does_not_depend_on_the_others(optimists):
    alone = fit_map(optimists.query("subject == 's7'")).map
    pd.testing.assert_frame_equal(alone, fit_map(optimists).map.query("subject == 's7'").reset_index(drop=True))


def test_more_subjects_than_one_batch_holds(optimists):
    one = optimists.query("subject == 's1'")
    table = fit_map(pd.concat(one.assign(subject=copy) for copy in range(131)), "rw").map
    assert len(table) == 131
    np.testing.assert_allclose(table["alpha"], table["alpha"][0])


def test_rates_are_compared_by_a_paired_t_test(result):
    rates = result.map.query("learner == 'asymmetric'")
    expected = stats.ttest_rel(rates["alpha_pos"], rates["alpha_neg"])
    row = result.map_summary.query("quantity == 'asymmetry'").iloc[0]
    np.testing.assert_allclose(
        row[["t", "p", "df", "lower", "upper"]].astype(float),
        [*expected, 11, *expected.confidence_interval()],
    )


def test_a_replaced_prior_is_used(optimists):
    table = fit_map(optimists, "rw", priors={"alpha_map": "Beta(9000, 1000)"}).map
    np.testing.assert_allclose(table["alpha"], 0.9, atol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "means", "design"),
    [
        ("rw", {"alpha": 0.3, "beta": 6}, {}),
        ("confirmatory", {"alpha_conf": 0.4, "alpha_disconf": 0.1, "beta": 5}, {"forgone": True}),
        (
            "agency-3",
            {"alpha_pos_free": 0.5, "alpha_neg_free": 0.1, "alpha_forced": 0.3, "beta": 6},
            {"forced": 0.4},
        ),
    ],
)
def test_the_generating_learner_is_recovered(name, means, design):
    result = fit_map(study(name, means, n_subjects=16, n_trials=400, **design))
    assert result.verdict.winner == name
    found = result.map.query("learner == @name")[list(means)].median()
    np.testing.assert_allclose(found, list(means.values()), rtol=0.25)


def test_the_optimiser_follows_a_curved_valley():
    def rosenbrock(points):
        stacked = np.moveaxis(points, 1, -1)
        slope = np.apply_along_axis(optimize.rosen_der, -1, stacked)
        return -np.apply_along_axis(optimize.rosen, -1, stacked), -np.moveaxis(slope, -1, 1)

    found, value = maximise(rosenbrock, np.random.default_rng(0).uniform(-2, 2, (9, 2, 4)))
    np.testing.assert_allclose(found, 1, atol=1e-4)
    np.testing.assert_allclose(value, 0, atol=1e-8)


def test_protected_exceedance_where_it_has_a_closed_form():
    """With certain assignments the frequencies' posterior is a Beta, and both evidences are exact."""
    evidence = np.array([[0, -200.0]] * 9 + [[-200.0, 0]] * 3)
    risk = 0.5**12 / (0.5**12 + special.beta(10, 4))
    first = (1 - risk) * stats.beta.sf(0.5, 10, 4) + risk / 2
    np.testing.assert_allclose(protected_exceedance(evidence), [first, 1 - first], atol=1e-7)


def test_protected_exceedance_of_equal_learners_and_of_a_landslide():
    np.testing.assert_allclose(protected_exceedance(np.zeros((20, 3))), 1 / 3)
    np.testing.assert_allclose(protected_exceedance(np.tile([-9.0, 0, -9], (400, 1))), [0, 1, 0], atol=1e-9)


@pytest.mark.parametrize("counts", [(1, 1), (1, 2.5), (3.2, 48.8), (2480.5, 2521.5)])
def test_the_exceedance_of_two_learners_is_a_beta_tail_for_any_number_of_subjects(counts):
    np.testing.assert_allclose(_exceedance(np.array(counts, float))[0], stats.beta.sf(0.5, *counts), atol=1e-10)

"""MAP fits in which the named parameters differ between a subject's conditions, and the table of those estimates."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import hbelief as hb
from hbelief.checks.behaviour.of_fit import _points
from hbelief.inference.draws import draws_of
from hbelief.inference.hierarchy import Hierarchy
from tests.support import reference
from tests.support.individuals import People
from tests.support.studies import PAIR, rows_by_subject, study


def by_map(frame, formulas, learners=PAIR, **options):
    return hb.fit(frame, learners, formulas=formulas, method="map", progress=False, **options)


def estimates(result, learner="asymmetric", by="context"):
    own = result.subject_estimates.query("learner == @learner")
    return own.pivot(index=["subject", by], columns="quantity", values="map")


def log_prior(rates, betas):
    return stats.beta.logpdf(rates, 1.1, 1.1).sum() + stats.gamma.logpdf(betas, 1.2, scale=5).sum()


@pytest.fixture(scope="module")
def split(optimists):
    return by_map(optimists, "asymmetry ~ context")


def test_four_rates_and_one_beta_are_fitted_at_once_and_counted_in_bic(optimists, split):
    def log_likelihood(values, rows):
        return sum(
            reference.log_likelihood(
                "asymmetric",
                {"alpha_pos": values[place], "alpha_neg": values[2 + place], "beta": values[4]},
                [row for row in rows if row["context"] == context],
                ["A", "B"],
            )
            for place, context in enumerate("xy")
        )

    def loss(values, rows):
        return -log_likelihood(values, rows) - log_prior(values[:4], values[4])

    fits, found = split.map.query("learner == 'asymmetric'"), estimates(split)
    for fitted, rows in zip(fits[:2].itertuples(), rows_by_subject(optimists), strict=False):
        own = found.loc[fitted.subject]
        values = np.array([*own["alpha_pos"], *own["alpha_neg"], own["beta"].iloc[0]])
        assert own["beta"].nunique() == 1 and fitted.alpha_pos == pytest.approx(own["alpha_pos"].mean())
        assert fitted.log_posterior == pytest.approx(-loss(values, rows))
        assert fitted.bic == pytest.approx(5 * np.log(60) - 2 * log_likelihood(values, rows))
        for start in (values, [0.2, 0.8, 0.8, 0.2, 3]):
            rival = optimize.minimize(loss, start, (rows,), bounds=[(1e-6, 1 - 1e-6)] * 4 + [(1e-6, 100)])
            assert -rival.fun < fitted.log_posterior + 1e-6


def test_the_map_table_keeps_its_rows_and_the_trials_follow_each_condition(optimists, split):
    plain = by_map(optimists, [])
    pd.testing.assert_frame_equal(split.map[["subject", "learner"]], plain.map[["subject", "learner"]])
    assert "n_parameters" not in plain.map
    scored = np.log(split.trials["p_choice"]).groupby([split.trials["subject"], split.trials["learner"]]).sum()
    fits = split.map.set_index(["subject", "learner"])["log_likelihood"]
    np.testing.assert_allclose(scored[fits.index], fits)
    hierarchy = Hierarchy(hb.get_learner("asymmetric"), split.design)
    replayed = _points(split.log, hierarchy, split.map_fits["asymmetric"])
    np.testing.assert_allclose(replayed[0, 0], split.subject_estimates.query("quantity == 'alpha_pos'")["map"])


@pytest.mark.parametrize(
    ("formulas", "counts"),
    [
        (["asymmetry ~ context"], {"rw": 3, "asymmetric": 5, "asymmetric+lapse": 6, "random": 0}),
        (["alpha_pos ~ context"], {"rw": 3, "asymmetric": 4}),
        (["beta ~ context"], {"rw": 3, "asymmetric": 4}),
        (["asymmetry ~ context", "beta ~ context"], {"rw": 4, "asymmetric": 6}),
        (["asymmetry ~ context", "alpha_neg ~ 1"], {"asymmetric": 4}),
        (["beta ~ 1", "asymmetry ~ (1 | context)"], {"asymmetric": 3}),
    ],
)
def test_only_what_is_named_is_split(optimists, formulas, counts):
    table = by_map(optimists.query("subject in ['s1', 's2', 's3']"), formulas, list(counts)).map
    assert set(zip(table["learner"], table["n_parameters"], strict=True)) == set(counts.items())
    np.testing.assert_allclose(table["bic"], table["n_parameters"] * np.log(60) - 2 * table["log_likelihood"])


def test_an_effect_is_a_paired_t_test_and_a_shared_parameter_has_none(split):
    own, effects = estimates(split)["asymmetry"].unstack(), split.effects.query("learner == 'asymmetric'")
    test, effects = stats.ttest_rel(own["y"], own["x"]), effects.set_index("quantity")
    found = effects.loc["asymmetry:context[y]", ["map_p", "map_lower"]]
    assert list(found) == pytest.approx([test.pvalue, test.confidence_interval().low])
    assert np.isnan(effects.at["beta:context[y]", "map_mean"])


def test_map_alone_claims_no_effect_that_a_shared_parameter_could_pass_for():
    table, _ = People(second_means=(0.3, 15)).play(20, seed=6)
    doubted = by_map(table, "beta ~ session", "rw").verdict
    assert doubted.effects == {"beta:session": 0} and "MAP shares alpha between the conditions" in str(doubted)
    for formulas in (["beta ~ session", "alpha ~ session"], ["beta ~ session", "alpha ~ 1"]):
        assert by_map(table, formulas, "rw").verdict.effects["beta:session"] == 1
    assert by_map(table, "beta ~ session", "rw", share_predictors=False).verdict.effects == {"beta:session": 1}


def test_with_everything_named_the_conditions_are_fitted_as_if_apart(optimists):
    together = estimates(by_map(optimists, ["asymmetry ~ context", "beta ~ context"]))
    apart = by_map(optimists.query("context == 'y'"), []).map.query("learner == 'asymmetric'").set_index("subject")
    names = ["alpha_pos", "alpha_neg", "beta"]
    np.testing.assert_allclose(together.xs("y", level="context").loc[apart.index, names], apart[names], atol=1e-3)


def test_a_number_gives_a_line_on_the_link_scale_with_two_values_priors():
    frame = study("rw", {"alpha": 0.3, "beta": 6}, n_subjects=3, n_trials=120)
    frame = frame.assign(block=(frame["trial"] - 1) // 30)
    result = by_map(hb.read_log(frame, blocks_reset=True), "alpha ~ scale(block)", "rw")
    own, fitted = estimates(result, "rw", "block").loc["s1"], result.map.iloc[0]
    assert fitted.n_parameters == 3 and np.diff(special.logit(own["alpha"]), 2) == pytest.approx([0, 0], abs=1e-8)
    # The leverages of four evenly spaced points on a line.
    prior = stats.beta.logpdf(own["alpha"], 1.1, 1.1) @ [0.7, 0.3, 0.3, 0.7] + log_prior([], own["beta"].iloc[0])
    assert fitted.log_posterior - fitted.log_likelihood == pytest.approx(prior)


def test_a_subject_who_lacks_a_condition_is_not_charged_for_it(optimists):
    frame = optimists.query("subject != 's2' or context == 'x'")
    found, alone = (
        by_map(frame, formulas, "asymmetric").map.set_index("subject") for formulas in ("asymmetry ~ context", [])
    )
    assert found["n_parameters"].value_counts().to_dict() == {5: 11, 3: 1}
    assert found.at["s2", "bic"] == pytest.approx(alone.at["s2", "bic"], abs=1e-4)


def test_a_rate_that_one_condition_never_uses_is_left_out_there_only(optimists):
    always_won = (optimists["subject"] == "s1") & (optimists["context"] == "y")
    frame = optimists.assign(reward=optimists["reward"].mask(always_won, 1.0))
    result = by_map(frame, "asymmetry ~ context", "asymmetric")
    own = estimates(result).loc["s1"]
    assert own.columns[own.loc["y"].isna()].tolist() == ["alpha_neg", "asymmetry"] and own.loc["x"].notna().all()
    assert result.map.loc[0, ["alpha_neg", "unused_parameters"]].tolist() == [
        pytest.approx(own.at["x", "alpha_neg"]),
        "",
    ]
    assert estimates(by_map(frame, "beta ~ context", "asymmetric")).loc["s1"].notna().all(axis=None)


def test_many_subjects_are_each_fitted_as_if_alone(optimists, split, monkeypatch):
    monkeypatch.setattr("hbelief.inference.map.fit._SUBJECTS_AT_ONCE", 5)
    pd.testing.assert_frame_equal(by_map(optimists, "asymmetry ~ context").map, split.map, atol=1e-4)


@pytest.mark.slow
def test_both_methods_estimates_are_tabled_and_saved(optimists, tmp_path, blank_reports):
    frame, sampling = optimists.assign(mean=optimists["context"]), hb.Sampling(2, 200, 400)
    result = hb.fit(frame, "rw", formulas="alpha ~ mean", sampling=sampling, out=tmp_path, progress=False)
    table, hierarchy = result.subject_estimates, Hierarchy(hb.get_learner("rw"), result.design)
    assert list(table)[:4] == ["learner", "subject", "mean_column", "quantity"] and len(table) == 12 * 2 * 2
    rates = draws_of(result.posterior["rw"].posterior.to_dataset(), hierarchy).points(hierarchy)[:, 0]
    found = table.query("quantity == 'alpha'")
    np.testing.assert_allclose(found[["lower", "upper"]].T, np.quantile(rates, [0.025, 0.975], axis=0))
    means = found.groupby("subject", sort=False)["mean"].mean()
    np.testing.assert_allclose(means, result.posterior_estimates(result.learners[0])["alpha"], rtol=1e-5)
    assert table["map"].notna().all() and table["caution"].str.contains("across conditions, is circular").all()
    pd.testing.assert_frame_equal(hb.load(tmp_path).subject_estimates, table)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "subject_estimates.csv"), table.astype({"mean_column": "str"}))
    (tmp_path / "parts" / "rw.map-conditions.parquet").unlink()
    with pytest.raises(hb.InputError, match="missing or damaged"):
        hb.load(tmp_path)

"""A parameter that one subject's trials never use is their prior, and must not pass for an estimate."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hbelief as hb
from hbelief.checks.replay.replay import replay_of
from hbelief.normative.adaptive import adaptiveness
from hbelief.results.simulations import from_fit
from hbelief.results.simulations.bootstrap import bootstrap
from hbelief.results.simulations.recover import recover
from tests.support.altering import unrivalled
from tests.support.studies import study, with_predictors

LUCKY = ["s1", "s2", "s4"]
HERE = {"workers": 1, "progress": False}


def by_map(frame, learner="asymmetric", **options):
    return hb.fit(frame, learner, method="map", progress=False, **options)


@pytest.fixture(scope="module")
def frame(optimists):
    """Three subjects always win, so they never get bad news."""
    return with_predictors(optimists.assign(reward=optimists["reward"].mask(optimists["subject"].isin(LUCKY), 1.0)))


@pytest.fixture(scope="module")
def fitted(frame):
    return by_map(frame)


@pytest.fixture(scope="module")
def of_the_rest(frame):
    return by_map(frame[~frame["subject"].isin(LUCKY)])


def test_it_is_marked_and_still_counts_in_bic(fitted):
    table = fitted.map.set_index("subject")
    assert table["unused_parameters"].to_dict() == {name: "alpha_neg" * (name in LUCKY) for name in fitted.log.subjects}
    np.testing.assert_allclose(table.loc[LUCKY, "alpha_neg"], 0.5, atol=1e-3)
    np.testing.assert_allclose(table["bic"], 3 * np.log(60) - 2 * table["log_likelihood"])


def test_it_is_kept_out_of_the_means_and_tests_that_rest_on_it(fitted, of_the_rest):
    ours, theirs = (result.map_summary.set_index("quantity") for result in (fitted, of_the_rest))
    resting = ["alpha_neg", "asymmetry", "asymmetry_logit"]
    pd.testing.assert_frame_equal(ours.loc[resting], theirs.loc[resting])
    assert ours.at["asymmetry_logit", "df"] == 8
    assert ours.at["alpha_pos", "mean"] == pytest.approx(fitted.map["alpha_pos"].mean())
    assert "The asymmetry leaves out 3 subjects" in str(fitted.verdict)


def test_it_is_marked_though_a_start_above_every_outcome_would_use_it():
    frame = study(n_subjects=2)
    # This subject sticks to an option that always pays, which speaks for a low start.
    sticking = frame[frame["subject"] == "s1"].assign(subject="sticking", choice="A", reward=1.0)
    row = by_map(pd.concat([frame, sticking]), "asymmetric+v0").map.set_index("subject").loc["sticking"]
    assert row["v0"] < 1 and row["unused_parameters"] == "alpha_neg"


def test_too_few_subjects_who_use_both_rates_make_no_claim():
    frame = study(n_subjects=8, n_trials=400)
    lucky = frame["subject"] > "s4"
    verdict = unrivalled(by_map(frame.assign(reward=frame["reward"].mask(lucky, 1.0)))).verdict
    assert verdict.contrasts[0].map.lower > 0 and verdict.asymmetry == 0


def test_it_is_kept_out_of_a_test_between_groups(frame, fitted, of_the_rest):
    effects = by_map(frame, formulas="asymmetry ~ group").effects.set_index("quantity")
    group = frame.groupby("subject")["group"].first()
    for quantity, result in {"asymmetry": of_the_rest, "alpha_neg": of_the_rest, "beta": fitted}.items():
        own = result.map.set_index("subject").eval("asymmetry = alpha_pos - alpha_neg").join(group)
        test = stats.ttest_ind(*(own.loc[own["group"] == level, quantity] for level in "ba"))
        assert effects.at[f"{quantity}:group[b]", "map_p"] == pytest.approx(test.pvalue)


def test_it_is_kept_out_for_the_one_condition_that_never_uses_it(optimists):
    lucky = optimists["subject"].isin(LUCKY) & (optimists["context"] == "y")
    frame = optimists.assign(reward=optimists["reward"].mask(lucky, 1.0))
    result = by_map(frame, formulas=["asymmetry ~ context", "beta ~ context"])
    first, second = (
        by_map(part).map["alpha_neg"] for part in (frame.query("context == 'x'"), frame[~lucky].query("context == 'y'"))
    )
    effect = result.effects.set_index("quantity").at["alpha_neg:context[y]", "map_mean"]
    assert effect == pytest.approx(second.mean() - first.mean(), abs=1e-6)
    assert set(result.map["unused_parameters"]) == {""}


def marked_in(page):
    rows = re.findall(r"<tr><th>(\w+)</th>(.*prior only.*)</tr>", page.read_text(encoding="utf-8"))
    return {subject: ["prior only" in cell for cell in cells.split("<td>")[1:]] for subject, cells in rows}


@pytest.mark.slow
def test_the_folder_and_the_report_mark_it_by_both_methods(frame, tmp_path):
    hb.fit(frame, "asymmetric", out=tmp_path, progress=False)
    assert list(pd.read_csv(tmp_path / "map.csv").dropna(subset="unused_parameters")["subject"]) == LUCKY
    loaded, expected = hb.load(tmp_path), dict.fromkeys(LUCKY, [False, False, False, True, True, False] * 2)
    assert marked_in(tmp_path / "report.html") == marked_in(loaded.report(tmp_path / "again.html")) == expected

    by_subject, joint = loaded.map_fits["asymmetric"], loaded.posterior_fits["asymmetric"]
    unmarked = replace(
        loaded,
        map_fits={"asymmetric": replace(by_subject, table=by_subject.table.drop(columns="unused_parameters"))},
        posterior_fits={"asymmetric": replace(joint, tree=joint.tree.drop_nodes("unused"))},
    )
    assert marked_in(unmarked.report(tmp_path / "unmarked.html")) == {}
    assert unmarked.map_summary.set_index("quantity").at["asymmetry", "df"] == 11


def test_the_bootstrap_and_simulated_subjects_leave_it_out(fitted, of_the_rest):
    means = of_the_rest.map_summary.set_index("quantity")["mean"]
    found = bootstrap(fitted, replicates=2, **HERE)
    assert found.observed[["mean", "n_subjects"]].to_numpy().tolist() == [[pytest.approx(means["asymmetry"]), 9]]
    (candidate,), _ = from_fit.candidates_for("asymmetric", replay_of(fitted.log), fitted)
    assert from_fit.estimates_of(candidate, fitted).values[0, 1].mean() == pytest.approx(means["alpha_neg"])


@pytest.mark.slow
def test_recovery_leaves_it_out(tmp_path):
    task = tmp_path / "rich.toml"
    task.write_text("[[blocks]]\ncontexts = [[0.9, 0.95]]\ntrials = 12\n")
    found = recover(
        learners="asymmetric", task=task, subjects=20, replicates=2, method="map", out=tmp_path / "out", **HERE
    )
    rows = found.replicates.query("quantity == 'asymmetry' and replicate == 0").set_index("subject")["estimate"]
    assert 2 < rows.isna().sum() < 18 and rows[0] == pytest.approx(rows.drop(0).mean())
    assert found.parameters[["rmse", "bias", "mean_coverage"]].notna().all(axis=None)


def test_what_the_bias_earns_leaves_those_subjects_out(fitted, of_the_rest):
    found = adaptiveness(fitted, "partial", runs=20, **HERE)
    assert list(found.subjects.index) == of_the_rest.log.subjects and "Left out 3 subjects" in repr(found)
    assert fitted.verdict.headline in repr(found)

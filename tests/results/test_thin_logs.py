"""Logs that say little: each gets a sensible result or a clear message."""

import re

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from tests.support.studies import PAIR, study

pytestmark = pytest.mark.slow


def assert_no_gaps(result, tmp_path):
    assert np.isfinite(result.comparison.drop(columns="learner").to_numpy(float)).all()
    assert np.isfinite(result.summary.drop(columns=["learner", "quantity"])).all().all()
    assert result.map.query("learner == 'asymmetric'").drop(columns="alpha").notna().all().all()
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"\b(nan|inf|None)\b", re.sub(r"base64,[^\"]*", "", page))


def test_stubborn_brief_and_absent_subjects(optimists, tmp_path):
    first = optimists.query("subject == 's1'")
    odd = [
        first.assign(subject="stubborn", choice="A"),
        first[:1].assign(subject="brief"),
        first.assign(subject="absent", choice=None),
    ]
    result = hb.fit(pd.concat([optimists, *odd]), PAIR, progress=False)
    assert_no_gaps(result, tmp_path)
    assert result.log.left_out == ["absent"]
    assert "Left out 1 subject with no choice to score: 'absent'." in result.notes
    assert any("'brief'" in note and "only the prior" in note for note in result.notes)
    brief = result.map.query("subject == 'brief' and learner == 'asymmetric'").iloc[0]
    np.testing.assert_allclose(
        brief[["alpha_pos", "beta", "pp", "log_likelihood"]].astype(float),
        [0.5, 1, 0.5, np.log(0.5)],
        atol=1e-3,
    )
    assert result.comparison["n_best"].sum() == 13
    loo = result.posterior_fits["asymmetric"].loo
    assert loo.at["brief", "elpd"] == pytest.approx(np.log(0.5), abs=0.02)
    assert not result.posterior_fits["asymmetric"].failures


def test_one_subject_is_described_and_not_generalised(tmp_path):
    result = hb.fit(study(n_subjects=1, n_trials=300), PAIR, progress=False)
    assert_no_gaps(result, tmp_path)
    assert (result.verdict.winner, result.verdict.asymmetry) == (None, 0)
    assert "For this subject" in str(result.verdict)


def test_rewards_that_never_vary(optimists):
    with pytest.raises(hb.InputError, match="Every outcome in the log is 1"):
        hb.fit(optimists.assign(reward=1))


def test_nothing_but_first_trials(optimists):
    with pytest.raises(hb.InputError, match="says nothing about learner"):
        hb.fit(optimists.query("trial == 1"))


def test_nothing_but_missed_trials(optimists):
    with pytest.raises(hb.InputError, match="no choice to score"):
        hb.fit(optimists.assign(choice=""))


def test_learners_that_are_one_model_here_are_not_ranked(optimists):
    result = hb.fit(optimists, "four-rate,rw,asymmetric,confirmatory", method="map", progress=False)
    assert set(result.comparison["learner"]) == {"rw", "asymmetric"}
    assert sorted(note.split(" are the same model")[0] for note in result.notes) == [
        "confirmatory and asymmetric", "four-rate and asymmetric"
    ]  # fmt: skip


def test_an_unused_rate_is_neither_estimated_nor_charged_for(optimists, result):
    agency = hb.fit(optimists, "agency-4", method="map", progress=False)
    assert "never uses 'alpha_pos_forced', 'alpha_neg_forced'" in agency.notes[0]
    assert "alpha_pos_forced" not in agency.map
    np.testing.assert_allclose(agency.map["bic"], result.map.query("learner == 'asymmetric'")["bic"])


@pytest.mark.parametrize(
    ("design", "more"),
    [
        ({}, ""),
        ({"forgone": True}, "confirmatory four-rate hybrid factual"),
        ({"forced": 0.3}, "agency-3 agency-4"),
        ({"forgone": True, "forced": 0.3}, "confirmatory four-rate hybrid factual agency-3 agency-4"),
    ],
)
def test_the_default_learners_are_those_that_differ_on_the_log(design, more):
    frame = study(n_subjects=2, **design)
    default = hb.fit(frame, method="map", progress=False)
    of_all = hb.fit(
        frame,
        "rw,asymmetric,confirmatory,four-rate,hybrid,factual,agency-3,agency-4",
        method="map",
        progress=False,
    )
    assert (
        [learner.name for learner in default.learners if not learner.add_ons]
        == [learner.name for learner in of_all.learners]
        == ["rw", "asymmetric", *more.split()]
    )


@pytest.mark.slow
def test_a_start_that_cancels_out_is_not_called_an_explanation():
    frame = study("rw", {"alpha": 0.3, "beta": 6}, n_subjects=20, forgone=True)
    verdict = hb.fit(frame, "asymmetric", search=True, method="map", progress=False).verdict
    assert "starting value" not in str(verdict) and verdict.asymmetry == 0

"""Published logs, and MAP fits of them by an independent implementation."""

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.map.fit import MapObjective
from hbelief.inference.priors import default_priors
from tests.support.arviz_table import assert_arviz_gives_our_table

SUBSETS = {"-mixed": "agency == 'mixed'", "-paper-rows": "feedback == 'full' and forced == 0", "": None}


def test_every_reference_fit_is_matched(public):
    paths = sorted((public / "reference" / "map").glob("*.csv"))
    assert len(paths) >= 12
    for path in paths:
        ending = next(subset for subset in SUBSETS if path.stem.endswith(subset))
        log = hb.read_log(public / "data" / "logs" / f"{path.stem.removesuffix(ending)}.csv", where=SUBSETS[ending])
        reference = pd.read_csv(path, dtype={"subject": str}, index_col=["learner", "subject"])
        names = list(reference.index.unique("learner"))
        fitted = hb.fit(log, names, method="map", progress=False).map.set_index(["learner", "subject"])
        assert len(fitted) == len(reference)
        fitted = fitted.loc[reference.index]
        assert (fitted["n_choices"] == reference["n_choices"]).all(), path.name
        assert (fitted["log_posterior"] > reference["log_posterior"] - 0.01).all(), path.name

        for learner in map(hb.get_learner, names):
            theirs = reference.loc[learner.name].loc[log.subjects]
            point = theirs.assign(beta=theirs["beta"] * log.scale.span)[learner.parameter_names].to_numpy().T[None]
            likelihood = Likelihood(learner, log.lanes)
            value = likelihood.value(point)[0]
            prior = MapObjective(likelihood, default_priors(learner)).log_prior(point)[0][0]
            np.testing.assert_allclose(value, theirs["log_likelihood"], rtol=0, atol=1e-3, err_msg=path.name)
            np.testing.assert_allclose(value + prior, theirs["log_posterior"], rtol=0, atol=1e-3, err_msg=path.name)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_humans_under_partial_feedback(public, tmp_path):
    result = hb.fit(public / "data" / "logs" / "partial-human.csv", ["rw", "asymmetric"], out=tmp_path, progress=False)
    for fit in result.posterior_fits.values():
        assert fit.convergence.r_hat <= 1.01 and min(fit.convergence.ess_bulk, fit.convergence.ess_tail) >= 400
    asymmetry = result.summary.set_index("quantity").loc["asymmetry"]
    assert 0.10 < asymmetry["mean"] < 0.25 and asymmetry["lower"] > 0
    rw = result.comparison.set_index("learner").loc["rw"]
    assert rw["elpd_diff"] == pytest.approx(-230, abs=10) and rw["dse"] == pytest.approx(47, abs=5)
    assert result.verdict.winner == "asymmetric"
    assert_arviz_gives_our_table(tmp_path)


def counts(log):
    return len(log.subjects), len(log.table), int((log.table["choice"] == "").sum()), log.lanes.n_options


COGBENCH = {"subject": "run", "context": "task"}


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("psychopy", {"where": "mode == 'main'"}, (4, 800, 4, 2)),
        ("jspsych", {}, (3, 129, 9, 3)),
        ("bandit2arm_exampleData.txt", {}, (20, 2000, 0, 2)),
        ("prl_multipleB_exampleData.txt", {}, (3, 1800, 0, 2)),
        (
            "two_of_four.csv",
            {"columns": {"subject": "ppt", "choice": "response:0=arm_left,1=arm_right"}},
            (20, 1439, 0, 4),
        ),
        ("cogbench_gpt-4.csv", {"columns": COGBENCH}, (10, 960, 0, 2)),
    ],
)
def test_files_as_labs_save_them(public, path, options, expected):
    log = hb.read_log(public / "data" / "lab" / path, **options)
    assert counts(log) == expected
    assert not (log.lanes.shown & ~log.lanes.chosen).any()


@pytest.mark.parametrize(
    ("path", "columns", "message"),
    [
        ("cogbench_claude-2.csv", COGBENCH, r"row 2883 repeats subject '30', trial '0'.*672 rows"),
        ("cogbench_gpt-4.csv", {"subject": "run"}, "--column context=task"),
        ("two_of_four.csv", {"subject": "ppt"}, "look like sides"),
    ],
)
def test_lab_files_that_must_be_refused(public, path, columns, message):
    with pytest.raises(hb.InputError, match=message):
        hb.read_log(public / "data" / "lab" / path, columns=columns)


def test_misses_coded_as_a_half(public):
    path = public / "data" / "schubert2024" / "human" / "partial" / "data" / "exp1.csv"
    columns = {"subject": "run", "trial": "trials_idx", "choice": "actions", "reward": "rewards"}
    with pytest.raises(hb.InputError, match=r"'0.5' \(20 choices\).*--missed"):
        hb.read_log(path, columns=columns)
    assert counts(hb.read_log(path, columns=columns, missed="0.5")) == (50, 4800, 20, 2)


def test_a_renamed_context_is_noticed_in_every_log_and_no_other_column_is(public):
    for path in sorted((public / "data" / "logs").glob("*.csv")):
        frame = pd.read_csv(path).rename(columns={"context": "casino", "regret": "loss"})
        if "casino" in frame:
            with pytest.raises(hb.InputError, match="--column context=casino"):
                hb.read_log(frame.drop(columns="condition", errors="ignore"))
        else:
            assert not hb.read_log(frame).reading.notes

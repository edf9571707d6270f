import json
import pickle
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from hbelief._util.files import quote_formulas, unquote_formulas
from hbelief.checks.behaviour import of_fit
from hbelief.results import fitting, models
from tests.conftest import PEARCE_HALL
from tests.support.studies import PAIR

TABLES = ("comparison", "map", "summary", "map_summary", "trial_level_comparison", "trials")


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved[1], tmp_path / "copy")


@pytest.fixture
def fitted(monkeypatch, blank_reports):
    """The fits, predictive checks and regressions that were really computed."""
    calls = []

    def record(module, name, label):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: (calls.append(label(given[1])), real(*given))[1])

    record(models, "fit_map", lambda likelihood: (likelihood.learner.name, "map"))
    record(models, "fit_posterior", lambda likelihood: (likelihood.learner.name, "posterior"))
    record(of_fit, "check_predictions", lambda learner: (learner.name, "predictions"))
    record(of_fit, "regress", lambda seed: ("", "regressions"))
    return calls


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_the_folder_has_the_documented_files_and_columns(folder):
    headers = {path.name: path.read_text().partition("\n")[0] for path in folder.glob("*.csv")}
    assert headers["map.csv"] == (
        "subject,learner,n_choices,log_likelihood,log_posterior,bic,pp,alpha,beta,alpha_pos,alpha_neg,unused_parameters"
    )
    assert headers["comparison.csv"] == "learner,mean_pp,n_best,pxp,elpd,elpd_diff,dse,max_pareto_k,converged"
    assert headers["posterior.csv"] == "learner,quantity,mean,lower,upper,p_positive,r_hat,ess_bulk,ess_tail,converged"
    assert {"report.html", "rw.nc", "asymmetric.nc", "trials.csv"} <= {path.name for path in folder.iterdir()}
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["settings"]["seed"], len(manifest["log_hash"])) == (2, 0, 64)


def test_the_file_of_trials_holds_every_digit(result, folder):
    numbers = result.trials.select_dtypes("number")
    saved = pd.read_csv(folder / "trials.csv")
    assert list(saved) == list(result.trials) and saved["learner"].tolist() == result.trials["learner"].tolist()
    pd.testing.assert_frame_equal(saved[list(numbers)], numbers, check_dtype=False, check_exact=True)


def test_loading_gives_the_same_result_and_report(result, folder):
    loaded = hb.load(folder)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(result, name))
    for name, tree in result.posterior.items():
        assert tree.equals(loaded.posterior[name]) and loaded.posterior[name].posterior["z"].dtype == float
        assert (folder / f"{name}.nc").stat().st_size < 0.8 * tree.nbytes
    pd.testing.assert_frame_equal(loaded.log.table, result.log.table)
    assert loaded.report(folder / "again.html").read_bytes() == (folder / "report.html").read_bytes()


def test_save_and_a_rerun_fit_nothing(optimists, result, tmp_path, fitted):
    again = hb.fit(optimists.sample(frac=1, random_state=0), PAIR, out=result.save(tmp_path), progress=False)
    assert fitted == [] and list(again.behaviour) == list(result.behaviour)
    for name, table in again.behaviour.items():
        pd.testing.assert_frame_equal(table, result.behaviour[name], check_exact=True)


def _touched(frame, out):
    (out / "map.csv").write_text("edited")
    return {"log": frame}


def _without_its_report(frame, out):
    (out / "report.html").unlink()
    return {"log": frame}


@pytest.mark.parametrize(
    "change",
    [
        _touched,
        _without_its_report,
        lambda frame, out: {"log": frame.assign(site="elsewhere")},
        lambda frame, out: {"log": frame, "learners": ["rw", "asymmetric"]},
        lambda frame, out: {"log": frame, "learners": hb.get_learner("rw")},
        lambda frame, out: {"log": frame, "priors": {"alpha_map": "Beta(2, 2)"}},
        lambda frame, out: {"log": frame, "seed": 1},
    ],
)
def test_a_rerun_does_nothing_until_something_changes(optimists, tmp_path, monkeypatch, blank_reports, change):
    frame = optimists[optimists["subject"].isin(optimists["subject"].unique()[:2])].assign(site="here")
    how = {"log": frame, "learners": "rw", "method": "map", "out": tmp_path, "overwrite": True, "progress": False}
    first, analyses, analyse = hb.fit(**how), [], fitting._analyse
    monkeypatch.setattr(fitting, "_analyse", lambda *given: (analyses.append(1), analyse(*given))[1])
    pd.testing.assert_frame_equal(hb.fit(**how).map, first.map, check_exact=True)
    assert not analyses
    hb.fit(**how | change(frame, tmp_path))
    assert analyses and (tmp_path / "report.html").exists() and (tmp_path / "map.csv").read_text() != "edited"


@pytest.mark.slow
def test_fitting_starts_without_the_libraries_that_it_seldom_needs():
    program = (
        "import sys, hbelief.results.fitting; print(*{'pymc', 'nutpie', 'bambi', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_without_a_folder_behaviour_is_checked_only_once_it_is_wanted(optimists, fitted):
    result = hb.fit(optimists, "rw", method="map", progress=False)
    assert repr(result) and fitted == [("rw", "map")]
    assert len(pickle.loads(pickle.dumps(result)).behaviour["predictions"]) == len(result.behaviour["predictions"]) > 0
    assert fitted == [("rw", "map"), ("rw", "predictions")]


@pytest.mark.slow
def test_predictions_are_made_again_when_what_they_depend_on_changes(optimists, tmp_path, fitted):
    with_regret = optimists.assign(regret=0.4 * ((optimists["context"] == "x") & (optimists["choice"] == "A")))
    runs = [(optimists, 0), (optimists, 1), (with_regret, 1)]
    for frame, seed in runs:
        hb.fit(frame, "rw", method="map", seed=seed, out=tmp_path, progress=False)
    assert fitted == [("rw", "map"), *[("rw", "predictions")] * len(runs)]


def test_a_rerun_fits_only_what_is_new_or_lost(optimists, folder, fitted):
    (folder / "parts" / "rw.map.parquet").write_text("cut short")
    hb.fit(optimists, ["rw", "asymmetric", PEARCE_HALL], out=folder, progress=False)
    assert fitted == [
        ("rw", "map"), ("pearce-hall", "map"), ("pearce-hall", "posterior"), ("rw", "predictions"),
        ("pearce-hall", "predictions"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "another seed"),
        ({"priors": {"asymmetry_mu": "Normal(0, 1)"}}, "another set of priors"),
        ({"learners": "rw"}, "fit of asymmetric, which this run leaves out"),
        ({"method": "map"}, "posterior fit of rw"),
        ({"reading": {"where": "trial > 1"}}, "another log"),
        ({"reading": {"initial_value": 0}}, "another log"),
    ],
)
def test_other_results_are_never_overwritten_unasked(optimists, folder, change, message):
    before, options = contents(folder), dict(change)
    with pytest.raises(hb.InputError, match=message):
        hb.fit(hb.read_log(optimists, **options.pop("reading", {})), out=folder, **{"learners": PAIR} | options)
    assert contents(folder) == before


def test_overwriting_leaves_nothing_stale_and_spares_other_files(optimists, folder, fitted):
    (folder / "notes.txt").write_text("mine")
    hb.fit(optimists, "rw", method="map", out=folder, overwrite=True, progress=False)
    assert fitted == [("rw", "predictions")]
    assert not list(folder.glob("*.nc")) and not (folder / "posterior.csv").exists()
    assert (folder / "notes.txt").read_text() == "mine"
    assert hb.load(folder).comparison["learner"].tolist() == ["rw"]


def test_an_edited_learner_is_not_taken_for_the_saved_one(optimists, tmp_path, blank_reports):
    def version(factor):
        rw = hb.get_learner("rw")
        return hb.Learner("mine", rw.parameters, rw.learn, logit=lambda s, p: factor * p["beta"] * s["value"])

    hb.fit(optimists, version(1), method="map", out=tmp_path, progress=False)
    with pytest.raises(hb.InputError, match="another definition of mine"):
        hb.fit(optimists, version(2), method="map", out=tmp_path, progress=False)


@pytest.mark.parametrize("name", ["map.csv", "manifest.json", "rw.nc"])
def test_someone_elses_file_is_left_alone(optimists, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(hb.InputError, match="--overwrite"):
        hb.fit(optimists, PAIR, out=tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_two_fits_cannot_share_a_folder(optimists, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(hb.InputError, match="Another fit"):
        hb.fit(optimists, PAIR, out=tmp_path)


def test_a_kill_loses_no_finished_fit(optimists, result, tmp_path, fitted):
    optimists.to_csv(tmp_path / "log.csv", index=False)
    out = tmp_path / "out"
    command = [sys.executable, "-m", "hbelief", "fit", tmp_path / "log.csv", "--out", out, "--quiet"]
    command += ["--learners", "rw,asymmetric"]
    with subprocess.Popen(command) as running:
        while running.poll() is None and not (out / "parts" / "asymmetric.map.parquet").exists():
            time.sleep(0.01)
        running.kill()
    partial = hb.load(out)
    assert partial.comparison["learner"].tolist() == ["rw"] and "cut short" in partial.notes[-1]
    resumed = hb.fit(optimists, PAIR, out=out, progress=False)
    assert {learner for learner, part in fitted if part in ("map", "posterior")} == {"asymmetric"}
    pd.testing.assert_frame_equal(resumed.comparison, result.comparison, check_exact=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest.json", None, "not a folder of results"),
        ("manifest.json", "{", "damaged"),
        ("manifest.json", '{"format_version": 3}', "later hbelief"),
        ("rw.nc", "", "rw.nc is missing or damaged"),
    ],
)
def test_a_folder_that_cannot_be_opened_is_explained(folder, name, content, message):
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_text(content)
    with pytest.raises(hb.InputError, match=message):
        hb.load(folder)


@given(st.lists(st.text("'=+-@\t1a", max_size=4), min_size=1))
def test_quoting_disarms_every_formula_and_can_be_undone(texts):
    quoted = quote_formulas(pd.Series(texts, dtype="str"))
    assert unquote_formulas(quoted).tolist() == texts
    assert all(not cell.startswith(tuple("=+-@\t")) or cell[1:].isdigit() for cell in quoted)

"""What release 0.1.0 stored opens and resumes, and gives the answers that it gave. See released/README.md."""

import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import hbelief as hb
from tests.conftest import ROOT, require
from tests.support.server import Server

RELEASE = ROOT / "tests" / "released" / "0.1.0"
STORED = RELEASE / "stored"
# Prose, and judgements whose thresholds may move.
UNPINNED = {"converged", "not_converged", "decisive", "diagnosis", "n_high_pareto_k", "reason", "description", "note"}
# Another processor's optimum differs in the last digits.
REFITTED = 1e-4


def answers(name):
    return json.loads((RELEASE / "answers" / f"{name}.json").read_bytes())


def names_in(kind):
    return sorted(path.stem for path in (RELEASE / "answers" / kind).glob("*.json"))


def values_of(column):
    """A CSV file does not tell empty text from no value."""
    return [None if pd.isna(value) or value == "" else value for value in column.tolist()]


def assert_holds(table, released, tolerance=1e-9):
    """The table has the released rows and columns. It may have further columns."""
    released = pd.DataFrame(released)
    assert len(table) == len(released)
    for name in released.columns.difference(UNPINNED):
        # The release judged no effect of a fit in which any quantity had failed to converge.
        rows = released["agree"].notna().to_numpy() if name in ("agree", "reason") else slice(None)
        assert values_of(table[name][rows]) == pytest.approx(values_of(released[name][rows]), abs=tolerance), name


def assert_same_file(path, tolerance=1e-9):
    assert_holds(pd.read_csv(path), pd.read_csv(STORED / path), tolerance)


def assert_same_log(log, released):
    assert (log.initial_value, log.scale.span) == pytest.approx((released["initial_value"], released["span"]))
    assert_holds(log.table, released["table"])


@pytest.fixture(autouse=True)
def as_a_user_left_it(hbelief_command, monkeypatch):
    """In a folder of the same name as then, since a log's `folder` column holds it."""
    for folder in ("inputs", "manual", "stored"):
        shutil.copytree(RELEASE / folder, "study", dirs_exist_ok=True)
    monkeypatch.chdir("study")


@pytest.fixture
def succeed(hbelief_command):
    def succeed(line):
        code, _, error = hbelief_command(line)
        assert code == 0, error

    return succeed


@pytest.mark.parametrize("folder", names_in("fits"))
def test_a_result_opens_whole(folder):
    result, released = hb.load(folder), answers(f"fits/{folder}")
    assert_same_log(result.log, released["log"])
    for name, table in released["tables"].items():
        assert_holds(getattr(result, name), table)
    if "trials" not in released["tables"]:
        labels = dict.fromkeys(result.log.table.select_dtypes("category"), str)
        assert_holds(result.trials, pd.read_csv(STORED / folder / "trials.csv", dtype=labels))
    for name, table in released["behaviour"].items():
        assert_holds(result.behaviour[name], table)
    assert set(result.posterior) == set(released["posterior"])
    for learner, expected in released["posterior"].items():
        draws = result.posterior[learner].posterior
        assert expected["sizes"].items() <= dict(draws.sizes).items()
        assert {name: float(draws[name].mean()) for name in expected["means"]} == pytest.approx(expected["means"])
        assert_holds(result.posterior_fits[learner].margins, expected["margins"])


@pytest.mark.slow
@pytest.mark.parametrize("folder", names_in("fits"))
def test_a_result_is_reported_without_its_inputs(folder, succeed):
    for path in (*Path().glob("*.csv"), *Path().glob("*.py"), *Path().glob("*.toml")):
        path.unlink()
    succeed(f"report {folder}")
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    assert all(learner in page for learner in answers(f"fits/{folder}")["tables"]["comparison"]["learner"])


@pytest.mark.slow
def test_results_are_set_side_by_side(succeed):
    succeed("report map own-learner --out both.html")
    assert "surprised" in Path("both.html").read_text(encoding="utf-8")


def test_many_valued_rewards_keep_their_start_and_scale_when_saved_or_fitted_again():
    released = answers("fits/skewed")
    log = hb.load(hb.load("skewed").save("copy")).log
    assert_same_log(log, released["log"])
    assert_holds(hb.fit(log, "asymmetric", method="map", progress=False).map, released["tables"]["map"], REFITTED)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["map", "own-learner", "add-ons", "posterior", "formulas"])
def test_the_same_fit_runs_again_in_its_folder(folder, succeed):
    released = answers(f"fits/{folder}")
    succeed(released["command"])
    result, summary = hb.load(folder), pd.DataFrame(released["tables"]["summary"])
    assert_same_log(result.log, released["log"])
    assert_holds(result.map, released["tables"]["map"], REFITTED)
    # A posterior that is drawn again has other draws. This is half a standard deviation, or six Monte Carlo errors.
    means = result.summary.set_index(["learner", "quantity"])["mean"]
    for row in summary.itertuples():
        assert means[row.learner, row.quantity] == pytest.approx(row.mean, abs=(row.upper - row.lower) / 8)


@pytest.mark.slow
def test_the_same_command_completes_a_fit_that_was_cut_short(succeed):
    released = answers("fits/cut-short")
    succeed(released["command"])
    # The default controls may change, and with them each learner's share of the evidence.
    fitted, expected = hb.load("cut-short").map, pd.DataFrame(released["completed"]).drop(columns="pp")
    for learner in ("rw", "asymmetric"):
        rows = expected[expected["learner"] == learner].dropna(axis="columns", how="all")
        assert_holds(fitted[fitted["learner"] == learner], rows, REFITTED)


# For each folder: its task, a learner with a pair of rates, and the same as an option names it.
STARTS = {
    "map": ("plain.toml", "asymmetric", "asymmetric"),
    "posterior": ("plain.toml", "asymmetric", "asymmetric"),
    "own-learner": ("plain.toml", "surprised", "learners.py:surprised"),
    "add-ons": ("varied.toml", "confirmatory+trace+v0+decay", "confirmatory+trace+v0+decay"),
}


@pytest.mark.slow
@pytest.mark.parametrize("folder", STARTS)
def test_simulations_start_from_a_result(folder, succeed):
    (task, learner, named), released = STARTS[folder], answers(f"fits/{folder}")
    n_subjects = len(set(released["log"]["table"]["subject"]))
    # The posterior's folder has the same log, and no MAP estimates of its own.
    summary = pd.DataFrame(answers(f"fits/{folder.replace('posterior', 'map')}")["tables"]["map_summary"])
    summary = summary.set_index(["learner", "quantity"])
    asymmetry = summary.loc[(learner, "asymmetry"), "mean"]

    found = hb.bootstrap(folder, named, replicates=2, task=task, workers=1, progress=False).summary
    assert found["observed"].tolist() == pytest.approx([asymmetry] * len(found), abs=REFITTED)
    assert len(found) and found["null_mean"].notna().all()

    found = hb.recover(
        folder, named, task=task, subjects=n_subjects, replicates=1, method="map", workers=1, progress=False
    ).parameters
    assert found.set_index(["learner", "quantity"]).loc[(learner, "asymmetry"), "rmse"] > 0

    found = hb.normative.adaptiveness(folder, task, named, draws=400, runs=40, workers=1, progress=False).subjects
    if released["posterior"]:
        beta = released["posterior"][learner]["means"]["beta_subject"]
    else:
        beta = summary.loc[(learner, "beta"), "mean"]
    assert len(found) == n_subjects and found["beta"].mean() == pytest.approx(beta)
    assert found["gain_over_best"].notna().all()


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["bootstrap", "recovery", "recovery-of-task"])
def test_the_same_simulation_runs_again_in_its_folder(folder, succeed):
    tables = [path.relative_to(STORED) for path in (STORED / folder).glob("*.csv")]
    for table in tables:
        table.write_bytes(b"")
    succeed(answers("simulations")[folder])
    assert len(tables) >= 2
    for table in tables:
        assert_same_file(table, REFITTED)


@pytest.mark.slow
def test_a_sweep_is_saved_again_and_its_command_gives_the_same(succeed):
    hb.normative.save_sweep(xr.load_dataset("sweep/sweep.nc"), "copy")
    assert_holds(pd.read_csv("copy/sweep.csv"), pd.read_csv("sweep/sweep.csv"))
    Path("sweep/sweep.csv").write_bytes(b"")
    succeed(f"{answers('simulations')['sweep']} --overwrite")
    assert_same_file("sweep/sweep.csv")


def answers_in(transcript):
    entries = map(json.loads, transcript.read_bytes().splitlines())
    return [entry for entry in entries if entry["kind"] == "answer"]


def assert_resumed(name, released):
    held, now = (answers_in(folder / f"{name}.transcript.jsonl") for folder in (STORED, Path()))
    assert held and all(old.items() <= new.items() for old, new in zip(held, now[: len(held)], strict=True))
    assert_holds(pd.read_csv(f"{name}.csv"), released["log"])


@pytest.mark.parametrize("name", names_in("agents"))
def test_a_users_agent_resumes_and_is_asked_only_the_rest(name):
    released = answers(f"agents/{name}")
    agent = released["agent"]
    agent = runpy.run_path("agents.py")[agent[0]] if isinstance(agent, list) else agent
    options = {"subjects": released["subjects"], "max_calls": released["calls_left"]}
    assert hb.run(released["task"], agent, out=f"{name}.csv", progress=False, **options).finished
    assert_resumed(name, released)


@pytest.mark.slow
@pytest.mark.parametrize("name", names_in("models"))
def test_a_language_model_resumes_and_is_asked_only_the_rest(name):
    released, transcript = answers(f"models/{name}"), Path(f"{name}.transcript.jsonl")
    require(released["agent"].partition(":")[0])
    with Server() as server:
        # The server's address is one of a run's settings, and its port is whichever is free.
        transcript.write_bytes(transcript.read_bytes().replace(released["url"].encode(), server.url.encode()))
        server.batches = released["batches"]
        agent = hb.get_agent(released["agent"], base_url=server.url, **released["options"])
        played = hb.run("varied.toml", agent, subjects=2, batch=released["batch"], out=f"{name}.csv", progress=False)
    assert played.finished and len(server.calls) == released["calls_left"]
    assert_resumed(name, released)


@pytest.mark.slow
@pytest.mark.parametrize("name", names_in("simulated"))
def test_a_simulated_run_takes_more_subjects_and_gives_the_others_as_they_were(name, succeed):
    if name == "meta-rl":
        require("torch")
    released = answers(f"simulated/{name}")
    succeed(f"{released['command']} --subjects {released['subjects'] + 1} --out {name}.csv")
    log = pd.read_csv(f"{name}.csv")
    assert log["subject"].nunique() == released["subjects"] + 1
    assert_holds(log[log["subject"] <= released["subjects"]], pd.read_csv(STORED / f"{name}.csv"))


@pytest.mark.slow
def test_a_checkpoint_resumes_to_the_released_weights(hbelief_command):
    require("torch")
    load_file = require("safetensors.numpy").load_file
    code, _, error = hbelief_command(f"{answers('training')['command']} --out stopped.safetensors")
    # A training that began anew would end with the same weights.
    assert code == 0 and "episode 55" in error, error
    resumed = load_file("stopped.safetensors")
    for name, expected in load_file("weights.safetensors").items():
        assert resumed[name] == pytest.approx(expected, abs=1e-3), name


def test_finished_weights_give_their_learning_curve():
    require("torch")
    curve = hb.train("plain.toml", "weights.safetensors", episodes=60, batch_size=16, learning_rate=0.003)
    assert_holds(curve, answers("training")["curve"], 1e-6)
    assert Path("weights.safetensors").read_bytes() == (STORED / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("file", answers("studies"))
def test_a_study_file_gives_the_same_log(file):
    assert_same_log(hb.read_study(file).read_log(), answers("studies")[file])


def test_a_log_that_check_wrote_reads_as_the_labs_file_did():
    released, log = answers("studies")["study.toml"], hb.read_log("checked.csv", options=2, initial_value=4)
    assert_same_log(log, released)

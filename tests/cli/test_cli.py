import inspect
import subprocess
import sys
from dataclasses import asdict

import pandas as pd
import pytest

import hbelief as hb
from hbelief._util.progress import Progress
from hbelief.cli import main, printing
from hbelief.results.options import StudyOptions
from tests.conftest import ROOT


@pytest.fixture
def run(optimists, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    optimists.to_csv("log.csv", index=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hbelief", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.slow
def test_fit_passes_its_options_on_and_report_rebuilds(run, tmp_path, monkeypatch):
    monkeypatch.setattr("hbelief._util.progress._SECONDS_WORTH_A_LINE", 0)
    code, out, progress = run(
        "fit", "log.csv", "--out", "out", "--learners", "rw, asymmetric", "--method", "map", "--seed", "4",
        "--where", "subject != 's2'", "--score-where", "trial > 10", "--options", "3", "--initial-value", "0.25",
        "--prior", "beta_map=Gamma(2, 1)",
    )  # fmt: skip
    assert code == 0 and "rw: MAP" in progress and "rw: MAP" not in out
    result = hb.load("out")
    assert (len(result.log.subjects), result.log.lanes.n_options, result.log.initial_value) == (11, 3, 0.25)
    assert set(result.map["n_choices"]) == {50}
    assert (result.settings.seed, result.learners[0].priors["beta_map"]) == (4, "Gamma(2, 1)")
    report = tmp_path / "out" / "report.html"
    first = report.read_bytes()
    report.unlink()
    assert run("report", "out")[0] == 0
    assert report.read_bytes() == first
    hb.load("out").save("copy")
    assert run("report", "out", "copy")[0] == 0 and "copy" in (tmp_path / "comparison.html").read_text(encoding="utf-8")
    assert "already exists" in run("report", "out", "copy")[2]


def test_a_table_that_is_too_wide_gives_its_labels_lines_of_their_own(monkeypatch, capsys):
    cells = pd.DataFrame({"Learner": ["asymmetric"], "elpd": ["−12.5"]})
    for width, lines in {
        17: ["Learner      elpd", "asymmetric  −12.5"],
        16: ["Learner", "   elpd", "asymmetric", "  −12.5"],
    }.items():
        monkeypatch.setenv("COLUMNS", str(width))
        printing.table(cells)
        assert capsys.readouterr().out.splitlines() == ["", *lines]


def test_quick_steps_leave_no_line(capsys):
    with Progress().bar("Quick", 2) as done:
        done(2)
    assert capsys.readouterr() == ("", "")


def test_check_says_what_it_understood_and_writes_the_standard_format(run, optimists):
    optimists.rename(columns={"subject": "run"}).to_csv("lab.txt", sep="\t", index=False)
    code, out, _ = run("check", "lab.txt", "--column", "subject=run", "--out", "clean.csv")
    lines = {line[:25].strip(): line[25:] for line in out.splitlines()}
    assert (
        code == 0 and lines["Trials"] == "720 (60 per subject)" and lines["Learners it tells apart"] == "rw, asymmetric"
    )
    assert hb.read_log("clean.csv").fingerprint == hb.read_log(optimists).fingerprint


def test_check_says_what_it_understood_of_a_formula(run):
    assert "group[patient] against control" in run("check", "--study", str(ROOT / "models" / "groups.toml"))[1]
    assert "Did you mean 'asymmetry'" in run("check", "log.csv", "--formula", "asymetry ~ context")[2]


@pytest.mark.slow
def test_a_study_file_holds_the_options_and_the_command_line_overrides_it(run, tmp_path):
    study = str(ROOT / "models" / "study.toml")
    assert run("fit", "--study", study, "--out", "out", "--seed", "7", "--prior", "alpha_map=Beta(2, 2)")[0] == 0
    result = hb.load("out")
    assert (result.log.subjects, set(result.map["n_choices"]), result.settings.seed) == (["01", "02"], {7}, 7)
    assert [learner.name for learner in result.learners] == ["rw", "pearce-hall"] and not result.posterior
    assert result.learners[0].priors_for("map") == {"alpha_map": "Beta(2, 2)", "beta_map": "Gamma(alpha=2, beta=0.4)"}
    assert "20 (10 per subject)" in run("check", "--study", study, "--where", "trial > 0", "--column", "block=mode")[1]
    (tmp_path / "typo.toml").write_text('log = "log.csv"')
    assert "typo.toml, log: there is no such key. Use 'columns'" in run("check", "--study", "typo.toml")[2]


@pytest.mark.slow
def test_parameters_are_fixed_and_varied_by_flags_and_by_a_study_file(run, optimists, tmp_path, blank_reports):
    phased = optimists.assign(phase=["early" if trial <= 30 else "late" for trial in optimists["trial"]])
    phased.to_csv("phased.csv", index=False)
    expected = hb.fit(phased, "rw", fix={"alpha": 0.3, "beta_late": 5}, vary={"beta": "phase"}, method="map").map
    assert "beta_early" in expected and not {"alpha", "beta", "beta_late"} & set(expected)
    flags = "fit phased.csv --learners rw --method map --vary beta=phase --fix alpha=0.3 --fix beta_late=5 --out flags"
    (tmp_path / "study.toml").write_text(
        'logs = "phased.csv"\nlearners = "rw"\nmethod = "map"\n'
        '[fix]\nalpha = 0.3\nbeta_late = 9\n[vary]\nbeta = "phase"'
    )
    for command in (flags, "fit --study study.toml --fix beta_late=5 --out file"):
        assert run(*command.split())[0] == 0
        result = hb.load(command.split()[-1])
        assert result.settings.fix == {"alpha": 0.3, "beta_late": 5}
        assert list(result.map["log_likelihood"]) == pytest.approx(list(expected["log_likelihood"]))
    assert "holds other results" in run("fit", "--study", "study.toml", "--out", "file")[2]
    assert run("check", "--study", "study.toml", "--formula", "beta_early ~ context")[0] == 0


def test_the_functions_have_the_declared_options_and_their_defaults():
    """They spell them out, for editors."""
    not_options = {"log", "source", "sources", "out", "overwrite", "progress", "sampling", "workers", "scheduler"}
    declared = asdict(StudyOptions())
    assert declared.pop("draws") == hb.Sampling().draws
    taken = {**inspect.signature(hb.fit).parameters, **inspect.signature(hb.read_log).parameters}
    defaults = {name: parameter.default for name, parameter in taken.items() if name not in not_options}
    assert {name: value or None for name, value in defaults.items()} == {
        name: value or None for name, value in declared.items()
    }


def test_run_writes_a_log_that_is_replaced_only_when_asked(run):
    command = ["run", "--task", "partial-3arm", "--outcomes", "0.5,-0.5", "--subjects", "3", "--out", "run.csv"]
    for _ in range(2):
        code, out, _ = run(*command, "--agent", "rw:alpha=0.3,beta=5")
        assert code == 0 and "288 of 288" in out
    assert run(*command, "--agent", "random")[0] == 2
    assert run(*command, "--agent", "random", "--overwrite")[0] == 0
    log = hb.read_log("run.csv")
    assert (log.scale.low, log.lanes.n_options, set(log.table["agent"])) == (-0.5, 3, {"random"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv --out out", "There is no file absent.csv"),
        ("fit log.csv --out out --learners magic", "There is no learner 'magic'"),
        ("fit log.csv --out out --column subject", "should look like --column subject=run"),
        ("fit log.csv --out out --fix beta", "should look like --fix beta=5"),
        ("fit log.csv --out out --fix beta=high", "fix beta: Input should be a valid number"),
        ("fit log.csv --out out --fix beta=1 --fix beta=2", "--fix gives beta twice"),
        ("fit log.csv --out out --learners rw --fix alpha=2", "from 0 to 1"),
        ("fit log.csv --out out --learners rw --vary beta=phase", "which the log does not have"),
        ("fit log.csv --out out --options 1", "--options is 1"),
        ("fit log.csv --out out --seed -1", "The seed is -1"),
        ("fit log.csv --out out --draws 3", "100 draws"),
        ("fit log.csv --out log.csv", "Cannot use log.csv as a folder"),
        ("check log.csv --out log.csv", "already exists"),
        ("run --task partial --agent random", "--out choices.csv"),
        ("run --task partial --agent random --out log.csv", "not as a run left it"),
        ("run --task partial --agent random --out out --temperature 1", "--temperature applies only"),
        ("run --task partial --agent anthropic:any --dry-run --temperature 0", "takes no --temperature"),
        ("run --task partial --agent openai:any --dry-run --base-url http://me:pw@localhost", "no password"),
        ("run --task casino --agent random --out out", "There is no task 'casino'"),
        ("run --task partial --agent random --out .", "ends in .csv"),
        ("run --task partial --agent openai:any --dry-run --base-url http://localhost:80x", "must look like"),
        ("check log.csv --out out.xlsx", "ends in .csv"),
        ("check", "--study"),
        ("check --study log.csv", "not valid TOML"),
        ("adaptive out", "There is no folder out"),
        ("report .", "not a folder of results"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(run, tmp_path, arguments, message):
    code, out, error = run(*arguments.split())
    assert (code, out) == (2, "") and message in error.splitlines()[-1]
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        ("--help", "numpy pandas"),
        ("fit --help", "numpy pandas"),
        ("check log.csv", "pytensor numba matplotlib scipy"),
        ("fit log.csv --method map --learners rw --out out --overwrite", "pymc arviz_stats formulae scipy.stats"),
        ("fit log.csv --learners rw,asymmetric --out out", "pymc arviz_stats matplotlib scipy.stats"),
    ],
)
def test_quick_commands_import_nothing_heavy(run, arguments, spared):
    command = [sys.executable, "-X", "importtime", "-m", "hbelief", *arguments.split()]
    run(*arguments.split())  # A new prior needs PyMC once, and the last command is a rerun.
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in imported and imported.isdisjoint(spared.split())

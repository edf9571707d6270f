"""`hbelief sweep`, `adaptive` and `reproduce lefebvre2022`."""

from dataclasses import replace
from functools import partial
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bs4 import BeautifulSoup
from scipy.io import savemat

import hbelief as hb
from hbelief import normative
from hbelief._util.progress import SILENT
from hbelief.experiments.tasks.block import Block
from hbelief.experiments.tasks.task import Task
from hbelief.papers import downloads
from hbelief.papers.lefebvre2022 import people, reproduction
from hbelief.papers.lefebvre2022.claims import Above, Section, judge
from hbelief.papers.lefebvre2022.common import more_or_less
from hbelief.papers.parts import Statement
from tests.conftest import PEARCE_HALL
from tests.support.github import publish, serving
from tests.support.lefebvre import shrink_reproduction
from tests.support.pages import inspected

adaptiveness = partial(normative.adaptiveness, workers=1, progress=False)


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    with serving(tmp_path / "served", tmp_path / "cache") as folder:
        yield folder


@pytest.fixture
def command(hbelief_command):
    def on_one_worker(line):
        code, out, err = hbelief_command(f"{line} --quiet --workers 1")
        return code, out + err

    return on_one_worker


def page_at(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_sweep_writes_what_the_function_returns_and_overwrites_nothing_unasked(browser, command, tmp_path):
    line = (
        "sweep --out out --grid alpha_conf=0.1:0.7:0.2 --grid alpha_disconf=0.1,0.3 --grid temperature=0.3 "
        "--feedback full,partial --probabilities 0.7/0.3 --trials 64 --runs 400 --seed 3"
    )
    code, printed = command(line)
    grid = {"alpha_conf": [0.1, 0.3, 0.5, 0.7], "alpha_disconf": [0.1, 0.3], "temperature": 0.3}
    expected = normative.sweep(
        grid=grid, feedback=["full", "partial"], probabilities=[0.7, 0.3], trials=64, runs=400, seed=3, progress=False
    )
    assert code == 0
    xr.testing.assert_identical(xr.load_dataset("out/sweep.nc"), expected)
    table = pd.read_csv("out/sweep.csv").set_index(["alpha_conf", "alpha_disconf", "feedback"])
    np.testing.assert_allclose(table["reward"], expected.reward.to_series())
    full = expected.reward.sel(feedback="full")
    gain = full.max() - max(full.sel(alpha_conf=rate, alpha_disconf=rate) for rate in (0.1, 0.3))
    page = page_at(tmp_path / "out" / "sweep.html")
    assert f"{gain:.4g}" in printed and f"{gain:.4f}" in page.tbody.tr.text and page.img
    inspected(browser, tmp_path / "out" / "sweep.html")

    before = (tmp_path / "out" / "sweep.csv").read_bytes()
    code, printed = command("sweep --out out --learner 1/t --runs 40")
    assert code == 2 and "--overwrite" in printed and (tmp_path / "out" / "sweep.csv").read_bytes() == before
    assert command("sweep --out out --learner 1/t --runs 40 --trials 4 --overwrite")[0] == 0
    assert len(pd.read_csv("out/sweep.csv")) == 45


@pytest.mark.parametrize(
    ("grid", "said"),
    [
        ({"alpha": 0.2}, "Mean reward per free choice."),
        ({"bound": 2, "drift_scale": 5, "delay": 1}, "Reward per unit of time in the best cell."),
        ({"alpha": [0.5, 0.1], "beta": [1, 8]}, "The star is the best cell."),
    ],
)
def test_sweeps_of_every_shape_are_saved(grid, said, tmp_path):
    task = Task(description="<script>", blocks=[Block(contexts=[[0.3, 0.6]], trials=8)])
    result = normative.sweep("rw", grid, task=task, runs=40, progress=False)
    page = page_at(normative.save_sweep(result, tmp_path) / "sweep.html")
    assert said in page.text and "<script>" in page.text and len(page("script")) == 1
    assert len(pd.read_csv(tmp_path / "sweep.csv")) == result.reward.size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--grid alpha_conf", "should look like"),
        ("--grid alpha_conf=0:1", "FIRST:LAST:STEP"),
        ("--grid alpha_conf=0:nan:1", "FIRST:LAST:STEP"),
        ("--grid alpha_conf=1:0:0.1", "must rise"),
        ("--grid alpha_conf=0:1:1e-12", "at most 10,000 steps"),
        ("--trials many", "should look like 16,128"),
        ("--probabilities 0.6,0.4", "0.6 must be two or more numbers"),
    ],
)
def test_sweep_refuses_what_it_cannot_read(command, options, message):
    code, printed = command(f"sweep --out out {options}")
    assert code == 2 and message in printed


STABLE = Task(win=10, loss=0, blocks=[Block(contexts=[[0.7, 0.3]], trials=60, repeat=4, feedback="full")])


def fit_of(first, second, learners="confirmatory", **options):
    agent = hb.LearnerAgent("confirmatory", alpha_conf=(first, 0.02), alpha_disconf=(second, 0.02), beta=(0.35, 0.02))
    log = hb.run(STABLE, agent, subjects=12, progress=False).table
    return hb.fit(log, learners, **{"method": "map", "progress": False} | options)


@pytest.fixture(scope="module")
def confirmers():
    return fit_of(0.45, 0.1, method="posterior", sampling=hb.Sampling(draws=500))


def test_the_interval_covers_the_true_gain(browser, confirmers, tmp_path):
    found = adaptiveness(confirmers, STABLE, draws=60, runs=400)
    subjects = confirmers.log.table.groupby("subject").first()
    true = {name: xr.DataArray(subjects[f"true_{name}"].to_numpy(float)) for name in found.fitted.subjects}
    play = partial(normative.sweep, task=STABLE, runs=4000, seed=9, progress=False)
    gain = (play(grid=true).reward - play("rw", {"beta": true["beta"]}).reward.max("alpha")).mean()
    best = found.summary.loc["best"]
    assert 0 < best["lower"] < gain < best["upper"] < 2 * gain and "earn more" in found.headline
    assert not found.notes and len(found.subjects) == 12
    page = page_at(found.save(tmp_path) / "adaptive.html")
    inspected(browser, tmp_path / "adaptive.html")
    assert page.h1.text == found.headline and "60 posterior draws" in page.text
    assert "Cannot tell" in replace(found, fitted=replace(found.fitted, converged=False)).headline


@pytest.mark.slow
def test_no_unbiased_rate_beats_the_one_found(confirmers):
    found = adaptiveness(confirmers, STABLE, draws=40, runs=400)
    beta = found.fitted.subjects["beta"].isel(draw=0)
    dense = normative.sweep(
        "rw", {"alpha": np.linspace(0.01, 1, 100), "beta": beta}, task=STABLE, runs=400, progress=False
    )
    np.testing.assert_allclose(found.rewards["best_subject"].isel(draw=0), dense.reward.max("alpha"), atol=0.02)


@pytest.mark.slow
def test_the_best_unbiased_learner_need_not_perseverate_and_another_task_is_noted():
    agent = hb.LearnerAgent("confirmatory+sticky", alpha_conf=0.3, alpha_disconf=0.3, beta=5, stickiness=3)
    result = hb.fit(hb.run(STABLE, agent, subjects=5).table, "confirmatory+sticky", method="map", progress=False)
    found = adaptiveness(result, STABLE, runs=400)
    plain = normative.sweep("rw", {"beta": found.fitted.subjects["beta"].isel(draw=0)}, task=STABLE, progress=False)
    assert found.summary.loc["best", "baseline_reward"] > float(plain.reward.max("alpha").mean()) - 0.01
    assert "not the task that the subjects played" in adaptiveness(result, "palminteri2017", runs=40).notes[0]


@pytest.mark.slow
def test_a_fitted_starting_value_is_played_with():
    found = adaptiveness(fit_of(0.45, 0.1, "confirmatory+v0"), STABLE, runs=200)
    own = {name: values.isel(draw=0) for name, values in found.fitted.subjects.items()}
    expected = normative.sweep(found.fitted.learner, own, task=STABLE, runs=200, progress=False).reward
    np.testing.assert_allclose(found.rewards["fitted_subject"].isel(draw=0), expected)


@pytest.mark.slow
def test_disconfirmers_lose_and_the_command_reads_a_saved_fit(command, tmp_path, blank_reports):
    fit_of(0.1, 0.45, "rw,confirmatory+sticky", out=tmp_path / "fit")
    (tmp_path / "task.toml").write_text('[[blocks]]\ncontexts = [[0.7, 0.3]]\ntrials = 60\nfeedback = "full"')
    code, printed = command("adaptive fit --task task.toml --out fit --runs 200")
    assert code == 0
    for said in (
        "earn less",
        "as confirmatory+sticky",
        "10 and 0, were used",
        "median subject 240",
        "treated as exact",
    ):
        assert said in " ".join(printed.split())
    assert (pd.read_csv("fit/adaptive.csv")["upper"] < 0).all()


@pytest.mark.parametrize(("n_subjects", "sign"), [(4, 0), (5, -1)])
def test_a_loss_is_claimed_of_no_fewer_subjects_than_an_asymmetry_is(n_subjects, sign):
    agent = hb.LearnerAgent("confirmatory", alpha_conf=0.1, alpha_disconf=0.6, beta=0.5)
    log = hb.run(STABLE, agent, subjects=n_subjects, progress=False).table
    found = adaptiveness(hb.fit(log, "confirmatory", method="map", progress=False), STABLE, runs=200, progress=False)
    assert found.summary.loc["best", "upper"] < 0 and found.sign() == sign
    assert found.headline.startswith("Cannot tell") == ("at least 5 subjects" in repr(found)) == (not sign)


@pytest.mark.slow
def test_a_fit_that_cannot_answer(confirmers):
    for arguments, message in [
        ((confirmers, "partial-3arm"), "offers 3 options and the log 2"),
        ((confirmers, STABLE, PEARCE_HALL), "not among this fit's learners"),
        ((fit_of(0.3, 0.3, "rw"), STABLE), "no learner with a pair of rates"),
        ((fit_of(0.3, 0.3, "agency-3"), "full"), "says nothing of 'alpha_forced'"),
    ]:
        with pytest.raises(hb.InputError, match=message):
            adaptiveness(*arguments)


def test_a_learner_of_ones_own_must_be_the_one_fitted():
    mine = replace(hb.get_learner("confirmatory"), name="mine")
    result = fit_of(0.45, 0.1, mine)
    assert adaptiveness(result, STABLE, mine, runs=200).summary.loc["matched", "gain"] > 0
    with pytest.raises(hb.InputError, match=r"--learner FILE\.py:mine"):
        adaptiveness(result, STABLE)
    with pytest.raises(hb.InputError, match="has changed"):
        adaptiveness(result, STABLE, replace(mine, logit=lambda state, p: 2 * p["beta"] * state["value"]))


def test_claims_are_judged_after_correction():
    clear, weak = np.arange(1.0, 41), np.arange(1.0, 13)

    def verdicts(*checks):
        return judge([Section("", "", [Statement("", "", check) for check in checks])], 0.001)["reproduced"].tolist()

    assert verdicts([Above(clear), True], [Above(clear), False], [Above(-clear)], [Above(0 * clear)]) == [
        "Yes", "Partly", "No", "Unclear",
    ]  # fmt: skip
    # Twelve differences of one sign give p = 2 / 4096.
    assert verdicts([Above(weak)]) == ["Yes"]
    assert verdicts([Above(weak, searched=3)]) == verdicts([Above(weak)] * 3) == ["Unclear"]


def test_a_data_folder_must_hold_the_very_file(command, tmp_path):
    code, printed = command("reproduce lefebvre2022 --out out --data .")
    assert code == 2 and "has neither P2017b.mat" in printed
    (tmp_path / "P2017b.mat").write_bytes(b"something else")
    code, printed = command("reproduce lefebvre2022 --out out --data .")
    assert code == 2 and "differs from the published file" in printed


def test_the_reproduction_runs_without_the_data(browser, command, tmp_path, monkeypatch):
    shrink_reproduction(monkeypatch)
    code, printed = command("reproduce lefebvre2022 --out out")
    page, claims = page_at(tmp_path / "out" / "report.html"), pd.read_csv("out/claims.csv")
    assert code == 0 and len(page.find_all("h2")) == 9 and "Assumed:" in page.text
    assert "data is missing" in page.find("h2", string=people.TITLE).find_next("p").text
    assert all(claim in page.text and claim in printed for claim in claims["claim"])
    assert "With no noise" in page.find("header").text
    inspected(browser, tmp_path / "out" / "report.html")
    verdicts = claims.groupby("section")["reproduced"].agg(set)
    assert verdicts["Fixed points"] == verdicts["Reward rate"] == verdicts["More options"] == {"Yes"}
    # The paper's gains are for 1,024 trials, so runs of 32 must not meet them all.
    assert verdicts["Against the 1/t learner"] != {"Yes"}


def test_subjects_in_palminteris_format_are_fitted_and_placed(served, tmp_path):
    agent = hb.LearnerAgent("confirmatory", alpha_conf=(0.5, 0.1), alpha_disconf=(0.15, 0.05), beta=3)
    log = hb.run("palminteri2017", agent, subjects=16, progress=False).table
    late = log.groupby(["subject", "block", "context"]).cumcount() >= 12
    assert (log.groupby(["subject", "block", "context"])["chance_1"].nunique().unstack() == [1, 1, 1, 2]).all(axis=None)
    assert set(log.loc[late & (log["context"] == 4), "chance_1"]) == {0.17, 0.83}
    log = log.assign(
        sta=4 * log["block"] + log["context"], cho=log["choice"].astype(int), out=log["reward"], cou=log["forgone"]
    )
    cells = {key: np.empty((1, 16), dtype=object) for key in ("sta", "cho", "out", "cou")}
    for key, row in cells.items():
        for number, (_, trials) in enumerate(log.groupby("subject")):
            row[0, number] = trials[[key]].to_numpy()
    savemat(tmp_path / "made.mat", cells)
    content = (tmp_path / "made.mat").read_bytes()
    pinned = replace(people.DATA, sha256=sha256(content).hexdigest())
    publish(served, pinned, content)
    read = people.read_experiment(*downloads.obtain([pinned], None, True, SILENT))
    section = people.people(reproduction.Simulations(40, 0, 1, None), read)
    assert judge([section], 0.001)["reproduced"].tolist() == ["Yes", "Yes"] and "16 people" in section.text
    assert ".." not in section.text and "not the people's own rates" in section.claims[1].ours


def test_the_published_file_is_read_as_the_log_of_it(public):
    ours = people.read_experiment(people.DATA.found_in(public / "data"))
    theirs = hb.read_log(public / "data" / "logs" / "palminteri2017.csv")
    for field in ("length", "chosen", "outcome", "shown"):
        np.testing.assert_array_equal(getattr(ours.lanes, field), getattr(theirs.lanes, field))


@pytest.mark.parametrize(
    ("shares", "said"),
    [
        ([0.039, 0.003], "0.3% to 3.9% more"),
        ([-0.085, -0.063], "6.3% to 8.5% less"),
        ([-0.009, 0.06], "from 0.9% less to 6.0% more"),
        ([-0.002], "0.2% less"),
    ],
)
def test_a_gain_is_worded_by_its_sign(shares, said):
    assert more_or_less(*shares) == said

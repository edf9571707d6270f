"""`hbelief reproduce schubert2024`, on made-up files in the authors' layout and on their published ones."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import hbelief as hb
from hbelief._util.progress import SILENT
from hbelief.inference.loo import subjects as subject_loo
from hbelief.papers.parts import Statement
from hbelief.papers.schubert2024 import (
    appendix,
    archive,
    claims,
    llama,
    outcomes,
    page,
    posteriors,
    regret,
    reproduction,
)
from hbelief.papers.schubert2024.conventions import Step
from hbelief.papers.schubert2024.evidence import audits_in, gather, on_task, pp_of
from hbelief.papers.schubert2024.experiments import read_experiments
from hbelief.results import models
from hbelief.verdict.claims import Claim
from hbelief.verdict.findings import Estimate, Finding
from tests.conftest import ROOT
from tests.support import authors
from tests.support.altering import search_of
from tests.support.github import publish, serving
from tests.support.pages import inspected


@pytest.fixture(autouse=True)
def served(tmp_path):
    with serving(tmp_path / "served", tmp_path / "cache") as folder:
        yield folder


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    root = tmp_path_factory.mktemp("authors")
    (root / "checksums").write_text(authors.write_files(root), encoding="utf-8")
    return root


@pytest.fixture
def data(written, monkeypatch):
    monkeypatch.setattr(archive, "CHECKSUMS", written / "checksums")
    return written


def page_in(folder):
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def text_of(shown):
    return " ".join(shown.text.split())


@pytest.mark.slow
def test_the_quick_version_downloads_the_files_and_explains_each_difference(data, served, hbelief_command, tmp_path):
    for file in archive.required_files():
        publish(served, file, (data / file.repository.folder / file.path).read_bytes())
    shutil.copytree(ROOT / "tests" / "released" / "0.1.0" / "stored" / "reproduction", tmp_path / "out")
    code, out, err = hbelief_command("reproduce schubert2024 --method map --out out")
    assert code == 0 and "Of 25 published asymmetries" in out and err.count("is missing") == 2

    recomputed = pd.read_csv("out/conventions.csv")
    assert len(recomputed) == 21 * 2 * authors.SUBJECTS
    for score in ("nll", "bic"):
        np.testing.assert_allclose(recomputed[f"{score}_recomputed"], recomputed[score], rtol=0, atol=1e-6)
    shown = page_in(tmp_path / "out")
    text = text_of(shown)
    for said in ("codes 3 missed trials", "wrong on 64 rows", "uses all 12 blocks", "HTTP 404", "the quick version"):
        assert said in text
    assert all(f"The paper’s figure {number}, redrawn" in text for number in (2, 3, 4, 5, 6, 7, 8, 9, 11))
    assert all(len(panels.img["alt"].split()) > 10 for panels in shown.select(".panels"))
    links = shown.select("header li a")
    assert len(links) >= 14 and all(shown.find(id=link["href"][1:]).text == link.text for link in links)

    # The causes that are named for a figure add up to its difference from the published one.
    table = pd.read_csv("out/claims.csv").dropna(subset="mean")
    table = table[~table["claim"].str.contains("pronounced")].set_index(["method", "claim", "agent"]).sort_index()
    moved = (table.loc["map", "mean"] - table.loc["published", "mean"]).dropna()
    causes = table.loc["map", "why"].str.replace("−", "-").str.extractall(r"\(([-+][\d.]+)\)")[0].astype(float)
    assert len(moved) > 30
    why = table.loc["map", "why"].fillna("")
    for cause, agents in [("missed", {"People"}), ("flag", {"People"}), ("options", {"Llama 2 7B", "Four models"})]:
        assert {log for _, log in why.index[why.str.contains(cause)] if "arms" not in log} == agents
    assert all("fit" in claim for claim, _ in why.index[why.str.contains("BIC")])
    np.testing.assert_allclose(
        causes.groupby(moved.index.names).sum().reindex(moved.index).fillna(0), moved, atol=0.0015
    )


def test_the_full_version_uses_claudes_logs_and_resumes(browser, data, hbelief_command, tmp_path, monkeypatch):
    jobs = []

    def only_people(*arguments):
        jobs.extend(posteriors.jobs_for(*arguments))
        return [job for job in jobs if job.name == "partial-human"]

    def stopped_after_one(*arguments, fit=models.fit_posterior):
        if list(folder.glob("*.nc")):
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(reproduction, "jobs_for", only_people)
    # With six subjects, nearly every one would be refitted.
    monkeypatch.setattr(subject_loo, "MAX_REFITS", 0)
    folder, line = tmp_path / "out" / "fits" / "partial-human", f"reproduce schubert2024 --data {data} --out out"
    with monkeypatch.context() as patch:
        patch.setattr(models, "fit_posterior", stopped_after_one)
        assert hbelief_command(line)[0] == 130
    first = (folder / "rw.nc").stat().st_mtime_ns
    jobs.clear()
    code, _, err = hbelief_command(line)
    assert code == 0 and "missing" not in err and (folder / "rw.nc").stat().st_mtime_ns == first
    assert {"full-claude", "agency-claude", "full-claude-with-forced"} <= {job.name for job in jobs}
    assert "BIC of all 276 per-subject fits" in inspected(browser, tmp_path / "out" / "report.html").inner_text(
        "header"
    )

    result, table = hb.load(folder), pd.read_csv("out/claims.csv").query("agent == 'People'")
    optimism, two_rates = (rows.set_index("method") for _, rows in list(table.groupby("claim", sort=False))[:2])
    means, elpd = result.summary.query("quantity == 'asymmetry'").set_index("learner")["mean"], result.comparison
    elpd = elpd.set_index("learner")["elpd"]
    assert optimism.loc[["posterior", "controls"], "mean"].tolist() == pytest.approx(
        [means["asymmetric"], result.verdict.estimate.mean]
    )
    assert optimism.loc["posterior", "outcome"] == two_rates.loc["map", "outcome"] == "Holds"
    assert two_rates.loc["posterior", "mean"] == pytest.approx(elpd["asymmetric"] - elpd["rw"])

    report = (tmp_path / "out" / "report.html").read_bytes()
    shutil.copytree(data, tmp_path / "fewer", ignore=shutil.ignore_patterns("sim.csv"))
    for lesser in ("--method map", "--seed 1", "--data fewer"):
        code, _, err = hbelief_command(f"{line} {lesser}")
        assert code == 2 and "--overwrite" in err
    assert (tmp_path / "out" / "report.html").read_bytes() == report


def test_bad_data_is_refused_before_any_fit(data, hbelief_command, tmp_path):
    code, _, err = hbelief_command("reproduce schubert2024 --out out")
    assert code == 1 and "HTTP 404" in err and "--data" in err
    shutil.copytree(data, tmp_path / "data")
    shutil.rmtree(tmp_path / "data" / "chambon2020")
    code, _, err = hbelief_command("reproduce schubert2024 --data data --out out")
    assert code == 2 and "chambon2020/Experiment2/passymetrieII_Suj1.mat" in err
    assert not list((tmp_path / "out").glob("[!.]*"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "version https://git-lfs.github.com/spec/v1\n", "columns expected but not found"),
        (lambda text: text + text.partition("\n")[2], "a trial twice"),
        (lambda text: text.replace(",1,", ",,", 9), "an empty cell"),
    ],
)
def test_an_unreadable_log_of_claudes_is_named_and_stops_nothing(data, tmp_path, damage, cause):
    shutil.copytree(data, tmp_path / "data")
    log = tmp_path / "data" / "schubert2024" / archive.CLAUDES_LOGS["full"]
    log.write_text(damage(log.read_text(encoding="utf-8")), encoding="utf-8")
    opened = archive.open_archive(tmp_path / "data", False, SILENT)
    assert list(opened.claudes_logs) == ["agency"] and cause in opened.missing["full"]


@pytest.mark.slow
def test_a_log_that_is_not_the_one_they_fitted_is_shown_but_not_judged(data, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    log = tmp_path / "data" / "schubert2024" / archive.CLAUDES_LOGS["full"]
    pd.read_csv(log).eval("rewards = -rewards").to_csv(log, index=False)
    opened = archive.open_archive(tmp_path / "data", False, SILENT)
    dossier = gather(
        {name: experiment for name, experiment in read_experiments(opened).items() if "full-" in name}, SILENT
    )
    [note] = reproduction.notes_on(opened, dossier)
    assert "full-claude does not give the authors’ published nll" in note
    assert list(audits_in(dossier)) == ["full-human", "full-meta-rl"] and dossier["full-claude-with-forced"].unverified
    bias = claims.asymmetry("", on_task(dossier, "full"), "confirmatory")
    assert bias.checks[0].map.found and "restart" not in bias.checks[0].why and "restart" in bias.checks[1].why
    assert page.tally([bias], "map").total == 2 and page.tally(regret.of_claude(dossier, "full"), "map").total == 0


ABOVE, BELOW, AROUND = Estimate(2, 1, 3, True), Estimate(-2, -3, -1, True), Estimate(1, -1, 3, True)
FAILED = ABOVE._replace(trusted=False)


def searched(mean, sd=0.02, equal_rates=-20, quantity="asymmetry", trusted=True):
    accounts = ("asymmetric+trace", 0, {"asymmetry": (mean, sd), quantity: (mean, sd)}), ("rw+trace", equal_rates, {})
    search = search_of(*accounts)
    average = search.average(quantity)
    finding = Finding("asymmetric", quantity, None, average.estimate._replace(trusted=trusted))
    claim = Claim(finding, [finding], average, None if average.estimate.sign and trusted else "Some doubt.")
    estimates = {("asymmetric", quantity): finding.estimate}
    verdict = SimpleNamespace(contrast="asymmetry")
    return posteriors.Posterior(estimates, {quantity: claim}, pd.DataFrame(), {}, search, verdict)


@pytest.mark.parametrize(
    ("found", "expected", "outcome"),
    [
        (searched(0.3), 1, "Survives"),
        (searched(-0.3), -1, "Survives"),
        (searched(-0.3), 1, "Reversed"),
        (searched(0.0, 0.05, equal_rates=4), 1, "Better explained"),
        (searched(0.0), 1, "None to speak of"),
        (searched(0.3, equal_rates=0), 1, "Cannot tell"),
        (searched(0.3, trusted=False), 1, "Cannot tell"),
        (searched(0.0), 0, "Consistent"),
        (searched(0.0, 0.2), 0, "Cannot tell"),
        (searched(-0.3), 0, "Contradicted"),
    ],
)
def test_outcomes_against_the_rivals(found, expected, outcome):
    assert outcomes.against_rivals(found, "asymmetry", expected).outcome == outcome


def test_a_comparison_takes_39_times_the_support():
    cells = [outcomes.preferred_against_rivals(np.log(odds), False) for odds in (40, 38, 1 / 40)]
    assert [cell.outcome for cell in cells] == ["Survives", "Cannot tell", "Reversed"]
    assert searched(0.3).log_odds("rw", "asymmetric") == -20


@pytest.mark.parametrize(("lead", "outcome"), [(3.9, "Cannot tell"), (4.1, "Holds"), (-4.1, "Reversed")])
def test_a_lead_counts_by_the_rule_of_every_fit(lead, outcome):
    elpd = pd.DataFrame({"first": [lead / 2 - 0.1, lead / 2 + 0.1], "second": 0.0})
    found = posteriors.Posterior({}, {}, elpd, {"first": [], "second": []}, None, None).lead("first", "second")
    assert found.upper - found.mean == pytest.approx(0.2 * 2**0.5) and outcomes.sampled(found, 1).outcome == outcome


def test_ties_and_failed_fits_count_for_no_one():
    cells = [outcomes.suffices(estimate) for estimate in (ABOVE, ABOVE, BELOW, AROUND, FAILED)]
    controls = [outcomes.against_rivals(searched(mean), "asymmetry", 1) for mean in (0.3, 0, 0, 0, 0)]
    rows = [outcomes.Row("", None, outcomes.sampled(ABOVE, 1), *rest) for rest in zip(cells, controls, strict=True)]
    claim = Statement("", "", [*rows, outcomes.Row("", None, outcomes.NO_LOG)], in_headline=True)
    assert page.tally([claim], "posterior") == page.Tally(total=5, agreeing=2, opposing=1, consistent=1)
    assert page.headline([claim, claim._replace(in_headline=False)]) == (
        "Of 5 published asymmetries that we could refit, 5 hold by MAP, 2 in the posterior, and 1 against every rival"
    )


def test_the_opening_names_what_holds_and_what_is_contradicted():
    def claim(text, *rows):
        cells = [[outcomes.Cell(outcome=outcome) for outcome in row] for row in rows]
        return Statement(text, "", [outcomes.Row(f"agent {n}", None, *row) for n, row in enumerate(cells)], True)

    holds, by_posterior = ("Holds", "Holds", "Survives"), ("Cannot tell", "Holds", "Cannot tell")
    found = page.standing(
        [
            claim("sound", holds, by_posterior, ("", "", "")),
            claim("open", by_posterior, ("Holds", "Cannot tell", "Cannot tell")),
            claim("false", by_posterior, ("Contradicted", "Contradicted", "Cannot tell")),
        ]
    )
    assert [[claim.text for claim in group] for group in (found.holding, found.unsettled)] == [["sound"], ["open"]]
    assert [(claim.text, row.agent, by) for claim, row, by in found.opposed] == [
        ("false", "agent 1", ["by MAP", "in the posterior"])
    ]
    assert [(claim.text, agents) for claim, agents in found.surviving + found.untested] == [
        ("sound", ["agent 0"]), ("sound", ["agent 2"])
    ]  # fmt: skip


def test_the_same_subjects_are_compared_in_pairs():
    first, second = pd.Series([1.0, 11.1, 21.2]), pd.Series([0.0, 10.0, 20.0])
    # With two degrees of freedom, t is 4.303.
    assert claims.between(first, second, paired=True).found[:3] == pytest.approx((1.1, 0.8516, 1.3484), abs=1e-4)
    assert claims.between(first, second, paired=False).outcome == "Cannot tell"


@pytest.mark.parametrize(("between_models", "outcome"), [(ABOVE, "Survives"), (AROUND, "Cannot tell")])
def test_a_llama_effect_must_also_hold_between_models(between_models, outcome):
    key = ("asymmetric", "asymmetry:rlhf")
    found = {
        llama.BY_RUNS: searched(0.3, quantity=key[1]),
        llama.BY_MODELS: posteriors.Posterior({key: between_models}, {}, pd.DataFrame(), {}, None, None),
    }
    steps = [Step("", pd.DataFrame([ABOVE], index=[key[1]]))]
    assert appendix.llama_effect(steps, found, "rlhf", 1).controls.outcome == outcome


@pytest.fixture(scope="module")
def published(public):
    return gather(read_experiments(archive.open_archive(public / "data", False, SILENT)), SILENT)


def test_their_conventions_give_every_published_fit(published):
    errors = pd.concat(evidence.audit.errors for evidence in published.values() if evidence.audit)
    assert len(errors) >= 1892 and (errors < 0.01).all() and (errors > 1e-4).sum() <= 2
    misread = {
        name: (evidence.audit.steps[-1].cause, evidence.audit.misread)
        for name, evidence in published.items()
        if evidence.audit
    }
    assert misread["partial-human"] == ("missed", 20) and misread["full-human"] == ("feedback", 7840)
    assert misread["variant-3-arms-1.0_0.0"][1] + misread["variant-4-arms-0.5_-0.5"][1] == 12


@pytest.mark.parametrize(
    ("name", "learner", "printed", "ours"),
    [
        ("partial-claude", "asymmetric", [0.861, 0.080, 0.94], [0.859, 0.023, 0.99]),
        ("partial-human", "asymmetric", [0.443, 0.216, 0.64], [0.443, 0.200, 0.60]),
        ("partial-meta-rl", "asymmetric", [0.756, 0.104, 0.97], [0.744, 0.095, 0.98]),
        ("full-human", "confirmatory", [0.413, 0.071, 0.88], [0.416, 0.095, 0.88]),
        ("full-meta-rl", "confirmatory", [0.371, 0.111, 0.99], [0.371, 0.111, 0.98]),
        ("agency-meta-rl", "agency-3", [0.280, 0.066, 0.153, 0.85], [0.280, 0.066, 0.153, 0.76]),
    ],
)
def test_means_are_the_printed_ones_and_an_independent_implementations(published, name, learner, printed, ours):
    rates = hb.get_learner(learner).parameter_names[:-1]
    for fits, expected in ((published[name].experiment.published, printed), (published[name].ours, ours)):
        assert fits.loc[learner, rates].mean().tolist() == pytest.approx(expected[:-1], abs=0.001)
        assert pp_of(fits, learner).mean() == pytest.approx(expected[-1], abs=0.005)


def test_no_mean_of_ours_holds_a_rate_that_a_subject_never_used(published):
    marks = pd.concat(
        evidence.ours["unused_parameters"] for evidence in published.values() if evidence.ours is not None
    )
    assert len(marks) >= 1892 and set(marks) == {""}


def test_the_printed_regression_and_regret(published):
    pooled = llama.pooled_log({name: evidence.experiment for name, evidence in published.items()})
    effects = llama.regressions(pooled, audits_in(published))[0].table
    assert effects.loc[["asymmetry:rlhf", "asymmetry:size"], "mean"].round(4).tolist() == [0.2108, -0.0043]
    # At the authors' 0.375 for a wrong choice, these are the figures of their own table.
    first_and_last = regret.curves(published, "partial", "claude").mean().iloc[[0, -1]]
    assert (first_and_last * 0.375 / 0.25).tolist() == pytest.approx([0.088125, 0.045])
    assert regret.curves(published, "agency", "human").mean().iloc[-1] == pytest.approx(0.070833, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "where"),
    [
        ("partial-human", None),
        ("partial-meta-rl", None),
        ("full-human", "feedback == 'full' and forced == 0"),
        ("full-meta-rl-with-forced", "feedback == 'full'"),
        ("agency-human", "agency == 'mixed'"),
        ("agency-meta-rl", "agency == 'mixed'"),
    ],
)
def test_their_files_are_read_as_an_independent_conversion_has_them(published, public, name, where):
    theirs = hb.read_log(public / "data" / "logs" / f"{name.removesuffix('-with-forced')}.csv", where=where)
    ours = published[name].experiment.log
    for field in ("length", "chosen", "outcome", "shown", "forced", "scored"):
        np.testing.assert_array_equal(getattr(ours.lanes, field), getattr(theirs.lanes, field))
    np.testing.assert_allclose(*(pd.to_numeric(log.table["regret"]) for log in (ours, theirs)), atol=1e-6)

"""The report, as a browser shows it."""

from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

import hbelief as hb
from hbelief.report.charts.of_result import charts_of
from hbelief.verdict.opening import opening
from hbelief.verdict.verdict import Verdict
from tests.support.pages import inspected, opened
from tests.support.studies import PAIR, study

NAMES = ["<script>document.title='ran'</script>", "$x^$", "=1+1", "007", "NA", "Zoë 山田", "{{ 7 * 7 }}"]


def test_it_opens_with_the_conclusion_and_has_every_part(browser, saved):
    result, folder = saved
    page = inspected(browser, folder / "report.html")
    assert page.inner_text("h1") == result.verdict.headline
    r_hat = max(fit.convergence.r_hat for fit in result.posterior_fits.values())
    assert page.inner_text("#convergence").startswith(
        f"The chains converged for both learners. The highest R-hat is {r_hat:.3f}"
    )
    page.evaluate("scrollTo(0, 0)")
    table = page.locator("[data-name=verdict]")
    assert table.bounding_box()["y"] < 600
    asymmetry = result.summary.set_index("quantity").loc["asymmetry"]
    said = "{mean:.3f}, above 095% credible interval {lower:.3f} to {upper:.3f}"
    assert said.format(**asymmetry) in table.text_content()
    assert "Inverse temperature, β" in page.inner_text("[data-name=estimates-asymmetric]")
    assert "per unit of reward" in page.inner_text("[data-name=estimates-asymmetric]")
    assert page.locator("h2").all_inner_texts() == [
        "What was read", "Learning curves", "Model-free regressions", "Estimates", "Comparison",
        "Predictive checks", "Diagnostics", "Methods", "Use it in a paper", "Provenance"
    ]  # fmt: skip
    shown = page.eval_on_selector_all("figure:has(img)", "all => all.map(figure => figure.dataset.name)")
    assert shown == [chart.id for chart in charts_of(result)]
    assert "asymmetry {mean:.3f}".format(**asymmetry) in page.locator(
        "[data-name=parameters-asymmetric] img"
    ).first.get_attribute("alt")


@pytest.mark.slow
def test_it_is_small_and_holds_no_trials(optimists, tmp_path):
    marked = optimists.assign(rt=0.918273, choice=optimists["choice"].map({"A": "left-door", "B": "right-door"}))
    page = hb.fit(marked, PAIR, method="map", progress=False).report(tmp_path / "r.html").read_text(encoding="utf-8")
    assert "0.918273" not in page and "left-door" not in page
    assert len(page) < 60_000 * page.count("<img")


def test_subjects_names_stay_text(browser, tmp_path):
    frame = study(n_subjects=len(NAMES)).replace({"subject": {f"s{n}": name for n, name in enumerate(NAMES, 1)}})
    absent = frame[:1].assign(subject="<img src=x>", choice="")
    path = tmp_path / "<b>log.csv"
    pd.concat([frame.replace({"choice": {"A": "@A1", "B": "$b^$"}}), absent]).to_csv(path, index=False)
    hb.fit(path, "asymmetric", out=tmp_path / "out", progress=False)

    page = opened(browser, tmp_path / "out" / "report.html")
    assert sorted(page.locator(".tall tbody th").all_inner_texts()) == sorted(NAMES)
    assert "<img src=x>" in page.inner_text(".notes") and page.title() == "hbelief: <b>log.csv"
    with page.expect_download() as download:
        page.locator(".tabular:has(.tall)").get_by_text("Save as CSV").click()
    saved = pd.read_csv(download.value.path(), dtype=str, keep_default_na=False, encoding="utf-8-sig")
    assert set(saved["subject"]) == {*NAMES, "'=1+1"} - {"=1+1"}
    for name in ("map.csv", "trials.csv"):
        cells = pd.read_csv(tmp_path / "out" / name, dtype=str, keep_default_na=False)
        assert set(cells["subject"]) == {*NAMES, "'=1+1"} - {"=1+1"}
        assert not cells.stack().str.startswith(("=", "@")).any()
    assert set(hb.load(tmp_path / "out").map["subject"]) == set(NAMES)


@pytest.mark.parametrize("method", ["map", "posterior"])
def test_a_report_of_one_method_says_nothing_of_the_other(browser, optimists, tmp_path, method):
    hb.fit(optimists, PAIR, method=method, out=tmp_path, progress=False)
    text = opened(browser, tmp_path / "report.html").inner_text("body")
    assert ("BIC" in text, "elpd" in text) == (method == "map", method == "posterior")


@pytest.mark.parametrize(
    ("signs", "headline"),
    [
        ([0], "Cannot tell whether the effect of a on beta differs from 0."),
        ([0, 0], "Cannot tell whether any of the 2 effects differs from 0."),
        ([-1, 0, 1], "The effect of a on beta is below 0. The effect of c on beta is above 0."),
        ([1, 1, 0, -1], "3 of the 4 effects differ from 0."),
    ],
)
def test_a_formulas_question_is_answered_first(signs, headline, monkeypatch):
    labels = list("abcd"[: len(signs)])
    claims = {
        f"beta:{label}": SimpleNamespace(sign=sign, estimated_sign=sign, finding=SimpleNamespace(learner="rw"))
        for label, sign in zip(labels, signs, strict=True)
    }
    verdict = Verdict(
        "none", None, [], "Headline.", ["Asymmetry.", *labels, "Ranking."], {}, None, None, None, [], claims, None
    )
    monkeypatch.setattr("hbelief.verdict.opening.effect_in_words", lambda design, label: label)
    monkeypatch.setattr("hbelief.verdict.opening.name_in_prose", lambda result, learner, name: name)
    monkeypatch.setattr("hbelief.verdict.opening.on_reliability", lambda result, claims: [])
    assert ("MAP" in opening(SimpleNamespace(design=None, posterior_fits={}, search=None), verdict)[0]) == any(signs)
    found = opening(SimpleNamespace(design=None, posterior_fits={"rw": ...}), verdict)
    assert found == (headline, [*labels, "Now for all subjects together. Headline. Asymmetry.", "Ranking."])
    failed = replace(verdict, failures={"rw": ["an R-hat of 1.320"]})
    first, paragraphs = opening(SimpleNamespace(design=None, posterior_fits={"rw": ...}), failed)
    assert first == f"The diagnostics of rw failed. {headline}" and paragraphs[1:] == found[1]


@pytest.mark.slow
def test_the_methods_say_which_prior_on_beta_was_used(optimists, tmp_path):
    for unit, wording in {1: "own reward units", 100: "scale, 100"}.items():
        hb.fit(optimists.assign(reward=optimists["reward"] * unit), "rw", method="map", progress=False).report(
            tmp_path / "r.html"
        )
        assert wording in (tmp_path / "r.html").read_text(encoding="utf-8")

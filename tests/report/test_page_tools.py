"""What a reader can do with a page's tables and figures: sort, scroll, copy, save and print them."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tests.support.pages import PAPER, PHONE, opened
from tests.support.tiling import tiled

SUBJECTS = "[data-name=subjects-asymmetric]"


def copied(page, action):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    action()
    return page.evaluate("""async () => {
      const [item] = await navigator.clipboard.read();
      return Promise.all(["text/plain", "text/html"].map(async type => (await item.getType(type)).text()));
    }""")


def saved_table(page, table):
    with page.expect_download() as download:
        page.locator(table).get_by_text("Save as CSV").click()
    return download.value.suggested_filename, pd.read_csv(download.value.path(), encoding="utf-8-sig")


def test_a_table_is_copied_and_saved_cell_by_cell(browser, saved):
    result, folder = saved
    page = opened(browser, folder / "report.html")
    table = page.locator("[data-name=comparison]")

    def press():
        table.get_by_text("Copy").click()
        table.get_by_text("Copied").wait_for()

    text, html = copied(page, press)
    pasted = pd.read_csv(io.StringIO(text), sep="\t")
    for heading, column in {"New-subject LOO: Difference": "elpd_diff", "New-subject LOO: elpd": "elpd"}.items():
        np.testing.assert_allclose(pasted[heading], result.comparison[column], atol=0.05)
    cells = [[cell.text for cell in row(["th", "td"])] for row in BeautifulSoup(html, "html.parser")("tr")]
    assert cells == [line.split("\t") for line in text.splitlines()]
    name, rows = saved_table(page, "[data-name=comparison]")
    assert name == "comparison.csv"
    pd.testing.assert_frame_equal(rows, pasted)

    def by_hand():
        page.evaluate("getSelection().selectAllChildren(document.querySelector('[data-name=verdict] tbody'))")
        page.keyboard.press("ControlOrMeta+C")

    verdict = pd.read_csv(io.StringIO(copied(page, by_hand)[0]), sep="\t")
    assert verdict.shape == (2, 4) and "(95% credible interval" in verdict.iloc[1, 2]


def test_the_subjects_table_has_intervals_sorts_and_keeps_its_headings_in_view(browser, saved):
    result, folder = saved
    page = opened(browser, folder / "report.html", PHONE)
    truth = result.subject_estimates.query("learner == 'asymmetric' and quantity == 'beta'").set_index("subject")
    rows = saved_table(page, SUBJECTS)[1].set_index("subject").filter(like="Inverse temperature")
    ends = rows.iloc[:, 2].str.split(" to ", expand=True).astype(float)
    np.testing.assert_allclose(ends, truth.loc[rows.index, ["lower", "upper"]], atol=0.5)

    names = page.locator(f"{SUBJECTS} tbody th")
    heading = page.locator(f"{SUBJECTS} thead button").nth(7)
    for ascending in (True, False):
        heading.click()
        by_map = rows.iloc[:, 0][names.all_inner_texts()]
        assert list(by_map) == sorted(by_map, reverse=not ascending) and by_map.nunique() > 5

    box = page.locator(f"{SUBJECTS} .scroll")
    box.evaluate("box => { box.style.maxHeight = '200px'; box.scrollTo(300, 100); }")
    corner = box.bounding_box()
    assert box.evaluate("box => [box.scrollLeft, box.scrollTop]") == [300, 100]
    assert page.locator(f"{SUBJECTS} thead").bounding_box()["y"] == pytest.approx(corner["y"], abs=1)
    assert names.last.bounding_box()["x"] == pytest.approx(corner["x"], abs=1)


def test_it_prints_whole_though_it_was_folded_away(browser, saved):
    result, folder = saved
    page = opened(browser, folder / "report.html", PAPER)
    numbers = page.locator(f"{SUBJECTS} tbody td").all_inner_texts()
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = false)")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = page.locator(f"{SUBJECTS} tbody td:visible").all_inner_texts()
    assert sorted(printed) == sorted([*numbers, *result.log.subjects * 2])
    assert page.locator(f"{SUBJECTS} .scroll").evaluate("box => box.scrollHeight == box.clientHeight")


def test_a_report_of_5000_subjects_is_light_and_lists_them_all(result, tmp_path):
    many = tiled(replace(result, behaviour={}), 5_000)
    page = many.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 2_000_000
    assert all(f"<th>{name}</th>" in page for name in many.log.subjects[::499])
    assert page.count("would make the page too heavy") == 1


def test_a_figures_panels_stack_legibly_on_a_phone_and_are_saved_as_one_drawing(browser, saved):
    page = opened(browser, saved[1] / "report.html", PHONE)
    # Lettering is drawn at 8 points, which is 13.3 pixels at an image's own size.
    shrunk = "image => image.clientWidth / getComputedStyle(image.parentElement).getPropertyValue('--narrow')"
    assert min(page.evaluate(f"[...document.images].map({shrunk})")) > 0.73
    with page.expect_download() as download:
        page.locator("[data-name=curves]").get_by_text("Save as SVG").click()
    drawing = ElementTree.parse(download.value.path()).getroot()
    assert download.value.suggested_filename == "curves.svg" and drawing.get("width") == "7.1in"
    assert {"Outcome", "The learners’ forecasts", "Rescorla–Wagner"} <= set(drawing.itertext())

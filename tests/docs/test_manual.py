"""The manual's examples run, and give what it says. Those that cannot run here are held to the real options."""

import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.support import manual
from tests.support.manual import TOLERANCE, blocks, commands, decimals, follow

TUTORIAL = ROOT / "docs" / "tutorial.md"
MANUAL = manual.pages_of(ROOT)
RUNNABLE = [page for page in MANUAL if page != TUTORIAL and manual.steps_of(page)]
NOTEBOOKS = sorted((ROOT / "docs" / "notebooks").glob("*.md"))
"""Building the site runs these."""
PAGES = [*MANUAL, *NOTEBOOKS, ROOT / "CONTRIBUTING.md", ROOT / "reports" / "README.md", ROOT / "data" / "README.md"]
CANNOT_RUN_HERE = {
    "install.md": "It installs hbelief and runs the demo, as benchmarks/installs.py does.",
    "reproductions.md": "It downloads.",
    "simulations.md": "It needs a cluster.",
}
# An example in a fence of another name, such as `bash`, would never be run.
LANGUAGES = {"sh", "python", "py", "text", "csv", "toml", "json", "r", "latex"}

SMALLER_IN_TUTORIAL = {"recover": "--workers 1"}
RECIPES = {
    "hbayesdm.txt": {"Subjects": "6", "Outcomes": "-1 to 1; values start at 0"},
    "psychopy": {"Trials": "16 (8 per subject)", "Missed": "2", "Options": "2"},
    "jspsych": {"Subjects": "2", "Choices scored": "8", "Missed": "2"},
    "sides.csv": {"Options": "4 (2 on offer at a time)"},
    "runs.csv": {"Contexts": "2 per subject", "Forgone outcomes shown": "0"},
    "sessions.csv": {"Blocks": "4 per subject; values reset at each", "Forced": "6"},
    "matrix.csv": {"Trials": "24 (8 per subject)", "Options": "2"},
    "wide": {"Trials": "24 (8 per subject)", "Options": "2"},
    "arrays.mat": {"Trials": "24 (8 per subject)", "Options": "2"},
    "eprime.txt": {"Choices scored": "8", "Blocks": "2 per subject; values reset at each"},
    "events.tsv": {"Choices scored": "5", "Missed": "1", "Without feedback": "0"},
    "feeder.csv": {"Choices scored": "6", "Options": "2"},
    "phases": {"Choices scored": "6", "Without feedback": "2", "Options": "4 (2 on offer at a time)"},
}


def named(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE, ids=named)
def test_examples_run(page, hbelief_command, tmp_path):
    manual.lay_out_examples(ROOT, tmp_path)
    if page == ROOT / "README.md":
        # Its reader has fitted nothing yet.
        shutil.rmtree(tmp_path / "results")
    follow(page, hbelief_command)


def test_no_page_drops_out_of_those_that_are_run():
    def has_examples(page):
        return any(
            language in ("python", "py") or (language == "sh" and commands(text)) for language, text in blocks(page)
        )

    assert {page.name for page in MANUAL if has_examples(page) and not manual.steps_of(page)} == CANNOT_RUN_HERE.keys()
    assert {language for page in MANUAL for language, _ in blocks(page)} <= LANGUAGES


@pytest.mark.parametrize(
    "page, complaint",
    [
        ("```python\nimport hbelief as hb\n```", "prints nothing and makes nothing"),
        ("```python\nimport pandas as pd\nprint(pd.DataFrame())\n```", "prints an empty table"),
        ("```python\nprint(0.5)\n```\n```text\n0.6\n```", "'0.5' is not '0.6'"),
        ("```sh\nhbelief learners rw\n```\n```text\nalpha_pos\n```", "'alpha_pos' is not in"),
        ("```sh\nhbelief fit --help --out results\n```", "results holds nothing"),
    ],
)
def test_an_example_that_runs_and_shows_nothing_fails(page, complaint, hbelief_command, tmp_path):
    (tmp_path / "page.md").write_text(page)
    with pytest.raises(AssertionError, match=complaint):
        follow(tmp_path / "page.md", hbelief_command)


@pytest.mark.slow
def test_the_tutorial_gives_what_it_says(hbelief_command, tmp_path):
    manual.lay_out_tutorial(ROOT, tmp_path)
    names = follow(TUTORIAL, hbelief_command, SMALLER_IN_TUTORIAL)

    text, interval = TUTORIAL.read_text(encoding="utf-8"), ["mean", "lower", "upper"]
    effect, in_the_paper = names["effect"], decimals(" ".join(re.findall("^> .*", text, re.MULTILINE)))
    assert in_the_paper == pytest.approx([*names["groups"][interval].stack(), *effect[:3]], abs=TOLERANCE)
    assert effect.lower < -0.35 < effect.upper < 0 and names["result"].verdict.map_ranking.leader == "rw"
    assert names["result"].comparison["converged"].all()
    recovered = pd.read_csv("results/recover/parameters.csv").query("learner == 'asymmetric' and quantity != 'beta'")
    assert recovered["correlation"].max() < 0.7
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "<h1>The effect of group[patient]" in page and f"{names['groups']['lower'].iloc[0]:.2f} to " in page


def test_the_tutorials_files_are_as_it_shows_and_as_its_script_makes_them(tmp_path):
    folder = ROOT / "docs" / "examples" / "tutorial"
    script = runpy.run_path(folder / "simulate.py")
    script["simulate"](tmp_path)
    for name in ("export.csv", "participants.csv"):
        assert (tmp_path / name).read_text() == (folder / name).read_text()
    assert [good - bad for good, bad in script["MEAN_RATES"].values()] == pytest.approx([0.30, -0.05])
    assert set(blocks(TUTORIAL, "csv")[0].splitlines()) < set((folder / "export.csv").read_text().splitlines())
    assert (folder / "study.toml").read_text().endswith(blocks(TUTORIAL, "toml")[0])


@pytest.mark.parametrize("recipe", blocks(ROOT / "docs" / "lab-files.md", "sh"))
def test_recipes_read_their_files_rightly(recipe, hbelief_command, monkeypatch):
    monkeypatch.chdir(ROOT)
    (line,) = commands(recipe)
    printed = {row[:25].strip(): row[25:] for row in hbelief_command(line)[1].splitlines()}
    assert RECIPES[line.split()[1].split("/")[2]].items() <= printed.items()


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_commands_and_options_exist(page):
    manual.assert_commands_and_options_exist(page)


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["schubert2024", "lefebvre2022", "demo"])
def test_the_gallery_is_small_and_stands_alone(name):
    page = (ROOT / "reports" / f"{name}.html").read_bytes()
    assert len(page) < 3_000_000
    # A reader may follow a citation, but the page itself fetches nothing.
    fetched = re.sub(rb'<a href="https://[^"]*"', b"", page)
    assert set(re.findall(rb'(?:src|href)="(data:|#|[^"]*)', fetched)) == {b"data:", b"#"}

"""The manual's examples run, and give what it says."""

import re
import shlex
import shutil
import sys

import pytest

from hbelief.cli import main
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = {
    "hbayesdm.txt": {"Subjects": "6", "Outcomes": "-1 to 1; values start at 0"},
    "psychopy": {"Trials": "16 (8 per subject)", "Missed": "2", "Options": "2"},
    "jspsych": {"Subjects": "2", "Choices scored": "8", "Missed": "2"},
    "sides.csv": {"Options": "4 (2 on offer at a time)"},
    "runs.csv": {"Contexts": "2 per subject", "Forgone outcomes shown": "0"},
    "sessions.csv": {"Blocks": "4 per subject; values reset at each", "Forced": "6"},
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", blocks(ROOT / "docs" / "lab-files.md", "sh"))
def test_recipes(command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", shlex.split(command))
    with pytest.raises(SystemExit, match="0"):
        main()
    printed = {line[:25].strip(): line[25:] for line in capsys.readouterr().out.splitlines()}
    assert RECIPES[sys.argv[2].split("/")[2]].items() <= printed.items()


@pytest.mark.parametrize("command", blocks(ROOT / "docs" / "agents.md", "sh")[0].splitlines())
def test_runs(command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", shlex.split(command))
    with pytest.raises(SystemExit, match="0"):
        main()
    assert ("Calls: 7,680" if "--dry-run" in command else "4,800 of 4,800") in capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert len(names["result"].comparison) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]

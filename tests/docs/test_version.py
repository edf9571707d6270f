"""The version is written in pyproject.toml, and whatever repeats it agrees."""

import re
import tomllib

import yaml
from packaging.version import Version

import hbelief as hb
from tests.conftest import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
CITATION = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
VERSION = Version(PROJECT["version"])


def test_python_and_the_command_give_the_version(hbelief_command):
    assert hb.__version__ == PROJECT["version"]
    assert hbelief_command("--version")[1] == f"hbelief {PROJECT['version']}\n"


def test_the_citation_describes_this_package():
    fields = {"version": "version", "title": "name", "abstract": "description", "authors": "authors"}
    assert {ours: CITATION[theirs] for theirs, ours in fields.items()} == {own: PROJECT[own] for own in fields.values()}
    assert ("date-released" in CITATION) != VERSION.is_devrelease


def test_the_changelog_opens_with_this_version_which_follows_every_release():
    first, *earlier = re.findall("^## (.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert first == f"{VERSION.base_version} ({CITATION.get('date-released', 'unreleased')})"
    released = [Version(heading.split()[0]) for heading in earlier]
    assert [VERSION, *released] == sorted({VERSION, *released}, reverse=True)
    stored = {Version(folder.parent.name) for folder in (ROOT / "tests" / "released").glob("*/stored")}
    assert set(released) <= stored <= {VERSION, *released}

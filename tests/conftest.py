import os
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytensor
import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import hbelief as hb
from hbelief.cli import main
from tests.support.studies import PAIR, study

ROOT = Path(__file__).parent.parent
PEARCE_HALL = f"{ROOT / 'models' / 'pearce_hall.py'}:pearce_hall"
SLOW_FIXTURES = {"saved", "browser", "public"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    """A test is slow if it needs a slow fixture, even by way of another."""
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def public():
    """Other people's data and reference fits, which may not be copied into this repository."""
    folder = Path(os.environ.get("HBELIEF_TEST_DATA", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no public test data in {folder}")
    return folder


@pytest.fixture
def hbelief_command(tmp_path, monkeypatch, capsys):
    """Run what follows `hbelief` on a command line, in an empty folder. Gives the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["hbelief", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def blank_reports(monkeypatch):
    """For tests of folders that never open the report, which takes longer to draw than a small fit does."""
    monkeypatch.setattr("hbelief.report.page.write_report", lambda result, path: path.touch())


@pytest.fixture
def interpreted():
    """Run PyTensor graphs in Python: for small inputs that is far quicker than compiling them."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


@pytest.fixture(scope="session")
def optimists():
    return study()


@pytest.fixture(scope="session")
def saved(optimists, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    return hb.fit(optimists, PAIR, out=folder, progress=False), folder


@pytest.fixture(scope="session")
def result(saved):
    return saved[0]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def require(module):
    """An optional extra. CI installs them all."""
    return import_module(module) if os.environ.get("CI") == "true" else pytest.importorskip(module)


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def short_task(tmp_path):
    """Eight free and four forced trials."""
    path = tmp_path / "short.toml"
    path.write_text('[[blocks]]\nrepeat = 2\ncontexts = [[0.2, 0.8]]\ntrials = 6\nforced = 0.333\nfeedback = "full"\n')
    return path

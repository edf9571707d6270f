"""Every public name has a docstring that matches its signature, and an example that gives what it shows."""

import inspect
import os
import shutil
import socket
import subprocess
import sys

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import hbelief as hb
from hbelief.cli.demo_log import TRUE_ASYMMETRY
from tests.conftest import ROOT, require
from tests.support.docstrings import faults_in, run_examples
from tests.support.lefebvre import shrink_reproduction
from website import api, manual, public

# Two classes can inherit one member, whose example need not run twice.
WITH_EXAMPLES = list({public.docstring_of(name): name for name in public.everything()}.values())
SOUND = """Add two numbers.

Parameters
----------
first, second : float
    The numbers.

Returns
-------
float
    Their sum.

Examples
--------
>>> 1 + 0.5
1.5
"""


def add(first, second) -> float:
    return first + second


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder in which `hbelief demo` was run, as the examples suppose, and what it printed."""
    folder, variables = tmp_path_factory.mktemp("demo"), os.environ | {"COLUMNS": "80"}
    command = [sys.executable, "-m", "hbelief", "demo"]
    return folder, subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_the_demo_recovers_its_truth(demo, monkeypatch):
    folder, out = demo
    monkeypatch.chdir(folder)
    assert "more from good news" in out
    asymmetry = pd.read_csv("hbelief-demo/posterior.csv").set_index(["quantity", "learner"]).loc["asymmetry"]
    assert "no rival explains it away" in " ".join(out.split())
    assert max(map(len, out.splitlines())) <= 80
    assert (asymmetry["lower"] < TRUE_ASYMMETRY).all() and (asymmetry["upper"] > TRUE_ASYMMETRY).all()
    assert hb.read_log("hbelief-demo/choices.csv").fingerprint == hb.load("hbelief-demo").log.fingerprint


@pytest.mark.parametrize("name", public.everything())
def test_docstring_matches_the_signature(name):
    assert faults_in(public.docstring_of(name), public.everything()[name]) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example_gives_what_it_shows(name, demo, tmp_path, monkeypatch):
    if name == "train":
        require("torch")
    if name == "reproduce":
        shrink_reproduction(monkeypatch)
    shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("An example tried to reach the network"))
    plt.switch_backend("agg")
    failures = run_examples(public.docstring_of(name), name)
    plt.close("all")
    assert not failures, failures


@pytest.mark.parametrize(
    "old, new, fault",
    [
        ("first, second", "first, third", "It describes"),
        ("first, second", "second, first", "It describes"),
        (" : float\n    The numbers.", " : float", "needs a type and a text"),
        ("Returns\n-------", "Notes\n-----", "needs Returns"),
        (">>> 1 + 0.5", "1 + 0.5", "needs Examples"),
        ("1 + 0.5", "1 + 0.5  # doctest: +SKIP", "no directive"),
    ],
)
def test_a_faulty_docstring_is_found(old, new, fault):
    assert not faults_in(SOUND, add)
    assert fault in " ".join(faults_in(SOUND.replace(old, new), add))


@pytest.mark.parametrize(
    "shown, passes", [("a 0.51 b", True), ("a ... b", True), ("a 0.6 b", False), ("a 0.5", False), ("", False)]
)
def test_an_example_must_give_its_words_and_nearly_its_numbers(shown, passes):
    assert (not run_examples(f">>> print('a  0.5 b')\n{shown}", "example")) == passes


def test_a_learner_that_an_example_only_defines_must_work():
    with pytest.raises(hb.InputError):
        run_examples('>>> broken = hb.Learner("broken", [hb.BETA], lambda state, trial, _: trial.nothing)', "example")


def test_what_users_receive_is_public_and_what_is_internal_exists():
    assert {"Result.verdict", "Verdict.estimate", "Estimate.sign", "normative.sweep"} <= public.everything().keys()
    classes = {base for own in public.everything().values() if inspect.isclass(own) for base in own.__mro__}
    for name, members in public.INTERNAL.items():
        kinds = [kind for kind in classes if kind.__name__ == name]
        known = {own for kind in kinds for own in (*dir(kind), *public.all_fields_of(kind))}
        known |= {own for kind in kinds for own in inspect.signature(kind.__init__).parameters}
        assert set(members.split()) <= known, name


def test_the_reference_lists_each_public_name_once():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = [name for paragraph in api.LIST_OF_NAMES.findall(text) for name in api.names_in(paragraph)]
    assert sorted(listed) == sorted(public.exported() | public.received())


def test_the_navigation_has_every_page():
    listed = {page for pages in manual.navigation().values() for page in pages}
    assert set(manual.DOCS.rglob("*.md")) - listed == {manual.DOCS / "index.md"}

"""The programs in the manual of release 0.1.0 still work. See released/README.md."""

import ast
import inspect
import re
from pkgutil import resolve_name

import pytest

from tests import manual
from tests.conftest import ROOT

PINNED = ROOT / "tests" / "released" / "0.1.0" / "manual"
TUTORIAL = PINNED / "docs" / "tutorial.md"
PAGES = manual.pages_of(PINNED)
# Its Python reads this learner's posterior.
SMALLER_IN_TUTORIAL = manual.SMALLER | {"fit": "--learners asymmetric+trace+v0+decay --draws 250"}


def named(page):
    return page.stem


def program_of(page):
    return [step for step in manual.steps_of(page) if step.kind != "quote"]


def examples_of(page):
    """The files that its programs name, or whose folder they name."""
    text = "".join(step.text for step in program_of(page))
    paths = ["docs/examples/tutorial"] if page == TUTORIAL else re.findall(r"(?:docs/examples|models)/[\w.-]+", text)
    return [file for path in paths for file in (PINNED / path, *(PINNED / path).rglob("*")) if file.is_file()]


def todays_manual_runs(page):
    """Whether test_docs.py runs these very steps in this order, on the same files."""
    for file in examples_of(page):
        today = ROOT / file.relative_to(PINNED)
        if not today.is_file() or today.read_bytes() != file.read_bytes():
            return False
    remaining = (iter(program_of(today)) for today in manual.pages_of(ROOT))
    return any(all(step in steps for step in program_of(page)) for steps in remaining)


def assert_names_resolve(source):
    """Whatever it takes from hbelief exists, and accepts the arguments that it is given."""
    nodes, modules = list(ast.walk(ast.parse(source))), {"hb": "hbelief", "normative": "hbelief.normative"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("hbelief"):
            modules |= {alias.name: f"{node.module}.{alias.name}" for alias in node.names}

    def found(node):
        first, dot, rest = ast.unparse(node).partition(".")
        return first in modules and "(" not in rest and resolve_name(modules[first] + dot + rest)

    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute):
            found(node)
        elif isinstance(node, ast.Call) and (function := found(node.func)):
            inspect.signature(function).bind_partial(*node.args, **{keyword.arg: None for keyword in node.keywords})


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_a_released_page_works(page, hbelief_command, tmp_path):
    manual.assert_commands_and_options_exist(page)
    in_prose = [code for code in manual.in_prose(page) if code.startswith(("hb.", "normative."))]
    for source in (*manual.blocks(page, "python"), *manual.blocks(page, "py"), *in_prose):
        assert_names_resolve(source)
    if todays_manual_runs(page):
        return
    if page == TUTORIAL:
        manual.lay_out_tutorial(PINNED, tmp_path)
        manual.follow(page, hbelief_command, SMALLER_IN_TUTORIAL)
    else:
        manual.lay_out_examples(PINNED, tmp_path)
        manual.follow(page, hbelief_command)

"""The programs in the manual of release 0.1.0 still work. See released/README.md."""

import ast
import inspect
import re
import shutil
from pkgutil import resolve_name

import pytest

from tests.conftest import ROOT
from tests.support import manual

PINNED = ROOT / "tests" / "released" / "0.1.0" / "manual"
TUTORIAL = PINNED / "docs" / "tutorial.md"
PAGES = manual.pages_of(PINNED)
# Its Python reads this learner's posterior, so it takes the changelog's upgrade step of naming it.
SMALLER_IN_TUTORIAL = manual.SMALLER | {"fit": "--learners asymmetric+trace+v0+decay --method posterior"}


def named(page):
    return page.stem


def program_of(page):
    return [step for step in manual.steps_of(page) if step.kind != "quote"]


def examples_of(page):
    """The files that its programs name, or whose folder they name."""
    text = "\n".join(step.text for step in program_of(page))
    paths = ["docs/examples/tutorial"] if page == TUTORIAL else re.findall(r"(?:docs/examples|models)/[\w.-]+", text)
    return [file for path in paths for file in (PINNED / path, *(PINNED / path).rglob("*")) if file.is_file()]


def is_run_by(root, page):
    """Whether a page of that manual has these very steps in this order, on the same files."""
    for file in examples_of(page):
        today = root / file.relative_to(PINNED)
        if not today.is_file() or today.read_bytes() != file.read_bytes():
            return False
    remaining = (iter(program_of(today)) for today in manual.pages_of(root))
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


def test_a_page_is_left_to_todays_manual_only_while_that_has_its_steps_and_files(tmp_path):
    shutil.copytree(PINNED, tmp_path, dirs_exist_ok=True)
    page, today = PINNED / "docs" / "normative.md", tmp_path / "docs" / "normative.md"
    text = today.read_text(encoding="utf-8")
    today.write_text(f"More words.\n\n```sh\nhbelief check choices.csv\n```\n\n{text}", encoding="utf-8")
    assert is_run_by(tmp_path, page)
    today.write_text(text.replace("beta=8", "beta=9"), encoding="utf-8")
    assert not is_run_by(tmp_path, page)
    today.write_text(text, encoding="utf-8")
    (tmp_path / "models" / "reversal.toml").write_text("win = 2")
    assert not is_run_by(tmp_path, page)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=named)
def test_a_released_page_works(page, hbelief_command, tmp_path):
    manual.assert_commands_and_options_exist(page)
    in_prose = [code for code in manual.in_prose(page) if code.startswith(("hb.", "normative."))]
    for source in (*manual.blocks(page, "python"), *manual.blocks(page, "py"), *in_prose):
        assert_names_resolve(source)
    # docs/test_manual.py runs today's manual.
    if is_run_by(ROOT, page):
        return
    if page == TUTORIAL:
        manual.lay_out_tutorial(PINNED, tmp_path)
        manual.follow(page, hbelief_command, SMALLER_IN_TUTORIAL)
    else:
        manual.lay_out_examples(PINNED, tmp_path)
        manual.follow(page, hbelief_command)

"""Running the programs on a manual's pages as a reader would, and holding their commands to the real options."""

import inspect
import re
import shlex
import shutil
import socket
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import typer

import hbelief as hb
from hbelief.cli import app
from tests.conftest import ROOT, require
from tests.support.studies import PAIR, study

# These download, need a cluster or are paid for. Other tests run the demo, and a shorter search for a task.
ONLY_PARSED = re.compile(
    r"^(reproduce|demo|design (?!.*--task))|--scheduler|--agent (hf|anthropic|openai):(?!.*--dry-run)"
)
# Of two values for an option, the later one counts.
SMALLER = {
    "fit": "--method map",
    "bootstrap": "--replicates 2 --workers 1",
    "recover": "--replicates 1 --subjects 5 --method map --workers 1",
    "sweep": "--runs 40 --workers 1",
    "adaptive": "--runs 40 --workers 1",
    "train": "--episodes 2 --batch-size 4 --device cpu",
    "run": "--subjects 4",
    "design": "--rivals trace --subjects 4",
}
FENCE = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
DECIMAL = r"[-−]?\d+\.\d+"
# About three Monte Carlo errors of an interval's end, since another processor takes other draws.
TOLERANCE = 0.03


class Step(NamedTuple):
    kind: str
    """A `command`, a `refusal` (a command that the page shows to stop), `python`, or a `quote` of the last output."""
    text: str


def pages_of(root):
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def blocks(page, language=None):
    found = FENCE.findall(page.read_text(encoding="utf-8"))
    return [text for kind, text in found if kind == language] if language else found


def in_prose(page):
    """The code outside the blocks."""
    return re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text(encoding="utf-8")))


def commands(shell):
    """What follows `hbelief` on each line."""
    lines = (shlex.split(line, comments=True) for line in shell.replace("\\\n", " ").splitlines())
    return [shlex.join(words[words.index("hbelief") + 1 :]) for words in lines if "hbelief" in words]


def steps_of(page):
    """All that can run here, in order."""
    steps, found = [], [*blocks(page), ("", "")]
    for (language, text), (_, following) in pairwise(found):
        if language == "sh":
            kind = "refusal" if following.startswith("hbelief: ") else "command"
            steps += [Step(kind, line) for line in commands(text) if not ONLY_PARSED.search(line)]
        elif language == "python" and "reproduce" not in text:
            steps.append(Step("python", text))
        elif language == "text" and steps:
            steps.append(Step("quote", text))
    return steps


def follow(page, hbelief_command, smaller=SMALLER):
    """Run a page's steps, and check what each gives. Gives the names that Python defined."""
    names, printed, steps = {}, "", steps_of(page)
    if any(re.search("^train|--agent meta-rl", step.text) for step in steps if step.kind == "command"):
        require("torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("An example tried to reach the network"))
        for kind, text in steps:
            if kind == "python":
                printed = run_python(text, names)
            elif kind == "quote":
                assert_quotes(text, printed)
            else:
                code, out, error = hbelief_command(f"{text} {smaller.get(text.split()[0], '')}")
                assert code == (2 if kind == "refusal" else 0), f"{text}\n{error}"
                printed = out + error
                assert printed.strip(), f"{text} printed nothing"
                if kind == "command":
                    assert_wrote(shlex.split(text))
    return names


def run_python(source, names):
    """Gives what it printed. It must print or make something, and no table or fit of its making may be empty."""
    before = dict(names)
    with redirect_stdout(StringIO()) as printed:
        exec(source, names)
    made = [
        value
        for name, value in names.items()
        if name != "__builtins__" and value is not before.get(name) and not inspect.ismodule(value)
    ]
    assert made or printed.getvalue().strip(), f"This prints nothing and makes nothing:\n{source}"
    assert not re.search(r"Empty DataFrame|Series\(\[\]", printed.getvalue()), f"This prints an empty table:\n{source}"
    for value in made:
        assert not (isinstance(value, pd.DataFrame) and value.empty), f"This makes an empty table:\n{source}"
        if isinstance(value, hb.Result):
            assert_fitted(value)
    return printed.getvalue()


def assert_fitted(result):
    """Every learner has a score for every subject, by each method that was asked for."""
    scores = {"map": lambda: result.map["bic"], "posterior": lambda: result.loo_by_subject().to_numpy().ravel()}
    for method in result.settings.methods:
        assert np.isfinite(scores[method]()).sum() == len(result.learners) * len(result.log.subjects) > 0


def assert_wrote(words):
    if "--out" in words and "--dry-run" not in words:
        out = Path(words[words.index("--out") + 1])
        assert any(file.is_file() and file.stat().st_size for file in (out, *out.glob("*"))), f"{out} holds nothing"
        if words[0] == "fit":
            assert_fitted(hb.load(out))


@cache
def _a_fit(folder):
    played = hb.run("partial", "asymmetric:alpha_pos=0.4+-0.1,alpha_neg=0.1,beta=8", subjects=6, progress=False)
    hb.fit(played.table, PAIR, method="map", out=folder, progress=False)
    return folder


def lay_out_examples(root, folder):
    """A manual's examples, data/ with fewer subjects, a log called choices.csv, and the fits that the pages suppose."""
    for name in ("docs", "models"):
        shutil.copytree(root / name, folder / name)
    (folder / "data").mkdir()
    for log in (ROOT / "data").glob("*-meta-rl.csv"):
        pd.read_csv(log).query("subject <= 4").to_csv(folder / "data" / log.name, index=False)
    study(n_subjects=6).to_csv(folder / "choices.csv", index=False)
    for name in ("results", "hbelief-demo", "human", "claude", "meta-rl"):
        shutil.copytree(_a_fit(folder.parent / "fit-for-the-manual"), folder / name)


def lay_out_tutorial(root, folder):
    shutil.copytree(root / "docs" / "examples" / "tutorial", folder, dirs_exist_ok=True)


def decimals(text):
    return [float(number.replace("−", "-")) for number in re.findall(DECIMAL, text)]


def assert_quotes(quoted, printed):
    """Words match exactly and decimals nearly. An ellipsis stands for what was left out."""
    printed = " ".join(printed.split())
    for part in " ".join(quoted.split()).split("…"):
        found = re.search(DECIMAL.join(map(re.escape, re.split(DECIMAL, part.strip()))), printed)
        assert found, f"{part!r} is not in {printed!r}"
        assert decimals(found[0]) == pytest.approx(decimals(part), abs=TOLERANCE), f"{found[0]!r} is not {part!r}"
        printed = printed[found.end() :]


def command_for(words):
    """The command that the first words name, and the other words."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"There is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options_of(command):
    own = {name for option in command.params for name in (*option.opts, *option.secondary_opts)} | {"--help"}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def assert_commands_and_options_exist(page):
    for line in (line for shell in blocks(page, "sh") for line in commands(shell)):
        command, words = command_for(shlex.split(line))
        command.make_context("hbelief", words)
    # In prose, a command may lack its required options, and an option its command.
    for code in in_prose(page):
        if re.match(r"(uv run )?hbelief |--[a-z]", code):
            command, _ = command_for(re.sub("^(uv run )?hbelief ", "", code).split())
            assert set(re.findall(r"--[a-z][a-z-]*", code)) <= options_of(command), code

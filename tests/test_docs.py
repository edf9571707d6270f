"""The manual's examples run, and give what it says. Those that cannot run here are held to the real options."""

import re
import runpy
import shlex
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest
import typer

import hbelief as hb
from hbelief.cli import app
from tests.conftest import ROOT, require
from tests.studies import PAIR, study

TUTORIAL = ROOT / "docs" / "tutorial.md"
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "reports" / "README.md", ROOT / "data" / "README.md"]

# These download, need a cluster or are paid for. test_cli.py runs the demo.
ONLY_PARSED = re.compile(r"^(reproduce|demo)|--scheduler|--agent (hf|anthropic|openai):(?!.*--dry-run)")
# Of two values for an option, the later one counts.
SMALLER = {
    "fit": "--method map",
    "bootstrap": "--replicates 2 --workers 1",
    "recover": "--replicates 1 --subjects 5 --method map --workers 1",
    "sweep": "--runs 40 --workers 1",
    "adaptive": "--runs 40 --workers 1",
    "train": "--episodes 2 --batch-size 4 --device cpu",
    "run": "--subjects 4",
}
# A learner's fit does not depend on which others are fitted, and the tutorial quotes only these.
SMALLER_IN_TUTORIAL = {"fit": "--learners asymmetric,asymmetric+trace+v0+decay", "recover": "--workers 1"}
RECIPES = {
    "hbayesdm.txt": {"Subjects": "6", "Outcomes": "-1 to 1; values start at 0"},
    "psychopy": {"Trials": "16 (8 per subject)", "Missed": "2", "Options": "2"},
    "jspsych": {"Subjects": "2", "Choices scored": "8", "Missed": "2"},
    "sides.csv": {"Options": "4 (2 on offer at a time)"},
    "runs.csv": {"Contexts": "2 per subject", "Forgone outcomes shown": "0"},
    "sessions.csv": {"Blocks": "4 per subject; values reset at each", "Forced": "6"},
}
FENCE = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
DECIMAL = r"[-−]?\d+\.\d+"
# About three Monte Carlo errors of an interval's end, since another processor takes other draws.
TOLERANCE = 0.03


def named(page):
    return str(page.relative_to(ROOT))


def blocks(page, language=None):
    found = FENCE.findall(page.read_text(encoding="utf-8"))
    return [text for kind, text in found if kind == language] if language else found


def commands(shell):
    """What follows `hbelief` on each line."""
    lines = (shlex.split(line, comments=True) for line in shell.replace("\\\n", " ").splitlines())
    return [shlex.join(words[words.index("hbelief") + 1 :]) for words in lines if "hbelief" in words]


def decimals(text):
    return [float(each.replace("−", "-")) for each in re.findall(DECIMAL, text)]


def assert_quotes(quoted, printed):
    """Words match exactly and decimals nearly. An ellipsis stands for what was left out."""
    printed = " ".join(printed.split())
    for part in " ".join(quoted.split()).split("…"):
        found = re.search(DECIMAL.join(map(re.escape, re.split(DECIMAL, part.strip()))), printed)
        assert found, f"{part!r} is not in {printed!r}"
        assert decimals(found[0]) == pytest.approx(decimals(part), abs=TOLERANCE)
        printed = printed[found.end() :]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("An example tried to reach the network"))


@pytest.fixture
def follow(hbelief_command):
    """Run a page's blocks in order. A `text` block quotes the last command. Gives the names that Python defined."""

    def follow(page, smaller):
        names, printed, found = {}, "", blocks(page)
        for (language, text), (_, following) in zip(found, [*found[1:], ("", "")], strict=True):
            for line in commands(text) if language == "sh" else ():
                if not ONLY_PARSED.search(line):
                    code, out, error = hbelief_command(f"{line} {smaller.get(line.split()[0], '')}")
                    assert code == (2 if following.startswith("hbelief: ") else 0), f"{line}\n{error}"
                    printed = out + error
            if language == "text" and printed:
                assert_quotes(text, printed)
            if language == "python" and "reproduce" not in text:
                exec(text, names)
        return names

    return follow


@pytest.fixture(scope="module")
def a_fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    played = hb.run("partial", "asymmetric:alpha_pos=0.4+-0.1,alpha_neg=0.1,beta=8", subjects=6, progress=False)
    hb.fit(played.table, PAIR, method="map", out=folder, progress=False)
    return folder


@pytest.fixture
def as_a_reader_has_it(a_fit, tmp_path):
    """The checkout's examples with fewer subjects, a log called choices.csv, and the fits that the manual supposes."""
    for name in ("docs", "models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "data").mkdir()
    for log in (ROOT / "data").glob("*-meta-rl.csv"):
        pd.read_csv(log).query("subject <= 4").to_csv(tmp_path / "data" / log.name, index=False)
    study(n_subjects=6).to_csv(tmp_path / "choices.csv", index=False)
    for name in ("results", "human", "claude", "meta-rl"):
        shutil.copytree(a_fit, tmp_path / name)


RUNNABLE = [page for page in MANUAL if page != TUTORIAL and (blocks(page, "sh") or blocks(page, "python"))]


@pytest.mark.usefixtures("as_a_reader_has_it")
@pytest.mark.parametrize("page", RUNNABLE, ids=named)
def test_examples_run(page, follow):
    if any(re.search("^train|--agent meta-rl", line) for each in blocks(page, "sh") for line in commands(each)):
        require("torch")
    names = follow(page, SMALLER)
    assert "result" not in names or len(names["result"].comparison) == 2


def test_the_tutorial_gives_what_it_says(follow, tmp_path):
    shutil.copytree(ROOT / "docs" / "examples" / "tutorial", tmp_path, dirs_exist_ok=True)
    names = follow(TUTORIAL, SMALLER_IN_TUTORIAL)

    text, interval = TUTORIAL.read_text(encoding="utf-8"), ["mean", "lower", "upper"]
    effect, in_the_paper = names["effect"], decimals(" ".join(re.findall("^> .*", text, re.MULTILINE)))
    assert in_the_paper == pytest.approx([*names["groups"][interval].stack(), *effect[interval]], abs=TOLERANCE)
    assert effect["lower"] < -0.35 < effect["upper"] < 0 < effect["map_upper"]
    assert names["result"].comparison["converged"].all()
    recovered = pd.read_csv("results/recover/parameters.csv").query("learner == 'asymmetric' and quantity != 'beta'")
    assert recovered["correlation"].max() < 0.7
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "<h1>The effect of group[patient]" in page and f"{names['groups']['lower'].iloc[0]:.3f} to " in page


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
    printed = {each[:25].strip(): each[25:] for each in hbelief_command(line)[1].splitlines()}
    assert RECIPES[line.split()[1].split("/")[2]].items() <= printed.items()


def command_for(words):
    """The command that the first words name, and the other words."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"There is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options_of(command):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_commands_and_options_exist(page):
    for line in (line for each in blocks(page, "sh") for line in commands(each)):
        command, words = command_for(shlex.split(line))
        command.make_context("hbelief", words)
    # In prose, a command may lack its required options, and an option its command.
    for code in re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text(encoding="utf-8"))):
        if re.match(r"(uv run )?hbelief |--[a-z]", code):
            command, _ = command_for(re.sub("^(uv run )?hbelief ", "", code).split())
            assert set(re.findall(r"--[a-z][a-z-]*", code)) <= options_of(command), code


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", ["schubert2024", "lefebvre2022", "demo"])
def test_the_gallery_is_small_and_stands_alone(name):
    page = (ROOT / "reports" / f"{name}.html").read_bytes()
    assert len(page) < 3_000_000
    assert set(re.findall(rb'(?:src|href)="(data:|#|[^"]*)', page)) == {b"data:", b"#"}

"""Makes stored/, answers/ and manual/ from inputs/. It must be run with commit 737dec4, release 0.1.0, and all extras:

    git worktree add ../release 737dec4
    PYTHONPATH=../release python tests/released/0.1.0/make.py

It is the record of how those files came about. They are never made again: later code has to read them as they are.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import sys
from contextlib import chdir, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from hbelief.agents.anthropic_agent import AnthropicAgent
from hbelief.metarl import checkpoints
from hbelief.metarl.trainer import Trainer
from hbelief.studies.schubert2024 import archive

import hbelief as hb
from hbelief import fitting
from hbelief.cli import main
from tests import authors
from tests.server import Server

HERE, RELEASE = Path(__file__).resolve().parent, Path(hb.__file__).resolve().parent.parent
HASH_OF_THE_SOURCE = "2dab95bdef21c69a"
OPTIMISTS = "asymmetric:alpha_pos=0.5+-0.1,alpha_neg=0.15+-0.05,beta=0.6+-0.1"

FITS = {
    "map": "fit simulated.csv --learners rw,asymmetric --method map --task plain.toml",
    "posterior": "fit simulated.csv --learners rw,asymmetric --method posterior --draws 100",
    "formulas": "fit --study study.toml",
    "own-learner": "fit simulated.csv --learners learners.py:surprised --method map",
    "add-ons": "fit varied.csv --learners wsls,confirmatory+trace+v0+decay,rw+habit+sticky+forget+lapse --method map",
    "skewed": "fit skewed.csv --learners asymmetric --method map",
    "cut-short": "fit simulated.csv --method map",
}
SIMULATIONS = {
    "bootstrap": "bootstrap map --replicates 3 --workers 1 --out bootstrap",
    "recovery": "recover map --replicates 2 --subjects 5 --method map --workers 1 --out recovery",
    "recovery-of-task": "recover --task plain.toml --learners rw --replicates 1 --subjects 4 --method map --workers 1 "
    "--out recovery-of-task",
    "sweep": "sweep --learner asymmetric --grid alpha_pos=0.2,0.5 --grid alpha_neg=0.2,0.5 --grid beta=0.6 "
    "--task plain.toml --runs 40 --workers 1 --out sweep",
}
# An agent is named as on the command line. One in brackets is that object of agents.py, given to `hb.run`.
RUNS = {
    "function": {"task": "partial", "agent": ["win_stay"], "subjects": 1},
    "closure": {"task": "varied.toml", "agent": ["closure"], "subjects": 2},
    "instance": {"task": "varied.toml", "agent": ["instance"], "subjects": 2},
    "file-function": {"task": "varied.toml", "agent": "agents.py:win_stay", "subjects": 2},
    "file-instance": {"task": "varied.toml", "agent": "agents.py:instance", "subjects": 2},
}
MODEL_RUNS = {
    "openai": {"agent": "openai:some-model", "options": {"prompt": "models/doctor.txt", "temperature": 0.5}},
    "anthropic": {"agent": "anthropic:some-model", "options": {}},
    "anthropic-batch": {"agent": "anthropic:some-model", "options": {}, "batch": True},
}
SIMULATED_RUNS = {
    "simulated": f"--task plain.toml --agent {OPTIMISTS}",
    "varied": "--task varied.toml --agent confirmatory+trace:alpha_conf=0.5,alpha_disconf=0.2,beta=2,trace_rate=0.3,"
    "trace_weight=0.5",
    "own-simulated": "--task plain.toml --agent learners.py:surprised:up=0.6,down=0.2,beta=0.5",
    "thompson": "--task varied.toml --agent thompson",
    "meta-rl": "--task plain.toml --agent meta-rl:weights.safetensors",
}
TRAINING = "train --task plain.toml --episodes 60 --batch-size 16 --learning-rate 0.003 --device cpu"
STUDY_FILES = ["study.toml", "models/study.toml", "models/groups.toml"]
TABLES = ["comparison", "map", "map_summary", "summary", "effects", "sensitivity", "trial_level_comparison"]


def hbelief(line):
    with patch.object(sys, "argv", ["hbelief", *shlex.split(line)]):
        try:
            main()
        except SystemExit as stop:
            return stop.code


def succeed(line):
    assert hbelief(line) == 0, line


def interrupted(owner, name, after):
    """Ctrl-C, once this function has been called so many times."""
    function, calls = getattr(owner, name), iter(range(after))

    def counted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return function(*arguments)

    return patch.object(owner, name, counted)


def columns_of(table):
    return {name: json.loads(table[name].to_json(orient="values", double_precision=10)) for name in table}


def record(name, answers):
    """With each list of values on one line."""
    text = re.sub(
        r"\[\n[^\[\]{}]*?\n *\]", lambda found: json.dumps(json.loads(found[0])), json.dumps(answers, indent=1)
    )
    path = HERE / "answers" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


def about_log(log):
    return {"initial_value": log.initial_value, "span": log.span, "table": columns_of(log.table)}


def freeze_the_manual():
    """Each page's programs, and the commands, options and names in its prose. What the commands print is left out."""
    for page in [RELEASE / "README.md", *sorted((RELEASE / "docs").glob("*.md"))]:
        text, fence, kept = page.read_text(encoding="utf-8"), re.compile(r"```(\w*)\n(.*?)```", re.DOTALL), []
        for language, block in fence.findall(text):
            if language in ("sh", "python", "py"):
                kept.append(f"```{language}\n{block}```")
            elif block.startswith("hbelief: "):
                kept.append("```text\nhbelief: …\n```")
        spans = dict.fromkeys(re.findall(r"`([^`]+)`", fence.sub("", text)))
        if named := [span for span in spans if re.match(r"(uv run )?hbelief |--[a-z]|hb\.|normative\.", span)]:
            kept.append("\n".join(f"- `{span}`" for span in named))
        if page.name == "reproductions.md":
            # The page gives this one in words.
            kept.append(
                "```py\nfrom hbelief.studies.schubert2024.reproduction import reproduce_schubert2024\n\n"
                'reproduce_schubert2024("schubert2024")\n```'
            )
        if kept:
            copy = HERE / "manual" / page.relative_to(RELEASE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text("\n\n".join(kept) + "\n", encoding="utf-8")
    unneeded = shutil.ignore_patterns("meta-rl", "simulate.py", "__pycache__")
    for name in ("docs/examples", "models"):
        shutil.copytree(RELEASE / name, HERE / "manual" / name, ignore=unneeded)


def train():
    with patch.object(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0), interrupted(Trainer, "step", after=55):
        assert hbelief(f"{TRAINING} --out stopped.safetensors") == 130
    shutil.copy("stopped.checkpoint", "weights.checkpoint")
    succeed(f"{TRAINING} --out weights.safetensors")
    curve = hb.train("plain.toml", "weights.safetensors", episodes=60, batch_size=16, learning_rate=0.003)
    record("training", {"command": TRAINING, "curve": columns_of(curve)})


def simulate():
    for name, options in SIMULATED_RUNS.items():
        subjects = {"simulated": 5, "varied": 4}.get(name, 2)
        succeed(f"run {options} --subjects {subjects} --out {name}.csv")
        record(f"simulated/{name}", {"command": f"run {options}", "subjects": subjects})


def write_lab_files():
    rng = np.random.default_rng(0)
    played = hb.run("plain.toml", OPTIMISTS, subjects=6, seed=1).table
    lab = pd.DataFrame(
        {
            "Participant": played["subject"].map("P{:02}".format),
            "Phase": "main",
            "Pair": played["context"].map({1: "animals", 2: "tools"}),
            "Picture": np.array([["cat", "dog"], ["axe", "saw"]])[
                played["context"] - 1, played["choice"].astype(int) - 1
            ],
            "RT": rng.integers(220, 900, len(played)),
            "Points": played["reward"].astype(int),
        }
    )
    lab.loc[[7, 60], ["Picture", "RT", "Points"]] = "timeout", 3000, 0
    practice = lab.groupby("Participant").head(1).assign(Phase="practice")
    pd.concat([practice, lab]).sort_values("Participant", kind="stable").to_csv("lab.csv", index=False)
    people = {"Participant": lab["Participant"].unique(), "group": ["healthy", "patient"] * 3}
    pd.DataFrame(people | {"age": [23, 31, 45, 52, 38, 27]}).to_csv("people.csv", index=False)

    rows = []
    for subject in range(1, 5):
        values = np.full(2, 11.0)
        for trial in range(1, 25):
            choice = int(np.argmax(0.4 * values + rng.gumbel(size=2)))
            reward = round(rng.lognormal(np.log([8, 12][choice]), 0.5))
            values[choice] += 0.3 * (reward - values[choice])
            rows.append({"subject": f"s{subject}", "trial": trial, "choice": "AB"[choice], "reward": reward})
    pd.DataFrame(rows).to_csv("skewed.csv", index=False)


def fit():
    for name, line in FITS.items():
        line = f"{line} --out {name}"
        if name == "cut-short":
            with interrupted(fitting, "fit_map", after=1):
                assert hbelief(line) == 130
        else:
            succeed(line)
        result = hb.load(name)
        tables = {table: getattr(result, table) for table in TABLES}
        # The largest table is not kept twice, where the folder has it for people to read.
        if Path(name, "trials.csv").exists():
            assert Path(name, "trials.csv").read_text() == result.trials.to_csv(index=False)
        else:
            tables["trials"] = result.trials
        draws = {
            learner: {
                "sizes": dict(tree.posterior.sizes),
                "means": {variable: float(values.mean()) for variable, values in tree.posterior.data_vars.items()},
                "margins": columns_of(result.posterior_fits[learner].margins),
            }
            for learner, tree in result.posterior.items()
        }
        answers = {
            "command": line,
            "log": about_log(result.log),
            "tables": {table: columns_of(content) for table, content in tables.items()},
            "behaviour": {table: columns_of(content) for table, content in result.behaviour.items()},
            "posterior": draws,
        }
        if name == "cut-short":
            shutil.copytree(name, "completed")
            succeed(f"{FITS[name]} --out completed")
            answers["completed"] = columns_of(hb.load("completed").map)
            shutil.rmtree("completed")
        record(f"fits/{name}", answers)
    for line in SIMULATIONS.values():
        succeed(line)
    record("simulations", SIMULATIONS)


def answers_in(log):
    lines = Path(log).with_suffix(".transcript.jsonl").read_text().splitlines()
    return sum(json.loads(line)["kind"] == "answer" for line in lines)


def finish_a_copy(name, play):
    """The log that resuming gives, and how many calls that takes."""
    for ending in (".csv", ".transcript.jsonl"):
        shutil.copy(f"{name}{ending}", f"copy{ending}")
    assert play("copy.csv").finished
    answers = {"calls_left": answers_in("copy.csv") - answers_in(f"{name}.csv")}
    answers["log"] = columns_of(pd.read_csv("copy.csv"))
    for ending in (".csv", ".transcript.jsonl"):
        Path(f"copy{ending}").unlink()
    return answers


def stop_an_agent(name, run):
    def play(out, **options):
        agent = runpy.run_path("agents.py")[run["agent"][0]] if isinstance(run["agent"], list) else run["agent"]
        return hb.run(run["task"], agent, subjects=run["subjects"], out=out, **options)

    assert not play(f"{name}.csv", max_calls=15).finished
    record(f"agents/{name}", run | finish_a_copy(name, play))


def stop_a_model(name, run):
    with Server() as server:

        def play(out, **options):
            agent = hb.get_agent(run["agent"], base_url=server.url, **run["options"])
            return hb.run("varied.toml", agent, subjects=2, out=out, batch=batch, concurrency=1, **options)

        batch, server.script = run.get("batch", False), [{}, {"text": "I would rather not say."}]
        if batch:
            # The last batch has been sent and paid for, but not collected.
            with interrupted(AnthropicAgent, "collect", after=2), suppress(KeyboardInterrupt):
                play(f"{name}.csv")
        else:
            assert not play(f"{name}.csv", max_calls=5).finished
        at_the_stop = {"batch": batch, "url": server.url, "batches": list(server.batches)}
        server.calls.clear()
        record(f"models/{name}", run | at_the_stop | finish_a_copy(name, play) | {"calls_left": len(server.calls)})


def read_study_and_task_files():
    record("studies", {file: about_log(hb.read_study(file).read_log()) for file in STUDY_FILES})
    succeed("check --study study.toml --out checked.csv")
    succeed("run --task models/reversal.toml --agent random --subjects 1 --out reversal.csv")
    record("simulated/reversal", {"command": "run --task models/reversal.toml --agent random", "subjects": 1})


def reproduce():
    """On made-up data. The record is all that a later run reads."""
    with TemporaryDirectory() as data:
        (checksums := Path(data, "checksums")).write_text(authors.write_files(Path(data)), encoding="utf-8")
        for log in archive.CLAUDES_LOGS.values():
            Path(data, archive.AUTHORS.folder, log).unlink()
        with patch.object(archive, "CHECKSUMS", checksums):
            succeed(f"reproduce schubert2024 --method map --data {data} --no-download --out reproduction")
    for table in Path("reproduction").glob("*.csv"):
        table.write_bytes(b"")


def keep_what_was_stored(given):
    for path in sorted(Path().rglob("*")):
        if path.is_file() and path not in given and not path.name.endswith(".lock"):
            copy = HERE / "stored" / path
            copy.parent.mkdir(parents=True, exist_ok=True)
            # Nothing reads pages and pictures, but a rerun sees that they are there.
            copy.write_bytes(b"" if path.suffix in (".html", ".png") else path.read_bytes())


if __name__ == "__main__":
    source = b"".join(path.read_bytes() for path in sorted((RELEASE / "hbelief").rglob("*.py")))
    if sha256(source).hexdigest()[:16] != HASH_OF_THE_SOURCE:
        sys.exit("This is not the code of commit 737dec4.")
    for variable in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
        del os.environ[variable]
    for made in ("stored", "answers", "manual"):
        shutil.rmtree(HERE / made, ignore_errors=True)
    freeze_the_manual()
    with TemporaryDirectory() as work, chdir(work):
        # A log's `folder` column holds this name.
        for folder in ("inputs", "manual"):
            shutil.copytree(HERE / folder, "study", dirs_exist_ok=True)
        os.chdir("study")
        given = set(Path().rglob("*"))
        train()
        simulate()
        write_lab_files()
        fit()
        for name, run in RUNS.items():
            stop_an_agent(name, run)
        for name, run in MODEL_RUNS.items():
            stop_a_model(name, run)
        read_study_and_task_files()
        reproduce()
        keep_what_was_stored(given)

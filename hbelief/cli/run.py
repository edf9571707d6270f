"""`hbelief run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hbelief as hb
from hbelief._util.errors import InputError
from hbelief.cli import options as shared

TaskName = Annotated[
    str,
    Option(
        metavar="NAME|FILE", help="partial, partial-3arm, partial-4arm, full, agency, palminteri2017, or a TOML file."
    ),
]


def _for_models(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def _win_and_loss(written: str | None) -> tuple[float, float] | None:
    if written is None:
        return None
    try:
        win, loss = map(float, written.split(","))
    except ValueError as error:
        raise InputError(f"--outcomes {written!r} should be a win and a loss, as in 0.5,-0.5.") from error
    return win, loss


def run(
    task: TaskName,
    agent: Annotated[
        str,
        Option(
            metavar="SPEC",
            help="random, rw:alpha=0.3,beta=5, thompson, bayes-optimal, meta-rl, meta-rl:FILE, anthropic:MODEL, "
            "openai:MODEL, hf:MODEL or FILE.py:NAME.",
        ),
    ],
    out: Annotated[Path | None, Option(metavar="LOG", help="The CSV log; its transcript goes beside it.")] = None,
    subjects: Annotated[int, Option(metavar="N", help="How many subjects play.")] = 50,
    seed: shared.Seed = 0,
    outcomes: Annotated[str | None, Option(metavar="WIN,LOSS", help="Replace the task's outcomes.")] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Subjects that play at once. Default: 8 for a service, else 1.")
    ] = None,
    max_calls: Annotated[
        int | None, Option(metavar="N", help="Stop after this many; the same command resumes.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show a prompt and the expected calls and tokens.")] = False,
    same_agent: Annotated[
        bool, Option("--same-agent", help="Resume with an edited agent that still answers as it did.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Start afresh. A transcript with answers is kept under another name.")
    ] = False,
    quiet: shared.Quiet = False,
    prompt: Annotated[Path | None, _for_models("FILE", "A template with another framing.")] = None,
    temperature: Annotated[float | None, _for_models("T", "Default: 0, wherever the service accepts one.")] = None,
    base_url: Annotated[str | None, _for_models("URL", "Another server, such as http://localhost:8000/v1.")] = None,
    key_variable: Annotated[str | None, _for_models("NAME", "The environment variable with its key.")] = None,
    batch: Annotated[bool, Option("--batch", help="Use Anthropic's Message Batches.")] = False,
    attempts: Annotated[int | None, _for_models("N", "Askings of a trial before it is missed. Default: 3.")] = None,
    max_tokens: Annotated[int | None, _for_models("N", "For one reply, thinking included.")] = None,
    timeout: Annotated[float | None, _for_models("SECONDS", "For one request. Default: 120.")] = None,
) -> None:
    """Let an agent play a bandit task, and log every choice.

    The options from --prompt on are for language models.
    """
    given = {
        "prompt": prompt, "temperature": temperature, "base_url": base_url, "key_variable": key_variable,
        "attempts": attempts, "max_tokens": max_tokens, "timeout": timeout,
    }  # fmt: skip
    if out is None and not dry_run:
        raise InputError("Say where the log goes, as in --out choices.csv.")
    described = hb.get_task(task, _win_and_loss(outcomes))
    player = hb.get_agent(agent, **{name: value for name, value in given.items() if value is not None})
    if dry_run:
        print(hb.dry_run(described, player, subjects=subjects, seed=seed))
        return
    played = hb.run(
        described, player, subjects=subjects, seed=seed, out=out, concurrency=concurrency, batch=batch,
        max_calls=max_calls, same_agent=same_agent, overwrite=overwrite, progress=not quiet,
    )  # fmt: skip
    print(played)
    print(f"\nLog: {out}" if played.finished else "\nStopped at --max-calls. The same command goes on from here.")

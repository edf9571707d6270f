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
        metavar="NAME|FILE", help="A built-in task, such as partial, full, reversal, iowa or two-step, or a TOML file."
    ),
]


Outcomes = Annotated[str | None, Option(metavar="WIN,LOSS", help="Replace the task's outcomes.")]
MaxCalls = Annotated[int | None, Option(metavar="N", help="Stop after this many; the same command resumes.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show a prompt and the expected calls and tokens.")]
SameAgent = Annotated[bool, Option("--same-agent", help="Resume with an edited agent that still answers as it did.")]
Afresh = Annotated[
    bool, Option("--overwrite", help="Start afresh. A transcript with answers is kept under another name.")
]
BaseUrl = Annotated[str | None, shared.optional("URL", "Another server, such as http://localhost:8000/v1.")]
KeyVariable = Annotated[str | None, shared.optional("NAME", "The environment variable with its key.")]
MaxTokens = Annotated[int | None, shared.optional("N", "For one reply, thinking included.")]
Effort = Annotated[str | None, shared.optional("LEVEL", "For openai:. Default: the least that the model accepts.")]
MinShare = Annotated[
    float | None, shared.optional("P", "For hf:. Stop if the options hold less of the probability. Default: 0.1.")
]
Timeout = Annotated[float | None, shared.optional("SECONDS", "For one request. Default: 120.")]


def agent_with(agent: str, **model_options: Any) -> Any:
    return hb.get_agent(agent, **{name: value for name, value in model_options.items() if value is not None})


def win_and_loss(written: str | None) -> tuple[float, float] | None:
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
    outcomes: Outcomes = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Subjects that play at once. Default: 8 for a service, else 1.")
    ] = None,
    max_calls: MaxCalls = None,
    dry_run: DryRun = False,
    same_agent: SameAgent = False,
    overwrite: Afresh = False,
    quiet: shared.Quiet = False,
    prompt: Annotated[Path | None, shared.optional("FILE", "A template with another framing.")] = None,
    temperature: Annotated[float | None, shared.optional("T", "Default: 0, wherever the service accepts one.")] = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    batch: Annotated[bool, Option("--batch", help="Use Anthropic's Message Batches.")] = False,
    attempts: Annotated[int | None, shared.optional("N", "Askings of a trial before it is missed. Default: 3.")] = None,
    max_tokens: MaxTokens = None,
    reasoning_effort: Effort = None,
    min_share: MinShare = None,
    timeout: Timeout = None,
) -> None:
    """Let an agent play a bandit task, and log every choice.

    The options from --prompt on are for language models.
    """
    if out is None and not dry_run:
        raise InputError("Say where the log goes, as in --out choices.csv.")
    described = hb.get_task(task, win_and_loss(outcomes))
    player = agent_with(
        agent, prompt=prompt, temperature=temperature, base_url=base_url, key_variable=key_variable, attempts=attempts,
        max_tokens=max_tokens, reasoning_effort=reasoning_effort, min_share=min_share, timeout=timeout,
    )  # fmt: skip
    if dry_run:
        print(hb.dry_run(described, player, subjects=subjects, seed=seed))
        return
    played = hb.run(
        described, player, subjects=subjects, seed=seed, out=out, concurrency=concurrency, batch=batch,
        max_calls=max_calls, same_agent=same_agent, overwrite=overwrite, progress=not quiet,
    )  # fmt: skip
    print(played)
    print(f"\nLog: {out}" if played.finished else "\nStopped at --max-calls. The same command goes on from here.")

"""`hbelief probe`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import hbelief as hb
from hbelief._util.errors import InputError
from hbelief.cli import options as shared
from hbelief.cli import printing, run


def probe(
    agent: Annotated[
        str,
        Option(
            metavar="SPEC",
            help="hf:MODEL, openai:MODEL, meta-rl, meta-rl:FILE, thompson, rw:alpha=0.3,beta=5 or FILE.py:NAME.",
        ),
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for the results and the transcript.")] = None,
    task: Annotated[
        str, Option(metavar="NAME|FILE", help="Whose rules to use. full adds forgone outcomes and forced trials.")
    ] = "partial",
    sets: Annotated[int, Option(metavar="N", help="Independent sets of histories.")] = 24,
    learners: Annotated[
        str | None,
        Option(metavar="NAMES", help="To fit to the probabilities, or none. Default: equal and unequal rates."),
    ] = None,
    seed: shared.Seed = 0,
    outcomes: run.Outcomes = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Sets that are asked at once. Default: 8 for a service, else 1.")
    ] = None,
    max_calls: run.MaxCalls = None,
    dry_run: run.DryRun = False,
    same_agent: run.SameAgent = False,
    overwrite: run.Afresh = False,
    quiet: shared.Quiet = False,
    prompt: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help="A framing: casino, clinic or a template. Repeat it. Default: those two."),
    ] = None,
    base_url: run.BaseUrl = None,
    key_variable: run.KeyVariable = None,
    max_tokens: run.MaxTokens = None,
    reasoning_effort: run.Effort = None,
    min_share: run.MinShare = None,
    timeout: run.Timeout = None,
) -> None:
    """Read an agent's exact choice probabilities after designed histories.

    It measures whether good and bad surprises count alike. The options from --prompt on are for language models.
    """
    if out is None and not dry_run:
        raise InputError("Say where the results go, as in --out probe.")
    described = hb.get_task(task, run.win_and_loss(outcomes))
    probed = run.agent_with(
        agent, base_url=base_url, key_variable=key_variable, max_tokens=max_tokens, reasoning_effort=reasoning_effort,
        min_share=min_share, timeout=timeout,
    )  # fmt: skip
    if out is None or dry_run:
        print(hb.dry_probe(probed, described, sets=sets, prompts=prompt or (), seed=seed))
        return
    found = hb.probe(
        probed, described, sets=sets, prompts=prompt or (), learners=learners, seed=seed,
        out=out, concurrency=concurrency, max_calls=max_calls, same_agent=same_agent, overwrite=overwrite,
        progress=not quiet,
    )  # fmt: skip
    printing.headline(found.headline)
    printing.paragraphs([*found.paragraphs, *(f"Note: {note}" for note in found.notes)])
    if found.finished:
        from hbelief.results.probing_result import PAGE

        printing.report(out / PAGE)

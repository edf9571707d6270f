"""`hbelief recover` and `hbelief bootstrap`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from hbelief._util.errors import InputError
from hbelief.cli import options as shared
from hbelief.cli import printing
from hbelief.results.options import Method

if TYPE_CHECKING:
    from hbelief.results.simulations.simulation import Simulation

commands = Typer()
_PLUS_OR_MINUS = r"\+-|±"


def _out(command: str) -> Any:
    return shared.optional("DIR", f"The folder for the results. Default: `{command}` in the fit's folder.")


def _numbers(written: str | None, option: str) -> list[int] | None:
    try:
        return None if written is None else [int(count) for count in written.split(",")]
    except ValueError as error:
        raise InputError(f"{option} {written!r} should be whole numbers, as in {option} 40,20,80.") from error


def _size(written: str, option: str) -> float | tuple[float, float]:
    """From "0.2", or "0.2+-0.1"."""
    try:
        mean, *spread = map(float, re.split(_PLUS_OR_MINUS, written.replace("−", "-"), maxsplit=1))
    except ValueError as error:
        raise InputError(f"{option}: {written!r} should look like 0.2, or 0.2+-0.1.") from error
    return (mean, spread[0]) if spread else mean


def _effects(written: list[str] | None) -> Any:
    """An effect's name may itself hold an equals sign, so the last one counts."""
    named = [text.rpartition("=") for text in written or []]
    sizes = {name.strip(): _size(size, "--effect") for name, _, size in named}
    if len(named) > 1 and ("" in sizes or len(sizes) < len(named)):
        raise InputError('Give each of several --effect its own name, as in --effect "asymmetry:group[b]=0.1".')
    return sizes.get("", sizes or None)


def _planned(written: list[str] | None, option: str) -> dict[str, Any]:
    planned: dict[str, Any] = {}
    for name, text in shared.pairs(written, option, "group=control,patient").items():
        labels = [label.strip() for label in text.split(",") if label.strip()]
        if len(labels) == 1 and re.search(_PLUS_OR_MINUS, text):
            planned[name] = _size(text, option)
            continue
        try:
            planned[name] = list(map(float, labels))
        except ValueError:
            planned[name] = labels
    return planned


def _print(found: "Simulation", out: Path) -> None:
    from hbelief.results.simulations.simulation import REPORT

    printing.headline(found.headline)
    printing.paragraphs([*found.paragraphs, found.replay.description, *(f"Note: {e}" for e in found.notes)])
    printing.report(out / REPORT)


@commands.command()
def recover(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="A fit, whose design and subjects to use.", show_default=False)
    ] = None,
    task: Annotated[
        str | None, shared.optional("NAME|FILE", "The design; or, beside a fit, where outcomes come from.")
    ] = None,
    out: Annotated[Path | None, _out("recover")] = None,
    learners: Annotated[
        str | None,
        shared.optional("NAMES", "Each plays, and each is fitted. Default: the fit's best, or the task's own."),
    ] = None,
    population: Annotated[str | None, shared.optional("VALUES", "The truth, as in alpha_pos=0.3+-0.1,beta=8.")] = None,
    formula: Annotated[
        list[str] | None,
        shared.optional("TEXT", 'Such as "asymmetry ~ group". May be repeated. Default: those of the fit.'),
    ] = None,
    effect: Annotated[
        list[str] | None,
        shared.optional(
            "[NAME=]SIZE", "The true effect, or else asymmetry, as a report quotes it. With names, may be repeated."
        ),
    ] = None,
    between: Annotated[
        list[str] | None,
        shared.optional("NAME=VALUES", "A planned predictor, as in group=control,patient or age=40+-12."),
    ] = None,
    within: Annotated[
        list[str] | None,
        shared.optional("NAME=VALUES", "Sessions that each subject plays, as in session=drug,placebo."),
    ] = None,
    subjects: Annotated[
        str | None, shared.optional("N,N", "Sizes for power; recovery uses the first. Default: the design's own.")
    ] = None,
    trials: Annotated[
        str | None, shared.optional("N,N", "The same for trials. With neither, half and double are added to both.")
    ] = None,
    replicates: Annotated[int, Option(metavar="N", help="Simulated studies for each learner and size.")] = 20,
    search: Annotated[bool, Option(help="Search each study for rivals, which gives the verdict's power.")] = True,
    method: Annotated[
        Method | None,
        Option(help="How single learners are fitted. Default: both, or map with --formula or --effect."),
    ] = None,
    draws: Annotated[int | None, shared.optional("N", "To keep from each of four chains. Default: 1000.")] = None,
    seed: shared.Seed = 0,
    scheduler: shared.Scheduler = None,
    workers: shared.WorkerCount = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Measure power, the sample for 80%, and recovery.

    Studies with known answers are simulated and fitted, on the design of a fit or of a task.
    """
    if not (folder or task):
        raise InputError("Name a folder that `hbelief fit` wrote, or a task, as in --task partial.")
    if not (out := out or (folder and folder / "recover")):
        raise InputError("Say where the results go, as in --out recovery.")
    sizes = _numbers(subjects, "--subjects"), _numbers(trials, "--trials")
    from hbelief.inference.posterior import Sampling
    from hbelief.learners.moments import parse_parameters
    from hbelief.results.simulations.recover import recover

    sampling = None if draws is None else Sampling(draws=draws)
    found = recover(
        folder, learners, task=task, population=parse_parameters(population or "", "--population"), subjects=sizes[0],
        trials=sizes[1], formulas=formula or None, effect=_effects(effect), between=_planned(between, "--between"),
        within=_planned(within, "--within"), replicates=replicates, search=search, method=method, sampling=sampling,
        seed=seed, out=out, overwrite=overwrite, scheduler=scheduler, workers=workers, progress=not quiet,
    )  # fmt: skip
    _print(found, out)


@commands.command()
def bootstrap(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `hbelief fit` wrote.", show_default=False)],
    out: Annotated[Path | None, _out("bootstrap")] = None,
    learners: Annotated[
        str | None,
        shared.optional("NAMES", "Whose asymmetry to test. Default: the best-ranked learner without add-ons."),
    ] = None,
    rivals: Annotated[
        str | None, shared.optional("NAMES", "Who plays, such as rw,rw+trace. Default: the fit's symmetric learners.")
    ] = None,
    replicates: Annotated[int, Option(metavar="N", help="Simulated logs for each rival.")] = 1000,
    task: Annotated[
        str | None, shared.optional("NAME|FILE", "Where outcomes come from. Default: the fit's task, or the log.")
    ] = None,
    estimates: Annotated[
        Literal["map", "posterior"] | None,
        Option(help="The rivals' parameters. Default: draws from the posterior where it converged."),
    ] = None,
    seed: shared.Seed = 0,
    scheduler: shared.Scheduler = None,
    workers: shared.WorkerCount = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Ask if a symmetric learner could give a fit's asymmetry.

    Each rival plays the log again many times, and each of those logs is fitted as the real one was.
    """
    from hbelief.results.simulations.bootstrap import bootstrap

    out = out or folder / "bootstrap"
    found = bootstrap(
        folder, learners, rivals=rivals, replicates=replicates, task=task, estimates=estimates, seed=seed, out=out,
        overwrite=overwrite, scheduler=scheduler, workers=workers, progress=not quiet,
    )  # fmt: skip
    _print(found, out)

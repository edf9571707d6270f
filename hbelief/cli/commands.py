"""The commands: thin wrappers round the Python API."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import hbelief as hb
from hbelief._util.errors import InputError
from hbelief.cli import options as shared
from hbelief.cli import printing
from hbelief.cli.check import check
from hbelief.cli.study import taking_study
from hbelief.results.options import FitOptions, ModelOptions, ReadingOptions, keys_of

if TYPE_CHECKING:
    from hbelief.results.study_file import Study

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110, "help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hbelief {version('hbelief')}")
        raise Exit


@app.callback()
def _hbelief(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Measure how humans, LLMs and meta-RL agents learn from good and bad news.

    Try `hbelief demo`. With a log of your own, start with `hbelief check LOG`.
    """


@app.command()
def demo(
    out: shared.Out = Path("hbelief-demo"),
    seed: shared.Seed = 0,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Fit a simulated study, to see what a report looks like."""
    from hbelief._util.progress import Progress
    from hbelief.cli.demo_log import TASK, TRUE_ASYMMETRY, demo_log

    with Progress(not quiet).bar("Simulating 50 subjects"):
        log = demo_log(seed)
    result = hb.fit(log, task=TASK, seed=seed, out=out, overwrite=overwrite, progress=not quiet)
    printing.result(result, out / "report.html")
    print(f"\nThe simulated population's true asymmetry is {TRUE_ASYMMETRY:.3f}.")
    if overwrite or not (out / "choices.csv").exists():
        log.write(out / "choices.csv")
        print(f"Its log, an example of the format: {out / 'choices.csv'}")


app.command()(check)


@app.command()
@taking_study(*keys_of(ModelOptions, FitOptions, ReadingOptions))
def fit(
    study: "Study",
    *,
    out: shared.Out,
    workers: Annotated[
        int | None, shared.optional("N", "Learners to fit at once. Default: by the log's size and the cores.")
    ] = None,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Fit learners to a log, compare them and write the report.

    The default fit searches for rival explanations, and can take minutes. If it is stopped, the same command resumes.
    """
    result = study.fit(out, overwrite=overwrite, workers=workers, scheduler=scheduler, progress=not quiet)
    printing.result(result, out / "report.html")


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR", help="Folders that `hbelief fit` wrote.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Default: report.html in the folder, or comparison.html for several.")
    ] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a report again, or set several results side by side.

    Nothing is refitted.
    """
    path = out or (folders[0] / "report.html" if len(folders) == 1 else Path("comparison.html"))
    if (out or len(folders) > 1) and path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another file with --out, or pass --overwrite to replace it.")
    if len(folders) == 1:
        result = hb.load(folders[0])
        printing.result(result, result.report(path))
    else:
        compared = hb.compare(folders)
        printing.paragraphs(repr(compared).splitlines())
        printing.report(compared.report(path))

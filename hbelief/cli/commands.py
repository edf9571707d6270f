"""The commands: thin wrappers round the Python API."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

import hbelief as hb
from hbelief._util.errors import InputError
from hbelief.cli import options as shared
from hbelief.cli import printing

if TYPE_CHECKING:
    from hbelief.results.study_file import Study

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110, "help_option_names": ["-h", "--help"]},
)

Covariates = Annotated[str | None, Option(metavar="FILE", help="A table with a row for each subject.")]
Formulas = Annotated[
    list[str] | None, Option(metavar="TEXT", help='Such as "asymmetry ~ group + scale(age)". May be repeated.')
]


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


def _study(file: Path | None, logs: list[str] | None, **given: Any) -> "Study":
    """The study file, if any, with whatever the command line gives in its place."""
    from hbelief.results.study_file import Study, read_study

    if not (file or logs):
        raise InputError("Name a log, or a study file with --study.")
    given["columns"] = shared.pairs(given["columns"], "--column", "subject=run")
    return (read_study(file) if file else Study()).overridden(logs=logs, **given)


@app.command()
def check(
    logs: shared.Logs = None,
    study: shared.StudyFile = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the log as a standard CSV file.")] = None,
    overwrite: shared.Overwrite = False,
    column: shared.Columns = None,
    missed: shared.Missed = None,
    no_outcome: shared.NoOutcome = None,
    real_outcome: shared.RealOutcome = None,
    blocks_reset: shared.BlocksReset = None,
    where: shared.Where = None,
    score_where: shared.ScoreWhere = None,
    options: shared.Options = None,
    initial_value: shared.InitialValue = None,
    outcome_range: shared.OutcomeRange = None,
    covariates: Covariates = None,
    formula: Formulas = None,
) -> None:
    """Say what was understood of a log, without fitting it.

    A log has a row for each trial, with `subject`, `choice` and `reward` columns. Once it is read as you meant, give
    the same options to `hbelief fit`.
    """
    from hbelief.learners.library.rates import distinguishable
    from hbelief.logs.summary import summarise
    from hbelief.logs.written import still_needed

    if out and out.is_file() and not overwrite:
        raise InputError(f"{out} already exists. Choose another file, or pass --overwrite to replace it.")
    wanted = _study(
        study, logs, columns=column, missed=missed, where=where, score_where=score_where, options=options,
        no_outcome=no_outcome, real_outcome=real_outcome, blocks_reset=blocks_reset,
        initial_value=initial_value, outcome_range=outcome_range, covariates=covariates, formulas=formula,
    )  # fmt: skip
    log = wanted.read_log()
    of_formulas = wanted.describe_formulas(log)
    if out:
        log.write(out)
    lines = summarise(log) | {"Learners it tells apart": ", ".join(distinguishable(log.lanes)) or "none"} | of_formulas
    for name, line in lines.items():
        print(f"{name:<25}{line}")
    printing.paragraphs(f"Note: {note}" for note in log.reading.notes)
    if out:
        needed = still_needed(log)
        print(f"\nWritten: {out}" + (f". It still needs {needed} when read." if needed else ""))


@app.command()
def fit(
    out: shared.Out,
    logs: shared.Logs = None,
    study: shared.StudyFile = None,
    learners: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="Such as rw,asymmetric+trace or my_file.py:name. Default: all that the log tells apart, and controls.",
        ),
    ] = None,
    method: Annotated[
        Literal["map", "posterior", "both"] | None,
        Option(help="Per-subject MAP with BIC, or the posterior with LOO. Default: both."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The same seed gives the same result. Default: 0.")] = None,
    prior: Annotated[
        list[str] | None, Option(metavar="NAME=PRIOR", help='Replace a prior, as in "asymmetry_mu=Normal(0, 1)".')
    ] = None,
    draws: Annotated[int | None, Option(metavar="N", help="To keep from each of four chains. Default: 1000.")] = None,
    engine: Annotated[
        Literal["kernel", "scan"] | None, Option(help="The fast path (default), or the learners' definition itself.")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The task that was played, for the predictive checks.")
    ] = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
    column: shared.Columns = None,
    missed: shared.Missed = None,
    no_outcome: shared.NoOutcome = None,
    real_outcome: shared.RealOutcome = None,
    blocks_reset: shared.BlocksReset = None,
    where: shared.Where = None,
    score_where: shared.ScoreWhere = None,
    options: shared.Options = None,
    initial_value: shared.InitialValue = None,
    outcome_range: shared.OutcomeRange = None,
    covariates: Covariates = None,
    formula: Formulas = None,
    share_predictors: Annotated[
        bool | None,
        Option(help="Each predictor enters all parameters. Default: yes."),
    ] = None,
    correlated: Annotated[
        bool | None,
        Option(help="Let subjects' parameters be correlated. Default: no."),
    ] = None,
) -> None:
    """Fit learners to a log, compare them and write the report.

    The default fit, with its controls, takes minutes. If it is stopped, the same command resumes.
    """
    result = _study(
        study, logs, columns=column, missed=missed, where=where, score_where=score_where, options=options,
        no_outcome=no_outcome, real_outcome=real_outcome, blocks_reset=blocks_reset,
        initial_value=initial_value, learners=learners, method=method, seed=seed, draws=draws, engine=engine,
        covariates=covariates, formulas=formula, share_predictors=share_predictors, correlated=correlated,
        task=task, outcome_range=outcome_range,
        priors=shared.pairs(prior, "--prior", '"asymmetry_mu=Normal(0, 1)"'),
    ).fit(out, overwrite=overwrite, progress=not quiet)  # fmt: skip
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

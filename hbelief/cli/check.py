"""`hbelief check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hbelief._util.errors import InputError
from hbelief.cli import options as shared
from hbelief.cli import printing
from hbelief.cli.study import taking_study
from hbelief.results.options import ReadingOptions, keys_of

if TYPE_CHECKING:
    from hbelief.results.study_file import Study


@taking_study(*keys_of(ReadingOptions), "formulas")
def check(
    study: "Study",
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the log as a standard CSV file.")] = None,
    overwrite: shared.Overwrite = False,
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
    log = study.read_log()
    of_formulas = study.describe_formulas(log)
    if out:
        log.write(out)
    lines = summarise(log) | {"Learners it tells apart": ", ".join(distinguishable(log.lanes)) or "none"} | of_formulas
    for name, line in lines.items():
        print(f"{name:<25}{line}")
    printing.paragraphs(f"Note: {note}" for note in log.reading.notes)
    if out:
        needed = still_needed(log)
        print(f"\nWritten: {out}" + (f". It still needs {needed} when read." if needed else ""))

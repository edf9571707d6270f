"""`hbelief check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hbelief._util.errors import InputError
from hbelief.cli import options as shared
from hbelief.cli import printing
from hbelief.cli.study import as_arguments, taking_study
from hbelief.results.options import ReadingOptions, keys_of

if TYPE_CHECKING:
    from hbelief.logs.log import ChoiceLog
    from hbelief.results.study_file import Study

_MOST_PROBLEMS = 8


@taking_study(*keys_of(ReadingOptions), "formulas", "retest", "split_half")
def check(
    study: "Study",
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the log as a standard CSV file.")] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Say what was understood of a log, without fitting it.

    A log has a row for each trial, with `subject`, `choice` and `reward` columns. Once it is read as you meant, give
    the same options to `hbelief fit`. Where several things are unclear, it lists them, and suggests a command.
    """
    from hbelief.learners.library.rates import distinguishable
    from hbelief.logs.summary import summarise
    from hbelief.logs.written import still_needed

    if out and out.is_file() and not overwrite:
        raise InputError(f"{out} already exists. Choose another file, or pass --overwrite to replace it.")
    log = _read(study)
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


def _read(study: "Study") -> "ChoiceLog":
    """After a stop, go on with the first answer that it offers, to find what else is wrong."""
    from hbelief.logs.read import COLUMNS_TAKEN
    from hbelief.logs.refusal import Refusal

    problems: list[str] = []
    answered, tried = study, [study]
    while True:
        try:
            log = answered.read_log()
        except InputError as error:
            problems.append(str(error).partition(COLUMNS_TAKEN)[0] if problems else str(error))
            following = _with_answer(answered, error.answer) if isinstance(error, Refusal) else answered
            if following in tried or len(problems) == _MOST_PROBLEMS:
                if answered is study:
                    raise
                raise InputError(_together(problems, answered, reads=False)) from error
            tried.append(answered := following)
        else:
            if problems:
                raise InputError(_together(problems, answered, reads=True))
            return log


def _with_answer(study: "Study", answer: dict[str, Any]) -> "Study":
    codes = {key: [*getattr(study, key), *answer[key]] for key in ("missed", "no_outcome") if key in answer}
    return study.overridden(**answer | codes)


def _together(problems: list[str], study: "Study", reads: bool) -> str:
    first, *others = problems
    later = ["With the first answer to each, there is more:"] * bool(others)
    later += [f"{number}. {problem}" for number, problem in enumerate(others, 2)]
    ending = "this reads the log" if reads else "this is the command so far. Add your answer to the last problem"
    answers = "those answers are" if len(problems) > 1 + (not reads) else "that first answer is"
    command = f"hbelief check {as_arguments(study, [*keys_of(ReadingOptions), 'formulas'])}"
    return "\n\n".join([first, *later, f"If {answers} right, {ending}:\n\n    {command}"])

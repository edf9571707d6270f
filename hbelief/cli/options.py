"""What several commands share."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, secho

from hbelief._util.errors import InputError


def _reading(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=False)


StudyFile = Annotated[Path | None, Option("--study", metavar="FILE", help="A TOML file with the logs and options.")]
Logs = Annotated[list[str] | None, Argument(metavar="LOG", help="Files, folders or patterns.", show_default=False)]
Columns = Annotated[
    list[str] | None,
    _reading("--column", "NAME=RULE", "Where a standard column comes from, as in subject=run. May be repeated."),
]
Missed = Annotated[list[str] | None, _reading("--missed", "VALUE", "A code in the choice column for no response.")]
NoOutcome = Annotated[
    list[str] | None,
    _reading("--no-outcome", "VALUE", "A code among the outcomes for none shown, as in --no-outcome=-99."),
]
RealOutcome = Annotated[
    list[str] | None,
    _reading("--real-outcome", "VALUE", "An outcome that is real, though it looks like a code or a slip."),
]
BlocksReset = Annotated[
    bool | None, Option("--blocks-reset", help="Reset values at each block, even if learning seems to carry over.")
]
Where = Annotated[str | None, _reading("--where", "EXPR", "Keep only these trials, as in \"phase == 'main'\".")]
ScoreWhere = Annotated[
    str | None,
    _reading("--score-where", "EXPR", 'Score only these choices, as in "rt > 0.2". The others are still learned from.'),
]
Options = Annotated[int | None, _reading("--options", "K", "The number of options in each context.")]
InitialValue = Annotated[
    float | None,
    _reading("--initial-value", "V", "Where values start. Default: midway between two outcomes, or the mean of more."),
]
OutcomeRange = Annotated[
    tuple[float, float] | None,
    _reading("--outcome-range", "LOW HIGH", "The outcomes that learners see as 0 and 1. Default: from the log."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://HOST:8786.", show_default=False)
]
WorkerCount = Annotated[
    int | None, Option("--workers", metavar="N", help="Local cores to use. Default: all.", show_default=False)
]


def pairs(written: list[str] | None, option: str, example: str) -> dict[str, str]:
    """Repeated NAME=VALUE options as a dict."""
    found: dict[str, str] = {}
    for each in written or []:
        name, _, value = (part.strip() for part in each.partition("="))
        if not name or not value:
            raise InputError(f"{option} {each!r} should look like {option} {example}.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} twice, as {found[name]!r} and {value!r}.")
    return found


def print_wrapped(text: str, bold: bool = False) -> None:
    width = min(100, shutil.get_terminal_size().columns)
    secho(textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False), bold=bold or None)

"""A table as plain values, which the page, CSV, LaTeX and Word each set in their own way."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from hbelief._util.numerals import ABSENT, estimate, number

_MOST_DECIMALS = 6


class Cell(NamedTuple):
    text: str
    ends: tuple[str, str] | None = None
    """Of its interval."""
    mark: str = ""
    """A few words of warning, such as "not converged"."""


def to_precision(mean: float, lower: float, upper: float) -> tuple[str, str, str]:
    """With the decimals that give half the interval two digits, and one more if an end would otherwise read as 0."""
    if not upper > lower:
        return estimate(mean), estimate(lower), estimate(upper)
    decimals = max(1 - math.floor(math.log10((upper - lower) / 2)), 0)
    if decimals > _MOST_DECIMALS:
        return estimate(mean), estimate(lower), estimate(upper)
    if any(end and not round(end, decimals) for end in (lower, upper)):
        decimals += 1
    return number(mean, decimals), number(lower, decimals), number(upper, decimals)


@dataclass(frozen=True)
class Column:
    key: str
    """Its name in the table's rows."""
    heading: str
    rounding: Callable[[Any], str] = estimate
    _: KW_ONLY
    kind: Literal["number", "text", "learner", "quantity"] = "number"
    """The last two hold code names, for which `names.py` has symbols and plain names."""
    group: str = ""
    """A heading above it, which spans the neighbours that share it."""
    interval: Literal["credible", "confidence"] | None = None
    ends: tuple[str, str] = ("lower", "upper")
    """The keys of that interval. It sets the rounding of all three numbers."""
    mark: str | None = None
    """The key of each row's warning, if any."""
    headed_by_quantity: bool = False
    """Its heading is a quantity's code name."""

    def cell(self, row: Mapping[str, Any]) -> Cell:
        value, mark = row[self.key], row[self.mark] if self.mark else ""
        if pd.isna(value):
            return Cell(ABSENT if self.kind == "number" else "", None, mark)
        if self.kind != "number":
            return Cell(str(value), None, mark)
        if self.interval and all(math.isfinite(row[end]) for end in self.ends):
            text, lower, upper = to_precision(value, *(row[end] for end in self.ends))
            return Cell(text, (lower, upper), mark)
        return Cell(self.rounding(value), None, mark)


@dataclass(frozen=True, eq=False)
class Table:
    id: str
    """Stable, and fit for a file's name."""
    title: str
    caption: str
    """What a reader needs beyond the title and the headings."""
    rows: pd.DataFrame
    """Unrounded. It may have more columns than are shown."""
    columns: Sequence[Column]
    """The first names the row."""
    learner: str | None = None
    """The one learner that it is about."""
    sections: str | None = None
    """The key of a heading, which stands above each run of rows that share it."""

    def cells(self) -> list[list[Cell]]:
        return [[column.cell(row) for column in self.columns] for row in self.rows.to_dict("records")]

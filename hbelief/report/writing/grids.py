"""A result's table, written out for a manuscript: with symbols and plain names, and its warnings as footnotes."""

import re
from collections.abc import Iterator
from decimal import Decimal

import pandas as pd

from hbelief._util.numerals import ABSENT
from hbelief.logs.scale import Scale
from hbelief.report.names import Described, Quantity, learner_name, quantity
from hbelief.report.tabular import Cell, Column, Table
from hbelief.report.writing.document import Grid, Text
from hbelief.report.writing.mathematics import symbol_in

_FOOTNOTES = "ᵃᵇᶜᵈᵉᶠᵍʰ"
_GOES_WITHOUT_SAYING = re.compile("$|0 to 1$|−1 to 1$|difference of |(link|logit) scale$")
_INTERVALS = {"credible": "CrI", "confidence": "CI"}


def with_symbol(called: Quantity) -> Text:
    """A symbol that is only a word of its name would repeat it."""
    return [f"{called.title}, ", symbol_in(called.html)] if "<" in called.html else [called.title]


class _Writer:
    def __init__(self, table: Table, learner: Described | None, scale: Scale) -> None:
        self._learner, self._scale, self.marks = learner, scale, dict[str, str]()
        self._has_units = all(column.heading != "r" for column in table.columns)

    def headings(self, column: Column) -> Iterator[Text]:
        called = quantity(column.heading, self._learner) if column.headed_by_quantity else None
        yield [symbol_in(called.html) if called else column.heading]
        if column.interval:
            yield [f"95% {_INTERVALS[column.interval]}"]

    def cells(self, column: Column, cell: Cell) -> Iterator[Text]:
        if cell.mark and cell.mark not in self.marks:
            self.marks[cell.mark] = _FOOTNOTES[len(self.marks)]
        yield [*self._written(column, cell.text), self.marks.get(cell.mark, "")]
        if column.interval:
            yield [f"[{cell.ends[0]}, {cell.ends[1]}]" if cell.ends else ABSENT]

    def _written(self, column: Column, text: str) -> Text:
        if column.kind != "quantity":
            return [learner_name(text) if column.kind == "learner" else text]
        called = quantity(text, self._learner, self._scale)
        return [
            *with_symbol(called),
            f" ({called.unit})" * (self._has_units and not _GOES_WITHOUT_SAYING.match(called.unit)),
        ]


def grid_of(table: Table, learner: Described | None, scale: Scale) -> Grid:
    writer, rows, last = _Writer(table, learner, scale), list[list[Text]](), ""
    sections = table.rows[table.sections] if table.sections else [""] * len(table.rows)
    for section, cells in zip(sections, table.cells(), strict=True):
        rows += [[[section]]] * (section != last)
        rows.append([part for own in zip(table.columns, cells, strict=True) for part in writer.cells(*own)])
        last = section
    columns = [(column, heading) for column in table.columns for heading in writer.headings(column)]
    kinds = dict.fromkeys(column.interval for column in table.columns if column.interval)
    notes = [table.caption, *(f"{_INTERVALS[kind]} is the {kind} interval." for kind in kinds)]
    notes += [f"{letter}\N{NO-BREAK SPACE}{mark[0].upper()}{mark[1:]}." for mark, letter in writer.marks.items()]
    return Grid(
        table.id, table.title, " ".join(filter(None, notes)), [column.group for column, _ in columns],
        [heading for _, heading in columns], [column.kind == "number" for column, _ in columns], rows,
    )  # fmt: skip


def _for_programs(text: str) -> str:
    """A rounded number as R and spreadsheets read one."""
    plain = text.replace("−", "-").replace(",", "")
    return "" if text == ABSENT else f"{Decimal(plain):f}" if "e" in plain else plain


def frame_of(table: Table) -> pd.DataFrame:
    """For CSV: rounded alike, but with code names, and with each end of an interval and each warning in a column."""
    columns = {table.sections: list(table.rows[table.sections])} if table.sections else {}
    for column, cells in zip(table.columns, zip(*table.cells(), strict=True), strict=True):
        name = ": ".join(filter(None, [column.group, column.heading]))
        columns[name] = [_for_programs(cell.text) if column.kind == "number" else cell.text for cell in cells]
        for place, end in enumerate(("lower", "upper") if column.interval else ()):
            ends = [_for_programs(cell.ends[place]) if cell.ends else "" for cell in cells]
            columns[f"{name}, 95% {column.interval} interval, {end}"] = ends
        if any(cell.mark for cell in cells):
            columns[f"{name}, warning"] = [cell.mark for cell in cells]
    return pd.DataFrame(columns, dtype="str")

"""A table as the page sets it: one value to a cell, with plain names in the place of code names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup, escape

from hbelief._util.numerals import ABSENT
from hbelief.report.names import Quantity, learner_name
from hbelief.report.tabular import Cell, Column, Table

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_TONES = {"not converged": "fail", "chains disagree": "fail", "fails": "fail", "equal rates": ""}
_JUDGEMENTS = ("agreement", "passes")
"""Columns that hold "Yes", "Partly" or "No"."""
_NO_LABELS = ("", "")


class HtmlTable(NamedTuple):
    id: str
    title: str
    caption: str
    content: Markup
    """Its head and its body."""
    n_rows: int
    is_long: bool
    """It sorts, and scrolls under its headings. Any other becomes a card for each row on a phone."""


def breakable(text: str) -> Markup:
    """A long name may break before an add-on."""
    return Markup("<wbr>+").join(text.split("+"))


def unit_of(quantity: Quantity) -> str:
    """Beside an estimate, a bare "0 to 1" would read as its interval."""
    if re.fullmatch(r"\S+ to \S+", quantity.unit):
        return f"on a scale of {_unbroken(quantity.unit)}"
    return "in seconds" if quantity.unit == "s" else quantity.unit


def _unbroken(symbol: str) -> str:
    return symbol if "logit" in symbol else symbol.replace(" ", "\N{NO-BREAK SPACE}")


def named(quantity: Quantity, with_unit: bool = True) -> Markup:
    return escape(quantity.heading.replace(quantity.symbol, _unbroken(quantity.symbol))) + _small(
        unit_of(quantity) * with_unit
    )


def defined(quantity: Quantity) -> Markup:
    """With all its names. A page gives the code name here alone."""
    symbol = Markup(f", {_unbroken(quantity.html)}") if quantity.html != escape(quantity.name) else ""
    details = Markup("<code>{}</code>").format(quantity.code) + f", {unit_of(quantity)}" * bool(quantity.unit)
    return escape(quantity.title) + symbol + _small(details)


def learner_in_words(name: str) -> Markup:
    """The code name stays, as it is what the verdict quotes and what a user types."""
    plain, code = learner_name(name), Markup("<code>{}</code>").format(breakable(name))
    return code if plain.replace(" + ", "+") == name else escape(plain) + _small(code)


def as_html(table: Table, name_of: Callable[[str], Markup] = escape, is_long: bool = False) -> HtmlTable:
    """`name_of` writes a quantity, from its code name."""
    columns = list(table.columns)
    if any(column.headed_by_quantity for column in columns):
        is_long = True
        # A quantity's estimates by each method stand together.
        order = list(dict.fromkeys(column.heading for column in columns))
        columns.sort(key=lambda column: order.index(column.heading))
    width = sum(1 + bool(column.interval) for column in columns)
    writers = {"learner": learner_in_words, "quantity": name_of, "text": escape, "number": escape}
    labels = [_NO_LABELS] * len(columns) if is_long else list(_labels(columns))
    lines, section = [], None
    for row in table.rows.to_dict("records"):
        if table.sections and row[table.sections] != section:
            section = row[table.sections]
            lines.append(f'<tr><th class="spanning" colspan="{width}"><span>{escape(section)}</span></th></tr>')
        cells = (
            _cell(column, column.cell(row), writers[column.kind], labels[place], is_first=not place)
            for place, column in enumerate(columns)
        )
        lines.append(f"<tr>{''.join(cells)}</tr>")
    content = f"<thead>{''.join(_head(columns, name_of))}</thead>\n<tbody>\n{'\n'.join(lines)}\n</tbody>"
    return HtmlTable(table.id, table.title, table.caption, Markup(content), len(table.rows), is_long)


def of_learner(
    result: Result, learner: LearnerRecord, table: Table | None, write: Callable[[Quantity], Markup] = named
) -> HtmlTable | None:
    """With the names and units that this learner and this log give its quantities."""
    return as_html(table, lambda code: write(learner.called(code, result.log.scale))) if table else None


def _small(text: str, tone: str = "") -> Markup:
    opening = f'<small class="{tone}">' if tone else "<small>"
    return Markup(f"{opening}{escape(text)}</small>" if text else "")


def _head(columns: list[Column], name_of: Callable[[str], Markup]) -> Iterator[str]:
    above, below = [], []
    for column in columns:
        is_turned = column.headed_by_quantity
        group, heading = (name_of(column.heading), column.group) if is_turned else (column.group, column.heading)
        shown = _unbroken(heading) if heading.startswith("P(") else heading
        above += [group] * (1 + bool(column.interval))
        below.append(f"<th{' class="left"' * (column.kind != 'number')}>{escape(shown)}</th>")
        below += [f"<th>95% {column.interval} interval</th>"] * bool(column.interval)
    if any(above):
        spans = [(group, len(list(run))) for group, run in groupby(above)]
        cells = (f'<th colspan="{n}">{escape(group)}</th>' if group else "<td></td>" * n for group, n in spans)
        yield f"<tr>{''.join(cells)}</tr>"
    yield f"<tr>{''.join(below)}</tr>"


def _labels(columns: list[Column]) -> Iterator[tuple[str, str]]:
    """The attributes of each column's cells and intervals, which stand for its headings on a card."""
    for before, column in zip([columns[0], *columns], columns, strict=False):
        opens = column.group != before.group
        label = f"{column.group}: {column.heading}" if opens and column.group else column.heading
        starts_a_line = " data-first" * (opens or bool(column.interval))
        yield f' data-label="{escape(label)}"{starts_a_line}', f' data-label="95% {column.interval} interval"'


def _cell(column: Column, cell: Cell, write: Callable[[str], Markup], labels: tuple[str, str], is_first: bool) -> str:
    content = f"{write(cell.text)}{_small(cell.mark, _TONES.get(cell.mark, 'Partly')) if cell.mark else ''}"
    if is_first:
        return f"<th>{content}</th>"
    label = "" if content in (ABSENT, "") else labels[0]
    if column.kind != "number":
        return f'<td class="left {escape(cell.text) if column.key in _JUDGEMENTS else ""}"{label}>{content}</td>'
    ends = f"<td{labels[1]}>{' to '.join(cell.ends)}" if cell.ends else f"<td>{ABSENT}" * bool(column.interval)
    # HTML lets a cell go unclosed, which saves a quarter of a large table's bytes.
    return f"<td{label}>{content}{ends}"

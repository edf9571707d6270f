"""Text whose cells are parted by commas, tabs, semicolons, bars or spaces."""

import csv
import io
import re
import warnings
from collections.abc import Sequence, Set
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError
from hbelief.logs import cells, limits
from hbelief.logs.formats.headers import (
    HEADER_WITHIN,
    first_row_of_data,
    header_among,
    header_score,
    keys_of,
    numbered_header,
)
from hbelief.logs.formats.short_rows import check_short_rows
from hbelief.logs.formats.tables import Table, is_all_trials, named, sections
from hbelief.logs.rules.columns import ColumnMap

_DELIMITERS = ",\t;| "
_MOST_SPARE_CELLS = 200
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])")
"""Written again, such a number is spelled as it was."""


def read_delimited(text: str, path: Path, mapping: ColumnMap) -> list[Table]:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.MAX_ROWS:
        limits.check_rows(text.count("\n") - HEADER_WITHIN, path)
    head = list(islice(io.StringIO(text[:1_000_000]), HEADER_WITHIN))
    header, delimiter, top = _find_header(head, mapping.known_names)
    body = text[sum(map(len, head[: top + 1])) :]
    body += "" if body.endswith("\n") or not body else "\n"
    lengths, padded = _cells_in_rows(body, delimiter), True
    if delimiter == " ":
        # Where single spaces part the header and give every row its length, two mark an empty cell.
        padded = (
            header[:1] in (numbered_header(1), [""])
            or len(header) != head[top].count(" ") + 1
            or not np.isin(lengths, (1, len(header))).all()
        )
        lengths = _cells_in_rows(re.sub(r"(?m)^ +| +(?= |$)", "", body), " ") if padded else lengths
    width = min(max(len(header), int(lengths.max(initial=0))), len(header) + _MOST_SPARE_CELLS) + 1

    def grid(numeric: Set[int]) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                found = pd.read_csv(
                    io.BytesIO(body.encode()),
                    sep=delimiter,
                    names=range(width),
                    index_col=False,
                    dtype={place: object for place in range(len(header)) if place not in numeric},
                    keep_default_na=False,
                    na_values=[""],
                    skip_blank_lines=False,
                    skipinitialspace=padded,
                )
        except pd.errors.ParserError as error:
            detail = re.sub(r"line (\d+)", lambda line: f"line {int(line[1]) + top + 1}", str(error).split(": ")[-1])
            raise InputError(
                f"{path} is not a regular table: {detail.strip()}. Look for a stray quote or delimiter there."
            ) from error
        return found.set_axis(found.index + top + 2)

    first_rows = [_split(line, delimiter) for line in head[top + 1 :]]
    whole = grid(set() if delimiter == ";" else _numeric_places(header, first_rows, mapping))
    if '"' in body:
        _check_no_rows_in_a_cell(whole, delimiter, len(header), path)
    parts = list(sections(whole, header, mapping.known_names))
    if [own_header for _, own_header in parts] != [header]:
        # Under another header, a column of numbers may hold names such as 007.
        parts = list(sections(whole := grid(set()), header, mapping.known_names))
    for rows, own_header in parts:
        _check_no_spare_cells(rows, len(own_header), delimiter, path)
        # They differ only where a quote stands in the middle of a cell.
        if len(lengths) == len(whole):
            check_short_rows(rows, own_header, lengths[rows.index - top - 2], mapping.known_names, delimiter, path)
    return [Table(named(rows, own_header, str(path)), semicolons=delimiter == ";") for rows, own_header in parts]


def _find_header(head: list[str], known: Set[str]) -> tuple[list[str], str, int]:
    """The header's cells, the delimiter, and the header's place among these lines, or else the last title's."""

    def score(candidate: tuple[list[str], str, int]) -> tuple[int, ...]:
        n_known, several, width = header_score(candidate[0], known)
        # Any sentence splits at spaces, so they count only where they give known names.
        return (n_known, several and candidate[1] != " ", width * (candidate[1] != " "))

    splits = ((_split(line, mark), mark, number) for mark in _DELIMITERS for number, line in enumerate(head))
    best_row, delimiter, best = max(splits, key=score)
    if (n_known := header_score(best_row, known)[0]) < 2 and (regular := _regular_delimiter(head)):
        rows = [_split(line.strip() if regular == " " else line, regular) for line in head]
        if (first := first_row_of_data(rows, known)) is not None:
            return numbered_header(max(len(keys_of(row)) for row in rows[first:])), regular, first - 1
        if not n_known and (usual := np.median([len(keys_of(row)) for row in rows])) > 2:
            # Rows with a name before their cells are longer than their header.
            pairs = zip(head, map(keys_of, rows), strict=True)
            lengths = np.array([len(keys) + (line.startswith('"') or is_all_trials(keys)) for line, keys in pairs])
            delimiter, best = regular, int((lengths >= usual).argmax())
    rows = [_split(line, delimiter) for line in head[: best + 1]]
    top = header_among(rows, best, known)
    return _with_row_names(rows[top], head[top + 1 :], delimiter), delimiter, top


def _regular_delimiter(head: list[str]) -> str | None:
    """The first that parts most of the later lines alike. Commas may be decimal ones, and spaces may be padding."""
    lines = [line for line in head if line.strip()]
    for mark in "\t;|, ":
        lengths = [len(_split(line.strip(" \n"), mark)) for line in lines[len(lines) // 3 :]]
        if lengths and np.median(lengths) > 1 and np.mean(np.equal(lengths, np.median(lengths))) >= 0.5:
            return mark
    return None


def _with_row_names(header: list[str], lines: list[str], delimiter: str) -> list[str]:
    """R's `write.table` begins each row with its name in quotes, and leaves that out of the header."""
    lines = [line for line in lines[:-1] or lines if any(_split(line, delimiter))]
    rows, keys = [_split(line, delimiter) for line in lines], keys_of(header)
    width = len(keys)
    if not rows or max(len(keys_of(row)) for row in rows) != width + 1 or min(map(len, rows)) <= width:
        return header
    names = [row[0] for row in rows]
    quoted = all(line.startswith('"') and line.count('"') < 2 * width + 2 for line in lines)
    worded = is_all_trials(keys) and not any(name.isdigit() for name in names)
    return ["", *header[:width]] if len(set(names)) == len(names) and (quoted or worded) else header


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _cells_in_rows(body: str, delimiter: str) -> Integers:
    """pandas fills a short row up without a word."""
    if '"' in body:
        body = re.sub(rf'"(?<![^{re.escape(delimiter)}\n ]")[^"]*(?:""[^"]*)*"', "x", body)
    others = bytes(set(range(256)) - {ord(delimiter), ord("\n")})
    marks = np.frombuffer(body.encode().translate(None, others), np.uint8)
    return np.diff(np.flatnonzero(marks == ord("\n")), prepend=-1)


def _numeric_places(header: Sequence[str], first_rows: list[list[str]], mapping: ColumnMap) -> set[int]:
    """Columns to read as numbers, which is far quicker: those whose spelling is not kept, or is a measurement's."""

    def is_measurement(place: int) -> bool:
        texts = [row[place] for row in first_rows if place < len(row) and row[place]]
        return len(set(texts)) > HEADER_WITHIN / 2 and all(map(_PLAIN_DECIMAL.fullmatch, texts))

    return {
        place
        for place, key in enumerate(map(cells.header_key, header))
        if key not in mapping.verbatim_names and (mapping.reads_as_number(key) or is_measurement(place))
    }


def _check_no_spare_cells(rows: pd.DataFrame, n_named: int, delimiter: str, path: Path) -> None:
    for place in range(n_named, rows.shape[1]):
        if rows[place].notna().any() and (filled := np.asarray(cells.text(rows[place]) != "")).any():
            raise InputError(
                f"{path}, row {rows.index[filled.argmax()]}: there are more cells than the header's {n_named}. "
                f"Give every column a name, and put quotes round any cell that holds {delimiter!r}."
            )


def _check_no_rows_in_a_cell(grid: pd.DataFrame, delimiter: str, width: int, path: Path) -> None:
    """A quote that was never meant as one swallows every row up to the next."""
    for _, column in grid.select_dtypes(["str", "object"]).items():
        texts = column.astype("str")
        for row, cell in texts[texts.str.contains("\n", regex=False, na=False)].items():
            lines = cell.split("\n")[1:]
            if all(line.count(delimiter) == width - 1 for line in lines[:-1] or lines):
                raise InputError(f"{path}, row {row}: a stray quote makes one cell of the rows that follow. Remove it.")

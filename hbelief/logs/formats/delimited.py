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
from hbelief.logs import cells
from hbelief.logs.formats.short_rows import check_short_rows
from hbelief.logs.formats.tables import HEADER_WITHIN, Table, header_among, header_score, named, sections
from hbelief.logs.limits import MAX_ROWS
from hbelief.logs.rules.columns import ColumnMap

_DELIMITERS = ",\t;| "
_MOST_SPARE_CELLS = 200
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])")
"""Written again, such a number is spelled as it was."""


def read_delimited(text: str, path: Path, mapping: ColumnMap) -> list[Table]:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > MAX_ROWS and text.count("\n") > MAX_ROWS + HEADER_WITHIN:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, the most that hbelief reads. Split it.")
    head = list(islice(io.StringIO(text[:1_000_000]), HEADER_WITHIN))
    header, delimiter, top = _find_header(head, mapping.known_names)
    body = text[sum(map(len, head[: top + 1])) :]
    body += "" if body.endswith("\n") or not body else "\n"
    lengths, padded = _cells_in_rows(body, delimiter), True
    if delimiter == " ":
        # Where single spaces part the header and give every row its length, two mark an empty cell.
        padded = len(header) != head[top].count(" ") + 1 or not np.isin(lengths, (1, len(header))).all()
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
    """The header's cells, the delimiter, and the header's place among these lines."""

    def score(candidate: tuple[list[str], str, int]) -> tuple[int, ...]:
        n_known, several, width = header_score(candidate[0], known)
        # Any sentence splits at spaces, so they count only where they give known names.
        return (n_known, several and candidate[1] != " ", width * (candidate[1] != " "))

    splits = ((_split(line, mark), mark, number) for mark in _DELIMITERS for number, line in enumerate(head))
    _, delimiter, best = max(splits, key=score)
    rows = [_split(line, delimiter) for line in head[: best + 1]]
    top = header_among(rows, best, known)
    return rows[top], delimiter, top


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

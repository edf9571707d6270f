"""One file's tables, with their cells as saved. The index is the row's number as its reader would count it."""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterator, Sequence, Set
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from python_calamine import CalamineError, CellError, SheetTypeEnum, load_workbook

from hbelief._util.errors import InputError
from hbelief._util.files import read_text, reading
from hbelief.logs.cells import header_key
from hbelief.logs.cells import text as cell_text
from hbelief.logs.columns import ColumnMap
from hbelief.logs.limits import MAX_ROWS

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
JSON = {".json", ".jsonl", ".ndjson"}
SUFFIXES = WORKBOOKS | PARQUET | JSON | {".csv", ".tsv", ".tab", ".txt", ".dat"}

TRANSCRIPT_ENDING = ".transcript.jsonl"
"""What a run writes beside its log."""

_DELIMITERS = ",\t;| "
_HEADER_WITHIN = 100


class Table(NamedTuple):
    cells: pd.DataFrame
    sheet: str = ""
    """Set where a workbook has several logs."""
    semicolons: bool = False
    """Where semicolons part the cells, a point may mark thousands."""


def read_tables(path: Path, mapping: ColumnMap) -> list[Table]:
    """`mapping` has the column names by which a header is told from a title above it."""
    suffix = path.suffix.lower()
    try:
        with reading(path):
            if suffix in WORKBOOKS:
                return _workbook(path, mapping.known_names)
            if suffix in PARQUET:
                return [from_frame(pd.read_parquet(path), str(path))]
        text = read_text(path)
        if not re.search(r"\S", text):
            raise InputError(f"{path} is empty.")
        if "\0" in text:
            raise InputError(f"{path} is not a text table. Save it as CSV, .xlsx, .parquet or .json.")
        if suffix in JSON or re.match(r'\s*(\[\s*)?\{\s*"', text):
            return [_json(text, path)]
        return [_delimited(text, path, mapping)]
    except (CalamineError, pyarrow.ArrowException, csv.Error) as error:
        raise InputError(f"{path} is damaged, or is not what its ending says: {error}") from error


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    in_index = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(in_index) if in_index else frame
    return Table(_named(frame.set_axis(range(1, len(frame) + 1)), list(frame.columns), name))


def _named(cells: pd.DataFrame, header: Sequence[object], name: str) -> pd.DataFrame:
    keys = [header_key(each) for each in header]
    keep: dict[str, int] = {}
    for place, key in enumerate(keys):
        if key in keep and not np.array_equal(*(cell_text(cells.iloc[:, each]) for each in (place, keep[key]))):
            raise InputError(f"{name} has two different columns called {key!r}. Rename one of them.")
        if key:
            keep.setdefault(key, place)
    return cells.iloc[:, list(keep.values())].set_axis(list(keep), axis=1)


def _header_score(row: Sequence[object], known: Set[str]) -> tuple[int, bool, int]:
    keys = {header_key(cell) for cell in row} - {""}
    return len(keys & known), len(keys) > 1, len(row)


def _worksheets(path: Path) -> dict[str, pd.DataFrame]:
    """pandas would read a cell with an error, such as #N/A, as empty."""

    def value_of(cell: object) -> object:
        if isinstance(cell, CellError):
            return cell.value
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    with path.open("rb") as file, load_workbook(file) as book:
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        rows = [each.to_python(skip_empty_area=False, preserve_errors=True) for each in sheets]
    return {
        name: pd.DataFrame([list(map(value_of, row)) for row in own], dtype=object)
        for name, own in zip(names, rows, strict=True)
    }


def _workbook(path: Path, known: Set[str]) -> list[Table]:
    found = []
    for sheet, cells in _worksheets(path).items():
        if scores := [_header_score(row, known) for row in cells.head(_HEADER_WITHIN).to_numpy()]:
            top = scores.index(max(scores))
            body = cells.set_axis(cells.index + 1).iloc[top + 1 :]
            found.append((scores[top][0], sheet, body, list(cells.iloc[top])))
    if not found:
        raise InputError(f"{path} is empty.")
    # Sheets with fewer known names are notes or summaries.
    most = max(each[0] for each in found)
    logs = [each for each in found if each[0] == most or each[0] >= 4][: None if most else 1]
    return [Table(_named(body, header, str(path)), sheet if len(logs) > 1 else "") for _, sheet, body, header in logs]


def _find_header(head: list[str], known: Set[str]) -> tuple[list[str], str, int]:
    """The header's cells, the delimiter, and the header's place among these lines."""

    def score(candidate: tuple[list[str], str, int]) -> tuple[int, ...]:
        n_known, several, width = _header_score(candidate[0], known)
        # Any sentence splits at spaces, so they count only where they give known names.
        return (n_known, several and candidate[1] != " ", width * (candidate[1] != " "))

    splits = ((_split(line, each), each, number) for each in _DELIMITERS for number, line in enumerate(head))
    return max(splits, key=score)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _delimited(text: str, path: Path, mapping: ColumnMap) -> Table:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > MAX_ROWS and text.count("\n") > MAX_ROWS + _HEADER_WITHIN:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, the most that hbelief reads. Split it.")
    head = list(islice(io.StringIO(text[:1_000_000]), _HEADER_WITHIN))
    header, delimiter, top = _find_header(head, mapping.known_names)
    width = max(len(_split(line, delimiter)) for line in head[top:]) + 1
    # Numbers are far quicker to read as numbers. Their spelling matters only in names, and beside semicolons.
    verbatim = [n for n, name in enumerate(header) if delimiter == ";" or header_key(name) in mapping.verbatim_names]
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                io.BytesIO(text[sum(map(len, head[: top + 1])) :].encode()),
                sep=delimiter,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(verbatim, object),
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        detail = re.sub(r"line (\d+)", lambda line: f"line {int(line[1]) + top + 1}", str(error).split(": ")[-1])
        raise InputError(
            f"{path} is not a regular table: {detail.strip()}. Look for a stray quote or delimiter there."
        ) from error
    cells.index += top + 2
    if '"' in text:
        _check_no_rows_in_a_cell(cells, delimiter, len(header), path)
    for place in range(len(header), width):
        if cells[place].notna().any() and (filled := np.asarray(cell_text(cells[place]) != "")).any():
            raise InputError(
                f"{path}, row {cells.index[filled.argmax()]}: there are more cells than the header's {len(header)}. "
                f"Give every column a name, and put quotes round any cell that holds {delimiter!r}."
            )
    return Table(_named(cells, header, str(path)), semicolons=delimiter == ";")


def _check_no_rows_in_a_cell(cells: pd.DataFrame, delimiter: str, width: int, path: Path) -> None:
    """A quote that was never meant as one swallows every row up to the next."""
    for _, column in cells.select_dtypes(["str", "object"]).items():
        texts = column.astype("str")
        for row, cell in texts[texts.str.contains("\n", regex=False, na=False)].items():
            lines = cell.split("\n")[1:]
            if all(line.count(delimiter) == width - 1 for line in lines[:-1] or lines):
                raise InputError(f"{path}, row {row}: a stray quote makes one cell of the rows that follow. Remove it.")


def check_csv_name(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() in WORKBOOKS | PARQUET | JSON:
        raise InputError(f"The log is written as a CSV file, so it cannot be {path}. Give a name that ends in .csv.")


def _json(text: str, path: Path) -> Table:
    records = [
        {header_key(key): value for key, value in record.items()}
        for document in _json_documents(text, path)
        for record in _records(document, path)
    ]
    return from_frame(pd.DataFrame(records, dtype=object), str(path))


def _json_documents(text: str, path: Path) -> Iterator[Any]:
    """One document, or one on each line."""
    decoder, visible, end = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := visible.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from error
        yield document


def _records(document: Any, path: Path) -> list[dict[str, Any]]:
    if isinstance(document, list):
        return [record for each in document for record in _records(each, path)]
    if not isinstance(document, dict):
        raise InputError(f"{path} holds {document!r} where an event should be. It needs a list of objects.")
    inner = [key for key in ("trials", "data") if isinstance(document.get(key), list)]
    if inner and all(isinstance(each, dict) for each in document[inner[0]]):
        shared = {key: value for key, value in document.items() if key != inner[0]}
        return [shared | record for record in document[inner[0]]]
    return [document]

"""One file's tables, with their cells as saved. The index is the row's number as its reader would count it."""

import csv
import json
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
from python_calamine import CalamineError, CellError, SheetTypeEnum, load_workbook

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.files import read_text, reading
from hbelief.logs.cells import header_key
from hbelief.logs.formats.delimited import read_delimited
from hbelief.logs.formats.endings import JSON, PARQUET, WORKBOOKS
from hbelief.logs.formats.tables import HEADER_WITHIN, Table, from_frame, header_among, header_score, named, sections
from hbelief.logs.rules.columns import ColumnMap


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
        return read_delimited(text, path, mapping)
    except (CalamineError, pyarrow.ArrowException, csv.Error) as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{path} is damaged, or is not what its ending says: {error}") from error


def _worksheets(path: Path) -> dict[str, pd.DataFrame]:
    """pandas would read a cell with an error, such as #N/A, as empty."""

    def value_of(cell: object) -> object:
        if isinstance(cell, CellError):
            return cell.value
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    with path.open("rb") as file, load_workbook(file) as book:
        names = [tab.name for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        rows = [sheet.to_python(skip_empty_area=False, preserve_errors=True) for sheet in sheets]
    return {
        name: pd.DataFrame([list(map(value_of, row)) for row in own], dtype=object)
        for name, own in zip(names, rows, strict=True)
    }


def _workbook(path: Path, known: Set[str]) -> list[Table]:
    found = []
    for sheet, cells in _worksheets(path).items():
        if scores := [header_score(row, known) for row in cells.head(HEADER_WITHIN).to_numpy()]:
            top = header_among(cells.head(HEADER_WITHIN).to_numpy().tolist(), scores.index(max(scores)), known)
            body = cells.set_axis(cells.index + 1).iloc[top + 1 :]
            found.append((scores[top][0], sheet, body, list(cells.iloc[top])))
    if not found:
        raise InputError(f"{path} is empty.")
    # Sheets with fewer known names are notes or summaries.
    most = max(candidate[0] for candidate in found)
    logs = [candidate for candidate in found if candidate[0] == most or candidate[0] >= 4][: None if most else 1]
    return [
        Table(named(rows, own_header, str(path)), sheet if len(logs) > 1 else "")
        for _, sheet, body, header in logs
        for rows, own_header in sections(body, header, known)
    ]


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
        return [record for item in document for record in _records(item, path)]
    if not isinstance(document, dict):
        raise InputError(f"{path} holds {document!r} where an event should be. It needs a list of objects.")
    inner = [key for key in ("trials", "data") if isinstance(document.get(key), list)]
    if inner and all(isinstance(item, dict) for item in document[inner[0]]):
        shared = {key: value for key, value in document.items() if key != inner[0]}
        return [shared | record for record in document[inner[0]]]
    return [document]

"""Spreadsheets' own files."""

import re
import zipfile
from collections.abc import Set
from functools import partial, reduce
from itertools import chain
from pathlib import Path

import pandas as pd
from python_calamine import CellError, SheetTypeEnum, load_workbook

from hbelief._util.errors import InputError, listing
from hbelief.logs.cells import header_key
from hbelief.logs.formats.headers import HEADER_WITHIN, first_row_of_data, header_among, header_score, numbered_header
from hbelief.logs.formats.tables import Table, named, sections
from hbelief.logs.limits import Allowance, TooLargeError

_BYTES_A_CELL = 32
"""A sheet is held as a rectangle, in which an empty cell takes as much room as a full one."""
_CORNER = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>\s*<(?=[^/])')


def read_workbook(stored: Path, name: str, part: str, known: Set[str], allowance: Allowance) -> list[Table]:
    most_cells = allowance.left // _BYTES_A_CELL
    if zipfile.is_zipfile(stored):
        with zipfile.ZipFile(stored) as book:
            allowance.spend(max(0, sum(item.file_size for item in book.filelist) - stored.stat().st_size), name)
            for item in (item for item in book.namelist() if re.search(r"worksheets/[^/]+\.xml$", item)):
                _check_extent(*_extent_of(book, item, most_cells), most_cells, name)
    sheets = _worksheets(stored, most_cells, name)
    if part and not (chosen := {tab: cells for tab, cells in sheets.items() if header_key(tab) == header_key(part)}):
        raise InputError(f"{name} has no sheet {part!r}. It has {listing(sheets, 30)}.")
    found = []
    for sheet, cells in (chosen if part else sheets).items():
        head = cells.head(HEADER_WITHIN).to_numpy().tolist()
        if scores := [header_score(row, known) for row in head]:
            top, body = header_among(head, scores.index(max(scores)), known), cells.set_axis(cells.index + 1)
            if max(scores)[0] < 2 and (first := first_row_of_data(head, known)) is not None:
                body = body.iloc[first:, int((body.iloc[first:] != "").any().argmax()) :]
                found.append((0, sheet, body, numbered_header(body.shape[1])))
            else:
                found.append((scores[top][0], sheet, body.iloc[top + 1 :], head[top]))
    if not found:
        raise InputError(f"{name} is empty.")
    # Sheets with fewer known names are notes or summaries. With no such names, those like the first may be logs too.
    most, width = max(candidate[0] for candidate in found), len(found[0][3])
    logs = [candidate for candidate in found if candidate[0] == most or candidate[0] >= 4]
    logs = logs if most else [candidate for candidate in logs if len(candidate[3]) == width]
    return [
        Table(named(rows, own_header, name), sheet if len(logs) > 1 else "")
        for _, sheet, body, header in logs
        for rows, own_header in sections(body, header, known)
    ]


def _extent_of(book: zipfile.ZipFile, sheet: str, most_cells: int) -> tuple[int, int]:
    """Rows and columns. The corner that a sheet states also counts cells that are only formatted."""

    def number(letters: bytes) -> int:
        return reduce(lambda before, letter: 26 * before + letter - ord("A") + 1, letters, 0)

    with book.open(sheet) as stream:
        start = stream.read(4096)
        if (corner := _CORNER.search(start)) and int(corner[2]) * number(corner[1]) <= most_cells:
            return int(corner[2]), number(corner[1])
        n_rows, columns, text = 0, {b""}, start
        # Pieces overlap, so that every tag is whole in one of them.
        for more in chain([b""], iter(partial(stream.read, 2**20), b"")):
            found = _FILLED_CELL.findall(text := text[-len(start) :] + more)
            n_rows = max([n_rows, *(int(row) for _, row in found)])
            columns.update(letters for letters, _ in found)
    return n_rows, max(map(number, columns))


def _check_extent(n_rows: int, n_columns: int, most_cells: int, name: str) -> None:
    if n_rows * n_columns > most_cells:
        raise TooLargeError(
            f"{name} has cells as far as row {n_rows:,} and column {n_columns:,}, which is more than hbelief reads. "
            "Clear any stray cell that lies far from the table, or save the table as CSV."
        )


def _worksheets(path: Path, most_cells: int, name: str) -> dict[str, pd.DataFrame]:
    """pandas would read a cell with an error, such as #N/A, as empty."""

    def value_of(cell: object) -> object:
        if isinstance(cell, CellError):
            return cell.value
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    sheets = {}
    with path.open("rb") as file, load_workbook(file) as book:
        for tab in (tab.name for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet):
            sheet = book.get_sheet_by_name(tab, load_merged_cells=False)
            n_rows, n_columns = (last + 1 for last in sheet.end or (-1, -1))
            _check_extent(n_rows, n_columns, most_cells, name)
            most_cells -= n_rows * n_columns
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[tab] = pd.DataFrame([list(map(value_of, row)) for row in rows], dtype=object)
    return sheets

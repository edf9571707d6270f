"""Spreadsheets' own files."""

from collections.abc import Set
from pathlib import Path

import pandas as pd
from python_calamine import CellError, SheetTypeEnum, load_workbook

from hbelief._util.errors import InputError, listing
from hbelief.logs.cells import header_key
from hbelief.logs.formats.headers import HEADER_WITHIN, first_row_of_data, header_among, header_score, numbered_header
from hbelief.logs.formats.tables import Table, named, sections


def read_workbook(stored: Path, name: str, part: str, known: Set[str]) -> list[Table]:
    sheets = _worksheets(stored)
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

"""From a grid of cells to tables whose columns have names. The index is each row's number, as its reader counts."""

from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.cells import header_key

HEADER_WITHIN = 100
"""Rows in which to look for the header."""
HEADERS_ABOVE = "headers above"
"""A count that the rows of pasted files carry until their order has been checked."""


class Table(NamedTuple):
    cells: pd.DataFrame
    sheet: str = ""
    """Set where a workbook has several logs."""
    semicolons: bool = False
    """Where semicolons part the cells, a point may mark thousands."""


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    in_index = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(in_index) if in_index else frame
    return Table(named(frame.set_axis(range(1, len(frame) + 1)), list(frame.columns), name))


def named(grid: pd.DataFrame, header: Sequence[object], name: str) -> pd.DataFrame:
    keys = [header_key(heading) for heading in header]
    keep: dict[str, int] = {}
    for place, key in enumerate(keys):
        if key in keep and not np.array_equal(*(cells.text(grid.iloc[:, twin]) for twin in (place, keep[key]))):
            raise InputError(f"{name} has two different columns called {key!r}. Rename one of them.")
        if key:
            keep.setdefault(key, place)
    return grid.iloc[:, list(keep.values())].set_axis(list(keep), axis=1)


def header_score(row: Sequence[object], known: Set[str]) -> tuple[int, bool, int]:
    keys = {header_key(cell) for cell in row} - {""}
    return len(keys & known), len(keys) > 1, len(row)


def header_among(rows: Sequence[Sequence[object]], best: int, known: Set[str]) -> int:
    """The place of the first header. The best one may be a pasted file's, with trials above it."""
    n_known = header_score(rows[best], known)[0]
    for place, row in enumerate(rows[:best]):
        if header_score(row, known)[0] >= max(2, n_known - 2):
            below = [_keys(later) for later in rows[place + 1 : best]]
            if sum(len(keys) == len(_keys(row)) and any(map(str.isdigit, keys)) for keys in below) >= 2:
                return place
    return best


def sections(
    grid: pd.DataFrame, header: Sequence[object], known: Set[str]
) -> Iterator[tuple[pd.DataFrame, Sequence[object]]]:
    """Rows, and the header that they stand under. Files that were pasted together may each have their own."""
    headers = {-1: header} | _other_headers(grid, header, known)
    for start, end in pairwise([*headers, len(grid)]):
        if end > start + 1 or len(headers) == 1:
            yield grid.iloc[start + 1 : end], headers[start]


def _other_headers(grid: pd.DataFrame, header: Sequence[object], known: Set[str]) -> dict[int, Sequence[object]]:
    """By their place among the rows: those that differ from the header before."""
    # Any header has a name in its second place, though a column of row numbers may leave its first empty.
    if grid.shape[1] < 2 or pd.api.types.is_numeric_dtype(grid.iloc[:, 1]):
        return {}
    current = _keys(header)
    names, n_known = (set(current) | known) - {""}, len(set(current) & known)
    spellings = [*names, *(name.replace("_", " ") for name in names)]
    candidates = np.zeros(len(grid), dtype=bool)
    for place, key in enumerate(current):
        if key in known and not pd.api.types.is_numeric_dtype(grid.iloc[:, place]):
            column = cells.text(grid.iloc[:, place])
            candidates |= cells.rows_with(column, cells.distinct(column).str.lower().isin(spellings))
    if not candidates.any():
        return {}
    rows = grid[candidates].set_axis(np.flatnonzero(candidates))
    texts = [cells.text(rows.iloc[:, place]) for place in range(rows.shape[1])]
    wordy = np.all([np.isnan(cells.numbers(column)) for column in texts], axis=0)
    headers: dict[int, Sequence[object]] = {}
    for row in np.flatnonzero(wordy):
        keys = _keys([column[row] for column in texts])
        if keys != current and len(set(keys) & names) >= max(2, n_known - 1):
            headers[int(rows.index[row])] = current = keys
    return headers


def _keys(header: Sequence[object]) -> list[str]:
    keys = [header_key(heading) for heading in header]
    while keys and not keys[-1]:
        keys.pop()
    return keys

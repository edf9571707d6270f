"""From a grid of cells to tables whose columns have names. The index is each row's number, as its reader counts."""

from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.cells import header_key
from hbelief.logs.formats.headers import counted_columns, keys_of

HEADERS_ABOVE = "headers above"
"""A count that the rows of pasted files carry until their order has been checked."""


class Table(NamedTuple):
    cells: pd.DataFrame
    sheet: str = ""
    """Set where a workbook has several logs."""
    semicolons: bool = False
    """Where semicolons part the cells, a point may mark thousands."""
    remark: str = ""
    """What its reader has to say of how it was found."""
    has_axes: bool = False
    """Whether it was made from arrays, to which --axes applies."""


class Found(NamedTuple):
    path: PurePath | str
    """Of its file, or the name of a table in memory."""
    table: Table
    joined: tuple[PurePath | str, ...] = ()
    """The paths of all the files, if it was made of several."""

    @property
    def name(self) -> str:
        """As the user wrote it, for messages."""
        return f"{self.path}:{self.table.sheet}" if self.table.sheet else str(self.path)


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    in_index = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(in_index) if in_index else frame
    return Table(named(frame.set_axis(range(1, len(frame) + 1)), list(frame.columns), name))


def named(grid: pd.DataFrame, header: Sequence[object], name: str) -> pd.DataFrame:
    keys = [header_key(heading) for heading in header]
    if keys and not keys[0] and is_all_trials(keys[1:]):
        keys[0] = "subject"  # R writes row names under no heading.
    keep: dict[str, int] = {}
    for place, key in enumerate(keys):
        if key in keep and not np.array_equal(*(cells.text(grid.iloc[:, twin]) for twin in (place, keep[key]))):
            raise InputError(f"{name} has two different columns called {key!r}. Rename one of them.")
        if key:
            keep.setdefault(key, place)
    return grid.iloc[:, list(keep.values())].set_axis(list(keep), axis=1)


def is_all_trials(keys: Sequence[str]) -> bool:
    """Whether a header has nothing but numbered names, such as `choice_1` to `choice_95`."""
    return 0 < sum(map(len, counted_columns(keys, 3).values())) == len(keys_of(keys))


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
    current = keys_of(header)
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
        keys = keys_of([column[row] for column in texts])
        if keys != current and len(set(keys) & names) >= max(2, n_known - 1):
            headers[int(rows.index[row])] = current = keys
    return headers


def as_written(values: np.ndarray) -> np.ndarray:
    """In single precision, 0.1 would otherwise become 0.10000000149. Flags become 1 and 0."""
    values = values if values.dtype.isnative else values.astype(values.dtype.newbyteorder())
    if values.dtype == np.float32:
        distinct, places = np.unique(values, return_inverse=True)
        return np.asarray(distinct.astype(str).astype(np.float64)[places]).reshape(values.shape)
    return values.astype(np.int8) if values.dtype == bool else values


def without_padding(frame: pd.DataFrame, of_trials: Sequence[str], series: Integers) -> pd.DataFrame:
    """Empty places fill a matrix up where a subject had fewer trials. A single one is a missed last trial."""
    empty = pd.Series(bool(of_trials), index=range(len(frame)))
    for name in of_trials:
        empty &= cells.is_blank(cells.text(frame[name]))
    at_end = empty[::-1].groupby(series[::-1]).cummin()[::-1]
    return frame[~(at_end & (at_end.groupby(series).transform("sum") > 1)).to_numpy()]

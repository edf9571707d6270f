"""One table from a file's variables: the array with the choices, and every other that fits it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, listing
from hbelief.logs import cells
from hbelief.logs.column_names import ALIASES, STANDARD, is_likely
from hbelief.logs.formats.arrays.axes import COLUMNS, axes_of, with_axes
from hbelief.logs.formats.arrays.nested import Array, Node, arrays_in, only
from hbelief.logs.formats.arrays.variables import main_array, names_along
from hbelief.logs.formats.headers import HEADER_WITHIN, first_row_of_data, numbered_header
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Table, named, without_padding
from hbelief.logs.limits import Allowance, check_rows

_MOST_BESIDE = 32
"""Columns of a matrix that stands beside the trials' vectors."""
_OF_A_TRIAL = {*STANDARD, *ALIASES["choice"], *ALIASES["reward"], *ALIASES["trial"]} - {"subject", "block"}
"""A single value with such a name is what a loop left behind."""


class _Fitted(NamedTuple):
    array: Array
    ending: str
    """Of the name of one of a matrix's columns."""
    values: np.ndarray
    """They broadcast to the rows' shape."""


def table_of_arrays(tree: Node, name: str, part: str, request: Request) -> Table:
    charge = partial(Allowance().spend, name=name)
    everything = list(arrays_in(only(tree, part.split(".") if part else (), name), charge))
    main = main_array(everything, name, part, request.mapping.names_of("choice"))
    arrays = [array for array in everything if array.frame is None or array.frame == main.path[: len(array.frame)]]
    # A data frame may be wide, as any table may.
    is_table = main.frame is not None and main.values.ndim == 1 and len(request.axes) != 1
    request = request._replace(axes=()) if is_table else request
    _check_items(main, arrays, name, request)
    axes = axes_of(main, arrays, name, request)
    along_rows = [place for place, axis in enumerate(axes) if axis != COLUMNS]
    shape = tuple(main.values.shape[place] for place in along_rows)
    check_rows(math.prod(shape), name)
    # Trials go innermost, so that the rows are in time order.
    order = sorted(range(len(shape)), key=lambda place: axes[along_rows[place]] == "trial")

    def flat(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, shape).transpose(order).ravel()

    def column(values: np.ndarray) -> object:
        if not values.ndim:
            return cells.text(pd.Series([values.item()]))[np.zeros(math.prod(shape), dtype=np.int8)]
        return pd.Series(flat(values), dtype=None if values.dtype.kind in "fiu" else object)

    places = {along_rows[place]: flat(np.indices(shape, sparse=True)[place]) for place in order}
    *outer, trial = places.values()
    present, own = main.where_present, pd.DataFrame()
    if COLUMNS in axes:
        across = axes.index(COLUMNS)
        present, header = present.any(axis=across), names_along(main, across, arrays)
        own = pd.DataFrame({place: column(values) for place, values in enumerate(np.moveaxis(main.values, across, 0))})
        if not header and (header := _first_row(own, flat(present) & (trial == 0), name)):
            present = present & (np.indices(shape, sparse=True)[order[-1]] > 0)
        own = named(own, header or numbered_header(own.shape[1]), name)
    else:
        _check_lengths(main, arrays, request.mapping.known_names, name)
    fitted = [found for array in arrays if array is not main or own.empty for found in _fitted(array, main, shape)]
    Allowance().check(math.prod(shape) * sum(8 if found.values.ndim else 1 for found in fitted), name)
    others = {key: column(values) for key, values in _with_names(fitted, main, set(own), request).items()}
    kept = flat(present)
    frame = pd.DataFrame({**own, **others})[kept]
    if outer:
        series = np.ravel_multi_index([place[kept] for place in outer], [place.max() + 1 for place in outer])
        of_trials = frame.select_dtypes(exclude="category").groupby(series).nunique(dropna=False).max() > 1
        frame = with_axes(frame, {axis: place[kept] for axis, place in places.items()}, main, axes, name, request)
        frame = without_padding(frame, list(of_trials.index[of_trials]), series)
    elif main.frame is None:
        frame = _with_misses(frame, request.mapping.names_of("choice"))
    remarks = (
        _passed_over(everything, main, {found.array.path for found in fitted}, min(shape)),
        _empty_items(main, name),
    )
    remark = " ".join(filter(None, remarks))
    return Table(frame.set_axis(range(1, len(frame) + 1)), remark=remark, has_axes=not is_table)


def _with_misses(frame: pd.DataFrame, responses: Set[str]) -> pd.DataFrame:
    """An empty place among vectors is a missed trial, not an empty line. Two or more at the end are padding."""
    for key in (key for key in frame if key in responses):
        column = cells.text(frame[key])
        missed = np.asarray(column == "")
        at_end = np.minimum.accumulate(missed[::-1])[::-1]
        if (missed := missed & ~(at_end & (at_end.sum() > 1))).any():
            frame = frame.assign(**{key: np.where(missed, "NaN", np.asarray(column, dtype=object))})
    return frame


def _check_items(main: Array, arrays: Sequence[Array], name: str, request: Request) -> None:
    """The items of a list should have their choices alike."""
    if not main.n_listed or main.present is None or not main.is_named(request.mapping.names_of("choice")):
        return
    counts = main.present.reshape(len(main.present), -1).sum(axis=1)
    if np.median(counts) <= 1 < counts.max() and (counts == 1).sum() > 4:
        raise InputError(
            f"{name}: item {counts.argmax() + 1} of {main.name!r} has {counts.max()} values, where most have one, as "
            "when several keys were pressed on a trial. Keep only the one that counted."
        )
    for other in (array for array in arrays if array.n_listed == main.n_listed and array.path[:1] == main.path[:1]):
        is_alike = other.values.ndim == main.values.ndim and len(other.values) == len(counts)
        if is_alike and (is_likely("choice", other.key) or is_likely("reward", other.key)):
            lost = (counts == 0) & other.where_present.reshape(len(counts), -1).any(axis=1)
            if lost.any():
                raise InputError(
                    f"{name}: item {lost.argmax() + 1} has {other.name!r} but no {main.name!r}, so its trials would be "
                    "lost. Give every item the same fields."
                )


def _fitted(array: Array, main: Array, shape: tuple[int, ...]) -> Iterator[_Fitted]:
    """The columns that an array gives to rows of this shape, if any."""
    own, values = array.values.shape, array.values
    if not own:
        if not pd.isna(values.item()) and array.key not in _OF_A_TRIAL:
            yield _Fitted(array, "", values)
    elif own == shape:
        yield _Fitted(array, "", values)
    elif own[:-1] == shape and own[-1] <= _MOST_BESIDE:
        yield from (_Fitted(array, f"_{place + 1}", values[..., place]) for place in range(own[-1]))
    elif own == shape[: len(own)] and array.n_listed == len(own) <= main.n_listed:
        yield _Fitted(array, "", values.reshape(own + (1,) * (len(shape) - len(own))))
    elif len(own) == 1 and main.values.shape.count(own[0]) == shape.count(own[0]) == 1:
        yield _Fitted(array, "", values.reshape([length if length == own[0] else 1 for length in shape]))


def _with_names(fitted: list[_Fitted], main: Array, taken: Set[str], request: Request) -> dict[str, np.ndarray]:
    """Of namesakes, the one that has most axes or lies beside the choices keeps its name. Others take their paths."""

    def claim(found: _Fitted) -> tuple[int, bool, str]:
        array = found.array
        return -array.values.ndim, array.path[:-1] != main.path[:-1], array.key + found.ending

    claims, columns = Counter(map(claim, fitted)), dict[str, np.ndarray]()
    for found in sorted(fitted, key=lambda found: claim(found)[:2]):
        short, full = found.array.key + found.ending, cells.header_key(found.array.name) + found.ending
        is_free = claims[claim(found)] == 1 and short not in columns and short not in taken
        key = (short if is_free and full not in request.mapping.source_names else full) or numbered_header(1)[0]
        if key not in taken:
            columns.setdefault(key, found.values)
    return columns


def _first_row(frame: pd.DataFrame, first: Flags, name: str) -> list[str] | None:
    """A cell array may have its header there."""
    head = frame.head(HEADER_WITHIN).astype(object).fillna("").to_numpy().tolist()
    if not all(isinstance(cell, str) and cell for cell in head[0]) or first_row_of_data(head) is not None:
        return None
    if (frame[first] != head[0]).any(axis=None):
        raise InputError(f"{name} has cell arrays with different headers. Give them all the same columns.")
    return list(head[0])


def _check_lengths(main: Array, arrays: Sequence[Array], known: Set[str], name: str) -> None:
    """A vector that is shorter than the choices may have lost any of its places."""
    for other in (array for array in arrays if array.is_named(known) and array.values.ndim == main.values.ndim):
        if other.values.shape == main.values.shape:
            differs = np.argwhere(main.where_present != other.where_present)
            where = f" in item {differs[0, 0] + 1}" if len(differs) else None
        else:
            where = (
                f", as {main} and {other}" if other.path[:-1] == main.path[:-1] and other.key in _OF_A_TRIAL else None
            )
        if where:
            raise InputError(
                f"{name}: {main.name!r} and {other.name!r} differ in size{where}, so their trials cannot be matched. "
                "Give each a place for every trial, with NaN where there is no value."
            )


def _passed_over(arrays: Sequence[Array], main: Array, taken: Set[tuple[str, ...]], fewest: int) -> str:
    large = (array for array in arrays if array.values.ndim and array.values.size >= fewest and not array.is_text)
    others = [str(array) for array in large if array is not main and array.path not in taken]
    return f"Read {main}, and passed over {listing(others, 6)}. To read another, write FILE:VARIABLE." * bool(others)


def _empty_items(main: Array, name: str) -> str:
    """Such as the cell of a subject who never came."""
    if main.present is None or not main.n_listed:
        return ""
    labels = main.labels[0] or range(1, len(main.present) + 1)
    empty = [str(labels[int(place)]) for place in np.flatnonzero(~main.present.reshape(len(labels), -1).any(axis=1))]
    return f"{name}: {main.name!r} has no trials in item {listing(empty)}, which is left out." * bool(empty)

"""Response times in seconds, from a column in seconds or in milliseconds."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.inputs import Columns, Input
from hbelief.logs.refusal import column_option

_PER_SECOND = {"s": 1.0, "ms": 1000.0}
_USUAL_MEDIANS = {"s": (0.05, 20.0), "ms": (100.0, 20_000.0)}
_FEWEST_TO_JUDGE = 5
_STEADY_WITHIN = 1.05
_ALIKE_WITHIN = 5.0
"""A block is in the other unit if its median, read so, is within this factor of the log's."""
_LIKELY_NAME = re.compile(r"(.*[._])?(rt|latency|(response|reaction|resp|decision)_?times?)([._].*)?")


class Times(NamedTuple):
    seconds: Floats
    """(trial,), with NaN where there is none. A code such as 0 or -1 is none."""
    notes: list[str]


def time_name(choice: str) -> str:
    """The usual column for the times of a stage's choices: `rt2` for `choice2`."""
    return choice.replace("choice", "rt") if "choice" in choice else f"rt_{choice}"


def time_columns(choice: str, present: Collection[str]) -> list[str]:
    """A name that gives the unit comes first, since it answers a question about another."""
    stems = ["rt", "rt1"] if choice == "choice" else [time_name(choice)]
    names = [f"{stem}{ending}" for stem in stems for ending in ("_s", "_ms", "")]
    return [name for name in names if name in present]


@lru_cache(maxsize=8)
def lack_of_sides(columns: Columns) -> str:
    """Why they are not known, if they are not. Kept, since each subject's own likelihood asks again."""
    try:
        columns.read(Input("first"))
    except InputError as error:
        return str(error)
    return ""


@lru_cache(maxsize=8)
def times_in(columns: Columns, choice: str) -> Times:
    """Of the choices in that column. Only a later stage may have none."""
    if not (present := time_columns(choice, columns.table)):
        if choice != "choice":
            note = f"The log has no column {time_name(choice)!r}, so {choice!r} is scored without times."
            return Times(np.full(len(columns.rows), np.nan), [note])
        likely = next(filter(_LIKELY_NAME.fullmatch, columns.table), "COLUMN")
        raise InputError(
            f"The learner scores response times, but the log has no column 'rt'. Name it with --column rt={likely}, or "
            "use a learner that scores choices alone."
        )
    name = next((own for own in present if own in columns.rules), present[0])
    written, labels = columns.numbers(name), columns.labels(choice)
    chose = labels != ""
    if "forced" in columns.table:
        chose &= ~columns.table["forced"].to_numpy(bool)[columns.rows]
    timed = chose & (written > 0) & np.isfinite(written)
    waited_out = _always_at_one_time(written[timed], labels[timed])
    timed &= ~np.isin(labels, waited_out)
    blocks = columns.table.filter(["subject", "block"]).take(columns.rows[timed]).reset_index(drop=True)
    by_block = pd.Series(written[timed]).groupby([blocks[key] for key in blocks], observed=True)
    in_time = pd.Series(written[timed]).take(np.argsort(columns.rows[timed]))
    steps = in_time.groupby([blocks[key] for key in blocks], observed=True).diff().dropna().to_numpy()
    _check_are_times(columns, name, written[chose], steps)
    median = float(np.quantile(written[timed], 0.5, method="lower"))
    unit = _unit_of(name, columns.rules.get(name, name), median)
    notes = [f"Read `{name}` as milliseconds. Times are reported in seconds."] * (unit == "ms")
    if name not in columns.rules and len(present) > 1:
        notes.append(
            f"The times are those of `{name}`, and not of {listing(present[1:])}. To change that, pass "
            f"{column_option(present[1], present[1])}."
        )

    (other,) = _PER_SECOND.keys() - {unit}
    ratio = by_block.transform("median").to_numpy() / _PER_SECOND[other] / (median / _PER_SECOND[unit])
    strays = (abs(np.log(ratio)) < np.log(_ALIKE_WITHIN)) & (by_block.transform("size").to_numpy() >= _FEWEST_TO_JUDGE)
    if strays.any():
        whose = listing(pd.unique(blocks["subject"][strays]), 4)
        notes.append(
            f"Some blocks of subject {whose} have `{name}` in {'milli' * (other == 'ms')}seconds, unlike the rest of "
            "the log, and were read so."
        )
    if waited_out:
        notes.append(
            f"Choices of {listing(waited_out)} all have about the same `{name}`, as when a deadline passes. They are "
            "scored without a time."
        )
    if untimed := int((chose & ~timed & ~np.isin(labels, waited_out)).sum()):
        notes.append(
            f"`{name}` is empty, no number, or 0 or less for {counted(untimed, 'choice')}, scored without a time."
        )
    seconds = np.full(len(written), np.nan)
    # Rounded, so that either unit gives the very same numbers.
    seconds[timed] = np.round(written[timed] / np.where(strays, _PER_SECOND[other], _PER_SECOND[unit]), 12)
    return Times(seconds, notes)


def _always_at_one_time(written: Floats, labels: np.ndarray) -> list[str]:
    """The options, such as not to go, whose times hardly vary while another's do."""
    by_option = pd.Series(written).groupby(labels)
    is_steady = by_option.quantile(0.9) < _STEADY_WITHIN * by_option.quantile(0.1)
    enough = by_option.size() >= 4 * _FEWEST_TO_JUDGE
    return is_steady.index[is_steady & enough].tolist() if (enough & ~is_steady).any() else []


def _check_are_times(columns: Columns, name: str, written: Floats, steps: Floats) -> None:
    """`steps` lead from each time to the next of its block."""
    about = f"The learner scores response times, but the column {name!r}"
    positive, negative = written[written > 0], written[written < 0]
    if len(np.unique(negative)) > max(_FEWEST_TO_JUDGE, 0.05 * len(np.unique(positive))):
        raise InputError(
            f"{about} has {counted(len(negative), 'negative time')}, too varied to be codes. If their sign gives the "
            "choice, as in HDDM, remove it. If they are no times, empty them."
        )
    if len(np.unique(positive)) < min(_FEWEST_TO_JUDGE, len(written)):
        held = listing(cells.in_use(cells.text(columns.table[name])).categories, 4)
        raise InputError(f"{about} holds no such times, only {held}. Name the right one with --column {name}=COLUMN.")
    if len(steps) >= 10 * _FEWEST_TO_JUDGE and (steps > 0).mean() > 0.9:
        raise InputError(f"{about} rises from trial to trial, like a clock. Give each response's time from its onset.")


def _unit_of(name: str, source: str, median: float) -> str:
    declared = name.rpartition("_")[2]
    if declared in _PER_SECOND:
        return declared
    for unit, (low, high) in _USUAL_MEDIANS.items():
        if low <= median <= high:
            return unit
    raise InputError(
        f"Is {name!r} in seconds or in milliseconds? Its median is {median:g}, which is usual for neither. Say which "
        f"with {column_option(f'{name}_s', source)} or {column_option(f'{name}_ms', source)}, and convert any other "
        "unit first."
    )

"""Columns that tell the time, and whether the order given to a log's trials goes against one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.column_names import PER_OPTION, STANDARD
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import lane_codes
from hbelief.logs.sheet import Sheet
from hbelief.logs.suggestions import column_option

_COUNTER = r"rounds?(_?(n|nr|no|num|number|idx|index))?|.*this(trial)?n|iter(ation)?|step"
_TIME = r"(?!.*(reaction|resp|decision|choice)).*(time|onset|started|clock|\.t$).*"
_COUNTDOWN = r".*(left|remain|to_?go|countdown).*"
_EPOCH = 1e9
"""Seconds since 1970 have been more than this since 2001."""


class _Clock(NamedTuple):
    name: str
    times: Floats
    certain: bool
    """Whether it can hardly be anything else, such as the number of a shuffled stimulus."""


class _Trials:
    """The first trials of a log that have a choice, in lane order."""

    def __init__(self, table: pd.DataFrame) -> None:
        some = table.head(ROWS_TO_JUDGE_BY)
        self.rows = np.flatnonzero(some["choice"] != "")
        self.rows = self.rows[np.argsort(lane_codes(some)[self.rows], kind="stable")]
        self.table = some.take(self.rows)
        self.lane, self.choice = lane_codes(self.table), self.table["choice"].array.codes
        self.same_lane = np.diff(self.lane) == 0
        ranks = self.table["reward"].rank()
        # An option's mean is taken out, since good options are repeated in either direction of time.
        self.surprise = (ranks - ranks.groupby([self.lane, self.choice]).transform("mean")).fillna(0).to_numpy()

    def learning(self, times: Floats | Integers) -> float:
        """A z-score: in this order, is a choice repeated more after a better outcome?"""
        order = np.lexsort((times, self.lane))
        stays = (np.diff(self.choice[order]) == 0)[self.same_lane]
        effect = (stays - stays.mean()) * self.surprise[order][:-1][self.same_lane]
        return float(effect.sum() / max(np.sqrt((effect**2).sum()), 1e-9))

    def are_distinct(self, *keys: Floats) -> bool:
        return not pd.DataFrame(dict(enumerate([self.lane, *keys]))).duplicated().any()


def check_rows_are_in_order(table: pd.DataFrame, sheet: Sheet) -> None:
    """For a log without trial numbers, whose rows are taken to be in time order."""
    trials = _Trials(table)
    if trials.same_lane.sum() < 3:
        return
    in_row_order, found = trials.learning(trials.rows), []
    for clock in _clocks(trials):
        steps = np.diff(clock.times)[trials.same_lane]
        if not (steps < 0).any():
            continue
        sources, times = _with_outer_loop(clock, trials)
        newest_first = (steps < 0).mean() > 0.85 and len(steps) >= 8 and not re.fullmatch(_COUNTDOWN, clock.name)
        is_an_order = trials.are_distinct(times)
        contradicted = clock.certain and is_an_order and sources == clock.name
        looks_disordered = newest_first or contradicted or _is_sorted_as_text(clock.times, trials.same_lane)
        # The choices can clear rows that look out of order, and convict rows that do not.
        learning = trials.learning(-trials.rows if newest_first and not is_an_order else times)
        if (looks_disordered and learning > in_row_order - 2) or (is_an_order and learning > max(4, in_row_order + 3)):
            found.append((round(learning, 6), clock.certain, bool((clock.times % 1 == 0).all()), sources, clock))
    if found:
        *_, sources, clock = max(found, key=lambda candidate: candidate[:3])
        row = trials.rows[1:][trials.same_lane & (np.diff(clock.times) < 0)].min()
        raise InputError(
            f"{sheet.place(row)}: {clock.name!r} is less than on the trial before, and there is no `trial` column, so "
            f"the rows may be out of order. If it gives the order of the trials, pass "
            f"{column_option('trial', sources)}. If the rows do, pass --column trial=none."
        )


def check_numbers_give_the_order(table: pd.DataFrame, sheet: Sheet) -> None:
    """For a log whose `trial` column reorders its rows, and may be the number of a shuffled stimulus."""
    rows = sheet.row[:ROWS_TO_JUDGE_BY]
    if (np.diff(rows) < 0).sum() < 0.2 * len(rows):
        return
    trials = _Trials(table)
    if trials.same_lane.any() and trials.learning(_in_files(sheet)[trials.rows]) > max(
        4, trials.learning(trials.rows) + 3
    ):
        name = sheet.saved_as.get("trial", "trial")
        raise InputError(
            f"{sheet.name}: choices follow the outcomes in the order of the rows, but not in that of {name!r}. If the "
            f"rows are in time order, pass --column trial=none. If the numbers are, pass "
            f"{column_option('trial', name)}."
        )


def _in_files(sheet: Sheet) -> Integers:
    return sheet.file.codes.astype(np.int64) * (int(sheet.row.max()) + 1) + sheet.row


def trials_run_on(table: pd.DataFrame) -> bool:
    """Whether each subject's trials are numbered straight through their blocks."""
    some = table.head(ROWS_TO_JUDGE_BY)
    return "trial" in some and not some[some["choice"] != ""].duplicated(["subject", "trial"]).any()


def order_across_blocks(table: pd.DataFrame, sheet: Sheet) -> Integers:
    """Numbers that put the first rows of each subject in time order."""
    some = table.head(ROWS_TO_JUDGE_BY)
    if trials_run_on(some):
        return np.unique(some["trial"], return_inverse=True)[1]
    if "trial" in some and not np.isnan(cells.numbers(some["block"].array)).any():
        return np.arange(len(some))
    starts = pd.Series(_in_files(sheet)[: len(some)]).groupby([some["subject"].array.codes, some["block"].array.codes])
    return starts.transform("min").to_numpy()


def _clocks(trials: _Trials) -> Iterator[_Clock]:
    """Columns that change on nearly every trial, and hold dates, times or closely spaced whole numbers."""
    for name, column in trials.table.items():
        if name in STANDARD or name.startswith(PER_OPTION):
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            times = next(iter(cells.moments(cells.in_use(column.array))), np.full(len(column), np.nan))
        else:
            times = column.to_numpy(float)
        if np.isnan(times).any() or (np.diff(times)[trials.same_lane] == 0).mean() > 0.75 or len(pd.unique(times)) < 4:
            continue
        by_lane = pd.Series(times).groupby(trials.lane)
        counts = (times % 1 == 0).all() and ((by_lane.max() - by_lane.min()) / by_lane.size()).median() <= 40
        dated = bool(times.min() > _EPOCH and times.max() < 1.01 * times.min())
        if _is_running_total(times, trials):
            continue
        if dated or counts or re.fullmatch(_TIME, name) or isinstance(column.dtype, pd.CategoricalDtype):
            yield _Clock(name, times, dated or bool(counts and re.fullmatch(_COUNTER, name)))


def _is_running_total(values: Floats, trials: _Trials) -> bool:
    """Of the outcomes in row order: it falls on every trial of a task with only losses."""
    steps, outcomes = np.abs(np.diff(values))[trials.same_lane], np.abs(trials.table["reward"].to_numpy())
    added = (paid[trials.same_lane] for paid in (outcomes[1:], outcomes[:-1]))
    return bool(steps.std() > 0) and any(np.isclose(steps, paid).mean() > 0.9 for paid in added)


def _with_outer_loop(clock: _Clock, trials: _Trials) -> tuple[str, Floats]:
    """A counter that starts again needs the column that counts its rounds. Gives the rule's columns, and the order."""
    if not trials.are_distinct(clock.times):
        for name, column in trials.table.select_dtypes(float).items():
            outer = column.to_numpy()
            steady = name not in STANDARD and (np.diff(outer)[trials.same_lane] == 0).mean() > 0.75
            if (steady or re.search("block|session|run|rep", name)) and trials.are_distinct(outer, clock.times):
                return f"{name},{clock.name}", np.lexsort((clock.times, outer)).argsort().astype(float)
    return clock.name, clock.times


def _is_sorted_as_text(times: Floats, same_lane: Flags) -> bool:
    """As in 1, 10, 11, 2, or the other way round."""
    texts = cells.text(pd.Series(times))
    steps = np.diff(texts.categories.argsort().argsort()[texts.codes])[same_lane]
    by_number = np.diff(times)[same_lane]
    return bool((steps != 0).sum() >= 8 and ((steps >= 0).all() or (steps <= 0).all()) and by_number.max() > 0)

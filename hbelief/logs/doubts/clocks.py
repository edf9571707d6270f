"""Columns that tell the time, and whether the order given to a log's trials goes against one."""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.column_names import PER_OPTION, STANDARD
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import lane_codes
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.sheet import Sheet

_COUNTER = r"rounds?(_?(n|nr|no|num|number|idx|index))?|.*this(trial)?n|iter(ation)?|step"
_TIME = r"(?!.*(reaction|resp|decision|choice)).*(time|onset|started|clock|\.t$).*"
_COUNTDOWN = r".*(left|remain|to_?go|countdown|budget).*"
_EPOCH = 1e9
"""Seconds since 1970 have been more than this since 2001."""
_FEWEST_STEPS = 8
"""Fewer may all go one way by chance."""


class _Trials(NamedTuple):
    """The first trials of a log that have a choice, in lane order."""

    rows: Integers
    lane: Integers
    choice: Integers
    reward: Floats
    surprise: Floats

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        some = table.head(ROWS_TO_JUDGE_BY)
        lane, rows = np.unique(lane_codes(some), return_inverse=True)[1], np.flatnonzero(some["choice"] != "")
        rows = rows[np.argsort(lane[rows], kind="stable")]
        choice, reward = some["choice"].array.codes[rows], some["reward"].take(rows)
        ranks = reward.rank()
        # An option's mean is taken out, since good options are repeated in either direction of time.
        surprise = (ranks - ranks.groupby([lane[rows], choice]).transform("mean")).fillna(0)
        return cls(rows, lane[rows], choice, reward.to_numpy(), surprise.to_numpy())

    def among(self, kept: Flags) -> "_Trials":
        return _Trials._make(values[kept] for values in self)

    def steps(self, values: Floats | Integers) -> Floats:
        """The change since the lane's trial before, or NaN on its first."""
        return np.where(np.diff(self.lane, prepend=-1) == 0, np.diff(values, prepend=np.nan), np.nan)

    def in_lane(self, marked: Flags) -> Floats:
        """For each trial, how many of its lane's are marked."""
        return np.bincount(self.lane, marked)[self.lane]

    def learning(self, times: Floats | Integers) -> float:
        """A z-score: in this order, is a choice repeated more after a better outcome?"""
        order, same_lane = np.lexsort((times, self.lane)), np.diff(self.lane) == 0
        stays = (np.diff(self.choice[order]) == 0)[same_lane]
        effect = (stays - stays.sum() / max(len(stays), 1)) * self.surprise[order][:-1][same_lane]
        return float(effect.sum() / max(np.sqrt((effect**2).sum()), 1e-9))

    def are_distinct(self, *keys: Floats) -> bool:
        return not pd.DataFrame(dict(enumerate([self.lane, *keys]))).duplicated().any()


class _Objection(NamedTuple):
    """A column's case against the rows' order. The greatest makes the best advice."""

    gives_an_order: bool
    learning: float
    certain: bool
    whole: bool
    row: int
    name: str
    rule: str


def check_rows_are_in_order(table: pd.DataFrame, sheet: Sheet) -> None:
    """For a log without trial numbers, whose rows are taken to be in time order."""
    trials, some = _Trials.of(table), table.head(ROWS_TO_JUDGE_BY)
    if len(trials.rows) < 4:
        return
    own = (name for name in some if name not in STANDARD and not name.startswith(PER_OPTION))
    if objections := [found for name in own if (found := _objection(name, some, trials))]:
        best = max(objections)
        blank = cells.is_blank(cells.text(some[best.name]))[trials.rows].any()
        fix = f"{'fill its empty cells and ' * bool(blank)}pass {column_option('trial', best.rule)}"
        raise Refusal(
            f"{sheet.place(best.row)}: {best.name!r} is less than on the trial before, and there is no `trial` column, "
            "so the rows may be out of order. If it gives the order of the trials, "
            f"{fix if best.gives_an_order else 'save the rows oldest first, since its values repeat'}. "
            "If the rows do, pass --column trial=none.",
            by_rules(trial=best.rule) if best.gives_an_order and not blank else None,
        )
    # A learner that errs only at first has sorted outcomes too, but then each option always pays the same.
    by_chance = min((trials.surprise > 0).sum(), (trials.surprise < 0).sum(), (trials.steps(trials.choice) > 0).sum())
    if by_chance >= _FEWEST_STEPS and (trials.surprise != 0).mean() > 0.75 and _are_grouped_by(trials.reward, trials):
        raise InputError(
            f"{sheet.name}: the outcomes come in order of size, and there is no `trial` column, so the rows may have "
            "been sorted. If so, save them in time order. If not, pass --column trial=none."
        )


def _objection(name: str, table: pd.DataFrame, trials: _Trials) -> _Objection | None:
    rule, times = _as_times(name, table[name].take(trials.rows), trials)
    if (filled := ~np.isnan(times)).mean() < 0.5 or np.array_equal(times, trials.reward, equal_nan=True):
        return None
    trials, times = trials.among(filled), times[filled]
    steps = trials.steps(times)
    falls, rises = steps < 0, steps > 0
    if not falls.any() or _is_running_total(steps, trials):
        return None
    n_falls, n_rises = trials.in_lane(falls), trials.in_lane(rises)
    # One fall in seven, or one rise, is allowed for a counter that starts again.
    backward, forward = n_falls > 6 * n_rises, n_rises >= 6 * n_falls
    whole, by_lane = bool((times % 1 == 0).all()), pd.Series(times).groupby(trials.lane)
    counts = whole and ((by_lane.max() - by_lane.min()) / by_lane.size()).median() <= 40
    dated = bool(times.min() > _EPOCH and times.max() < 1.01 * times.min())
    moves = (steps == 0).sum() <= 3 * (falls | rises).sum() and len(pd.unique(times)) >= 4
    newest_first = backward.any() and (backward | forward).mean() > 0.85
    by_outcome, by_choice = (
        not (falls & (trials.steps(key) == 0)).any() and _are_grouped_by(key, trials)
        for key in (trials.reward, trials.choice)
    )
    regrouped = (by_outcome or by_choice) and (rises.sum() > 0.75 * len(times))
    timelike = counts or re.fullmatch(_TIME, name) or table[name].dtype != float
    if not (dated or newest_first or regrouped or (moves and timelike)):
        return None

    rule, order = _with_outer_loop(rule, times, table, trials)
    is_an_order, counter = trials.are_distinct(order), counts and "," not in rule and trials.are_distinct(times)
    certain = dated or bool(counter and (re.fullmatch(_COUNTER, name) or (n_falls == 0).mean() > 0.5))
    # A probability or a rate of exploration may only ever fall too, but by less than a clock does.
    runs_down = newest_first and moves and falls[backward].sum() >= _FEWEST_STEPS and np.median(steps[falls]) < -0.2
    suspect = (runs_down and not re.fullmatch(_COUNTDOWN, name)) or regrouped or _is_sorted_as_text(times, trials)

    # The choices can clear lanes that look out of order, and convict lanes that do not.
    doubted = backward if newest_first else n_falls > 0
    lanes = trials.among(doubted)
    learning = lanes.learning(-lanes.rows if newest_first and not is_an_order else order[doubted])
    # Rows that were sorted by outcome feign learning.
    as_saved = -np.inf if _are_grouped_by(lanes.reward, lanes) and not certain else lanes.learning(lanes.rows)
    if (
        (certain and (learning > as_saved - 2 or newest_first or regrouped))
        or (suspect and learning > max(as_saved - 2, min(0.1 * len(lanes.rows) ** 0.5 - 2, 3)))
        or ((is_an_order or newest_first) and learning > max(4, as_saved + 3))
    ):
        row = int(trials.rows[falls & doubted].min())
        return _Objection(is_an_order, round(learning, 6), certain, whole, row, name, rule)
    return None


def check_numbers_give_the_order(table: pd.DataFrame, sheet: Sheet) -> None:
    """For a log whose `trial` column reorders its rows, and may be the number of a shuffled stimulus."""
    rows = sheet.row[:ROWS_TO_JUDGE_BY]
    if (np.diff(rows) < 0).sum() < 0.2 * len(rows):
        return
    trials = _Trials.of(table)
    if trials.learning(sheet.saved_order[trials.rows]) > max(4, trials.learning(trials.rows) + 3):
        name = sheet.saved_as.get("trial", "trial")
        raise Refusal(
            f"{sheet.name}: choices follow the outcomes in the order of the rows, but not in that of {name!r}. If the "
            f"rows are in time order, pass --column trial=none. If the numbers are, pass "
            f"{column_option('trial', name)}.",
            by_rules(trial="none"),
        )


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
    starts = pd.Series(sheet.saved_order[: len(some)]).groupby([some["subject"].array.codes, some["block"].array.codes])
    return starts.transform("min").to_numpy()


def _as_times(name: str, column: pd.Series, trials: _Trials) -> tuple[str, Floats]:
    """The rule that reads a column as numbers, dates or labels such as T1, and what it gives. NaN where it cannot."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return name, column.to_numpy(float)
    labels = cells.in_use(column.array)
    if readings := cells.moments(labels):
        return name, min(readings, key=lambda times: (trials.steps(times) < 0).sum())
    texts = cells.distinct(labels)
    if texts[texts != ""].str.replace("[0-9]+", "0", n=1, regex=True).nunique() > 1:
        return name, cells.numbers(labels)
    return rf"{name}~(\d+)", texts.str.extract("([0-9]+)")[0].astype(float).to_numpy()[labels.codes]


def _is_running_total(steps: Floats, trials: _Trials) -> bool:
    """Of the outcomes in row order: it falls on every trial of a task with only losses."""
    within, outcomes = ~np.isnan(steps), np.abs(trials.reward)
    sizes, added = np.abs(steps[within]), (outcomes[within], np.roll(outcomes, 1)[within])
    return bool(sizes.std() > 0) and any(np.isclose(sizes, paid).mean() > 0.9 for paid in added)


def _are_grouped_by(key: Floats | Integers, trials: _Trials) -> bool:
    """Whether every lane is sorted by something that has a few values."""
    steps = trials.steps(key)
    return (steps > 0).any() != (steps < 0).any() and (steps == 0).sum() > 4 * (np.abs(steps) > 0).sum()


def _with_outer_loop(rule: str, times: Floats, table: pd.DataFrame, trials: _Trials) -> tuple[str, Floats]:
    """A counter that starts again needs the column that counts its rounds. Gives the rule, and the order."""
    if rule in table and not trials.are_distinct(times):
        for name, column in table.select_dtypes(float).items():
            outer = column.to_numpy()[trials.rows]
            steady = name not in STANDARD and (np.abs(trials.steps(outer)) > 0).mean() < 0.25
            if (steady or re.search("block|session|run|rep", name)) and trials.are_distinct(outer, times):
                return f"{name},{rule}", np.lexsort((times, outer)).argsort().astype(float)
    return rule, times


def _is_sorted_as_text(times: Floats, trials: _Trials) -> bool:
    """As in 1, 10, 11, 2, or the other way round."""
    texts = cells.text(pd.Series(times))
    steps = trials.steps(texts.categories.argsort().argsort()[texts.codes])
    fewer, more = sorted([(steps > 0).sum(), (steps < 0).sum()])
    return bool(fewer == 0 and more >= _FEWEST_STEPS and (steps * trials.steps(times) < 0).any())

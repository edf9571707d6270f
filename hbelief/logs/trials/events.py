"""Which rows of a lab's file are trials, and which are instructions, breaks and loop ends."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import STANDARD
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.refusal import Refusal
from hbelief.logs.rules.expressions import both, in_expression, where_option
from hbelief.logs.sheet import Sheet

_SCREEN_NAMES = ("task", "stimulus")
"""Where jsPsych's event lists say which screen was shown."""
_MOST_SCREENS_IN_A_ROW = 5
_PLUGIN = r".+-(keyboard|button|slider)-response|(survey|categorize)-.+|instructions|preload|fullscreen|call-function"


def only_trials(sheet: Sheet, skipped: dict[str, int]) -> Sheet:
    """Drop instruction screens, loop ends and other events: rows with no outcome and no place among trials."""
    no_choice, no_reward = cells.is_blank(sheet["choice"]), cells.is_blank(sheet["reward"])
    other = no_choice & np.asarray(sheet["subject"] == "")
    if "trial" in sheet and no_choice.any():
        other |= no_choice & np.isnan(cells.numbers(sheet["trial"]))
    elif "trial" not in sheet and no_choice.any():
        if places := [name for name in ("block", "context") if name in sheet]:
            other |= no_choice & no_reward & np.all([cells.is_blank(sheet[name]) for name in places], axis=0)
        other |= _outside_the_loop(sheet, no_choice, no_reward)
    if "trial_type" in sheet:
        # jsPsych logs a response on every screen. A kind of event that never shows an outcome is no trial,
        # unless it is numbered as one. Without numbers, `check_events_are_trials` asks about those with responses.
        kind, choice = sheet["trial_type"].codes, sheet["choice"].codes
        like_a_trial = ~cells.is_blank(sheet["trial"]) if "trial" in sheet else np.isin(choice, choice[~no_reward])
        other |= ~np.isin(kind, kind[~no_reward | (like_a_trial & ~no_choice)])
        if "trial" in sheet:
            other[~other] = _in_short_runs((no_reward & ~like_a_trial)[~other])
        elif is_from_jspsych(sheet):
            other |= no_choice & no_reward & _other_screens(sheet, ~other & ~no_choice)
    skipped["not a trial (instructions, loop ends, other events)"] = int(other.sum())
    return sheet.take(~other)


def is_from_jspsych(sheet: Sheet) -> bool:
    """A lab's own table may have a `trial_type` too."""
    return "trial_type" in sheet and (
        {"trial_index", "time_elapsed"} <= set(_own_columns(sheet))
        or bool(cells.distinct(sheet["trial_type"]).str.fullmatch(_PLUGIN).any())
    )


def _filled(sheet: Sheet, name: str) -> Flags:
    return ~np.isnan(sheet.measured[name]) if name in sheet.measured else ~cells.is_blank(sheet[name], cells.BLANKS)


def _own_columns(sheet: Sheet) -> list[str]:
    return [name for name in (*sheet.columns, *sheet.measured) if name not in STANDARD and name not in sheet.from_path]


def _outside_the_loop(sheet: Sheet, no_choice: Flags, no_reward: Flags) -> Flags:
    """Rows without a choice that a column which counts the trials leaves out, or that come before or after them all
    and fill a column that no trial does. PsychoPy writes both kinds."""
    chosen = np.flatnonzero(~no_choice)[:ROWS_TO_JUDGE_BY]
    uncounted, foreign = np.zeros((2, len(sheet)), dtype=bool)
    for name in _own_columns(sheet) if len(chosen) > 2 else ():
        if (filled := _filled(sheet, name)).all():
            continue
        if not filled[~no_choice].any():
            foreign |= filled
        elif filled[chosen].mean() > 0.9:
            numbers = sheet.measured[name] if name in sheet.measured else cells.numbers(sheet[name])
            counts = numbers[filled][:ROWS_TO_JUDGE_BY]
            # A running total also stalls or falls, and a counter that includes these rows jumps over them.
            by_one = np.diff(counts) == 1
            uncounted |= ~filled & (by_one.mean() > 0.6 and (by_one | np.isin(counts[1:], (0, 1))).all())
    if foreign.any():
        answered = pd.Series(~no_choice).groupby([sheet.file.codes, sheet["subject"].codes])
        so_far = answered.cumsum()
        foreign &= no_reward & ((so_far == 0) | (so_far == answered.transform("sum"))).to_numpy()
    return no_choice & (uncounted | foreign)


def _other_screens(sheet: Sheet, trials: Flags) -> Flags:
    """For rows with no response on record: whether a key such as the space bar ended them, or no trial looks so."""
    other = cells.numbers(sheet.text("rt")) > 0 if "rt" in _own_columns(sheet) else np.zeros(len(sheet), dtype=bool)
    for name in _SCREEN_NAMES:
        if name in sheet and len(of_trials := np.unique(sheet[name].codes[trials])) <= trials.sum() / 4:
            other |= ~np.isin(sheet[name].codes, of_trials)
    return other


def _in_short_runs(marked: Flags) -> Flags:
    """A phase without feedback lasts longer than a break does."""
    run = np.cumsum(np.diff(marked, prepend=False))
    return marked & (np.bincount(run)[run] <= _MOST_SCREENS_IN_A_ROW) if len(marked) else marked


def check_events_are_trials(sheet: Sheet, where: str | None, from_jspsych: bool) -> None:
    """For an event list with no trial numbers, where a Continue button can look like an option."""
    paid, answered = ~cells.is_blank(sheet["reward"]), ~cells.is_blank(sheet["choice"])
    if not paid.any():
        return
    kind = sheet["trial_type"]
    if (doubtful := ~np.isin(kind.codes, kind.codes[paid])).any():
        found = f"events of type {listing(kind[doubtful].unique())} have responses but never an outcome"
    elif from_jspsych and (doubtful := _may_be_breaks(sheet, answered & ~paid, paid)).any():
        found = (
            f"{counted(int(doubtful.sum()), 'event')} of the trials' own type have a response but no outcome, as "
            f"breaks and instructions do; the first is {sheet.place(int(doubtful.argmax()))}"
        )
    else:
        return
    condition = _all_but(sheet, doubtful, answered)
    raise Refusal(
        f"{sheet.name}: {found}. If they are no trials, pass {where_option(where, condition)}. If they are trials "
        "without feedback, pass --column trial=none.",
        {"where": both(where, condition)},
    )


def _may_be_breaks(sheet: Sheet, unpaid: Flags, paid: Flags) -> Flags:
    def as_on_a_paid_trial(name: str) -> Flags:
        return np.isin(sheet[name].codes, sheet[name].codes[paid])

    names = [name for name in _SCREEN_NAMES if name in sheet]
    known_screen = np.all([as_on_a_paid_trial(name) for name in names], axis=0) if names else False
    lone = _in_short_runs(unpaid) & ~np.asarray(known_screen & as_on_a_paid_trial("choice"))
    # Where feedback is often withheld, subjects go on choosing among the options.
    one_key = np.bincount(sheet["choice"].codes[lone], minlength=1).max() > 0.95 * lone.sum()
    return lone if one_key or lone.sum() < 0.15 * paid.sum() else lone & ~as_on_a_paid_trial("choice")


def _all_but(sheet: Sheet, unwanted: Flags, answered: Flags) -> str:
    """An expression that holds for every other choice: by a column that names the screens, if there is one."""
    own = [name for name in _own_columns(sheet) if name in sheet]
    for name in sorted(own, key=lambda name: name not in ("trial_type", *_SCREEN_NAMES)):
        column = cells.recode(cells.labels(sheet[name], cells.BLANKS), cells.label_keys)
        theirs, ours = (sorted(column[rows].unique()) for rows in (unwanted, answered & ~unwanted))
        if set(theirs).isdisjoint(ours) and isinstance(cells.typed(sheet[name]), pd.Categorical):
            if len(ours) == 1 and 0 < len(ours[0]) < 40:
                return f"{in_expression(name)} == {ours[0]!r}"
            if len(theirs) <= 4 and all(0 < len(text) < 40 for text in theirs):
                return f"{in_expression(name)} not in {theirs!r}"
    for name in own:
        if np.array_equal(_filled(sheet, name), ~unwanted):
            return f"{in_expression(name)}.notna()"
    return "reward.notna() or choice.isna()"

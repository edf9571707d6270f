"""Rows such as `Total` and `Mean`, which people and spreadsheets put below the trials."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Integers
from hbelief._util.errors import counted, listing
from hbelief.logs import cells
from hbelief.logs.ordering import combined_codes
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.sheet import Sheet

_WORD = (
    r"(?:(?:grand |sub-?)?totals?|sum|mean|average|avg|median|sd|std|stdev|count|summe|gesamt(?:ergebnis)?|mittelwert|"
    r"moyenne|somme|totaal|totale)"
)
_ALONE = rf"(?i)\W*{_WORD}\W*"
_AMONG_WORDS = rf"(?i)\W*(?:\S+ ){{0,2}}{_WORD}(?:[ :=].{{0,30}})?"
_FEWEST_SUMMED = 8
"""Rows. With fewer, a trial's numbers could be the sums of those before it by chance."""


def without_totals(
    sheet: Sheet, mapping: ColumnMap, of_events: bool, skipped: dict[str, int], notes: list[str]
) -> Sheet:
    """`of_events` says that a trial lies on several rows, of which one may well show a total."""
    totals, words = np.zeros(len(sheet), dtype=bool), list[str]()
    for name in (name for name in sheet.columns if name not in sheet.from_path and mapping.response_column in sheet):
        rows = _matching(sheet[name], _AMONG_WORDS)
        if rows.any() and _are_totals(sheet, name, rows, mapping, of_events):
            totals |= rows
            words += list(sheet[name][rows].unique())
    sheet, named = sheet.take(~totals), [listing(words, 3)] * bool(words)
    unlabelled = _unlabelled(sheet, mapping) if mapping.response_column in sheet else np.zeros(len(sheet), dtype=bool)
    named += [sheet.place(row) for row in np.flatnonzero(unlabelled)[:2]]
    if count := int(totals.sum() + unlabelled.sum()):
        skipped["a total or a mean"] = count
        notes.append(f"Left out {counted(count, 'row')} of totals or means: {'; '.join(named)}.")
    return sheet.take(~unlabelled)


def _unlabelled(sheet: Sheet, mapping: ColumnMap) -> Flags:
    """The last rows of files, subjects or blocks that hold nothing but the sums or the means of the rows above."""
    names = [name for name in (*sheet.columns, *sheet.measured) if name not in sheet.from_path]
    places = [name for role in ("subject", "block") for name in sheet.columns if name in mapping.names_of(role)]
    found, begins = np.zeros(len(sheet), dtype=bool), np.zeros(len(sheet), dtype=bool)
    for depth, column in enumerate([sheet.file, *(sheet[name] for name in places)]):
        # A row of sums often leaves its subject and block blank.
        labelled = np.flatnonzero(~cells.is_blank(column) & ~found)
        begins[labelled[np.diff(column.codes[labelled], prepend=-1) != 0]] = True
        rows = np.flatnonzero(~found)
        summed = [name for name in names if name not in places[:depth]]
        found[_sums_among(sheet, rows, np.flatnonzero(begins[rows]), summed, mapping.response_column)] = True
    return found


def _sums_among(sheet: Sheet, rows: Integers, starts: Integers, names: list[str], response: str) -> Integers:
    """Of the last of each run of `rows`."""
    ends, responses = np.append(starts, len(rows))[1:] - 1, sheet[response]
    last, sizes = rows[ends], ends - starts
    counts = np.bincount(responses.codes) - np.bincount(
        responses.codes[last], minlength=responses.codes.max(initial=0) + 1
    )
    possible = (sizes >= _FEWEST_SUMMED) & (cells.is_blank(responses[last]) | (counts[responses.codes[last]] == 0))
    telling = np.zeros(len(last), dtype=bool)
    for name in names:
        if not possible.any():
            break
        numbers = (cells.numbers(sheet[name]) if name in sheet else sheet.measured[name])[rows]
        own, numbers[ends] = numbers[ends], np.nan
        total, count = (
            np.add.reduceat(np.nan_to_num(numbers), starts),
            np.add.reduceat(~np.isnan(numbers), starts, dtype=int),
        )
        # A mean is often saved as it was shown.
        matches = np.isclose(own, total) | np.isclose(own, total / count.clip(1), atol=0.005)
        possible &= matches | (cells.is_blank(sheet[name][last]) if name in sheet else np.isnan(own))
        if (summing := possible & matches & (own != 0)).any():
            telling |= summing & ~np.isin(own, numbers)
    return last[possible & telling]


def _matching(column: pd.Categorical, pattern: str) -> Flags:
    return cells.rows_with(column, cells.distinct(column).str.fullmatch(pattern))


def _are_totals(sheet: Sheet, name: str, rows: Flags, mapping: ColumnMap, of_events: bool) -> bool:
    """A subject, a condition or an option may be called SD or mean too. Its rows recur, and have choices."""
    column, responses = sheet[name], sheet[mapping.response_column]
    answered, names = ~cells.is_blank(responses), [other for other in sheet.columns if other not in sheet.from_path]
    if not (trials := answered & ~rows).any():
        return False
    subjects = [other for other in names if other in mapping.names_of("subject")]
    places = [other for other in names if other in {*subjects, *mapping.names_of("block")} and other != name]
    # After a row's other cells, such words are a remark or a screen's text, unless they stand in place of a number.
    leads = all(cells.is_blank(sheet[other])[rows].all() for other in names[: names.index(name)] if other not in places)
    among_numbers = not np.isnan(cells.numbers(column)[trials]).all()
    if not (leads or name in subjects or (among_numbers and _matching(column, _ALONE)[rows].all())):
        return False
    fractions = cells.numbers(responses) % 1 > 0
    has_no_choices = not answered[rows].any() or (fractions[rows].any() and not fractions[trials].any())
    if has_no_choices and not of_events and (name in subjects or rows.sum() < trials.sum() / 2):
        return True
    group = combined_codes([sheet.file, *(sheet[place] for place in places)])
    if not pd.MultiIndex.from_arrays([group[rows], column.codes[rows]]).is_unique:
        return False
    come_last = pd.Series(rows[::-1]).groupby(group[::-1]).cummin().to_numpy()[::-1][rows].all()
    look_chosen = np.isin(responses.codes[rows], responses.codes[trials]).any()
    return bool(name in subjects or (come_last and (among_numbers or not look_chosen)))

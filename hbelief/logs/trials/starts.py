"""`--trial-start`: which rows begin a trial, in a file that has several rows for each."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError, counted
from hbelief.logs import cells
from hbelief.logs.ordering import combined_codes, stable_order
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.evaluation import Scope
from hbelief.logs.rules.expressions import parse
from hbelief.logs.rules.trial_rows import TrialRows
from hbelief.logs.sheet import Sheet


def rows_of_trials(sheet: Sheet, text: str, mapping: ColumnMap, skipped: dict[str, int], notes: list[str]) -> TrialRows:
    """A trial goes on until the next begins, but outlasts neither its file nor its subject."""
    expression = parse(text, about := f"--trial-start {text!r}")
    runs = _runs(sheet, mapping)
    order = _in_time(sheet, runs)
    sheet, runs, n_notes = sheet.take(order), runs[order], len(notes)
    starts = Scope(sheet, about, notes, filters=True, mixed=True, runs=runs).holds(expression)
    if not starts.any():
        raise InputError(" ".join([f"{about} holds for none of the {len(sheet):,} rows.", *notes[n_notes:][-1:]]))
    if (lost := ~np.isin(runs, runs[starts])).any():
        notes.append(
            f"Left out the rows of {counted(len(np.unique(runs[lost])), 'file or subject')} in which no trial starts, "
            f"from {sheet.place(int(lost.argmax()))} on."
        )
    within = pd.Series(starts).groupby(runs).cummax().to_numpy()
    skipped["before the first trial"] = int((~within).sum())
    return TrialRows(sheet.take(within), starts[within], expression.columns)


def _runs(sheet: Sheet, mapping: ColumnMap) -> Integers:
    """Equal for one subject's rows in one file. A row that names nobody goes with those before it."""
    keys = [sheet.file]
    for name in mapping.rules["subject"].sources if "subject" in mapping.rules else ["subject"]:
        if name in sheet:
            names = pd.Series(cells.recode(sheet[name], cells.subject_keys))
            by_file = names.mask(names == "").groupby(sheet.file.codes)
            keys.append(cells.text(by_file.ffill().fillna(by_file.bfill())))
    return combined_codes(keys)


def _in_time(sheet: Sheet, runs: Integers) -> Integers:
    """BIDS lets a file of events have them in any order, since each has its onset."""
    if sheet.file.categories.str.contains(r"_events\.").all() and ("onset" in sheet or "onset" in sheet.measured):
        onsets = cells.numbers(sheet.text("onset"))
        if not np.isnan(onsets).any():
            return np.lexsort((onsets, runs))
    return stable_order(runs)

"""Which rows are trials, in what order they happened, and the standard table that they make."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief.arrays import Flags, Integers
from hbelief.errors import InputError, counted
from hbelief.logs import cells
from hbelief.logs.columns import STANDARD, ColumnMap
from hbelief.logs.ordering import combined_codes, stable_order
from hbelief.logs.sheet import Sheet

_FROM_PATH = ("source", "folder")


def without_filler(sheet: Sheet, skipped: dict[str, int]) -> Sheet:
    """Drop empty rows, and headers repeated where files were pasted together."""
    own = [name for name in sheet.columns if name not in _FROM_PATH]
    empty = np.ones(len(sheet), dtype=bool)
    headings = np.zeros(len(sheet), dtype=np.int16)
    for name in own:
        texts = cells.distinct(sheet[name])
        empty &= cells.rows_with(sheet[name], texts == "")
        headings += cells.rows_with(
            sheet[name], texts.str.lower().str.strip("\ufeff") == sheet.saved_as.get(name, name)
        )
    repeated = headings >= 2
    skipped.update({"empty": int(empty.sum()), "a repeat of the header": int(repeated.sum())})
    return sheet.take(~empty & ~repeated)


def with_misses_blank(sheet: Sheet, mapping: ColumnMap, missed: Sequence[object]) -> Sheet:
    """Blank the miss codes, in the column that holds the response itself."""
    codes = [cells.label_key(code) for code in missed]
    rule = mapping.rules.get("choice")
    name = rule.sources[0] if rule else "choice"
    if not codes:
        return sheet
    blanked = cells.recode(sheet[name], lambda texts: texts.mask(cells.label_keys(texts).isin(codes), ""))
    return sheet.with_columns({name: blanked})


def only_trials(sheet: Sheet, skipped: dict[str, int]) -> Sheet:
    """Drop instruction screens, loop ends and other events: rows with no outcome and no place among trials."""
    no_choice, no_reward = cells.is_blank(sheet["choice"]), cells.is_blank(sheet["reward"])
    other = no_choice & np.asarray(sheet["subject"] == "")
    if "trial" in sheet and no_choice.any():
        other |= no_choice & np.isnan(cells.numbers(sheet["trial"]))
    elif "trial" not in sheet and (places := [name for name in ("block", "context") if name in sheet]):
        other |= no_choice & no_reward & np.all([cells.is_blank(sheet[name]) for name in places], axis=0)
    if "trial_type" in sheet:
        # jsPsych logs a response on every screen. A kind of event that never shows an outcome is no trial,
        # unless it is numbered as one.
        kind = sheet["trial_type"].codes
        never_rewarded = ~np.isin(kind, kind[~no_reward])
        numbered = ~cells.is_blank(sheet["trial"]) if "trial" in sheet else False
        real_option = np.isin(sheet["choice"].codes, sheet["choice"].codes[~no_reward & ~no_choice])
        other |= never_rewarded & (~np.isin(kind, kind[~no_choice]) | ~(numbered | real_option))
    skipped["not a trial (instructions, loop ends, other events)"] = int(other.sum())
    return sheet.take(~other)


def with_labels(sheet: Sheet) -> Sheet:
    """Give each subject, block, context and option one spelling."""
    sheet.refuse(np.asarray(sheet["subject"] == ""), "subject", "names no subject", _SUBJECT_FIX)
    columns = {"subject": cells.naturally_sorted(sheet["subject"]), "choice": cells.labels(sheet["choice"])}
    for name in ("block", "context"):
        if name in sheet:
            columns[name] = cells.naturally_sorted(cells.labels(sheet[name], cells.BLANKS))
            blank = np.asarray(columns[name] == "")
            if not blank.all():
                fix = f"Fill it in, or pass --column {name}=none if the column does not mark a {name}."
                sheet.refuse(blank & np.asarray(columns["choice"] != ""), name, f"names no {name}", fix)
    return sheet.with_columns(columns)


_SUBJECT_FIX = "Fill it in. If a subject is called NA and pandas read the file, pass hbelief the file itself."


def group_codes(sheet: Sheet, *names: str) -> Integers:
    return combined_codes([sheet[name] for name in names if name in sheet])


def time_order(sheet: Sheet) -> Integers:
    """Rows by subject, block and trial. Rows that cannot be placed come last."""
    keys = [sheet[name] for name in ("subject", "block") if name in sheet]
    if "trial" in sheet:
        numbers = cells.numbers(pd.Categorical(cells.distinct(sheet["trial"])))
        values, rank = np.unique(numbers, return_inverse=True)
        keys.append(pd.Categorical.from_codes(rank[sheet["trial"].codes], range(len(values)), validate=False))
    return stable_order(combined_codes(keys))


def check_order(sheet: Sheet, by_row_order: bool) -> None:
    """Stop unless each row of a sheet in time order has a place of its own."""
    same_block = np.diff(group_codes(sheet, "subject", "block")) == 0
    other_file = np.diff(sheet.file.codes) != 0
    if "trial" in sheet:
        trial = sheet.numbers("trial")
        sheet.refuse(np.isnan(trial), "trial", "is no trial number", "Fill it in, or remove the row.")
        after_a_miss = np.asarray(sheet["choice"] == "")[:-1] & ~other_file
        clash = same_block & (np.diff(trial) == 0) & ~after_a_miss
    else:
        clash = same_block & other_file & (not by_row_order)
    if not clash.any():
        return
    repeats = np.flatnonzero(clash) + 1
    first = repeats[np.lexsort((sheet.row[repeats], sheet.file.codes[repeats]))[0]]
    key = ", ".join(f"{name} {sheet[name][first]!r}" for name in ("subject", "block", "trial") if name in sheet)
    if other_file[first - 1]:
        fix = (
            "If these are different people, pass --column subject=source,subject. If they are one person's "
            "sessions, pass --column block=source, or --column trial=none if values carry over in file order."
        )
    else:
        fix = (
            "If trials are numbered within something else, name it with --column subject=NAME or "
            "--column block=NAME. If the rows are in time order, pass --column trial=none. Else remove the repeats."
        )
    count = f" ({counted(len(repeats), 'row')} repeat a key)" if len(repeats) > 1 else ""
    raise InputError(f"{sheet.place(first)} repeats {key} from {sheet.place(first - 1)}{count}. {fix}")


def standard_table(sheet: Sheet, scored: Flags) -> pd.DataFrame:
    """The standard columns with their types, then the others. A blank label is ""."""
    played = np.asarray(sheet["choice"] != "")
    columns: dict[str, object] = {}
    for name in [
        *(each for each in STANDARD if each in sheet),
        *(n for n in sheet.columns if n not in STANDARD),
    ]:
        if name in ("subject", "block", "context", "choice", "offered"):
            columns[name] = sheet[name]
        elif name in ("trial", "reward", "forgone") or name.startswith("forgone_"):
            columns[name] = sheet.numbers(name, played)
        elif name in ("forced", "scored"):
            columns[name] = sheet.flags(name, blank=name == "scored").astype(np.int8)
        else:
            columns[name] = cells.typed(sheet[name])
    table = pd.DataFrame({**columns, **sheet.measured}, copy=False)
    if not scored.all():
        table["scored"] = (table.get("scored", 1) & scored).astype(np.int8)
    if "trial" in table and (table["trial"] == np.floor(table["trial"])).all():
        table["trial"] = table["trial"].astype(np.int64)
    return table

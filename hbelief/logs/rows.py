"""Which rows are trials, and the standard table that they make."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief.logs import cells
from hbelief.logs.column_names import LABELS, STANDARD
from hbelief.logs.columns import ColumnMap, Rule
from hbelief.logs.sheet import Sheet

_SUBJECT_FIX = "Fill it in. If a subject is called NA and pandas read the file, pass hbelief the file itself."


def without_filler(sheet: Sheet, skipped: dict[str, int]) -> Sheet:
    """Drop empty rows, and headers repeated where files were pasted together."""
    own = [name for name in sheet.columns if name not in sheet.from_path]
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
        # unless it is numbered as one. Without numbers, `ambiguity` asks about those whose responses are options.
        kind, choice = sheet["trial_type"].codes, sheet["choice"].codes
        like_a_trial = ~cells.is_blank(sheet["trial"]) if "trial" in sheet else np.isin(choice, choice[~no_reward])
        other |= ~np.isin(kind, kind[~no_reward | (like_a_trial & ~no_choice)])
    skipped["not a trial (instructions, loop ends, other events)"] = int(other.sum())
    return sheet.take(~other)


def check_labels(sheet: Sheet, mapping: ColumnMap) -> None:
    """Stop at a label that would silently become a lane or an option of its own, or merge with another."""
    for name in ("subject", "offered", *LABELS):
        if name in sheet:
            fix = "Fill it in, or pass it to --missed if it means no response." if name == "choice" else "Fill it in."
            errors = cells.rows_with(sheet[name], cells.are_errors(cells.distinct(sheet[name])))
            sheet.refuse(errors, name, "is what a spreadsheet shows where a formula failed", fix)
    joined = [part for name in LABELS if len(parts := mapping.rules.get(name, Rule()).sources) > 1 for part in parts]
    for name in (*LABELS, *joined, *(f"original_{each}" for each in joined)):
        if name in sheet and (alike := cells.lookalikes(cells.distinct(cells.in_use(sheet[name])))):
            first, second = sorted(alike[:2], key=lambda each: -(sheet[name] == each).sum())
            problem = f"may or may not be the label {first!r}"
            sheet.refuse(np.asarray(sheet[name] == second), name, problem, cells.LOOKALIKES_FIX)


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


def standard_table(sheet: Sheet, scored: Flags) -> pd.DataFrame:
    """The standard columns with their types, then the others. A blank label is ""."""
    played = np.asarray(sheet["choice"] != "")
    columns: dict[str, object] = {}
    standard = [each for each in STANDARD if each in sheet]
    others = [each for each in sheet.columns if each not in STANDARD]
    for name in standard + others:
        if name in ("subject", "offered", *LABELS):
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

"""In what order the trials happened."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Integers
from hbelief._util.errors import InputError, counted
from hbelief.logs import cells
from hbelief.logs.column_names import RIVALS, STANDARD
from hbelief.logs.formats.tables import HEADERS_ABOVE
from hbelief.logs.ordering import combined_codes, stable_order
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.making import ranked
from hbelief.logs.sheet import Sheet


def in_time_order(sheet: Sheet, mapping: ColumnMap, notes: list[str]) -> Sheet:
    """Sorted by subject, block and trial, or refused where that order is in doubt."""
    if "trial" in sheet:
        sheet.refuse(np.isnan(sheet.numbers("trial")), "trial", "is no trial number", "Fill it in, or remove the row.")
    if "block" in sheet and "block" not in mapping.rules:
        _check_blocks_do_not_return(sheet)
    if "original_block" in sheet and "block" not in sheet and "trial" in sheet and "trial" not in mapping.rules:
        sheet = _numbered_across_blocks(sheet)
    in_order = sheet.take(time_order(sheet))
    if "context" in sheet and "trial" in sheet and _is_numbered_within_contexts(in_order):
        notes.append(
            "Trials are numbered within each context, and are kept as `trial_in_context`. `trial` counts them all."
        )
        numbered = sheet.with_columns({"trial": _numbered_across_contexts(sheet), "trial_in_context": sheet["trial"]})
        in_order = numbered.take(time_order(numbered))
    sheet = in_order
    _check_each_has_a_place(sheet, mapping)
    if "trial" not in sheet and "trial" not in mapping.rules:
        _check_no_forgotten_trial(sheet)
    return _without_seams(sheet) if HEADERS_ABOVE in sheet.measured else sheet


def group_codes(sheet: Sheet, *names: str) -> Integers:
    return combined_codes([sheet[name] for name in names if name in sheet])


def _trial_ranks(sheet: Sheet) -> pd.Categorical:
    values, rank = np.unique(cells.numbers(pd.Categorical(cells.distinct(sheet["trial"]))), return_inverse=True)
    return pd.Categorical.from_codes(rank[sheet["trial"].codes], range(len(values)), validate=False)


def time_order(sheet: Sheet) -> Integers:
    """Rows by subject, block and trial. Rows that cannot be placed come last."""
    keys = [sheet[name] for name in ("subject", "block") if name in sheet]
    return stable_order(combined_codes([*keys, _trial_ranks(sheet)] if "trial" in sheet else keys))


def places_of_blocks(sheet: Sheet) -> Integers | None:
    """Of a sorted sheet: where each row's block stood among its subject's, if sorting lost their only order."""
    if "block" not in sheet:
        return None
    block, place = group_codes(sheet, "subject", "block"), sheet.saved_order
    goes_back, same_block = np.diff(place) < 0, np.diff(block) == 0
    moved = goes_back & (np.diff(sheet["subject"].codes) == 0)
    if not moved.any() or (moved & same_block).any() or ("trial" in sheet and _running_order(sheet) is not None):
        return None
    first = pd.Series(place).groupby(block).transform("first")
    return first.groupby(sheet["subject"].codes).rank(method="dense").to_numpy(np.int64)


def check_rows_gave_the_order(sheet: Sheet, by: str) -> None:
    """Of a sorted sheet, if `by` has followed the rows as they were saved."""
    back = (
        (np.diff(sheet.row) < 0)
        & (np.diff(group_codes(sheet, "subject", "block")) == 0)
        & (np.diff(sheet.file.codes) == 0)
    )
    if back.any():
        raise InputError(
            f"{sheet.place(int(back.argmax()) + 1)}: {by} follows the order of the rows, but `trial` gives another. "
            "Save the rows oldest first, or pass --column trial=none if they are."
        )


def _repeats(sheet: Sheet) -> Flags:
    """Of a sorted sheet: whether each row but the first has the number of the one before, which was no miss."""
    same = (np.diff(group_codes(sheet, "subject", "block")) == 0) & (np.diff(cells.numbers(sheet["trial"])) == 0)
    if not same.any():
        return same
    return same & ~(np.asarray(sheet["choice"] == "")[:-1] & (np.diff(sheet.file.codes) == 0))


def _tells_apart(sheet: Sheet, name: str) -> bool:
    """Whether no two choices have the same number and the same value in this column."""
    keys = combined_codes([*(sheet[key] for key in ("subject", "block", name) if key in sheet), _trial_ranks(sheet)])
    return bool(pd.Index(keys[np.asarray(sheet["choice"] != "")]).is_unique)


def _is_numbered_within_contexts(sheet: Sheet) -> bool:
    """Of a sorted sheet. Numbers that start again with each phase may leave few repeats in a context, but not none."""
    if not _repeats(sheet).any() or not _tells_apart(sheet, "context"):
        return False
    lanes = pd.Series(cells.numbers(sheet["trial"])).groupby(group_codes(sheet, "subject", "block", "context"))
    return bool((lanes.size() > 0.6 * (lanes.max() - lanes.min() + 1)).mean() > 0.9 and lanes.min().median() <= 2)


def _numbered_across_contexts(sheet: Sheet) -> pd.Categorical:
    """In the order of the rows, unless they go against the numbers."""
    trials = pd.Series(cells.numbers(sheet["trial"]))
    if not (trials.groupby(group_codes(sheet, "subject", "block", "context")).diff() < 0).any():
        trials[:] = 0
    return cells.text(trials.groupby(group_codes(sheet, "subject", "block")).rank(method="first"))


def _interleaves(sheet: Sheet) -> str | None:
    """A column that would do as the context, in a log that has none."""
    for name in (
        name for name in sheet.columns if name not in (*STANDARD, *sheet.from_path) and "context" not in sheet
    ):
        few = 2 <= len(sheet[name].categories) <= len(sheet) / 3
        if (
            few
            and not _is_in_stretches(sheet, name)
            and _is_numbered_within_contexts(sheet.with_columns({"context": sheet[name]}))
        ):
            return name
    return None


def _is_in_stretches(sheet: Sheet, name: str) -> bool:
    """Whether no value comes back after another, as the rows were saved."""
    codes = group_codes(sheet, "subject", "block", name)[np.lexsort((sheet.saved_order, sheet["subject"].codes))]
    return bool(np.count_nonzero(np.diff(codes)) + 1 == len(pd.unique(codes)) <= len(sheet) / 3)


def _marks_blocks(sheet: Sheet) -> str | None:
    """A column whose values come in a few long stretches, within which the numbers do not repeat."""
    for name in (name for name in sheet.columns if name not in (*STANDARD, *sheet.from_path)):
        if _is_in_stretches(sheet, name) and not name.startswith("original_") and _tells_apart(sheet, name):
            return name
    return None


def _check_each_has_a_place(sheet: Sheet, mapping: ColumnMap) -> None:
    """Stop unless each row of a sheet in time order has a place of its own."""
    same_block = np.diff(group_codes(sheet, "subject", "block")) == 0
    other_file = np.diff(sheet.file.codes) != 0
    clash = _repeats(sheet) if "trial" in sheet else same_block & other_file & ("trial" not in mapping.rules)
    if not clash.any():
        return
    repeats = np.flatnonzero(clash) + 1
    first = repeats[sheet.saved_order[repeats].argmin()]
    key = ", ".join(f"{name} {sheet[name][first]!r}" for name in ("subject", "block", "trial") if name in sheet)
    answer = None
    if other_file[first - 1]:
        if "subject" in sheet.from_path or "source" in mapping.names_of("subject"):
            answer = by_rules(trial="none")
        fix = (
            "If these are different people, pass --column subject=source,subject. If they are one person's "
            "sessions, pass --column block=source, or --column trial=none if values carry over in file order."
        )
    elif _run_backwards(sheet, same_block):
        fix = (
            "The rows run from the last trial to the first. Save them oldest first, or add a column that tells "
            "the repeats apart, as in --column trial=FIRST,SECOND."
        )
    elif name := _interleaves(sheet):
        fix = (
            f"Trials seem to be numbered within {name!r}. If it names the set of options on show, pass "
            f"{column_option('context', name)}. If not, and the rows are in time order, pass --column trial=none."
        )
        answer = by_rules(context=name)
    elif (np.diff(sheet.row)[clash] == 1).all() and len(repeats) > len(sheet) / 4:
        fix = (
            "If each trial lies on several rows, pass --trial-start 'trial != previous(trial)'. If each row is a "
            "trial, pass --column trial=none."
        )
        answer = {"trial_start": "trial != previous(trial)"}
    elif name := _marks_blocks(sheet):
        blocks = ",".join(
            [name, *(mapping.rules["block"].sources if "block" in mapping.rules else ["block"] * ("block" in sheet))]
        )
        fix = (
            f"The numbers start again with {name!r}. If values reset there, pass {column_option('block', blocks)}. If "
            "they carry on and the rows are in time order, pass --column trial=none. Drop practice trials with --where."
        ) + f" If it names the subject, pass {column_option('subject', name)}." * ("subject" in sheet.from_path)
        answer = by_rules(block=blocks)
    elif "subject" in sheet.from_path:
        fix = (
            "No column names the subject, so the whole file is one. Name it with --column subject=NAME, or the "
            "blocks with --column block=NAME, or drop practice trials with --where."
        )
    else:
        fix = (
            "If trials are numbered within something else, name it with --column subject=NAME, --column block=NAME or "
            "--column context=NAME. If the rows are in time order, pass --column trial=none. Else remove the repeats."
        )
    count = f" ({counted(len(repeats), 'row')} repeat a key)" if len(repeats) > 1 else ""
    raise Refusal(f"{sheet.place(first)} repeats {key} from {sheet.place(first - 1)}{count}. {fix}", answer)


def _run_backwards(sheet: Sheet, same_block: Flags) -> bool:
    """Of a sorted sheet: whether its trial numbers mostly fell in the order of the rows."""
    as_saved = np.lexsort((sheet.saved_order, group_codes(sheet, "subject", "block")))
    steps = np.diff(cells.numbers(sheet["trial"])[as_saved])[same_block]
    return bool((steps < 0).sum() > 3 * (steps > 0).sum())


def _without_seams(sheet: Sheet) -> Sheet:
    """Stop where a header stands among a block's trials, which have no numbers to show that they carry on."""
    measured = dict(sheet.measured)
    seam = (np.diff(measured.pop(HEADERS_ABOVE)) != 0) & (np.diff(sheet.row) > 1)
    if (seam := seam & (np.diff(group_codes(sheet, "subject", "block")) == 0)).any():
        first = int(seam.argmax()) + 1
        raise InputError(
            f"{sheet.place(first)}: subject {sheet['subject'][first]!r} goes on under a second header, and there is no "
            "`trial` column. If a file was pasted twice, remove the copy. If these are different people or blocks, add "
            "a `subject` or `block` column that tells them apart. If the trials carry on, pass --column trial=none."
        )
    return replace(sheet, measured=measured)


def _running_order(sheet: Sheet) -> Integers | None:
    """Each subject's rows in time, if that is known without their blocks: by row, or by trials that run on."""
    subject = group_codes(sheet, "subject")
    if "trial" not in sheet:
        return stable_order(subject)
    keys = combined_codes([sheet["subject"], _trial_ranks(sheet)])
    order = stable_order(keys)
    chosen = keys[order][np.asarray(sheet["choice"] != "")[order]]
    return order if (np.diff(chosen) != 0).all() else None


def _check_blocks_do_not_return(sheet: Sheet) -> None:
    if (order := _running_order(sheet)) is None:
        return
    order = order[np.asarray(sheet["block"] != "")[order]]
    blocks = group_codes(sheet, "subject", "block")[order]
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    returns = np.zeros(len(sheet), dtype=bool)
    returns[order[starts[pd.Series(blocks[starts]).duplicated()]]] = True
    fix = (
        "If it is a new block, say what tells the two apart, as in --column block=session,block. "
        "If its values carry on, pass --column block=block."
    )
    sheet.refuse(returns, "block", "comes back after another block", fix)


def _numbered_across_blocks(sheet: Sheet) -> Sheet:
    """Blocks that do not reset values still order trials whose numbers start again in each."""
    if _running_order(sheet) is not None:
        return sheet
    by_subject, block = stable_order(group_codes(sheet, "subject")), cells.numbers(sheet["original_block"])
    goes_back = np.zeros(len(sheet), dtype=bool)
    goes_back[by_subject[1:]] = (np.diff(block[by_subject]) < 0) & (np.diff(sheet["subject"].codes[by_subject]) == 0)
    fix = "Pass --column trial=none if the rows are in time order, or --column trial=block,trial if the numbers are."
    sheet.refuse(goes_back, "original_block", "follows a block with a higher number", fix)
    return sheet.with_columns({"trial": ranked(("original_block", "trial"), sheet)})


def _check_no_forgotten_trial(sheet: Sheet) -> None:
    same_block = np.diff(group_codes(sheet, "subject", "block")) == 0
    for name in [*sheet.columns, *sheet.measured]:
        if re.fullmatch(RIVALS["trial"], name):
            as_text = sheet.with_columns({name: sheet.text(name)})
            goes_back = np.append(False, same_block & (np.diff(cells.numbers(as_text[name])) < 0))
            fix = (
                f"Pass --column trial={name} to follow it, --column trial=none to follow the rows, or name the blocks."
            )
            as_text.refuse(
                goes_back,
                name,
                "is less than in the row before, and there is no `trial` column",
                fix,
                by_rules(trial=name),
            )

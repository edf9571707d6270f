"""From rows of text to the standard table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import LABELS, STANDARD, holds_outcomes
from hbelief.logs.doubts.offers import as_lists
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.keys import check_one_key
from hbelief.logs.rules.rule import Rule
from hbelief.logs.sheet import Sheet
from hbelief.logs.trials.sequence import group_codes

_NO_TIME = -999
_SUBJECT_FIX = "Fill it in. If a subject is called NA and pandas read the file, pass hbelief the file itself."


def without_filler(sheet: Sheet, skipped: dict[str, int]) -> Sheet:
    """Drop empty rows, and headers repeated where files were pasted together."""
    own = [name for name in sheet.columns if name not in sheet.from_path]
    empty = np.ones(len(sheet), dtype=bool)
    headings = np.zeros(len(sheet), dtype=np.int16)
    for name in own:
        texts = cells.distinct(sheet[name])
        empty &= cells.rows_with(sheet[name], texts == "")
        heading = sheet.saved_as.get(name, name)
        is_heading = texts.str.lower().str.strip("\ufeff").isin([heading, heading.replace("_", " ")])
        headings += cells.rows_with(sheet[name], is_heading & (not heading.isdigit()))
    repeated = headings >= 2
    skipped.update({"empty": int(empty.sum()), "a repeat of the header": int(repeated.sum())})
    return sheet.take(~empty & ~repeated)


def as_labelled(missed: Sequence[str], sheet: Sheet, response: str) -> list[str]:
    """Where the responses were read as their value labels, a code for a miss stands for its label."""
    name = f"{response}_code"
    if response not in sheet or (name not in sheet and name not in sheet.measured):
        return list(missed)

    def labels_of(code: str) -> list[str]:
        labels = sheet[response][cells.holds(sheet.text(name), [code])].unique()
        return list(labels) if len(labels) == 1 and not cells.holds(sheet[response], [code]).any() else [code]

    return [label for code in missed for label in labels_of(code)]


def unmatched_codes(sheet: Sheet, mapping: ColumnMap, missed: Sequence[str], no_outcome: Sequence[str]) -> list[str]:
    """Notes on codes that no cell holds. They may be slips, or be meant for other files of the study."""
    response = mapping.response_column
    on_the_way = [mapping.rules[name] for name in mapping.to_the_response[:-1]]
    as_it_stands = response in sheet and not any(rule.pattern or rule.expression for rule in on_the_way)
    made_from = [
        name
        for standard, rule in mapping.rules.items()
        if holds_outcomes(standard)
        for name in rule.columns_read
        if name in sheet
    ]
    outcomes = [name for name in sheet.columns if holds_outcomes(name) or name in made_from]

    def occurs(code: str, names: Sequence[str]) -> bool:
        return any(cells.holds(sheet[name], [code]).any() for name in names)

    notes = [
        f"--missed={code} matches no cell of {sheet.saved_as.get(response, response)!r}, which holds "
        f"{listing(filter(None, cells.in_use(sheet[response]).categories))}."
        + f" If it marks outcomes that were not shown, pass --no-outcome={code}."
        * occurs(code, outcomes)
        for code in missed
        if as_it_stands and not occurs(code, [response])
    ]
    summed = any(rule.terms or (rule.expression and holds_outcomes(name)) for name, rule in mapping.rules.items())
    return notes + [
        f"--no-outcome={code} matches no outcome." for code in no_outcome if not occurs(code, outcomes) and not summed
    ]


def check_phases_without_outcomes(sheet: Sheet, files: Sequence[str], notes: list[str]) -> None:
    """`files` have no column of outcomes. They are a test phase only if their subjects learned in another file."""
    if not files:
        return
    theirs, subject = np.asarray(sheet.file.isin(files)), sheet["subject"].codes
    if (untaught := theirs & ~np.isin(subject, subject[~theirs])).any():
        row = int(untaught.argmax())
        raise InputError(
            f"{sheet.file[row]} has no column of outcomes, and subject {sheet['subject'][row]!r} is in no file that "
            "has one. If it is a phase without feedback, give it the subject of its learning phase, as with "
            "--column 'subject=source~(\\d+)'. Otherwise, name its column as the other files do."
        )
    notes.append(
        f"Read {counted(len(files), 'file')} with no column of outcomes as having no feedback: {listing(files, 3)}."
    )


def with_timeouts_missed(sheet: Sheet, notes: list[str]) -> Sheet:
    """HSSM marks a trial without a response by its `rt`, and leaves some response beside it."""
    if "rt" not in sheet and "rt" not in sheet.measured:
        return sheet
    untimed = (sheet.measured["rt"] if "rt" in sheet.measured else cells.numbers(sheet["rt"])) == _NO_TIME
    if not untimed.any():
        return sheet
    choice, subject = cells.labels(sheet["choice"]), sheet["subject"].codes
    answered = np.asarray(choice != "")
    # Some real choices have no time: forced ones, all of an untimed subject's, and holding back from the one response.
    made = ~np.isin(subject, subject[~untimed]) | (cells.flags(sheet["forced"]) == 1 if "forced" in sheet else False)
    never_timed, timed = answered & ~np.isin(choice.codes, choice.codes[~untimed]), answered & ~untimed
    if never_timed.any():
        lane = group_codes(sheet, "subject", "block", "context")
        if pd.Series(choice.codes[timed]).groupby(lane[timed]).nunique().max() == 1:
            outcomes = pd.Series(cells.numbers(sheet["reward"])).groupby(choice.codes)
            made |= never_timed & (outcomes.transform("nunique") > 1).to_numpy()
    late = untimed & answered & (~made | np.asarray(choice == str(_NO_TIME)))
    if not late.any():
        return sheet
    notes.append(
        f"Read {counted(int(late.sum()), 'trial')} with an `rt` of {_NO_TIME} as missed, as HSSM does. If those "
        "choices were made, empty their `rt`."
    )
    return sheet.with_columns({"choice": cells.text(pd.Series(sheet["choice"]).mask(late))})


def check_labels(sheet: Sheet, mapping: ColumnMap) -> None:
    """Stop at a label that would silently become a lane or an option of its own, or merge with another."""
    for name in ("subject", "offered", *LABELS):
        if name in sheet:
            fix = "Fill it in, or pass it to --missed if it means no response." if name == "choice" else "Fill it in."
            errors = cells.rows_with(sheet[name], cells.are_errors(cells.distinct(sheet[name])))
            sheet.refuse(errors, name, "is what a spreadsheet shows where a formula failed", fix)
    check_one_key(sheet, "choice", mapping)
    joined = [
        part for name in LABELS if (rule := mapping.rules.get(name, Rule())).lists_columns for part in rule.sources
    ]
    for name in (*LABELS, *joined, *(f"original_{column}" for column in joined)):
        if name in sheet and (alike := cells.lookalikes(cells.distinct(cells.in_use(sheet[name])))):
            first, second = sorted(alike[:2], key=lambda label: -(sheet[name] == label).sum())
            problem = f"may or may not be the label {first!r}"
            sheet.refuse(np.asarray(sheet[name] == second), name, problem, cells.LOOKALIKES_FIX)
        if name in sheet:
            texts = cells.distinct(sheet[name])
            if (plain := cells.bare(texts) == texts).sum() < len(texts):
                sheet.refuse_disguised(name, cells.in_disguise(sheet[name], texts[plain].tolist(), rare=True))


def with_labels(sheet: Sheet) -> Sheet:
    """Give each subject, block, context, option and list of options one spelling."""
    sheet.refuse(np.asarray(sheet["subject"] == ""), "subject", "names no subject", _SUBJECT_FIX)
    columns = {"subject": cells.naturally_sorted(sheet["subject"]), "choice": cells.labels(sheet["choice"])}
    for name in ("block", "context"):
        if name in sheet:
            columns[name] = cells.naturally_sorted(cells.labels(sheet[name], cells.BLANKS))
            blank = np.asarray(columns[name] == "")
            if not blank.all():
                fix = f"Fill it in, or pass --column {name}=none if the column does not mark a {name}."
                sheet.refuse(blank & np.asarray(columns["choice"] != ""), name, f"names no {name}", fix)
    if "offered" in sheet and not cells.distinct(sheet["offered"]).str.contains("|", regex=False).any():
        lists = as_lists(sheet["offered"], columns["choice"])
        columns["offered"] = sheet["offered"] if lists is None else lists
    return sheet.with_columns(columns)


def kept_texts(sheet: Sheet, table: pd.DataFrame) -> dict[str, pd.Categorical]:
    """The log's other columns as they were saved, but for numbers that a plain CSV file would hold as text."""

    def is_plain(name: str) -> bool:
        if table[name].dtype != float:
            return True
        return not cells.distinct(sheet[name]).str.contains(r",|^[+]|^-\.|^-.*[eE]|\.$").any()

    others = (name for name in sheet.columns if name not in STANDARD and not holds_outcomes(name))
    return {name: sheet.with_codes.get(name, sheet[name]) for name in others if is_plain(name)}


def standard_table(sheet: Sheet, scored: Flags) -> pd.DataFrame:
    """The standard columns with their types, then the others. A blank label is ""."""
    played = np.asarray(sheet["choice"] != "")
    columns: dict[str, object] = {}
    standard = [column for column in STANDARD if column in sheet]
    others = [column for column in sheet.columns if column not in STANDARD]
    for name in standard + others:
        if name in ("subject", "offered", *LABELS):
            columns[name] = sheet[name]
        elif name == "trial":
            columns[name] = sheet.numbers(name, played)
        elif holds_outcomes(name):
            columns[name] = sheet.outcomes(name, played)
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

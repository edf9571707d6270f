"""`read_log`: the one place where a log is checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, counted
from hbelief.logs import ambiguity, rows, sequence
from hbelief.logs.columns import ColumnMap
from hbelief.logs.covariates import CovariateSource, read_covariates
from hbelief.logs.filters import rows_where
from hbelief.logs.limits import MAX_OPTIONS
from hbelief.logs.log import ChoiceLog, Reading, assemble
from hbelief.logs.remarks import remarks_on
from hbelief.logs.sheet import Sheet
from hbelief.logs.sources import Source, gather

_PLACE = "place before --where"


def read_log(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    missed: Sequence[str | float] | str | float = (),
    where: str | None = None,
    score_where: str | None = None,
    options: int | None = None,
    initial_value: float | None = None,
    outcome_range: tuple[float, float] | None = None,
    covariates: CovariateSource | None = None,
) -> ChoiceLog:
    """Read and check a choice log: a DataFrame, or files, folders and patterns.

    Args:
        columns: Rules for the standard columns, such as `{"subject": "run"}`.
        missed: Codes in the choice column that mean no response.
        where: Keep the trials for which this holds; the others are treated as if they had not happened.
        score_where: Score only the choices for which this holds; the others are still learned from.
        options: The number of options in each context, where the log has no `offered` column.
        initial_value: Where values start. The default is the midpoint of two outcomes, or the mean of more.
        outcome_range: The outcomes that learners see as 0 and 1. The default is the log's two outcomes, or one
            standard deviation either side of the mean of more.
        covariates: A file or DataFrame with a row for each subject. Its columns join the log's.

    Raises:
        InputError: if the log is faulty or could be read in two ways. The message names the fix.
    """
    if options is not None and not (isinstance(options, Integral) and 2 <= options <= MAX_OPTIONS):
        raise InputError(f"--options is {options}, but must be a whole number from 2 to {MAX_OPTIONS}.")
    if initial_value is not None and not math.isfinite(initial_value):
        raise InputError(f"--initial-value is {initial_value}, but must be a finite number.")
    if outcome_range is not None and not (
        len(outcome_range) == 2 and -math.inf < outcome_range[0] < outcome_range[1] < math.inf
    ):
        raise InputError(f"--outcome-range is {outcome_range}, but must be two finite numbers, the lower first.")
    codes = np.atleast_1d(np.array(missed, dtype=object)).tolist()
    mapping = ColumnMap(columns or {})
    notes: list[str] = []
    skipped: dict[str, int] = {}

    sheet, sources = gather(source, mapping, notes)
    aliases = dict(sheet.saved_as)
    sheet = rows.with_misses_blank(rows.without_filler(sheet, skipped), mapping, codes)
    sheet = rows.only_trials(mapping.apply(sheet), skipped)
    if not len(sheet):
        raise InputError(f"{sheet.name} has no trials: no row holds a choice.")
    of_subjects = None if covariates is None else read_covariates(covariates, mapping)
    sheet = of_subjects.join(sheet) if of_subjects else sheet
    if where:
        sheet = _keep_where(sheet, where, skipped, notes)
    rows.check_labels(sheet, mapping)
    sheet = sequence.in_time_order(rows.with_labels(sheet), mapping)
    if of_subjects:
        of_subjects.require_subjects_of(sheet)
    scored = rows_where(sheet, score_where, "--score-where", notes) if score_where else np.ones(len(sheet), bool)
    table = rows.standard_table(sheet, scored)

    if "trial_type" in table and "trial" not in table and "trial" not in mapping.rules:
        ambiguity.check_events_are_trials(table, sheet.name)
    choice_rule = mapping.rules.get("choice")
    if not (choice_rule and choice_rule.by_value) and "offered" not in mapping.rules and "offered" not in table:
        ambiguity.check_choice_is_no_side(table, sheet.name, choice_rule.sources[0] if choice_rule else "COLUMN")
    if options is None and ("offered" not in table or (table["offered"] == "").all()):
        ambiguity.check_option_count(table, sheet.name)
    if "context" not in mapping.rules and "context" not in table:
        ambiguity.check_no_forgotten_context(table, sheet.name)

    if _PLACE in table:
        table.insert(table.columns.get_loc("choice"), "trial", table.pop(_PLACE).astype(np.int64))
    reading = Reading(
        sources=sources,
        columns=aliases | dict(columns or {}),
        missed=[str(code) for code in codes],
        where=where,
        score_where=score_where,
        options=None if options is None else int(options),
        initial_value=None if initial_value is None else float(initial_value),
        outcome_range=None if outcome_range is None else (float(outcome_range[0]), float(outcome_range[1])),
        covariates=Path(of_subjects.name).name if of_subjects else None,
        skipped={why: count for why, count in skipped.items() if count},
    )
    log = assemble(table, reading, sheet.refuse)
    return replace(log, reading=replace(reading, notes=notes + remarks_on(log)))


def as_log(log: ChoiceLog | Source) -> ChoiceLog:
    return log if isinstance(log, ChoiceLog) else read_log(log)


def _keep_where(sheet: Sheet, where: str, skipped: dict[str, int], notes: list[str]) -> Sheet:
    keep = rows_where(sheet, where, "--where", notes)
    if not keep.any():
        raise InputError(" ".join([f"--where {where!r} holds for none of the {len(sheet):,} trials.", *notes[-1:]]))
    skipped["removed by --where"] = int((~keep).sum())
    if cut := _trials_cut_from_sequences(sheet, keep):
        notes.append(
            f"--where removed {counted(cut, 'trial')} that came before kept trials in the same block and context. "
            "Nothing is learned from them, as if they had not happened. To keep their outcomes and leave out only "
            "their choices, use --score-where."
        )
    if "trial" not in sheet:
        # Numbered now, so that exported trials can still be matched with the rows that they came from.
        place = pd.Series(keep).groupby(sequence.group_codes(sheet, "subject", "block")).cumcount() + 1.0
        sheet = replace(sheet, measured={**sheet.measured, _PLACE: place.to_numpy()})
    return sheet.take(keep)


def _trials_cut_from_sequences(sheet: Sheet, keep: Flags) -> int:
    backwards = sequence.time_order(sheet)[::-1]
    lane = sequence.group_codes(sheet, "subject", "block", "context")[backwards]
    kept_later = pd.Series(keep[backwards]).groupby(lane).cummax().to_numpy()
    return int((kept_later & ~keep[backwards] & np.asarray(sheet["choice"] != "")[backwards]).sum())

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
from hbelief.logs import cells
from hbelief.logs.column_names import BLOCK_IN_FILE
from hbelief.logs.doubts import ambiguity, clocks
from hbelief.logs.doubts.blocks import check_blocks_reset
from hbelief.logs.doubts.codes import check_outcomes
from hbelief.logs.doubts.offers import check_offers
from hbelief.logs.doubts.remarks import remarks_on
from hbelief.logs.limits import MAX_OPTIONS
from hbelief.logs.log import ChoiceLog, Reading, assemble
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.filters import rows_where
from hbelief.logs.sheet import Sheet
from hbelief.logs.sources import Source, gather
from hbelief.logs.trials import events, rows, sequence, subjects
from hbelief.logs.trials.covariates import CovariateSource, read_covariates

_PLACE = "place before --where"

type Codes = Sequence[str | float] | str | float


def read_log(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    missed: Codes = (),
    no_outcome: Codes = (),
    real_outcome: Codes = (),
    blocks_reset: bool = False,
    where: str | None = None,
    score_where: str | None = None,
    options: int | None = None,
    initial_value: float | None = None,
    outcome_range: tuple[float, float] | None = None,
    covariates: CovariateSource | None = None,
) -> ChoiceLog:
    """Read and check a choice log.

    Args:
        source: Files, folders or patterns; a DataFrame, an Arrow table, a dict of columns or a list of rows as dicts;
            or a list or dict of such tables, which are read as files are.
        columns: Rules for the standard columns, such as `{"subject": "run"}`.
        missed: Codes in the choice column that mean no response.
        no_outcome: Codes among the outcomes that mean that none was shown.
        real_outcome: Outcomes that subjects really got, though they look like codes or stray cells.
        blocks_reset: Reset values at each block, even if the choices suggest that subjects did not.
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
    missed, no_outcome, real_outcome = _as_texts(missed), _as_texts(no_outcome), _as_texts(real_outcome)
    if both := set(map(cells.label_key, no_outcome)) & set(map(cells.label_key, real_outcome)):
        raise InputError(f"{min(both)} is given to both --no-outcome and --real-outcome. Choose one.")
    mapping = ColumnMap(columns or {})
    notes: list[str] = []
    skipped: dict[str, int] = {}

    sheet, sources, mapping = gather(source, mapping, notes)
    aliases = dict(sheet.saved_as)
    sheet = rows.without_filler(sheet, skipped)
    notes += rows.unmatched_codes(sheet, mapping, missed, no_outcome)
    from_jspsych = events.is_from_jspsych(sheet)
    sheet = events.only_trials(mapping.apply(sheet, missed, no_outcome), skipped)
    if not len(sheet):
        raise InputError(f"{sheet.name} has no trials: no row holds a choice.")
    sheet = rows.with_timeouts_missed(subjects.with_one_spelling(sheet, notes), notes)
    of_subjects = None if covariates is None else read_covariates(covariates, mapping)
    sheet = of_subjects.join(sheet) if of_subjects else sheet
    if where:
        sheet = _keep_where(sheet, where, skipped, notes)
    subjects.check_no_copied_file(sheet, mapping, where, notes)
    if "trial_type" in sheet and "trial" not in sheet and "trial" not in mapping.rules:
        events.check_events_are_trials(sheet, where, from_jspsych)
    rows.check_labels(sheet, mapping)
    sheet = sequence.in_time_order(rows.with_labels(sheet), mapping)
    if of_subjects:
        of_subjects.require_subjects_of(sheet)
    scored = rows_where(sheet, score_where, "--score-where", notes) if score_where else np.ones(len(sheet), bool)
    table = rows.standard_table(sheet, scored)

    notes += _check_unambiguous(table, sheet, mapping, options, real_outcome)

    if _PLACE in table:
        table.insert(table.columns.get_loc("choice"), "trial", table.pop(_PLACE).astype(np.int64))
    if (places := sequence.places_of_blocks(sheet)) is not None:
        table[BLOCK_IN_FILE] = places
    reading = Reading(
        sources=sources,
        columns=aliases | mapping.in_words,
        missed=missed,
        no_outcome=no_outcome,
        real_outcome=real_outcome,
        blocks_reset=bool(blocks_reset),
        where=where,
        score_where=score_where,
        options=None if options is None else int(options),
        initial_value=None if initial_value is None else float(initial_value),
        outcome_range=None if outcome_range is None else (float(outcome_range[0]), float(outcome_range[1])),
        covariates=Path(of_subjects.name).name if of_subjects else None,
        skipped={why: count for why, count in skipped.items() if count},
    )
    log = assemble(table, reading, sheet.refuse)
    if "block" in table and not blocks_reset:
        check_blocks_reset(log, sheet, mapping, notes)
    reading = replace(reading, notes=notes + remarks_on(log))
    return replace(log, reading=reading, kept_texts=rows.kept_texts(sheet, table))


def as_log(log: ChoiceLog | Source) -> ChoiceLog:
    return log if isinstance(log, ChoiceLog) else read_log(log)


def _as_texts(codes: Codes) -> list[str]:
    return [str(code) for code in np.atleast_1d(np.array(codes, dtype=object)).tolist()]


def _check_unambiguous(
    table: pd.DataFrame, sheet: Sheet, mapping: ColumnMap, options: int | None, real_outcome: Sequence[str]
) -> list[str]:
    """Returns notes. A check is skipped where a rule or column has answered it, and relies on the earlier ones."""
    rules = mapping.rules
    if "trial" not in rules:
        (clocks.check_numbers_give_the_order if "trial" in table else clocks.check_rows_are_in_order)(table, sheet)
    check_offers(table, sheet, mapping)
    if options is None and ("offered" not in table or (table["offered"] == "").all()):
        ambiguity.check_option_count(table, sheet.name)
    if "context" not in rules and "context" not in table:
        ambiguity.check_no_forgotten_context(table, sheet.name)
    return check_outcomes(table, sheet, mapping, real_outcome)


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
    taught = np.asarray(sheet["choice"] != "") & ~cells.is_blank(sheet["reward"])
    return int((kept_later & (taught & ~keep)[backwards]).sum())

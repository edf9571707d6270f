"""`read_log`: the one place where a log is checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, counted, in_prose
from hbelief.logs import cells
from hbelief.logs.column_names import BLOCK_IN_FILE, STANDARD
from hbelief.logs.doubts import ambiguity, clocks
from hbelief.logs.doubts.blocks import check_blocks_reset
from hbelief.logs.doubts.codes import check_outcomes
from hbelief.logs.doubts.offers import check_offers
from hbelief.logs.doubts.remarks import remarks_on
from hbelief.logs.doubts.responses import check_any_is_scored, check_choices_meet_outcomes
from hbelief.logs.formats.request import Request
from hbelief.logs.limits import MAX_OPTIONS
from hbelief.logs.log import ChoiceLog, Reading, assemble
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.evaluation import rows_where
from hbelief.logs.rules.expressions import parse
from hbelief.logs.rules.keys import with_single_keys
from hbelief.logs.rules.making import Maker
from hbelief.logs.sheet import Sheet
from hbelief.logs.sources import Gathered, Source, gather
from hbelief.logs.trials import events, rows, sequence, subjects
from hbelief.logs.trials.covariates import Covariates, CovariateSource, read_covariates
from hbelief.logs.trials.starts import rows_of_trials
from hbelief.logs.trials.totals import without_totals

COLUMNS_TAKEN = " (With no rule given, hbelief took "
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
    only_listed: bool = False,
    trial_start: str | None = None,
    axes: Sequence[str] | str = (),
) -> ChoiceLog:
    """Read and check a choice log.

    Parameters
    ----------
    source : path, pandas.DataFrame or list of them
        Files, folders, archives or patterns; a DataFrame, an Arrow table, a dict of columns or a list of rows as dicts;
        or a list or dict of such tables, which are read as files are.
    columns : dict of str, optional
        Rules for the standard columns and for new ones, such as `{"subject": "run", "late": "trial > 50"}`.
    missed : str, number or list of them, optional
        Codes in the choice column that mean no response.
    no_outcome : str, number or list of them, optional
        Codes among the outcomes that mean that none was shown.
    real_outcome : str, number or list of them, optional
        Outcomes that subjects really got, though they look like codes or stray cells.
    blocks_reset : bool, default False
        Reset values at each block, even if the choices suggest that subjects did not.
    where : str, optional
        Keep the trials for which this holds. The others are treated as if they had not happened.
    score_where : str, optional
        Score only the choices for which this holds. The others are still learned from.
    options : int, optional
        The number of options in each context, where the log has no `offered` column.
    initial_value : float, optional
        Where values start. The default is the midpoint of two outcomes, or the mean of more.
    outcome_range : tuple of float, optional
        The outcomes that learners see as 0 and 1. The default is the log's two outcomes, or one standard deviation
        either side of the mean of more.
    covariates : path or pandas.DataFrame, optional
        A table with a row for each subject. Its columns join the log's.
    only_listed : bool, default False
        Leave out the subjects that `covariates` lacks.
    trial_start : str, optional
        Where a trial lies on several rows, what holds for its first, such as `"event == 'cue'"`.
    axes : list of str, optional
        What runs along each axis of an array or a wide table, such as `["subject", "trial"]`.

    Returns
    -------
    ChoiceLog
        The trials in the standard format.

    Raises
    ------
    InputError
        If the log is faulty, or could be read in two ways. The message names the fix.

    Examples
    --------
    >>> hb.read_log("hbelief-demo/choices.csv")
    <ChoiceLog: 50 subjects, 4,800 trials>

    A lab's own names for the columns take a rule each.

    >>> table = {"id": [1, 1, 1, 1], "picture": ["cup", "hat", "none", "hat"], "points": [0, 10, 0, 10]}
    >>> rules = {"subject": "id", "choice": "picture", "reward": "points"}
    >>> hb.read_log(table, columns=rules, missed="none")
    <ChoiceLog: 1 subject, 4 trials>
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
    if only_listed and covariates is None:
        raise InputError("--only-listed keeps the subjects of a table of covariates, so it needs --covariates.")
    reading = Reading(
        missed=missed,
        no_outcome=no_outcome,
        real_outcome=real_outcome,
        blocks_reset=bool(blocks_reset),
        where=where,
        score_where=score_where,
        options=None if options is None else int(options),
        initial_value=None if initial_value is None else float(initial_value),
        outcome_range=None if outcome_range is None else (float(outcome_range[0]), float(outcome_range[1])),
        only_listed=bool(only_listed),
        trial_start=trial_start,
        axes=_as_axes(axes),
    )
    request, notes = Request(ColumnMap(columns or {}), reading.axes, every_event=bool(trial_start)), list[str]()
    of_subjects = None if covariates is None else read_covariates(covariates, request.mapping)
    gathered = gather(source, request, list(of_subjects.table) if of_subjects else (), notes)
    unsaid = dict(gathered.sheet.saved_as) | {
        name: rule for name, rule in gathered.mapping.in_words.items() if name not in request.mapping.rules
    }
    try:
        return _log_of(gathered, reading, of_subjects, notes)
    except InputError as error:
        if unsaid:
            taken = in_prose(f"`{name}` from {rule!r}" for name, rule in unsaid.items())
            error.args = (f"{error}{COLUMNS_TAKEN}{taken}.)",)
        raise


def _trials_of(
    gathered: Gathered, reading: Reading, of_subjects: Covariates | None, skipped: dict[str, int], notes: list[str]
) -> Sheet:
    """A row for each trial that is kept, with the standard columns, in time order."""
    mapping, where = gathered.mapping, reading.where
    sheet = rows.without_filler(gathered.sheet, skipped)
    sheet = without_totals(sheet, mapping, bool(reading.trial_start), skipped, notes)
    sheet, missed = with_single_keys(sheet, mapping), list(filter(None, map(cells.one_key, reading.missed)))
    missed = rows.as_labelled(missed, sheet, mapping.response_column)
    notes += rows.unmatched_codes(sheet, mapping, missed, reading.no_outcome)
    from_jspsych = events.is_from_jspsych(sheet)
    several = rows_of_trials(sheet, reading.trial_start, mapping, skipped, notes) if reading.trial_start else None
    covariates = (
        of_subjects.of_subjects if of_subjects and not mapping.source_names.isdisjoint(of_subjects.table) else None
    )
    sheet = Maker(mapping, missed, reading.no_outcome, notes, covariates, several).with_columns(
        several.rows if several else sheet
    )
    check_choices_meet_outcomes(sheet, mapping, joined=bool(several))
    sheet = sheet if several else events.only_trials(sheet, skipped)
    if not len(sheet):
        raise InputError(f"{sheet.name} has no trials: no row holds a choice.")
    sheet = rows.with_timeouts_missed(subjects.with_one_spelling(sheet, notes), notes)
    rows.check_phases_without_outcomes(sheet, gathered.without_outcomes, notes)
    sheet = of_subjects.join(sheet, mapping.rules.keys() - STANDARD) if of_subjects else sheet
    if where:
        sheet = _keep_where(sheet, where, skipped, notes)
    subjects.check_no_copied_file(sheet, mapping, where, notes)
    if "trial_type" in sheet and "trial" not in sheet and "trial" not in mapping.rules and not several:
        events.check_events_are_trials(sheet, where, from_jspsych)
    if of_subjects and reading.only_listed:
        sheet = of_subjects.with_its_subjects(sheet, True, skipped, notes)
    rows.check_labels(sheet, mapping)
    sheet = sequence.in_time_order(rows.with_labels(sheet), mapping, notes)
    if "trial" in sheet and (by := _what_follows_the_rows(mapping, reading)):
        sequence.check_rows_gave_the_order(sheet, by)
    return of_subjects.with_its_subjects(sheet, False, skipped, notes) if of_subjects else sheet


def _what_follows_the_rows(mapping: ColumnMap, reading: Reading) -> str | None:
    expressions = {f"--column {name}=": rule.expression for name, rule in mapping.rules.items()}
    expressions["--where"] = parse(reading.where, "--where") if reading.where else None
    following = (option for option, expression in expressions.items() if expression and expression.follows_the_rows)
    return "--trial-start" if reading.trial_start else next(following, None)


def _log_of(gathered: Gathered, reading: Reading, of_subjects: Covariates | None, notes: list[str]) -> ChoiceLog:
    mapping, skipped = gathered.mapping, dict[str, int]()
    sheet, score_where = _trials_of(gathered, reading, of_subjects, skipped, notes), reading.score_where
    scored = rows_where(sheet, score_where, "--score-where", notes) if score_where else np.ones(len(sheet), bool)
    table = rows.standard_table(sheet, scored)
    check_any_is_scored(table, sheet.name)
    notes += _check_unambiguous(table, sheet, mapping, reading.options, reading.real_outcome)

    if _PLACE in table:
        table.insert(table.columns.get_loc("choice"), "trial", table.pop(_PLACE).astype(np.int64))
    if (places := sequence.places_of_blocks(sheet)) is not None:
        table[BLOCK_IN_FILE] = places
    reading = replace(
        reading,
        sources=gathered.sources,
        columns={**gathered.sheet.saved_as, **mapping.in_words},
        covariates=Path(of_subjects.name).name if of_subjects else None,
        skipped={why: count for why, count in skipped.items() if count},
    )
    log = assemble(table, reading, sheet.refuse)
    if "block" in table and not reading.blocks_reset:
        check_blocks_reset(log, sheet, mapping, notes)
    reading = replace(reading, notes=list(dict.fromkeys(notes + remarks_on(log))))
    return replace(log, reading=reading, kept_texts=rows.kept_texts(sheet, table))


def as_log(log: ChoiceLog | Source) -> ChoiceLog:
    return log if isinstance(log, ChoiceLog) else read_log(log)


def _as_texts(codes: Codes) -> list[str]:
    return [str(code) for code in np.atleast_1d(np.array(codes, dtype=object)).tolist()]


def _as_axes(given: Sequence[str] | str) -> list[str]:
    axes = [cells.header_key(axis) for text in _as_texts(given) for axis in text.split(",")]
    if len(set(axes)) < len(axes) or not all(axis.isidentifier() for axis in axes) or (axes and "trial" not in axes):
        raise InputError(
            f"--axes {','.join(axes)} should name each axis once, and one of them trial, as in --axes subject,trial."
        )
    return axes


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
        picked_from = [*dict(rules["reward"].by_value).values()] if "reward" in rules else []
        ambiguity.check_no_forgotten_context(table, sheet.name, picked_from)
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

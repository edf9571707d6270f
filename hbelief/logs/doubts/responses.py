"""Whether the column that was taken for the choices is the one that the outcomes belong to, and leaves any to score."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, in_prose
from hbelief.logs import cells
from hbelief.logs.column_names import STANDARD, is_likely
from hbelief.logs.refusal import Refusal, by_rules, column_option, quoted
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.expressions import in_expression
from hbelief.logs.sheet import Sheet


def check_choices_meet_outcomes(sheet: Sheet, mapping: ColumnMap, joined: bool) -> None:
    """Of all the rows, trials or not. `joined` says that each is made of several already."""
    paid, answered = ~cells.is_blank(sheet["reward"]), ~cells.is_blank(sheet["choice"])
    if not paid.any() or (together := answered[paid].mean()) >= 0.5:
        return
    source = sheet.saved_as.get("choice", mapping.response_column)
    found = f"{sheet.name}: the choices come from {source!r}, which is empty beside {1 - together:.0%} of the outcomes."
    for name in sheet.columns if "choice" not in mapping.rules and "choice" in sheet.saved_as else ():
        filled = ~cells.is_blank(sheet[name])
        if name != "choice" and is_likely("choice", name) and filled[paid].mean() > 0.8 and _are_few(sheet[name][paid]):
            raise Refusal(
                f"{found} If {name!r} holds them, pass {column_option('choice', name)}. If not, pass "
                f"{column_option('choice', sheet.saved_as['choice'])}.",
                by_rules(choice=name),
            )
    if together < 0.1 and not joined and (answered & ~paid).sum() > paid.sum() / 2:
        start = _start_of_trials(sheet, answered, paid, mapping)
        raise Refusal(
            f"{found} If a trial lies on several rows, say where each begins, as in --trial-start {quoted(start)}.",
            {"trial_start": start},
        )


def _are_few(column: pd.Categorical) -> bool:
    return 2 <= len(cells.in_use(column).categories) <= max(4, len(column) // 3)


def _start_of_trials(sheet: Sheet, answered: Flags, paid: Flags, mapping: ColumnMap) -> str:
    """A condition that holds for missed trials too, if there is one."""
    if "trial" in sheet and "trial" not in mapping.rules and not cells.is_blank(sheet["trial"])[answered | paid].any():
        return "trial.notna() and trial != previous(trial)"
    last_answer = pd.Series(np.arange(len(sheet))).where(answered).ffill()[paid].dropna().to_numpy(np.int64)
    for name in (name for name in sheet.columns if name not in STANDARD and name != mapping.response_column):
        column = cells.recode(cells.labels(sheet[name], cells.BLANKS), cells.label_keys)
        kinds = column[last_answer].unique()
        if len(kinds) == 1 and 0 < len(kinds[0]) < 40 and kinds[0] not in column[paid]:
            return f"{in_expression(name)} == {kinds[0]!r}"
    return f"{in_expression(mapping.response_column)}.notna()"


def check_any_is_scored(table: pd.DataFrame, name: str) -> None:
    left, causes = np.ones(len(table), dtype=bool), []
    reasons = {
        "have no choice": table["choice"] == "",
        "are forced": table.get("forced", 0) == 1,
        "are left out by `scored` or --score-where": table.get("scored", 1) == 0,
    }
    for reason, marked in reasons.items():
        if count := int((left & marked).sum()):
            causes.append(f"{count:,} {reason}")
        left &= ~np.asarray(marked)
    if not left.any():
        raise InputError(f"{name} has no choice to score: of its {len(table):,} trials, {in_prose(causes)}.")

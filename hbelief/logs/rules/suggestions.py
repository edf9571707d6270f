"""Rules to offer for standard columns that a file lacks. A name makes a column a candidate, and its cells decide."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief.logs import cells
from hbelief.logs.column_names import LOSS
from hbelief.logs.limits import MAX_OPTIONS, ROWS_TO_JUDGE_BY
from hbelief.logs.rules.expressions import in_expression
from hbelief.logs.rules.words import values_of_words

_NOT_THE_THING = {
    "subject": r"(run|agent|id)(?![a-z]).*",
    "choice": r"(.*[._])?(corr\w*|acc\w*|rt|time|onset|started|stopped|duration|left|right)([._].*)?",
    "reward": r".*(total|cum|sum|prob|mean|expect|time|onset|started|stopped|duration|forgone|unchosen).*",
}
"""Such columns are about the subject, the choice or the outcome, without being it."""


def first_rows(frame: pd.DataFrame) -> str:
    """For a message: how each of the first columns begins."""
    beginnings = (", ".join(cell[:8] or "-" for cell in cells.text(frame[name].head(4))) for name in frame.columns[:12])
    return "; ".join(f"({number}) {beginning}" for number, beginning in enumerate(beginnings, 1))


def suggested_rules(candidates: dict[str, list[str]], frame: pd.DataFrame, choice: str | None) -> dict[str, str]:
    """For each standard column, a rule that uses its best candidate. `choice` is the choices' column, if known."""
    some = frame.head(ROWS_TO_JUDGE_BY)
    rules = {}
    for name, columns in candidates.items():
        ranked = sorted(columns, key=lambda column: _merit(name, column, cells.text(some[column])), reverse=True)
        rules[name] = ranked[0] if ranked else "NAME"
        if name == "reward" and ranked:
            rules[name] = _outcome_rule(ranked, some, choice or rules.get("choice", ""))
    return rules


def _merit(name: str, column: str, texts: pd.Categorical) -> tuple[bool, bool, float]:
    filled = ~cells.is_blank(texts)
    n_labels = len(cells.in_use(texts[filled]).categories)
    if name == "subject":
        suits = 1 <= n_labels <= max(1, int(filled.sum()) // 2)
    elif name == "choice":
        suits = 2 <= n_labels <= min(MAX_OPTIONS, max(4, int(filled.sum()) // 2))
    else:
        numbers = cells.numbers(texts)[filled]
        running_total = n_labels > 10 and (np.diff(numbers) < 0).mean() < 0.1
        suits = n_labels >= 2 and float(np.isnan(numbers).mean()) < 0.5 and not running_total
    # An instruction screen or a practice loop fills few rows. Misses leave only a few empty.
    return not re.fullmatch(_NOT_THE_THING[name], column), suits, min(0.6, round(float(filled.mean()), 1))


def _outcome_rule(ranked: Sequence[str], frame: pd.DataFrame, choice: str) -> str:
    best = ranked[0]
    if choice in frame and (by_option := _column_of_each_option(best, frame, choice)):
        plain = [column for column in ranked if column not in by_option.values()]
        if not plain or re.fullmatch(_NOT_THE_THING["reward"], plain[0]):
            return f"{choice}:{','.join(f'{label}={column}' for label, column in by_option.items())}"
        best = plain[0]
    if words := values_of_words(cells.text(frame[best])):
        return f"{best}:{words}"
    numbers = {
        column: cells.numbers(cells.text(frame[column]))
        for column in frame
        if column == best or re.fullmatch(LOSS, column)
    }
    return with_losses(best, numbers.pop(best), numbers) or best


def _column_of_each_option(one: str, frame: pd.DataFrame, choice: str) -> dict[str, str]:
    """Such as `reward0` and `reward1`, where the choices are 0 and 1."""
    labels = [label for label in cells.label_keys(cells.distinct(cells.labels(cells.text(frame[choice])))) if label]
    for stem in (one.removesuffix(label) for label in labels if one.endswith(label)):
        if len(found := {label: stem + label for label in sorted(labels) if stem + label in frame}) > 1:
            return found
    return {}


def with_losses(gain: str, gains: Floats, others: dict[str, Floats]) -> str | None:
    """A rule for the net outcome, where one column holds only gains and another only losses."""
    for name, losses in others.items():
        if re.fullmatch(LOSS, name) and not re.fullmatch(_NOT_THE_THING["reward"], name) and not (gains < 0).any():
            below, above = (losses < 0).any(), (losses > 0).any()
            # A stake is there on every trial, and a flag for losing says nothing new.
            sometimes = (np.nan_to_num(losses) == 0).any() and not np.array_equal(np.abs(losses), gains == 0)
            if below != above and sometimes:
                return f"{in_expression(gain)}{'+' if below else '-'}{in_expression(name)}"
    return None

"""The occasions between which reliability is asked: a log's sessions, or two halves of its blocks or contexts."""

from typing import Literal, NamedTuple

import pandas as pd

from hbelief._util.errors import InputError, column_hint
from hbelief.inference.formulas.conditions import conditions_of, half_of, varies_within
from hbelief.inference.formulas.formula import Formula, Term, parse_formula
from hbelief.logs import cells
from hbelief.logs.log import ChoiceLog

MAX_SESSIONS = 4
_FEWEST_SUBJECTS = 5


class Occasions(NamedTuple):
    """They are a predictor like any other, but one that every parameter takes, with a slope for each subject."""

    kind: Literal["retest", "split_half"]
    named: str
    """The log's column."""
    column: str
    """That of the conditions."""
    formula: Formula

    @property
    def term(self) -> Term:
        return self.formula.terms[0]

    @property
    def option(self) -> str:
        return f"--{self.kind.replace('_', '-')} {self.named}"

    def check(self, table: pd.DataFrame) -> None:
        """`table` is that of the conditions."""
        if (repeated := table.groupby("subject")[self.column].nunique().gt(1).sum()) < _FEWEST_SUBJECTS:
            hint = "" if self.kind == "retest" else " Each half needs one, at each level of any other predictor."
            raise InputError(
                f"{self.option} needs at least {_FEWEST_SUBJECTS} subjects with more than one {self.named}, and the "
                f"log has {repeated}.{hint}"
            )


def occasions_of(log: ChoiceLog, retest: str | None, split_half: str | None) -> list[Occasions]:
    found = []
    if retest is not None:
        column = _column(log, "--retest", retest)
        conditions = conditions_of(log, [column])
        sessions = conditions.table[column]
        if not varies_within(pd.factorize(sessions)[0], conditions.subject):
            raise InputError(
                f"--retest {column} needs subjects with more than one {column}, and each has one. A person must have "
                "the same name in every session."
            )
        if sessions.nunique() > MAX_SESSIONS:
            raise InputError(
                f"--retest takes up to {MAX_SESSIONS} sessions, and {column!r} has {sessions.nunique():,}. To compare "
                f"the odd ones with the even, use --split-half {column}."
            )
        is_quantity = sessions.nunique() > 2 and pd.api.types.is_numeric_dtype(sessions)
        found.append(Occasions("retest", column, column, _formula(column, as_labels=is_quantity)))
    if split_half is not None:
        column = _column(log, "--split-half", split_half)
        found.append(Occasions("split_half", column, half_of(column), _formula(half_of(column))))
    return found


def _column(log: ChoiceLog, option: str, name: str) -> str:
    if (key := cells.header_key(str(name))) not in log.table:
        raise InputError(
            f"{option} names {name!r}, but the log has no such column. {column_hint(key, list(log.table))}"
        )
    return key


def _formula(column: str, as_labels: bool = False) -> Formula:
    written = column if column.isidentifier() else f"`{column}`"
    written = f"C({written})" if as_labels else written
    return parse_formula(f"every_parameter ~ {written} + ({written} | subject)")

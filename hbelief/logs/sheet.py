"""Rows of text on their way to becoming a log. Each remembers where it came from, for messages."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError, counted
from hbelief.logs import cells
from hbelief.logs.column_names import holds_outcomes
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.words import values_of_words


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: Mapping[str, pd.Categorical]
    file: pd.Categorical
    row: Integers
    measured: Mapping[str, Floats] = field(default_factory=dict)
    """Extra columns that came as decimal numbers, and stay so."""
    from_path: frozenset[str] = frozenset()
    """Columns that hold a file's name or folder, and were not in the file."""
    semicolons: bool = False
    saved_as: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each column that has been given a standard one."""
    with_codes: Mapping[str, pd.Categorical] = field(default_factory=dict)
    """Columns as they were before their codes for no response were emptied."""

    def __len__(self) -> int:
        return len(self.row)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> pd.Categorical:
        return self.columns[name]

    @property
    def name(self) -> str:
        files = self.file.categories
        return files[0] if len(files) == 1 else f"{files[0]} and {counted(len(files) - 1, 'more file')}"

    def take(self, rows: Flags | Integers) -> Self:
        """`rows` is a mask, or a new order for them all."""
        masking = rows.dtype == bool
        if rows.all() if masking else (rows[1:] > rows[:-1]).all():
            return self
        columns = {
            name: cells.in_use(column[rows]) if masking else column[rows] for name, column in self.columns.items()
        }
        measured = {name: values[rows] for name, values in self.measured.items()}
        with_codes = {name: column[rows] for name, column in self.with_codes.items()}
        return replace(
            self, columns=columns, measured=measured, with_codes=with_codes, file=self.file[rows], row=self.row[rows]
        )

    def with_columns(self, columns: Mapping[str, pd.Categorical]) -> Self:
        return replace(self, columns={**self.columns, **columns})

    def text(self, name: str) -> pd.Categorical:
        """Any column, measured or not."""
        return self[name] if name in self else cells.text(pd.Series(self.measured[name]))

    @property
    def saved_order(self) -> Integers:
        """Numbers that put the rows in the order of their files, and within each as they were saved."""
        return self.file.codes.astype(np.int64) * (int(self.row.max()) + 1) + self.row

    def place(self, index: int) -> str:
        return f"{self.file[index]}, row {self.row[index]}"

    def refuse(self, bad: Flags, name: str, problem: str, fix: str, answer: Mapping[str, Any] | None = None) -> None:
        """Stop at the first bad cell of a column, if there is one."""
        if bad.any():
            first, more = int(bad.argmax()), int(bad.sum()) - 1
            value = self[name][first][:60]
            raise Refusal(
                f"{self.place(first)}, column {self.saved_as.get(name, name)!r}: "
                f"{repr(value) if value else 'an empty cell'} {problem}"
                f"{f' (and so in {counted(more, "more row")})' if more else ''}. {fix}",
                answer,
            )

    def refuse_disguised(self, name: str, disguised: Flags, fix: str = cells.LOOKALIKES_FIX) -> None:
        """A label with markup or stray characters round it would be passed over, or become one of its own."""
        if disguised.any():
            label = cells.bare(pd.Series([self[name][int(disguised.argmax())]], dtype="str"))[0]
            self.refuse(disguised, name, f"may or may not be the label {label!r}", fix)

    def numbers(self, name: str, matter: Flags | bool = True) -> Floats:
        """A column of numbers, NaN where blank. Other text is refused in the rows that matter."""
        column = self[name]
        parsed = cells.numbers(column)
        unread = np.isnan(parsed) & ~cells.is_blank(column)
        has_codes = f"{name}_code" in {*self.columns, *self.measured} and not holds_outcomes(name)
        fix = f"Its codes are in '{name}_code'." if has_codes else "Write a plain number, or leave the cell empty."
        self.refuse(unread & matter, name, "is not a number", fix)
        for mark in ",." if self.semicolons else ",":
            self.refuse(
                cells.maybe_thousands(column, mark) & matter,
                name,
                f"is ambiguous: {mark!r} may mark thousands or decimals",
                "Save the numbers without thousands marks, in a comma-separated file with decimal points.",
            )
        return parsed

    def outcomes(self, name: str, matter: Flags | bool) -> Floats:
        """As `numbers`, but words may stand for outcomes, and one among numbers may be a code for none."""
        column = self[name]
        try:
            return self.numbers(name, matter)
        except InputError as error:
            parsed = cells.numbers(column)
            unread = np.isnan(parsed) & ~cells.is_blank(column) & matter
            word, source = column[int(unread.argmax())], self.saved_as.get(name, name)
            if not unread.any() or any(map(str.isdigit, word)):
                raise
            if not np.isnan(parsed).all():
                fix = f"If it means that none was shown, pass --no-outcome={shlex.quote(word)}."
                raise Refusal(f"{error} {fix}", {"no_outcome": [word]}) from None
            known = values_of_words(column[unread])
            rule = f"{source}:{known or ','.join(f'{word}=VALUE' for word in column[unread].unique()[:4])}"
            standard = name if holds_outcomes(name) else "reward"
            fix = f"To give words their values, pass {column_option(standard, rule)}."
            raise Refusal(f"{error} {fix}", by_rules(**{standard: rule}) if known else None) from None

    def flags(self, name: str, blank: bool) -> Flags:
        parsed = cells.flags(self[name])
        unread = np.isnan(parsed) & ~cells.is_blank(self[name])
        self.refuse(unread, name, "is not a flag", "Write 1 or 0, true or false, or yes or no.")
        return np.where(np.isnan(parsed), blank, parsed == 1)

"""A trial that lies on several rows, such as a cue's, a response's and an outcome's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Integers
from hbelief.logs import cells
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.expressions import in_expression
from hbelief.logs.sheet import Sheet


@dataclass(frozen=True, eq=False)
class TrialRows:
    rows: Sheet
    """Each trial's together, and in time order."""
    starts: Flags
    marked_by: tuple[str, ...]
    """The columns by which the first rows were found."""

    @cached_property
    def trial(self) -> Integers:
        return np.cumsum(self.starts) - 1

    def joined(self) -> Sheet:
        """A row for each trial, with the first cell of each column that is not empty."""
        rows = self.rows
        return replace(
            rows.take(self.starts),
            columns={name: self.first(column) for name, column in rows.columns.items()},
            measured={
                name: pd.Series(values).groupby(self.trial).first().to_numpy() for name, values in rows.measured.items()
            },
            with_codes={name: self.first(column) for name, column in rows.with_codes.items()},
        )

    def first(self, column: pd.Categorical, backwards: bool = False) -> pd.Categorical:
        filled = np.flatnonzero(~cells.is_blank(column, cells.BLANKS))[:: -1 if backwards else 1]
        trials, places = np.unique(self.trial[filled], return_index=True)
        taken = np.flatnonzero(self.starts)
        taken[trials] = filled[places]
        return cells.in_use(column[taken])

    def _second_values(self, column: pd.Categorical) -> Flags:
        keys = cells.recode(cells.labels(column), cells.label_keys)
        return np.asarray(keys != "") & (np.asarray(keys) != np.asarray(self.first(keys))[self.trial])

    def holds_several(self, column: pd.Categorical) -> bool:
        return bool(self._second_values(column).any())

    def check_none_is_two(self) -> None:
        """Where a trial's first row is lost or misspelt, the trial before takes its other rows.

        That shows as kinds of row which nearly every trial has at most once, and which one has twice.
        """
        for name in (name for name in self.marked_by if name in self.rows):
            kind = cells.recode(cells.labels(self.rows[name]), cells.label_keys)
            later = np.flatnonzero(~self.starts & np.asarray(kind != ""))
            rows = pd.DataFrame({"trial": self.trial[later], "kind": kind.codes[later], "row": later})
            again = rows[rows.duplicated(["trial", "kind"])]
            n_trials, n_with_it_twice = (part.groupby("kind")["trial"].nunique() for part in (rows, again))
            usual = n_trials[n_trials > self.starts.sum() / 2].index
            lone = n_with_it_twice[n_with_it_twice <= n_trials[n_with_it_twice.index] / 10].index.intersection(usual)
            # A row that was only logged twice follows its twin.
            again = again[again["kind"].isin(lone) & (kind.codes[again["row"] - 1] != again["kind"])]
            twice = again[again.groupby("trial")["kind"].transform("nunique") >= max(2, len(usual))]
            fix = "A trial's first row seems to be lost before it. Put that back, or mend --trial-start."
            self.rows.refuse(np.isin(np.arange(len(kind)), twice["row"][:1]), name, "comes twice in one trial", fix)

    def only(self, column: pd.Categorical, source: str, name: str, picks: str = "") -> pd.Categorical:
        """Each trial's one value. `column` holds what the rule for `name` found in the rows of `source`.

        `picks` is the right side of that rule, if it picks by the source's values.
        """
        column = cells.recode(column, lambda texts: texts.mask(texts.str.lower().isin(cells.NOTHING), ""))
        if not (second := self._second_values(column)).any():
            return self.first(column)
        row, read = int(second.argmax()), in_expression(self.rows.saved_as.get(source, source))
        rules = {"first_key": f"start({read})", name: f"first_key:{picks}"} if picks else {name: f"start({read})"}
        # As where a later screen is ended with a button.
        likely = name == "choice" and np.mean(column[self.starts] != "") > 0.5
        options = " ".join(column_option(*rule) for rule in rules.items())
        raise Refusal(
            f"{self.rows.place(row)}: for the {name}, column {read!r} gives {column[row]!r}, but an earlier row of "
            f"that trial gave {self.first(column)[self.trial[row]]!r}. "
            + f"If only a trial's first row holds its choice, pass {options}. "
            * bool(likely)
            + "If a new trial has begun, mend --trial-start. Otherwise, say which row counts, in a --column rule with "
            f"first({read}), last({read}), first({read}, CONDITION) or any(CONDITION).",
            by_rules(**rules) if likely else None,
        )

"""What a learner may read of a log beyond its standard fields, as arrays over the trials of its lanes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError, column_hint, listing
from hbelief.logs import cells
from hbelief.logs.column_names import BLOCK_IN_FILE
from hbelief.logs.fields import FIELDS

_SIDES = {"left": 1.0, "l": 1.0, "right": 0.0, "r": 0.0}
_NAME_THE_FIRST = ("listed_first", "first", "left")


class Input(NamedTuple):
    """One thing that a learner reads. `Trial` says what each kind is."""

    kind: Literal["field", "response", "number", "equals", "of_option", "named_in", "is_option", "first", "sorts_first"]
    column: str = ""
    label: str = ""

    @property
    def per_option(self) -> bool:
        return FIELDS[self.column].per_option if self.kind == "field" else self.kind not in ("number", "equals")

    @property
    def is_flag(self) -> bool:
        return FIELDS[self.column].is_flag if self.kind == "field" else self.kind not in ("number", "of_option")

    def __str__(self) -> str:
        if self.kind in ("field", "first", "sorts_first"):
            return f"trial.{self.column or self.kind}"
        arguments = ", ".join(map(repr, filter(None, [self.column, self.label])))
        return f"trial[{arguments}]" if self.kind == "number" else f"trial.{self.kind}({arguments})"


@dataclass(frozen=True, eq=False)
class Columns:
    """A log's table. Each array has a row for each trial of its lanes, and NaN or "" where a cell is blank."""

    table: pd.DataFrame
    rows: Integers
    """The row of `table` for each trial, which is also their order in time."""
    lane_length: Integers
    option_labels: np.ndarray  # (lane, option); "" for one that the lane never names
    offered: Flags  # (trial, option)
    rules: Mapping[str, str] = field(default_factory=dict)
    """By column, the rule that made it."""
    _known: dict[object, np.ndarray] = field(default_factory=dict)

    def read(self, source: Input) -> Floats:
        """Flags are 1 or 0. Each subject's own fit reads it again, so it is kept."""
        if source not in self._known:
            self._known[source] = self._read(source)
        return self._known[source]

    def _read(self, source: Input) -> Floats:
        match source.kind:
            case "number":
                return self.numbers(source.column, strictly=True)
            case "equals":
                labels = self.labels(source.column)
                return _flags(labels == self._occurring(source.label, labels, f"column {source.column!r}"), labels)
            case "of_option":
                if not self._by_label(source.column):
                    raise InputError(f"The log has no columns {source.column}_<option>, which {source} reads.")
                return self.of_options(source.column, strictly=True)
            case "named_in":
                return self._named_in(source.column)
            case "is_option":
                label = self._occurring(source.label, self.option_keys, "choices")
                return (self.option_keys == label)[self.lane].astype(np.float64)
            case "sorts_first":
                return self._sorts_first()
        return self._first()

    @cached_property
    def lane(self) -> Integers:
        return np.repeat(np.arange(len(self.lane_length)), self.lane_length)

    @cached_property
    def option_keys(self) -> np.ndarray:
        """(lane, option) labels in one spelling. An option that a lane never names takes the name that is left over."""
        codes, labels = pd.factorize(self.option_labels.ravel())
        keys = (
            cells.label_keys(pd.Series(labels, dtype="str")).to_numpy(object)[codes].reshape(self.option_labels.shape)
        )
        return self._with_names(keys, dict.fromkeys(set(keys.flat) - {""}, np.ones(len(keys), dtype=bool)))

    def _with_names(self, keys: np.ndarray, in_lanes: dict[str, Flags]) -> np.ndarray:
        keys, exists = keys.copy(), np.logical_or.reduceat(self.offered, np.cumsum(self.lane_length) - self.lane_length)
        for lane in np.flatnonzero((exists & (keys == "")).any(axis=1)):
            keys[lane] = with_names(keys[lane], exists[lane], [key for key in sorted(in_lanes) if in_lanes[key][lane]])
        return keys

    def _column(self, name: str) -> pd.Categorical:
        if name not in self.table:
            hint = column_hint(name, list(self.table))
            raise InputError(f"The learner reads the column {name!r}, which the log does not have. {hint}")
        return cells.text(self.table[name])[self.rows]

    def labels(self, name: str) -> np.ndarray:
        return _in_one_spelling(self._column(name))

    def codes(self, name: str) -> Integers:
        """Equal for equal labels, and -1 where blank. A log without blocks or contexts has one of each."""
        if name in ("block", "context"):
            return self.table[name].array.codes[self.rows].astype(np.int64) if name in self.table else 0 * self.rows
        if name not in self._known:
            labels = self.labels(name)
            self._known[name] = np.where(labels == "", -1, pd.factorize(labels)[0])
        return self._known[name]

    @cached_property
    def time_across_blocks(self) -> Integers:
        """The table has its blocks in the order of their labels, which need not be their order in time."""
        table = self.table
        if "block" not in table:
            return self.rows
        if "trial" in table and not table[table["choice"] != ""].duplicated(["subject", "trial"]).any():
            return np.argsort(np.argsort(table["trial"].to_numpy(), kind="stable"))[self.rows]
        labels = pd.Series(table["block"].cat.categories, dtype="str")
        in_words = labels[labels != ""].str.replace(r"[0-9.]+", "", regex=True).nunique() > 1
        if in_words or (BLOCK_IN_FILE in table and (table.groupby("subject")[BLOCK_IN_FILE].diff() < 0).any()):
            raise InputError(
                f"The learner carries a state from block to block, but the order of the blocks {listing(labels, 4)} is "
                "not known. Number the blocks in the order played, or let `trial` run on through them."
            )
        return self.rows

    def numbers(self, name: str, strictly: bool = False) -> Floats:
        if name in self.table and pd.api.types.is_numeric_dtype(self.table[name]):
            return self.table[name].to_numpy(np.float64)[self.rows]
        column = self._column(name)
        numbers = cells.numbers(column)
        if strictly and (words := np.isnan(numbers) & ~cells.is_blank(column)).any():
            raise InputError(
                f"The learner reads the column {name!r} as numbers, but it holds "
                f"{listing(pd.unique(column[words]), 4)}. For labels, write trial.equals(COLUMN, LABEL)."
            )
        return numbers

    def _by_label(self, prefix: str) -> dict[str, str]:
        names = (name for name in self.table if name.startswith(f"{prefix}_"))
        return {cells.label_key(name.removeprefix(f"{prefix}_")): name for name in names}

    def of_options(self, prefix: str, strictly: bool = False) -> Floats:
        """The columns `PREFIX_<option>` as (trial, option); NaN where there is none."""
        found = np.full(self.offered.shape, np.nan)
        if columns := {key: self.numbers(name, strictly) for key, name in self._by_label(prefix).items()}:
            # A header's spaces have become underscores.
            keys = np.vectorize(cells.header_key, otypes=[object])(self.option_keys)
            keys = self._with_names(
                keys, {key: np.bincount(self.lane, np.isfinite(columns[key])) > 0 for key in columns}
            )
            for key, values in columns.items():
                np.copyto(found, values[:, None], where=(keys == key)[self.lane])
        return found

    def _occurring(self, label: str, labels: np.ndarray, where: str) -> str:
        if label not in (present := set(labels.flat)):
            others = listing(sorted(present - {""}, key=cells.natural_key))
            raise InputError(f"The learner looks for {label!r} in the log's {where}, which has only {others}.")
        return label

    def _named_in(self, name: str, column: pd.Categorical | None = None) -> Floats:
        labels = _in_one_spelling(self._column(name) if column is None else column)
        keys = self._with_names(
            self.option_keys, {key: np.bincount(self.lane, labels == key) > 0 for key in set(labels) - {""}}
        )
        named = keys[self.lane] == labels[:, None]
        if (stray := ~named.any(axis=1) & (labels != "")).any():
            trial = stray.argmax()
            raise InputError(
                f"The learner takes the column {name!r} to name an option, but {self.place(trial)} has "
                f"{labels[trial]!r} there, and the options {listing(filter(None, keys[self.lane[trial]]))}."
            )
        return _flags(named, labels[:, None])

    def _sorts_first(self) -> Floats:
        labels = sorted(set(self.option_keys.flat), key=cells.natural_key)
        rank = pd.Index(labels).get_indexer(self.option_keys.ravel()).reshape(self.option_keys.shape)[self.lane]
        first = rank == rank.min(axis=1, where=self.offered, initial=len(labels), keepdims=True)
        # Beside an option that was never named, the one that was is only first because it was chosen.
        return (first & (self.option_keys != "")[self.lane]).astype(np.float64)

    def _first(self) -> Floats:
        if name := next((name for name in _NAME_THE_FIRST if name in self.table), None):
            return self._named_in(name)
        if "side" in self.table and set(sides := self.labels("side")) <= {"", *_SIDES} and self._offers_two:
            chose_left = np.array([_SIDES.get(side, np.nan) for side in sides])[:, None]
            return np.where(self._named_in("choice") == 1, chose_left, 1 - chose_left) * self.offered
        if "offered" in self.table:
            listed = [label.split("|") for label in set(self.labels("offered"))]
            # Options that are always listed in one order were probably sorted, which says nothing of their places.
            if len({frozenset(options) for options in listed}) < len(listed):
                first = cells.recode(self._column("offered"), lambda texts: texts.str.split("|").str[0].astype("str"))
                return self._named_in("offered", first)
        if (options := set(self.option_keys.flat) - {""}) in ({"left", "right"}, {"l", "r"}):
            return self.read(Input("is_option", label=min(options)))
        raise InputError(
            "The learner needs to know which option was on the left or listed first, and the log does not say. Add a "
            "column `listed_first` with that option's label, or a column `side` with the side chosen, left or right."
        )

    @property
    def _offers_two(self) -> bool:
        return bool(self.offered.sum(axis=1).max() <= 2)

    def place(self, trial: int | np.integer) -> str:
        """For a message."""
        row = self.table.iloc[self.rows[trial]]
        return ", ".join(f"{name} {row[name]}" for name in ("subject", "block", "trial") if name in row)


def _in_one_spelling(column: pd.Categorical) -> np.ndarray:
    return np.asarray(cells.recode(cells.labels(column, cells.BLANKS), cells.label_keys), dtype=object)


def _flags(holds: Flags, labels: np.ndarray) -> Floats:
    return np.where(labels == "", np.nan, holds)


def with_names(labels: np.ndarray, present: Flags, known: list[str]) -> np.ndarray:
    """One lane's labels, with its unnamed options named, if `known` leaves just as many names over."""
    unnamed, spare = present & (labels == ""), [label for label in known if label not in labels]
    named = labels.copy()
    if len(spare) == unnamed.sum():
        named[unnamed] = spare
    return named

"""Working out an expression for every row. A column is read as numbers, flags or labels, by what it is used with."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError, column_hint
from hbelief.logs import cells
from hbelief.logs.ordering import combined_codes
from hbelief.logs.rules.expressions import EXAMPLE, OF_A_TRIALS_ROWS, Expression, function_of, in_expression, parse
from hbelief.logs.rules.patterns import found_in, n_groups
from hbelief.logs.rules.trial_rows import TrialRows
from hbelief.logs.sheet import Sheet

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod, ast.Pow: np.power,
    ast.Eq: operator.eq, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "log": np.log, "exp": np.exp, "sqrt": np.sqrt, "round": np.round,
    "min": lambda *values: reduce(np.minimum, values), "max": lambda *values: reduce(np.maximum, values),
}  # fmt: skip
_NAME_BOTH = "If it is, spell them alike. If not, name both, as in x == 'A' and x != 'A*'."
_ENDS: dict[str, tuple[ast.cmpop, ast.cmpop]] = {
    "both": (ast.GtE(), ast.LtE()), "left": (ast.GtE(), ast.Lt()), "right": (ast.Gt(), ast.LtE()),
    "neither": (ast.Gt(), ast.Lt()),
}  # fmt: skip


class _Texts(NamedTuple):
    cells: pd.Categorical
    name: str


type _Value = Floats | _Texts | str | float | None
"""For each row or for all. True is 1, false is 0, and what is not known is NaN."""


def rows_where(sheet: Sheet, text: str, option: str, notes: list[str]) -> Flags:
    """The rows for which a filter holds. `option` names it in messages."""
    about = f"{option} {text!r}"
    return Scope(sheet, about, notes, filters=True).holds(parse(text, about))


@dataclass(frozen=True)
class Scope:
    """The columns that an expression may read, and how it reads them."""

    sheet: Sheet
    about: str
    notes: list[str] = field(default_factory=list)
    filters: bool = False
    """An empty cell fails a filter's comparisons. In a derived column, it leaves the result empty."""
    matter: Flags | bool = True
    """The rows in which a word is refused where a number should be."""
    mixed: bool = False
    """Rows of several kinds may have numbers and words in one column."""
    adds_outcomes: bool = False
    runs: Integers | None = None
    """Equal along the rows that `previous` follows. By default, a subject's in one file."""
    trial_rows: TrialRows | None = None
    read: Callable[[str], pd.Categorical | None] = lambda name: None
    """Gives a column in place of the sheet's."""
    named: Collection[str] = ()
    """The labels that the whole expression names."""

    def holds(self, expression: Expression) -> Flags:
        return np.asarray(replace(self, named=expression.constants)._truth(expression.tree) == 1)

    def column(self, expression: Expression) -> pd.Categorical:
        return self._texts(replace(self, named=expression.constants)._value(expression.tree))

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.about}{problem}")

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Constant(bool() | int() | float() as number):
                return float(number)
            case ast.Constant(str() | None as text):
                return text
            case ast.Name(name):
                return self._named(name)
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return 1 - self._truth(operand)
            case ast.UnaryOp(sign, operand):
                return self._numbers(self._value(operand)) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BoolOp(joiner, operands):
                return _joined(map(self._truth, operands), float(isinstance(joiner, ast.Or)))
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare(left, comparisons, others):
                pairs = zip(comparisons, pairwise(map(self._side, [left, *others])), strict=True)
                return _joined((self._compared(comparison, *sides) for comparison, sides in pairs), 0.0)
            case ast.IfExp(test, body, otherwise):
                holds = self._truth(test)
                branches = {1: body, 0: otherwise}.items()
                scopes = [(replace(self, matter=self.matter & (holds == case)), branch) for case, branch in branches]
                return self._either(holds, *(scope._value(branch) for scope, branch in scopes))
            case ast.Call():
                return self._call(function_of(node), node.args)
        self._refuse(": a list belongs after `in`.")

    def _named(self, name: str) -> _Value:
        if (column := self.read(name)) is not None:
            return _Texts(column, name)
        if name in self.sheet.measured:
            return self.sheet.measured[name]
        if name not in self.sheet:
            if standard := [new for new, old in self.sheet.saved_as.items() if old == name and new in self.sheet]:
                return self._named(standard[0])
            hint = column_hint(name, [*self.sheet.columns, *self.sheet.measured])
            self._refuse(f": the log has no column {name!r}. {hint} Text needs quotes.")
        return _Texts(self.sheet[name], name)

    def _numbers(self, value: _Value) -> Floats:
        if isinstance(value, str):
            self._refuse(f" cannot be worked out: {value!r} is text, where a number should be.")
        if not isinstance(value, _Texts):
            return np.broadcast_to(np.nan if value is None else value, len(self.sheet))
        if (flags := _as_flags(value)) is not None:
            return flags
        numbers = self.sheet.with_columns({value.name: value.cells}).numbers(value.name, self.matter)
        if value.name == "subject":
            names = cells.numbers(pd.Categorical(cells.distinct(value.cells)))
            if pd.Series(names).dropna().duplicated().any():
                self._refuse(": subjects are text here. Put them in quotes, as in subject == '07'.")
        return numbers

    def _texts(self, value: _Value) -> pd.Categorical:
        if isinstance(value, _Texts):
            return value.cells
        if isinstance(value, str):
            return cells.text(pd.Series([value]))[np.zeros(len(self.sheet), dtype=np.int8)]
        return cells.of_numbers(self._numbers(value))

    def _truth(self, node: ast.expr) -> Floats:
        holds = self._numbers(self._value(node))
        if not np.isin(holds[~np.isnan(holds)], (0, 1)).all():
            self._refuse(f" is not true or false for each row. {EXAMPLE}")
        return self._known(holds == 1, np.isnan(holds))

    def _known(self, holds: Flags, empty: Flags) -> Floats:
        return np.where(empty, 0.0 if self.filters else np.nan, holds)

    def _arithmetic(self, node: ast.BinOp) -> Floats:
        left, right = self._numbers(self._value(node.left)), self._numbers(self._value(node.right))
        terms = [Expression("", side).columns for side in (node.left, node.right)]
        adds = self.adds_outcomes and isinstance(node.op, ast.Add | ast.Sub) and all(terms)
        if adds and (lone := (np.isnan(left) != np.isnan(right)) & self.matter).any():
            row = int(lone.argmax())
            empty = in_expression(terms[int(np.isnan(right[row]))][0])
            self._refuse(
                f": in {self.sheet.place(row)}, only one of two terms is empty. If it adds nothing, write "
                f"{empty}.fillna(0), or previous({empty}, 0) for a first row. If there was no outcome, write "
                "OUTCOME if CONDITION else None."
            )
        return self._calculated(_OPERATORS[type(node.op)], left, right)

    def _calculated(self, function: Callable[..., Floats], *operands: Floats) -> Floats:
        with np.errstate(all="ignore"):
            result = function(*operands)
        empty = np.isnan(operands).any(axis=0)
        if not self.filters and (failed := ~np.isfinite(result) & ~empty & self.matter).any():
            self._refuse(f" is not a finite number in {self.sheet.place(int(failed.argmax()))}.")
        return np.where(empty, np.nan, result)

    def _side(self, node: ast.expr) -> _Value | list[ast.expr]:
        """Worked out once, however many comparisons it is in. A list's items wait until each is needed."""
        return node.elts if isinstance(node, ast.List | ast.Tuple) else self._value(node)

    def _compared(self, comparison: ast.cmpop, left: _Value | list[ast.expr], right: _Value | list[ast.expr]) -> Floats:
        if isinstance(comparison, ast.NotEq | ast.NotIn):
            return 1 - self._compared(ast.Eq(), left, right)
        equality = isinstance(comparison, ast.Eq | ast.In)
        if equality and isinstance(left, list):
            left, right = right, left
        if isinstance(left, list) or (isinstance(right, list) and not equality):
            self._refuse(": a list belongs after `in`.")
        if not isinstance(right, list):
            for column, label in ((left, right), (right, left)) if equality else ():
                self._check_none_is_disguised(column, [label])
            return self._pair(operator.eq if equality else _OPERATORS[type(comparison)], left, right)
        labels = [self._value(item) for item in right if isinstance(item, ast.Constant)]
        self._check_none_is_disguised(left, labels)
        as_labels = any(isinstance(label, str) for label in labels)
        equal = (self._pair(operator.eq, left, self._value(item), as_labels) for item in right)
        return _joined(equal, 1.0) if right else np.zeros(len(self.sheet))

    def _pair(self, compare: Callable[[Any, Any], Any], left: _Value, right: _Value, as_labels: bool = False) -> Floats:
        sides, equality = (left, right), compare is operator.eq
        for one, other in (sides, sides[::-1]) if equality else ():
            if other is None or (isinstance(other, str) and _names_a_blank(other, one)):
                return self._is_empty(one).astype(float)
        wordy = any(map(_has_words, sides))
        if as_labels or any(isinstance(side, str) for side in sides):
            return self._pair_of_labels(compare, left, right)
        if wordy and (all(isinstance(side, _Texts) for side in sides) or (equality and self.mixed)):
            return self._pair_of_labels(compare, left, right)
        first, second = map(self._numbers, sides)
        return self._known(compare(first, second), np.isnan(first) | np.isnan(second))

    def _pair_of_labels(self, compare: Callable[[Any, Any], Any], left: _Value, right: _Value) -> Floats:
        names = [side.name for side in (left, right) if isinstance(side, _Texts)]
        first, second = map(self._texts, (left, right))
        if "subject" not in names:
            first, second = (
                cells.recode(cells.labels(side, cells.BLANKS), cells.label_keys) for side in (first, second)
            )
        for literal, written, column in ((left, first, second), (right, second, first)):
            if isinstance(literal, str) and names and compare is operator.eq and written[0] not in column.categories:
                self.notes.append(f"{self.about}: no row has {written[0]!r} in column {names[0]!r}.")
        # Ranks in one order of all the labels compare as the labels do.
        order = first.categories.union(second.categories).sort_values()
        ranks = (order.get_indexer(side.categories)[side.codes] for side in (first, second))
        return self._known(compare(*ranks), np.asarray(first == "") | np.asarray(second == ""))

    def _check_none_is_disguised(self, value: _Value, others: Sequence[_Value]) -> None:
        """A label that is spelt a little otherwise would be passed over, and its trial lost."""
        labels = [str(other) for other in others if isinstance(other, str) or (self.mixed and isinstance(other, float))]
        if labels and isinstance(value, _Texts) and value.name != "subject":
            self._refuse_disguised(value, cells.in_disguise(value.cells, labels, rare=not self.mixed))

    def _refuse_disguised(self, value: _Texts, disguised: Flags) -> None:
        if disguised.any():
            unnamed = disguised & ~cells.holds(value.cells, list(self.named)) & self.matter
            self.sheet.with_columns({value.name: value.cells}).refuse_disguised(value.name, unnamed, _NAME_BOTH)

    def _is_empty(self, value: _Value) -> Flags:
        if isinstance(value, _Texts) and value.name == "subject":
            return np.asarray(value.cells == "")
        if isinstance(value, _Texts):
            return cells.is_blank(value.cells, cells.BLANKS if _has_words(value) else cells.NOTHING)
        return np.zeros(len(self.sheet), dtype=bool) if isinstance(value, str) else np.isnan(self._numbers(value))

    def _either(self, holds: Floats, first: _Value, second: _Value) -> _Value:
        """Empty where `holds` is not known."""
        if not any(isinstance(value, _Texts | str) for value in (first, second)):
            return np.select([holds == 1, holds == 0], [self._numbers(first), self._numbers(second)], np.nan)
        texts = [np.asarray(self._texts(value), dtype=object) for value in (first, second)]
        name = next((value.name for value in (first, second) if isinstance(value, _Texts)), "the result")
        return _Texts(cells.text(pd.Series(np.select([holds == 1, holds == 0], texts, ""))), name)

    def _call(self, name: str, arguments: Sequence[ast.expr]) -> _Value:
        owner, *rest = arguments
        if name in OF_A_TRIALS_ROWS:
            return self._of_a_trials_rows(name, owner, *rest)
        if name in _OF_NUMBERS:
            return self._calculated(_OF_NUMBERS[name], *(self._numbers(self._value(node)) for node in arguments))
        if name == "isin":
            return self._compared(ast.In(), self._side(owner), self._side(rest[0]))
        if name == "between":
            if (ends := self._words(rest[2])[0] if rest[2:] else "both") not in _ENDS:
                self._refuse(": the ends that `between` includes are 'both', 'left', 'right' or 'neither'.")
            middle, tests = self._side(owner), zip(_ENDS[ends], map(self._side, rest), strict=False)
            return _joined((self._compared(test, middle, end) for test, end in tests), 0.0)
        value = self._value(owner)
        if name.startswith("str."):
            return self._searched(name.removeprefix("str."), value, self._words(rest[0]))
        if name in ("isna", "notna"):
            return (self._is_empty(value) == (name == "isna")).astype(float)
        if name == "cumsum":
            return pd.Series(self._numbers(value)).fillna(0).groupby(self._runs()).cumsum().to_numpy()
        if name == "previous":
            value = self._previous(value)
        return self._either(self._is_empty(value).astype(float), self._value(rest[0]), value) if rest else value

    def _runs(self) -> Integers:
        if self.runs is not None:
            return self.runs
        return combined_codes([self.sheet.file, *(self.sheet[name] for name in ["subject"] if name in self.sheet)])

    def _previous(self, value: _Value) -> _Value:
        rows, runs = pd.Series(np.arange(len(self.sheet))).mask(self._is_empty(value)), self._runs()
        earlier = rows.groupby(runs).ffill().groupby(runs).shift()
        places = earlier.fillna(0).to_numpy(np.int64)
        moved = value._replace(cells=value.cells[places]) if isinstance(value, _Texts) else self._numbers(value)[places]
        return self._either(earlier.notna().to_numpy(float), moved, None)

    def _words(self, node: ast.expr) -> list[str]:
        words = [item.value if isinstance(item, ast.Constant) else None for item in _items(node)]
        if not words or None in words:
            self._refuse(" needs text in quotes, as in stimulus.str.contains('face').")
        return list(map(str, words))

    def _searched(self, method: str, value: _Value, words: list[str]) -> _Value:
        """The text as it stands is searched, without regard to case."""
        column, plain = self._texts(value), "|".join(map(re.escape, words))
        written = {"startswith": f"^(?:{plain})", "endswith": rf"(?:{plain})\Z"}.get(method, "|".join(words))
        texts, name = cells.as_seen(cells.distinct(column)), value.name if isinstance(value, _Texts) else "the result"
        if method == "extract" and n_groups(written, self.about) != 1:
            self._refuse(": the pattern needs exactly one group in parentheses.")
        found = found_in(texts, written, self.about, any_case=True)
        if self.mixed:
            when_bare = found_in(cells.bare(texts), written, self.about, any_case=True)
            self._refuse_disguised(_Texts(column, name), cells.rows_with(column, found.isna() & when_bare.notna()))
        if method == "extract":
            return _Texts(cells.text(found)[column.codes], name)
        holds = cells.rows_with(column, found.notna())
        return holds.astype(float) if self.filters else self._known(holds, self._is_empty(value))

    def _of_a_trials_rows(self, name: str, node: ast.expr, condition: ast.expr | None = None) -> _Value:
        if not (trials := self.trial_rows):
            self._refuse(
                f": {name}() reads the several rows of a trial, so it needs --trial-start and a --column rule."
            )

        def of_whole_trial(column: str) -> pd.Categorical | None:
            return self.sheet[column][trials.trial] if column in self.sheet and column not in trials.rows else None

        rows = Scope(
            trials.rows, self.about, self.notes, mixed=True, runs=trials.trial, read=of_whole_trial, named=self.named
        )
        if name == "any":
            return np.minimum(np.bincount(trials.trial, rows._truth(node) == 1), 1.0)
        if name == "sum":
            return pd.Series(rows._numbers(rows._value(node))).groupby(trials.trial).sum(min_count=1).to_numpy()
        value = rows._value(ast.IfExp(condition, node, ast.Constant(None)) if condition else node)
        column = rows._texts(value)
        taken = cells.in_use(column[trials.starts]) if name == "start" else trials.first(column, name == "last")
        return _Texts(taken, value.name if isinstance(value, _Texts) else "the result")


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _joined(truths: Iterable[Floats], decisive: float) -> Floats:
    """`or` if one true operand decides it, and `and` if one false one does. Else one that is not known spoils it."""

    def join(first: Floats, second: Floats) -> Floats:
        return np.where((first == decisive) | (second == decisive), decisive, np.maximum(first, second))

    return reduce(join, truths)


def _names_a_blank(text: str, column: _Value) -> bool:
    """As in `key != ''` or `value == 'n/a'`. A subject may be called NA."""
    is_subject = isinstance(column, _Texts) and column.name == "subject"
    return text.strip().lower() in ({""} if is_subject else cells.BLANKS)


def _as_flags(value: _Texts) -> Floats | None:
    flags, words = cells.flags(value.cells), set(cells.distinct(value.cells).str.lower().head(20))
    if {"f", "n"} <= words or {"t", "y"} <= words:
        return None  # They are keys, which as flags would be equal.
    return None if value.name == "subject" or np.isnan(flags[~cells.is_blank(value.cells)]).any() else flags


def _has_words(value: _Value) -> bool:
    return (
        isinstance(value, _Texts) and isinstance(cells.typed(value.cells), pd.Categorical) and _as_flags(value) is None
    )

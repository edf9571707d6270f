"""The right side of `--column NAME=RULE`. Some can be read in several ways, and the file's columns decide."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

import pandas as pd

from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.column_names import NUMBERED, PER_OPTION, REQUIRED, STANDARD, holds_numbers
from hbelief.logs.refusal import column_option
from hbelief.logs.rules.expressions import Expression, in_expression, parse
from hbelief.logs.rules.patterns import n_groups

_PICK = re.compile(r"([^:]+):([^=,]+=[^=,]+(?:,[^=,]+=[^=,]+)*)")
_ORDER = re.compile(r"(.+,.+) by (label|place)", re.IGNORECASE)
_QUOTED = re.compile(r"""(['"])(.*)\1""")


@dataclass(frozen=True)
class Rule:
    """How to make one column. No `sources` means that the log has no such column."""

    sources: tuple[str, ...] = ()
    inverted: bool = False
    pattern: str = ""
    by_value: tuple[tuple[str, str], ...] = ()
    """For a value of the source, the column to read."""
    given: tuple[tuple[str, str], ...] = ()
    """For a value of the source, what it stands for."""
    expression: Expression | None = None
    terms: tuple[tuple[int, str], ...] = ()
    """The signs and columns of a sum of outcomes."""
    order: str = ""
    """Of several columns of forgone outcomes: `label` or `place`, if that was said."""
    made_by: Callable[..., pd.Series] | None = None
    """A function of the sources' labels, for a coding that no written rule can express."""

    def __bool__(self) -> bool:
        return bool(self.sources)

    @property
    def columns_read(self) -> tuple[str, ...]:
        return *self.sources, *dict(self.by_value).values()

    @property
    def picks(self) -> bool:
        return bool(self.by_value or self.given)

    @property
    def lists_columns(self) -> bool:
        return len(self.sources) > 1 and not (self.expression or self.terms or self.made_by)

    @property
    def is_copy(self) -> bool:
        return len(self.sources) == 1 and self == Rule(self.sources)


def readings(name: str, written: str) -> list[Rule]:
    """Each way to read a rule. A column that is really called `gain-loss` comes before the sum."""
    about = f"--column {name}={written}"
    if written.lower() == "none":
        if name in REQUIRED:
            raise InputError(f"{about}: every log needs a {name}.")
        return [Rule()]
    computed = _computed(name, written, about)
    try:
        plain = list(_plain(name, written, about))
    except InputError:
        if not computed:
            raise
        plain = []
    # A table with no header has its columns by number.
    numbered = [
        replace(rule, sources=tuple(NUMBERED + source if source.isdigit() else source for source in rule.sources))
        for rule in plain
        if any(map(str.isdigit, rule.sources))
    ]
    return plain + numbered + computed


def best_reading(name: str, written: str, present: Collection[str]) -> Rule:
    """The first that finds its columns, or else the one that comes nearest, for the message."""

    def passes_for_a_column(rule: Rule) -> bool:
        words = [value for _, value in rule.given if not _QUOTED.fullmatch(value) and not _is_number(value)]
        return any(get_close_matches(cells.header_key(word), list(present), cutoff=0.8) for word in words if word)

    possible = [rule for rule in readings(name, written) if not passes_for_a_column(rule)]
    for rule in possible:
        if all(column in present for column in rule.columns_read):
            if rule.given and all(NUMBERED + value in present for _, value in rule.given):
                value = rule.given[0][1]
                raise InputError(
                    f"--column {name}={written}: {value} may be a column or a value. Write {NUMBERED}{value} for the "
                    f"column, or {value}.0 for the value."
                )
            return replace(rule, given=tuple((key, _QUOTED.sub(r"\2", value)) for key, value in rule.given))

    def nearness(rule: Rule) -> tuple[int, int]:
        found = sum(column in present for column in rule.columns_read)
        return found, bool(rule.expression and re.search("[<>=*(]", written)) or len(rule.given)

    return max(possible, key=nearness)


def _plain(name: str, written: str, about: str) -> Iterator[Rule]:
    if (inverted := re.fullmatch(r"not\s+(.+)", written, re.IGNORECASE)) and name in ("forced", "scored"):
        yield Rule((cells.header_key(inverted[1]),), inverted=True)
    elif extracted := re.fullmatch(r"([^:~]+)~(.+)", written):
        if n_groups(extracted[2], about) != 1:
            raise InputError(f"{about}: the pattern is not valid: it needs exactly one group in parentheses.")
        yield Rule((cells.header_key(extracted[1]),), pattern=extracted[2])
    elif picked := _PICK.fullmatch(written):
        yield from _picks(name, cells.header_key(picked[1]), [pair.split("=") for pair in picked[2].split(",")])
    elif name == "forgone" and (ordered := _ORDER.fullmatch(written)):
        yield Rule(tuple(map(cells.header_key, ordered[1].split(","))), order=ordered[2].lower())
    else:
        sources = tuple(map(cells.header_key, written.split(",")))
        if len(sources) > 1 and name != "forgone" and (name == "choice" or holds_numbers(name)):
            summed = column_option(name, "+".join(map(in_expression, sources)))
            raise InputError(
                f"{about}: {name} is one column. {f'To add several up, pass {summed}. ' * _is_amount(name)}"
                f"To read a different column for each choice, write {name}=choice:0=COLUMN,1=COLUMN."
            )
        yield Rule(sources)


def _picks(name: str, source: str, pairs: list[list[str]]) -> Iterator[Rule]:
    """The right sides may be columns, or values."""
    targets = {cells.label_key(cells.one_key(key.strip())): target.strip() for key, target in pairs}
    values = {
        key: "" if target.lower() == "none" else target
        for key, target in targets.items()
        if target.lower() == "none" or _is_number(target) or _QUOTED.fullmatch(target)
    }
    columns = {key: cells.header_key(target) for key, target in targets.items()}
    yield Rule((source,), by_value=tuple(columns.items()))
    others = tuple((key, column) for key, column in columns.items() if key not in values)
    if values:
        yield Rule((source,), by_value=others, given=tuple(values.items()))
    # A misspelt column must not pass for an option's name.
    if others and name != "choice" and not holds_numbers(name):
        yield Rule((source,), given=tuple((targets | values).items()))


def _computed(name: str, written: str, about: str) -> list[Rule]:
    try:
        expression = parse(written, about)
    except InputError:
        return []
    if not expression.columns or isinstance(expression.tree, ast.Tuple | ast.List):
        return []
    if isinstance(expression.tree, ast.Name):
        return [Rule(expression.columns)]
    if _is_amount(name) and expression.signs:
        return [Rule(expression.columns, terms=expression.signs)]
    return [Rule(expression.columns, expression=expression)]


def _is_amount(name: str) -> bool:
    return name in ("reward", "forgone", "regret") or name.startswith(PER_OPTION)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", text))


def check_new_name(name: str, written: str, rule: Rule) -> None:
    """A slip must not quietly make a column that nothing reads."""
    alike = get_close_matches(name, STANDARD, n=1, cutoff=0.8)
    if rule.is_copy and rule.sources[0] in STANDARD:
        fix = "Put the standard column on the left, and your file's column on the right."
    elif alike and alike[0] not in rule.columns_read and not re.search(r"\d", name):
        fix = f"Did you mean {alike[0]!r}? If it is a new column, give it a name less like that."
    elif not re.fullmatch(r"[^\W\d][\w.]*", name):
        fix = "Give a new column a name of letters, digits and underscores."
    else:
        return
    raise InputError(f"--column {name}={written}: {name!r} is no standard column. {fix}")

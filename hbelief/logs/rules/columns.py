"""Which of a lab's columns are the standard ones: `--column NAME=RULE`, and the names that need no rule."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, column_hint, listing
from hbelief.logs import cells
from hbelief.logs.column_names import (
    ALIASES,
    LABELS,
    LIKELY,
    OF_LEARNERS,
    PER_OPTION,
    REQUIRED,
    RIVALS,
    STAKES,
    STANDARD,
    holds_outcomes,
)
from hbelief.logs.rules.filters import in_expression, terms_of_sum
from hbelief.logs.rules.suggestions import column_option, suggested_rules
from hbelief.logs.sheet import Sheet


@dataclass(frozen=True)
class Rule:
    """How to make one standard column. No `sources` means that the log has no such column."""

    sources: tuple[str, ...] = ()
    inverted: bool = False
    pattern: str = ""
    by_value: tuple[tuple[str, str], ...] = ()
    """For each value of the source, the column to read."""
    terms: tuple[tuple[int, str], ...] = ()
    """The signs and columns of a sum. A column that is really called `gain-loss` comes first."""
    made_by: Callable[..., pd.Series] | None = None
    """A function of the sources' labels, for a coding that no written rule can express."""

    def __bool__(self) -> bool:
        return bool(self.sources)

    def adds_up(self, present: Collection[str]) -> bool:
        return bool(self.terms) and self.sources[0] not in present

    def columns_read(self, present: Collection[str] = ()) -> tuple[str, ...]:
        if self.adds_up(present):
            return tuple(column for _, column in self.terms)
        return *self.sources, *dict(self.by_value).values()


def _parse_rule(name: str, written: str) -> Rule:
    if written.lower() == "none":
        if name in REQUIRED:
            raise InputError(f"--column {name}=none: every log needs a {name}.")
        return Rule()
    if inverted := re.fullmatch(r"not\s+(.+)", written, re.IGNORECASE):
        if name not in ("forced", "scored"):
            raise InputError(f"--column {name}={written}: `not` applies only to forced and scored.")
        return Rule((cells.header_key(inverted[1]),), inverted=True)
    if extracted := re.fullmatch(r"([^:~]+)~(.+)", written):
        try:
            if re.compile(extracted[2]).groups != 1:
                raise re.error("it needs exactly one group in parentheses")
        except re.error as error:
            raise InputError(f"--column {name}={written}: the pattern is not valid: {error}.") from error
        return Rule((cells.header_key(extracted[1]),), pattern=extracted[2])
    if picked := re.fullmatch(r"([^:]+):([^=,]+=[^=,]+(?:,[^=,]+=[^=,]+)*)", written):
        pairs = [pair.split("=") for pair in picked[2].split(",")]
        by_value = tuple((cells.label_key(value), cells.header_key(column)) for value, column in pairs)
        return Rule((cells.header_key(picked[1]),), by_value=by_value)
    sources = tuple(map(cells.header_key, written.split(",")))
    numeric = name in ("reward", "forgone", "regret") or name.startswith(PER_OPTION)
    if len(sources) > 1 and name not in ("subject", "block", "context", "trial", "offered"):
        raise InputError(
            f"--column {name}={written}: {name} is one column. "
            + (f"To add several up, pass {column_option(name, '+'.join(map(in_expression, sources)))}. " * numeric)
            + f"To read a different column for each choice, write {name}=choice:0=COLUMN,1=COLUMN."
        )
    return Rule(sources, terms=terms_of_sum(written) if numeric else ())


class ColumnMap:
    def __init__(self, written: Mapping[str, str | Rule]) -> None:
        self.written = written
        self.rules: dict[str, Rule] = {}
        for key, rule in written.items():
            name = cells.header_key(key)
            if name not in (*STANDARD, *OF_LEARNERS) and not name.startswith((*PER_OPTION, STAKES)):
                raise InputError(
                    f"--column {key}={rule}: {key!r} is no standard column. Put one of {listing(STANDARD, 20)} "
                    "on the left, and your file's column on the right."
                )
            self.rules[name] = rule if isinstance(rule, Rule) else _parse_rule(name, str(rule).strip())

    @property
    def in_words(self) -> dict[str, str]:
        return {
            name: f"from {' and '.join(rule.sources)}" if isinstance(rule, Rule) else rule
            for name, rule in self.written.items()
        }

    @property
    def source_names(self) -> set[str]:
        return {name for rule in self.rules.values() for name in (*rule.sources, *rule.columns_read())}

    @cached_property
    def verbatim_names(self) -> set[str]:
        """Columns in which 007 is not 7, or 1.10 need not be 1.1."""
        named = ("subject", *LABELS)
        rules = (rule for name, rule in self.rules.items() if rule.pattern or name in named)
        aliases = (alias for name in named for alias in ALIASES.get(name, ()))
        return {*named, *aliases, *(source for rule in rules for source in rule.sources)}

    @cached_property
    def known_names(self) -> set[str]:
        return {*STANDARD, *self.source_names, *(alias for aliases in ALIASES.values() for alias in aliases)}

    @property
    def response_column(self) -> str:
        """The file's column that holds the response itself."""
        return self.rules["choice"].sources[0] if "choice" in self.rules else "choice"

    def reads_as_number(self, name: str) -> bool:
        """Whether a file's column is a standard one of numbers, of which no text is kept."""
        return name not in self.rules and (name in ("trial", "forced", "scored") or holds_outcomes(name))

    def aliases_in(self, present: Sequence[str]) -> dict[str, str]:
        free = [name for name in present if name not in self.source_names]
        return {
            next(alias for alias in aliases if alias in free): name
            for name, aliases in ALIASES.items()
            if name not in present and set(aliases) & set(free)
            if name not in self.rules or (name in self.source_names and name != "choice")
        }

    def require(self, file: str, frame: pd.DataFrame, supplied: Set[str]) -> None:
        """Stop unless a file has every column that is needed. `supplied` ones come from its path."""
        present = list(frame.columns)
        in_file = {*present, *self.aliases_in(present).values()}
        available = in_file | supplied
        for name, rule in self.rules.items():
            made = {"choice"} if name != "choice" and "choice" in self.rules else set()
            for source in rule.columns_read(available):
                if source not in available | made:
                    hint = column_hint(source, present)
                    if "+" in source:
                        hint = "A sum may add and subtract columns. Put a name with dots or spaces in `backticks`."
                    raise InputError(f"{file} has no column {source!r}, which --column {name}= names. {hint}")
        for alias, name in self.aliases_in(present).items():
            if rivals := [
                column for column in present if name not in self.rules and re.fullmatch(RIVALS[name], column)
            ]:
                rival = suggested_rules({name: rivals}, frame, None)[name]
                raise InputError(
                    f"{file}: either {alias!r} or {rival!r} may be the {name}. "
                    f"Pass --column {name}={alias} or {column_option(name, rival)}."
                )
        likely = {
            name: [column for column in present if re.fullmatch(pattern, column) and column not in self.known_names]
            for name, pattern in LIKELY.items()
            if name not in in_file and name not in self.rules
        }
        # A file's name stands in for its subject only if no column looks like a better answer.
        missing = [name for name, similar in likely.items() if name not in supplied or similar]
        if missing:
            choices = (*self.rules.get("choice", Rule()).sources, "choice", *ALIASES["choice"])
            choice = next((column for column in choices if column in present), None)
            rules = suggested_rules({name: likely[name] for name in missing}, frame, choice)
            options = " ".join(column_option(name, rule) for name, rule in rules.items())
            by_file = ", or --column subject=source if each file is one subject" if "subject" in supplied else ""
            raise InputError(
                f"{file} has no {' or '.join(map(repr, missing))} column. It has {listing(present, 30)}. "
                f"Say which to use, as in {options}{by_file if 'subject' in missing else ''}."
            )

    def apply(self, sheet: Sheet, missed: Sequence[str], no_outcome: Sequence[str]) -> Sheet:
        """Add the standard columns, blank where they hold one of these codes.

        A column that a rule displaces is kept as `original_NAME`.
        """
        response = self.response_column
        answered = sheet.with_columns({response: cells.without(sheet[response], missed)})
        # Other rules may read these two.
        rules = dict(sorted(self.rules.items(), key=lambda item: item[0] not in ("subject", "choice")))
        choice = rules.get("choice", Rule())
        if choice.by_value and "offered" not in rules and "offered" not in sheet:
            rules["offered"] = Rule(tuple(dict(choice.by_value).values()))

        made: dict[str, pd.Categorical] = {}
        for name, rule in rules.items():
            if rule:
                # A rule names the file's own columns, but picks by the choice as it has been mapped.
                visible = {**answered.columns, **made} if rule.by_value else {**made, **answered.columns}
                made[name] = _make(name, rule, replace(sheet, columns=visible), no_outcome)
        displaced = {name for name, rule in rules.items() if rule != Rule((name,))}
        displaced |= {name for name in self.source_names - rules.keys() if name.startswith("forgone_")}
        kept = {f"original_{name}" if name in displaced else name: column for name, column in answered.columns.items()}
        saved_as = {name: ",".join(rule.sources) for name, rule in rules.items() if rule and not rule.by_value}
        columns = kept | made
        columns |= {name: cells.without(made[name], missed) for name in ("state2", "choice2") if name in made}
        columns |= {name: cells.without(columns[name], no_outcome) for name in columns if holds_outcomes(name)}
        return replace(
            sheet,
            columns=columns,
            from_path=sheet.from_path - made.keys(),
            saved_as={**sheet.saved_as, **saved_as},
            with_codes={f"original_{response}" if response in displaced else response: sheet[response]}
            if missed
            else {},
        )


def _make(name: str, rule: Rule, sheet: Sheet, no_outcome: Sequence[str]) -> pd.Categorical:
    first = rule.sources[0]
    if rule.made_by:
        labels = (cells.recode(cells.labels(sheet[source]), cells.label_keys) for source in rule.sources)
        return cells.text(rule.made_by(*(pd.Series(column).astype("str") for column in labels)))
    if rule.adds_up(sheet.columns):
        return _summed(rule, sheet, no_outcome)
    if name == "trial" and len(rule.sources) == 1 and not rule.pattern and cells.moments(sheet[first]):
        return ranked(rule.sources, sheet)
    if rule.inverted:
        return cells.text(pd.Series(~sheet.flags(first, blank=name == "forced")))
    if rule.pattern:
        part = cells.recode(sheet[first], lambda texts: texts.str.extract(rule.pattern)[0].fillna(""))
        unmatched = np.asarray(part == "") & np.asarray(sheet[first] != "")
        sheet.refuse(unmatched, first, f"does not match {rule.pattern}", f"Mend the pattern in --column {name}=.")
        return part
    if rule.by_value:
        return _picked(name, rule, sheet)
    if len(rule.sources) == 1:
        return sheet[first]
    if name == "trial":
        return ranked(rule.sources, sheet)
    parts = [
        sheet[source] if name == "subject" else cells.labels(sheet[source], cells.BLANKS) for source in rule.sources
    ]
    return cells.joined(parts, "|" if name == "offered" else "/")


def _summed(rule: Rule, sheet: Sheet, no_outcome: Sequence[str]) -> pd.Categorical:
    """An empty term adds nothing. There is no outcome where all are empty, or where one holds a code for that."""
    coded = np.any([cells.holds(sheet[column], no_outcome) for _, column in rule.terms], axis=0)
    matter = ~coded & ~cells.is_blank(sheet["choice"])
    terms = pd.DataFrame(np.column_stack([sign * sheet.outcomes(column, matter) for sign, column in rule.terms]))
    # Rounded, so that 0.1 + 0.2 is the same outcome as 0.3.
    return cells.text(terms.sum(axis=1, min_count=1).mask(coded).round(12) + 0.0)


def _picked(name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
    source = rule.sources[0]
    keys = cells.recode(sheet[source], cells.label_keys)
    picked = np.full(len(sheet), "", dtype=object)
    for value, column in rule.by_value:
        rows = np.asarray(keys == value)
        picked[rows] = np.asarray(sheet[column][rows])
    unknown = ~np.asarray(keys.isin(list(dict(rule.by_value)))) & ~cells.is_blank(sheet[source])
    fix = f"Add it to --column {name}=, or name it with --missed if it means no response."
    sheet.refuse(unknown, source, f"is none of {listing(dict(rule.by_value))}", fix)
    return cells.text(pd.Series(picked))


def ranked(sources: Sequence[str], sheet: Sheet) -> pd.Categorical:
    """Trial numbers that follow several columns, the first foremost. Words count in order of appearance."""
    keys = {}
    for name in sources:
        column = cells.typed(sheet[name])
        if isinstance(column, pd.Categorical) and (readings := cells.moments(sheet[name])):
            column = readings[0]
            order = [pd.Series(times).groupby(sheet["subject"].codes).rank().fillna(0) for times in readings]
            problem = "may have its day or its month first, and the order of the trials hangs on that"
            sheet.refuse((order[0] != order[-1]).to_numpy(), name, problem, "Save dates as in 2025-01-31 14:05:59.")
        elif isinstance(column, pd.Categorical):
            # Each subject may have met the labels in an order of their own.
            rows = pd.Series(np.arange(len(sheet), dtype=float))
            column = rows.groupby([sheet["subject"].codes, column.codes]).transform("min").to_numpy()
        keys[name] = column
    return cells.text(pd.DataFrame(keys).groupby(list(keys)).ngroup() + 1)

"""Which of a lab's columns are the standard ones: `--column NAME=RULE`, and the names that need no rule."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, column_hint, listing
from hbelief.logs import cells
from hbelief.logs.column_names import ALIASES, LABELS, LIKELY, PER_OPTION, REQUIRED, RIVALS, STANDARD
from hbelief.logs.sheet import Sheet


@dataclass(frozen=True)
class Rule:
    """How to make one standard column. No `sources` means that the log has no such column."""

    sources: tuple[str, ...] = ()
    inverted: bool = False
    pattern: str = ""
    by_value: tuple[tuple[str, str], ...] = ()
    """For each value of the source, the column to read."""

    def __bool__(self) -> bool:
        return bool(self.sources)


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
    if len(sources) > 1 and name not in ("subject", "block", "context", "trial", "offered"):
        raise InputError(
            f"--column {name}={written}: {name} is one column. To read a different column for each choice, "
            f"write {name}=choice:0=COLUMN,1=COLUMN."
        )
    return Rule(sources)


class ColumnMap:
    def __init__(self, written: Mapping[str, str]) -> None:
        self.rules: dict[str, Rule] = {}
        for key, rule in written.items():
            name = cells.header_key(key)
            if name not in STANDARD and not name.startswith(PER_OPTION):
                raise InputError(
                    f"--column {key}={rule}: {key!r} is no standard column. Put one of {listing(STANDARD, 20)} "
                    "on the left, and your file's column on the right."
                )
            self.rules[name] = _parse_rule(name, str(rule).strip())

    @property
    def source_names(self) -> set[str]:
        return {name for rule in self.rules.values() for name in (*rule.sources, *dict(rule.by_value).values())}

    @cached_property
    def verbatim_names(self) -> set[str]:
        """Columns in which 007 is not 7, or 1.10 need not be 1.1."""
        named = ("subject", *LABELS)
        rules = (rule for name, rule in self.rules.items() if rule.pattern or name in named)
        aliases = (alias for name in named for alias in ALIASES.get(name, ()))
        return {*named, *aliases, *(source for rule in rules for source in rule.sources)}

    @cached_property
    def known_names(self) -> set[str]:
        return {*STANDARD, *self.source_names, *(alias for each in ALIASES.values() for alias in each)}

    def aliases_in(self, present: Sequence[str]) -> dict[str, str]:
        free = [name for name in present if name not in self.source_names]
        return {
            next(alias for alias in aliases if alias in free): name
            for name, aliases in ALIASES.items()
            if name not in present and set(aliases) & set(free)
            if name not in self.rules or (name in self.source_names and name != "choice")
        }

    def require(self, file: str, present: Sequence[str], supplied: Set[str]) -> None:
        """Stop unless a file has every column that is needed. `supplied` ones come from its path."""
        in_file = {*present, *self.aliases_in(present).values()}
        available = in_file | supplied
        for name, rule in self.rules.items():
            made = {"choice"} if name != "choice" and "choice" in self.rules else set()
            for source in (*rule.sources, *dict(rule.by_value).values()):
                if source not in available | made:
                    hint = column_hint(source, present)
                    raise InputError(f"{file} has no column {source!r}, which --column {name}= names. {hint}")
        for alias, name in self.aliases_in(present).items():
            if rivals := [each for each in present if name not in self.rules and re.fullmatch(RIVALS[name], each)]:
                raise InputError(
                    f"{file}: either {alias!r} or {rivals[0]!r} may be the {name}. "
                    f"Pass --column {name}={alias} or --column {name}={rivals[0]}."
                )
        likely = {
            name: [each for each in present if re.fullmatch(pattern, each) and each not in self.known_names]
            for name, pattern in LIKELY.items()
            if name not in in_file and name not in self.rules
        }
        # A file's name stands in for its subject only if no column looks like a better answer.
        missing = [name for name, similar in likely.items() if name not in supplied or similar]
        if missing:
            options = " ".join(f"--column {name}={(likely[name] or ['NAME'])[0]}" for name in missing)
            by_file = ", or --column subject=source if each file is one subject" if "subject" in supplied else ""
            raise InputError(
                f"{file} has no {' or '.join(map(repr, missing))} column. It has {listing(present, 30)}. "
                f"Say which to use, as in {options}{by_file if 'subject' in missing else ''}."
            )

    def apply(self, sheet: Sheet) -> Sheet:
        """Add the standard columns. A column that a rule displaces is kept as `original_NAME`."""
        # Other rules may read these two.
        rules = dict(sorted(self.rules.items(), key=lambda item: item[0] not in ("subject", "choice")))
        choice = rules.get("choice", Rule())
        if choice.by_value and "offered" not in rules and "offered" not in sheet:
            rules["offered"] = Rule(tuple(dict(choice.by_value).values()))

        made: dict[str, pd.Categorical] = {}
        for name, rule in rules.items():
            if rule:
                # A rule names the file's own columns, but picks by the choice as it has been mapped.
                visible = {**sheet.columns, **made} if rule.by_value else {**made, **sheet.columns}
                made[name] = _make(name, rule, replace(sheet, columns=visible))
        displaced = {name for name, rule in rules.items() if rule != Rule((name,))}
        displaced |= {name for name in self.source_names - rules.keys() if name.startswith("forgone_")}
        kept = {f"original_{name}" if name in displaced else name: column for name, column in sheet.columns.items()}
        saved_as = {name: ",".join(rule.sources) for name, rule in rules.items() if rule and not rule.by_value}
        return replace(
            sheet, columns=kept | made, from_path=sheet.from_path - made.keys(), saved_as={**sheet.saved_as, **saved_as}
        )


def _make(name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
    first = rule.sources[0]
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
    parts = [sheet[each] if name == "subject" else cells.labels(sheet[each], cells.BLANKS) for each in rule.sources]
    return cells.joined(parts, "|" if name == "offered" else "/")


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
        if isinstance(column, pd.Categorical):
            # Each subject may have met the labels in an order of their own.
            rows = pd.Series(np.arange(len(sheet), dtype=float))
            column = rows.groupby([sheet["subject"].codes, column.codes]).transform("min").to_numpy()
        keys[name] = column
    return cells.text(pd.DataFrame(keys).groupby(list(keys)).ngroup() + 1)

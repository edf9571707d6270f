"""Which of a lab's columns are the standard ones: `--column NAME=RULE`, and the names that need no rule."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from hbelief._util.errors import InputError, in_prose
from hbelief.logs import cells
from hbelief.logs.column_names import (
    ALIASES,
    LABELS,
    OF_LEARNERS,
    PER_OPTION,
    STAKES,
    STANDARD,
    holds_numbers,
    holds_outcomes,
)
from hbelief.logs.rules.rule import Rule, best_reading, check_new_name, readings


class ColumnMap:
    """Until it is told which columns are `present`, it stands for every way to read its rules."""

    def __init__(self, written: Mapping[str, str | Rule], present: Collection[str] | None = None) -> None:
        self.written = {cells.header_key(name): rule for name, rule in written.items()}
        self.present = frozenset(present or ())
        self._readings: dict[str, list[Rule]] = {}
        for name, rule in self.written.items():
            if isinstance(rule, Rule):
                self._readings[name] = [rule]
            elif present is None:
                self._readings[name] = readings(name, str(rule).strip())
            else:
                self._readings[name] = [best_reading(name, str(rule).strip(), self.available_to(name))]
                if name not in (*STANDARD, *OF_LEARNERS) and not name.startswith((*PER_OPTION, STAKES)):
                    check_new_name(name, rule, self._readings[name][0])
        self.rules = {name: possible[0] for name, possible in self._readings.items()}

    def settled(self, present: Collection[str], supplied: Collection[str]) -> "ColumnMap":
        """For files with these columns, and those that their paths and the covariates supply.

        A name such as `response` keeps its meaning when a derived column reads it.
        """
        mapping = ColumnMap(self.written, {*present, *supplied, *ColumnMap({}).aliases_in(list(present)).values()})
        claimed = {
            source
            for name, rule in mapping.rules.items()
            if name in STANDARD and not (rule.expression or rule.picks)
            for source in rule.sources
        }
        kept = {
            name: alias
            for alias, name in ColumnMap({}).aliases_in([column for column in present if column not in claimed]).items()
            if alias in mapping.source_names and name not in mapping.rules and name not in present
        }
        return ColumnMap(kept | self.written, mapping.present) if kept else mapping

    def available_to(self, name: str) -> set[str]:
        """The log's own columns, and those that other rules make."""
        made = (other for other, rule in self.written.items() if other != name and str(rule).strip().lower() != "none")
        return {*self.present, *made}

    @property
    def in_words(self) -> dict[str, str]:
        return {
            name: f"from {' and '.join(rule.sources)}" if isinstance(rule, Rule) else str(rule)
            for name, rule in self.written.items()
        }

    @cached_property
    def source_names(self) -> set[str]:
        return {name for possible in self._readings.values() for rule in possible for name in rule.columns_read}

    @cached_property
    def verbatim_names(self) -> set[str]:
        """Columns in which 007 is not 7, or 1.10 need not be 1.1."""
        named = ("subject", *LABELS)
        rules = (
            rule for name in self.rules for rule in self._readings[name] if rule.pattern or not holds_numbers(name)
        )
        aliases = (alias for name in named for alias in ALIASES.get(name, ()))
        return {*named, *aliases, *(source for rule in rules for source in rule.sources)}

    @cached_property
    def known_names(self) -> set[str]:
        aliases = (alias for aliases in ALIASES.values() for alias in aliases)
        return {*STANDARD, *self.rules, *self.source_names, *aliases}

    def names_of(self, name: str) -> set[str]:
        """The columns of a file from which a standard one may come, by way of other rules or not."""
        found, waiting = set() if name in self.rules else {name, *ALIASES.get(name, ())}, [name]
        while waiting:
            sources = {rule.sources[0] for rule in self._readings.get(waiting.pop(), []) if rule} - found
            found |= sources
            waiting += sources
        return found

    def read_by(self, name: str) -> set[str]:
        """As `names_of`, with every column that an expression on the way reads."""
        names = self.names_of(name)
        rules = (rule for own in (name, *names) for rule in self._readings.get(own, []))
        return names | {source for rule in rules if rule.expression for source in rule.sources}

    @property
    def to_the_response(self) -> list[str]:
        """From `choice`, through any columns that other rules make, to the file's column of responses."""
        names = ["choice"]
        while (rule := self.rules.get(names[-1])) and (len(names) == 1 or names[-1] not in self.present):
            if rule.sources[0] in names and rule.sources[0] not in self.present:
                break
            names.append(rule.sources[0])
        return names

    @property
    def response_column(self) -> str:
        return self.to_the_response[-1]

    @property
    def in_order(self) -> list[str]:
        """Each rule after those whose columns it reads. Any may read the subject and the choice."""
        first = sorted(self.rules, key=lambda name: (name != "subject", name != "choice"))
        needs = {name: set(self.rules[name].columns_read) & set(first) - self.present - {name} for name in first}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise InputError(f"The --column rules for {in_prose(error.args[1][1:])} each need another.") from error

        @cache
        def with_needs(name: str) -> dict[str, None]:
            return dict.fromkeys([*(earlier for need in sorted(needs[name]) for earlier in with_needs(need)), name])

        return list(dict.fromkeys(earlier for name in first for earlier in with_needs(name)))

    def reads_as_number(self, name: str) -> bool:
        """Whether a file's column is a standard one of numbers, of which no text is kept."""
        return name not in self.rules and (name in ("trial", "forced", "scored") or holds_outcomes(name))

    def read_as(self, column: str) -> Literal["codes", "outcomes", "words"] | None:
        """How a column whose codes have labels, as in SPSS, is read. None if nothing says."""
        for name, possible in self._readings.items():
            for rule in (rule for rule in possible if column in rule.columns_read and not rule.expression):
                if rule.picks and column in rule.sources:
                    keys = (key for key, _ in (*rule.by_value, *rule.given))
                    return "codes" if all(key.lstrip("-").isdigit() for key in keys) else "words"
                if holds_numbers(name) or name == "trial":
                    return "outcomes" if holds_outcomes(name) else "codes"
        if not (self.reads_as_number(column) or column in (*ALIASES["reward"], *ALIASES["trial"])):
            return None
        return "outcomes" if holds_outcomes(column) or column in ALIASES["reward"] else "codes"

    def aliases_in(self, present: Sequence[str]) -> dict[str, str]:
        free = [name for name in present if name not in self.source_names and name not in self.rules]
        return {
            next(alias for alias in aliases if alias in free): name
            for name, aliases in ALIASES.items()
            if name not in present and set(aliases) & set(free)
            if name not in self.rules or (name in self.source_names and name != "choice")
        }

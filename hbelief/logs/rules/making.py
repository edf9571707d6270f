"""Making the columns that the rules describe."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats
from hbelief._util.errors import counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import holds_outcomes
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.evaluation import Scope
from hbelief.logs.rules.forgone import forgone_by_option
from hbelief.logs.rules.keys import check_one_key
from hbelief.logs.rules.patterns import found_in
from hbelief.logs.rules.rule import Rule
from hbelief.logs.rules.trial_rows import TrialRows
from hbelief.logs.sheet import Sheet

_PLACES = ("subject", "block", "context", "trial", "offered")
"""A trial's last rows may already have the next one's, so the first cell is taken with no question."""
_SEVERAL_ROWS = " If a trial lies on several rows, say where each begins with --trial-start."

type OfSubjects = Callable[[pd.Categorical], Mapping[str, pd.Categorical]]


@dataclass
class Maker:
    mapping: ColumnMap
    missed: Sequence[str]
    no_outcome: Sequence[str]
    notes: list[str]
    of_subjects: OfSubjects | None = None
    """The covariates for each row's subject."""
    trial_rows: TrialRows | None = None
    _unmatched: dict[str, Flags] = field(default_factory=dict)
    """Among a trial's several rows, the cells of a column that no pattern or list of values has taken."""

    def with_columns(self, sheet: Sheet) -> Sheet:
        """A row for each trial, with the standard columns blank where they hold a code.

        A column that a rule displaces is kept as `original_NAME`.
        """
        response, rules = self.mapping.response_column, self._rules(sheet)
        if self.missed and response in sheet:
            sheet = replace(sheet, with_codes={response: sheet[response]})
            sheet = sheet.with_columns({response: cells.without(sheet[response], self.missed)})
        if self.trial_rows:
            self.trial_rows = replace(self.trial_rows, rows=sheet)
            sheet = self.trial_rows.joined()
            unruled = [
                name for name in sheet.columns if name not in rules and (name == "choice" or holds_outcomes(name))
            ]
            sheet = sheet.with_columns({name: self._of_trials(name, name, sheet) for name in unruled})
        made = self._made(rules, sheet)
        if self.trial_rows:
            self.trial_rows.check_none_is_two()
        self._note_unmatched(rules)
        displaced = {name for name, rule in rules.items() if rule != Rule((name,))}
        displaced |= {name for name in self.mapping.source_names - rules.keys() if name.startswith("forgone_")}

        def kept(columns: Mapping[str, pd.Categorical]) -> dict[str, pd.Categorical]:
            return {f"original_{name}" if name in displaced else name: column for name, column in columns.items()}

        columns = kept(sheet.columns) | made
        columns |= {name: cells.without(made[name], self.missed) for name in ("state2", "choice2") if name in made}
        columns |= {name: cells.without(columns[name], self.no_outcome) for name in columns if holds_outcomes(name)}
        saved_as = {
            name: self.mapping.in_words[name] if rule.expression or rule.terms else ",".join(rule.sources)
            for name, rule in rules.items()
            if rule and not rule.picks
        }
        return replace(
            sheet,
            columns=columns,
            from_path=sheet.from_path - made.keys(),
            saved_as={**sheet.saved_as, **saved_as},
            with_codes=kept(sheet.with_codes),
        )

    def _rules(self, sheet: Sheet) -> dict[str, Rule]:
        rules = {name: self.mapping.rules[name] for name in self.mapping.in_order}
        choice = rules.get("choice", Rule())
        if choice.by_value and "offered" not in rules and "offered" not in sheet:
            rules["offered"] = Rule(tuple(dict.fromkeys(dict(choice.by_value).values())))
        if rules.get("forgone", Rule()).lists_columns:
            rules["forgone"] = rules.pop("forgone")  # It needs all the others.
        return rules

    def _made(self, rules: Mapping[str, Rule], sheet: Sheet) -> dict[str, pd.Categorical]:
        made: dict[str, pd.Categorical] = {}
        covariates: Mapping[str, pd.Categorical] = {}
        for name, rule in rules.items():
            if self.of_subjects and not covariates and name != "subject" and "subject" in {**sheet.columns, **made}:
                covariates = self.of_subjects({**sheet.columns, **made}["subject"])
            # A rule names the file's own columns, but picks by the choice as it has been mapped.
            visible = {**sheet.columns, **made} if rule.by_value else {**made, **sheet.columns}
            readable = replace(sheet, columns={**covariates, **visible})
            if name == "forgone" and rule.lists_columns:
                shown = self._outcomes(name, rule.sources, readable)
                made |= forgone_by_option(rule, shown, readable.with_columns(made))
            elif rule:
                made[name] = self._column(name, rule, readable)
                if name in self.mapping.to_the_response[:-1] and (name != "choice" or rule.expression or rule.pattern):
                    made[name] = cells.without(made[name], self.missed)
        return made

    def _column(self, name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
        first = rule.sources[0]
        if rule.made_by:
            labels = (cells.recode(cells.labels(sheet[source]), cells.label_keys) for source in rule.sources)
            return cells.text(rule.made_by(*(pd.Series(column).astype("str") for column in labels)))
        if rule.expression:
            return self._computed(name, rule, sheet)
        if rule.terms:
            return self._summed(name, rule, sheet)
        if rule.pattern:
            return self._extracted(name, rule, sheet)
        if rule.picks:
            return self._picked(name, rule, sheet)
        if name == "trial" and (len(rule.sources) > 1 or cells.moments(sheet[first])):
            return ranked(rule.sources, sheet)
        if rule.inverted:
            return cells.text(pd.Series(~sheet.flags(first, blank=name == "forced")))
        if len(rule.sources) == 1:
            return self._of_trials(name, first, sheet)
        parts = [sheet[part] if name == "subject" else cells.labels(sheet[part], cells.BLANKS) for part in rule.sources]
        return cells.joined(parts, "|" if name == "offered" else "/")

    def _on_rows(self, source: str) -> pd.Categorical | None:
        """A column as it was before the rows of each trial were joined."""
        return self.trial_rows.rows[source] if self.trial_rows and source in self.trial_rows.rows else None

    def _of_trials(self, name: str, source: str, sheet: Sheet) -> pd.Categorical:
        if not self.trial_rows or name in _PLACES or (rows := self._on_rows(source)) is None:
            return sheet[source]
        if (
            name == "choice"
            and source in self.trial_rows.marked_by
            and self.mapping.rules.get(name, Rule((name,))).is_copy
        ):
            return cells.in_use(rows[self.trial_rows.starts])
        return self.trial_rows.only(rows, source, name)

    def _matched(self, source: str, found: pd.Categorical) -> pd.Categorical:
        self._unmatched[source] = self._unmatched.get(source, True) & np.asarray(found == "")
        return found

    def _note_unmatched(self, rules: Mapping[str, Rule]) -> None:
        """An outcome that the rule forgot would pass for none."""
        computed = {source for rule in rules.values() if rule.expression for source in rule.sources}
        for source in (source for source in self._unmatched if source not in computed):
            assert self.trial_rows
            column = self.trial_rows.rows[source]
            left = column[self._unmatched[source] & ~self.trial_rows.starts & ~cells.is_blank(column)]
            if len(left):
                kinds = listing(cells.in_use(left).value_counts().sort_values(ascending=False, kind="stable").index, 6)
                self.notes.append(f"No rule reads {counted(len(left), 'cell')} of {source!r}, which hold {kinds}.")

    def _played(self, name: str, sheet: Sheet) -> Flags | bool:
        """Other rows may hold words where trials have numbers."""
        return ~cells.is_blank(sheet["choice"]) if "choice" in sheet and name not in ("subject", "choice") else True

    def _computed(self, name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
        assert rule.expression
        codes = self.no_outcome if holds_outcomes(name) else ()

        def read(source: str) -> pd.Categorical | None:
            return cells.without(self._of_trials(name, source, sheet), codes) if source in sheet else None

        about = f"--column {name}={rule.expression.text}"
        scope = Scope(sheet, about, self.notes, filters=name == "scored", matter=self._played(name, sheet), read=read)
        return replace(scope, adds_outcomes=holds_outcomes(name), trial_rows=self.trial_rows).column(rule.expression)

    def _outcomes(self, name: str, sources: Sequence[str], sheet: Sheet, matter: Flags | bool = True) -> Floats:
        """(row, source), with NaN for a code."""
        columns = {source: cells.without(self._of_trials(name, source, sheet), self.no_outcome) for source in sources}
        plain, matter = sheet.with_columns(columns), matter & self._played(name, sheet)
        return np.column_stack([plain.outcomes(source, matter) for source in sources])

    def _summed(self, name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
        """An empty term adds nothing. There is no outcome where all are empty, or where one holds a code for that."""
        signs, sources = zip(*rule.terms, strict=True)
        coded = np.any([cells.holds(sheet[source], self.no_outcome) for source in sources], axis=0)
        terms = pd.DataFrame(signs * self._outcomes(name, sources, sheet, ~coded))
        return cells.of_numbers(terms.sum(axis=1, min_count=1).mask(coded).to_numpy())

    def _extracted(self, name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
        source = rule.sources[0]

        def parts_of(column: pd.Categorical) -> pd.Categorical:
            return cells.recode(column, lambda texts: _extract(texts, rule.pattern, f"--column {name}="))

        if self.trial_rows and (rows := self._on_rows(source)) is not None:
            found, when_bare = parts_of(rows), parts_of(cells.recode(rows, cells.bare))
            self.trial_rows.rows.refuse_disguised(source, np.asarray(found == "") & np.asarray(when_bare != ""))
            return self.trial_rows.only(self._matched(source, found), source, name)
        part = parts_of(sheet[source])
        unmatched = np.asarray(part == "") & np.asarray(sheet[source] != "")
        if name == "choice":
            unmatched &= ~cells.is_blank(sheet[source])
        fix = f"Mend the pattern in --column {name}=." + _SEVERAL_ROWS * bool(0.4 < unmatched.mean() < 1)
        sheet.refuse(unmatched, source, f"does not match {rule.pattern}", fix)
        return part

    def _picked(self, name: str, rule: Rule, sheet: Sheet) -> pd.Categorical:
        source, targets = rule.sources[0], [*dict(rule.by_value), *dict(rule.given)]
        rows = self._on_rows(source)
        if self.trial_rows and rows is not None and self.trial_rows.holds_several(rows):
            self.trial_rows.rows.refuse_disguised(source, cells.in_disguise(rows, targets))
            listed = cells.recode(rows, lambda texts: texts.where(cells.label_keys(texts).isin(targets), ""))
            picks = self.mapping.in_words[name].partition(":")[2]
            sheet = sheet.with_columns(
                {source: self.trial_rows.only(self._matched(source, listed), source, name, picks)}
            )
        keys = cells.recode(sheet[source], cells.label_keys)
        picked = np.full(len(sheet), "", dtype=object)
        for key, column in rule.by_value:
            picked[keys == key] = np.asarray(sheet[column][keys == key])
        for key, value in rule.given:
            picked[keys == key] = value
        unknown = ~np.asarray(keys.isin(targets)) & ~cells.is_blank(sheet[source])
        problem, fix = f"is none of {listing(targets)}", f"Add it to --column {name}="
        if source in self.mapping.to_the_response:
            check_one_key(sheet, source, self.mapping)
            answer = {"missed": [sheet[source][int(unknown.argmax())]]}
            sheet.refuse(unknown, source, problem, f"{fix}, or name it with --missed if it means no response.", answer)
        elif holds_outcomes(name):
            unknown &= ~cells.holds(sheet[source], self.no_outcome) & self._played(name, sheet)
        sheet.refuse(unknown, source, problem, f"{fix}, with the value none if it stands for an empty cell.")
        return cells.text(pd.Series(picked))


def _extract(texts: pd.Series, pattern: str, about: str) -> pd.Series:
    """A text that does not match as it was saved may match as it looks, with plain spaces."""
    parts = found_in(texts, pattern, about)
    return parts.fillna(found_in(cells.as_seen(texts[parts.isna()]), pattern, about)).fillna("").str.strip()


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

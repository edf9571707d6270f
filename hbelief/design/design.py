"""All of a fit's formulas, checked against its log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from hashlib import sha256
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hbelief.arrays import Floats
from hbelief.design.conditions import Conditions, conditions_of
from hbelief.design.formula import SUBJECT, Formula, Term, parse_formula
from hbelief.design.predictor import Predictor, columns_read_by, evaluate
from hbelief.errors import InputError, listing
from hbelief.logs.log import ChoiceLog

MAX_COLUMNS = 100
"""Fixed columns, and levels of grouping factors other than the subject, for one parameter."""
MAX_SLOPES = 3
"""Columns that vary by subject. The sampler's work grows with the cube of their number."""

type Scenario = Mapping[str, Floats]
"""Predictors set to other values than those observed."""


@dataclass(frozen=True, eq=False)
class Design:
    """With no formulas, each subject is one condition and there are no terms."""

    formulas: Sequence[Formula]
    conditions: Conditions
    predictors: Mapping[str, Predictor]
    factors: Mapping[tuple[str, ...], pd.Categorical]
    terms: Sequence[Term]
    """Of all formulas, each once."""
    shared: bool
    correlated: bool

    @property
    def weights(self) -> Floats:
        return _weights(self.conditions)

    @property
    def fixed_terms(self) -> list[Term]:
        return [each for each in self.terms if not each.factor]

    def labels(self, term: Term) -> list[str]:
        return [":".join(each) or "1" for each in product(*(self.predictors[n].labels for n in term.predictors))]

    def matrix(self, term: Term, scenario: Scenario | None = None) -> Floats:
        """(condition, label). Its columns average 0 as observed, unless it is an intercept."""
        if not term.predictors:
            return np.ones((len(self.weights), 1))
        return self._product(term, scenario or {}) - self.weights @ self._product(term, {})

    def _product(self, term: Term, scenario: Scenario) -> Floats:
        observed = {name: self.predictors[name].values for name in term.predictors}
        values = [np.broadcast_to(scenario.get(name, each), each.shape) for name, each in observed.items()]
        return reduce(lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(left), -1), values)

    @cached_property
    def effects(self) -> dict[str, tuple[Term, list[tuple[float, Scenario]]]]:
        """Each effect's term, and the weighted scenarios that add up to it: a difference, or one of differences."""
        effects = {}
        for term in self.fixed_terms:
            for compared in product(*(self.predictors[name].comparisons.items() for name in term.predictors)):
                scenarios: list[tuple[float, Scenario]] = [
                    (np.prod([each[0] for each in settings]), {n: s[1] for n, s in zip(term[0], settings, strict=True)})
                    for settings in product(*(each for _, each in compared))
                ]
                effects[":".join(label for label, _ in compared)] = term, scenarios
        return effects

    def in_words(self, effect: str) -> str:
        """An effect's name, with what it is measured against."""
        first, *others = self.effects[effect][0].predictors
        baseline = self.predictors[first].baseline
        return (
            f"the interaction {effect}"
            if others
            else f"{effect} against {baseline}"
            if baseline
            else f"one unit of {effect}"
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all in it that a fit depends on."""
        named = [(each.target, each.terms) for each in self.formulas]
        digest = sha256(repr((named, self.shared or not named, self.correlated)).encode())
        digest.update(self.conditions.table.to_csv(index=False).encode() + self.conditions.of_lane.tobytes())
        return digest.hexdigest()


def _weights(conditions: Conditions) -> Floats:
    """Subjects count equally, and so do each one's conditions."""
    counts = np.bincount(conditions.subject)
    return 1 / (counts[conditions.subject] * len(counts))


def design_of(
    log: ChoiceLog, formulas: str | Sequence[str] = (), shared: bool = True, correlated: bool = False
) -> Design:
    parsed = [parse_formula(each) for each in ([formulas] if isinstance(formulas, str) else formulas)]
    terms: list[Term] = []
    for term in (term for each in parsed for term in each.terms):
        terms += [] if any(map(term.same_as, terms)) else [term]
    parts = {name: part for each in parsed for name, part in each.parsed.items()}
    used = dict.fromkeys(name for term in terms for name in (*term.predictors, *term.factor))
    conditions = conditions_of(log, list(dict.fromkeys(c for name in used for c in columns_read_by(parts[name]))))
    names = dict.fromkeys(name for term in terms for name in term.predictors)
    predictors = {name: evaluate(parts[name], conditions.table, _weights(conditions)) for name in names}
    factors = {t.factor: _factor(t, parts, conditions) for t in terms if t.factor}
    design = Design(parsed, conditions, predictors, factors, terms, bool(shared), bool(correlated))
    _check_size(design)
    _check_fixed_terms(design)
    _check_varying_terms(design)
    return design


def _factor(term: Term, parts: Mapping[str, Any], conditions: Conditions) -> pd.Categorical:
    if calls := [name for name in term.factor if columns_read_by(parts[name]) != [name]]:
        raise InputError(f"In {term}, group by a column itself, not by {calls[0]}.")
    texts = [conditions.table[name].astype("str") for name in term.factor]
    return pd.Categorical(reduce(lambda left, right: left + ":" + right, texts))


def _check_size(design: Design) -> None:
    widths = {term: int(np.prod([len(design.predictors[n].labels) for n in term.predictors])) for term in design.terms}
    slopes = sum(width for term, width in widths.items() if term.factor == SUBJECT)
    sizes = {
        term: width * (len(design.factors[term.factor].categories) if term.factor else 1)
        for term, width in widths.items()
        if term.factor != SUBJECT
    }
    if sum(sizes.values()) > MAX_COLUMNS:
        largest = max(sizes, key=sizes.__getitem__)
        raise InputError(
            f"The formulas need {sum(sizes.values()):,} coefficients for each parameter, {sizes[largest]:,} of them "
            f"for {largest}, and the limit is {MAX_COLUMNS}. Use a predictor with fewer levels."
        )
    if slopes > MAX_SLOPES:
        raise InputError(f"The formulas give each subject {slopes} slopes, and the limit is {MAX_SLOPES}. Use fewer.")


def _check_fixed_terms(design: Design) -> None:
    columns, owners = np.empty((len(design.weights), 0)), list[Term]()
    for term in design.fixed_terms:
        own = design.matrix(term)
        together = np.hstack([columns, own])
        _, sizes, directions = np.linalg.svd(together.T @ together)
        if sizes[-1] < 1e-12 * sizes[0]:
            involved = np.abs(directions[-1]) > 1e-4
            others = dict.fromkeys(each for each, used in zip(owners, involved, strict=False) if used)
            why = f"follows exactly from {listing(others)}" if others else "has levels that never occur together"
            raise InputError(
                f"The predictor {str(term)!r} is collinear: in this log it {why}, so their effects cannot be told "
                "apart. Remove one of them."
            )
        columns, owners = together, owners + [term] * own.shape[1]
    n_subjects = design.conditions.subject[-1] + 1
    between = sum(not _varies_within(column, design.conditions.subject) for column in columns.T)
    if between and between + 1 >= n_subjects:
        raise InputError(
            f"The formulas have {between + 1} coefficients between subjects, and the log only {n_subjects} subjects, "
            "which leaves nothing to estimate their spread from. Use fewer predictors."
        )


def _check_varying_terms(design: Design) -> None:
    for term in (each for each in design.terms if each.factor):
        levels, factor = design.factors[term.factor], ":".join(term.factor)
        if term.factor != SUBJECT and len(levels.categories) < 2:
            raise InputError(f"In {term}, {factor} is constant: it is always {levels[0]!r}. Remove that term.")
        pairs = len(set(zip(levels.codes, design.conditions.subject, strict=True)))
        if term.factor != SUBJECT and pairs == len(levels.categories) == design.conditions.subject[-1] + 1:
            raise InputError(f"In {term}, each level of {factor} is one subject, and subjects vary already. Remove it.")
        for name in term.predictors:
            if not any(_varies_within(each, levels.codes) for each in design.predictors[name].values.T):
                raise InputError(
                    f"{term} gives each {factor} a slope of its own, but {name} never varies within one {factor}. "
                    f"Keep {name} as a plain term only."
                )


def _varies_within(values: Floats, groups: np.ndarray) -> bool:
    of_groups = pd.Series(values).groupby(groups)
    return bool((of_groups.max() - of_groups.min()).max() > 1e-12)

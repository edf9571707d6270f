"""From formulas as the user wrote them, and a log, to a checked design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import pandas as pd

from hbelief._util.errors import InputError
from hbelief.inference.formulas.checks import are_subjects, check_design
from hbelief.inference.formulas.conditions import Conditions, conditions_of, varies_within
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.formula import SUBJECT, Formula, Term, by_label, parse_formula
from hbelief.inference.formulas.labels import bare_label_of
from hbelief.inference.formulas.occasions import occasions_of
from hbelief.inference.formulas.predictor import columns_read_by, evaluate
from hbelief.logs.log import ChoiceLog


def design_of(
    log: ChoiceLog,
    formulas: str | Sequence[str] = (),
    shared: bool = True,
    correlated: bool = False,
    *,
    retest: str | None = None,
    split_half: str | None = None,
    saved: bool = False,
) -> Design:
    """`saved` is for formulas that come from a result folder, and so have been fitted already."""
    parsed = [parse_formula(written) for written in ([formulas] if isinstance(formulas, str) else formulas)]
    parsed = _as_fitted(parsed) if saved else parsed
    occasions, n_written = occasions_of(log, retest, split_half), len(parsed)
    parsed += [own.formula for own in occasions]
    parts = by_label(part for formula in parsed for part in formula.parsed.values())
    used = dict.fromkeys(name for term in _each_once(parsed) for name in (*term.predictors, *term.factor))
    columns = [*(column for name in used for column in columns_read_by(parts[name])), *(SUBJECT if used else ())]
    halved = [own.named for own in occasions if own.kind == "split_half"]
    conditions = conditions_of(log, list(dict.fromkeys(columns)), halved)
    for own in occasions:
        own.check(conditions.table)
    names = dict.fromkeys(name for term in _each_once(parsed) for name in term.predictors)
    predictors = {name: evaluate(parts[name], conditions.table, conditions.weights) for name in names}
    within = {name for name, predictor in predictors.items() if varies_within(predictor.values, conditions.subject)}
    factors = {t.factor: _factor(t.factor, parts, conditions) for t in _each_once(parsed) if t.factor}
    # As in (1 | site/subject): subjects vary already.
    nested = [name for name, levels in factors.items() if len(name) > 1 and are_subjects(levels, conditions)]
    parsed = [_with_slopes(formula, within, nested) for formula in parsed]
    terms = _each_once(parsed)
    factors = {t.factor: _factor(t.factor, parts, conditions) for t in terms if t.factor}
    # Independent slopes against one session would set that one apart from the rest.
    correlated = bool(correlated) or any(conditions.table[own.column].nunique() > 2 for own in occasions)
    design = Design(
        parsed[:n_written], conditions, log.lanes, predictors, factors, terms, bool(shared), correlated, occasions
    )
    check_design(design)
    return design


def _as_fitted(formulas: Sequence[Formula]) -> list[Formula]:
    """hbelief 0.1 took calls that differ only in brackets for one, and fitted the last. They are now refused."""
    parts = {name: part for formula in formulas for name, part in formula.parsed.items()}
    alike = {name: (bare_label_of(part), *columns_read_by(part)) for name, part in parts.items()}
    last = {alike[name]: name for formula in formulas for name in formula.parsed}

    def merged(term: Term) -> Term:
        return term._replace(predictors=tuple(last[alike[name]] for name in term.predictors))

    return [replace(formula, terms=list(map(merged, formula.terms))) for formula in formulas]


def _each_once(formulas: Sequence[Formula]) -> list[Term]:
    terms: list[Term] = []
    for term in (term for formula in formulas for term in formula.terms):
        if not any(map(term.same_as, terms)):
            terms.append(term)
    return terms


def _with_slopes(formula: Formula, within: set[str], subject_factors: Sequence[tuple[str, ...]]) -> Formula:
    """Unless it says otherwise, an effect within subjects varies between them. Else its interval is too narrow."""
    terms = [term._replace(factor=SUBJECT) if term.factor in subject_factors else term for term in formula.terms]
    slopes = [
        Term(term.predictors, SUBJECT) for term in terms if not term.factor and within.issuperset(term.predictors)
    ]
    if formula.names_subject or terms != formula.terms:
        slopes = []
    text = " + ".join([formula.text, *map(str, slopes)])
    return replace(formula, text=text, terms=[term for term in (*terms, *slopes) if term != Term((), SUBJECT)])


def _factor(factor: tuple[str, ...], parts: Mapping[str, Any], conditions: Conditions) -> pd.Categorical:
    if calls := [name for name in factor if columns_read_by(parts[name]) != [name]]:
        raise InputError(f"After a |, group by a column itself, not by {calls[0]}.")
    texts = [conditions.table[name].astype("str") for name in factor]
    return pd.Categorical(reduce(lambda left, right: left + ":" + right, texts))

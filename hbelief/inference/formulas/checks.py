"""What a design must meet for its effects to be estimated."""

from itertools import combinations, product

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, listing
from hbelief.inference.formulas.conditions import Conditions, varies_within
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.formula import SUBJECT, Term

MAX_COLUMNS = 100
"""Fixed columns, and levels of grouping factors other than the subject, for one parameter."""
MAX_SLOPES = 3
"""Columns that vary by subject. The sampler's work grows with the cube of their number."""


def check_design(design: Design) -> None:
    _check_size(design)
    _check_fixed_terms(design)
    _check_columns_are_read_once(design)
    _check_varying_terms(design)
    _check_effects_have_their_own_names(design)


def are_subjects(levels: pd.Categorical, conditions: Conditions) -> bool:
    pairs = set(zip(levels.codes, conditions.subject, strict=True))
    return len(pairs) == len(levels.categories) == conditions.subject[-1] + 1


def _check_columns_are_read_once(design: Design) -> None:
    """An effect moves one predictor and holds the others, which makes no sense of age beside its square."""
    for first, second in combinations(design.predictors.values(), 2):
        if both := [column for column in first.columns if column in second.columns]:
            raise InputError(
                f"The predictors {first.name!r} and {second.name!r} both come from {both[0]!r}, so neither can change "
                f"without the other. For a curve, write poly({both[0]}, 2); for an interaction, use *."
            )


def _check_effects_have_their_own_names(design: Design) -> None:
    names = pd.Index(
        ":".join(labels)
        for term in design.fixed_terms
        for labels in product(*(design.predictors[name].comparisons for name in term.predictors))
    )
    if names.has_duplicates:
        raise InputError(
            f"Two effects would both be called {names[names.duplicated()][0]!r}. "
            "Rename the column or the level that holds a colon or a bracket."
        )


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
        raise InputError(
            f"The formulas give each subject {slopes} slopes, and the limit is {MAX_SLOPES}. Name those that you want, "
            "as in (richness | subject), or write (1 | subject) for none."
        )


def _check_fixed_terms(design: Design) -> None:
    columns, owners = np.empty((len(design.weights), 0)), list[Term]()
    for term in design.fixed_terms:
        own = design.matrix(term)
        together = np.hstack([columns, own])
        _, sizes, directions = np.linalg.svd(together.T @ together)
        if sizes[-1] < 1e-12 * sizes[0]:
            involved = np.abs(directions[-1]) > 1e-4
            others = dict.fromkeys(owner for owner, used in zip(owners, involved, strict=False) if used)
            why = f"follows exactly from {listing(others)}" if others else "has levels that never occur together"
            raise InputError(
                f"The predictor {str(term)!r} is collinear: in this log it {why}, so their effects cannot be told "
                "apart. Remove one of them."
            )
        columns, owners = together, owners + [term] * own.shape[1]
    n_subjects = design.conditions.subject[-1] + 1
    between = sum(not varies_within(column, design.conditions.subject) for column in columns.T)
    if between and between + 1 >= n_subjects:
        raise InputError(
            f"The formulas have {between + 1} coefficients between subjects, and the log only {n_subjects} subjects, "
            "which leaves nothing to estimate their spread from. Use fewer predictors."
        )


def _check_varying_terms(design: Design) -> None:
    for term in (term for term in design.terms if term.factor):
        levels, factor = design.factors[term.factor], ":".join(term.factor)
        if term.factor != SUBJECT and len(levels.categories) < 2:
            raise InputError(f"In {term}, {factor} is constant: it is always {levels[0]!r}. Remove that term.")
        if term.factor != SUBJECT and are_subjects(levels, design.conditions):
            raise InputError(f"In {term}, each level of {factor} is one subject, and subjects vary already. Remove it.")
        for name in term.predictors:
            if not varies_within(design.predictors[name].values, levels.codes):
                raise InputError(
                    f"{term} gives each {factor} a slope of its own, but {name} never varies within one {factor}. "
                    f"Keep {name} as a plain term only."
                )

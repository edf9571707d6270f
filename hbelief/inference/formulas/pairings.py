"""What a design lets a parameter be correlated with, between subjects: a trait, or itself on another occasion."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from hbelief._util.arrays import Flags, Floats
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.formula import Term

_SPARE_SUBJECTS = 3
"""Beyond the columns that are held. With fewer, a correlation has no interval."""


class Pairing(NamedTuple):
    label: str
    """Such as `correlation(age)`, `retest(session)` or, of more than two, `retest(session, 1, 3)`."""
    kind: Literal["correlation", "retest", "split_half"]
    named: str
    """The trait or the column, as the user wrote it."""
    between: tuple[str, ...]
    """Two occasions."""
    term: Term
    sides: list[Flags]
    """The conditions over which each side is a subject's mean. There is one if the other side is the trait."""
    trait: Floats | None  # (subject,)
    held: Floats
    """(subject, column): ones, and the other terms that differ between subjects."""
    held_terms: list[Term]


def pairings_of(design: Design) -> dict[str, Pairing]:
    """By label."""
    conditions, found = design.conditions, []
    between = {term: design.matrix(term)[conditions.starts] for term in design.between_terms}

    def held_beside(term: Term) -> tuple[Floats, list[Term]]:
        others = [other for other in between if other != term]
        return np.hstack([np.ones((len(conditions.starts), 1)), *(between[other] for other in others)]), others

    for term, values in between.items():
        if len(term.predictors) == values.shape[1] == 1 and not design.predictors[term.predictors[0]].baseline:
            everywhere = np.ones(len(conditions.subject), dtype=bool)
            label, trait = f"correlation({term})", values[:, 0]
            found.append(Pairing(label, "correlation", str(term), (), term, [everywhere], trait, *held_beside(term)))
    for occasions in design.occasions:
        column, term = conditions.table[occasions.column], occasions.term
        levels = column.sort_values().unique()
        for pair in combinations(levels, 2):
            sides, two = [(column == level).to_numpy() for level in pair], tuple(map(str, pair))
            label = f"{occasions.kind}({', '.join([occasions.named, *two * (len(levels) > 2)])})"
            found.append(Pairing(label, occasions.kind, occasions.named, two, term, sides, None, *held_beside(term)))
    return {pairing.label: pairing for pairing in found if has_enough(pairing, takes_part(pairing, design))}


def takes_part(pairing: Pairing, design: Design) -> Flags:
    """The subjects who have both sides."""
    return np.all([np.logical_or.reduceat(side, design.conditions.starts) for side in pairing.sides], axis=0)


def has_enough(pairing: Pairing, subjects: Flags) -> bool:
    return bool(subjects.sum() >= pairing.held.shape[1] + _SPARE_SUBJECTS)

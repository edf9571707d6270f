"""A fit's formulas in words: what an effect is measured against, and notes on what the log cannot say of one."""

import pandas as pd

from hbelief._util.errors import in_prose, listing
from hbelief.inference.coordinates import inestimable_directions
from hbelief.inference.formulas.design import Design
from hbelief.learners.contract import Learner


def effect_in_words(design: Design, effect: str) -> str:
    first, *others = design.effects[effect][0].predictors
    if others:
        return f"the interaction {effect}"
    baseline = design.predictors[first].baseline
    return f"{effect} against {baseline}" if baseline else f"one unit of {effect}"


def notes_on_levels(design: Design) -> list[str]:
    """On those that only one subject has, which may well be slips."""
    labelled = [predictor for predictor in design.predictors.values() if predictor.baseline]
    notes = []
    for name in dict.fromkeys(name for predictor in labelled for name in predictor.columns):
        sizes = pd.Series(design.conditions.subject).groupby(design.conditions.table[name]).nunique()
        if len(lone := sizes.index[sizes == 1]) and sizes.max() > 1:
            notes.append(
                f"Only one subject has {name} {listing(lone)}, so any effect of that level, or against it, rests "
                "on them alone. If the label is a slip, correct it."
            )
    return notes


def notes_on_unused(learner: Learner, design: Design) -> list[str]:
    return [
        f"{term} has no effect on {in_prose(left)} of {learner.name}: the log never uses "
        f"{'it' if len(left) == 1 else 'them'} at some level of that predictor."
        for term in design.fixed_terms
        if (left := [direction.name for direction in inestimable_directions(term, learner, design)])
    ]

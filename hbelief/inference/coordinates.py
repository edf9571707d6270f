"""The directions in which a learner's parameters vary, and which formula terms each one takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, column_hint, listing
from hbelief.engine.identify import parameters_in_use
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.formula import Term
from hbelief.learners.contract import Learner
from hbelief.learners.contrast import Contrast
from hbelief.learners.lookup import learning_rates_of
from hbelief.learners.parameters import ParameterPriors

CONTRAST_PRIORS = ParameterPriors("", "Normal(0, 1.5)", "HalfNormal(1.5)", "Normal(0, 1.5)")
_OF_RATES = ("alpha", "asymmetry", "level")


@dataclass(frozen=True, eq=False)
class Coordinate:
    name: str
    loadings: Mapping[str, float]
    """How much it adds to each parameter's link."""
    priors: ParameterPriors
    priors_name: str
    """The coordinate under whose name those priors are replaced."""


def level_name(contrast: Contrast) -> str:
    name = contrast.name
    return name.replace("asymmetry", "level", 1) if name.startswith("asymmetry") else f"level_{name}"


def coordinates_of(learner: Learner) -> list[Coordinate]:
    """A pair of rates is written as logit = level ± contrast / 2.

    Near-greedy choices fix the ratio of two rates far better than their level. These coordinates follow that
    ridge, and their priors favour neither sign of asymmetry.
    """
    starts_pair = {contrast.first: contrast for contrast in learner.contrasts}
    ends_pair = {contrast.second for contrast in learner.contrasts}
    coordinates = []
    for parameter in learner.parameters:
        if pair := starts_pair.get(parameter.name):
            level = level_name(pair)
            coordinates.append(Coordinate(level, {pair.first: 1, pair.second: 1}, parameter.priors, level))
            coordinates.append(Coordinate(pair.name, {pair.first: 0.5, pair.second: -0.5}, CONTRAST_PRIORS, pair.name))
        elif parameter.name not in ends_pair:
            coordinates.append(Coordinate(parameter.name, {parameter.name: 1}, parameter.priors, parameter.name))
    if len({coordinate.name for coordinate in coordinates}) < len(coordinates):
        raise InputError(
            f"Learner {learner.name!r} has a parameter with the name of a pair's level, "
            f"among {listing(coordinate.name for coordinate in coordinates)}. Rename it."
        )
    return coordinates


def targets_of(learner: Learner) -> list[str]:
    """What a formula may have before its '~'."""
    return list(dict.fromkeys([*learner.parameter_names, *(coordinate.name for coordinate in coordinates_of(learner))]))


def check_targets(design: Design, learners: Sequence[Learner]) -> None:
    known = list(dict.fromkeys(name for learner in learners for name in targets_of(learner)))
    for formula in design.formulas:
        # An asymmetry is what `rw` lacks, and the same study file should serve it.
        if formula.target not in [*known, "asymmetry"]:
            raise InputError(
                f"The formula {formula.text!r} is about {formula.target!r}, which no learner of this fit has. "
                + column_hint(formula.target, known).replace("It has", "They have")
            )


def directions_of(term: Term, learner: Learner, design: Design, within: Learner | None = None) -> list[Coordinate]:
    """Where a term enters. `within` has all the learner's parameters, and is run in its place to see which are used."""
    return [
        direction
        for direction in _wanted_directions(term, learner, design)
        if _is_estimable(term, direction, within or learner, design)
    ]


def inestimable_directions(term: Term, learner: Learner, design: Design) -> list[Coordinate]:
    """Where a term would enter, but the log never uses the parameter at some level of it."""
    wanted = _wanted_directions(term, learner, design)
    return [direction for direction in wanted if not _is_estimable(term, direction, learner, design)]


def parameters_split_by(term: Term, learner: Learner, design: Design) -> list[str]:
    """Those that differ with a term in one subject's MAP fit: only the ones named, as in the papers that split rates.

    A learner that lacks a named rate or asymmetry splits its own rates, and one that lacks all else splits everything.
    """
    named = {formula.target for formula in design.formulas if any(map(term.same_as, formula.terms))}
    split = {name for own in coordinates_of(learner) if own.name in named for name in own.loadings}
    split |= named.intersection(learner.parameter_names)
    if any(name.startswith(_OF_RATES) for name in named.difference(targets_of(learner))):
        split |= set(learning_rates_of(learner))
    if not split or design.is_of_occasions(term):
        split = set(learner.parameter_names)
    alone = [Coordinate(own.name, {own.name: 1}, own.priors, own.name) for own in learner.parameters]
    return [
        own.name for own in alone if own.name in split - _exempt(design) and _is_estimable(term, own, learner, design)
    ]


def _exempt(design: Design) -> set[str]:
    """Those that have only a formula like `beta ~ 1`."""
    with_terms = {formula.target for formula in design.formulas if formula.terms}
    return {formula.target for formula in design.formulas} - with_terms


@lru_cache(maxsize=32)
def _in_use(learner: Learner, design: Design) -> dict[str, Flags]:
    used = parameters_in_use(Likelihood(learner, design.lanes).regrouped(design.conditions.of_lane))
    return dict(zip(learner.parameter_names, used, strict=True))


def _is_estimable(term: Term, direction: Coordinate, learner: Learner, design: Design) -> bool:
    """A rate for forced trials cannot differ between blocks with and without them: its prior would seem to."""
    used = np.all([_in_use(learner, design)[name] for name in direction.loadings], axis=0)
    if used.all() or not term.predictors:
        return True
    columns = np.column_stack([np.ones(used.sum()), design.matrix(term)[used]])
    return bool(used.any() and np.linalg.matrix_rank(columns) == columns.shape[1])


def _wanted_directions(term: Term, learner: Learner, design: Design) -> list[Coordinate]:
    """Sharing keeps a group that differs in one parameter from seeming to differ in another."""
    targets, coordinates = set(targets_of(learner)), coordinates_of(learner)
    named = {formula.target for formula in design.formulas if any(map(term.same_as, formula.terms))} & targets
    exempt, everywhere = _exempt(design), design.shared or not named or design.is_of_occasions(term)
    taking = (targets if everywhere else named | set(learner.added_parameters)) - exempt
    directions = [
        coordinate for coordinate in coordinates if len(coordinate.loadings) == 1 and coordinate.name in taking
    ]
    for pair in learner.contrasts:
        level, contrast = (coordinate for coordinate in coordinates if pair.first in coordinate.loadings)
        first, second = (replace(level, name=name, loadings={name: 1}) for name in (pair.first, pair.second))
        # Holding one of the four fixed leaves only its counterpart free.
        counterparts = [(level, contrast), (contrast, level), (first, second), (second, first)]
        if held := [other for direction, other in counterparts if direction.name in exempt]:
            directions += held if len(held) == 1 and (everywhere or held[0].name in taking) else []
        else:
            free = [direction for direction, _ in counterparts if direction.name in taking]
            directions += free if len(free) < 2 else [level, contrast]
    return sorted(directions, key=lambda direction: learner.parameter_names.index(next(iter(direction.loadings))))

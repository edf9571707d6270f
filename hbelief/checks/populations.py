"""The populations from which `recover` draws its subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import InputError, in_prose, listing
from hbelief.checks.candidates import Estimates
from hbelief.inference.formulas.design import Design, Scenario
from hbelief.inference.formulas.formula import SUBJECT, Term
from hbelief.learners.contract import Learner
from hbelief.learners.moments import checked_moments, draw_value
from hbelief.learners.own_tasks import typical
from hbelief.logs.scale import Scale

type Moments = Mapping[str, float | tuple[float, float]]
"""A value, or a mean and a standard deviation, for some parameters, in the log's units."""

_MEMBERS = 50_000
_AT_A_BOUND = 20.0


@dataclass(frozen=True, eq=False)
class Population:
    learner: Learner
    members: Floats
    """(parameter, member), on the scale that the learner sees, at the reference of every predictor."""
    description: str
    effects: Mapping[Term, Floats] = field(default_factory=dict)
    """(parameter, label, member), on the link scale. A term has one member, unless it varies with a factor."""
    is_from_map: bool = False

    @property
    def definition(self) -> object:
        return self.members.tobytes(), [(term, values.tobytes()) for term, values in self.effects.items()]

    def values(
        self, design: Design, conditions: Integers, drawn: Mapping[tuple[str, ...], Integers],
        scenario: Scenario | None = None,
    ) -> Floats:  # fmt: skip
        """(parameter, condition). For the subject and any other factor, `drawn` has each condition's member."""
        values = self.members[:, drawn[SUBJECT]]
        if not self.effects:
            return values
        links = links_of(self.learner, values)
        for term, members in self.effects.items():
            own = members[..., drawn[term.factor] % members.shape[2]] if term.factor else members
            links += (own * columns_of(design, term, scenario)[conditions].T).sum(axis=1)
        return natural_of(self.learner, links)


def columns_of(design: Design, term: Term, scenario: Scenario | None = None) -> Floats:
    """(condition, label). A fixed term's are 0 at the reference: each label's baseline, and each number's mean."""
    if term.factor or not term.predictors:
        return design.matrix(term, scenario)
    reference = {
        name: next(iter(predictor.comparisons.values()))[1][1] if predictor.baseline else np.zeros(1)
        for name, predictor in design.predictors.items()
    }
    return design.matrix(term, scenario) - design.matrix(term, reference)


def links_of(learner: Learner, values: Floats) -> Floats:
    """Of (..., parameter, subject) values. One on a bound is taken to lie just inside it."""
    with np.errstate(divide="ignore"):
        links = [parameter.link(values[..., place, :]) for place, parameter in enumerate(learner.parameters)]
    return np.nan_to_num(np.stack(links, axis=-2), neginf=-_AT_A_BOUND, posinf=_AT_A_BOUND)


def natural_of(learner: Learner, links: Floats) -> Floats:
    return np.stack([own.natural(links[..., place, :]) for place, own in enumerate(learner.parameters)], axis=-2)


def check_names(given: Moments, learners: Sequence[Learner]) -> None:
    known = {parameter.name: parameter for learner in learners for parameter in learner.parameters}
    for name, moments in given.items():
        if name not in known:
            raise InputError(f"--population names {name!r}, but these learners have {listing(known, 30)}.")
        checked_moments(known[name], moments)


def population_of(
    learner: Learner, scale: Scale, fitted: Estimates | None, effects: Mapping[Term, Floats], given: Moments
) -> Population:
    """Parameters that are not `given` follow the fit's subjects and keep its `effects`, or else are typical ones."""
    parameters, rng = learner.parameters, np.random.default_rng(0)
    members = np.concatenate(list(fitted.values), axis=1) if fitted else np.empty((len(parameters), 1))
    if not parameters:
        return Population(learner, members, "no parameters")
    if fitted and not given.keys() & set(learner.parameter_names):
        caveat = ", which scatter more widely than the truth and so flatter the correlations" * (fitted.method == "map")
        return Population(learner, members, fitted.description + caveat, effects, fitted.method == "map")
    members, stated = members[:, rng.integers(members.shape[1], size=_MEMBERS)], []
    for place, parameter in enumerate(parameters):
        if parameter.name in given or not fitted:
            usual = [parameter.reported(moment, scale) for moment in typical(parameter, learner)]
            mean, spread = checked_moments(parameter, given.get(parameter.name, (usual[0], usual[1])))
            members[place] = parameter.as_seen(draw_value(parameter, (mean, spread), rng, _MEMBERS), scale)
            stated.append(f"{parameter.name} {mean:.3g} ± {spread:.3g}")
    rest = [f"otherwise {fitted.description}"] if fitted and len(stated) < len(parameters) else []
    is_kept = np.array([name not in given for name in learner.parameter_names])[:, None, None]
    kept = {term: values * is_kept for term, values in effects.items()}
    return Population(
        learner, members, in_prose([*stated, *rest]), kept, bool(rest and fitted and fitted.method == "map")
    )

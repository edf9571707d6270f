"""The populations from which `recover` draws its subjects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, in_prose, listing
from hbelief.checks.candidates import Candidate, Estimates
from hbelief.learners.contract import Learner
from hbelief.learners.moments import checked_moments, draw_value
from hbelief.learners.parameters import Parameter
from hbelief.logs.scale import Scale

type Moments = Mapping[str, float | tuple[float, float]]
"""A value, or a mean and a standard deviation, for some parameters, in the log's units."""

_MEMBERS = 50_000
# Means and standard deviations, on the scale that the learner sees.
_BY_SUPPORT = {"unit": (0.3, 0.15), "positive": (2.0, 0.7), "real": (1.0, 0.5)}
_OF_A_PAIR = (0.4, 0.15), (0.15, 0.08)
_BY_NAME = {"beta": (6.0, 2.0), "v0": (0.5, 0.15), "decay": (0.1, 0.05), "forget": (0.1, 0.05), "lapse": (0.05, 0.03)}


class Population(NamedTuple):
    members: Floats
    """(parameter, member), on the scale that the learner sees. Subjects are drawn from these."""
    description: str


def check_names(given: Moments, learners: Sequence[Learner]) -> None:
    known = {parameter.name: parameter for learner in learners for parameter in learner.parameters}
    for name, moments in given.items():
        if name not in known:
            raise InputError(f"--population names {name!r}, but these learners have {listing(known, 30)}.")
        checked_moments(known[name], moments)


def population_of(candidate: Candidate, scale: Scale, fitted: Estimates | None, given: Moments) -> Population:
    """Parameters that are not `given` follow the fit's subjects, or else typical ones."""
    parameters, rng = candidate.learner.parameters, np.random.default_rng(0)
    members = np.concatenate(list(fitted.values), axis=1) if fitted else np.empty((len(parameters), 1))
    if not parameters:
        return Population(members, "no parameters")
    if fitted and not given.keys() & set(candidate.learner.parameter_names):
        caveat = ", which scatter more widely than the truth and so flatter the correlations" * (fitted.method == "map")
        return Population(members, fitted.description + caveat)
    members, stated = members[:, rng.integers(members.shape[1], size=_MEMBERS)], []
    for place, parameter in enumerate(parameters):
        if parameter.name in given or not fitted:
            typical = [parameter.reported(moment, scale) for moment in _typical(parameter, candidate.learner)]
            mean, spread = checked_moments(parameter, given.get(parameter.name, (typical[0], typical[1])))
            members[place] = parameter.as_seen(draw_value(parameter, (mean, spread), rng, _MEMBERS), scale)
            stated.append(f"{parameter.name} {mean:.3g} ± {spread:.3g}")
    rest = [f"otherwise {fitted.description}"] if fitted and len(stated) < len(parameters) else []
    return Population(members, in_prose([*stated, *rest]))


def _typical(parameter: Parameter, learner: Learner) -> tuple[float, float]:
    for contrast in learner.contrasts:
        if parameter.name in (contrast.first, contrast.second):
            return _OF_A_PAIR[parameter.name == contrast.second]
    return (isinstance(parameter.support, str) and _BY_NAME.get(parameter.name)) or _within_bounds(
        parameter, *_BY_SUPPORT[parameter.kind]
    )


def _within_bounds(parameter: Parameter, mean: float, spread: float) -> tuple[float, float]:
    return parameter.within_bounds(mean), spread * abs(parameter.origin_and_stretch[1])

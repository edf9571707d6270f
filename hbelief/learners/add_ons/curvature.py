"""Outcomes or values that do not count in proportion to their size."""

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import AddOn, a_value, at, has_graded_outcomes, scaled_outcomes, with_outcomes
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Rule
from hbelief.learners.state import States
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial

_LEAST = 0.02
"""Keeps a power's slope finite at 0."""


def _power(size: Tensor, exponent: Tensor) -> Tensor:
    return pt.exp(exponent * pt.log(size))


def _utility(state: Named, trial: Trial, parameters: Named) -> Tensor:
    largest = pt.maximum(abs(trial.zero), abs(1 - trial.zero))
    share = (trial.outcome - trial.zero) / largest
    # In this form a power of 1 leaves the outcome as it is, to the last digit.
    stretch = _power(abs(share) + _LEAST, parameters["utility_power"] - 1) - 1
    return named("curved_outcome", trial.outcome + (trial.outcome - trial.zero) * stretch)


def _matching(learner: Learner) -> Learner:
    """As the power falls to 0, a softmax of this gives the generalised matching law (Baum 1974)."""

    def choice(state: States, trial: Trial, parameters: Named) -> Rule:
        floor, power = pt.minimum(trial.zero, 0.0), parameters["value_power"] + 1e-6
        share = (state["value"] - floor) / (1 - floor)
        above_0 = (share + pt.sqrt(share**2 + 4 * _LEAST**2)) / 2
        curved = named("curved_value", (1 - floor) * (_power(2 * above_0, power) - 1) / (2 * power))
        return learner.rule(state | {"value": curved}, trial, parameters)

    return learner.choosing(choice)


UTILITY = AddOn(
    "utility",
    "curved utility",
    [Parameter("utility_power", (0, 2), sigma_prior="HalfNormal(0.75)")],
    wrap=lambda learner: with_outcomes(learner, _utility),
    needs=[scaled_outcomes],
    searched_on=has_graded_outcomes,
    off=at(utility_power=1),
    costly=True,
)
MATCHING = AddOn(
    "matching",
    "choice by the ratio of values",
    [Parameter("value_power", (0, 2), mu_prior="Normal(-1, 2)", sigma_prior="HalfNormal(0.75)")],
    wrap=_matching,
    needs=[a_value, scaled_outcomes],
)

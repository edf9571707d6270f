"""The binary hierarchical Gaussian filter, with the standard updates. One belief serves both options."""

import math
from dataclasses import replace
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import near_one, variant
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Rule, Softmax
from hbelief.learners.state import State
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial

_SUREST = math.log(1e6 - 1)
"""As in pyhgf, a prediction stays 1e-6 from certainty."""
_MOST_LOG_STEP = 50.0
"""Keeps a filter that has run away finite."""


def _start(initial_value: Tensor, parameters: Named) -> Named:
    shared = {"tendency_variance": 0.1, "volatility": 1.0, "volatility_variance": 1.0}
    return {"tendency": 0.0} | {name: State(first, shared=True) for name, first in shared.items()}


def _log_odds(head_start: float, state: Named, trial: Trial) -> Tensor:
    """That this option is the one that pays."""
    lead = head_start * (2 * trial.is_option(1) - 1) if head_start else 0.0
    return named("log_odds", pt.clip(state["tendency"] + lead, -_SUREST, _SUREST))


def _choice(head_start: float, state: Named, trial: Trial, parameters: Named) -> Rule:
    return Softmax(parameters["beta"] * _log_odds(head_start, state, trial) / 2)


def _filter(head_start: float, state: Named, trial: Trial, parameters: Named) -> Named:
    kappa, predicted = (
        parameters["kappa"],
        named("predicted", pt.sigmoid(trial.of_chosen(_log_odds(head_start, state, trial)))),
    )
    step = named("random_walk", pt.exp(pt.minimum(kappa * state["volatility"] + parameters["omega"], _MOST_LOG_STEP)))
    prior = named("prior_variance", state["tendency_variance"] + step)
    volatility_prior = named(
        "prior_volatility_variance", state["volatility_variance"] + pt.exp(parameters["omega_volatility"])
    )
    variance = pt.switch(trial.feedback, 1 / (1 / prior + predicted * (1 - predicted)), prior)
    change = named("change", pt.switch(trial.feedback, variance * ((trial.chosen_outcome > 0.5) - predicted), 0.0))
    weight, surprise = (
        named("volatility_weight", step / prior),
        named("volatility_error", (variance + change**2) / prior - 1),
    )
    precision = 1 / volatility_prior + trial.feedback * kappa**2 * weight * (weight + (2 * weight - 1) * surprise) / 2
    volatility_variance = 1 / pt.switch(named("precision", precision) > 0, precision, 1 / volatility_prior)
    return {
        "tendency": state["tendency"] + trial.offered * pt.switch(trial.chosen, change, -change),
        "tendency_variance": variance,
        "volatility": state["volatility"] + volatility_variance * kappa * weight * surprise / 2,
        "volatility_variance": volatility_variance,
    }


def _filter_and_keep_last(state: Named, trial: Trial, parameters: Named) -> Named:
    return {**_filter(0.5, state, trial, parameters), "_last": _log_odds(0.5, state, trial)}


HGF = Learner(
    "hgf",
    [
        Parameter("kappa", (0, 2), mu_prior="Normal(0, 1)", sigma_prior="HalfNormal(0.5)"),
        Parameter("omega", (-10, 0)),
        # Choices say little of it, and above about -3 the filter can turn chaotic, where no sampler can follow.
        Parameter("omega_volatility", (-15, 0), mu_prior="Normal(-0.25, 0.4)", sigma_prior="HalfNormal(0.2)"),
        near_one("beta"),
    ],
    start=_start,
    choice=partial(_choice, 0.0),
    after_trial=partial(_filter, 0.0),
    most_options=2,
    description="A hierarchical Gaussian filter, which learns faster when it finds the task volatile.",
    source="Mathys, Daunizeau, Friston and Stephan (2011)",
)
IBRB = replace(
    HGF,
    name="hgf-ibrb",
    choice=partial(_choice, 0.5),
    after_trial=partial(_filter, 0.5),
    description="A hierarchical Gaussian filter that starts in favour of option 1, as in hBayesDM.",
)
IBRB_LAGGED = replace(
    IBRB,
    name="hgf-ibrb-lagged",
    start=lambda initial_value, parameters: {**_start(initial_value, parameters), "_last": 0.0},
    choice=lambda state, _, parameters: Softmax(parameters["beta"] * state["_last"] / 2),
    after_trial=_filter_and_keep_last,
    description="A hierarchical Gaussian filter whose choices lag by a trial, as in hBayesDM by default.",
)
LEARNERS = [
    HGF,
    variant(HGF, "hgf-2", "A Gaussian filter with two levels, and so a fixed volatility.", kappa=0, omega_volatility=0),
    IBRB,
    IBRB_LAGGED,
]

"""Seeking what is little known, avoiding what varies, attending to what surprises, and choosing at random."""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief.learners.add_ons.add_on import (
    AddOn,
    a_value,
    at,
    first_stage_beliefs,
    kept_like,
    no_times,
    scaled_outcomes,
    with_bonus,
    with_share_of_update,
    with_states,
)
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Lapse
from hbelief.learners.state import States, declared
from hbelief.learners.trial import Trial


def _of_each_option(own: Named, start: float) -> object:
    return kept_like(replace(declared(own.get("value")), shared=False), start)


def _exploring(learner: Learner) -> Learner:
    def learn(state: States, trial: Trial, parameters: Named) -> Named:
        return {**learner.learn(state, trial, parameters), "_samples": state["_samples"] + 1}

    counting = replace(with_states(learner, lambda own, _: {"_samples": _of_each_option(own, 0.0)}), learn=learn)
    return with_bonus(counting, lambda state, _, parameters: parameters["exploration"] / pt.sqrt(1 + state["_samples"]))


def _averse_to_risk(learner: Learner) -> Learner:
    def learn(state: States, trial: Trial, parameters: Named) -> Named:
        surprise = (trial.outcome - state["value"]) ** 2 - state["variance"]
        return {
            **learner.learn(state, trial, parameters),
            "variance": state["variance"] + parameters["risk_rate"] * surprise,
        }

    # A fair coin between 0 and 1 has this variance.
    tracking = replace(with_states(learner, lambda own, _: {"variance": _of_each_option(own, 0.25)}), learn=learn)
    return with_bonus(tracking, lambda state, _, parameters: -parameters["risk_aversion"] * state["variance"])


def _attending(learner: Learner) -> Learner:
    """At a weight of 1 this is the associability of the `pearce-hall` learner, for each option."""
    scaled = with_share_of_update(
        learner, lambda state, _, parameters: 1 + parameters["surprise_weight"] * (state["_attention"] - 1)
    )

    def learn(state: States, trial: Trial, parameters: Named) -> Named:
        change = pt.minimum(abs(trial.outcome - state["value"]), 1.0) - state["_attention"]
        attention = state["_attention"] + parameters["surprise_rate"] * change
        return {**scaled.learn(state, trial, parameters), "_attention": attention}

    return replace(with_states(learner, lambda own, _: {"_attention": _of_each_option(own, 1.0)}), learn=learn)


def _lapsing(learner: Learner) -> Learner:
    return learner.choosing(
        lambda state, trial, parameters: Lapse(learner.rule(state, trial, parameters), parameters["lapse"])
    )


EXPLORE = AddOn(
    "explore",
    "directed exploration",
    [Parameter("exploration", "real")],
    wrap=_exploring,
    off=at(exploration=0),
    costly=True,
)
RISK = AddOn(
    "risk",
    "an attitude to risk",
    [Parameter("risk_aversion", "real"), Parameter("risk_rate", "unit", sigma_prior="HalfNormal(0.75)")],
    wrap=_averse_to_risk,
    needs=[a_value, scaled_outcomes, first_stage_beliefs],
    off=at(risk_aversion=0),
)
SURPRISE = AddOn(
    "surprise",
    "a learning rate that follows surprise",
    [
        Parameter("surprise_weight", "unit", mu_prior="Normal(1, 2)"),
        Parameter("surprise_rate", "unit", sigma_prior="HalfNormal(0.75)"),
    ],
    wrap=_attending,
    needs=[a_value, scaled_outcomes, first_stage_beliefs],
    off=at(surprise_weight=0),
    costly=True,
)
LAPSE = AddOn(
    "lapse",
    "lapses into random choice",
    [Parameter("lapse", "unit", map_prior="Beta(1.1, 5)", mu_prior="Normal(-3, 1.5)")],
    wrap=_lapsing,
    needs=[no_times],
)

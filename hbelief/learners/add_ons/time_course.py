"""Where values start, how learning slows and choices sharpen, and where values drift when nothing is learned."""

from dataclasses import replace
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import (
    AddOn,
    a_beta,
    at,
    beliefs_in,
    finally_updating,
    first_stage_beliefs,
    has_graded_outcomes,
    kept_like,
    scaled_outcomes,
    with_beta_times,
    with_share_of_update,
    with_states,
)
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State, States, declared
from hbelief.learners.symbols import differ_by_option
from hbelief.learners.trial import Trial
from hbelief.logs.lanes import Lanes


def _fitted_start(learner: Learner) -> Learner:
    return replace(learner, start=lambda _, parameters: learner.start(parameters["v0"], parameters))


def _falling_rate(learner: Learner) -> Learner:
    slowed = with_share_of_update(learner, lambda state, _, parameters: 1 / (1 + parameters["decay"] * state["_seen"]))

    def learn(state: States, trial: Trial, parameters: Named) -> Named:
        return {**slowed.learn(state, trial, parameters), "_seen": state["_seen"] + 1}

    def counter(own: Named, _: Named) -> Named:
        return {"_seen": kept_like(next((own[name] for name in beliefs_in(own)), None), 0.0)}

    return replace(with_states(learner, counter), learn=learn)


def _sharpness(state: Named, trial: Trial, parameters: Named) -> Tensor:
    """The trial-dependent consistency of Yechiam and Busemeyer (2005)."""
    return pt.exp(parameters["sharpening"] * pt.log(state["_trial"] / 10))


def _forgetting(to_level: bool, learner: Learner) -> Learner:
    def forget(state: Named, trial: Trial, parameters: Named) -> Named:
        names = [name for name in state if f"_first_{name}" in state]
        rates = [pt.switch(shown, 0.0, parameters["forget"]) for shown in (trial.feedback, trial.shown)]
        return {
            name: state[name]
            + rates[own] * ((parameters["forget_level"] if to_level else state[f"_first_{name}"]) - state[name])
            for name, own in zip(names, differ_by_option([state[name] for name in names]), strict=True)
        }

    def firsts(own: Named, _: Named) -> Named:
        return {f"_first_{name}": kept_like(own[name], declared(own[name]).start) for name in beliefs_in(own)}

    return finally_updating(with_states(learner, firsts), forget)


def _leaves_options_unshown(lanes: Lanes) -> bool:
    return bool((lanes.exists & ~lanes.shown)[lanes.played].any())


def on_the_scale(name: str) -> Parameter:
    return Parameter(
        name,
        "real",
        map_prior="Normal(0.5, 0.5)",
        mu_prior="Normal(0.5, 0.5)",
        sigma_prior="HalfNormal(0.3)",
        effect_prior="Normal(0, 0.5)",
    )


_FORGET = Parameter("forget", "unit", mu_prior="Normal(-2, 2)")
V0 = AddOn(
    "v0",
    "another starting value",
    [on_the_scale("v0")],
    wrap=_fitted_start,
    # The default start is only a convention, and among graded outcomes hardly that.
    chance_on=lambda lanes: 0.9 if has_graded_outcomes(lanes) else 0.5,
    off=lambda lanes: {"v0": lanes.initial_value},
)
DECAY = AddOn(
    "decay",
    "a falling learning rate",
    [Parameter("decay", "unit", mu_prior="Normal(-3, 2)", sigma_prior="HalfNormal(1)")],
    wrap=_falling_rate,
    needs=[first_stage_beliefs],
    off=at(decay=0),
)
SHARPEN = AddOn(
    "sharpen",
    "changing choice consistency",
    [Parameter("sharpening", "real", False, "Normal(0, 1)", "Normal(0, 0.7)", "HalfNormal(0.3)", "Normal(0, 0.5)")],
    start=lambda _: {"_trial": State(1.0, shared=True)},
    wrap=lambda learner: with_beta_times(learner, _sharpness),
    after_trial=lambda state, *_: {"_trial": state["_trial"] + 1},
    needs=[a_beta],
    off=at(sharpening=0),
    costly=True,
)
FORGET = AddOn(
    "forget",
    "forgetting",
    [_FORGET],
    wrap=partial(_forgetting, False),
    needs=[first_stage_beliefs],
    searched_on=_leaves_options_unshown,
    off=at(forget=0),
)
FORGET_TO = AddOn(
    "forget-to",
    "forgetting",
    [_FORGET, on_the_scale("forget_level")],
    wrap=partial(_forgetting, True),
    needs=[scaled_outcomes, first_stage_beliefs],
    searched_on=_leaves_options_unshown,
    off=at(forget=0),
)

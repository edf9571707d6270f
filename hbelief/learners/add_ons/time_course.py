"""Where values start, how their learning slows, and where they drift when nothing is learned."""

from dataclasses import replace
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import (
    AddOn,
    Rival,
    beliefs_in,
    finally_updating,
    first_stage_beliefs,
    kept_like,
    scaled_outcomes,
    with_states,
)
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import States, declared
from hbelief.learners.symbols import differ_by_option
from hbelief.learners.trial import Trial


def _fitted_start(learner: Learner) -> Learner:
    return replace(learner, start=lambda _, parameters: learner.start(parameters["v0"], parameters))


def _falling_rate(learner: Learner) -> Learner:
    def learn(state: States, trial: Trial, parameters: Named) -> Named:
        learned, share = learner.learn(state, trial, parameters), 1 / (1 + parameters["decay"] * state["_seen"])

        def slowed(old: Tensor, new: Tensor) -> Tensor:
            return (
                (lambda value, is_own: slowed(value, new(value, is_own)))
                if callable(new)
                else old + share * (new - old)
            )

        beliefs = {name: slowed(state[name], learned[name]) for name in beliefs_in(state) if name in learned}
        return {**learned, **beliefs, "_seen": state["_seen"] + 1}

    def counter(own: Named) -> Named:
        return {"_seen": kept_like(next((own[name] for name in beliefs_in(own)), None), 0.0)}

    return replace(with_states(learner, counter), learn=learn)


def _forgetting(to_level: bool, learner: Learner) -> Learner:
    def forget(state: Named, trial: Trial, parameters: Named) -> Named:
        names = [name for name in state if f"_first_{name}" in state]
        rates = [pt.switch(shown, 0.0, parameters["forget"]) for shown in (trial.feedback, trial.shown)]
        return {
            name: state[name]
            + rates[own] * ((parameters["forget_level"] if to_level else state[f"_first_{name}"]) - state[name])
            for name, own in zip(names, differ_by_option([state[name] for name in names]), strict=True)
        }

    def firsts(own: Named) -> Named:
        return {f"_first_{name}": kept_like(own[name], declared(own[name]).start) for name in beliefs_in(own)}

    return finally_updating(with_states(learner, firsts), forget)


def _on_the_scale(name: str) -> Parameter:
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
    "a fitted starting value", [_on_the_scale("v0")], _fitted_start, controls_for=Rival(2, "another starting value")
)
DECAY = AddOn(
    "a falling learning rate",
    [Parameter("decay", "unit", mu_prior="Normal(-3, 2)", sigma_prior="HalfNormal(1)")],
    _falling_rate,
    controls_for=Rival(3, "a falling learning rate"),
    needs=[first_stage_beliefs],
)
FORGET = AddOn("forgetting", [_FORGET], partial(_forgetting, False), needs=[first_stage_beliefs])
FORGET_TO = AddOn(
    "forgetting towards a fitted level",
    [_FORGET, _on_the_scale("forget_level")],
    partial(_forgetting, True),
    needs=[scaled_outcomes, first_stage_beliefs],
)

"""Repeating choices, whatever they paid (Katahira 2018), and repeating the response that made them."""

from collections.abc import Callable
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import AddOn, Rival, finally_updating, with_bonus, with_states
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State
from hbelief.learners.trial import Trial


def _repeating(name: str, weight: str, rate: Callable[[Trial, Named], Tensor], learner: Learner) -> Learner:
    def follow(state: Named, trial: Trial, parameters: Named) -> Named:
        # An option that was not on offer was not turned down, and nor was any on a missed trial.
        step = pt.switch(
            trial.offered & ~trial.missed if learner.learns_on_misses else trial.offered, rate(trial, parameters), 0.0
        )
        return {name: state[name] + step * (trial.chosen - state[name])}

    tracing = finally_updating(with_states(learner, lambda _: {name: 0.0}), follow)
    return with_bonus(tracing, lambda state, _, parameters: parameters[weight] * state[name])


def _habit_rate(trial: Trial, parameters: Named) -> Tensor:
    return parameters["trace_rate"] * pt.switch(trial.forced, parameters["trace_forced"], 1.0)


def _with_sides(learner: Learner) -> Learner:
    def remember(state: Named, trial: Trial, parameters: Named) -> Named:
        return {"_last_side": pt.switch(trial.missed, state["_last_side"], 2 * trial.of_chosen(trial.first) - 1)}

    def bonus(state: Named, trial: Trial, parameters: Named) -> Tensor:
        return trial.first * (parameters["side_bias"] + parameters["side_repeat"] * state["_last_side"])

    # A hand does not know which context is on show.
    remembering = with_states(learner, lambda _: {"_last_side": State(0.0, shared=True, lasts="block")})
    return with_bonus(finally_updating(remembering, remember), bonus)


_PERSEVERATION = Rival(1, "perseveration")
_TRACE = [
    # A trace that hardly moves would leave its weight free, in a funnel that chains cross slowly.
    Parameter("trace_rate", "unit", mu_prior="Normal(-0.5, 1)", sigma_prior="HalfNormal(0.75)"),
    # Under a narrow prior the trace cannot grow as strong as real ones are, and the false asymmetry returns.
    Parameter("trace_weight", "real", mu_prior="Normal(0, 5)", sigma_prior="HalfNormal(2)"),
]
TRACE = AddOn(
    "gradual perseveration",
    _TRACE,
    partial(_repeating, "trace", "trace_weight", lambda _, parameters: parameters["trace_rate"]),
    controls_for=_PERSEVERATION,
)
HABIT = AddOn(
    "gradual perseveration, to which forced trials add a fitted share",
    [*_TRACE, Parameter("trace_forced", "unit", sigma_prior="HalfNormal(0.75)")],
    partial(_repeating, "trace", "trace_weight", _habit_rate),
    controls_for=_PERSEVERATION,
    # A trace that treats forced trials wrongly leaves part of the artefact.
    preferred_on=lambda lanes: bool(lanes.forced.any()),
)
STICKY = AddOn(
    "a pull towards the last choice",
    [Parameter("stickiness", "real")],
    partial(_repeating, "chosen_last", "stickiness", lambda *_: 1.0),
)
SIDE = AddOn(
    "a pull towards one side, and towards the side chosen last",
    [Parameter("side_bias", "real"), Parameter("side_repeat", "real")],
    _with_sides,
)

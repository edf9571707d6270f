"""Choices that owe nothing to values: repeating them (Katahira 2018), staying after a win, and favouring one."""

from collections.abc import Callable
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import AddOn, at, finally_updating, scaled_outcomes, with_bonus, with_states
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import InProportion, Mixture
from hbelief.learners.state import State
from hbelief.learners.trial import Trial, field


def _repeating(name: str, weight: str, rate: Callable[[Trial, Named], Tensor], learner: Learner) -> Learner:
    def follow(state: Named, trial: Trial, parameters: Named) -> Named:
        # An option that was not on offer was not turned down, and nor was any on a missed trial.
        step = pt.switch(
            trial.offered & ~trial.missed if learner.learns_on_misses else trial.offered, rate(trial, parameters), 0.0
        )
        return {name: state[name] + step * (trial.chosen - state[name])}

    tracing = finally_updating(with_states(learner, lambda *_: {name: 0.0}), follow)
    return with_bonus(tracing, lambda state, _, parameters: parameters[weight] * state[name])


def _habit_rate(trial: Trial, parameters: Named) -> Tensor:
    return parameters["trace_rate"] * pt.switch(trial.forced, parameters["trace_forced"], 1.0)


def _last_side(state: Named, trial: Trial, parameters: Named) -> Named:
    return {"_last_side": pt.switch(trial.missed, state["_last_side"], 2 * trial.of_chosen(trial.first) - 1)}


def _pull_of_side(state: Named, trial: Trial, parameters: Named) -> Tensor:
    return trial.first * (parameters["side_bias"] + parameters["side_repeat"] * state["_last_side"])


def _by_last_outcome(state: Named, trial: Trial, parameters: Named) -> Named:
    stays = trial.chosen_outcome > field("initial_value")
    favoured = (stays & trial.chosen) | (~stays & ~trial.chosen)
    return {"_favoured": pt.switch(trial.feedback, pt.switch(favoured, 1.0, _HARDLY), state["_favoured"])}


def _staying_after_wins(learner: Learner) -> Learner:
    return learner.choosing(
        lambda state, trial, parameters: Mixture(
            parameters["win_stay_share"], InProportion(state["_favoured"]), learner.rule(state, trial, parameters)
        )
    )


_HARDLY = 1e-9
"""Not 0, since the favoured option may not be on offer."""
_TRACE = [
    # A trace that hardly moves would leave its weight free, in a funnel that chains cross slowly.
    Parameter("trace_rate", "unit", mu_prior="Normal(-0.5, 1)", sigma_prior="HalfNormal(0.75)"),
    # Under a narrow prior the trace cannot grow as strong as real ones are, and the false asymmetry returns.
    Parameter("trace_weight", "real", mu_prior="Normal(0, 5)", sigma_prior="HalfNormal(2)"),
]
TRACE = AddOn(
    "trace",
    "perseveration",
    _TRACE,
    wrap=partial(_repeating, "trace", "trace_weight", lambda _, parameters: parameters["trace_rate"]),
    # A trace that treats forced trials wrongly leaves part of the artefact.
    searched_on=lambda lanes: not lanes.forced.any(),
    off=at(trace_weight=0),
)
HABIT = AddOn(
    "habit",
    "perseveration",
    [*_TRACE, Parameter("trace_forced", "unit", sigma_prior="HalfNormal(0.75)")],
    wrap=partial(_repeating, "trace", "trace_weight", _habit_rate),
    searched_on=lambda lanes: bool(lanes.forced.any()),
    off=at(trace_weight=0),
)
STICKY = AddOn(
    "sticky",
    "last-choice perseveration",
    [Parameter("stickiness", "real")],
    wrap=partial(_repeating, "chosen_last", "stickiness", lambda *_: 1.0),
    off=at(stickiness=0),
)
SIDE = AddOn(
    "side",
    "a side bias",
    [Parameter("side_bias", "real"), Parameter("side_repeat", "real")],
    # A hand does not know which context is on show.
    start=lambda _: {"_last_side": State(0.0, shared=True, lasts="block")},
    after_trial=_last_side,
    bonus=_pull_of_side,
)
FAVOURITE = AddOn(
    "favourite",
    "a side or option bias",
    [Parameter("option_bias", "real")],
    bonus=lambda _, trial, parameters: parameters["option_bias"] * trial.sorts_first,
    off=at(option_bias=0),
)
WIN_STAY = AddOn(
    "win-stay",
    "a win-stay strategy",
    [Parameter("win_stay_share", "unit", map_prior="Beta(1.1, 3)", mu_prior="Normal(-2, 1.5)")],
    start=lambda _: {"_favoured": 1.0},
    wrap=_staying_after_wins,
    after_trial=_by_last_outcome,
    needs=[scaled_outcomes],
)

"""Add-ons: mechanisms that compose with any learner, as in `rw+trace+v0`. Several can pass for an asymmetry."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import pytensor.tensor as pt

from hbelief.arrays import Tensor
from hbelief.errors import InputError, in_prose, listing
from hbelief.learners.contract import Learner, Named, Trial
from hbelief.learners.parameters import Parameter

type Update = Callable[[Named, Trial, Named], Named]


class AddOn(NamedTuple):
    description: str
    """Finishes the sentence "With ..."."""
    parameters: Sequence[Parameter]
    wrap: Callable[[Learner], Learner]


def _with_states(learner: Learner, added: Callable[[Named], Named], update: Update | None = None) -> Learner:
    """`added` gives the new states from the learner's own first ones. `update` runs last on every trial."""

    def start(initial_value: Tensor, parameters: Named) -> Named:
        own = learner.start(initial_value, parameters)
        new = added(own)
        if taken := own.keys() & new.keys():
            raise ValueError(f"an add-on needs the state name {listing(taken)}, so rename the learner's own.")
        return {**own, **new}

    def after_trial(state: Named, trial: Trial, parameters: Named) -> Named:
        changed = learner.after_trial(state, trial, parameters)
        return {**changed, **(update({**state, **changed}, trial, parameters) if update else {})}

    return replace(learner, start=start, after_trial=after_trial)


def _beliefs(states: Named) -> list[str]:
    """The states that hold what was learned: `value` where there is one, or else all the learner's own."""
    return ["value"] if "value" in states else [name for name in states if not name.startswith("_")]


def _fitted_start(learner: Learner) -> Learner:
    return replace(learner, start=lambda _, parameters: learner.start(parameters["v0"], parameters))


def _falling_rate(learner: Learner) -> Learner:
    def learn(state: Named, trial: Trial, parameters: Named) -> Named:
        learned, share = learner.learn(state, trial, parameters), 1 / (1 + parameters["decay"] * state["_seen"])
        slowed = {n: state[n] + share * (learned[n] - state[n]) for n in _beliefs(state) if n in learned}
        return {**learned, **slowed, "_seen": state["_seen"] + 1}

    return replace(_with_states(learner, lambda _: {"_seen": 0.0}), learn=learn)


def _forgetting(learner: Learner) -> Learner:
    def forget(state: Named, trial: Trial, parameters: Named) -> Named:
        rate = pt.switch(trial.shown, 0.0, parameters["forget"])
        names = [name for name in state if f"_first_{name}" in state]
        return {name: state[name] + rate * (state[f"_first_{name}"] - state[name]) for name in names}

    return _with_states(learner, lambda own: {f"_first_{name}": own[name] for name in _beliefs(own)}, forget)


def _repeating(name: str, weight: str, rate: Callable[[Trial, Named], Tensor], learner: Learner) -> Learner:
    def follow(state: Named, trial: Trial, parameters: Named) -> Named:
        # An option that was not on offer was not turned down.
        step = pt.switch(trial.offered, rate(trial, parameters), 0.0)
        return {name: state[name] + step * (trial.chosen - state[name])}

    return replace(
        _with_states(learner, lambda _: {name: 0.0}, follow),
        logit=lambda state, parameters: learner.logit(state, parameters) + parameters[weight] * state[name],
    )


def _habit_rate(trial: Trial, parameters: Named) -> Tensor:
    return parameters["trace_rate"] * pt.switch(trial.forced, parameters["trace_forced"], 1.0)


_TRACE = [
    # A trace that hardly moves would leave its weight free, in a funnel that chains cross slowly.
    Parameter("trace_rate", "unit", mu_prior="Normal(-0.5, 1)", sigma_prior="HalfNormal(0.75)"),
    # Under a narrow prior the trace cannot grow as strong as real ones are, and the false asymmetry returns.
    Parameter("trace_weight", "real", mu_prior="Normal(0, 5)", sigma_prior="HalfNormal(2)"),
]
_V0 = Parameter(
    "v0",
    "real",
    map_prior="Normal(0.5, 0.5)",
    mu_prior="Normal(0.5, 0.5)",
    sigma_prior="HalfNormal(0.3)",
    effect_prior="Normal(0, 0.5)",
)
_DECAY = Parameter("decay", "unit", mu_prior="Normal(-3, 2)", sigma_prior="HalfNormal(1)")

# They are applied in this order, whatever the name says, so that forgetting returns to the fitted start.
ADD_ONS = {
    "v0": AddOn("a fitted starting value", [_V0], _fitted_start),
    "decay": AddOn("a falling learning rate", [_DECAY], _falling_rate),
    "forget": AddOn("forgetting", [Parameter("forget", "unit", mu_prior="Normal(-2, 2)")], _forgetting),
    "trace": AddOn(
        "gradual perseveration",
        _TRACE,
        partial(_repeating, "trace", "trace_weight", lambda _, parameters: parameters["trace_rate"]),
    ),
    "habit": AddOn(
        "gradual perseveration, to which forced trials add a fitted share",
        [*_TRACE, Parameter("trace_forced", "unit", sigma_prior="HalfNormal(0.75)")],
        partial(_repeating, "trace", "trace_weight", _habit_rate),
    ),
    "sticky": AddOn(
        "a pull towards the last choice",
        [Parameter("stickiness", "real")],
        partial(_repeating, "chosen_last", "stickiness", lambda *_: 1.0),
    ),
    "lapse": AddOn(
        "lapses into random choice",
        [Parameter("lapse", "unit", map_prior="Beta(1.1, 5)", mu_prior="Normal(-3, 1.5)")],
        lambda learner: replace(learner, lapse=lambda parameters: parameters["lapse"]),
    ),
}


def parameters_added_by(add_ons: Sequence[str]) -> list[str]:
    return [each.name for name in add_ons for each in ADD_ONS[name].parameters]


@lru_cache(maxsize=256)
def with_add_ons(learner: Learner, *names: str) -> Learner:
    if not names:
        return learner
    base, names = learner.base or learner, (*learner.add_ons, *names)
    full_name = "+".join([base.name, *names])
    if unknown := [name for name in names if name not in ADD_ONS]:
        raise InputError(f"There is no add-on {listing(unknown)}, in {full_name!r}. Use {listing(ADD_ONS)}.")
    added = [each for name in names for each in ADD_ONS[name].parameters]
    every = [*base.parameter_names, *parameters_added_by(names)]
    if twice := sorted({name for name in every if every.count(name) > 1}):
        raise InputError(f"{full_name!r} would have the parameter {listing(twice)} twice. Leave out an add-on.")
    wrapped = base
    for name in (name for name in ADD_ONS if name in names):
        wrapped = ADD_ONS[name].wrap(wrapped)
    return replace(
        wrapped,
        name=full_name,
        parameters=[*base.parameters, *added],
        description=f"{base.name} with {in_prose(ADD_ONS[name].description for name in names)}.",
        base=base,
        add_ons=names,
    )

"""Outcomes that count for more than their own option: for the others, and against the context's usual ones."""

import numpy as np
import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import (
    AddOn,
    a_beta,
    a_value,
    at,
    first_stage_beliefs,
    scaled_outcomes,
    with_beta_times,
    with_outcomes,
)
from hbelief.learners.contract import Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial
from hbelief.logs.lanes import Lanes

_LEAST_SPREAD = 0.01
"""Keeps the ratio finite in a context whose outcomes never vary."""
_LEAST_RATIO_OF_STAKES = 1.5


def _fictive(state: Named, trial: Trial, parameters: Named) -> Named:
    rate = pt.switch(trial.offered & ~trial.shown & trial.feedback, parameters["fictive_rate"], 0.0)
    return {"value": state["value"] + rate * (1 - trial.chosen_outcome - state["value"])}


def _context_after(state: Named, trial: Trial, parameters: Named) -> Named:
    """Running means of the outcomes shown, and of their distance from that level."""
    level, spread, rate = state["_level"], state["_spread"], parameters["context_rate"]
    mean, distance = (trial.mean(value, among=trial.shown) for value in (trial.outcome, abs(trial.outcome - level)))
    rate = pt.switch(trial.sum(1.0, among=trial.shown) > 0, rate, 0.0)
    return {"_level": level + rate * (mean - level), "_spread": spread + rate * (distance - spread)}


def _relative_outcome(state: Named, trial: Trial, parameters: Named) -> Tensor:
    spread = _context_after(state, trial, parameters)["_spread"] + _LEAST_SPREAD
    relative = named("relative_outcome", 0.5 + (trial.outcome - state["_level"]) / (2 * spread))
    return trial.outcome + parameters["relative_weight"] * (relative - trial.outcome)


def _stake_after(state: Named, trial: Trial, parameters: Named) -> Named:
    """The largest gain or loss that the context has shown, as a share of the largest on the scale."""
    size = pt.switch(trial.shown, abs(trial.outcome - trial.zero), 0.0)
    largest = pt.maximum(abs(trial.zero), abs(1 - trial.zero))
    return {"_stake": pt.maximum(state["_stake"], trial.max(size) / largest)}


def _once_seen(stake: Tensor) -> Tensor:
    return pt.switch(stake > 0, stake, 1.0)


def _outcome_for_stake(state: Named, trial: Trial, parameters: Named) -> Tensor:
    stake = _once_seen(_stake_after(state, trial, parameters)["_stake"])
    return named(
        "outcome_for_stake", trial.outcome + parameters["stake_weight"] * (trial.outcome - trial.zero) * (1 / stake - 1)
    )


def _beta_for_stake(state: Named, trial: Trial, parameters: Named) -> Tensor:
    return pt.exp(parameters["stake_power"] * pt.log(_once_seen(state["_stake"])))


def _stakes_differ(lanes: Lanes) -> bool:
    sizes = np.where(lanes.shown, abs(lanes.outcome - lanes.zero), 0.0).max(axis=1)
    stakes = np.maximum.reduceat(sizes, lanes.first_trial)
    return bool(stakes.max() > _LEAST_RATIO_OF_STAKES * stakes.min(where=stakes > 1e-9, initial=np.inf))


FICTIVE = AddOn(
    "fictive",
    "fictive updates",
    [Parameter("fictive_rate", "unit", mu_prior="Normal(-2, 2)")],
    after_trial=_fictive,
    needs=[a_value, scaled_outcomes, first_stage_beliefs],
    searched_on=lambda lanes: bool((lanes.offered & ~lanes.shown)[lanes.played].any()),
    off=at(fictive_rate=0),
)
RELATIVE = AddOn(
    "relative",
    "relative coding of outcomes",
    [Parameter("relative_weight", "unit"), Parameter("context_rate", "unit", sigma_prior="HalfNormal(0.75)")],
    start=lambda _: {"_level": State(0.5, shared=True), "_spread": State(0.5, shared=True)},
    wrap=lambda learner: with_outcomes(learner, _relative_outcome),
    after_trial=_context_after,
    off=at(relative_weight=0),
    costly=True,
)
STAKES = AddOn(
    "stakes",
    "adaptation to the stakes",
    [
        Parameter("stake_weight", "unit", mu_prior="Normal(1, 2)"),
        Parameter("stake_power", "real", False, "Normal(0, 1)", "Normal(0, 1)", "HalfNormal(0.3)", "Normal(0, 0.5)"),
    ],
    start=lambda _: {"_stake": State(0.0, shared=True)},
    wrap=lambda learner: with_beta_times(with_outcomes(learner, _outcome_for_stake), _beta_for_stake),
    after_trial=_stake_after,
    needs=[a_beta, scaled_outcomes],
    searched_on=_stakes_differ,
    off=at(stake_weight=0, stake_power=0),
    costly=True,
)

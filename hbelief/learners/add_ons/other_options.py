"""Outcomes that count for more than their own option: for the others, and against the context's usual ones."""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import (
    AddOn,
    a_value,
    finally_updating,
    first_stage_beliefs,
    scaled_outcomes,
    with_states,
)
from hbelief.learners.contract import Learner, Named, Update
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State
from hbelief.learners.trial import Trial

_LEAST_SPREAD = 0.01
"""Keeps the ratio finite in a context whose outcomes never vary."""


def _fictive(state: Named, trial: Trial, parameters: Named) -> Named:
    rate = pt.switch(trial.offered & ~trial.shown & trial.feedback, parameters["fictive_rate"], 0.0)
    return {"value": state["value"] + rate * (1 - trial.chosen_outcome - state["value"])}


def _context_after(state: Named, trial: Trial, parameters: Named) -> Named:
    """Running means of the outcomes shown, and of their distance from that level."""
    level, spread, rate = state["_level"], state["_spread"], parameters["context_rate"]
    mean, distance = (trial.mean(value, among=trial.shown) for value in (trial.outcome, abs(trial.outcome - level)))
    rate = pt.switch(trial.sum(1.0, among=trial.shown) > 0, rate, 0.0)
    return {"_level": level + rate * (mean - level), "_spread": spread + rate * (distance - spread)}


def _coded(state: Named, trial: Trial, parameters: Named) -> Tensor:
    spread = _context_after(state, trial, parameters)["_spread"] + _LEAST_SPREAD
    relative = 0.5 + (trial.outcome - state["_level"]) / (2 * spread)
    return trial.outcome + parameters["relative_weight"] * (relative - trial.outcome)


def _relative(learner: Learner) -> Learner:
    def recoding(update: Update) -> Update:
        return lambda state, trial, parameters: update(
            state, replace(trial, outcome=_coded(state, trial, parameters)), parameters
        )

    seeing = replace(
        learner, learn=recoding(learner.learn), after_trial=recoding(learner.after_trial), coded_outcome=_coded
    )
    context = {"_level": State(0.5, shared=True), "_spread": State(0.5, shared=True)}
    return finally_updating(with_states(seeing, lambda _: context), _context_after)


FICTIVE = AddOn(
    "options that were not shown moving the opposite way to the chosen one",
    [Parameter("fictive_rate", "unit", mu_prior="Normal(-2, 2)")],
    lambda learner: finally_updating(learner, _fictive),
    needs=[a_value, scaled_outcomes, first_stage_beliefs],
)
RELATIVE = AddOn(
    "outcomes taken relative to the context's level and spread",
    [Parameter("relative_weight", "unit"), Parameter("context_rate", "unit", sigma_prior="HalfNormal(0.75)")],
    _relative,
)

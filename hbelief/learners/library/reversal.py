"""Learners for tasks in which the options swap places: fictitious updates, experience weights and a hidden state."""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, BETA_IN_OWN_UNITS
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial

_MIDDLE = 0.5
"""Of the outcomes' scale. The published models have outcomes of ±1, and so 0 here."""


def _step_to(target: Tensor, state: Named, trial: Trial, parameters: Named) -> Tensor:
    error = target - state["value"]
    return trial.rate(parameters, "alpha", error) * error


def _learn_shown(state: Named, trial: Trial, parameters: Named) -> Named:
    return {"value": state["value"] + _step_to(trial.outcome, state, trial, parameters)}


def _imagine_the_opposite(state: Named, trial: Trial, parameters: Named) -> Named:
    step = _step_to(2 * _MIDDLE - trial.chosen_outcome, state, trial, parameters)
    return {"value": state["value"] + pt.switch(trial.offered & ~trial.shown & trial.feedback, step, 0.0)}


def _weigh_by_experience(state: Named, trial: Trial, parameters: Named) -> Named:
    experience = parameters["experience_kept"] * state["experience"] + 1
    kept = parameters["value_kept"] * state["experience"] * (state["value"] - _MIDDLE)
    return {"value": _MIDDLE + (kept + trial.outcome - _MIDDLE) / experience, "experience": experience}


def _infer(state: Named, trial: Trial, parameters: Named) -> Named:
    good, bad = parameters["good_chance"], parameters["bad_chance"]
    odds = pt.switch(trial.outcome > _MIDDLE, good / bad, (1 - good) / (1 - bad))
    weight = state["belief"] * named("likelihood_ratio", pt.switch(trial.shown, odds, 1.0))
    belief = named("posterior", weight / trial.sum(weight, among=trial.exists))
    n_others = pt.maximum(trial.sum(1.0, among=trial.exists) - 1, 1.0)
    return {"belief": belief + parameters["hazard"] * ((1 - belief) / n_others - belief)}


FICTITIOUS = Learner(
    "fictitious",
    [ALPHA, BETA],
    learn=_learn_shown,
    after_trial=_imagine_the_opposite,
    rates=["alpha"],
    description="A delta rule that takes the other options to have paid the opposite.",
    source="Gläscher, Hampton and O'Doherty (2009)",
)
EWA = Learner(
    "ewa",
    [Parameter("value_kept", "unit"), Parameter("experience_kept", "unit"), BETA],
    start=lambda initial_value, _: {"value": initial_value, "experience": 0.0},
    learn=_weigh_by_experience,
    description="Experience-weighted attraction: an outcome counts for less as its option's experience grows.",
    source="den Ouden et al. (2013)",
)
HIDDEN_STATE_FREE = Learner(
    "hidden-state-free",
    [
        Parameter("good_chance", (0.5, 1)),
        Parameter("bad_chance", (0, 0.5)),
        Parameter("hazard", (0, 0.5)),
        BETA_IN_OWN_UNITS,
    ],
    start=lambda *_: {"belief": 0.5},
    logit=lambda state, parameters: parameters["beta"] * state["belief"],
    after_trial=_infer,
    description="The chance that each option is the good one, with wins and losses of unequal weight as evidence.",
    source="After Hampton, Bossaerts and O'Doherty (2006)",
)
HIDDEN_STATE = replace(
    HIDDEN_STATE_FREE,
    name="hidden-state",
    parameters=[parameter for parameter in HIDDEN_STATE_FREE.parameters if parameter.name != "bad_chance"],
    derived=[("bad_chance", lambda _, parameters: 1 - parameters["good_chance"])],
    description="The chance that each option is the good one, by Bayes' rule.",
)
LEARNERS = [FICTITIOUS, EWA, HIDDEN_STATE, HIDDEN_STATE_FREE]

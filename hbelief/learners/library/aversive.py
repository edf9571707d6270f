"""Avoiding a punishment whose size is on show. The higher outcome is the punishment, so a lower one is good news."""

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, near_one, shift_of
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Rule, Softmax
from hbelief.learners.state import State
from hbelief.learners.trial import Trial


def _threat(danger: Tensor, trial: Trial, parameters: Named) -> Tensor:
    return pt.clip(parameters["gamma"] * (danger - 0.5) + 0.5, 0.0, 1.0) * trial.of_option("stake")


def _after(outcome: Tensor, state: Named, trial: Trial, parameters: Named) -> Tensor:
    error = outcome - state["danger"]
    return state["danger"] + trial.rate(parameters, "alpha", -error) * error


def _avoid(state: Named, trial: Trial, parameters: Named) -> Rule:
    danger = pt.switch(trial.is_option(1), state["danger"], 1 - state["danger"])
    return Softmax(-parameters["beta"] * _threat(danger, trial, parameters))


def _learn_for_both(state: Named, trial: Trial, parameters: Named) -> Named:
    return {
        "danger": pt.switch(trial.feedback, _after(trial.chosen_outcome, state, trial, parameters), state["danger"])
    }


def _learn_for_each(state: Named, trial: Trial, parameters: Named) -> Named:
    danger = _after(trial.outcome, state, trial, parameters)
    return {"danger": danger, "_threat": _threat(danger, trial, parameters)}


# Stakes are usually in the tens, so beta is small.
_PARAMETERS = [ALPHA, near_one("gamma"), Parameter("beta", "positive", mu_prior="Normal(-3, 2)")]
_SOURCE = "The task of Browning, Behrens, Jocham, O'Reilly and Bishop (2015), as hBayesDM fits it"
LEARNERS = [
    Learner(
        "aversive",
        _PARAMETERS,
        start=lambda initial_value, _: {"danger": State(0.5 + shift_of(initial_value), shared=True)},
        choice=_avoid,
        learn=_learn_for_both,
        rates=["alpha"],
        most_options=2,
        description="One chance of punishment, weighed with the stakes on show.",
        source=_SOURCE,
    ),
    Learner(
        "aversive-each",
        _PARAMETERS,
        start=lambda initial_value, _: {"danger": shift_of(initial_value), "_threat": 0.0},
        logit=lambda state, parameters: -parameters["beta"] * state["_threat"],
        learn=_learn_for_each,
        rates=["alpha"],
        description="Each option's chance of punishment, weighed with the stake that it had when last chosen.",
        source=_SOURCE,
    ),
]

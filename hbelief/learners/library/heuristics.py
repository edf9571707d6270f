"""Learners that are no delta rule with fixed rates, to hold those against."""

import pytensor.tensor as pt

from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.trial import Trial

# The starting value counts as two outcomes: from the midpoint, that is a uniform prior on the chance of a win.
_PRIOR_OUTCOMES = 2.0


def _running_mean(state: Named, trial: Trial, parameters: Named) -> Named:
    count = state["_count"] + 1
    return {"value": state["value"] + (trial.outcome - state["value"]) / count, "_count": count}


def _stay_or_shift(state: Named, trial: Trial, parameters: Named) -> Named:
    pull = trial.outcome * parameters["win_stay"] - (1 - trial.outcome) * parameters["lose_shift"]
    return {"pull": pt.switch(trial.chosen & trial.shown, pull, 0.0)}


LEARNERS = [
    Learner(
        "bayes",
        [BETA],
        start=lambda initial_value, _: {"value": initial_value, "_count": _PRIOR_OUTCOMES},
        learn=_running_mean,
        description="The running posterior mean of each option's outcomes.",
    ),
    Learner(
        "wsls",
        [Parameter("win_stay", "real"), Parameter("lose_shift", "real")],
        start=lambda *_: {"pull": 0.0},
        after_trial=_stay_or_shift,
        logit=lambda state, _: state["pull"],
        description="Win-stay, lose-shift: only the last choice and its outcome matter.",
    ),
    Learner(
        "random",
        [],
        start=lambda *_: {"_logit": 0.0},
        logit=lambda state, _: state["_logit"],
        description="Every option on offer is equally likely.",
    ),
]

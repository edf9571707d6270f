"""Hidden-state inference for reversals: one option is the good one, and which that is can change on any trial."""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

import hbelief as hb

type Named = dict[str, TensorVariable]


def infer(state: Named, trial: hb.Trial, parameters: Named) -> Named:
    # The good option wins with chance `reliability`, and any other loses with that chance.
    odds = parameters["reliability"] / (1 - parameters["reliability"])
    weight = state["belief"] * pt.switch(trial.shown, pt.switch(trial.outcome > 0.5, odds, 1 / odds), 1)
    belief = weight / trial.sum(weight, among=trial.exists)
    n_others = trial.sum(1, among=trial.exists) - 1
    return {"belief": belief + parameters["hazard"] * ((1 - belief) / n_others - belief)}


hidden_state = hb.Learner(
    "hidden-state",
    [hb.Parameter("reliability", (0.5, 1)), hb.Parameter("hazard", (0, 0.5)), hb.Parameter("beta", "positive")],
    start=lambda initial_value, parameters: {"belief": 0.5},
    logit=lambda state, parameters: parameters["beta"] * state["belief"],
    after_trial=infer,
    description="The chance that each option is the good one, by Bayes' rule.",
)

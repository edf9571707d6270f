"""A learner of one's own: the Rescorla-Wagner / Pearce-Hall hybrid, whose rate follows recent surprise.

hbelief fit choices.csv --learners rw,models/pearce_hall.py:pearce_hall --out out
"""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

import hbelief as hb

type Named = dict[str, TensorVariable]


def start(initial_value: TensorVariable, parameters: Named) -> Named:
    return {"value": initial_value, "associability": pt.as_tensor(1.0)}


def learn(state: Named, trial: hb.Trial, parameters: Named) -> Named:
    error = trial.outcome - state["value"]
    associability = state["associability"]
    return {
        "value": state["value"] + parameters["kappa"] * associability * error,
        "associability": associability + parameters["eta"] * (pt.abs(error) - associability),
    }


pearce_hall = hb.Learner(
    "pearce-hall",
    [hb.Parameter("kappa", "unit"), hb.Parameter("eta", "unit"), hb.BETA],
    start=start,
    learn=learn,
    description="One rate, scaled by a running mean of the unsigned prediction error.",
)

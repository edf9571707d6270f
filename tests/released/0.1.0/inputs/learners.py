import pytensor.tensor as pt

import hbelief as hb


def start(initial_value, parameters):
    return {"value": initial_value, "surprise": pt.as_tensor(1.0)}


def learn(state, trial, parameters):
    error = trial.outcome - state["value"]
    rate = pt.switch(error > 0, parameters["up"], parameters["down"])
    return {
        "value": state["value"] + rate * state["surprise"] * error,
        "surprise": 0.7 * state["surprise"] + 0.3 * pt.abs(error),
    }


def forget(state, trial, parameters):
    return {"value": state["value"] + ~trial.shown * 0.1 * (trial.zero - state["value"])}


surprised = hb.Learner(
    "surprised",
    [hb.Parameter("up", "unit"), hb.Parameter("down", "unit"), hb.BETA],
    start=start,
    learn=learn,
    after_trial=forget,
    contrasts=[hb.Contrast("asymmetry", "up", "down")],
)

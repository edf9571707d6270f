"""The hybrid learner for the two-step task of Daw et al. (2011), as Kool, Cushman and Gershman (2016) fit it.

A row holds the first `choice`, the option on the left (`left1`), the state reached (`state2`), `choice2` and `reward`.
Options and states are called 1 and 2, and option k usually leads to state k.
"""

import pytensor.tensor as pt

import hbelief as hb

type Named = dict[str, pt.TensorVariable]


def start(initial_value: pt.TensorVariable, p: Named) -> dict[str, object]:
    shared = {name: hb.State(0, shared=True) for name in ("_common_minus_rare", "_last_side")}
    return {"first_value": 0, "second_value": hb.State(0, by="state2"), "_chosen_last": 0, **shared}


def first_choice(state: hb.States, trial: hb.Trial, p: Named) -> hb.Rule:
    best_1, best_2 = (trial.max(state.at("second_value", key)) for key in (1, 2))
    usual = 0.5 + 0.2 * pt.sign(state["_common_minus_rare"])
    reaches_1 = pt.switch(trial.is_option(1), usual, 1 - usual)
    value = p["w"] * (reaches_1 * best_1 + (1 - reaches_1) * best_2) + (1 - p["w"]) * state["first_value"]
    same_side = (2 * trial.named_in("left1") - 1) * state["_last_side"] > 0
    return hb.Softmax(p["beta"] * (value + p["stick_stimulus"] * state["_chosen_last"] + p["stick_side"] * same_side))


def after_trial(state: hb.States, trial: hb.Trial, p: Named) -> Named:
    second = trial.stage("choice2")
    u, v = trial.of_chosen(state["first_value"]), second.of_chosen(state["second_value"])
    error = trial.of_chosen(trial.raw_outcome) - v
    return {
        "first_value": state["first_value"] + trial.chosen * p["alpha"] * (v - u + p["eligibility"] * error),
        "second_value": state["second_value"] + second.chosen * p["alpha"] * error,
        "_chosen_last": trial.chosen,
        "_common_minus_rare": state["_common_minus_rare"] + 2 * trial.of_chosen(trial.named_in("state2")) - 1,
        "_last_side": 2 * trial.of_chosen(trial.named_in("left1")) - 1,
    }


RATES = [hb.Parameter(name, "unit") for name in ("alpha", "eligibility", "w")]
STICKINESS = [hb.Parameter(name, "real", map_prior="Normal(0.15, 1.42)") for name in ("stick_stimulus", "stick_side")]
two_step = hb.Learner(
    "two-step",
    [*RATES, *STICKINESS, hb.Parameter("beta", "positive")],
    start=start,
    choice=first_choice,
    stages={"choice2": lambda state, trial, p: hb.Softmax(p["beta"] * state["second_value"])},
    after_trial=after_trial,
    description="A weight w on planning, and the rest on what each first choice has paid.",
)

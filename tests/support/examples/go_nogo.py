"""Go/no-go learning with a bias to act and a Pavlovian pull, after Guitart-Masip et al. (2012).

The log has a column `cue`, and the choice 1 for go and 0 for no-go.
"""

from pytensor.tensor import TensorVariable

import hbelief as hb

type Named = dict[str, TensorVariable]


def start(initial_value: TensorVariable, parameters: Named) -> dict[str, hb.State]:
    return {"action_value": hb.State(0, by="cue"), "cue_value": hb.State(0, by="cue", shared=True)}


def choice(state: Named, trial: hb.Trial, parameters: Named) -> hb.Rule:
    urge = parameters["go_bias"] + parameters["pavlovian"] * state["cue_value"]
    return hb.Lapse(hb.Softmax(state["action_value"] + trial.is_option(1) * urge), parameters["lapse"])


def learn(state: Named, trial: hb.Trial, parameters: Named) -> Named:
    worth = parameters["sensitivity"] * trial.of_chosen(trial.raw_outcome)
    action, cue = state["action_value"], state["cue_value"]
    return {
        "action_value": action + trial.chosen * parameters["alpha"] * (worth - action),
        "cue_value": cue + parameters["alpha"] * (worth - cue),
    }


go_nogo = hb.Learner(
    "go-nogo",
    [
        hb.Parameter("alpha", "unit"),
        hb.Parameter("sensitivity", "positive"),
        hb.Parameter("go_bias", "real"),
        hb.Parameter("pavlovian", "real"),
        hb.Parameter("lapse", "unit", map_prior="Beta(1.1, 5)", mu_prior="Normal(-3, 1.5)"),
    ],
    start=start,
    choice=choice,
    learn=learn,
    description="A value for each cue and action, with a pull to act on cues that have paid.",
)

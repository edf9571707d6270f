"""Learning whether to act on each cue, with a bias to act and a Pavlovian pull. Option 1 is to go."""

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.uncertainty import LAPSE
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, near_one, no_reward, shift_of, variant
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.rules import Lapse, Rule, Softmax
from hbelief.learners.state import State
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial


def _start(initial_value: Tensor, parameters: Named) -> Named:
    return {
        "value": State(no_reward(initial_value), by="cue"),
        "cue_value": State(shift_of(initial_value), by="cue", shared=True),
    }


def _choice(state: Named, trial: Trial, parameters: Named) -> Rule:
    urge = parameters["go_bias"] + parameters["pavlovian"] * parameters["beta"] * state["cue_value"]
    return Lapse(Softmax(parameters["beta"] * state["value"] + trial.is_option(1) * urge), parameters["lapse"])


def _felt(state: Named, trial: Trial, parameters: Named) -> Tensor:
    reward = trial.outcome - trial.zero
    return named("felt", trial.zero + reward * pt.switch(reward < 0, parameters["loss_weight"], 1.0))


def _learn(state: Named, trial: Trial, parameters: Named) -> Named:
    felt = _felt(state, trial, parameters)
    errors = {
        "value": felt - state["value"],
        "cue_value": pt.switch(trial.feedback, trial.of_chosen(felt) - trial.zero - state["cue_value"], 0.0),
    }
    return {name: state[name] + trial.rate(parameters, "alpha", error) * error for name, error in errors.items()}


GO_NOGO = Learner(
    "go-nogo",
    [
        ALPHA,
        BETA,
        near_one("loss_weight"),
        Parameter("go_bias", "real"),
        Parameter("pavlovian", "real", False, "Normal(0, 1)", "Normal(0, 1)", "HalfNormal(0.5)", "Normal(0, 1)"),
        *LAPSE.parameters,
    ],
    start=_start,
    choice=_choice,
    learn=_learn,
    coded_outcome=_felt,
    rates=["alpha"],
    description="A value for each cue and action, a bias to go, a pull to go on cues that pay, and a weight on losses.",
    source="Guitart-Masip et al. (2012)",
)
_PAVLOVIAN = variant(
    GO_NOGO,
    "go-nogo-pavlovian",
    "A value for each cue and action, a bias to go, and a pull to go on cues that pay.",
    loss_weight=1,
)
_BIAS = variant(_PAVLOVIAN, "go-nogo-bias", "A value for each cue and action, and a bias to go.", pavlovian=0)
LEARNERS = [GO_NOGO, _PAVLOVIAN, _BIAS, variant(_BIAS, "go-nogo-plain", "A value for each cue and action.", go_bias=0)]

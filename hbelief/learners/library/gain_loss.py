"""Bandits that pay a gain and a loss at once, each of which is learned apart."""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import GAIN_AND_LOSS_RATES, GAINS_AGAINST_LOSSES, shift_of
from hbelief.learners.parameters import Parameter
from hbelief.learners.trial import Trial


def _learn(state: Named, trial: Trial, parameters: Named) -> Named:
    felt = {"gain": trial["gain"], "loss": -abs(trial["loss"])}
    return {
        f"expected_{kind}": state[f"expected_{kind}"]
        + trial.chosen * parameters[f"alpha_{kind}"] * (amount - state[f"expected_{kind}"])
        for kind, amount in felt.items()
    }


def _fade(state: Named, trial: Trial, parameters: Named) -> Named:
    rates = {f"expected_{kind}": parameters.get("fade", parameters[f"alpha_{kind}"]) for kind in ("gain", "loss")}
    return {name: state[name] * pt.switch(trial.offered & ~trial.chosen, 1 - rate, 1.0) for name, rate in rates.items()}


GAIN_LOSS = Learner(
    "gain-loss",
    [*GAIN_AND_LOSS_RATES, Parameter("gain_weight", "positive"), Parameter("loss_weight", "positive")],
    start=lambda initial_value, _: {"expected_gain": shift_of(initial_value), "expected_loss": 0.0},
    logit=lambda state, parameters: (
        parameters["gain_weight"] * state["expected_gain"] + parameters["loss_weight"] * state["expected_loss"]
    ),
    learn=_learn,
    after_trial=_fade,
    contrasts=[GAINS_AGAINST_LOSSES],
    description="A rate and a weight for gains, and another of each for losses.",
    source="Seymour, Daw, Roiser, Dayan and Dolan (2012)",
)
GAIN_LOSS_DECAY = replace(
    GAIN_LOSS,
    name="gain-loss-decay",
    parameters=[*GAIN_LOSS.parameters, Parameter("fade", "unit")],
    description="Rates and weights for gains and for losses, and a rate at which unchosen options fade.",
    source="Aylward et al. (2019)",
)
LEARNERS = [GAIN_LOSS, GAIN_LOSS.with_equal_rates(), GAIN_LOSS_DECAY]

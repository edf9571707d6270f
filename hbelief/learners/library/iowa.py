"""Learners for the Iowa gambling task. They count outcomes in hundreds, as the task's usual payoffs suit."""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, GAIN_AND_LOSS_RATES, GAINS_AGAINST_LOSSES, as_outcome, shift_of
from hbelief.learners.parameters import Kind, Parameter
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial

_UNIT = 100.0


def _utility(trial: Trial, parameters: Named) -> Tensor:
    net = trial.raw_outcome / _UNIT
    # A power of 0 has no slope by its exponent.
    size = pt.exp(parameters["curvature"] * pt.log(pt.switch(pt.eq(net, 0), 1.0, abs(net))))
    return named("utility", size * pt.switch(net < 0, -parameters["loss_aversion"], pt.sign(net)))


def _sensitivity(parameters: Named) -> Tensor:
    return 3.0 ** parameters["consistency"] - 1


def _approach_utility(state: Named, trial: Trial, parameters: Named) -> Named:
    error = _utility(trial, parameters) - state["value"]
    return {"value": state["value"] + trial.rate(parameters, "alpha", error) * error}


def _add_up_utility(state: Named, trial: Trial, parameters: Named) -> Named:
    return {
        "total": parameters["retention"] * state["total"] + pt.switch(trial.shown, _utility(trial, parameters), 0.0)
    }


def _persevere(state: Named, trial: Trial, parameters: Named) -> Named:
    push = pt.switch(trial.raw_outcome >= 0, parameters["gain_push"], parameters["loss_push"])
    kept = parameters["retention"] * state["perseverance"]
    return {"perseverance": kept + pt.switch(trial.chosen & trial.shown, push, 0.0)}


def _value_and_perseverance(state: Named, parameters: Named) -> Tensor:
    weight = parameters["value_weight"]
    return _sensitivity(parameters) * (weight * state["value"] + (1 - weight) * state["perseverance"])


def _represent(state: Named, trial: Trial, parameters: Named) -> Named:
    net = trial.raw_outcome / _UNIT
    rate = pt.switch(net >= 0, parameters["alpha_gain"], parameters["alpha_loss"])
    targets = {"value": net, "frequency": pt.sign(net)}
    return {name: state[name] + rate * (target - state[name]) for name, target in targets.items()}


def _represent_the_others(state: Named, trial: Trial, parameters: Named) -> Named:
    net = trial.of_chosen(trial.raw_outcome)
    rate = pt.switch(net >= 0, parameters["alpha_loss"], parameters["alpha_gain"])
    step = rate * (-pt.sign(net) / pt.maximum(trial.sum(1.0) - 1, 1.0) - state["frequency"])
    return {
        "frequency": state["frequency"] + pt.switch(trial.offered & ~trial.shown & trial.feedback, step, 0.0),
        "perseverance": pt.switch(trial.chosen, 1.0, state["perseverance"]) * 3.0 ** -parameters["fading"],
    }


_PROSPECT = [
    Parameter("curvature", (0, 2), sigma_prior="HalfNormal(1)"),
    Parameter("loss_aversion", (0, 10), mu_prior="Normal(-1.5, 1.5)"),
    Parameter("consistency", (0, 5), mu_prior="Normal(-1, 1.5)", sigma_prior="HalfNormal(1)"),
]
_OF_PERSEVERANCE: list[tuple[str, Kind, float]] = [
    ("gain_push", "real", 0.75),
    ("loss_push", "real", 0.75),
    ("retention", "unit", 0.3),
]

PVL_DELTA = Learner(
    "pvl-delta",
    [ALPHA, *_PROSPECT],
    start=lambda initial_value, _: {"value": shift_of(initial_value)},
    logit=lambda state, parameters: _sensitivity(parameters) * state["value"],
    learn=_approach_utility,
    coded_outcome=lambda _, trial, parameters: as_outcome(_utility(trial, parameters)),
    rates=["alpha"],
    description="Prospect valence learning: a delta rule on a utility with loss aversion.",
    source="Ahn, Busemeyer, Wagenmakers and Stout (2008)",
)
PVL_DECAY = Learner(
    "pvl-decay",
    [Parameter("retention", "unit"), *_PROSPECT],
    start=lambda initial_value, _: {"total": shift_of(initial_value)},
    logit=lambda state, parameters: _sensitivity(parameters) * state["total"],
    after_trial=_add_up_utility,
    description="Prospect valence learning: each deck's utilities add up, and all fade.",
    source=PVL_DELTA.source,
)
VPP = replace(
    PVL_DELTA,
    name="vpp",
    parameters=[
        *PVL_DELTA.parameters,
        # Choices fix only about push / (1 - retention), so priors keep that share away from 1.
        *(
            Parameter(name, support, mu_prior="Normal(0, 1)", sigma_prior=f"HalfNormal({spread})")
            for name, support, spread in _OF_PERSEVERANCE
        ),
        # The consistency and the pushes can undo any change in it. Its priors only set their units.
        Parameter("value_weight", "unit", mu_prior="Normal(0, 0.2)", sigma_prior="HalfNormal(0.2)"),
    ],
    start=lambda initial_value, _: {"value": shift_of(initial_value), "perseverance": 0.0},
    logit=_value_and_perseverance,
    after_trial=_persevere,
    description="Value plus perseverance: prospect valence learning, beside a pull to stay after gains or losses.",
    source="Worthy et al. (2013)",
)
ORL = Learner(
    "orl",
    [
        *GAIN_AND_LOSS_RATES,
        # Beyond 2, so little survives the first trial that any weight would do.
        Parameter("fading", (0, 5), mu_prior="Normal(-2, 1)", sigma_prior="HalfNormal(0.75)"),
        Parameter("frequency_weight", "real"),
        Parameter("perseverance_weight", "real"),
    ],
    start=lambda initial_value, _: {"value": shift_of(initial_value), "frequency": 0.0, "perseverance": 0.0},
    logit=lambda state, parameters: (
        state["value"] + sum(parameters[f"{name}_weight"] * state[name] for name in ("frequency", "perseverance"))
    ),
    learn=_represent,
    after_trial=_represent_the_others,
    coded_outcome=lambda _, trial, parameters: as_outcome(trial.raw_outcome / _UNIT),
    contrasts=[GAINS_AGAINST_LOSSES],
    description="Outcome-representation learning: each deck's value, how often it wins, and perseverance.",
    source="Haines, Vassileva and Ahn (2018)",
)
LEARNERS = [PVL_DELTA, PVL_DECAY, VPP, ORL, ORL.with_equal_rates()]

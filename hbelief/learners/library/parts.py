"""What the families share: variants, usual parameters, and starts that `+v0` can move."""

from dataclasses import replace
from functools import partial

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.contrast import Contrast
from hbelief.learners.parameters import Parameter
from hbelief.learners.step import INITIAL_VALUE, TRIAL
from hbelief.learners.trial import Trial, field

ALPHA = Parameter("alpha", "unit")
BETA_IN_OWN_UNITS = Parameter("beta", "positive")
"""For values that are not on the outcomes' scale."""
GAIN_AND_LOSS_RATES = [Parameter("alpha_gain", "unit"), Parameter("alpha_loss", "unit")]
GAINS_AGAINST_LOSSES = Contrast(
    "asymmetry", "alpha_gain", "alpha_loss", "gains than from losses", "losses than from gains"
)


def near_one(name: str) -> Parameter:
    """A positive ratio, which is seldom far from 1."""
    return Parameter(
        name, "positive", False, "Gamma(alpha=2, beta=1)", "Normal(-1.5, 1)", "HalfNormal(0.75)", "Normal(0, 1)"
    )


def variant(learner: Learner, name: str, description: str, **held: float | str) -> Learner:
    """With each of these parameters held at a number, or equal to the one that is named."""
    return replace(
        learner,
        name=name,
        description=description,
        parameters=[parameter for parameter in learner.parameters if parameter.name not in held],
        derived=[*((own, partial(_held_at, value)) for own, value in held.items()), *learner.derived],
    )


def _held_at(value: float | str, trial: Trial, parameters: Named) -> Tensor:
    return parameters[value] if isinstance(value, str) else value


def shift_of(initial_value: Tensor) -> Tensor:
    """0, unless `+v0` has moved the start from the log's usual one. It is added to a published start."""
    return 0.0 if initial_value is INITIAL_VALUE else initial_value - INITIAL_VALUE


def no_reward(initial_value: Tensor) -> Tensor:
    """A start at a reward of 0, on the outcomes' scale."""
    return TRIAL.zero + shift_of(initial_value)


def as_outcome(target: Tensor) -> Tensor:
    """The `coded_outcome` that the trial table shows as `target`, for a learner that works in units of its own."""
    return TRIAL.zero + target / field("span")

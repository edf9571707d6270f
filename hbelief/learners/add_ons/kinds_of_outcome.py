"""Learning more or less from forgone outcomes, or on forced trials, whether the news is good or bad."""

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import AddOn, at, first_stage_beliefs, with_share_of_update
from hbelief.learners.contract import Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.trial import Trial

_SHARE = (0, 2)


def _if_unchosen(state: Named, trial: Trial, parameters: Named) -> Tensor:
    return pt.switch(trial.chosen, 1.0, parameters["unchosen_share"])


def _if_forced(state: Named, trial: Trial, parameters: Named) -> Tensor:
    return pt.switch(trial.forced, parameters["forced_share"], 1.0)


UNCHOSEN = AddOn(
    "unchosen",
    "another learning rate for forgone outcomes",
    [Parameter("unchosen_share", _SHARE, sigma_prior="HalfNormal(1)")],
    wrap=lambda learner: with_share_of_update(learner, _if_unchosen),
    needs=[first_stage_beliefs],
    searched_on=lambda lanes: bool(lanes.forgone.any()),
    off=at(unchosen_share=1),
)
FORCED = AddOn(
    "forced",
    "another learning rate on forced trials",
    [Parameter("forced_share", _SHARE, sigma_prior="HalfNormal(1)")],
    wrap=lambda learner: with_share_of_update(learner, _if_forced),
    needs=[first_stage_beliefs],
    searched_on=lambda lanes: bool((lanes.forced & lanes.played).any()),
    off=at(forced_share=1),
)

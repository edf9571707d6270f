"""The learner with rate 1 / t, against which Lefebvre, Summerfield and Bogacz hold the biased ones."""

from dataclasses import replace

from hbelief.learners.contract import Learner
from hbelief.learners.lookup import BUILT_IN, LearnerLike, get_learner

# The Bayesian mean with no prior outcomes: the first outcome replaces the starting value.
RUNNING_MEAN = replace(
    BUILT_IN["bayes"],
    name="running-mean",
    start=lambda initial_value, _: {"value": initial_value, "_count": 0.0},
    description="The mean of each option's outcomes so far: a learning rate of 1 / t.",
)


def learner_to_sweep(wanted: LearnerLike) -> Learner:
    is_running_mean = isinstance(wanted, str) and wanted.strip().lower() in ("1/t", RUNNING_MEAN.name)
    return RUNNING_MEAN if is_running_mean else get_learner(wanted)

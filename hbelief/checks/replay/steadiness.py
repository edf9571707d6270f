"""Whether an arm's outcomes can stand in for one another. Each test holds however subjects chose what to sample."""

import numpy as np
from scipy.special import betaln, xlogy

from hbelief.checks.replay.arms import Arms, groupings, lane_options
from hbelief.checks.replay.columns import chose_worse
from hbelief.logs.lanes import Lanes, count_within
from hbelief.logs.log import ChoiceLog

_RECENT = (1, 5)
_Z_OVERALL, _Z_OF_ONE_ARM = 3.0, 4.5
# Lanes that differ do so widely, as when the better option's label is counterbalanced.
_CONCENTRATION = 4.0
_MOST_LOG_ODDS = 1.0


def steady_arms(log: ChoiceLog) -> Arms | None:
    """The widest pooling under which outcomes show no change over time and no difference between lanes."""
    lanes, (worse, best) = log.lanes, chose_worse(log)
    # Regret is relative to the options on offer.
    same_offer = (lanes.offered == lane_options(lanes)[lanes.trial_lane]).all()
    for arms in groupings(log):
        changes_rank = same_offer and (arms.total(lanes, worse) * arms.total(lanes, best)).any()
        if not (changes_rank or _lanes_differ(lanes, arms)) and _is_steady(lanes, arms):
            return arms
    return None


def _lanes_differ(lanes: Lanes, arms: Arms) -> bool:
    """By the odds that each lane has a chance of its own, drawn from a beta distribution, against one for the arm.

    Subjects soon drop a poor option, so the evidence lies in lanes with few outcomes, which a likelihood weighs best.
    """
    seen, won = (np.add.reduceat(lanes.shown * weight, lanes.first_trial) for weight in (1.0, lanes.outcome.clip(0, 1)))
    arm, won, seen = np.unique(arms.number[seen > 0], return_inverse=True)[1], won[seen > 0], seen[seen > 0]
    pooled = (np.bincount(arm, won) / np.bincount(arm, seen))[arm]
    typical = ((np.bincount(arm, won / seen) + 0.5) / (np.bincount(arm) + 1))[arm]
    a, b = _CONCENTRATION * typical, _CONCENTRATION * (1 - typical)
    gain = betaln(a + won, b + seen - won) - betaln(a, b) - xlogy(won, pooled) - xlogy(seen - won, 1 - pooled)
    # Each arm is as likely to differ as not.
    return bool((np.logaddexp(0, np.bincount(arm, gain)) - np.log(2)).sum() > _MOST_LOG_ODDS)


def _is_steady(lanes: Lanes, arms: Arms) -> bool:
    """Whether an option's earlier outcomes in a lane fail to predict its next one, given the arm's mean.

    Each product of a residual with earlier ones has mean 0. The last few reveal drift and reversals, and all of
    them lanes that differ.
    """
    option, trial = np.nonzero(lanes.shown.T)
    lane = lanes.trial_lane[trial]
    arm, outcome = arms.number[lane, option], lanes.outcome[trial, option]
    seen = np.bincount(arm)[arm]
    residual = outcome - np.bincount(arm, outcome)[arm] / seen
    # Two residuals about one estimated mean covary by minus this.
    offset = np.bincount(arm, residual**2)[arm] / (seen * np.maximum(seen - 1, 1))
    earlier = count_within(np.unique(option * len(lanes.length) + lane, return_counts=True)[1])
    before = np.cumsum(residual) - residual
    for n_terms in (earlier, *(np.minimum(earlier, window) for window in _RECENT)):
        products = residual * (before - before[np.arange(len(arm)) - n_terms]) + n_terms * offset
        sums, squares = np.bincount(arm, products), np.bincount(arm, products**2) + 1e-12
        if sums.sum() > _Z_OVERALL * np.sqrt(squares.sum()) or (sums > _Z_OF_ONE_ARM * np.sqrt(squares)).any():
            return False
    return True

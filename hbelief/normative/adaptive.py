"""`adaptiveness`: what fitted subjects earn on their task, against unbiased learners who are as noisy as they are."""

import os
from collections.abc import Callable
from functools import partial
from numbers import Integral

import numpy as np
import xarray as xr
from scipy.special import expit

from hbelief.errors import InputError
from hbelief.learners.lookup import LearnerLike
from hbelief.normative.adaptive_result import Adaptiveness
from hbelief.normative.fitted import Fitted
from hbelief.normative.grid import GridLike
from hbelief.normative.sweeping import check_counts, sweep
from hbelief.progress import Progress
from hbelief.result import Result, load
from hbelief.tasks.task import TaskLike

_LOGITS, _SPACING = np.linspace(-6, 6, 17, retstep=True)
_LANDSCAPE_RATES = np.linspace(0.02, 0.98, 25)
_SUBJECT_DRAWS_AT_ONCE = 2500

type Sweep = Callable[..., xr.Dataset]


def adaptiveness(
    fit: Result | str | os.PathLike[str],
    task: TaskLike,
    learner: LearnerLike | None = None,
    *,
    draws: int = 200,
    runs: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Adaptiveness:
    """Simulate each subject on the task, under each posterior draw, beside two unbiased counterparts.

    One has the rate that earns most, and one the mean of the subject's rates. Both keep all the other parameters.

    Args:
        fit: A result of `fit`, or its folder.
        task: The task that the subjects played.
        learner: The default is the best of the fit's learners that have a pair of rates.
        draws: How many posterior draws to simulate.
        runs: Of each subject under each draw.
    """
    check_counts(runs, seed)
    if not (isinstance(draws, Integral) and draws >= 40):
        raise InputError(f"--draws is {draws!r}, but a 95% interval needs a whole number of 40 or more.")
    result = fit if isinstance(fit, Result) else load(fit)
    fitted = Fitted.of(result, task, learner, draws)
    play = partial(
        sweep, fitted.learner, task=fitted.task, initial_value=result.log.initial_value, runs=runs, workers=workers,
        scheduler=scheduler, progress=False,
    )  # fmt: skip
    n_draws, n_subjects = fitted.subjects.sizes["draw"], fitted.subjects.sizes["subject"]
    at_once, parts = max(1, _SUBJECT_DRAWS_AT_ONCE // n_subjects), []
    with Progress(progress).bar(f"Simulating {n_subjects:,} subjects", n_draws) as advance:
        for first in range(0, n_draws, at_once):
            parts.append(_compare(fitted, fitted.subjects.isel(draw=slice(first, first + at_once)), play, seed))
            advance(first + at_once)
        pair = fitted.learner.contrasts[0]
        typical = {str(name): float(each.mean()) for name, each in fitted.population.items()}
        landscape = play(typical | dict.fromkeys([pair.first, pair.second], _LANDSCAPE_RATES), seed=seed)
    return Adaptiveness(fitted, xr.concat(parts, "draw"), landscape, result.verdict.headline, result.log.fingerprint)


def _compare(fitted: Fitted, subjects: xr.Dataset, play: Sweep, seed: int) -> xr.Dataset:
    own = {str(name): each for name, each in subjects.items()}
    pairs = [(each.first, each.second) for each in fitted.learner.contrasts]
    rates = [name for pair in pairs for name in pair]
    # The best rate is found on other draws than those that score it, so that it gains nothing by luck.
    searched = play(own | dict.fromkeys(rates, xr.DataArray(expit(_LOGITS), dims="candidate")), seed=seed ^ 1)
    best_rate = _top_rate(searched["reward"].reset_coords(drop=True)).broadcast_like(own[rates[0]])
    grids: dict[str, GridLike] = {
        "fitted": own,
        "best": own | dict.fromkeys(rates, best_rate),
        "matched": own | {name: (own[pair[0]] + own[pair[1]]) / 2 for pair in pairs for name in pair},
    }
    rewards = {name: play(grid, seed=seed)["reward_by_batch"].reset_coords(drop=True) for name, grid in grids.items()}
    # Only the mean over subjects needs its batches.
    return xr.Dataset(
        {f"{name}_subject": each.mean("batch") for name, each in rewards.items()}
        | {name: each.mean("subject") for name, each in rewards.items()}
        | {"best_rate": best_rate}
    )


def _top_rate(reward: xr.DataArray) -> xr.DataArray:
    """The top of a parabola through the best candidate and its neighbours, on the logit scale."""
    middle = reward.argmax("candidate").clip(1, len(_LOGITS) - 2)
    below, at, above = (reward.isel(candidate=middle + step) for step in (-1, 0, 1))
    bend = (2 * at - below - above).clip(min=1e-300)
    return expit(_LOGITS[0] + _SPACING * (middle + ((above - below) / (2 * bend)).clip(-1, 1)))

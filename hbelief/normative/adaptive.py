"""`adaptiveness`: what fitted subjects earn on their task, against unbiased learners who are as noisy as they are."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral

import numpy as np
import xarray as xr
from scipy.special import expit

from hbelief._util.errors import InputError, counted, listing
from hbelief._util.progress import Progress
from hbelief.experiments.tasks.task import TaskLike
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.normative.adaptive_result import Adaptiveness
from hbelief.normative.fitted import Fitted
from hbelief.normative.grid import GridLike
from hbelief.normative.sweeping import check_counts, sweep
from hbelief.results.result import Result
from hbelief.results.store.loading import ResultLike, as_result

_LOGITS, _SPACING = np.linspace(-6, 6, 17, retstep=True)
_LANDSCAPE_RATES = np.linspace(0.02, 0.98, 25)
_SUBJECT_DRAWS_AT_ONCE = 2500
_MOST_TRIALS = 1e13

type Sweep = Callable[[Learner, GridLike, int], xr.Dataset]
"""On the fit's task, under a seed."""


def adaptiveness(
    fit: ResultLike,
    task: TaskLike | None = None,
    learner: LearnerLike | None = None,
    *,
    draws: int = 200,
    runs: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Adaptiveness:
    """Test whether fitted subjects earn more on their task than unbiased learners who are as noisy as they are.

    Each subject is simulated under each posterior draw, beside two unbiased counterparts. The `matched` one has the
    mean of the subject's rates, and keeps all the other parameters. The `best` one has the rate that earns most, and
    drops any add-ons where that earns more.

    Parameters
    ----------
    fit : Result or path
        What `fit` returned, or the folder that it wrote.
    task : str, path or Task, optional
        The task that the subjects played. The default is the fit's, if it is built in.
    learner : str or Learner, optional
        The default is the best of the fit's learners that have a pair of rates.
    draws : int, default 200
        How many posterior draws to simulate. At least 40.
    runs : int, default 1000
        Of each subject under each draw.
    seed : int, default 0
        The same seed gives the same result.
    workers : int, optional
        How many local cores to use. The default is all.
    scheduler : str, optional
        The address of a Dask scheduler, to run on a cluster.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    Adaptiveness
        The gains over both counterparts.

    Examples
    --------
    >>> result = hb.fit("hbelief-demo/choices.csv", "asymmetric", task="partial", method="map")
    >>> found = hb.normative.adaptiveness(result, workers=1)
    >>> found.sign("best"), found.sign("matched")
    (-1, 0)
    """
    check_counts(runs, seed)
    if not (isinstance(draws, Integral) and draws >= 40):
        raise InputError(f"--draws is {draws!r}, but a 95% interval needs a whole number of 40 or more.")
    result = as_result(fit)
    fitted = _without_mere_priors(Fitted.of(result, task, learner, draws), result)

    def play(learner: Learner, grid: GridLike, seed: int) -> xr.Dataset:
        start = None if "v0" in learner.add_ons else result.log.initial_value
        return sweep(
            learner, grid, task=fitted.task, initial_value=start, runs=runs, seed=seed, workers=workers,
            scheduler=scheduler, max_hours=math.inf, progress=False,
        )  # fmt: skip

    n_draws, n_subjects = fitted.subjects.sizes["draw"], fitted.subjects.sizes["subject"]
    if (trials := n_draws * n_subjects * runs * fitted.task.n_trials * len(_LOGITS)) > _MOST_TRIALS and not scheduler:
        raise InputError(f"That would simulate {trials:.1g} trials, which takes hours. Use fewer --draws or --runs.")
    at_once, parts = max(1, _SUBJECT_DRAWS_AT_ONCE // n_subjects), []
    with Progress(progress).bar(f"Simulating {n_subjects:,} subjects", n_draws) as advance:
        for first in range(0, n_draws, at_once):
            parts.append(_compare(fitted, fitted.subjects.isel(draw=slice(first, first + at_once)), play, seed))
            advance(first + at_once)
        pair = fitted.learner.contrasts[0]
        typical = {str(name): float(draws.mean()) for name, draws in fitted.population.items()}
        landscape = play(fitted.learner, typical | dict.fromkeys([pair.first, pair.second], _LANDSCAPE_RATES), seed)
    return Adaptiveness(fitted, xr.concat(parts, "draw"), landscape, result.verdict.headline, result.log.fingerprint)


def _without_mere_priors(fitted: Fitted, result: Result) -> Fitted:
    """A MAP estimate of a parameter that the subject never used would be simulated as if it were their own."""
    if fitted.by_posterior:
        return fitted
    unused = result.map_fits[fitted.learner.name].unused(fitted.learner.parameter_names).any(axis=1)
    if not unused.any():
        return fitted
    why = f"whose trials never use some parameter of {fitted.learner.name}"
    if unused.all():
        raise InputError(f"The fit has only subjects {why}. Fit the posterior, or name a simpler --learner.")
    subjects, left_out = fitted.subjects.sel(subject=list(unused.index[~unused])), unused.index[unused]
    note = f"Left out {counted(len(left_out), 'subject')} {why}: {listing(left_out)}."
    return replace(fitted, subjects=subjects, population=subjects.mean("subject"), notes=[*fitted.notes, note])


def _compare(fitted: Fitted, subjects: xr.Dataset, play: Sweep, seed: int) -> xr.Dataset:
    own = {str(name): values for name, values in subjects.items()}
    pairs = [(contrast.first, contrast.second) for contrast in fitted.learner.contrasts]
    rates = [name for pair in pairs for name in pair]
    matched = own | {name: (own[pair[0]] + own[pair[1]]) / 2 for pair in pairs for name in pair}
    rewards = {
        name: _by_batch(play, fitted.learner, grid, seed) for name, grid in {"fitted": own, "matched": matched}.items()
    }
    best_rate, rewards["best"], searched = _at_best_rate(play, fitted.learner, own, rates, seed)
    if fitted.learner.add_ons and "beta" in own:
        # Perseveration, say, may itself cost reward, and the best unbiased learner need not have it.
        rate, reward, of_plain = _at_best_rate(play, get_learner(SYMMETRIC), {"beta": own["beta"]}, ["alpha"], seed)
        keep = searched >= of_plain
        best_rate, rewards["best"] = best_rate.where(keep, rate), rewards["best"].where(keep, reward)
    # Only the mean over subjects needs its batches.
    return xr.Dataset(
        {f"{name}_subject": reward.mean("batch") for name, reward in rewards.items()}
        | {name: reward.mean("subject") for name, reward in rewards.items()}
        | {"best_rate": best_rate}
    )


def _by_batch(play: Sweep, learner: Learner, grid: GridLike, seed: int) -> xr.DataArray:
    return play(learner, grid, seed)["reward_by_batch"].reset_coords(drop=True)


def _at_best_rate(
    play: Sweep, learner: Learner, own: dict[str, xr.DataArray], rates: list[str], seed: int
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
    """The one value of all `rates` that earns most, its reward by batch, and the best reward in the search."""
    # The rate is found on other draws than those that score it, so that it gains nothing by luck.
    candidates = dict.fromkeys(rates, xr.DataArray(expit(_LOGITS), dims="candidate"))
    searched = _by_batch(play, learner, own | candidates, seed ^ 1).mean("batch")
    rate = _top_rate(searched).broadcast_like(next(iter(own.values())))
    return rate, _by_batch(play, learner, own | dict.fromkeys(rates, rate), seed), searched.max("candidate")


def _top_rate(reward: xr.DataArray) -> xr.DataArray:
    """The top of a parabola through the best candidate and its neighbours, on the logit scale."""
    middle = reward.argmax("candidate").clip(1, len(_LOGITS) - 2)
    below, at, above = (reward.isel(candidate=middle + step) for step in (-1, 0, 1))
    bend = (2 * at - below - above).clip(min=1e-300)
    return expit(_LOGITS[0] + _SPACING * (middle + ((above - below) / (2 * bend)).clip(-1, 1)))

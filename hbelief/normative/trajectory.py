"""`trajectories`: what a learner believes and chooses, trial by trial."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from hbelief._util.errors import InputError
from hbelief.learners.lookup import LearnerLike
from hbelief.learners.step import step_of
from hbelief.normative.batches import BATCHES, rounds_for
from hbelief.normative.environments import Environments
from hbelief.normative.grid import Grid, GridLike
from hbelief.normative.luck import lanes_of
from hbelief.normative.playing import GridPlayer
from hbelief.normative.running_mean import learner_to_sweep
from hbelief.normative.sweeping import check_counts, check_finite, dimensions_of

MAX_VALUES = 10_000_000


def trajectories(
    learner: LearnerLike,
    grid: GridLike,
    probabilities: Sequence[float],
    *,
    environment: str = "stable",
    feedback: str = "full",
    trials: int = 128,
    initial_value: float | Sequence[float] = 0.5,
    runs: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Follow what a learner believes and chooses through time, in one environment of `sweep` and with the same draws.

    Parameters
    ----------
    learner : str or Learner
        It needs a state called `value`.
    grid : dict
        Values of its parameters, as for `sweep`.
    probabilities : list of float
        Each option's probability of a win.
    environment : {"stable", "1-reversal", "3-reversals", "random-walk"}, default "stable"
        How those change.
    feedback : {"full", "partial"}, default "full"
        Whether the other options' outcomes are shown too.
    trials : int, default 128
        The length of a run.
    initial_value : float or list of float, default 0.5
        Where values start. It may differ by option.
    runs : int, default 1000
        For each cell. It is rounded up to a multiple of 40.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    xarray.Dataset
        By trial and option, over runs: the mean `value` after the trial, its `value_sd`, and the share `chosen`.
        `false_belief_by_batch` is the share of runs that end with another option valued above the best.

    Examples
    --------
    A confirmation bias drives the values further apart than the true probabilities.

    >>> grid = {"alpha_conf": 0.15, "alpha_disconf": 0.05, "epsilon": 0.1}
    >>> course = hb.normative.trajectories("confirmatory", grid, [0.7, 0.3])
    >>> course["value"].sel(trial=128).values.round(2).tolist()
    [0.84, 0.16]
    """
    check_counts(runs, seed)
    environments, settings = (
        Environments.of(environment, feedback, trials, probabilities),
        Grid.of(learner_to_sweep(learner), grid),
    )
    if environments.sizes:
        raise InputError(
            f"Trajectories follow one environment, so give one value for {' and '.join(environments.sizes)}."
        )
    sizes, (lane,) = dimensions_of(settings, environments), lanes_of(environments.tasks[0])
    settings.check_options([lane.n_options])
    if np.shape(initial_value) not in ((), (lane.n_options,)) or not np.isfinite(initial_value).all():
        raise InputError(f"initial_value is {initial_value!r}, but must be a number, or one for each option.")
    states = list(step_of(settings.learner).states)
    if "value" not in states:
        raise InputError(f"Trajectories follow a state called 'value', and learner {settings.learner.name!r} has none.")
    shape = (math.prod(sizes.values()), trials, lane.n_options)
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"Cells × trials × options is {math.prod(shape):,}, and may be {MAX_VALUES:,}. Thin the grid.")
    player = GridPlayer(settings.learner, seed, initial_value, greedy=settings.greedy)
    player.check([lane])
    player.require_compiled("Trajectories")

    cells, rounds = settings.cells(), rounds_for(runs)
    means, false_belief = np.zeros((3, *shape)), np.zeros((len(cells), BATCHES))
    for number in range(rounds):
        draws = player.draw(lane, number)
        is_best = draws.chance[-1] == draws.chance[-1].max(axis=0)
        for cell in range(len(cells)):
            (trace,) = player.trace(cells[cell : cell + 1], lane, draws)
            value = trace[:, :, 1 + states.index("value")]
            sums = [value.sum(axis=-1), np.vecdot(value, value), trace[:, :, 0].sum(axis=-1)]
            means[:, cell] += np.divide(sums, rounds * BATCHES)
            false_belief[cell] += (np.where(is_best, value[-1], -np.inf).max(axis=0) < value[-1].max(axis=0)) / rounds
    check_finite(means[0], settings, cells)

    value, square, chosen = means.reshape(3, *sizes.values(), *shape[1:])
    over_time = [*sizes, "trial", "option"]
    variables = {
        "value": (over_time, value),
        "value_sd": (over_time, np.sqrt(np.maximum(square - value**2, 0))),
        "chosen": (over_time, chosen),
        "false_belief_by_batch": ([*sizes, "batch"], false_belief.reshape(*sizes.values(), BATCHES)),
    }
    places = {"trial": np.arange(1, trials + 1), "option": np.arange(1, lane.n_options + 1)}
    attributes = {"learner": settings.learner.name, "runs": rounds * BATCHES, "seed": int(seed)}
    return xr.Dataset(variables, settings.values.assign_coords({**environments.labels, **places}).coords, attributes)

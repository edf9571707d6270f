"""`sweep`: a learner's mean reward over a grid of its parameters and of tasks."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from numbers import Integral

import numpy as np
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, counted, listing
from hbelief._util.progress import Progress
from hbelief._util.seeds import check_seed
from hbelief._util.workers import Workers
from hbelief.experiments.tasks.task import TaskLike, get_task
from hbelief.learners.lookup import LearnerLike
from hbelief.normative.batches import BATCHES, mean_and_error, reward_rate, rounds_for
from hbelief.normative.environments import Environments, Probabilities
from hbelief.normative.grid import Grid, GridLike
from hbelief.normative.jobs import Plan, cores_of
from hbelief.normative.luck import lanes_of
from hbelief.normative.playing import GridPlayer
from hbelief.normative.running_mean import learner_to_sweep

FORMAT_VERSION = 1
MAX_CELLS = 1_000_000
"""Each keeps its batches, which take 320 bytes for each measure."""
_WORTH_ANNOUNCING = 5.0


def sweep(
    learner: LearnerLike = "confirmatory",
    grid: GridLike | None = None,
    *,
    environment: str | Sequence[str] | None = None,
    feedback: str | Sequence[str] | None = None,
    trials: int | Sequence[int] | None = None,
    probabilities: Probabilities | None = None,
    options: int | None = None,
    task: TaskLike | None = None,
    initial_value: float | None = None,
    runs: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    max_hours: float = 2.0,
    progress: bool = True,
) -> xr.Dataset:
    """Simulate the mean reward per free choice, for every combination of the settings. Each list becomes a dimension.

    Parameters
    ----------
    learner : str or Learner, default "confirmatory"
        Any learner, or `"1/t"` for the mean of the outcomes so far.
    grid : dict, optional
        Values of its parameters. Its pair of rates runs from 0.05 to 0.95 unless given. In place of `beta`, give
        `temperature` (0 always takes the highest value; the default is a tenth of the outcomes' span), `epsilon`, or
        for drift diffusion `bound`, `drift_scale` and `delay`. DataArrays that share a dimension vary together.
    environment : str or list of str, optional
        `"stable"` (the default), `"1-reversal"`, `"3-reversals"` or `"random-walk"`.
    feedback : str or list of str, optional
        `"full"` (the default) or `"partial"`.
    trials : int or list of int, optional
        The default is 128.
    probabilities : list, optional
        One for each option, or a list of such sets. The default is every unequal set among 0.05, 0.15, ..., 0.95.
    options : int, optional
        The size of those default sets, which is otherwise 2.
    task : str, path or Task, optional
        A task, in place of the last five arguments.
    initial_value : float, optional
        Where values start. The default is the midpoint of the outcomes.
    runs : int, default 1000
        For each cell. It is rounded up to a multiple of 40.
    seed : int, default 0
        The same seed gives the same result.
    workers : int, optional
        How many local cores to use. The default is all.
    scheduler : str, optional
        The address of a Dask scheduler, to run on a cluster.
    max_hours : float, default 2
        Refuse a sweep that would take longer than this on the local cores.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    xarray.Dataset
        `reward`, `reward_se` and `reward_by_batch`. With diffusion, also the same of `decision_time` and `reward_rate`.

    Examples
    --------
    With noisy choices, a confirmation bias earns the most.

    >>> grid = {"alpha_conf": [0.1, 0.4], "alpha_disconf": [0.1, 0.4], "temperature": 0.3}
    >>> swept = hb.normative.sweep("confirmatory", grid, probabilities=[0.75, 0.25], workers=1)
    >>> swept["reward"].to_pandas().round(2)
    alpha_disconf   0.1   0.4
    alpha_conf
    0.1            0.65  0.60
    0.4            0.70  0.65
    """
    shown, where = Progress(progress), Workers(scheduler, workers)
    check_counts(runs, seed)
    about = {"environment": environment, "feedback": feedback, "trials": trials, "probabilities": probabilities}
    given = {name: value for name, value in (about | {"options": options}).items() if value is not None}
    if task is not None and given:
        raise InputError(f"A task has its own {listing(given)}. Give either --task or those.")
    environments = Environments.of(**given) if task is None else Environments({}, [get_task(task)])  # type: ignore[arg-type]
    scale = environments.tasks[0].scale
    settings = Grid.of(learner_to_sweep(learner), grid, scale)
    sizes = dimensions_of(settings, environments)
    if (count := math.prod(sizes.values())) > MAX_CELLS:
        shape = " × ".join(f"{size:,} {name}" for name, size in sizes.items())
        raise InputError(f"The grid has {count:,} cells ({shape}), and may have {MAX_CELLS:,}. Thin or split it.")
    lanes = [lanes_of(task) for task in environments.tasks]
    settings.check_options([lane.n_options for of_task in lanes for lane in of_task])
    start = 0.5 if initial_value is None else scale.unrounded(initial_value)
    if initial_value is not None and "v0" in settings.learner.add_ons:
        raise InputError(f"{settings.learner.name} starts at its own v0. Give that in --grid, not --initial-value.")
    if not math.isfinite(start):
        raise InputError(f"--initial-value is {initial_value}, but must be a finite number.")
    player = GridPlayer(settings.learner, seed, start, scale, settings.greedy, settings.timed)
    for of_task in lanes:
        player.check(of_task)
    if settings.timed:
        player.require_compiled("Decision times")

    plan = Plan(player, settings.cells(), lanes, rounds_for(runs))
    _announce(plan, where, max_hours, shown)
    means = plan.means(where, shown)
    check_finite(means[0], settings, plan.cells)
    means[0] = scale.in_log_units(means[0])
    coordinates = settings.values.assign_coords(environments.labels).coords
    reward, *slowness = (
        xr.DataArray(mean.reshape(*sizes.values(), -1), coordinates, [*sizes, "batch"]) for mean in means
    )
    result = _dataset(reward, slowness).assign_attrs(
        format_version=FORMAT_VERSION,
        hbelief=version("hbelief"),
        learner=settings.learner.name,
        runs=plan.rounds * BATCHES,
        seed=int(seed),
        initial_value=scale.in_log_units(start),
    )
    # With a second pair of rates, equal ones in the first do not make a learner unbiased.
    for contrast in settings.learner.contrasts if len(settings.learner.contrasts) == 1 else ():
        result.attrs.update(first_rate=contrast.first, second_rate=contrast.second)
    return (
        result
        if task is None
        else result.assign_attrs(task=environments.tasks[0].model_dump_json(exclude_defaults=True))
    )


def check_counts(runs: int, seed: int) -> None:
    if not (isinstance(runs, Integral) and 1 <= runs < 2**63):
        raise InputError(f"--runs is {runs!r}, but must be a whole number from 1 to 2**63.")
    check_seed(seed)


def dimensions_of(settings: Grid, environments: Environments) -> dict[str, int]:
    if taken := {*settings.values.coords, *settings.sizes} & {
        *environments.labels,
        "batch",
        "trial",
        "option",
        "reward",
    }:
        raise InputError(f"The result has another use for the name {listing(taken)}. Rename it in the grid or learner.")
    return settings.sizes | environments.sizes


def check_finite(by_cell: Floats, settings: Grid, cells: Floats) -> None:
    if (broken := np.isnan(by_cell).reshape(len(cells), -1).any(axis=1)).any():
        values = zip(settings.learner.parameter_names, cells[broken.argmax()], strict=False)
        raise InputError(
            f"Learner {settings.learner.name!r} reaches a state that is not a number at "
            f"{', '.join(f'{name}={value:.3g}' for name, value in values)}. Leave those values out of the grid."
        )


def _announce(plan: Plan, workers: Workers, max_hours: float, progress: Progress) -> None:
    if not max_hours > 0:
        raise InputError(f"--max-hours is {max_hours}, but must be above 0.")
    if plan.player.obstacles:
        progress.say(f"Note: the compiled loop has no form for {listing(plan.player.obstacles)}, so this runs slowly.")
    cores = 1 if workers.scheduler else cores_of(workers)
    seconds = plan.core_seconds() / cores
    estimate = (
        f"{plan.n_trials:.2g} trials will take about {_duration(seconds)} on {counted(cores, 'core')} like these."
    )
    if seconds > 3600 * max_hours and not workers.scheduler:
        raise InputError(f"{estimate} Use a smaller grid, fewer --runs or a --scheduler, or raise --max-hours.")
    if seconds > _WORTH_ANNOUNCING:
        progress.say(estimate)


def _duration(seconds: float) -> str:
    units = {"year": 365 * 86400, "day": 86400, "hour": 3600, "minute": 60}
    unit, size = next(((name, size) for name, size in units.items() if seconds >= 2 * size), ("second", 1))
    return counted(round(seconds / size), unit)


def _dataset(reward: xr.DataArray, slowness: Sequence[xr.DataArray]) -> xr.Dataset:
    by_batch = {"reward": reward}
    for slow in slowness:
        by_batch["decision_time"] = slow * slow["bound"] ** 2 / 2
        by_batch["reward_rate"] = reward_rate(reward, by_batch["decision_time"] + slow["delay"])
    variables = {}
    for name, batches in by_batch.items():
        variables[name], variables[f"{name}_se"] = mean_and_error(batches)
        variables[f"{name}_by_batch"] = batches
    return xr.Dataset(variables)

"""Runs are summed into a fixed number of independent batches, whose spread gives every standard error.

Cells share their random draws batch by batch, so a difference or an average of cells has its own batches too.
"""

import xarray as xr

from hbelief.engine.simd import WIDTH

PACKS = 5
BATCHES = PACKS * WIDTH
"""A round plays one run for each batch."""


def rounds_for(runs: int) -> int:
    return -(-runs // BATCHES)


def mean_and_error(by_batch: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """Average a sweep's batches of runs, and give the standard error.

    Cells share their random draws batch by batch, so take any difference or average of cells first.

    Parameters
    ----------
    by_batch : xarray.DataArray
        With a dimension `batch`, as `reward_by_batch` has.

    Returns
    -------
    mean, error : xarray.DataArray
        The mean over the batches, and its standard error.

    Examples
    --------
    >>> grid = {"alpha_conf": [0.1, 0.4], "alpha_disconf": [0.1, 0.4], "temperature": 0.3}
    >>> swept = hb.normative.sweep("confirmatory", grid, probabilities=[0.75, 0.25], workers=1)
    >>> reward = swept["reward_by_batch"].sel(alpha_disconf=0.1)
    >>> gain, error = hb.normative.mean_and_error(reward.sel(alpha_conf=0.4) - reward.sel(alpha_conf=0.1))
    >>> round(gain.item(), 2), gain.item() > 2 * error.item()
    (0.05, True)
    """
    spread = by_batch.std("batch", ddof=1, skipna=False)
    return by_batch.mean("batch", skipna=False), spread / by_batch.sizes["batch"] ** 0.5


def reward_rate(reward: xr.DataArray, time: xr.DataArray) -> xr.DataArray:
    """Total reward over total time, by batch. Linearised, so that the batches' mean is the ratio of the totals."""
    mean_time = time.mean("batch")
    ratio = reward.mean("batch") / mean_time
    return (reward - ratio * time) / mean_time + ratio

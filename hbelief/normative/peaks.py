"""The top of a landscape over two rates, and how far it rises above the best unbiased cell."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from hbelief.normative.batches import mean_and_error


class Peak(NamedTuple):
    first: float
    second: float
    by_batch: xr.DataArray

    @property
    def mean(self) -> float:
        return float(self.by_batch.mean())

    @property
    def bias(self) -> float:
        return self.first / self.second


def peak(by_batch: xr.DataArray, first: str, second: str, side: int | None = None) -> Peak | None:
    """The best cell of a (first, second, batch) array. `side` keeps to cells where `first - second` has that sign."""
    means = by_batch.mean("batch")
    if side is not None:
        means = means.where(np.sign((means[first] - means[second]).round(9)) == side)
    if means.isnull().all():
        return None
    best = by_batch.isel(means.argmax([first, second]))
    return Peak(float(best[first]), float(best[second]), best.reset_coords(drop=True))


def gain_of(better: Peak, baseline: Peak) -> tuple[float, float]:
    """With its standard error, which shared draws make smaller than either cell's."""
    mean, error = mean_and_error(better.by_batch - baseline.by_batch)
    return float(mean), float(error)

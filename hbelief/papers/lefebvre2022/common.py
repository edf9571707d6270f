"""What the sections share: how they simulate, and how they test and word a gain."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from hbelief._util.numerals import number
from hbelief.normative.grid import RATES, GridLike
from hbelief.normative.peaks import Peak, peak
from hbelief.normative.sweeping import sweep
from hbelief.papers.lefebvre2022.claims import Above

CONFIRMATORY = ("alpha_conf", "alpha_disconf")
TEMPERATURES = [0.0, 0.1, 0.2, 0.3]
ON_ONE_SIDE = len(RATES) * (len(RATES) - 1) // 2


@dataclass(frozen=True)
class Simulations:
    runs: int
    seed: int
    workers: int | None
    scheduler: str | None

    def sweep(self, learner: str = "confirmatory", grid: GridLike | None = None, **about: Any) -> xr.Dataset:
        return sweep(learner, grid, **(vars(self) | about), max_hours=np.inf, progress=False)

    def reward(self, learner: str = "confirmatory", grid: GridLike | None = None, **about: Any) -> xr.DataArray:
        """By batch, averaged over the sets of probabilities."""
        return self.sweep(learner, grid, **about)["reward_by_batch"].mean("probabilities")


def best(by_batch: xr.DataArray, side: int | None = None) -> Peak:
    """The landscape's two rates are its first two dimensions."""
    first, second = map(str, by_batch.dims[:2])
    found = peak(by_batch, first, second, side)
    assert found, "the paper's grid has cells on each side of the diagonal, and on it"
    return found


class Lead(NamedTuple):
    """One cell's lead over another, when each was the best of some."""

    ahead: Peak
    behind: Peak

    @property
    def test(self) -> Above:
        # Picking the best rival can only work against the lead, so only the leader's search counts.
        return Above(self.ahead.by_batch - self.behind.by_batch, ON_ONE_SIDE)

    @property
    def share(self) -> float:
        return self.ahead.mean / self.behind.mean - 1


def lead_of_bias(by_batch: xr.DataArray, side: int = 1) -> Lead:
    """The best cell with that sign of bias, over the best unbiased one."""
    return Lead(best(by_batch, side), best(by_batch, 0))


def percent(share: float, digits: int = 1) -> str:
    return f"{'+' if round(100 * share, digits) > 0 else ''}{number(100 * share, digits)}%"


def percent_range(shares: list[float], digits: int = 1) -> str:
    return f"{percent(min(shares), digits)} to {percent(max(shares), digits)}"


def rates_of(cell: Peak) -> str:
    return f"{cell.first:.2f}/{cell.second:.2f}"


def noise_name(temperature: float) -> str:
    return f"temperature {temperature:g}" if temperature else "hardmax"

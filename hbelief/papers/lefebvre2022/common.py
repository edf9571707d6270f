"""What the sections share: how they simulate, and how they test and word a gain."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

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


def more_or_less(*shares: float, digits: int = 1) -> str:
    """Gains, or their range, in words that follow "earns"."""
    low, high = (round(100 * share, digits) for share in (min(shares), max(shares)))
    if low < 0 < high:
        return f"from {-low:.{digits}f}% less to {high:.{digits}f}% more"
    sizes = dict.fromkeys(f"{size:.{digits}f}%" for size in sorted([abs(low), abs(high)]))
    return f"{' to '.join(sizes)} {'less' if low < 0 else 'more'}"


def rates_of(cell: Peak) -> str:
    return f"{cell.first:.2f}/{cell.second:.2f}"


def noise_name(temperature: float) -> str:
    return f"temperature {temperature:g}" if temperature else "hardmax"

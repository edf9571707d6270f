"""Whether the chains can be trusted, by the standards of Vehtari et al. (2021)."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from hbelief._util.arrays import Floats

MAX_R_HAT = 1.01
MIN_ESS = 400
"""In the bulk, which means depend on, and in the tails, which intervals do."""
MAX_DIVERGENT_SHARE = 0.001
MAX_SUBJECT_R_HAT = 1.05
"""Looser, since the largest of thousands of R-hats is above 1.01 by chance."""
_TAILS = (0.05, 0.95)


@dataclass(frozen=True)
class Convergence:
    """R-hat and ESS are the worst among the group quantities. A learner with no parameters has no draws."""

    r_hat: float
    ess_bulk: float
    subject_r_hat: float
    divergences: int
    draws: int
    ess_tail: float | None = None
    """None where it was not measured."""

    @property
    def failures(self) -> list[str]:
        passed = {
            "r_hat": self.r_hat <= MAX_R_HAT,
            "ess_bulk": self.ess_bulk >= MIN_ESS,
            "ess_tail": self.ess_tail is None or self.ess_tail >= MIN_ESS,
            "subject_r_hat": self.subject_r_hat <= MAX_SUBJECT_R_HAT,
            "divergences": self.divergences <= MAX_DIVERGENT_SHARE * self.draws,
        }
        return [name for name, ok in passed.items() if self.draws and not ok]


def tail_ess(draws: Floats) -> float:
    """The least among (..., chain, draw) quantities, for their 5% and 95% quantiles."""
    return float(np.min(array_stats.ess(draws, method="tail", prob=_TAILS)))


def group_draws(tree: xr.DataTree) -> Floats:
    """(quantity, chain, draw)."""
    of_group = [draws for draws in tree.posterior.data_vars.values() if "subject" not in draws.dims]
    # The levels of a grouping factor may be many, and are judged through their spread and their subjects.
    kept = [draws.to_numpy() for draws in of_group if not str(draws.name).endswith("_group_z")]
    return np.moveaxis(np.dstack(kept), 2, 0)


def check_convergence(tree: xr.DataTree) -> Convergence:
    group = group_draws(tree)
    of_subjects = [draws.to_numpy() for name, draws in tree.posterior.data_vars.items() if name.endswith("_subject")]
    diverging = tree.sample_stats["diverging"].to_numpy()
    return Convergence(
        r_hat=float(np.max(array_stats.rhat(group))),
        ess_bulk=float(np.min(array_stats.ess(group))),
        subject_r_hat=float(np.max([array_stats.rhat(draws, 0, 1, method="split") for draws in of_subjects])),
        divergences=int(diverging.sum()),
        draws=diverging.size,
        ess_tail=tail_ess(group),
    )

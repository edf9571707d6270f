"""Whether the chains can be trusted, by the standards of Vehtari et al. (2021)."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief.inference.by_arviz import array_stats
from hbelief.inference.population import subject_quantity

MAX_R_HAT = 1.01
MIN_ESS = 400
"""In the bulk, which means depend on, and in the tails, which intervals do."""
MAX_DIVERGENT_SHARE = 0.001
MAX_SUBJECT_R_HAT = 1.05
"""Looser, since the largest of many R-hats is above 1.01 by chance."""
MAX_HIDDEN_R_HAT = 1.1
"""Above this for any number of the population, the chains are too far apart to trust where they agree."""
_TAILS = (0.05, 0.95)
_FREE = re.compile(r"(\w+_(mu|sigma|effect)|partial_correlation_\d+)( |$)")


@dataclass(frozen=True)
class Convergence:
    """R-hat and ESS are the worst among the population's reported quantities. With no parameters there are no draws.

    One subject's R-hat fails no fit: what it does to a population's quantity shows in that quantity's own.
    """

    r_hat: float
    ess_bulk: float
    subject_r_hat: float
    divergences: int
    draws: int
    ess_tail: float | None = None
    """None where it was not measured."""
    hidden_r_hat: float = math.nan
    """The worst among all the population's numbers, free variables included. It bears on every quantity."""

    @property
    def failures(self) -> list[str]:
        passed = {
            "r_hat": self.r_hat <= MAX_R_HAT,
            "ess_bulk": self.ess_bulk >= MIN_ESS,
            "ess_tail": self.ess_tail is None or self.ess_tail >= MIN_ESS,
            "hidden_r_hat": not self.hidden_r_hat > MAX_HIDDEN_R_HAT,
            "divergences": self.divergences <= MAX_DIVERGENT_SHARE * self.draws,
        }
        return [name for name, ok in passed.items() if self.draws and not ok]


def tail_ess(draws: Floats) -> float:
    """The least among (..., chain, draw) quantities, for their 5% and 95% quantiles."""
    return float(np.min(array_stats().ess(draws, method="tail", prob=_TAILS)))


def diagnose(draws: Floats) -> dict[str, float]:
    """Of one quantity's (chain, draw) values."""
    r_hat, ess_bulk = float(array_stats().rhat(draws)), float(array_stats().ess(draws))
    return {"r_hat": r_hat, "ess_bulk": ess_bulk, "ess_tail": tail_ess(draws)}


def diagnose_reported(tree: xr.DataTree) -> dict[str, dict[str, float]]:
    return {name: diagnose(draws) for name, draws in group_draws(tree).items() if not _FREE.match(name)}


def group_draws(tree: xr.DataTree) -> dict[str, Floats]:
    """(chain, draw) for each number that describes the population."""
    found: dict[str, Floats] = {}
    for name, draws in tree.posterior.data_vars.items():
        # The levels of a grouping factor may be many, and are judged through their spread.
        if "subject" not in draws.dims and not str(name).endswith("_group_z"):
            labels = draws[draws.dims[2]].to_numpy() if draws.ndim > 2 else [""]
            names = labels if name == "effect" else [f"{name} {label}".strip() for label in labels]
            found |= dict(zip(names, np.moveaxis(np.atleast_3d(draws.to_numpy()), 2, 0), strict=True))
    return found


def subjects_r_hat(tree: xr.DataTree) -> Floats:
    """Each one's worst."""
    of_subjects = [draws.to_numpy() for name, draws in tree.posterior.data_vars.items() if name.endswith("_subject")]
    return np.max([array_stats().rhat(draws, 0, 1, method="split") for draws in of_subjects], axis=0)


def check_convergence(tree: xr.DataTree, incidental: Collection[str] = ()) -> Convergence:
    """Parameters that are `incidental`, and effects on them, are held only to the free variables' looser limit."""
    every, diverging = group_draws(tree), tree.sample_stats["diverging"].to_numpy()
    reported = [name for name in every if not _FREE.match(name) and subject_quantity(name) not in incidental]
    group = np.array([every[name] for name in reported or every])
    return Convergence(
        r_hat=float(np.max(array_stats().rhat(group))),
        ess_bulk=float(np.min(array_stats().ess(group))),
        subject_r_hat=float(subjects_r_hat(tree).max()),
        divergences=int(diverging.sum()),
        draws=diverging.size,
        ess_tail=tail_ess(group),
        hidden_r_hat=float(np.max(array_stats().rhat(np.array(list(every.values()))))),
    )

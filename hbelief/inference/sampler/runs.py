"""How long chains run, and how much longer when they have not converged."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hbelief.inference.sampler.convergence import MIN_ESS, Convergence

_AIMED_ESS = 1200
"""R-hat strays above its limit by chance until there are about so many effective draws."""
_LEAST_GROWTH, _MOST_GROWTH = 2, 8
_CAREFUL, _MOST_CAREFUL = 0.95, 0.99
_THIN_FOR_MORE_TUNING = 4


@dataclass(frozen=True)
class Run:
    """Of `draws * thin` draws in each chain, every `thin`-th is kept."""

    chains: int
    tune: int
    draws: int
    target_accept: float
    thin: int = 1
    blockwise: bool = False
    """Whether hbelief's own chains make it, rather than NUTS."""

    @property
    def iterations(self) -> int:
        return self.chains * (self.tune + self.draws * self.thin)

    @property
    def most_thin(self) -> int:
        """On a hard posterior NUTS lengthens each iteration, where blockwise chains need more of them.

        Very few draws cannot pass the checks, however far apart they are.
        """
        return 64 if self.blockwise and self.chains * self.draws >= 2 * MIN_ESS else 8


class Attempt[T](NamedTuple):
    draws: T
    run: Run
    convergence: Convergence


def until_converged[T](
    sample: Callable[[Run], tuple[T, Convergence]], first: Run, most_thin: int | None = None
) -> Attempt[T]:
    """Each further attempt is as much longer as its effective draws fell short, and divergences shorten its steps."""
    run, most_thin = first, most_thin or first.most_thin
    while True:
        draws, found = sample(run)
        if not found.failures or run.thin >= most_thin:
            return Attempt(draws, run, found)
        shortfall = _AIMED_ESS / np.fmax(min(found.ess_bulk, found.ess_tail or math.inf), 1)
        thin = min(most_thin, math.ceil(run.thin * np.clip(shortfall, _LEAST_GROWTH, _MOST_GROWTH)))
        careful = (_CAREFUL if run.target_accept < _CAREFUL else _MOST_CAREFUL) if found.divergences else 0
        tune = first.tune * max(1, thin // _THIN_FOR_MORE_TUNING)
        run = replace(run, tune=tune, thin=thin, target_accept=max(run.target_accept, careful))

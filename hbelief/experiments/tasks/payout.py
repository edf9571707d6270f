"""What an option pays, where that is more than a win or a loss with some probability."""

import math
from itertools import accumulate
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, FiniteFloat, Tag, model_validator

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import in_prose
from hbelief._util.toml_files import Strict

type Probability = Annotated[float, Field(ge=0, le=1)]
type _Amounts = Annotated[tuple[FiniteFloat, ...], Field(min_length=1)]

_KINDS = ("sure", "values", "mean", "sequence")
_N_TYPICAL = 200
ROUNDED_CHANCES = 0.011
"""Three chances of 0.33 count as thirds."""


def optional() -> Any:
    """Left out of a task's definition unless it is used, since saved runs and weights are known by that."""
    return Field(None, exclude_if=lambda value: value is None)


class Payout(Strict):
    """One amount, several with their chances, a normal distribution whose mean may drift, or a fixed sequence."""

    sure: FiniteFloat | None = None
    values: _Amounts | None = None
    chances: tuple[Probability, ...] | None = None
    mean: FiniteFloat | None = None
    sd: Annotated[FiniteFloat, Field(gt=0)] | None = None
    decimals: Annotated[int, Field(ge=-12, le=12)] | None = None
    sequence: _Amounts | None = None
    drift: Annotated[FiniteFloat, Field(gt=0)] | None = optional()
    pull: Annotated[float, Field(gt=0, le=1)] | None = optional()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"an option needs exactly one of {in_prose(_KINDS, 'or')}")
        if (self.mean is None) != (self.sd is None) or (self.decimals is not None and self.mean is None):
            raise ValueError("mean needs sd, and sd and decimals need mean")
        if (self.drift is None) != (self.pull is None) or (self.drift and self.mean is None):
            raise ValueError("drift and pull need each other, and a mean")
        if self.chances is not None and len(self.chances) != len(self.values or [None] * (len(self.chances) + 1)):
            raise ValueError("chances needs values, and one chance for each of them")
        if self.chances and abs(sum(self.chances) - 1) > ROUNDED_CHANCES:
            raise ValueError(f"the chances add up to {sum(self.chances):g}, and not to 1")
        return self

    @property
    def amounts(self) -> tuple[float, ...]:
        """All that it can pay. A normal distribution has no such list."""
        return self.values or self.sequence or (() if self.sure is None else (self.sure,))

    @property
    def _shares(self) -> Floats:
        weights = np.array(self.chances or [1.0] * len(self.amounts))
        return weights / weights.sum()

    @property
    def _decimals(self) -> int:
        """By default, those that write `sd` with two digits."""
        return 1 - math.floor(math.log10(self.sd or 1)) if self.decimals is None else self.decimals

    @property
    def expected(self) -> float:
        """NaN for a sequence, whose mean need not describe any part of it."""
        if self.sequence:
            return math.nan
        return float(self._shares @ self.amounts) if self.mean is None else self.mean

    @property
    def _reach(self) -> float:
        """The standard deviation of a drifting mean, in the long run."""
        return self.drift / math.sqrt(1 - (1 - self.pull) ** 2) if self.drift and self.pull else 0.0

    def wandering(self, n_trials: int, rng: np.random.Generator) -> Floats:
        """How far its mean is from `mean` on each trial. It starts as though it had been drifting for long."""
        if not (self.drift and (pull := self.pull)):
            return np.zeros(n_trials)
        steps = rng.normal(0, [self._reach, *[self.drift] * (n_trials - 1)])
        return np.array(list(accumulate(steps, lambda before, step: (1 - pull) * before + step)))

    def paid(self, luck: Floats, turn: Integers, wandered: Floats | None = None) -> Floats:
        """From uniform numbers, from how many outcomes of this option have gone before, and from any known drift."""
        if self.sequence:
            return np.take(self.sequence, turn, mode="clip")
        if self.mean is not None and self.sd:
            # `hbelief check` reads task names, and must start without SciPy.
            from scipy.special import ndtri

            mean, sd = (
                (self.mean, math.hypot(self.sd, self._reach)) if wandered is None else (self.mean + wandered, self.sd)
            )
            return np.round(mean + sd * ndtri(luck.clip(1e-300)), self._decimals) + 0.0
        return np.take(self.amounts, np.searchsorted(np.cumsum(self._shares), luck, side="right"), mode="clip")

    @property
    def typical(self) -> Floats:
        """Outcomes that are spread evenly over its distribution. However rare its extremes, they are among them."""
        luck = (np.arange(_N_TYPICAL) + 0.5) / _N_TYPICAL
        outcomes = np.sort(self.paid(luck, (luck * len(self.amounts)).astype(np.int64)))
        if self.amounts:
            possible = np.compress(self._shares > 0, self.amounts)
            outcomes[[0, -1]] = possible.min(), possible.max()
        return outcomes

    def typical_less(self, loss: "Payout") -> Floats:
        """The same, where an independent loss is taken from each."""
        net = np.sort(np.subtract.outer(self.typical, loss.typical), axis=None)
        return np.concatenate([net[:1], net[3 * _N_TYPICAL // 2 : -_N_TYPICAL : _N_TYPICAL], net[-1:]])


def _kind_of(option: object) -> str:
    return "payout" if isinstance(option, dict | Payout) else "probability"


type Option = Annotated[
    Annotated[Probability, Tag("probability")] | Annotated[Payout, Tag("payout")], Discriminator(_kind_of)
]

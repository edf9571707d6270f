"""Simulated people with a trait, who play twice. Nothing here comes from hbelief.

Rates follow beta distributions and `beta` a gamma, which are not the model's. Normal scores tie them together.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from tests.support.subjects import simulate


class People(NamedTuple):
    """Pairs are for the rate and `beta`, and correlations are those of the normal scores."""

    with_trait: tuple[float, float] = (0, 0)
    steadiness: tuple[float, float] = (1, 1)
    """Between the two occasions."""
    second_means: tuple[float, float] = (0.3, 6)
    """On the first they are 0.3 and 6."""
    bad_rate: float | None = None
    """The mean rate for bad news, if that is another than for good. It is as steady, and unrelated to the trait."""

    def drawn(self, n, rng):
        """The trait, and each occasion's values by name."""
        trait, occasions = rng.normal(size=n), [{}, {}]
        described = {
            "alpha": (self.with_trait[0], self.steadiness[0], (0.3, self.second_means[0])),
            "beta": (self.with_trait[1], self.steadiness[1], (6, self.second_means[1])),
            "bad": (0, self.steadiness[0], (self.bad_rate,) * 2),
        }
        for name, (with_trait, steadiness, means) in list(described.items())[: 3 if self.bad_rate else 2]:
            first = with_trait * trait + np.sqrt(1 - with_trait**2) * rng.normal(size=n)
            second = steadiness * first + np.sqrt(1 - steadiness**2) * rng.normal(size=n)
            for values, scores, mean in zip(occasions, (first, second), means, strict=True):
                spread = stats.gamma(5, scale=mean / 5) if name == "beta" else stats.beta(6 * mean, 6 * (1 - mean))
                values[name] = np.interp(scores, _SCORES, spread.ppf(stats.norm.cdf(_SCORES)))
        for values in occasions if self.bad_rate else ():
            values["asymmetry"] = values["alpha"] - values["bad"]
        return trait, occasions

    def truth(self, name):
        """Of the population, on the natural scale."""
        trait, (first, second) = self.drawn(400_000, np.random.default_rng(0))
        return {
            "correlation": np.corrcoef(trait, first[name])[0, 1],
            "reliability": np.corrcoef(first[name], second[name])[0, 1],
            "change": (second[name] - first[name]).mean(),
        }

    def play(self, n, seed, sessions=(1, 2), kind="plain"):
        """A block of `partial` for each of `sessions`. Gives the log, and each occasion's true values."""
        (trait, occasions), blocks = self.drawn(n, np.random.default_rng([seed, 0])), []
        for block, session in enumerate(sessions, 1):
            values = occasions[session - 1]
            own = values["alpha"], values.get("bad", values["alpha"]), values["beta"]
            table = simulate("partial", [kind] * n, [seed, block], own=own)[0]
            blocks.append(table.assign(block=block, session=session, anxiety=40 + 10 * trait[table["subject"]]))
        # The task pays 0.5, and hbelief reports beta for each unit of reward.
        table = pd.concat(blocks, ignore_index=True)
        return table.assign(reward=2 * table["reward"]), occasions


_SCORES = np.linspace(-5.5, 5.5, 441)

"""What the accounts of a search say together: each quantity's average over them, and one of four answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from hbelief._util.arrays import Floats
from hbelief.inference.intervals import INTERVAL
from hbelief.inference.population import subject_quantity
from hbelief.verdict.findings import Estimate

type Answer = Literal["asymmetry", "none", "explained", "cannot tell"]

NEGLIGIBLE = 0.05
"""A difference of two rates that is no larger is none to speak of."""
MOST_CHANCE_OF_NO_ASYMMETRY, MOST_CHANCE_OF_NO_EFFECT = 0.025, 0.1
"""From this support for the accounts without it, a quantity's interval holds 0."""
MOST_DOUBT = 0.1
"""The chance of a larger one that "better explained" may leave."""
_OVERWHELMING = 0.999
_LEAST_EVIDENCE = 1.0
_CLOSE = 2.0
"""In log-probability, between two accounts that the log cannot tell apart."""


class Average(NamedTuple):
    """A contrast or an effect, averaged over the accounts that the search tried.

    Attributes
    ----------
    estimate : Estimate
        Over all accounts. Its interval holds that of `if_present`, so that no preference for simplicity narrows it.
    if_present : Estimate
        Over the accounts that have the quantity.
    chance_of_none : float
        The support of the accounts in which it is 0.
    chance_of_sizeable : float
        The probability that it is more than negligible.

    Examples
    --------
    >>> average = hb.load("hbelief-demo").verdict.claims["asymmetry"].average
    >>> round(average.if_present.mean, 2), round(average.chance_of_none, 2)
    (0.21, 0.01)
    """

    estimate: Estimate
    if_present: Estimate
    chance_of_none: float
    chance_of_sizeable: float


@dataclass(frozen=True, eq=False)
class Search:
    accounts: pd.DataFrame
    """A row for each that was tried, the most probable first."""
    draws: pd.DataFrame
    """For each account's contrasts and effects, draws from its approximate posterior."""
    n_subjects: int
    sampled: Mapping[tuple[str, str], Floats] = field(default_factory=dict)
    """By learner and quantity, draws from the full posterior, which take their place."""

    @cached_property
    def _contrasts(self) -> set[str]:
        return {quantity for quantity in self.draws["quantity"] if ":" not in quantity}

    def needs_asymmetry(self, quantity: str) -> bool:
        """Whether it is a contrast or an effect on one, and so 0 in every account with equal rates."""
        return subject_quantity(quantity) in self._contrasts

    def having(self, quantity: str) -> pd.DataFrame:
        """The accounts that have a quantity, with its draws."""
        found = self.accounts.merge(self.draws[self.draws["quantity"] == quantity], on="learner")
        draws = zip(found["learner"], found["draws"], strict=True)
        chosen = [self.sampled.get((name, quantity), own).astype(np.float64) for name, own in draws]
        found["draws"] = pd.Series(chosen, dtype=object)
        return found

    def estimates(self, quantity: str) -> pd.DataFrame:
        """The same, with each one's mean and 95% interval in the place of its draws."""
        found = self.having(quantity)
        rows = [(draws.mean(), *np.quantile(draws, INTERVAL)) for draws in found.pop("draws")]
        return found.join(pd.DataFrame(rows, columns=["mean", "lower", "upper"], dtype=float))

    def average(self, quantity: str) -> Average:
        having = self.having(quantity)
        symmetric = self.accounts[~self.accounts["has_asymmetry"] & self.needs_asymmetry(quantity)]
        without = [-np.inf, *symmetric["log_odds"]]
        if is_effect := ":" in quantity:
            # Each account also stands without the effect, at the odds that BIC gives (Wagenmakers 2007).
            z = having["draws"].map(lambda draws: draws.mean() / max(draws.std(), 1e-300))
            without += list(having["log_odds"] + (np.log(self.n_subjects) - z**2) / 2)
        none = float(softmax([logsumexp(without), logsumexp(having["log_odds"])])[0])
        sizes = having["draws"].map(len).to_numpy()
        values, weights = np.concatenate(list(having["draws"])), np.repeat(softmax(having["log_odds"]) / sizes, sizes)
        lower, upper = np.quantile(values, INTERVAL, weights=weights, method="inverted_cdf")
        if_present = Estimate(float(weights @ values), float(lower), float(upper), True)
        if none >= (MOST_CHANCE_OF_NO_EFFECT if is_effect else MOST_CHANCE_OF_NO_ASYMMETRY):
            lower, upper = min(lower, 0), max(upper, 0)
        estimate = Estimate((1 - none) * if_present.mean, float(lower), float(upper), True)
        return Average(estimate, if_present, none, (1 - none) * float(weights @ (abs(values) > NEGLIGIBLE)))

    def answer(self, contrast: str) -> Answer:
        (estimate, if_present, none, sizeable), plain = self.average(contrast), self.plain(contrast)
        if is_sizeable(estimate):
            return "asymmetry"
        # A simpler account may win narrowly although every account with an asymmetry shows one.
        is_contested = is_sizeable(if_present) and none < _OVERWHELMING
        is_explained = sizeable < MOST_DOUBT and none > 0.5 and not is_contested and self.explanations(symmetric=True)
        if is_negligible(estimate):
            return "explained" if is_explained and is_sizeable(plain) else "none"
        return "explained" if is_explained else "cannot tell"

    def plain(self, quantity: str) -> Estimate:
        """Under the most probable learner with no add-on. It has no value if none of those has the quantity."""
        found = self.estimates(quantity).query("learner == base")
        mean, lower, upper = found[["mean", "lower", "upper"]].iloc[0] if len(found) else [np.nan] * 3
        return Estimate(mean, lower, upper, bool(len(found)))

    def _among(self, symmetric: bool) -> pd.DataFrame:
        return self.accounts[~self.accounts["has_asymmetry"]] if symmetric else self.accounts

    def explanations(self, symmetric: bool = False) -> list[str]:
        """Those of the best account, or the best with no asymmetry. The one that it needs most comes first."""
        accounts = self._among(symmetric)

        def best_without(name: str) -> float:
            return max(accounts["log_odds"][[name not in own for own in accounts["explanations"]]], default=-np.inf)

        named: list[str] = next(iter(accounts["explanations"]), [])
        evidence = dict(
            zip(map(frozenset, accounts["explanations"][::-1]), accounts["log_evidence"][::-1], strict=True)
        )
        # One that was likely beforehand can be in the best account without having shown in the choices.
        gains = {name: evidence[frozenset(named)] - evidence.get(frozenset(named) - {name}, -np.inf) for name in named}
        return sorted((name for name in named if gains[name] > _LEAST_EVIDENCE), key=best_without)

    def lookalikes(self, symmetric: bool = False) -> dict[str, str]:
        """For some of those explanations, another that does about as well in its place."""
        accounts, named = self._among(symmetric), self.explanations(symmetric)
        close = accounts[accounts["log_odds"] > accounts["log_odds"].max() - _CLOSE]
        found: dict[str, str] = {}
        for own in map(set, close["explanations"]):
            if len(dropped := set(named) - own) == 1 and len(added := own - set(close["explanations"].iloc[0])) == 1:
                found.setdefault(dropped.pop(), added.pop())
        return found

    def confusions(self, quantity: str) -> list[str]:
        """What leaves a quantity in doubt: what the symmetric accounts have, and then what moves its estimate most."""
        found = self.estimates(quantity)
        weights, means = softmax(found["log_odds"]), found["mean"].to_numpy()
        spread = self.average(quantity).if_present
        moved = {}
        for name in dict.fromkeys(name for own in found["explanations"] for name in own):
            has = np.array([name in own for own in found["explanations"]])
            if INTERVAL[0] < (share := weights @ has) < INTERVAL[1]:
                moved[name] = abs(weights @ (means * has) / share - weights @ (means * ~has) / (1 - share))
        # A quarter of an interval is about one standard deviation.
        moving = [
            name
            for name in sorted(moved, key=lambda name: -moved[name])
            if moved[name] > (spread.upper - spread.lower) / 4
        ]
        symmetric = self._among(symmetric=True)["support"].sum() * self.needs_asymmetry(quantity)
        rivals = self.explanations(symmetric=True) if symmetric >= MOST_CHANCE_OF_NO_ASYMMETRY else []
        # What both kinds of account have is not what parts them.
        rivals.sort(key=lambda name: name in found.at[0, "explanations"])
        # Among accounts that have next to no support, what moves the estimate is beside the point.
        return list(dict.fromkeys([*rivals, *moving * int(symmetric < 1 - MOST_DOUBT)]))


def is_sizeable(estimate: Estimate) -> bool:
    return bool(estimate.sign) and abs(estimate.mean) > NEGLIGIBLE


def claimable_sign(quantity: str, estimate: Estimate) -> int:
    """Of an estimate over all accounts. An effect may be of any size, but a contrast must be more than negligible."""
    return estimate.sign if ":" in quantity or is_sizeable(estimate) else 0


def is_negligible(estimate: Estimate) -> bool:
    return max(-estimate.lower, estimate.upper) <= NEGLIGIBLE

"""Choice rules: how a choice follows from a learner's states. Each serves every engine, for fitting and for playing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.symbols import across, number, scalar
from hbelief.learners.trial import Trial


class Noise(NamedTuple):
    """The randomness of one choice."""

    gumbel: Tensor
    """A standard Gumbel draw for this option."""
    uniform: Tensor
    """One draw from 0 to 1 for all options."""
    at_random: Tensor
    """Whether this is the option that was drawn evenly from those on offer. Use it instead of `gumbel`, not with it."""

    def uniforms_of_option(self) -> list[Tensor]:
        """Three draws from 0 to 1 in the place of `gumbel`, each from 17 of its bits."""
        whole = pt.exp(-pt.exp(-self.gumbel))
        return [whole, *(whole * 2.0**bits - pt.floor(whole * 2.0**bits) for bits in (17, 34))]

    def below(self, share: Tensor) -> Self:
        """With a fresh `uniform`, given that it fell below `share`."""
        return self._replace(uniform=self.uniform / share)

    def above(self, share: Tensor) -> Self:
        """With a fresh `uniform`, given that it did not fall below `share`."""
        return self._replace(uniform=(self.uniform - share) / (1 - share))


NOISE = Noise(scalar("gumbel", per_option=True), scalar("uniform"), scalar("at_random", per_option=True, flag=True))


class Rule(ABC):
    """A choice rule, written for one option. A rule of your own needs only `probability`."""

    most_options: ClassVar[int | None] = None
    """How many may be on offer at once."""

    @abstractmethod
    def probability(self, trial: Trial) -> Tensor:
        """Of choosing this option, if it is on offer."""

    def log_density(self, trial: Trial) -> Tensor:
        """Of the response that was made."""
        return pt.log(across("pick", self.probability(trial), trial.chosen))

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        """Whether this option is chosen."""
        return across("largest", pt.log(self.probability(trial)), trial.offered, noise.gumbel)

    def shifted(self, bonus: Tensor) -> Self:
        """With this added to the option's logit, as add-ons such as `+trace` need."""
        raise ValueError(f"the rule {type(self).__name__} has no method `shifted`, which this add-on needs.")

    def preference(self, trial: Trial) -> Tensor:
        """This option's logit, or what serves as one, which `+ddm` and `+race` turn into a drift."""
        return pt.log(self.probability(trial) + 1e-12)

    @property
    def parts(self) -> list["Rule"]:
        """This rule and those within it."""
        return [self, *(part for inner in vars(self).values() if isinstance(inner, Rule) for part in inner.parts)]


@dataclass(frozen=True, eq=False)
class Softmax(Rule):
    """Probabilities in proportion to exp(logit)."""

    logit: Tensor

    def probability(self, trial: Trial) -> Tensor:
        weight = across("weights", self.logit, trial.offered)
        return weight / across("sum", weight, True)

    def log_density(self, trial: Trial) -> Tensor:
        below_top = across("pick", self.logit, trial.chosen) - across("top", self.logit, trial.offered)
        return below_top - pt.log(across("sum", across("weights", self.logit, trial.offered), True))

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        return across("largest", self.logit, trial.offered, noise.gumbel)

    def shifted(self, bonus: Tensor) -> Self:
        return replace(self, logit=self.logit + bonus)

    def preference(self, trial: Trial) -> Tensor:
        return self.logit


@dataclass(frozen=True, eq=False)
class Probit(Rule):
    """Of two options, this one with probability Φ(its strength minus the other's)."""

    strength: Tensor
    most_options = 2

    def _erfc_argument(self, own: Tensor, trial: Trial) -> Tensor:
        return (trial.sum(self.strength) - 2 * own) * 0.5**0.5

    def probability(self, trial: Trial) -> Tensor:
        of_two = pt.erfc(self._erfc_argument(number(self.strength), trial)) / 2
        return pt.switch(trial.sum(1.0) > 1, of_two, 1.0)

    def log_density(self, trial: Trial) -> Tensor:
        x = self._erfc_argument(across("pick", self.strength, trial.chosen), trial)
        # Far in the tail erfc underflows, and its scaled form does not.
        tail = pt.switch(x > 0, x, 0.0)
        return pt.log(pt.switch(x > 0, pt.erfcx(tail), pt.erfc(x)) / 2) - tail * tail

    def shifted(self, bonus: Tensor) -> Self:
        return replace(self, strength=self.strength + bonus)

    def preference(self, trial: Trial) -> Tensor:
        return self.strength


@dataclass(frozen=True, eq=False)
class AtRandom(Rule):
    """Every option on offer is equally likely."""

    def probability(self, trial: Trial) -> Tensor:
        return 1 / trial.sum(1.0)

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        return noise.at_random

    def shifted(self, bonus: Tensor) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class InProportion(Rule):
    """Probabilities in proportion to positive weights. It is a heuristic, which no bonus moves."""

    weight: Tensor

    def probability(self, trial: Trial) -> Tensor:
        return self.weight / trial.sum(self.weight)

    def shifted(self, bonus: Tensor) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Mixture(Rule):
    """`first` on a share `weight` of the trials, and `second` on the others. It mixes probabilities, not logits."""

    weight: Tensor
    first: Rule
    second: Rule

    def probability(self, trial: Trial) -> Tensor:
        return self.weight * self.first.probability(trial) + (1 - self.weight) * self.second.probability(trial)

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        by_first = noise.uniform < self.weight
        first, second = (
            self.first.draw(trial, noise.below(self.weight)),
            self.second.draw(trial, noise.above(self.weight)),
        )
        return (by_first & first) | (~by_first & second)

    def shifted(self, bonus: Tensor) -> "Mixture":
        return Mixture(self.weight, self.first.shifted(bonus), self.second.shifted(bonus))


class Lapse(Mixture):
    """A choice at random on a share `rate` of the trials, and by `rule` on the others."""

    def __init__(self, rule: Rule, rate: Tensor) -> None:
        super().__init__(number(rate), AtRandom(), rule)

    def shifted(self, bonus: Tensor) -> "Lapse":
        return Lapse(self.second.shifted(bonus), self.weight)

    def preference(self, trial: Trial) -> Tensor:
        return self.second.preference(trial)


HARDMAX = 2.0**200
"""A power of 2 keeps differences of values exact, and one this large leaves only ties to the noise."""


@dataclass(frozen=True, eq=False)
class EpsilonGreedy(Rule):
    """A choice at random on a share `epsilon` of the trials, and the highest `value` on the others.

    It plays exactly so. That has no useful gradient, so it is fitted as a lapse over a softmax of `steepness * value`.
    """

    value: Tensor
    epsilon: Tensor
    steepness: float = 50.0

    def probability(self, trial: Trial) -> Tensor:
        return Lapse(Softmax(self.steepness * self.value), self.epsilon).probability(trial)

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        return Lapse(Softmax(HARDMAX * number(self.value)), self.epsilon).draw(trial, noise)

    def shifted(self, bonus: Tensor) -> Self:
        return replace(self, value=self.value + bonus / self.steepness)

    def preference(self, trial: Trial) -> Tensor:
        return self.value

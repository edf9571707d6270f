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
    """A choice rule, written for one option. A rule of your own needs only `probability`.

    Attributes
    ----------
    most_options : int or None
        How many options may be on offer at once.

    Examples
    --------
    >>> class Matching(hb.Rule):
    ...     def __init__(self, strength):
    ...         self.strength = strength
    ...     def probability(self, trial):
    ...         return self.strength / trial.sum(self.strength)
    >>> def choice(state, trial, parameters):
    ...     return Matching(state["value"] + 0.01)
    >>> learner = hb.Learner("matching", [hb.Parameter("alpha", "unit")], hb.get_learner("rw").learn, choice=choice)
    >>> list(hb.fit("hbelief-demo/choices.csv", ["rw", learner], method="map").comparison["learner"])
    ['rw', 'matching']
    """

    most_options: ClassVar[int | None] = None

    @abstractmethod
    def probability(self, trial: Trial) -> Tensor:
        """The probability of choosing this option, if it is on offer.

        Parameters
        ----------
        trial : Trial
            As this option experiences it.

        Returns
        -------
        tensor
            Over the options on offer, it must add up to 1.

        Examples
        --------
        >>> class Matching(hb.Rule):
        ...     def __init__(self, strength):
        ...         self.strength = strength
        ...     def probability(self, trial):
        ...         return self.strength / trial.sum(self.strength)
        >>> def choice(state, trial, parameters):
        ...     return Matching(state["value"] + 0.01)
        >>> learner = hb.Learner("matching", [hb.Parameter("alpha", "unit")], hb.get_learner("rw").learn, choice=choice)
        """

    def log_density(self, trial: Trial) -> Tensor:
        """The log-probability of the response that was made. Replace it where you know a more precise form.

        Parameters
        ----------
        trial : Trial
            As this option experiences it.

        Returns
        -------
        tensor
            By default, the logarithm of the chosen option's `probability`.

        Examples
        --------
        >>> import pytensor.tensor as pt
        >>> class Matching(hb.Rule):
        ...     def __init__(self, strength):
        ...         self.strength = strength
        ...     def probability(self, trial):
        ...         return self.strength / trial.sum(self.strength)
        ...     def log_density(self, trial):
        ...         return pt.log(trial.of_chosen(self.strength)) - pt.log(trial.sum(self.strength))
        >>> def choice(state, trial, parameters):
        ...     return Matching(state["value"] + 0.01)
        >>> learner = hb.Learner("matching", [hb.Parameter("alpha", "unit")], hb.get_learner("rw").learn, choice=choice)
        """
        return pt.log(across("pick", self.probability(trial), trial.chosen))

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        """Whether this option is chosen, in a simulation.

        Parameters
        ----------
        trial : Trial
            As this option experiences it.
        noise : Noise
            `noise.gumbel` is a standard Gumbel draw for this option, and `noise.uniform` is one draw from 0 to 1 for
            all options.

        Returns
        -------
        tensor
            A flag that holds of exactly one option on offer. By default it follows `probability`.

        Examples
        --------
        >>> import pytensor.tensor as pt
        >>> class Matching(hb.Rule):
        ...     def __init__(self, strength):
        ...         self.strength = strength
        ...     def probability(self, trial):
        ...         return self.strength / trial.sum(self.strength)
        ...     def draw(self, trial, noise):
        ...         return hb.Softmax(pt.log(self.strength)).draw(trial, noise)
        >>> def choice(state, trial, parameters):
        ...     return Matching(state["value"] + 0.01)
        >>> learner = hb.Learner("matching", [hb.Parameter("alpha", "unit")], hb.get_learner("rw").learn, choice=choice)
        """
        return across("largest", pt.log(self.probability(trial)), trial.offered, noise.gumbel)

    def shifted(self, bonus: Tensor) -> Self:
        """This rule with a bonus added to the option's logit. Add-ons such as `+trace` need it.

        Parameters
        ----------
        bonus : tensor
            This option's.

        Returns
        -------
        Rule
            A new rule. The default is to refuse.

        Examples
        --------
        >>> import pytensor.tensor as pt
        >>> class Matching(hb.Rule):
        ...     def __init__(self, strength):
        ...         self.strength = strength
        ...     def probability(self, trial):
        ...         return self.strength / trial.sum(self.strength)
        ...     def shifted(self, bonus):
        ...         return Matching(self.strength * pt.exp(bonus))
        >>> def choice(state, trial, parameters):
        ...     return Matching(state["value"] + 0.01)
        >>> learner = hb.Learner("matching", [hb.Parameter("alpha", "unit")], hb.get_learner("rw").learn, choice=choice)
        >>> hb.get_learner(learner, "trace").parameter_names
        ['alpha', 'trace_rate', 'trace_weight']
        """
        raise ValueError(f"the rule {type(self).__name__} has no method `shifted`, which this add-on needs.")

    def preference(self, trial: Trial) -> Tensor:
        """This option's logit, or what serves as one, which `+ddm` and `+race` turn into a drift.

        Parameters
        ----------
        trial : Trial
            As this option experiences it.

        Returns
        -------
        tensor
            By default, the logarithm of its `probability`.

        Examples
        --------
        >>> class Matching(hb.Rule):
        ...     def __init__(self, strength):
        ...         self.strength = strength
        ...     def probability(self, trial):
        ...         return self.strength / trial.sum(self.strength)
        ...     def preference(self, trial):
        ...         return self.strength
        >>> def choice(state, trial, parameters):
        ...     return Matching(state["value"] + 0.01)
        >>> learner = hb.Learner("matching", [hb.Parameter("alpha", "unit")], hb.get_learner("rw").learn, choice=choice)
        >>> timed = hb.get_learner(learner, "ddm")
        """
        return pt.log(self.probability(trial) + 1e-12)

    @property
    def parts(self) -> list["Rule"]:
        """This rule and those within it."""
        return [self, *(part for inner in vars(self).values() if isinstance(inner, Rule) for part in inner.parts)]


@dataclass(frozen=True, eq=False)
class Softmax(Rule):
    """Choose with probabilities in proportion to exp(logit).

    Parameters
    ----------
    logit : tensor
        This option's.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     return hb.Softmax(parameters["beta"] * state["value"] + parameters["bias"] * trial.first)
    >>> rw = hb.get_learner("rw")
    >>> parameters = [*rw.parameters, hb.Parameter("bias", "real")]
    >>> learner = hb.Learner("softmax", parameters, rw.learn, choice=choice)
    """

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
    """Of two options, choose this one with probability Φ(its strength minus the other's).

    Parameters
    ----------
    strength : tensor
        This option's. Φ is the standard normal distribution function.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     return hb.Probit(parameters["beta"] * state["value"])
    >>> rw = hb.get_learner("rw")
    >>> learner = hb.Learner("probit", rw.parameters, rw.learn, choice=choice)
    """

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
    """Choose by one rule on a share of the trials, and by another on the rest. It mixes probabilities, not logits.

    Parameters
    ----------
    weight : tensor
        The share of the trials on which `first` chooses.
    first, second : Rule
        The two rules.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     learned, habit = hb.Softmax(parameters["beta"] * state["value"]), hb.Softmax(5.0 * trial.first)
    ...     return hb.Mixture(parameters["weight"], learned, habit)
    >>> rw = hb.get_learner("rw")
    >>> parameters = [*rw.parameters, hb.Parameter("weight", "unit")]
    >>> learner = hb.Learner("mixture", parameters, rw.learn, choice=choice)
    """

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
    """Choose at random on a share of the trials, and by another rule on the rest.

    Parameters
    ----------
    rule : Rule
        How to choose when there is no lapse.
    rate : tensor
        The share of the trials that are lapses.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     return hb.Lapse(hb.Probit(parameters["beta"] * state["value"]), parameters["lapse"])
    >>> rw = hb.get_learner("rw")
    >>> parameters = [*rw.parameters, hb.Parameter("lapse", "unit")]
    >>> learner = hb.Learner("lapse", parameters, rw.learn, choice=choice)
    """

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
    """Choose at random on a share of the trials, and take the highest value on the rest.

    It plays exactly so. That has no useful gradient, so it is fitted as a lapse over a steep softmax.

    Parameters
    ----------
    value : tensor
        This option's.
    epsilon : tensor
        The share of the trials on which it chooses at random.
    steepness : float, default 50
        In a fit, the softmax's logit is this times `value`.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     return hb.EpsilonGreedy(state["value"], parameters["epsilon"])
    >>> rw = hb.get_learner("rw")
    >>> parameters = [hb.Parameter("alpha", "unit"), hb.Parameter("epsilon", "unit")]
    >>> learner = hb.Learner("epsilongreedy", parameters, rw.learn, choice=choice)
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

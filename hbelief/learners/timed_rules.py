"""Choice rules that score a response's time too, in seconds. Noise has unit variance, as in Stan and hBayesDM."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.rules import AtRandom, Mixture, Noise, Rule
from hbelief.learners.symbols import ELAPSED, across, number, over_time, roots_of
from hbelief.learners.trial import Trial

type Whose = Callable[[Tensor], Tensor]
"""From each option's number to that of the option in question."""

_INSTANT, _NEVER = 1e-4, 1e30
GUESSING_SCALE = 2.0
_SERIES_MEET = 0.4
"""In time over the squared boundary. On either side, the terms left out come to less than 1e-10."""


def _chosen(trial: Trial) -> Whose:
    return lambda value: across("pick", value, trial.chosen)


class TimedRule(Rule):
    """A rule for a choice and its time together, written for one option. One of your own needs only `density`.

    The choice's probability and simulated times follow from that by quadrature, over 0.1 ms to 1,000 s.

    Attributes
    ----------
    non_decision : float or tensor
        What a response takes beyond the decision, in seconds. It is the same for all options.

    Examples
    --------
    Each option fires after an exponential time, and the first to do so is chosen.

    >>> import pytensor.tensor as pt
    >>> class FirstToFire(hb.TimedRule):
    ...     def __init__(self, rate):
    ...         self.rate, self.non_decision = rate, 0.2
    ...     def density(self, trial, time):
    ...         return self.rate * pt.exp(-trial.sum(self.rate) * time)
    >>> def choice(state, trial, parameters):
    ...     return FirstToFire(pt.exp(parameters["beta"] * state["value"]))
    >>> rw = hb.get_learner("rw")
    >>> learner = hb.Learner("firing", rw.parameters, rw.learn, choice=choice)
    """

    non_decision: Tensor = 0.0

    @abstractmethod
    def density(self, trial: Trial, time: Tensor) -> Tensor:
        """The density of deciding for this option after some time.

        Parameters
        ----------
        trial : Trial
            As this option experiences it.
        time : tensor
            The decision's length in seconds, without `non_decision`.

        Returns
        -------
        tensor
            Over all times and options on offer, it must add up to 1.

        Examples
        --------
        >>> import pytensor.tensor as pt
        >>> class FirstToFire(hb.TimedRule):
        ...     def __init__(self, rate):
        ...         self.rate, self.non_decision = rate, 0.2
        ...     def density(self, trial, time):
        ...         return self.rate * pt.exp(-trial.sum(self.rate) * time)
        >>> def choice(state, trial, parameters):
        ...     return FirstToFire(pt.exp(parameters["beta"] * state["value"]))
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("firing", rw.parameters, rw.learn, choice=choice)
        """

    def density_of_chosen(self, trial: Trial, time: Tensor) -> Tensor:
        return _chosen(trial)(self.density(trial, time))

    def density_of_response(self, trial: Trial, rt: Tensor) -> Tensor:
        """Of the choice that was made, at its response time."""
        time = rt - self.non_decision
        return pt.switch(time > _INSTANT, self.density_of_chosen(trial, pt.switch(time > _INSTANT, time, 1.0)), 0.0)

    def log_density_of_response(self, trial: Trial, rt: Tensor) -> Tensor:
        return pt.log(self.density_of_response(trial, rt))

    def mass(self, trial: Trial) -> Tensor:
        """This option's density, over all times."""
        return over_time("integral", self.density(trial, ELAPSED))

    def probability(self, trial: Trial) -> Tensor:
        mass = self.mass(trial) + 1e-300
        return mass / trial.sum(mass)

    def draw_time(self, trial: Trial, noise: Noise) -> Tensor:
        """A response time for the choice that `draw` made. Replace it where you know a quicker way than quadrature.

        Parameters
        ----------
        trial : Trial
            Its `chosen` is the choice that was drawn.
        noise : Noise
            The same that `draw` was given.

        Returns
        -------
        tensor
            In seconds, with `non_decision`.

        Examples
        --------
        >>> import pytensor.tensor as pt
        >>> class FirstToFire(hb.TimedRule):
        ...     def __init__(self, rate):
        ...         self.rate, self.non_decision = rate, 0.2
        ...     def density(self, trial, time):
        ...         return self.rate * pt.exp(-trial.sum(self.rate) * time)
        ...     def draw_time(self, trial, noise):
        ...         return self.non_decision - pt.log(noise.uniform) / trial.sum(self.rate)
        >>> def choice(state, trial, parameters):
        ...     return FirstToFire(pt.exp(parameters["beta"] * state["value"]))
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("firing", rw.parameters, rw.learn, choice=choice)
        """
        return self.non_decision + over_time("quantile", self.density_of_chosen(trial, ELAPSED), noise.uniform)

    def latents(self, trial: Trial) -> dict[str, Tensor]:
        """The rule's own quantities, for the table of trials.

        Parameters
        ----------
        trial : Trial
            As this option experiences it.

        Returns
        -------
        dict of tensor
            This option's, by name. The default is none.

        Examples
        --------
        >>> import pytensor.tensor as pt
        >>> class FirstToFire(hb.TimedRule):
        ...     def __init__(self, rate):
        ...         self.rate, self.non_decision = rate, 0.2
        ...     def density(self, trial, time):
        ...         return self.rate * pt.exp(-trial.sum(self.rate) * time)
        ...     def latents(self, trial):
        ...         return {"rate": self.rate}
        >>> def choice(state, trial, parameters):
        ...     return FirstToFire(pt.exp(parameters["beta"] * state["value"]))
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("firing", rw.parameters, rw.learn, choice=choice)
        """
        return {}


@dataclass(frozen=True, eq=False)
class _Accumulation(TimedRule):
    """Its density is a factor times an exponential, whose logarithm is then exact far into the tails."""

    drift: Tensor
    boundary: Tensor
    non_decision: Tensor = 0.0
    start_bias: Tensor = 0.5
    towards: Tensor = False

    @abstractmethod
    def _factor_and_exponent(self, trial: Trial, time: Tensor, whose: Whose) -> tuple[Tensor, Tensor]: ...

    def _side(self, trial: Trial) -> Tensor:
        """1 for the option that the start bias is towards, and -1 for any other. All have 0 if it is towards none."""
        towards = number(self.towards, "bool")
        return pt.switch(towards, 1.0, -trial.sum(towards))

    def _start(self, side: Tensor) -> Tensor:
        return 0.5 + side * (self.start_bias - 0.5)

    def density(self, trial: Trial, time: Tensor) -> Tensor:
        factor, exponent = self._factor_and_exponent(trial, time, number)
        return factor * pt.exp(exponent)

    def density_of_chosen(self, trial: Trial, time: Tensor) -> Tensor:
        factor, exponent = self._factor_and_exponent(trial, time, _chosen(trial))
        return factor * pt.exp(exponent)

    def log_density_of_response(self, trial: Trial, rt: Tensor) -> Tensor:
        # A response that is too early costs more the earlier it is, so that a search finds its way back.
        time = rt - self.non_decision
        early = _INSTANT**2 / (2 * _INSTANT - pt.switch(time > _INSTANT, 0.0, time))
        factor, exponent = self._factor_and_exponent(trial, pt.switch(time > _INSTANT, time, early), _chosen(trial))
        return exponent + pt.log(factor)

    def shifted(self, bonus: Tensor) -> Self:
        return replace(self, drift=self.drift + bonus)


class Diffusion(_Accumulation):
    """Between two options, evidence drifts to this one's boundary at its `drift` minus the other's (Ratcliff 1978).

    For the usual case, add `+ddm` to a learner's name instead.

    Parameters
    ----------
    drift : tensor
        This option's own, such as a scaled value.
    boundary : tensor
        The whole distance between the two boundaries.
    non_decision : tensor, default 0
        What a response takes beyond the decision, in seconds.
    start_bias : tensor, default 0.5
        The share of that distance at which evidence starts, on the way to the option that `towards` flags.
    towards : tensor, default False
        A flag such as `trial.first`. Where no option on offer has it, evidence starts in the middle.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     return hb.Diffusion(parameters["beta"] * state["value"], parameters["boundary"], non_decision=0.2)
    >>> rw = hb.get_learner("rw")
    >>> parameters = [*rw.parameters, hb.Parameter("boundary", "positive")]
    >>> learner = hb.Learner("diffusion", parameters, rw.learn, choice=choice)
    """

    most_options = 2

    def _net_drift(self, trial: Trial) -> Tensor:
        return 2 * self.drift - trial.sum(self.drift)

    def latents(self, trial: Trial) -> dict[str, Tensor]:
        return {"drift": self._net_drift(trial)}

    def _factor_and_exponent(self, trial: Trial, time: Tensor, whose: Whose) -> tuple[Tensor, Tensor]:
        """The two series of Navarro and Fuss (2009). Their terms are products of two exponentials, which they share."""
        drift, side, boundary = whose(self._net_drift(trial)), whose(self._side(trial)), number(self.boundary)
        way, rate, scale = 1 - self._start(side), 1 / time, 1 / boundary**2
        standard, inverse = time * scale, boundary**2 * rate
        is_early, decay = standard < _SERIES_MEET, -(math.pi**2) / 2 * standard
        near = pt.exp(pt.switch(is_early, 2 * (way - 1) * inverse, 3 * decay))
        far = pt.exp(pt.switch(is_early, -2 * way * inverse, 5 * decay))
        both = near * far
        behind, ahead = near * both, both * far
        images = way + (way - 2) * near + (way + 2) * ahead + (way - 4) * behind**2 + (way + 4) * (ahead * both) ** 2
        early = images * (boundary / math.sqrt(2 * math.pi)) * rate * pt.sqrt(rate)
        angle = math.pi * (number(self.start_bias) - 0.5)
        sine, cosine = pt.switch(pt.eq(side, 0), 1.0, pt.cos(angle)), side * pt.sin(angle)
        late = (math.pi * scale) * sine * (1 + 4 * cosine * near + (12 * cosine**2 - 3) * both)
        exponent = pt.switch(is_early, -0.5 * way**2 * inverse, decay) + drift * (boundary * way - 0.5 * drift * time)
        return pt.switch(is_early, early, late), exponent

    def probability(self, trial: Trial) -> Tensor:
        pull, start = 2 * self._net_drift(trial) * self.boundary, self._start(self._side(trial))
        is_weak = abs(pull) < 1e-3
        size = pt.switch(is_weak, 1.0, abs(pull))
        exact = pt.expm1(-size * start) / pt.expm1(-size) * pt.exp(pt.switch(pull < 0, pull * (1 - start), 0.0))
        series = start + start * (1 - start) * pull * (0.5 + (1 - 2 * start) * pull / 12)
        return pt.switch(trial.sum(1.0) > 1, pt.switch(is_weak, series, exact), 1.0)


class Race(_Accumulation):
    """Each option on offer has a diffusion of its own, and the first to reach its boundary wins (Tillman et al. 2020).

    For the usual case, add `+race` to a learner's name instead.

    Parameters
    ----------
    drift : tensor
        This option's. It may be negative, so long as some option's is not.
    boundary : tensor
        The distance that each has to go.
    non_decision : tensor, default 0
        What a response takes beyond the decision, in seconds.
    start_bias : tensor, default 0.5
        The option that `towards` flags has 2 (1 - this) times as far to go, and the others 2 times this.
    towards : tensor, default False
        A flag such as `trial.first`. Where no option on offer has it, all have as far to go.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     return hb.Race(1 + parameters["beta"] * state["value"], parameters["boundary"], non_decision=0.2)
    >>> rw = hb.get_learner("rw")
    >>> parameters = [*rw.parameters, hb.Parameter("boundary", "positive")]
    >>> learner = hb.Learner("race", parameters, rw.learn, choice=choice)
    """

    def latents(self, trial: Trial) -> dict[str, Tensor]:
        return {"drift": self.drift}

    def _factor_and_exponent(self, trial: Trial, time: Tensor, whose: Whose) -> tuple[Tensor, Tensor]:
        """The winner's Wald density, times each loser's chance to be still on its way."""
        way, per_root = self._way(trial), 1 / pt.sqrt(2 * time)
        # Standard scores over √2: of the mean path beyond the boundary, and of its mirror image.
        beyond, mirrored = (self.drift * time - way) * per_root, (self.drift * time + way) * per_root
        is_due, is_receding, bell = beyond > 0, mirrored < 0, -(beyond**2)
        tails = _signed_erfcx(beyond, is_due) - _signed_erfcx(mirrored, ~is_receding)
        reflected = pt.switch(is_receding, pt.exp(pt.switch(is_receding, 2 * self.drift * way, 0.0)), 0.0)
        # The floor is far below any rounding error of that difference, and only keeps its sign.
        waiting = pt.maximum(pt.switch(is_due, tails / 2, 1 - reflected + pt.exp(bell) * tails / 2), 1e-18)
        of_waiting = pt.switch(is_due, bell, 0.0)
        all_waiting = across("product", waiting, trial.offered)
        factor = whose(way) * per_root * all_waiting / (math.sqrt(math.pi) * time * whose(waiting))
        return factor, whose(bell - of_waiting) + trial.sum(of_waiting)

    def _way(self, trial: Trial) -> Tensor:
        return 2 * self.boundary * (1 - self._start(self._side(trial)))

    def _arrival(self, trial: Trial, noise: Noise) -> Tensor:
        """By the method of Michael, Schucany and Haas (1976), which is far quicker than the quadrature."""
        radius, angle, coin = noise.uniforms_of_option()
        way, speed = self._way(trial), abs(number(self.drift)) + 1e-12
        spread = -pt.log(radius) * pt.cos(math.pi * angle) ** 2 / way
        pace = speed + spread + pt.sqrt(spread * (spread + 2 * speed))
        # One that drifts away arrives only by chance, and then as if it had drifted closer.
        coin /= pt.exp(2 * pt.minimum(self.drift, 0.0) * way)
        return pt.switch(coin > 1, _NEVER, pt.switch(coin * (pace + speed) < pace, way / pace, way * pace / speed**2))

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        return across("largest", -self._arrival(trial, noise), trial.offered, 0.0)

    def draw_time(self, trial: Trial, noise: Noise) -> Tensor:
        return self.non_decision + _chosen(trial)(self._arrival(trial, noise))


def _signed_erfcx(x: Tensor, is_positive: Tensor) -> Tensor:
    of_size = pt.erfcx(abs(x))
    return pt.switch(is_positive, of_size, -of_size)


@dataclass(frozen=True, eq=False)
class Contaminated(TimedRule):
    """Guess on a share of the trials, and follow a timed rule on the rest.

    A guess is a random choice at a time with the density 8 / (2 + t)³. That covers the fastest responses and the
    slowest, and unlike a uniform density over the times observed, no stray cell can move it.

    Parameters
    ----------
    rule : TimedRule
        How to respond when not guessing.
    share : float or tensor
        The share of the trials that are guesses.

    Examples
    --------
    >>> def choice(state, trial, parameters):
    ...     diffusion = hb.Diffusion(parameters["beta"] * state["value"], parameters["boundary"], 0.2)
    ...     return hb.Contaminated(diffusion, 0.02)
    >>> rw = hb.get_learner("rw")
    >>> parameters = [*rw.parameters, hb.Parameter("boundary", "positive")]
    >>> learner = hb.Learner("contaminated", parameters, rw.learn, choice=choice)
    """

    rule: TimedRule
    share: Tensor

    def _guess(self, trial: Trial, rt: Tensor) -> Tensor:
        return 2 * GUESSING_SCALE**2 / (trial.sum(1.0) * (GUESSING_SCALE + rt) ** 3)

    def density(self, trial: Trial, time: Tensor) -> Tensor:
        deciding = time - self.rule.non_decision
        decided = self.rule.density(trial, pt.switch(deciding > _INSTANT, deciding, 1.0))
        return self.share * self._guess(trial, time) + (1 - self.share) * pt.switch(deciding > _INSTANT, decided, 0.0)

    def density_of_response(self, trial: Trial, rt: Tensor) -> Tensor:
        return self.share * self._guess(trial, rt) + (1 - self.share) * self.rule.density_of_response(trial, rt)

    def log_density_of_response(self, trial: Trial, rt: Tensor) -> Tensor:
        if not roots_of([share := number(self.share)]) and not pt.get_scalar_constant_value(share):
            return self.rule.log_density_of_response(trial, rt)
        return pt.log(self.density_of_response(trial, rt))

    def probability(self, trial: Trial) -> Tensor:
        return Mixture(self.share, AtRandom(), self.rule).probability(trial)

    def draw(self, trial: Trial, noise: Noise) -> Tensor:
        return Mixture(number(self.share), AtRandom(), self.rule).draw(trial, noise)

    def draw_time(self, trial: Trial, noise: Noise) -> Tensor:
        share = number(self.share)
        guessed = GUESSING_SCALE * (1 / pt.sqrt(1 - noise.below(share).uniform) - 1)
        return pt.switch(noise.uniform < share, guessed, self.rule.draw_time(trial, noise.above(share)))

    def latents(self, trial: Trial) -> dict[str, Tensor]:
        return self.rule.latents(trial)

    def shifted(self, bonus: Tensor) -> Self:
        return replace(self, rule=self.rule.shifted(bonus))

"""A learner's parameters: their supports, links and default priors."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy.special import expit, logit, softplus

from hbelief.arrays import Floats, Values
from hbelief.errors import InputError, listing

type Support = Literal["unit", "positive", "real"]


class ParameterPriors(NamedTuple):
    """Priors as text, in PyMC's notation.

    `map` is each subject's prior in a MAP fit, on the natural scale. `mu` and `sigma` are the priors of
    the population's mean and standard deviation on the link scale, and `effect` that of a predictor's effect there.
    """

    map: str
    mu: str
    sigma: str
    effect: str


DEFAULT_PRIORS: dict[Support, ParameterPriors] = {
    "unit": ParameterPriors("Beta(1.1, 1.1)", "Normal(0, 1.5)", "HalfNormal(1.5)", "Normal(0, 1.5)"),
    "positive": ParameterPriors("Gamma(alpha=1.2, beta=0.2)", "Normal(1, 2)", "HalfNormal(1.5)", "Normal(0, 2)"),
    "real": ParameterPriors("Normal(0, 5)", "Normal(0, 3)", "HalfNormal(1.5)", "Normal(0, 3)"),
}

_BOUNDS = {"unit": (0, 1), "positive": (0, np.inf), "real": (-np.inf, np.inf)}

SOFTPLUS_SCALE = 5.0
"""A positive parameter is 5 softplus(x): log-like near 0, but linear where near-greedy agents leave the
likelihood flat. Under an exponential link their chains diverge."""


@dataclass(frozen=True)
class Parameter:
    """One number per subject.

    Set `per_outcome` where it multiplies values or outcomes, as an inverse temperature does: it is then
    reported per unit of the log's rewards. A prior left out is the default for the support.
    """

    name: str
    support: Support
    per_outcome: bool = False
    map_prior: str | None = None
    mu_prior: str | None = None
    sigma_prior: str | None = None
    effect_prior: str | None = None

    def __post_init__(self) -> None:
        if self.support not in DEFAULT_PRIORS:
            raise InputError(
                f"Parameter {self.name!r} has support {self.support!r}. Use one of {listing(DEFAULT_PRIORS)}."
            )

    @property
    def priors(self) -> ParameterPriors:
        own = (self.map_prior, self.mu_prior, self.sigma_prior, self.effect_prior)
        return ParameterPriors(*(mine or usual for mine, usual in zip(own, DEFAULT_PRIORS[self.support], strict=True)))

    @property
    def bounds(self) -> tuple[float, float]:
        return _BOUNDS[self.support]

    @property
    def neutral(self) -> float:
        """Where it is held when a log never uses it."""
        return float(self.natural(np.zeros(1))[0])

    def natural(self, link: Values) -> Values:
        """From the link scale to the natural scale."""
        numeric = isinstance(link, np.ndarray)
        if self.support == "unit":
            return expit(link) if numeric else pt.sigmoid(link)
        if self.support == "positive":
            return SOFTPLUS_SCALE * (softplus(link) if numeric else pt.softplus(link))
        return link

    def link(self, natural: Floats) -> Floats:
        """The inverse of `natural`."""
        if self.support == "unit":
            return logit(natural)
        scaled = natural / SOFTPLUS_SCALE
        return scaled + np.log(-np.expm1(-scaled)) if self.support == "positive" else natural

    def slope(self, link: Floats) -> Floats:
        """The derivative of `natural`."""
        if self.support == "unit":
            return expit(link) * expit(-link)
        return SOFTPLUS_SCALE * expit(link) if self.support == "positive" else np.ones_like(link)

    def reported(self, natural: Values, span: float) -> Values:
        """From what the learner sees, where outcomes span 1, to the units of a log whose outcomes span `span`."""
        return natural / span if self.per_outcome else natural

    def as_seen(self, reported: Values, span: float) -> Values:
        """The inverse of `reported`."""
        return self.reported(reported, 1 / span)


BETA = Parameter("beta", "positive", per_outcome=True)
"""The softmax's inverse temperature."""

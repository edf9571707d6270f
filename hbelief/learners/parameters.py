"""A learner's parameters: their supports, links and default priors."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy.special import expit, logit, softplus

from hbelief._util.arrays import Floats, Values
from hbelief._util.errors import InputError, listing
from hbelief.logs.scale import Scale

type Kind = Literal["unit", "positive", "real"]
type Support = Kind | tuple[float, float]


class ParameterPriors(NamedTuple):
    """A parameter's priors, as text in PyMC's notation.

    Attributes
    ----------
    map : str
        Each subject's prior in a MAP fit, on the natural scale.
    mu, sigma : str
        The priors of the population's mean and standard deviation, on the link scale.
    effect : str
        The prior of a predictor's effect, on the link scale.

    Examples
    --------
    >>> hb.Parameter("bias", "real").priors
    ParameterPriors(map='Normal(0, 5)', mu='Normal(0, 3)', sigma='HalfNormal(1.5)', effect='Normal(0, 3)')
    """

    map: str
    mu: str
    sigma: str
    effect: str


DEFAULT_PRIORS: dict[Kind, ParameterPriors] = {
    "unit": ParameterPriors("Beta(1.1, 1.1)", "Normal(0, 1.5)", "HalfNormal(1.5)", "Normal(0, 1.5)"),
    "positive": ParameterPriors("Gamma(alpha=1.2, beta=0.2)", "Normal(1, 2)", "HalfNormal(1.5)", "Normal(0, 2)"),
    "real": ParameterPriors("Normal(0, 5)", "Normal(0, 3)", "HalfNormal(1.5)", "Normal(0, 3)"),
}

_BOUNDS: dict[Kind, tuple[float, float]] = {"unit": (0, 1), "positive": (0, np.inf), "real": (-np.inf, np.inf)}

SOFTPLUS_SCALE = 5.0
"""A positive parameter is 5 softplus(x): log-like near 0, but linear where near-greedy agents leave the
likelihood flat. Under an exponential link their chains diverge."""


@dataclass(frozen=True)
class Parameter:
    """A learner's parameter: one number for each subject.

    Priors are text in PyMC's notation. One that is left out is the default for the support.

    Parameters
    ----------
    name : str
        A Python identifier.
    support : {"unit", "positive", "real"} or tuple of float
        `"unit"` is from 0 to 1. Any other bounds are `(low, high)`, of which one may be infinite.
    per_outcome : bool, default False
        It multiplies values or outcomes, as an inverse temperature does, and is reported per unit of the log's rewards.
    map_prior : str, optional
        Each subject's prior in a MAP fit, on the natural scale.
    mu_prior, sigma_prior : str, optional
        The priors of the population's mean and standard deviation, on the link scale.
    effect_prior : str, optional
        The prior of a predictor's effect, on the link scale.
    usual : tuple of float, optional
        `(low, high)`, between which a search should start, where the likelihood is flat elsewhere.
    symbol : str, optional
        For figures and equations, as in `"κ₂"`. A word after an underscore is a subscript, as in `"w_side"`.
    label : str, optional
        Its plain name, as in `"weight of novelty"`.
    unit : str, optional
        As in `"log-odds"`.

    Examples
    --------
    >>> curvature = hb.Parameter("curvature", (0, 2), mu_prior="Normal(0, 1)", symbol="κ")
    >>> curvature.priors.mu, curvature.priors.sigma
    ('Normal(0, 1)', 'HalfNormal(1.5)')
    """

    name: str
    support: Support
    per_outcome: bool = False
    map_prior: str | None = None
    mu_prior: str | None = None
    sigma_prior: str | None = None
    effect_prior: str | None = None
    usual: tuple[float, float] | None = None
    _: KW_ONLY
    symbol: str = ""
    label: str = ""
    unit: str = ""

    def __post_init__(self) -> None:
        support = self.support
        if isinstance(support, tuple | list) and len(support) == 2 and all(isinstance(end, Real) for end in support):
            bounds = float(support[0]), float(support[1])
            support = next((kind for kind, own in _BOUNDS.items() if own == bounds), bounds)
            object.__setattr__(self, "support", support)
        if not (
            support[0] < support[1]
            if isinstance(support, tuple) and type(support[0]) is float
            else support in list(_BOUNDS)
        ):
            raise InputError(
                f"Parameter {self.name!r} has support {support!r}. Use one of {listing(_BOUNDS)}, or (LOW, HIGH)."
            )
        if self.usual and not self.bounds[0] < self.usual[0] < self.usual[1] < self.bounds[1]:
            raise InputError(f"Parameter {self.name!r} is usually in {self.usual}, which is no range in its support.")
        if self.per_outcome and isinstance(support, tuple):
            raise InputError(f"Parameter {self.name!r} has bounds, which could not hold in every unit of reward.")

    @property
    def wording(self) -> dict[str, str]:
        """Those of its symbol, label and unit that it declares."""
        unit = self.unit or "per unit of reward" * self.per_outcome
        return {part: text for part, text in (("symbol", self.symbol), ("label", self.label), ("unit", unit)) if text}

    def split_off(self, name: str, part: str) -> "Parameter":
        """A copy for one phase or one kind of news, whose symbol and label say which."""
        symbol = self.symbol and f"{self.symbol}{', ' if '_' in self.symbol else '_'}{part}"
        return replace(self, name=name, symbol=symbol, label=self.label and f"{self.label}, {part}")

    @property
    def bounds(self) -> tuple[float, float]:
        """The ends of its support.

        Returns
        -------
        tuple of float
            The lower and the upper, which may be infinite.

        Examples
        --------
        >>> hb.Parameter("weight", "positive").bounds
        (0, inf)
        """
        return self.support if isinstance(self.support, tuple) else _BOUNDS[self.support]

    @property
    def kind(self) -> Kind:
        """The support of which its own is a shifted and stretched copy."""
        kinds: list[Kind] = ["real", "positive", "unit"]
        return kinds[int(np.isfinite(self.bounds).sum())]

    @property
    def origin_and_stretch(self) -> tuple[float, float]:
        """From the support of its kind to its own."""
        low, high = self.bounds
        if np.isfinite(low):
            return low, high - low if np.isfinite(high) else 1.0
        return (high, -1.0) if np.isfinite(high) else (0.0, 1.0)

    @property
    def priors(self) -> ParameterPriors:
        """Its priors, with the defaults in the place of any that were not given.

        Returns
        -------
        ParameterPriors
            As text.

        Examples
        --------
        >>> hb.Parameter("alpha", "unit").priors.map
        'Beta(1.1, 1.1)'
        """
        usual = DEFAULT_PRIORS[self.kind]
        if isinstance(self.support, tuple):
            (low, high), (origin, stretch) = self.support, self.origin_and_stretch
            ends = "".join(f", {name}={end!r}" for name, end in (("lower", low), ("upper", high)) if np.isfinite(end))
            centre, width = (origin + stretch / 2, stretch) if self.kind == "unit" else (origin + stretch, 8.0)
            usual = usual._replace(map=f"TruncatedNormal(mu={centre!r}, sigma={width!r}{ends})")
        own = (self.map_prior, self.mu_prior, self.sigma_prior, self.effect_prior)
        return ParameterPriors(*(mine or default for mine, default in zip(own, usual, strict=True)))

    @property
    def usual_links(self) -> tuple[float, float] | None:
        ends = sorted(self.link(np.array(self.usual or (), dtype=float)).tolist())
        return (ends[0], ends[1]) if ends else None

    @property
    def neutral(self) -> float:
        """Where it is held when a log never uses it."""
        return float(self.natural(np.zeros(1))[0])

    def natural(self, link: Values) -> Values:
        """Convert values from the link scale, on which the population is normal, to the parameter's own.

        Parameters
        ----------
        link : numpy.ndarray or tensor
            Any real numbers.

        Returns
        -------
        numpy.ndarray or tensor
            The logistic function of them for a rate, and 5 times their softplus for a positive parameter.

        Examples
        --------
        >>> import numpy as np
        >>> hb.Parameter("alpha", "unit").natural(np.array([-2.0, 0.0, 2.0])).round(2).tolist()
        [0.12, 0.5, 0.88]
        """
        numeric, plain = isinstance(link, np.ndarray), link
        if self.kind == "unit":
            plain = expit(link) if numeric else pt.sigmoid(link)
        elif self.kind == "positive":
            plain = SOFTPLUS_SCALE * (softplus(link) if numeric else pt.softplus(link))
        return self.within_bounds(plain)

    def within_bounds(self, plain: Values) -> Values:
        """From the support of its kind."""
        origin, stretch = self.origin_and_stretch
        return origin + stretch * plain if isinstance(self.support, tuple) else plain

    def link(self, natural: Floats) -> Floats:
        """Convert values from the parameter's own scale to the link scale. It is the inverse of `natural`.

        Parameters
        ----------
        natural : numpy.ndarray
            Values within the support.

        Returns
        -------
        numpy.ndarray
            On the scale of `mu_prior`.

        Examples
        --------
        >>> import numpy as np
        >>> hb.BETA.link(np.array([1.0, 5.0, 20.0])).round(2).tolist()
        [-1.51, 0.54, 3.98]
        """
        origin, stretch = self.origin_and_stretch
        plain = (natural - origin) / stretch
        if self.kind == "unit":
            return logit(plain)
        scaled = plain / SOFTPLUS_SCALE
        return scaled + np.log(-np.expm1(-scaled)) if self.kind == "positive" else plain

    def slope(self, link: Floats) -> Floats:
        """The derivative of `natural`."""
        stretch = self.origin_and_stretch[1]
        if self.kind == "unit":
            return stretch * expit(link) * expit(-link)
        return stretch * SOFTPLUS_SCALE * expit(link) if self.kind == "positive" else np.ones_like(link)

    def reported(self, natural: Values, scale: Scale) -> Values:
        """From what the learner sees to the log's units."""
        return scale.weight_in_log_units(natural) if self.per_outcome else natural

    def as_seen(self, reported: Values, scale: Scale) -> Values:
        """The inverse of `reported`."""
        return scale.weight_as_seen(reported) if self.per_outcome else reported


BETA = Parameter("beta", "positive", per_outcome=True)
"""The softmax's inverse temperature: a positive `Parameter` called `beta`, which is reported per unit of reward.

Examples
--------
>>> hb.BETA.name, hb.BETA.support, hb.BETA.per_outcome
('beta', 'positive', True)
"""

"""How subjects' parameters vary: independent normal coordinates, and a linear map to the link scale.

The formulas here take NumPy arrays or PyTensor expressions. The PyMC model, its compiled density and the
summaries of draws are all written in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hbelief.arrays import Floats, Values
from hbelief.errors import InputError, listing
from hbelief.learners.contract import Learner
from hbelief.learners.contrast import Contrast

CONTRAST_MU_PRIOR = "Normal(0, 1.5)"
CONTRAST_SIGMA_PRIOR = "HalfNormal(1.5)"

# The trapezoid rule converges exponentially under a normal weight, and unlike Gauss-Hermite it copes with a
# wide population, over which the logistic is nearly a step.
_NODES = np.linspace(-6, 6, 49)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True)
class Coordinate:
    name: str
    mu_prior: str
    sigma_prior: str
    loadings: dict[str, float]
    """How much it adds to each parameter's link."""


def _level_name(contrast: Contrast) -> str:
    name = contrast.name
    return name.replace("asymmetry", "level", 1) if name.startswith("asymmetry") else f"level_{name}"


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A pair of rates is written as logit = level ± contrast / 2.

    Near-greedy choices fix the ratio of two rates far better than their level. These coordinates follow that
    ridge, and their priors favour neither sign of asymmetry. Arguments hold one entry for each coordinate.
    """

    learner: Learner

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        starts_pair = {contrast.first: contrast for contrast in self.learner.contrasts}
        ends_pair = {contrast.second for contrast in self.learner.contrasts}
        coordinates = []
        for parameter in self.learner.parameters:
            _, mu, sigma, _ = parameter.priors
            if pair := starts_pair.get(parameter.name):
                halves = {pair.first: 0.5, pair.second: -0.5}
                coordinates.append(Coordinate(_level_name(pair), mu, sigma, {pair.first: 1, pair.second: 1}))
                coordinates.append(Coordinate(pair.name, CONTRAST_MU_PRIOR, CONTRAST_SIGMA_PRIOR, halves))
            elif parameter.name not in ends_pair:
                coordinates.append(Coordinate(parameter.name, mu, sigma, {parameter.name: 1}))
        if len({each.name for each in coordinates}) < len(coordinates):
            raise InputError(
                f"Learner {self.learner.name!r} has a parameter with the name of a pair's level, "
                f"among {listing(each.name for each in coordinates)}. Rename it."
            )
        return coordinates

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.coordinates]

    @property
    def group_names(self) -> list[str]:
        """The population's own variables: every `mu`, then every `sigma`."""
        return [f"{name}_{kind}" for kind in ("mu", "sigma") for name in self.names]

    def split[T](self, group: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
        """Values in the order of `group_names`, as `mu` and `sigma`."""
        return group[: len(self.names)], group[len(self.names) :]

    def locate(self, mu: Values, sigma: Values, z: Values) -> list[Values]:
        """Subjects' coordinates, from their standard normal offsets."""
        return [mu[row] + sigma[row] * z[row] for row in range(len(self.names))]

    def natural(self, coordinates: Values) -> list[Values]:
        """Each parameter, on the scale that the learner sees."""
        return [each.natural(sum(self._terms(each.name, coordinates))) for each in self.learner.parameters]

    def pull_back(self, coordinates: Floats, by_parameter: Floats) -> list[Values]:
        """Turn a gradient by the parameters into one by the coordinates."""
        by_link = {
            each.name: slope * each.slope(sum(self._terms(each.name, coordinates), np.zeros(1)))
            for each, slope in zip(self.learner.parameters, by_parameter, strict=True)
        }
        return [sum(weight * by_link[name] for name, weight in each.loadings.items()) for each in self.coordinates]

    def of_subjects(self, coordinates: Values, span: float) -> dict[str, Values]:
        return self._reported(self.natural(coordinates), span)

    def of_population(self, mu: Values, sigma: Values, span: float) -> dict[str, Values]:
        """Population means, which differ from the transformed `mu` because the links are not linear."""
        means = []
        for each in self.learner.parameters:
            centre: Values = sum(self._terms(each.name, mu))
            spread: Values = sum(term**2 for term in self._terms(each.name, sigma)) ** 0.5
            means.append((each.natural(centre[..., None] + spread[..., None] * _NODES) * _WEIGHTS).sum(axis=-1))
        logits = {f"{each.name}_logit": mu[self.names.index(each.name)].copy() for each in self.learner.contrasts}
        return self._reported(means, span) | logits

    def _terms(self, parameter: str, values: Values) -> list[Values]:
        loadings = [each.loadings.get(parameter) for each in self.coordinates]
        return [loading * values[row] for row, loading in enumerate(loadings) if loading]

    def _reported(self, natural: Sequence[Values], span: float) -> dict[str, Values]:
        pairs = zip(self.learner.parameters, natural, strict=True)
        values = {parameter.name: parameter.reported(value, span) for parameter, value in pairs}
        return values | {each.name: values[each.first] - values[each.second] for each in self.learner.contrasts}

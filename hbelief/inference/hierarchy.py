"""How subjects' parameters vary: independent normal coordinates, and a linear map to the link scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hbelief.arrays import Floats
from hbelief.learners.contract import Learner
from hbelief.learners.parameters import Contrast

CONTRAST_MU_PRIOR = "Normal(0, 1.5)"
CONTRAST_SIGMA_PRIOR = "HalfNormal(1.5)"


@dataclass(frozen=True)
class Coordinate:
    name: str
    mu_prior: str
    sigma_prior: str
    loadings: dict[str, float]
    """How much it adds to each parameter's link."""


def _level_name(contrast: Contrast) -> str:
    name = contrast.name
    return name.replace("asymmetry", "level", 1) if name.startswith("asymmetry") else f"{name}_level"


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A pair of rates is written as logit = level ± contrast / 2.

    Near-greedy choices fix the ratio of two rates far better than their level. These coordinates follow that
    ridge, and their priors favour neither sign of asymmetry.
    """

    learner: Learner

    @cached_property
    def coordinates(self) -> list[Coordinate]:
        starts_pair = {contrast.first: contrast for contrast in self.learner.contrasts}
        ends_pair = {contrast.second for contrast in self.learner.contrasts}
        coordinates = []
        for parameter in self.learner.parameters:
            _, mu, sigma = parameter.priors
            if pair := starts_pair.get(parameter.name):
                halves = {pair.first: 0.5, pair.second: -0.5}
                coordinates.append(Coordinate(_level_name(pair), mu, sigma, {pair.first: 1, pair.second: 1}))
                coordinates.append(Coordinate(pair.name, CONTRAST_MU_PRIOR, CONTRAST_SIGMA_PRIOR, halves))
            elif parameter.name not in ends_pair:
                coordinates.append(Coordinate(parameter.name, mu, sigma, {parameter.name: 1}))
        return coordinates

    @cached_property
    def loadings(self) -> Floats:
        """(parameter, coordinate)."""
        names = self.learner.parameter_names
        return np.array([[each.loadings.get(name, 0.0) for each in self.coordinates] for name in names], float)

    def natural(self, coordinates: Floats) -> Floats:
        """From (point, coordinate, ...) to (point, parameter, ...)."""
        links = np.tensordot(self.loadings, coordinates, axes=(1, 1))
        parameters = self.learner.parameters
        return np.stack([each.natural(link) for each, link in zip(parameters, links, strict=True)], axis=1)

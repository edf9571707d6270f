"""From draws of the free variables to everything that is reported of them."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from hbelief.arrays import Floats
from hbelief.inference.hierarchy import Hierarchy


class Draws(NamedTuple):
    """All chains end to end."""

    mu: Floats  # (coordinate, draw)
    sigma: Floats
    z: Floats  # (coordinate, draw, subject)

    def coordinates(self, hierarchy: Hierarchy, subject: int | slice = slice(None)) -> Floats:
        """(coordinate, draw) for one subject, or (coordinate, draw, subject) for a slice."""
        group = (self.mu[..., None], self.sigma[..., None]) if isinstance(subject, slice) else self[:2]
        return np.array(hierarchy.locate(*group, self.z[:, :, subject]))

    def thinned(self, most: int) -> "Draws":
        stride = -(-self.mu.shape[1] // most)
        return Draws(self.mu[:, ::stride], self.sigma[:, ::stride], self.z[:, ::stride])


def draws_of(posterior: xr.Dataset, hierarchy: Hierarchy) -> Draws:
    mu, sigma = hierarchy.split([posterior[name].to_numpy().ravel() for name in hierarchy.group_names])
    z = posterior["z"].transpose("coordinate", "chain", "draw", "subject").to_numpy()
    return Draws(np.array(mu), np.array(sigma), z.reshape(len(z), -1, z.shape[-1]))


def with_quantities(posterior: xr.Dataset, hierarchy: Hierarchy, span: float) -> xr.Dataset:
    """Add the model's deterministic variables: population means, and each subject's parameters."""
    draws, shape = draws_of(posterior, hierarchy), (posterior.sizes["chain"], posterior.sizes["draw"])
    population = hierarchy.of_population(draws.mu, draws.sigma, span)
    subjects = hierarchy.of_subjects(draws.coordinates(hierarchy), span)
    return posterior.assign(
        {name: (("chain", "draw"), values.reshape(shape)) for name, values in population.items()}
        | {
            f"{name}_subject": (("chain", "draw", "subject"), values.reshape(*shape, -1))
            for name, values in subjects.items()
        }
    )

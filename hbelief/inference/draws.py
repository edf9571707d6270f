"""From draws of the free variables to everything that is reported of them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief.inference import population as reported
from hbelief.inference.formulas.design import Scenario
from hbelief.inference.formulas.margins import margins_of
from hbelief.inference.hierarchy import Hierarchy, Population
from hbelief.inference.intervals import INTERVAL

_MARGIN_DRAWS = 1000
_CELLS_AT_ONCE = 100_000


class Draws(NamedTuple):
    """All chains end to end, with the draw as each array's first axis."""

    population: Population
    z: Floats  # (draw, offset, subject)

    def take(self, draws: slice) -> "Draws":
        return Draws(Population(*(values[draws] for values in self.population)), self.z[draws])

    def thinned(self, most: int) -> "Draws":
        return self.take(slice(None, None, -(-len(self.z) // most)))

    def joined(self, other: "Draws") -> "Draws":
        population = map(np.concatenate, zip(self.population, other.population, strict=True))
        return Draws(Population(*population), np.concatenate([self.z, other.z]))

    def points(self, hierarchy: Hierarchy, subjects: slice = slice(None)) -> Floats:
        """(draw, parameter, condition), on the scale that the learner sees."""
        return hierarchy.natural(hierarchy.links(self.population, self.z, subjects))


def draws_of(posterior: xr.Dataset, hierarchy: Hierarchy) -> Draws:
    n_draws = posterior.sizes["chain"] * posterior.sizes["draw"]
    flat = [posterior[variable.name].to_numpy().reshape(n_draws, -1) for variable in hierarchy.variables]
    z = posterior["z"].transpose("chain", "draw", "coordinate", "subject").to_numpy()
    return Draws(hierarchy.population(np.hstack([np.empty((n_draws, 0)), *flat])), z.reshape(n_draws, *z.shape[2:]))


def in_batches(hierarchy: Hierarchy, draws: Draws, work: Callable[[Draws], Mapping[str, Floats]]) -> dict[str, Floats]:
    """Quantities of each draw, without holding draws times conditions times nodes at once."""
    size = max(1, _CELLS_AT_ONCE // len(hierarchy.design.conditions.subject))
    found: dict[str, Floats] = {}
    for first in range(0, len(draws.z), size):
        for name, values in work(draws.take(slice(first, first + size))).items():
            if not first:
                found[name] = np.empty((len(draws.z), *values.shape[1:]))
            found[name][first : first + size] = values
    return found


def with_quantities(posterior: xr.Dataset, hierarchy: Hierarchy) -> xr.Dataset:
    """Add the model's deterministic variables: population means, effects, and each subject's parameters."""
    draws, shape = draws_of(posterior, hierarchy), (posterior.sizes["chain"], posterior.sizes["draw"])
    overall = in_batches(hierarchy, draws, lambda some: reported.overall(hierarchy, some.population))
    added = {name: (("chain", "draw"), values.reshape(shape)) for name, values in overall.items()}
    # These names hold users' labels, which a NetCDF variable's name could not.
    effects = in_batches(hierarchy, draws, lambda some: reported.effects(hierarchy, some.population))
    if effects := effects | reported.correlations(hierarchy, *draws):
        stacked = np.stack(list(effects.values()), axis=-1).reshape(*shape, -1)
        posterior = posterior.assign_coords(quantity=list(effects)).assign(
            effect=(("chain", "draw", "quantity"), stacked)
        )
    return _with_subjects(posterior.assign(added), hierarchy)


def _with_subjects(posterior: xr.Dataset, hierarchy: Hierarchy) -> xr.Dataset:
    dims, draws = ("chain", "draw", "subject"), draws_of(posterior, hierarchy)
    shape = [posterior.sizes[dim] for dim in dims]
    found = in_batches(hierarchy, draws, lambda some: hierarchy.of_subjects(some.points(hierarchy)))
    return posterior.assign({f"{name}_subject": (dims, values.reshape(shape)) for name, values in found.items()})


def compacted(posterior: xr.Dataset, hierarchy: Hierarchy) -> xr.Dataset:
    """With subjects' draws, which are nearly all of it, rounded to seven digits and marked to be saved as such."""

    def rounded(draws: xr.DataArray) -> xr.DataArray:
        single = draws.astype(np.float32).astype(np.float64)
        single.encoding["dtype"] = np.float32
        return single

    posterior = _with_subjects(posterior.assign(z=rounded(posterior["z"])), hierarchy)
    # One at a time, since each takes 160 MB for 5,000 subjects.
    for name in [name for name in posterior if name != "z" and "subject" in posterior[name].dims]:
        posterior[name] = rounded(posterior[name])
    return posterior


def points_by_lane(hierarchy: Hierarchy, draws: Draws, most: int) -> Floats:
    """(draw, parameter, lane), on the scale that the learner sees."""
    return draws.thinned(most).points(hierarchy)[:, :, hierarchy.design.conditions.of_lane]


def summarise_margins(hierarchy: Hierarchy, draws: Draws) -> xr.Dataset | None:
    """A row for each quantity at each setting of a predictor."""
    draws, learner = draws.thinned(_MARGIN_DRAWS), hierarchy.learner

    def means_at(scenario: Scenario) -> dict[str, Floats]:
        return in_batches(hierarchy, draws, lambda some: reported.means(hierarchy, some.population, scenario))

    rows = []
    for margin in margins_of(hierarchy.design):
        place, means = margin._asdict(), means_at(margin.scenario)
        del place["scenario"]
        for name in (*learner.parameter_names, *(contrast.name for contrast in learner.contrasts)):
            lower, upper = np.quantile(means[name], INTERVAL)
            rows.append(place | {"quantity": name, "mean": means[name].mean(), "lower": lower, "upper": upper})
    return pd.DataFrame(rows).astype({"value": object}).rename_axis("row").to_xarray() if rows else None

"""How much each reported quantity depends on the priors, by ArviZ's power-scaling (Kallioinen et al. 2024)."""

import warnings

import numpy as np
import xarray as xr

from hbelief.inference.by_arviz import psense
from hbelief.inference.free_variables import prior_text
from hbelief.inference.hierarchy import STANDARD_NORMAL, Hierarchy
from hbelief.inference.priors import Priors, parse_prior


def log_prior(hierarchy: Hierarchy, posterior: xr.Dataset, priors: Priors) -> xr.Dataset:
    """Of the population's own priors. How subjects and levels vary within it is the model, and is not scaled."""
    return xr.Dataset(
        {
            variable.name: posterior[variable.name].copy(
                data=parse_prior(prior_text(variable, priors)).at(posterior[variable.name].values)
            )
            for variable in hierarchy.variables
            if variable.prior != STANDARD_NORMAL
        }
    )


def sensitivity(tree: xr.DataTree) -> xr.Dataset:
    """`prior` and `likelihood`, by quantity. The likelihood has subjects' parameters integrated out."""
    posterior = tree["posterior"].to_dataset()
    means = [str(name) for name, variable in posterior.items() if variable.ndim == 2 and name not in tree["log_prior"]]
    effects = posterior["quantity"].to_numpy().tolist() if "effect" in posterior else []
    names, found = [*means, *(["effect"] if effects else [])], {}
    for group in ("prior", "likelihood"):
        with warnings.catch_warnings(action="ignore"):  # Of tails too short to smooth, which need none.
            values = psense(tree, var_names=names, group=group)
        found[group] = ("quantity", np.concatenate([np.atleast_1d(values[name]) for name in names]))
    return xr.Dataset(found, {"quantity": means + effects})

"""Each subject's estimates in each of their conditions, by both methods."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief.inference.draws import draws_of
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.intervals import INTERVAL

STATISTICS = ["mean", "lower", "upper"]
_CONDITIONS_AT_ONCE = 64


def _summarised(draws: Mapping[str, Floats]) -> xr.Dataset:
    """From (draw, condition) values."""
    return xr.Dataset(
        {
            name: (("statistic", "condition"), [values.mean(axis=0), *np.quantile(values, INTERVAL, axis=0)])
            for name, values in draws.items()
        },
        {"statistic": STATISTICS},
    )


def summarise_conditions(hierarchy: Hierarchy, posterior: xr.Dataset) -> xr.Dataset:
    """The `conditions` group of a posterior. Their draws would be many times the subjects', so only this is kept."""
    draws, conditions = draws_of(posterior, hierarchy), hierarchy.design.conditions
    at_once = max(1, _CONDITIONS_AT_ONCE // int(np.bincount(conditions.subject).max()))
    batches = (slice(first, first + at_once) for first in range(0, len(conditions.starts), at_once))
    points = (draws.points(hierarchy, subjects) for subjects in batches)
    return xr.concat([_summarised(hierarchy.reported(list(own.swapaxes(0, 1)))) for own in points], "condition")


def posterior_by_condition(tree: xr.DataTree, design: Design, quantity: str) -> pd.DataFrame | None:
    """Means and 95% intervals. hbelief 0.1 saved none where a subject has several conditions."""
    if not design.splits_subjects:
        draws = tree.posterior[f"{quantity}_subject"].to_numpy()
        found = _summarised({quantity: draws.reshape(-1, draws.shape[-1])})
    elif "conditions" in tree:
        found = tree["conditions"].to_dataset()
    else:
        return None
    return pd.DataFrame(found[quantity].to_numpy().T, columns=STATISTICS)

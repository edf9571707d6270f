"""Each effect and correlation by both methods: two-stage (MAP, then least squares) and joint (inside the hierarchy)."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.pairings import pairings_of
from hbelief.inference.intervals import sign_of
from hbelief.inference.map.fit import MapFit
from hbelief.inference.population import subject_quantity
from hbelief.inference.posterior import PosteriorFit

COLUMNS = [
    "learner", "quantity", "map_mean", "map_lower", "map_upper", "map_p", "mean", "lower", "upper", "p_positive",
    "agree", "reason",
]  # fmt: skip
_MANY_AT_BOUND = 0.2
_LOW_RELIABILITY = 0.5


def _side_by_side(
    labels: Container[str], by_map: Mapping[str, MapFit], by_posterior: Mapping[str, PosteriorFit]
) -> list[dict[str, Any]]:
    rows = []
    for learner in by_map or by_posterior:
        tests = by_map[learner].effects.set_index("quantity").to_dict("index") if by_map else {}
        fit = by_posterior.get(learner)
        for quantity in fit.effects if fit else tests:
            if quantity.partition(":")[2] in labels:
                joint = fit.summarise(quantity) | {"converged": fit.is_reliable(quantity)} if fit else {}
                test = {f"map_{name}": value for name, value in tests.get(quantity, {}).items()}
                rows.append({"learner": learner, "quantity": quantity, **joint, **test})
    return rows


def effects_table(
    design: Design, by_map: Mapping[str, MapFit], by_posterior: Mapping[str, PosteriorFit]
) -> pd.DataFrame:
    rows = _side_by_side(design.effects, by_map, by_posterior)
    for row in rows:
        if row.get("converged") and np.isfinite(row.get("map_lower", np.nan)):
            row["agree"] = sign_of(row["map_lower"], row["map_upper"]) == sign_of(row["lower"], row["upper"])
            row["reason"] = None if row["agree"] else _reason(design, by_posterior[row["learner"]], row)
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"agree": "boolean", "reason": "str"})


def correlations_table(
    design: Design, by_map: Mapping[str, MapFit], by_posterior: Mapping[str, PosteriorFit]
) -> pd.DataFrame:
    """With traits, and between occasions."""
    table = pd.DataFrame(_side_by_side(pairings_of(design), by_map, by_posterior))
    return table.reindex(columns=[*COLUMNS[:-2], "converged"]).astype({"converged": "boolean"})


def _reason(design: Design, fit: PosteriorFit, row: Mapping[str, Any]) -> str:
    """The likeliest one, by rules of thumb."""
    if design.has_groupings:
        return "grouping"
    if row["map_at_bound"] >= _MANY_AT_BOUND:
        return "bound"
    draws = fit.tree.posterior[f"{subject_quantity(row['quantity'])}_subject"].to_numpy()
    between, within = draws.mean(axis=(0, 1)).var(), draws.var(axis=(0, 1)).mean()
    return "weak identification" if between < _LOW_RELIABILITY * (between + within) else "shrinkage"

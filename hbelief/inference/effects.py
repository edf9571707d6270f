"""Each effect by both methods: two-stage (MAP, then least squares) and joint (inside the hierarchy)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hbelief.inference.formulas.design import Design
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


def effects_table(
    design: Design, by_map: Mapping[str, MapFit], by_posterior: Mapping[str, PosteriorFit]
) -> pd.DataFrame:
    rows = []
    for learner in by_map or by_posterior:
        tests = by_map[learner].effects.set_index("quantity").to_dict("index") if by_map else {}
        fit = by_posterior.get(learner)
        for quantity in [effect for effect in fit.effects if not effect.startswith("correlation[")] if fit else tests:
            test, joint = tests.get(quantity, {}), fit.summarise(quantity) if fit else {}
            row = {
                "learner": learner,
                "quantity": quantity,
                **joint,
                **{f"map_{n}": value for n, value in test.items()},
            }
            if fit and fit.is_reliable(quantity) and np.isfinite(test.get("lower", np.nan)):
                row["agree"] = sign_of(test["lower"], test["upper"]) == sign_of(joint["lower"], joint["upper"])
                row["reason"] = None if row["agree"] else _reason(design, fit, quantity, test["at_bound"])
            rows.append(row)
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"agree": "boolean", "reason": "str"})


def _reason(design: Design, fit: PosteriorFit, quantity: str, at_bound: float) -> str:
    """The likeliest one, by rules of thumb."""
    if design.has_groupings:
        return "grouping"
    if at_bound >= _MANY_AT_BOUND:
        return "bound"
    draws = fit.tree.posterior[f"{subject_quantity(quantity)}_subject"].to_numpy()
    between, within = draws.mean(axis=(0, 1)).var(), draws.var(axis=(0, 1)).mean()
    return "weak identification" if between < _LOW_RELIABILITY * (between + within) else "shrinkage"

"""The two-stage analysis of formulas: a MAP fit for each subject and condition, then least squares, as in the paper."""

import numpy as np
import pandas as pd
from scipy import stats

from hbelief.arrays import Floats, Integers
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.population import effect_names

COLUMNS = ["quantity", "mean", "lower", "upper", "t", "df", "p", "at_bound"]
NEAR_BOUND = 0.02


def two_stage(hierarchy: Hierarchy, natural: Floats, usable: np.ndarray, span: float) -> pd.DataFrame:
    """`natural` is (parameter, condition), and `usable` marks the conditions that have a choice to score.

    `at_bound` is the share of estimates that have a rate in the quantity next to 0 or 1.
    """
    design, learner = hierarchy.design, hierarchy.learner
    with np.errstate(all="ignore"):
        links = [each.link(values) for each, values in zip(learner.parameters, natural, strict=True)]
        estimates = {**hierarchy.reported(list(natural), span), **hierarchy.on_link_scale(links)}
    edge = {
        each.name: (each.support == "unit") & (np.minimum(values, 1 - values) < NEAR_BOUND)
        for each, values in zip(learner.parameters, natural, strict=True)
    }
    edge |= {each.name: edge[each.first] | edge[each.second] for each in learner.contrasts}
    moved, rows = effect_names(hierarchy), []
    for label, (_, scenarios) in design.effects.items():
        for name in moved[label]:
            terms = list(dict.fromkeys(design.effects[each][0] for each in moved if name in moved[each]))
            columns = np.hstack([np.ones((len(usable), 1)), *(design.matrix(term) for term in terms)])
            shifts = [sum(w * design.weights @ design.matrix(term, at) for w, at in scenarios) for term in terms]
            found = _least_squares(
                columns[usable], estimates[name][usable], np.hstack([0, *shifts]), design.conditions.subject[usable]
            )
            at_bound = edge[name.removesuffix("_link").removesuffix("_logit")][usable].mean()
            rows.append({"quantity": f"{name}:{label}", **found, "at_bound": at_bound})
    return pd.DataFrame(rows, columns=COLUMNS)


def _least_squares(columns: Floats, values: Floats, contrast: Floats, subject: Integers) -> dict[str, float]:
    """With one estimate a subject, this is Student's t-test. With several, errors are clustered by subject."""
    if not np.isfinite(values).all() or np.linalg.matrix_rank(columns) < columns.shape[1]:
        return {}
    solver = np.linalg.pinv(columns)
    influence, residuals = contrast @ solver, values - columns @ (solver @ values)
    between = np.linalg.matrix_rank(pd.DataFrame(columns).groupby(subject).mean().to_numpy(), tol=1e-9)
    n_subjects, mean = len(set(subject)), float(influence @ values)
    df = n_subjects - between
    if df < 1 or np.abs(residuals).max() < 1e-6:
        return {"mean": mean}
    if n_subjects == len(values):
        variance = (influence @ influence) * (residuals @ residuals) / df
    else:
        # For two conditions of every subject, this correction gives exactly the paired t-test.
        variance = (np.bincount(subject, influence * residuals) ** 2).sum() * n_subjects / df
    t, half_width = mean / np.sqrt(variance), stats.t.ppf(0.975, df) * np.sqrt(variance)
    return {
        "mean": mean,
        "lower": mean - half_width,
        "upper": mean + half_width,
        "t": t,
        "df": df,
        "p": 2 * stats.t.sf(abs(t), df),
    }

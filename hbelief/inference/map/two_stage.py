"""The two-stage analysis of formulas: a MAP fit for each subject, then least squares, as in the paper."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.individual_differences import of_estimates
from hbelief.inference.intervals import t_test
from hbelief.inference.map.split import terms_that_split
from hbelief.inference.population import effect_names, subject_quantity
from hbelief.inference.unused import with_contrasts

COLUMNS = ["quantity", "mean", "lower", "upper", "t", "df", "p", "at_bound"]
NEAR_BOUND = 0.02


def two_stage(hierarchy: Hierarchy, natural: Floats, unused: Flags) -> pd.DataFrame:
    """`natural` is (parameter, condition). Each test leaves out the estimates that rest on an `unused` parameter.

    A parameter that a subject's conditions share has no estimate of an effect between them.
    `at_bound` is the share of estimates that have a rate in the quantity next to 0 or 1.
    """
    design, learner = hierarchy.design, hierarchy.learner
    with np.errstate(all="ignore"):
        links = [place.link(values) for place, values in zip(learner.parameters, natural, strict=True)]
        estimates = {**hierarchy.reported(list(natural)), **hierarchy.on_link_scale(links)}
    edge = {
        parameter.name: (parameter.support == "unit") & (np.minimum(values, 1 - values) < NEAR_BOUND)
        for parameter, values in zip(learner.parameters, natural, strict=True)
    }
    edge |= {contrast.name: edge[contrast.first] | edge[contrast.second] for contrast in learner.contrasts}
    only_prior = with_contrasts(pd.DataFrame(unused.T, columns=learner.parameter_names), learner.contrasts)
    splitting = terms_that_split(hierarchy)
    splitting |= {pair.name: splitting[pair.first] + splitting[pair.second] for pair in learner.contrasts}
    moved, rows = effect_names(hierarchy), list[dict]()
    for label, (term, scenarios) in design.effects.items():
        for name in moved[label]:
            if term in design.within_terms and term not in splitting[subject_quantity(name)]:
                rows.append({"quantity": f"{name}:{label}"})
                continue
            usable = ~only_prior[subject_quantity(name)].to_numpy()
            terms = list(dict.fromkeys(design.effects[direction][0] for direction in moved if name in moved[direction]))
            columns = np.hstack([np.ones((len(usable), 1)), *(design.matrix(term) for term in terms)])
            shifts = [sum(w * design.weights @ design.matrix(term, at) for w, at in scenarios) for term in terms]
            found = _least_squares(
                columns[usable], estimates[name][usable], np.hstack([0, *shifts]), design.conditions.subject[usable]
            )
            at_bound = edge[subject_quantity(name)][usable].mean() if usable.any() else np.nan
            rows.append({"quantity": f"{name}:{label}", **found, "at_bound": at_bound})
    return pd.DataFrame(rows, columns=COLUMNS)


def two_stage_correlations(hierarchy: Hierarchy, natural: Floats, unused: Flags) -> pd.DataFrame:
    """The same for the correlations with traits and between occasions."""
    learner = hierarchy.learner
    only_prior = with_contrasts(pd.DataFrame(unused.T, columns=learner.parameter_names), learner.contrasts)
    return pd.DataFrame(of_estimates(hierarchy, hierarchy.reported(list(natural)), only_prior), columns=COLUMNS)


def _least_squares(columns: Floats, values: Floats, contrast: Floats, subject: Integers) -> dict[str, float]:
    """With one estimate a subject, this is Student's t-test. With several, errors are clustered by subject."""
    if not (len(values) and np.isfinite(values).all()) or np.linalg.matrix_rank(columns) < columns.shape[1]:
        return {}
    solver = np.linalg.pinv(columns)
    influence, residuals = contrast @ solver, values - columns @ (solver @ values)
    mean, df = float(influence @ values), float(len(values) - columns.shape[1])
    if df < 1 or np.abs(residuals).max() < 1e-6:
        return {"mean": mean}
    if len(set(subject)) == len(values):
        variance = float((influence @ influence) * (residuals @ residuals) / df)
    elif clustered := _clustered(columns, residuals, influence, subject):
        variance, df = clustered
    else:
        return {"mean": mean}
    return t_test(mean, np.sqrt(variance), df)


def _clustered(columns: Floats, residuals: Floats, influence: Floats, subject: Integers) -> tuple[float, float] | None:
    """The CR2 variance and its degrees of freedom (Bell and McCaffrey 2002), which allow for small groups.

    For two conditions of every subject they give the paired t-test. None if one subject alone decides the effect.
    """
    basis, adjusted = np.linalg.qr(columns)[0], np.empty_like(influence)
    for own in np.split(np.arange(len(subject)), np.flatnonzero(np.diff(subject)) + 1):
        left, directions = np.linalg.eigh(np.eye(len(own)) - basis[own] @ basis[own].T)
        along, free = influence[own] @ directions, left > 1e-9
        if np.abs(along[~free]).sum() > 1e-9 * np.abs(influence).max():
            return None
        adjusted[own] = directions[:, free] @ (along[free] / np.sqrt(left[free]))
    starts = np.flatnonzero(np.diff(subject, prepend=-1))
    squares, explained = np.add.reduceat(adjusted**2, starts), np.add.reduceat(adjusted[:, None] * basis, starts)
    shared = (explained**2).sum(axis=1)
    spread = squares @ squares - 2 * squares @ shared + ((explained.T @ explained) ** 2).sum()
    return (np.add.reduceat(adjusted * residuals, starts) ** 2).sum(), (squares - shared).sum() ** 2 / spread

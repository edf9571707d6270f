"""Leave one choice out. This asks about one more choice of a known subject, with their later choices in view."""

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from hbelief._util.arrays import Floats
from hbelief._util.progress import Progress
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.one_subject import OneSubject
from hbelief.inference.by_arviz import array_stats
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.loo.subjects import for_each_subject, pareto_k_limit

N_DRAWS = 1000
# Where no weight is more than e times the median, smoothing changes nothing and would take most of the time.
_FLAT = 1.0


def trial_loo(hierarchy: Hierarchy, by_condition: Likelihood, draws: Draws, progress: Progress) -> xr.Dataset:
    """Each subject's summed elpd, and their number of choices with a high Pareto k."""
    draws, n_subjects = draws.thinned(N_DRAWS), draws.z.shape[2]

    def of_subject(subject: int) -> tuple[float, int]:
        one = OneSubject(by_condition, np.flatnonzero(hierarchy.design.conditions.subject == subject))
        by_choice = one.log_probabilities(draws.points(hierarchy, slice(subject, subject + 1))).T
        elpd, pareto_k = _of_choices(np.ascontiguousarray(by_choice))
        return elpd.sum(), int((pareto_k > pareto_k_limit(len(draws.z))).sum())

    with progress.bar(f"{hierarchy.learner.name}: trial-level LOO", n_subjects) as done:
        elpd, high_k = map(np.array, zip(*for_each_subject(of_subject, n_subjects, done), strict=True))
    return xr.Dataset({"trial_elpd": ("subject", elpd), "trial_high_k": ("subject", high_k)})


def _of_choices(log_probability: Floats) -> tuple[Floats, Floats]:
    """From (choice, draw) values, each choice's elpd and Pareto k."""
    lowest = log_probability.min(axis=1)
    weights, pareto_k = np.exp(lowest[:, None] - log_probability), np.zeros(len(lowest))
    elpd = lowest - np.log(weights.mean(axis=1))
    if (uneven := (weights > np.exp(-_FLAT)).mean(axis=1) <= 0.5).any():
        log_weights, pareto_k[uneven] = array_stats().psislw(log_probability[uneven])
        elpd[uneven] = logsumexp(log_weights + log_probability[uneven], axis=1)
    return elpd, pareto_k

"""Leave one choice out. This asks about one more choice of a known subject, with their later choices in view."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from hbelief._util.progress import Progress
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.one_subject import OneSubject
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.loo.subjects import pareto_k_limit

N_DRAWS = 1000
# Where no weight is more than e times the median, smoothing changes nothing and would take most of the time.
_FLAT = 1.0


def trial_loo(hierarchy: Hierarchy, by_condition: Likelihood, draws: Draws, progress: Progress) -> xr.Dataset:
    """Each subject's summed elpd, and their number of choices with a high Pareto k. One subject at a time."""
    draws, n_subjects = draws.thinned(N_DRAWS), draws.z.shape[2]
    elpd, high_k = np.zeros(n_subjects), np.zeros(n_subjects, dtype=np.int64)
    with progress.bar(f"{hierarchy.learner.name}: trial-level LOO", n_subjects) as done:
        for subject in range(n_subjects):
            one = OneSubject(by_condition, np.flatnonzero(hierarchy.design.conditions.subject == subject))
            for choice in one.log_probabilities(draws.points(hierarchy, slice(subject, subject + 1))).T:
                value, pareto_k = _one_choice(choice)
                elpd[subject] += value
                high_k[subject] += pareto_k > pareto_k_limit(len(choice))
            done(subject + 1)
    return xr.Dataset({"trial_elpd": ("subject", elpd), "trial_high_k": ("subject", high_k)})


def _one_choice(log_probability: np.ndarray) -> tuple[float, float]:
    lowest = log_probability.min()
    if np.median(log_probability) - lowest < _FLAT:
        return lowest - np.log(np.exp(lowest - log_probability).mean()), 0.0
    log_weights, pareto_k = array_stats.psislw(log_probability)
    return float(logsumexp(log_weights + log_probability)), float(pareto_k)

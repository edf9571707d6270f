"""Leave one choice out. This asks about one more choice of a known subject, with their later choices in view."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from hbelief.engine.likelihood import Likelihood
from hbelief.engine.one_subject import OneSubject
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.subject_loo import MAX_PARETO_K
from hbelief.progress import Progress

N_DRAWS = 1000
# Where no weight is more than e**0.1 times the median there is no tail to smooth, and ArviZ cannot fit one.
_FLAT = 0.1


def trial_loo(likelihood: Likelihood, draws: Draws, progress: Progress) -> xr.Dataset:
    """Each subject's summed elpd, and their number of choices with a high Pareto k. One subject at a time."""
    hierarchy, draws, n_subjects = (
        Hierarchy(likelihood.learner),
        draws.thinned(N_DRAWS),
        likelihood.lanes.n_subjects,
    )
    elpd, high_k = np.zeros(n_subjects), np.zeros(n_subjects, dtype=np.int64)
    with progress.bar(f"{likelihood.learner.name}: trial-level LOO", n_subjects) as done:
        for subject in range(n_subjects):
            points = np.stack(hierarchy.natural(draws.coordinates(hierarchy, subject)), axis=1)
            for choice in OneSubject(likelihood, subject).log_probabilities(points).T:
                value, pareto_k = _one_choice(choice)
                elpd[subject] += value
                high_k[subject] += pareto_k > MAX_PARETO_K
            done(subject + 1)
    return xr.Dataset({"trial_elpd": ("subject", elpd), "trial_high_k": ("subject", high_k)})


def _one_choice(log_probability: np.ndarray) -> tuple[float, float]:
    lowest = log_probability.min()
    if np.median(log_probability) - lowest < _FLAT:
        return lowest - np.log(np.exp(lowest - log_probability).mean()), 0.0
    log_weights, pareto_k = array_stats.psislw(log_probability)
    return float(logsumexp(log_weights + log_probability)), float(pareto_k)

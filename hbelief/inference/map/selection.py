"""Random-effects model selection (Stephan et al. 2009), protected against chance (Rigoux et al. 2014)."""

import numpy as np
from scipy import integrate, special

from hbelief._util.arrays import Floats


def protected_exceedance(log_evidence: Floats) -> Floats:
    """From (subject, learner) log-evidences, the probability that each learner is the most frequent."""
    n_learners = log_evidence.shape[1]
    counts = np.ones(n_learners)
    for _ in range(10_000):
        assignment = special.softmax(log_evidence + special.digamma(counts), axis=1)
        counts, previous = 1 + assignment.sum(axis=0), counts
        if np.abs(counts - previous).max() < 1e-10:
            break
    # At the fixed point the free energy's digamma terms cancel.
    free_energy = (
        (assignment * log_evidence).sum()
        + special.entr(assignment).sum()
        + special.gammaln(counts).sum()
        - special.gammaln(counts.sum())
        + special.gammaln(n_learners)
    )
    all_equally_frequent = (special.logsumexp(log_evidence, axis=1) - np.log(n_learners)).sum()
    omnibus_risk = special.expit(all_equally_frequent - free_energy)
    return (1 - omnibus_risk) * _exceedance(counts) + omnibus_risk / n_learners


def _exceedance(counts: Floats) -> Floats:
    """A Dirichlet is a set of gamma variables, normalised; integrate the chance that each is the largest."""

    def largest_at(quantile: float, learner: int) -> float:
        height = special.gammaincinv(counts[learner], quantile)
        return float(special.gammainc(np.delete(counts, learner), height).prod())

    exceedance = np.array([integrate.quad(largest_at, 0, 1, args=(place,))[0] for place in range(len(counts))])
    return exceedance / exceedance.sum()

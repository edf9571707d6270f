"""Random-effects model selection (Stephan et al. 2009), protected against chance (Rigoux et al. 2014)."""

import numpy as np
from scipy import special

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
    # The largest lies within these ends. On a logarithmic grid, a plain sum converges as fast as any quadrature.
    height = np.geomspace(special.gammaincinv(counts.max(), 1e-16), special.gammainccinv(counts.max(), 1e-17), 1000)
    shape = counts[:, None]
    below, density = special.gammainc(shape, height), np.exp(shape * np.log(height) - height - special.gammaln(shape))
    exceedance = (density / below) @ below.prod(axis=0)
    return exceedance / exceedance.sum()

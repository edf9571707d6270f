"""A hierarchical logistic regression on counts, written in Bambi and sampled through the compiled density.

Bambi's own fit would compile each log's model anew, which takes ten times longer than sampling it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from hbelief._util.arrays import Floats
from hbelief.inference.by_arviz import array_stats
from hbelief.inference.hierarchy import Population
from hbelief.inference.sampler.c_functions import binomial_likelihood, compile_prior
from hbelief.inference.sampler.chains import Chains
from hbelief.inference.sampler.convergence import Convergence, tail_ess
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.runs import Run, until_converged

FORMULA = "p(hits, n) ~ 0 + cell + (0 + contrasts(cell) | subject)"
CELL_SCALE, SPREAD_SCALE = 2.5, 1.0

RUN = Run(chains=4, tune=200, draws=800, target_accept=0.8, blockwise=True)
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(41)


class CellFit(NamedTuple):
    probability: Floats  # (chain, draw, cell): the mean over the population's subjects
    log_odds: Floats  # (chain, draw, cell): of the population's typical subject
    convergence: Convergence


def cell_model(counts: pd.DataFrame, coding: Floats) -> Any:
    """Each cell has its own log-odds, and subjects differ along each column of the (cell, contrast) `coding`.

    `counts` has `hits` and `n` by `subject` and `cell`. Cells are numbered from 0, and there are at least two.
    """
    # Imported only now: it is slow to load, and a fit never needs it.
    import bambi as bmb

    priors = {
        "cell": bmb.Prior("Normal", mu=0, sigma=CELL_SCALE),
        "contrasts(cell)|subject": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfNormal", sigma=SPREAD_SCALE)),
    }
    return bmb.Model(
        FORMULA,
        counts,
        family="binomial",
        priors=priors,
        categorical=["subject", "cell"],
        auto_scale=False,
        extra_namespace={"contrasts": lambda cell: coding[np.asarray(cell, dtype=int)]},
    )


def mixed_model(counts: pd.DataFrame, coding: Floats) -> MixedModel:
    """`cell_model` as the sampler takes it. Each count is a condition."""
    counts, (n_cells, n_contrasts) = counts.sort_values("subject", kind="stable"), coding.shape
    cell, (subject_of, subjects) = counts["cell"].to_numpy(), pd.factorize(counts["subject"])
    priors = [f"Normal(0, {CELL_SCALE})"] * n_cells + [f"HalfNormal({SPREAD_SCALE})"] * n_contrasts
    return MixedModel(
        coefficients=(np.eye(n_cells)[:, cell], np.ones((n_cells, 1))),
        offsets=(coding[cell].T, np.ones((n_contrasts, 1))),
        subject_of=subject_of,
        included=np.ones(len(subjects)),
        priors=list(filter(None, map(compile_prior, priors))),
        likelihood=binomial_likelihood(*counts[["hits", "n"]].to_numpy(dtype=float).T),
        group_of=np.empty(0, dtype=np.int64),
        population=lambda flat: Population(
            flat[:, :n_cells], flat[:, n_cells:, None] * np.eye(n_contrasts), group_sigma=flat[:, :0]
        ),
    )


def fit_cells(counts: pd.DataFrame, coding: Floats, effects: Floats, seed: int) -> CellFit:
    """Sample with more and more care, until the cells, their (cell, effect) weighted sums and the spreads converge."""
    chains = Chains(mixed_model(counts, coding), RUN.chains, seed)

    def attempt(run: Run) -> tuple[tuple[Floats, Floats], Convergence]:
        values, statistics = chains.sample(run)
        cell, spread, z = np.split(values, np.cumsum(coding.shape), axis=2)
        probability = _population_mean(cell, np.sqrt(spread**2 @ coding.T**2))
        watched = np.concatenate([probability, probability @ effects, spread], axis=2)
        offsets = spread[..., None] * z.reshape(*spread.shape, -1)
        return (probability, cell.copy()), Convergence(
            r_hat=float(array_stats().rhat(watched, 0, 1).max()),
            ess_bulk=float(array_stats().ess(watched, 0, 1).min()),
            subject_r_hat=float(array_stats().rhat(offsets, 0, 1, method="split").max()),
            divergences=int(statistics["diverging"].sum()),
            draws=run.chains * run.draws,
            ess_tail=tail_ess(np.moveaxis(watched, 2, 0)),
        )

    draws, _, convergence = until_converged(attempt, RUN)
    return CellFit(*draws, convergence)


def _population_mean(log_odds: Floats, spread: Floats) -> Floats:
    total = np.zeros(log_odds.shape)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        total += weight * expit(log_odds + node * spread)
    return total / _WEIGHTS.sum()

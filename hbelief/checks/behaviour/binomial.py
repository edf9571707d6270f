"""A hierarchical logistic regression on counts, written in Bambi and sampled through the compiled density.

Bambi's own fit would compile each log's model anew, which takes ten times longer than sampling it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit, logit

from hbelief._util.arrays import Floats
from hbelief.inference.hierarchy import Population
from hbelief.inference.posterior import Sampling
from hbelief.inference.sampler.approximations import approximate, of_counts
from hbelief.inference.sampler.c_functions import binomial_likelihood, compile_prior
from hbelief.inference.sampler.convergence import Convergence, tail_ess
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.nuts import Run, compile_model, run_nutpie

FORMULA = "p(hits, n) ~ 0 + cell + (0 + contrasts(cell) | subject)"
CELL_SCALE, SPREAD_SCALE = 2.5, 1.0
SAMPLING = Sampling(tune=200, draws=800)

_PILOT = Run(chains=1, tune=100, draws=50, target_accept=0.8)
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


class _Draws(NamedTuple):
    """Each begins with (chain, draw)."""

    cell: Floats
    spread: Floats
    offsets: Floats  # (..., contrast, subject)


class CellRegression:
    """`cell_model` as the sampler takes it. Each count is a condition."""

    def __init__(self, counts: pd.DataFrame, coding: Floats) -> None:
        counts, (n_cells, n_contrasts) = counts.sort_values("subject", kind="stable"), coding.shape
        self._cell, (subject_of, subjects) = counts["cell"].to_numpy(), pd.factorize(counts["subject"])
        self._hits, self._n = counts[["hits", "n"]].to_numpy(dtype=float).T
        self._shapes = {"cell": (n_cells,), "spread": (n_contrasts,)}
        priors = [f"Normal(0, {CELL_SCALE})"] * n_cells + [f"HalfNormal({SPREAD_SCALE})"] * n_contrasts
        self._model = MixedModel(
            coefficients=(np.eye(n_cells)[:, self._cell], np.ones((n_cells, 1))),
            offsets=(coding[self._cell].T, np.ones((n_contrasts, 1))),
            subject_of=subject_of,
            included=np.ones(len(subjects)),
            priors=list(filter(None, map(compile_prior, priors))),
            likelihood=binomial_likelihood(self._hits, self._n),
            group_of=np.empty(0, dtype=np.int64),
        )

    def for_nutpie(self, guide: _Draws | None = None) -> Any:
        """The likelihood is approximated around a few of `guide`'s draws, or else around the observed shares."""
        model = self._model
        if guide:
            cell, spread, offsets = (np.concatenate(draws[:, -50:]) for draws in guide)
            log_odds = cell[:, self._cell] + np.einsum("djc,jc->dc", offsets[..., model.subject_of], model.offsets[0])
        else:
            cell, spread = np.zeros((1, model.n_coefficients)), np.ones((1, model.n_offsets))
            log_odds = logit((self._hits + 0.5) / (self._n + 1))[None]
        typical = Population(cell, spread[..., None] * np.eye(model.n_offsets), group_sigma=np.empty((1, 0)))
        return compile_model(model, approximate(model, of_counts(self._hits, self._n, log_odds), typical), self._shapes)

    def sample(self, run: Run, seed: int, guide: _Draws | None = None) -> tuple[_Draws, int]:
        """Also counts the divergent draws."""
        names = [*self._shapes, "z"]
        tree = run_nutpie(self.for_nutpie(guide), names, run, seed)
        cell, spread, z = (tree.posterior[name].to_numpy() for name in names)
        return _Draws(cell, spread, spread[..., None] * z), int(tree.sample_stats["diverging"].sum())


def fit_cells(counts: pd.DataFrame, coding: Floats, effects: Floats, seed: int) -> CellFit:
    """Sample with more and more care, until the cells, their (cell, effect) weighted sums and the spreads converge."""
    regression = CellRegression(counts, coding)
    draws, _ = regression.sample(_PILOT, seed + 2**40)
    for attempt, run in enumerate(SAMPLING.attempts):
        draws, divergences = regression.sample(run, seed + attempt, draws)
        probability = _population_mean(draws.cell, np.sqrt(draws.spread**2 @ coding.T**2))
        watched = np.concatenate([probability, probability @ effects, draws.spread], axis=2)
        convergence = Convergence(
            r_hat=float(array_stats.rhat(watched, 0, 1).max()),
            ess_bulk=float(array_stats.ess(watched, 0, 1).min()),
            subject_r_hat=float(array_stats.rhat(draws.offsets, 0, 1, method="split").max()),
            divergences=divergences,
            draws=run.chains * run.draws,
            ess_tail=tail_ess(np.moveaxis(watched, 2, 0)),
        )
        if not convergence.failures:
            break
    return CellFit(probability, draws.cell, convergence)


def _population_mean(log_odds: Floats, spread: Floats) -> Floats:
    total = np.zeros(log_odds.shape)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        total += weight * expit(log_odds + node * spread)
    return total / _WEIGHTS.sum()

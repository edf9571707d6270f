"""A hierarchical logistic regression on counts, written in Bambi and sampled by nutpie."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from nutpie.compiled_pyfunc import from_pyfunc
from scipy.special import expit, logit

from hbelief._util.arrays import Flags, Floats
from hbelief.checks.behaviour.density import Counts, StandIn, counts_in, log_density, stand_in_at
from hbelief.inference.posterior import Sampling
from hbelief.inference.sampler.convergence import Convergence, tail_ess
from hbelief.inference.sampler.nuts import Run, run_nutpie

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
    # Imported only now: it is slow to load, and MAP fits and workers never need it.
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


def fit_cells(model: Any, effects: Floats, seed: int) -> CellFit:
    """Sample with more and more care, until the cells, their (cell, effect) weighted sums and the spreads converge."""
    counts = counts_in(model)
    raw = logit((counts.hits + 0.5) / (counts.n + 1))
    draws = _sample(counts, stand_in_at(counts, raw[None], np.ones(counts.contrasts.shape[1])), _PILOT, seed + 2**40)
    for attempt, run in enumerate(SAMPLING.attempts):
        stand_in = stand_in_at(counts, draws.of_counts(counts), draws.spread.mean(axis=(0, 1)))
        draws = _sample(counts, stand_in, run, seed + attempt)
        probability = _population_mean(draws.cell, np.sqrt(draws.spread**2 @ counts.coding.T**2))
        watched = np.concatenate([probability, probability @ effects, draws.spread], axis=2)
        convergence = Convergence(
            r_hat=float(array_stats.rhat(watched, 0, 1).max()),
            ess_bulk=float(array_stats.ess(watched, 0, 1).min()),
            subject_r_hat=float(array_stats.rhat(draws.deviation, 0, 1, method="split").max()),
            divergences=int(draws.diverging.sum()),
            draws=draws.diverging.size,
            ess_tail=tail_ess(np.moveaxis(watched, 2, 0)),
        )
        if not convergence.failures:
            break
    return CellFit(probability, draws.cell, convergence)


class _Draws(NamedTuple):
    """Each begins with (chain, draw)."""

    cell: Floats
    spread: Floats
    deviation: Floats  # (..., subject, contrast)
    diverging: Flags

    def of_counts(self, counts: Counts) -> Floats:
        """A few (draw, count) log-odds."""
        cell, deviation = (np.concatenate(each[:, -50:]) for each in (self.cell, self.deviation))
        return cell[:, counts.cell] + np.einsum("dcj,cj->dc", deviation[:, counts.subject], counts.contrasts)


def _sample(counts: Counts, stand_in: StandIn, run: Run, seed: int) -> _Draws:
    n_cells = counts.cell.max() + 1
    n_group = n_cells + counts.contrasts.shape[1]
    size = int(n_group + stand_in.precision[:, 0].size)
    # Numba takes plain tuples several times faster than named ones.
    given = tuple(counts), tuple(stand_in)

    def expand(position: Floats) -> dict[str, Floats]:
        _, _, cell, deviation = log_density(position, *given)
        return {"values": np.concatenate([cell, position[n_cells:n_group], deviation.ravel()])}

    compiled = from_pyfunc(
        size,
        lambda: lambda position: log_density(position, *given)[:2],
        lambda *seeds_and_chain: expand,
        [np.dtype(float)],
        [(size,)],
        ["values"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )
    # More cores would only contend for Python's lock.
    trace = run_nutpie(compiled, run, seed, cores=1)
    cell, log_spread, deviation = np.split(trace.posterior["values"].to_numpy()[:, :: run.thin], [n_cells, n_group], 2)
    deviation = deviation.reshape(run.chains, run.draws, *stand_in.precision.shape[:2])
    return _Draws(cell, np.exp(log_spread), deviation, trace.sample_stats["diverging"].to_numpy())


def _population_mean(log_odds: Floats, spread: Floats) -> Floats:
    total = np.zeros(log_odds.shape)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        total += weight * expit(log_odds + node * spread)
    return total / _WEIGHTS.sum()

"""nutpie's NUTS, for a model that only PyMC can compile."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
import xarray as xr

from hbelief._util.threads import cores
from hbelief.inference.sampler.runs import Run

_STATISTICS = ["diverging", "energy", "depth", "n_steps", "step_size", "mean_tree_accept", "logp"]


def compile_for_nuts(model: Any, names: Sequence[str]) -> Any:
    # Imported only now: it is slow to load, and most fits never need it.
    import nutpie

    # With fast math, fresh and cached code round differently, and one seed would give two results.
    with pytensor.config.change_flags(numba__fastmath=False):
        return nutpie.compile_pymc_model(model, var_names=list(names))


def run_nutpie(
    compiled: Any, names: Sequence[str], run: Run, seed: int, done: Callable[[int], None] = lambda iterations: None
) -> xr.DataTree:
    """The named variables' draws after tuning, thinned."""
    import nutpie

    # A blocking call would swallow Ctrl-C and return the chains cut short.
    trace = nutpie.sample(
        compiled,
        chains=run.chains,
        cores=min(run.chains, cores()),
        tune=run.tune,
        draws=run.draws * run.thin,
        target_accept=run.target_accept,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
        progress_callback=lambda chains: done(sum(chain.finished_draws for chain in chains)),
        blocking=False,
    ).wait()
    kept = {"draw": slice(run.thin - 1, None, run.thin)}
    statistics = trace.sample_stats.to_dataset()[_STATISTICS]
    # Thinning must not hide a divergence.
    diverging = statistics["diverging"].to_numpy().reshape(run.chains, run.draws, run.thin).any(axis=2)
    groups = {
        "posterior": trace.posterior.to_dataset()[list(names)].isel(kept),
        "sample_stats": statistics.isel(kept).assign(diverging=(("chain", "draw"), diverging)),
    }
    numbered = {"draw": np.arange(run.draws)}
    return xr.DataTree.from_dict(
        {name: group.assign_coords(numbered).copy(deep=True) for name, group in groups.items()}
    )

"""Running nutpie on the hierarchical model."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pytensor
import xarray as xr
from nutpie.compile_pymc import CompiledPyMCModel

from hbelief.arrays import Floats
from hbelief.engine.likelihood import KernelLikelihood, Likelihood
from hbelief.errors import InputError
from hbelief.inference.density import Density, compile_density, data_table
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.model import hierarchical_model
from hbelief.inference.priors import Priors
from hbelief.logs.log import ChoiceLog

_STATISTICS = ["diverging", "energy", "depth", "n_steps", "step_size", "mean_tree_accept", "logp"]


@dataclass(frozen=True)
class Run:
    """Of `draws * thin` draws in each chain, every `thin`-th is kept."""

    chains: int
    tune: int
    draws: int
    target_accept: float
    thin: int = 1


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Sampler:
    """Compiled once; then samples any subset of the subjects."""

    def __init__(self, log: ChoiceLog, likelihood: Likelihood, priors: Priors) -> None:
        self.log, self.likelihood, self.hierarchy = log, likelihood, Hierarchy(likelihood.learner)
        self.for_nutpie = _compile(log, likelihood, priors)

    def sample(
        self,
        run: Run,
        seed: int,
        done: Callable[[int], None] = lambda draws: None,
        without: int | None = None,
    ) -> xr.DataTree:
        """Draws of the model's free variables. `done` hears how many iterations all chains have finished."""
        included = np.where(np.arange(len(self.log.subjects)) == without, 0.0, 1.0)
        try:
            running = nutpie.sample(
                self.for_nutpie(included),
                chains=run.chains,
                cores=min(run.chains, n_cores()),
                tune=run.tune,
                draws=run.draws * run.thin,
                target_accept=run.target_accept,
                seed=seed,
                save_warmup=False,
                progress_bar=False,
                progress_callback=lambda chains: done(sum(chain.finished_draws for chain in chains)),
                blocking=False,
            )
            trace = running.wait()
        except RuntimeError as error:
            raise InputError(
                f"Sampling {self.likelihood.learner.name!r} failed: {error}. Check its priors and, in a learner of "
                "your own, that the likelihood and its gradient are finite for all parameter values."
            ) from error
        kept = {"draw": slice(run.thin - 1, None, run.thin)}
        statistics = trace.sample_stats.to_dataset()[_STATISTICS]
        # Thinning must not hide a divergence.
        diverging = statistics["diverging"].coarsen(draw=run.thin, coord_func="max").any()  # type: ignore[attr-defined]
        groups = {
            "posterior": trace.posterior.to_dataset()[[*self.hierarchy.group_names, "z"]].isel(kept),
            "sample_stats": statistics.isel(kept).assign(diverging=diverging.variable),
        }
        labelled = {name: group.assign_coords(draw=np.arange(run.draws)) for name, group in groups.items()}
        return xr.DataTree.from_dict({name: group.copy(deep=True) for name, group in labelled.items()})


def _compile(log: ChoiceLog, likelihood: Likelihood, priors: Priors) -> Callable[[Floats], Any]:
    if isinstance(likelihood, KernelLikelihood):
        density = compile_density(likelihood.learner, log.lanes.n_options, tuple(priors.items()))
        if density:
            return lambda included: _as_nutpie_model(log, likelihood, density, included)
    # With fast math, freshly compiled and cached code round differently, and one seed would give two results.
    with pytensor.config.change_flags(numba__fastmath=False):
        compiled = nutpie.compile_pymc_model(hierarchical_model(log, likelihood, priors), var_names=[])
    return lambda included: compiled.with_data(included=included)


def _as_nutpie_model(log: ChoiceLog, likelihood: KernelLikelihood, density: Density, included: Floats) -> Any:
    hierarchy = Hierarchy(likelihood.learner)
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(hierarchy.group_names, ())
    shapes["z"] = (len(hierarchy.names), len(log.subjects))
    centre = np.concatenate([density.centre, np.zeros(shapes["z"]).ravel()])
    return CompiledPyMCModel(
        compiled_logp_func=density.log_density,
        compiled_expand_func=density.expand,
        initial_point_func=lambda seed: centre + np.random.default_rng(seed).uniform(-1, 1, len(centre)),
        user_data=data_table(likelihood.packs, included),
        shared_data={**likelihood.packs._asdict(), "included": included},
        shared_var_keys={},
        n_expanded=len(centre),
        shape_info=(list(shapes), None, list(shapes.values())),
        dims={"z": ("coordinate", "subject")},
        logp_func=None,
        expand_func=None,
        _n_dim=len(centre),
        _shapes=shapes,
        _coords={"coordinate": hierarchy.names, "subject": log.subjects},
    )

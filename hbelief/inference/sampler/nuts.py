"""Running nutpie on the hierarchical model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import nutpie
import pytensor
import xarray as xr
from joblib import cpu_count
from nutpie.compile_pymc import CompiledPyMCModel

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.engine.kernel import KernelRunner
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.formulas.building import design_of
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.model import dims_and_coords, hierarchical_model, prior_text
from hbelief.inference.priors import Priors
from hbelief.inference.sampler.approximations import blank_stand_ins, fit_stand_ins
from hbelief.inference.sampler.c_functions import CompiledPrior, compile_prior
from hbelief.inference.sampler.density import compile_density
from hbelief.inference.sampler.density_data import DensityData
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

    @property
    def iterations(self) -> int:
        return self.chains * (self.tune + self.draws * self.thin)


def run_nutpie(compiled: Any, run: Run, seed: int, **options: Any) -> Any:
    """Every draw after tuning, not yet thinned."""
    # A blocking call would swallow Ctrl-C and return the chains cut short.
    return nutpie.sample(
        compiled,
        chains=run.chains,
        tune=run.tune,
        draws=run.draws * run.thin,
        target_accept=run.target_accept,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
        **options,
    ).wait()


class Sampler:
    """Compiled once; then samples all subjects, or all but one."""

    def __init__(self, log: ChoiceLog, likelihood: Likelihood, priors: Priors, design: Design | None = None) -> None:
        self.log, self.hierarchy = log, Hierarchy(likelihood.learner, design or design_of(log))
        self.likelihood = likelihood.regrouped(self.hierarchy.design.conditions.of_lane)
        """Of each condition."""
        variables = self.hierarchy.variables
        self._priors: list[CompiledPrior] = []
        if likelihood.engine == "kernel":
            compiled = [compile_prior(prior_text(each, priors)) for each in variables for _ in range(each.size)]
            if all(compiled):
                self._priors = list(filter(None, compiled))
        if not self._priors:
            # With fast math, fresh and cached code round differently, and one seed would give two results.
            with pytensor.config.change_flags(numba__fastmath=False):
                model = hierarchical_model(log, self.hierarchy, self.likelihood, priors)
                self._by_pytensor = nutpie.compile_pymc_model(model, var_names=[each.name for each in variables])

    def sample(
        self,
        run: Run,
        seed: int,
        guide: Draws | None = None,
        without: int | None = None,
        done: Callable[[int], None] = lambda iterations: None,
    ) -> xr.DataTree:
        """Draws of the model's free variables.

        `guide` holds earlier draws that shape the change of variables. Failing those, the first third of tuning
        is a pilot run that makes some. `done` hears how many of the run's iterations are over.
        """
        included = np.where(np.arange(len(self.log.subjects)) == without, 0.0, 1.0)
        spent = 0
        if self._priors and guide is None:
            pilot = replace(run, tune=run.tune // 6, draws=run.tune // 6, thin=1)
            tree = self._sample(self.for_nutpie(included), pilot, seed + 2**40, done)
            guide, spent = draws_of(tree.posterior.to_dataset(), self.hierarchy), pilot.iterations
            run = replace(run, tune=run.tune - pilot.tune - pilot.draws)
        return self._sample(self.for_nutpie(included, guide), run, seed, lambda count: done(spent + count))

    def for_nutpie(self, included: Floats, guide: Draws | None = None) -> Any:
        if not (self._priors and isinstance(self.likelihood.runner, KernelRunner)):
            return self._by_pytensor.with_data(included=included)
        hierarchy, shape = self.hierarchy, (len(self.hierarchy.offsets), len(included))
        stand_ins = blank_stand_ins(hierarchy, len(included))
        centre = np.concatenate([[each.centre for each in self._priors], np.zeros(np.prod(shape))])
        reach = np.ones_like(centre)
        if guide:
            stand_ins = fit_stand_ins(hierarchy, self.likelihood, guide, included)
            n_coefficients = len(stand_ins[1].pull)
            # Chains must start further apart than the posterior is wide, or R-hat could not tell.
            centre[:n_coefficients], reach[:n_coefficients] = 0, 3
        data = DensityData(hierarchy, self.likelihood.runner, self._priors, included, stand_ins)
        shapes = {each.name: () if each.labels is None else (each.size,) for each in hierarchy.variables} | {"z": shape}
        (dims, coords), (log_density, expand) = dims_and_coords(hierarchy, self.log), compile_density()
        return CompiledPyMCModel(
            compiled_logp_func=log_density,
            compiled_expand_func=expand,
            initial_point_func=lambda seed: centre + np.random.default_rng(seed).uniform(-reach, reach),
            user_data=data.table,
            shared_data=data.arrays,
            shared_var_keys={},
            n_expanded=len(centre),
            shape_info=(list(shapes), None, list(shapes.values())),
            dims=dims,
            logp_func=None,
            expand_func=None,
            _n_dim=len(centre),
            _shapes=shapes,
            _coords=coords,
        )

    def _sample(self, compiled: Any, run: Run, seed: int, done: Callable[[int], None]) -> xr.DataTree:
        try:
            trace = run_nutpie(
                compiled,
                run,
                seed,
                cores=min(run.chains, cpu_count()),
                progress_callback=lambda chains: done(sum(chain.finished_draws for chain in chains)),
            )
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise InputError(
                f"Sampling {self.likelihood.learner.name!r} failed: {reason}. Check its priors and, in a learner of "
                "your own, that the likelihood and its gradient are finite for all parameter values."
            ) from error
        kept = {"draw": slice(run.thin - 1, None, run.thin)}
        statistics = trace.sample_stats.to_dataset()[_STATISTICS]
        # Thinning must not hide a divergence.
        diverging = statistics["diverging"].to_numpy().reshape(run.chains, run.draws, run.thin).any(axis=2)
        free = [*(each.name for each in self.hierarchy.variables), "z"]
        groups = {
            "posterior": trace.posterior.to_dataset()[free].isel(kept),
            "sample_stats": statistics.isel(kept).assign(diverging=(("chain", "draw"), diverging)),
        }
        numbered = {"draw": np.arange(run.draws)}
        return xr.DataTree.from_dict(
            {name: each.assign_coords(numbered).copy(deep=True) for name, each in groups.items()}
        )

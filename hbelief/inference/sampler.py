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

from hbelief.arrays import Floats
from hbelief.engine.likelihood import KernelLikelihood, Likelihood
from hbelief.errors import InputError
from hbelief.inference.density import Density, DensityData, compile_density
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.model import hierarchical_model
from hbelief.inference.priors import Priors
from hbelief.inference.transport import fit_stand_ins, stand_in_size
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


class Sampler:
    """Compiled once; then samples all subjects, or all but one."""

    def __init__(self, log: ChoiceLog, likelihood: Likelihood, priors: Priors) -> None:
        self.log, self.likelihood, self.hierarchy = log, likelihood, Hierarchy(likelihood.learner)
        self._density: Density | None = None
        if isinstance(likelihood, KernelLikelihood):
            self._density = compile_density(likelihood.learner, log.lanes.n_options, tuple(priors.items()))
        if not self._density:
            # With fast math, fresh and cached code round differently, and one seed would give two results.
            with pytensor.config.change_flags(numba__fastmath=False):
                model = hierarchical_model(log, likelihood, priors)
                self._by_pytensor = nutpie.compile_pymc_model(model, var_names=self.hierarchy.group_names)

    def sample(
        self,
        run: Run,
        seed: int,
        guide: Draws | None = None,
        without: int | None = None,
        done: Callable[[int], None] = lambda iterations: None,
    ) -> xr.DataTree:
        """Draws of the model's free variables.

        `guide` holds earlier draws that shape the change of variables. Failing those, the first fifth of tuning
        is a pilot run that makes some. `done` hears how many of the run's iterations are over.
        """
        included = np.where(np.arange(len(self.log.subjects)) == without, 0.0, 1.0)
        spent = 0
        if self._density and guide is None:
            pilot = replace(run, tune=run.tune // 10, draws=run.tune // 10, thin=1)
            tree = self._sample(self.for_nutpie(included), pilot, seed + 2**40, done)
            guide, spent = draws_of(tree.posterior.to_dataset(), self.hierarchy), pilot.iterations
            run = replace(run, tune=run.tune - pilot.tune - pilot.draws)
        return self._sample(self.for_nutpie(included, guide), run, seed, lambda count: done(spent + count))

    def for_nutpie(self, included: Floats, guide: Draws | None = None) -> Any:
        if not (self._density and isinstance(self.likelihood, KernelLikelihood)):
            return self._by_pytensor.with_data(included=included)
        names, subjects = self.hierarchy.names, self.log.subjects
        stand_ins = np.zeros((len(subjects), stand_in_size(len(names))))
        if guide:
            stand_ins = fit_stand_ins(self.likelihood, guide) * included[:, None]
        data = DensityData(self.likelihood.packs, included, stand_ins)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(self.hierarchy.group_names, ())
        shapes["z"] = (len(names), len(subjects))
        centre = np.concatenate([self._density.centre, np.zeros(len(names) * len(subjects))])
        return CompiledPyMCModel(
            compiled_logp_func=self._density.log_density,
            compiled_expand_func=self._density.expand,
            initial_point_func=lambda seed: centre + np.random.default_rng(seed).uniform(-1, 1, len(centre)),
            user_data=data.table,
            shared_data=data.arrays,
            shared_var_keys={},
            n_expanded=len(centre),
            shape_info=(list(shapes), None, list(shapes.values())),
            dims={"z": ("coordinate", "subject")},
            logp_func=None,
            expand_func=None,
            _n_dim=len(centre),
            _shapes=shapes,
            _coords={"coordinate": names, "subject": subjects},
        )

    def _sample(self, compiled: Any, run: Run, seed: int, done: Callable[[int], None]) -> xr.DataTree:
        try:
            # A blocking call would swallow Ctrl-C and return the chains cut short.
            trace = nutpie.sample(
                compiled,
                chains=run.chains,
                cores=min(run.chains, cpu_count()),
                tune=run.tune,
                draws=run.draws * run.thin,
                target_accept=run.target_accept,
                seed=seed,
                save_warmup=False,
                progress_bar=False,
                progress_callback=lambda chains: done(sum(chain.finished_draws for chain in chains)),
                blocking=False,
            ).wait()
        except RuntimeError as error:
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise InputError(
                f"Sampling {self.likelihood.learner.name!r} failed: {reason}. Check its priors and, in a learner of "
                "your own, that the likelihood and its gradient are finite for all parameter values."
            ) from error
        kept = {"draw": slice(run.thin - 1, None, run.thin)}
        statistics = trace.sample_stats.to_dataset()[_STATISTICS]
        # Thinning must not hide a divergence.
        diverging = statistics["diverging"].to_numpy().reshape(run.chains, run.draws, run.thin).any(axis=2)
        groups = {
            "posterior": trace.posterior.to_dataset()[[*self.hierarchy.group_names, "z"]].isel(kept),
            "sample_stats": statistics.isel(kept).assign(diverging=(("chain", "draw"), diverging)),
        }
        numbered = {"draw": np.arange(run.draws)}
        return xr.DataTree.from_dict(
            {name: each.assign_coords(numbered).copy(deep=True) for name, each in groups.items()}
        )

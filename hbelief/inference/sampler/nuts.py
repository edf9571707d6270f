"""Running nutpie on a mixed model, and on a learner's hierarchy as one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import nutpie
import pytensor
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.threads import cores
from hbelief.engine.kernel import KernelRunner
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.private_apis import nutpie_model
from hbelief.inference.coordinates import coordinates_of
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.formulas.building import design_of
from hbelief.inference.free_variables import dims_and_coords, prior_text
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.priors import Priors
from hbelief.inference.sampler.approximations import Approximation, approximate, blank_approximation, of_learner
from hbelief.inference.sampler.c_functions import CompiledPrior, compile_prior, learner_likelihood
from hbelief.inference.sampler.density import compile_density
from hbelief.inference.sampler.density_data import DensityData
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.starts import Starts, SubjectsLikelihood
from hbelief.logs.log import ChoiceLog

_STATISTICS = ["diverging", "energy", "depth", "n_steps", "step_size", "mean_tree_accept", "logp"]
_GUIDING_DRAWS = 400
_DEPTH, _PILOT_DEPTH = 10, 5
"""A pilot needs only each subject's own posterior. Long trajectories would go on moving the population against them."""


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


def compile_model(
    model: MixedModel,
    approximation: Approximation | None,
    shapes: Mapping[str, tuple[int, ...]],
    dims: Mapping[str, tuple[str, ...]] | None = None,
    coords: Mapping[str, list[str]] | None = None,
    of_subjects: SubjectsLikelihood | None = None,
) -> Any:
    """For nutpie. `shapes` names the population's variables, in the order of their priors. Subjects' `z` follows."""
    data = DensityData(model, approximation or blank_approximation(model))
    start = Starts(model, approximation, data, of_subjects)
    shapes = {**shapes, "z": (model.n_offsets, len(model.included))}
    return nutpie_model(*compile_density(), data.table, data, start, shapes, dims or {}, coords or {})


def run_nutpie(
    compiled: Any, names: Sequence[str], run: Run, seed: int, done: Callable[[int], None] = lambda iterations: None,
    depth: int = _DEPTH,
) -> xr.DataTree:  # fmt: skip
    """The named variables' draws after tuning, thinned. A trajectory has at most `2**depth` steps."""
    # A blocking call would swallow Ctrl-C and return the chains cut short.
    trace = nutpie.sample(
        compiled,
        chains=run.chains,
        cores=min(run.chains, cores()),
        tune=run.tune,
        draws=run.draws * run.thin,
        target_accept=run.target_accept,
        maxdepth=depth,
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


class Sampler:
    """Compiled once; then samples all subjects, or all but one."""

    def __init__(
        self, log: ChoiceLog, likelihood: Likelihood, priors: Priors, hierarchy: Hierarchy | None = None
    ) -> None:
        """The default hierarchy has no formulas."""
        self.log, self.hierarchy = log, hierarchy or Hierarchy(likelihood.learner, design_of(log))
        self.likelihood = likelihood.regrouped(self.hierarchy.design.conditions.of_lane)
        """Of each condition."""
        variables = self.hierarchy.variables
        self._priors: list[CompiledPrior] = []
        if likelihood.engine == "kernel":
            compiled = [compile_prior(prior_text(free, priors)) for free in variables for _ in range(free.size)]
            if all(compiled):
                self._priors = list(filter(None, compiled))
        if not self._priors:
            # Imported only now, since it brings in PyMC.
            from hbelief.inference.model import hierarchical_model

            # With fast math, fresh and cached code round differently, and one seed would give two results.
            with pytensor.config.change_flags(numba__fastmath=False):
                model = hierarchical_model(log, self.hierarchy, self.likelihood, priors)
                self._by_pytensor = nutpie.compile_pymc_model(model, var_names=[free.name for free in variables])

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
            tree = self._sample(self.for_nutpie(included), pilot, seed + 2**40, done, _PILOT_DEPTH)
            guide, spent = draws_of(tree.posterior.to_dataset(), self.hierarchy), pilot.iterations
            run = replace(run, tune=run.tune - pilot.tune - pilot.draws)
        return self._sample(self.for_nutpie(included, guide), run, seed, lambda count: done(spent + count))

    def for_nutpie(self, included: Floats, guide: Draws | None = None) -> Any:
        if not (self._priors and isinstance(self.likelihood.runner, KernelRunner)):
            return self._by_pytensor.with_data(included=included)
        hierarchy, runner = self.hierarchy, self.likelihood.runner
        columns = [*hierarchy.fixed, *(hierarchy.grouped[place] for place in hierarchy.group_of)]
        usual = {parameter.name: parameter.usual_links for parameter in hierarchy.learner.parameters}
        model = MixedModel(
            coefficients=hierarchy.coefficient_arrays,
            offsets=hierarchy.offset_arrays,
            subject_of=hierarchy.design.conditions.subject,
            included=included,
            priors=self._priors,
            likelihood=learner_likelihood(tuple(own.support for own in hierarchy.learner.parameters), runner),
            group_of=hierarchy.group_of,
            directions=[column.direction.name for column in columns],
            usual=[usual.get(coordinate.name) for coordinate in coordinates_of(hierarchy.learner)],
        )
        approximation = None
        if guide:
            guide = guide.thinned(_GUIDING_DRAWS)
            approximation = approximate(model, of_learner(hierarchy, self.likelihood, guide), guide.population)
        shapes = {free.name: () if free.labels is None else (free.size,) for free in hierarchy.variables}
        return compile_model(model, approximation, shapes, *dims_and_coords(hierarchy, self.log), self._of_subjects)

    def _of_subjects(self, population: Floats, z: Floats) -> Floats:
        hierarchy, subject = self.hierarchy, self.hierarchy.design.conditions.subject
        by_condition = self.likelihood.value(Draws(hierarchy.population(population), z).points(hierarchy))
        return np.add.reduceat(by_condition, np.flatnonzero(np.diff(subject, prepend=-1)), axis=1)

    def _sample(
        self, compiled: Any, run: Run, seed: int, done: Callable[[int], None], depth: int = _DEPTH
    ) -> xr.DataTree:
        names = [*(free.name for free in self.hierarchy.variables), "z"]
        try:
            return run_nutpie(compiled, names, run, seed, done, depth)
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise InputError(
                f"Sampling {self.likelihood.learner.name!r} failed: {reason}. Check its priors and, in a learner of "
                "your own, that the likelihood and its gradient are finite for all parameter values."
            ) from error

"""Sampling a learner's hierarchy: by blockwise chains where its density compiles, and otherwise by NUTS."""

from collections.abc import Callable
from functools import cache, partial
from itertools import count

import numpy as np
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.engine.kernel import KernelRunner
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.coordinates import coordinates_of
from hbelief.inference.draws import Draws
from hbelief.inference.formulas.building import design_of
from hbelief.inference.free_variables import dims_and_coords, prior_text
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.priors import Priors
from hbelief.inference.sampler.c_functions import compile_prior, learner_likelihood
from hbelief.inference.sampler.chains import Chains, Sampled
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.nuts import compile_for_nuts, run_nutpie
from hbelief.inference.sampler.runs import Run
from hbelief.inference.sampler.target import Target
from hbelief.logs.log import ChoiceLog

type Done = Callable[[int], None]
"""Hears how many of a run's iterations are over."""


class Sampler:
    """Compiled once; then samples all subjects, or all but one."""

    def __init__(
        self, log: ChoiceLog, likelihood: Likelihood, priors: Priors, hierarchy: Hierarchy | None = None
    ) -> None:
        """The default hierarchy has no formulas."""
        self.log, self.hierarchy = log, hierarchy or Hierarchy(likelihood.learner, design_of(log))
        self.likelihood = likelihood.regrouped(self.hierarchy.design.conditions.of_lane)
        """Of each condition."""
        self.model = self._as_mixed_model(priors)
        """None for the scan engine, and with a prior that has no vector form."""
        names = [free.name for free in self.hierarchy.variables]
        if self.model:
            target = Target(self.model)
            target.at(np.zeros(target.n_variables))  # So that compiling is not shown as sampling.
        else:
            # Imported only now, since it brings in PyMC.
            from hbelief.inference.model import hierarchical_model

            self._for_nuts = compile_for_nuts(hierarchical_model(log, self.hierarchy, self.likelihood, priors), names)
        self._names = [*names, "z"]

    def _as_mixed_model(self, priors: Priors) -> MixedModel | None:
        hierarchy, runner = self.hierarchy, self.likelihood.runner
        if not isinstance(runner, KernelRunner):
            return None
        compiled = [compile_prior(prior_text(free, priors)) for free in hierarchy.variables for _ in range(free.size)]
        if not all(compiled):
            return None
        columns = [*hierarchy.fixed, *(hierarchy.grouped[place] for place in hierarchy.group_of)]
        usual = {parameter.name: parameter.usual_links for parameter in hierarchy.learner.parameters}
        return MixedModel(
            coefficients=hierarchy.coefficient_arrays,
            offsets=hierarchy.offset_arrays,
            subject_of=hierarchy.design.conditions.subject,
            included=np.ones(len(self.log.subjects)),
            priors=list(filter(None, compiled)),
            likelihood=learner_likelihood(tuple(own.support for own in hierarchy.learner.parameters), runner),
            group_of=hierarchy.group_of,
            population=hierarchy.population,
            directions=[column.direction.name for column in columns],
            usual=[usual.get(coordinate.name) for coordinate in coordinates_of(hierarchy.learner)],
        )

    def sample(self, run: Run, seed: int, guide: Draws | None = None, without: int | None = None) -> xr.DataTree:
        """Draws of the model's free variables. `guide` holds draws from near the posterior, to start around."""
        return self.attempts(seed, guide, without)(run, lambda iterations: None)

    def attempts(
        self, seed: int, guide: Draws | None = None, without: int | None = None
    ) -> Callable[[Run, Done], xr.DataTree]:
        """The same, for one run after another. Blockwise chains go on from where they stopped."""
        included, seeds = np.where(np.arange(len(self.log.subjects)) == without, 0.0, 1.0), count(seed)
        chains = self.model and cache(partial(Chains, self.model._replace(included=included), seed=seed, guide=guide))

        def sample(run: Run, done: Done) -> xr.DataTree:
            try:
                if chains:
                    return self._labelled(chains(run.chains).sample(run, done))
                return run_nutpie(self._for_nuts.with_data(included=included), self._names, run, next(seeds), done)
            except RuntimeError as error:
                raise_if_out_of_memory(error)
                reason = " ".join(str(error).partition("Stack backtrace")[0].split())
                raise InputError(
                    f"Sampling {self.likelihood.learner.name!r} failed: {reason}. Check its priors and, in a learner "
                    "of your own, that the likelihood and its gradient are finite for all parameter values."
                ) from error

        return sample

    def _labelled(self, sampled: Sampled) -> xr.DataTree:
        (dims, labels), shape = dims_and_coords(self.hierarchy, self.log), sampled.values.shape[:2]
        numbered = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}

        def variable(name: str, values: Floats) -> tuple[tuple[str, ...], Floats]:
            own = dims.get(name, ())
            return (*numbered, *own), values.reshape(*shape, *(len(labels[dim]) for dim in own)).copy()

        parts = np.split(sampled.values, np.cumsum([free.size for free in self.hierarchy.variables]), axis=2)
        posterior = {name: variable(name, part) for name, part in zip(self._names, parts, strict=True)}
        statistics = {name: (tuple(numbered), values) for name, values in sampled.statistics.items()}
        return xr.DataTree.from_dict(
            {"posterior": xr.Dataset(posterior, numbered | labels), "sample_stats": xr.Dataset(statistics, numbered)}
        )

"""A mixed model's posterior in the variables that chains move in: where they start, and how subjects jump."""

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.threads import in_threads
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Population
from hbelief.inference.sampler.approximations import approximate, blank_approximation
from hbelief.inference.sampler.c_functions import CompiledLikelihood
from hbelief.inference.sampler.density_data import DensityData
from hbelief.inference.sampler.jumps import Jumps, fit_jumps
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.moves import Record, State, advance
from hbelief.inference.sampler.transport import Transport

_GUIDING_DRAWS, _DRAWS_FOR_JUMPS = 200, 400
_OLDER_THINNED = 2
"""Jumps are fitted to some earlier draws too, so that a mode that was once found stays in reach."""
_SUBJECTS_AT_ONCE = 32
_TRIES = 100
_FARTHEST = 3.0
"""In approximate standard deviations."""


class Target:
    def __init__(
        self, model: MixedModel, guide: Draws | None = None, earlier: "Target | None" = None,
        for_chains: CompiledLikelihood | None = None,
    ) -> None:  # fmt: skip
        """`guide` holds draws from near the posterior. Without any, the variables are the model's own.

        `for_chains` is another way to the model's likelihood, which only `advance` takes.
        """
        self.model, self._guided = model, guide is not None
        self._shape = size, n_subjects = model.n_offsets, len(model.included)
        self.n_variables = len(model.priors) + size * n_subjects
        self._approximation = approximate(model, guide.thinned(_GUIDING_DRAWS)) if guide else blank_approximation(model)
        self._data = self._data_for_chains = DensityData(model, self._approximation)
        if for_chains:
            self._data_for_chains = DensityData(model._replace(likelihood=for_chains), self._approximation)
        self._remembered: Draws | None = earlier._remembered if earlier else None
        if guide:
            self.aim_jumps(guide)
        else:
            normal = np.random.default_rng(0).normal(size=(1, size, _GUIDING_DRAWS))
            self._jumps = Jumps(*(part.repeat(n_subjects, axis=-1) for part in fit_jumps(normal, normal)))

    def aim_jumps(self, guide: Draws) -> None:
        """At these draws from near the posterior, and at those that were given before."""
        draws = guide.thinned(_DRAWS_FOR_JUMPS)
        if self._remembered:
            draws = draws.joined(self._remembered.take(slice(None, None, _OLDER_THINNED)))
        population, z = self._remembered = draws
        normal = np.random.default_rng(0).normal(size=(*z.shape[:2], 1))

        def fitted(first: int) -> Jumps:
            subjects = slice(first, first + _SUBJECTS_AT_ONCE)
            return fit_jumps(*self._standardised(population, subjects, z[..., subjects], normal))

        parts = in_threads(fitted, range(0, z.shape[2], _SUBJECTS_AT_ONCE))
        self._jumps = Jumps(*(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)))

    def _standardised(self, population: Population, subjects: slice, *all_z: Floats) -> list[Floats]:
        """The transport's inverse: from each (draw, offset, subject) `z` to (subject, offset, draw) values of `u`."""
        precision, pull, coupling = (part[subjects] for part in self._approximation.subjects)
        inverse, lower = np.linalg.inv(population.scale), np.tril_indices(self._shape[0])
        force = (pull[..., None] - coupling @ population.coefficients.T).swapaxes(0, 1)
        of_population, of_subjects = (inverse.mT @ inverse)[:, *lower].T, precision[:, *lower].T[..., None]
        transport = Transport(list(of_population), list(of_subjects), list(force), [0.0] * len(force), np.sqrt)
        return [np.stack(transport.u_of(list(np.moveaxis(population.scale @ z, 0, 2).copy())), axis=1) for z in all_z]

    def advance(self, state: State, draws: int, thin: int, rng: np.random.Generator) -> Record:
        return advance(self._data_for_chains.table, state, self._jumps, draws, thin, rng)

    def at(self, position: Floats) -> Record:
        """Without the axis of draws."""
        state = State(position, position, np.ones(1 + self._shape[1]), position)
        record = advance(self._data.table, state, self._jumps, 1, 0, np.random.default_rng(0))
        return Record(*(part[0] for part in record))

    def start(self, rng: np.random.Generator) -> Floats:
        """Chains must start further apart than the posterior is wide, or R-hat could not tell."""
        model, ranges = self.model, np.tile([-1.0, 1.0], (self.n_variables, 1))
        of_population = ranges[: len(model.priors)]
        of_population += [[prior.centre] for prior in model.priors]
        if self._guided:
            of_population[: model.n_coefficients] = -_FARTHEST, _FARTHEST
            of_population[self._approximation.knees > 0] = -2, 6
        else:
            for place, ends in enumerate(model.usual):
                of_population[place] = ends or of_population[place]
        position = rng.uniform(*ranges.T)
        for _ in range(_TRIES):
            found = self.at(position)
            finite = np.isfinite(found.gradient)
            if finite.all() and np.isfinite(found.log_density):
                return position
            # Subjects who are well placed stay, or many could never all be at once.
            position = np.where(finite & ~finite.all(), position, rng.uniform(*ranges.T))
        raise RuntimeError(f"the log-density or its gradient was not finite at any of {_TRIES} starts")

    def carried_over(self, earlier: "Target", position: Floats, rng: np.random.Generator) -> Floats:
        """For a chain that was at `position` in an earlier target: the same spreads, and each subject in their mode."""
        model, knees, values = self.model, self._approximation.knees, earlier.at(position).values
        (population, z), moved = model.draws(values[None]), position.copy()
        if not earlier._guided:
            moved[: model.n_coefficients] = moved[: model.n_coefficients].clip(-_FARTHEST, _FARTHEST)
        softplus = values[np.flatnonzero(knees)] / knees[knees > 0]
        moved[np.flatnonzero(knees)] = softplus + np.log(-np.expm1(-softplus))
        moved[len(knees) :] = self._standardised(population, slice(None), z)[0].T.ravel()
        found = self.at(moved)
        return moved if np.isfinite(found.log_density + found.gradient.sum()) else self.start(rng)

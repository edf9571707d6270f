"""A mixed model's posterior in the variables that chains move in: where they start, and how subjects jump."""

import numpy as np

from hbelief._util.arrays import Floats
from hbelief.inference.draws import Draws
from hbelief.inference.sampler.approximations import approximate, blank_approximation
from hbelief.inference.sampler.density_data import DensityData
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.moves import Jumps, Record, State, advance

_GUIDING_DRAWS = 200
_OLDER_THINNED = 4
"""The archive keeps some earlier draws, so that a mode that was once found stays in reach."""
_TRIES = 100
_FARTHEST = 3.0
"""In approximate standard deviations."""


class Target:
    def __init__(self, model: MixedModel, guide: Draws | None = None, earlier: "Target | None" = None) -> None:
        """`guide` holds draws from near the posterior. Without any, the variables are the model's own."""
        self.model, self._guided = model, guide is not None
        self._shape = size, n_subjects = model.n_offsets, len(model.included)
        self.n_variables = len(model.priors) + size * n_subjects
        self._archived: list[Floats] = []
        if guide is None:
            self._approximation = blank_approximation(model)
            archive = np.random.default_rng(0).normal(0, 0.5, (_GUIDING_DRAWS, *self._shape))
            reach = np.broadcast_to(np.eye(size), (n_subjects, size, size))
        else:
            population, z = guide = guide.thinned(_GUIDING_DRAWS)
            self._approximation, scale = approximate(model, guide), population.scale.mean(axis=0)
            self._archived = [population.coefficients, population.scale @ z]
            for place, older in enumerate(earlier._archived if earlier else ()):
                self._archived[place] = np.concatenate([self._archived[place], older[::_OLDER_THINNED]])
            archive, reach = self._standardised(scale, *self._archived), self._factor(scale).mT @ scale
        self._jumps = Jumps(archive.reshape(len(archive), -1).copy(), np.moveaxis(reach, 0, 2).copy())
        self._data = DensityData(model, self._approximation)

    def _factor(self, scale: Floats) -> Floats:
        """Each subject's L, as in `transport.py`."""
        inverse = np.linalg.inv(scale)
        return np.linalg.cholesky(inverse.T @ inverse + self._approximation.subjects.precision)

    def _standardised(self, scale: Floats, coefficients: Floats, offsets: Floats) -> Floats:
        """The transport's inverse at one scale, from (draw, offset, subject) offsets to `u`."""
        factor, (_, pull, coupling) = self._factor(scale), self._approximation.subjects
        return (factor.mT @ offsets.T - np.linalg.inv(factor) @ (pull[..., None] - coupling @ coefficients.T)).T

    def advance(self, state: State, draws: int, thin: int, rng: np.random.Generator) -> Record:
        return advance(self._data.table, state, self._jumps, draws, thin, rng)

    def at(self, position: Floats) -> Record:
        """Without the axis of draws."""
        state = State(position, position, np.ones(1 + self._shape[1]), position)
        return Record(*(part[0] for part in self.advance(state, 1, 0, np.random.default_rng(0))))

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
        u = self._standardised(population.scale[0], population.coefficients, population.scale @ z)
        moved[len(knees) :] = u.ravel()
        found = self.at(moved)
        return moved if np.isfinite(found.log_density + found.gradient.sum()) else self.start(rng)

"""Where chains start: the population far apart, and each subject somewhere that suits their choices."""

from collections.abc import Callable

import numpy as np

from hbelief._util.arrays import Floats
from hbelief.inference.sampler.approximations import Approximation
from hbelief.inference.sampler.density import compile_density
from hbelief.inference.sampler.density_data import DensityData
from hbelief.inference.sampler.mixed_model import MixedModel

type SubjectsLikelihood = Callable[[Floats, Floats], Floats]
"""From (point, variable) values of the population and (point, offset, subject) `z` to (point, subject) logarithms."""

_CANDIDATES = 8


class Starts:
    """A position for each seed."""

    def __init__(
        self, model: MixedModel, approximation: Approximation | None, data: DensityData,
        of_subjects: SubjectsLikelihood | None,
    ) -> None:  # fmt: skip
        self._data, self._of_subjects, self._shape = data, of_subjects, (model.n_offsets, len(model.included))
        self._ranges = np.array([(prior.centre - 1, prior.centre + 1) for prior in model.priors])
        if approximation:
            # Chains must start further apart than the posterior is wide, or R-hat could not tell.
            self._ranges[: model.n_coefficients] = -3, 3
            self._ranges[approximation.knees > 0] = -2, 6
        else:
            for place, ends in enumerate(model.usual):
                self._ranges[place] = ends or self._ranges[place]

    def __call__(self, seed: int) -> Floats:
        """One subject who starts where their likelihood is rugged or flat would hold up the whole chain.

        Given the population they are independent, so each takes the likeliest of a few starts.
        """
        rng = np.random.default_rng(seed)
        population, u = rng.uniform(*self._ranges.T), rng.uniform(-1, 1, (_CANDIDATES, *self._shape))
        if self._of_subjects:
            expanded = np.array([self._expanded(np.append(population, candidate)) for candidate in u])
            values, z = np.hsplit(expanded, [len(population)])
            scores = np.nan_to_num(self._of_subjects(values, z.reshape(u.shape)), nan=-np.inf)
            u = np.take_along_axis(u, scores.argmax(axis=0)[None, None], axis=0)
        return np.append(population, u[0])

    def _expanded(self, position: Floats) -> Floats:
        expanded = np.empty_like(position)
        arrays = map(np.ctypeslib.as_ctypes, (position, expanded))
        compile_density()[1].ctypes(len(position), len(position), *arrays, self._data.table.ctypes.data)
        return expanded

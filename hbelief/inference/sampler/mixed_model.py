"""What the compiled density can sample: a mixed model, with any likelihood of its linear predictors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Population
from hbelief.inference.sampler.c_functions import CompiledLikelihood, CompiledPrior


class MixedModel(NamedTuple):
    """A condition's links are linear in the coefficients and in its subject's normal offsets.

    A learner has a link for each parameter. A binomial count is a condition with one link, its log-odds.
    """

    coefficients: tuple[Floats, Floats]
    """Their (coefficient, condition) values and (coefficient, link) loadings. Those of `group_of` come last."""
    offsets: tuple[Floats, Floats]
    """Likewise."""
    subject_of: Integers
    """Of each condition, in rising order."""
    included: Floats
    """The weight of each subject's likelihood."""
    priors: Sequence[CompiledPrior]
    """Of the coefficients, the offsets' sigmas, the grouped columns' sigmas, and any partial correlations."""
    likelihood: CompiledLikelihood
    group_of: Integers
    """For each coefficient that is a level of a grouping factor, its grouped column."""
    population: Callable[[Floats], Population]
    """From the values of the variables that have `priors`."""
    directions: Sequence[str] = ()
    """With grouped columns, a name for the way in which each coefficient moves the links."""
    usual: Sequence[tuple[float, float] | None] = ()
    """For each of the first coefficients, any range outside which the likelihood is too flat to start."""

    @property
    def n_coefficients(self) -> int:
        return len(self.coefficients[0])

    @property
    def n_offsets(self) -> int:
        return len(self.offsets[0])

    def draws(self, values: Floats) -> Draws:
        """From (draw, variable) values of the population's variables and then of `z`."""
        population, z = np.hsplit(values, [len(self.priors)])
        return Draws(self.population(population), z.reshape(len(z), self.n_offsets, -1))

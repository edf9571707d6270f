"""A change of variables that makes the hierarchy easy to sample, without changing the posterior.

Non-centred offsets suit subjects whose choices say little, centred ones those whose choices say much, and
real logs have both. Given a Gaussian stand-in for each subject's likelihood, the sampler instead moves
`u`: the subject's offsets standardised by their conditional posterior under that stand-in. A poor stand-in
costs efficiency only, and one of all zeros gives plain non-centred offsets.
"""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt

from hbelief.arrays import Floats, Tensor
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import Draws
from hbelief.inference.hierarchy import Hierarchy

_DRAWS_TO_FIT = 400


def stand_in_size(n_coordinates: int) -> int:
    """A stand-in is exp(pull . x - x . precision . x / 2), kept as the precision's lower triangle and the pull."""
    return n_coordinates * (n_coordinates + 3) // 2


def fit_stand_ins(likelihood: Likelihood, draws: Draws) -> Floats:
    """(subject, entry). A Gaussian's gradient is linear, so regress the true gradient on the coordinates."""
    hierarchy = Hierarchy(likelihood.learner)
    coordinates = draws.thinned(_DRAWS_TO_FIT).coordinates(hierarchy)
    by_parameter = likelihood.value_and_gradient(np.stack(hierarchy.natural(coordinates), axis=1))[1]
    gradient = np.array(hierarchy.pull_back(coordinates, by_parameter.swapaxes(0, 1))).T
    points = coordinates.T
    slope = np.linalg.pinv(points - points.mean(axis=1, keepdims=True)) @ gradient
    strength, directions = np.linalg.eigh(-(slope + slope.mT) / 2)
    precision = (directions * np.maximum(strength, 0)[:, None]) @ directions.mT
    pull = (gradient + points @ precision).mean(axis=1)
    return np.hstack([precision[:, *np.tril_indices(len(coordinates))], pull])


def transport(
    u: Sequence[Tensor], mu: Sequence[Tensor], sigma: Sequence[Tensor], stand_in: Sequence[Tensor]
) -> tuple[list[Tensor], Tensor]:
    """One subject's offsets `z`, and the log-Jacobian, as scalar expressions that the engine can lower.

    With L Lᵀ = I + σ precision σ, z = L⁻ᵀ (L⁻¹ σ (pull - precision μ) + u).
    """
    size = len(u)
    lower = dict(zip(((row, column) for row in range(size) for column in range(row + 1)), stand_in, strict=False))
    pull = stand_in[len(lower) :]
    factor: dict[tuple[int, int], Tensor] = {}
    inverse_diagonal: list[Tensor] = []
    solved: list[Tensor] = []
    for row in range(size):
        for column in range(row + 1):
            rest = sigma[row] * lower[row, column] * sigma[column]
            rest -= sum(factor[row, each] * factor[column, each] for each in range(column))
            if column < row:
                factor[row, column] = rest * inverse_diagonal[column]
            else:
                inverse_diagonal.append(1 / pt.sqrt(1 + rest))
        force = pull[row] - sum(lower[max(row, each), min(row, each)] * mu[each] for each in range(size))
        known = sum(factor[row, each] * solved[each] for each in range(row))
        solved.append((sigma[row] * force - known) * inverse_diagonal[row])
    z: dict[int, Tensor] = {}
    for row in reversed(range(size)):
        known = sum(factor[each, row] * z[each] for each in z)
        z[row] = (solved[row] + u[row] - known) * inverse_diagonal[row]
    return [z[row] for row in range(size)], pt.log(pt.mul(*inverse_diagonal))

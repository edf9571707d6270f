"""A hierarchical fit and its marginal likelihood in milliseconds, by Gaussian variational inference.

Each condition's likelihood gives way to a Gaussian *site* on the link scale. Natural-gradient steps (Khan and Lin
2017) give a site the likelihood's mean slope and curvature over the posterior. Unlike a Laplace approximation at each
subject's mode, this does not inherit the bias of MAP. Importance sampling then tightens the bound on the evidence.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from hbelief._util.arrays import Floats
from hbelief.inference.linear_model import LinearModel, Solution

type Score = Callable[[Floats], Floats]
"""(point, parameter, condition) values -> on the middle axis, each log-likelihood and then its gradient."""


class Effort(NamedTuple):
    n_points: int
    most_steps: int
    settled_gain: float
    """In log-evidence. Steps end once they gain less."""


QUICK, CAREFUL = Effort(16, 40, 0.5), Effort(64, 8, 0.2)

_LONGEST_MOVE = 1.5
"""Of the population on the link scale. A site says little of the likelihood far from where it was fitted."""
_STEPS_IN_LOG_SIGMA = (-0.6, 0.4)
_TOLERATED_LOSS = 0.5
_STEPS_OF_HOPE = 4
_SHORTEST_STRIDE = 0.03
_POINT_SETS = 64
_VALUES_AT_ONCE = 1_000_000


class _Misfit(NamedTuple):
    """How the likelihood differs from the sites, over points from their posterior."""

    correction: float
    """To the log-evidence, by importance sampling."""
    bound: float
    """The lower bound on the log-evidence that the steps climb."""
    force: Floats
    curvature: Floats


@lru_cache(maxsize=64)
def _normal_points(n_points: int, size: int) -> Floats:
    """(set, coordinate, point), with exactly a standard normal's first three moments.

    Conditions take different sets, so that their errors cancel. There are at least two points for each coordinate.
    """
    rng, n_pairs = np.random.default_rng(0), max(n_points // 2, 2 ** (size - 1).bit_length())
    uniform = (scipy.stats.qmc.Sobol(size, rng=rng).random(n_pairs).T + rng.random((_POINT_SETS, size, 1))) % 1
    left, _, right = np.linalg.svd(special.ndtri(uniform.clip(1e-4, 1 - 1e-4)), full_matrices=False)
    half = left @ right * n_pairs**0.5
    return np.concatenate([half, -half], axis=2)


class Approximation:
    """One learner's approximate fit. No seed enters."""

    def __init__(self, model: LinearModel, score: Score, like: "Approximation | None" = None) -> None:
        """It begins at the fit of a learner that is `like` it."""
        self.model, self._score = model, score
        self.solution: Solution = model.first_solution((like.model, like.solution) if like else None)
        self.log_evidence = -np.inf

    def improve(self, effort: Effort, worth_reaching: float = -np.inf) -> None:
        """Step until the fit settles, or has no hope of that log-evidence. A step that loses is taken back."""
        misfit, stride = self._misfit(self.solution, effort), 1.0
        gains: list[float] = []
        for _ in range(effort.most_steps):
            proposed = self._moved(self.solution, misfit, stride)
            left = self._misfit(proposed, effort)
            if (gain := left.bound - misfit.bound) > -_TOLERATED_LOSS:
                self.solution, misfit, gains = proposed, left, [*gains[-1:], gain / stride]
            stride = min(1.0, stride * (1.5 if gain > 0 else 0.7 if gain > -_TOLERATED_LOSS else 0.35))
            self.log_evidence = self.solution.log_evidence + misfit.correction
            is_settled = gains and max(gains[-1], gains[0] / 4) < effort.settled_gain
            is_hopeless = len(gains) > 1 and self.log_evidence + _STEPS_OF_HOPE * max(gains) < worth_reaching
            if is_settled or is_hopeless or stride < _SHORTEST_STRIDE:
                return

    def _moved(self, now: Solution, misfit: _Misfit, stride: float) -> Solution:
        """The sites go that share of the way to their correction, and the spreads follow by Fisher scoring."""
        while True:
            change = stride * misfit.curvature
            pull = now.pull + stride * misfit.force + np.matvec(change, now.links)
            moved = self.model.solve(now.precision + change, pull, now.log_sigma, now.links)
            moves = moved.links - now.links
            excess = max(abs(moves.mean(axis=0)).max(), abs(moves).max() / 4) / _LONGEST_MOVE
            if excess <= 1 or stride < _SHORTEST_STRIDE:
                break
            stride /= np.clip(excess, 1.3, 3)
        step = stride * np.linalg.solve(moved.information, moved.slope).clip(*_STEPS_IN_LOG_SIGMA)
        return self.model.solve(moved.precision, moved.pull, now.log_sigma + step, moved.links)

    def _misfit(self, now: Solution, effort: Effort) -> _Misfit:
        """Arrays have the conditions first and the points last."""
        sets = _normal_points(effort.n_points, now.links.shape[1])
        z = sets[np.arange(len(now.links)) % _POINT_SETS]
        links = now.links[..., None] + now.links_factor @ z
        parts = np.array_split(links.T, min(z.size // _VALUES_AT_ONCE + 1, z.shape[2]))
        scored = np.concatenate(list(map(self._scored, parts))).T
        if not (finite := np.isfinite(scored).all(axis=1, keepdims=True)).all():
            scored = np.where(finite, scored, -1e6 * np.eye(scored.shape[1], 1))
        restoring = now.precision @ links
        log_weights = scored[:, 0] - ((now.pull[..., None] - restoring / 2) * links).sum(axis=1)
        top, residuals = log_weights.max(axis=1), scored[:, 1:] - now.pull[..., None] + restoring
        # The points are white, so this regresses the gradient's residual on the links.
        varying = residuals @ z.mT @ np.linalg.inv(now.links_factor) / z.shape[2]
        return _Misfit(
            correction=float((top + np.log(np.exp(log_weights - top[:, None]).mean(axis=1))).sum()),
            bound=now.log_evidence + float(log_weights.mean(axis=1).sum()),
            force=residuals.mean(axis=2),
            curvature=-(varying + varying.mT) / 2,
        )

    def _scored(self, links: Floats) -> Floats:
        """As `Score`, but on the link scale."""
        hierarchy, links = self.model.hierarchy, np.ascontiguousarray(links)
        natural = hierarchy.natural(links)
        scored = self._score(natural)
        for place, parameter in enumerate(hierarchy.learner.parameters):
            scored[:, 1 + place] *= parameter.slope(links[:, place])
        return scored

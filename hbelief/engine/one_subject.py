"""One subject's likelihood at many points, with the points side by side so that the vectors stay full."""

import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.simd import WIDTH

# A call of the scan costs far more than one of the kernel, so it gets more to do each time.
_COPIES = {"kernel": WIDTH, "scan": 128}
_TRACED_AT_ONCE = 200_000


class OneSubject:
    """`points` are (point, parameter, condition), over the subject's own conditions."""

    def __init__(self, by_condition: Likelihood, conditions: Integers) -> None:
        self._copies = _COPIES[by_condition.engine]
        self._likelihood = by_condition.take(np.tile(conditions, self._copies))

    def _side_by_side(self, points: Floats) -> Floats:
        padded = np.pad(points, ((0, -len(points) % self._copies), (0, 0), (0, 0)), mode="edge")
        batches = padded.reshape(len(padded) // self._copies, self._copies, *points.shape[1:]).swapaxes(1, 2)
        return batches.reshape(*batches.shape[:2], self._likelihood.lanes.n_subjects)

    def log_likelihood(self, points: Floats) -> Floats:
        by_condition = self._likelihood.value(self._side_by_side(points))
        return by_condition.reshape(-1, points.shape[2])[: len(points)].sum(axis=1)

    def log_probabilities(self, points: Floats) -> Floats:
        """Of each scored choice: (point, choice)."""
        batches, scored = self._side_by_side(points), self._likelihood.binding["scored"]
        at_once = max(1, _TRACED_AT_ONCE // len(scored))
        traced = [
            self._likelihood.log_probabilities(batches[first : first + at_once])[:, scored]
            for first in range(0, len(batches), at_once)
        ]
        return np.concatenate(traced).reshape(len(batches) * self._copies, -1)[: len(points)]

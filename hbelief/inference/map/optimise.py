"""BFGS on many small problems at once, so that one call of the kernel serves every subject and start.

SciPy's optimisers take one problem at a time, and would spend nearly all of it in Python.
"""

from collections.abc import Callable

import numpy as np

from hbelief._util.arrays import Floats

type Objective = Callable[[Floats], tuple[Floats, Floats]]
"""(start, parameter, subject) points -> (start, subject) values, and their gradients."""

_MAX_ITERATIONS = 1000
_LONGEST_MOVE = 3.0
_GRADIENT_TOLERANCE = 1e-5
_SHORTEST_STEP = 1e-8


def maximise(objective: Objective, starts: Floats) -> tuple[Floats, Floats]:
    """The local maximum reached from each start, and its value."""
    found, best = starts.copy(), np.empty(starts[:, 0].shape)
    identity = np.eye(starts.shape[1])[:, :, None]
    x, (value, gradient) = starts, objective(starts)
    inverse = identity / np.maximum(1, _size(gradient))[:, None, None]
    step = np.ones_like(value)
    origin = np.broadcast_to(np.arange(len(starts))[:, None], value.shape)

    for iteration in range(_MAX_ITERATIONS + 1):
        moving = (_size(gradient) > _GRADIENT_TOLERANCE) & (step > _SHORTEST_STEP) & (iteration < _MAX_ITERATIONS)
        if (n_rows := moving.sum(axis=0).max()) <= 0.75 * len(x):
            # Record all, then carry on with as few rows as hold each subject's unfinished starts.
            np.put_along_axis(found, origin[:, None], x, axis=0)
            np.put_along_axis(best, origin, value, axis=0)
            if not n_rows:
                break
            rows = np.argsort(~moving, axis=0, kind="stable")[:n_rows]
            state = (x, value, gradient, inverse, step, origin, moving)
            x, value, gradient, inverse, step, origin, moving = (_take(array, rows) for array in state)

        direction = (inverse * gradient[:, None]).sum(axis=2)
        move = direction * (step / np.maximum(1, _size(direction) / _LONGEST_MOVE))[:, None]
        new_value, new_gradient = objective(x + move)
        accepted = moving & (new_value > value + 1e-4 * (gradient * move).sum(axis=1))
        inverse = np.where(accepted[:, None, None], _updated(inverse, move, gradient - new_gradient), inverse)
        x = np.where(accepted[:, None], x + move, x)
        value = np.where(accepted, new_value, value)
        gradient = np.where(accepted[:, None], new_gradient, gradient)
        step = np.where(accepted, 1.0, step / 4)
    return found, best


def _take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.take_along_axis(array, np.expand_dims(rows, tuple(range(1, array.ndim - 1))), axis=0)


def _size(vectors: Floats) -> Floats:
    return np.abs(vectors).max(axis=1)


def _updated(inverse: Floats, move: Floats, change: Floats) -> Floats:
    curvature = (move * change).sum(axis=1)[:, None, None]
    concave = curvature > 1e-14
    curvature = np.where(concave, curvature, 1.0)
    pulled = (inverse * change[:, None]).sum(axis=2)
    weight = 1 + (change * pulled).sum(axis=1)[:, None, None] / curvature
    cross = pulled[:, :, None] * move[:, None]
    updated = inverse + (weight * move[:, :, None] * move[:, None] - cross - cross.swapaxes(1, 2)) / curvature
    # Where the surface curves upward there is nothing to learn but to take longer strides.
    return np.where(concave, updated, 2 * inverse)

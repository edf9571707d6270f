"""A learner's likelihood on a log, behind one interface for both engines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Lock
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pytensor
import pytensor.tensor as pt

from hbelief.arrays import Floats, Integers, Tensor
from hbelief.engine.kernel import Mode, compile_kernel, obstacles
from hbelief.engine.kernel_op import KernelLogLikelihood
from hbelief.engine.packs import pack
from hbelief.engine.scan import Padded, pad, scan_lanes, scan_log_likelihood
from hbelief.errors import InputError
from hbelief.learners.contract import Learner
from hbelief.learners.slips import refuse_unshown_outcomes
from hbelief.learners.step import Step, step_of
from hbelief.logs.lanes import Lanes

type Engine = Literal["kernel", "scan"]


class Trace(NamedTuple):
    """What the learner held and expected on each trial, before its outcome."""

    log_probability: Floats  # (point, trial), 0 where not scored
    probabilities: Floats  # (point, trial, option)
    states: Floats  # (point, trial, option, state)


class Likelihood(ABC):
    """Methods take `points` of shape (point, parameter, subject), on the scale that the learner sees."""

    engine: Engine

    def __init__(self, learner: Learner, lanes: Lanes) -> None:
        self.learner = learner
        self.lanes = lanes
        self.step = step_of(learner)

    def value(self, points: Floats) -> Floats:
        """Log-likelihoods, (point, subject)."""
        return self._totals(self._checked(points), "value")[:, 0]

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        totals = self._totals(self._checked(points), "gradient")
        return totals[:, 0], totals[:, 1:]

    def trace(self, points: Floats) -> Trace:
        return self._trace(self._checked(points))

    def take(self, subjects: Integers) -> Self:
        return type(self)(self.learner, self.lanes.take(subjects))

    def regrouped(self, unit_of_lane: Integers) -> Self:
        """With other units in the place of subjects, each with parameters of its own."""
        same = np.array_equal(unit_of_lane, self.lanes.subject)
        return self if same else type(self)(self.learner, self.lanes.regrouped(unit_of_lane))

    @abstractmethod
    def tensor(self, values: Tensor) -> Tensor:
        """Each subject's log-likelihood as a differentiable expression of (parameter, subject) values."""

    @abstractmethod
    def _totals(self, points: Floats, mode: Mode) -> Floats: ...

    @abstractmethod
    def _trace(self, points: Floats) -> Trace: ...

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.learner.parameters), self.lanes.n_subjects

    def _checked(self, points: Floats) -> Floats:
        # The kernel does not check bounds.
        if points.shape[1:] != self._shape:
            raise ValueError(f"Expected points of shape (n, *{self._shape}), not {points.shape}.")
        return np.require(points, np.float64, ["C", "W"])


def _shared(arrays: Any) -> list[Tensor]:
    # Shared variables keep the trials out of the compiled model, so that its cache serves other logs.
    return [pytensor.shared(array, f"trials_{name}") for name, array in arrays._asdict().items()]


class KernelLikelihood(Likelihood):
    engine = "kernel"

    def __init__(self, learner: Learner, lanes: Lanes) -> None:
        super().__init__(learner, lanes)
        self.packs, self._places = pack(lanes)

    def tensor(self, values: Tensor) -> Tensor:
        op = KernelLogLikelihood(self.learner, self.lanes.n_options)
        return op(pt.specify_shape(values, self._shape), *_shared(self.packs))[0]

    def _totals(self, points: Floats, mode: Mode) -> Floats:
        return compile_kernel(self.step, self.lanes.n_options, mode)(points, *self.packs)[0]

    def _trace(self, points: Floats) -> Trace:
        packed = compile_kernel(self.step, self.lanes.n_options, "trace")(points, *self.packs)[1]
        fields = packed.swapaxes(2, 3)[:, *self._places]
        of_options = fields[:, :, 1:].reshape(len(points), *self.lanes.chosen.shape, -1)
        return Trace(fields[:, :, 0], of_options[..., 0], of_options[..., 1:])


class ScanLikelihood(Likelihood):
    engine = "scan"

    # A compiled PyTensor function keeps its inputs in shared storage.
    _one_at_a_time = Lock()

    def __init__(self, learner: Learner, lanes: Lanes) -> None:
        super().__init__(learner, lanes)
        self._padded = pad(lanes)

    def tensor(self, values: Tensor) -> Tensor:
        return scan_log_likelihood(self.step, values, Padded(*_shared(self._padded)))

    def _run(self, points: Floats, mode: Mode) -> list[Floats]:
        with self._one_at_a_time:
            function = _compile_scan(self.step, mode)
            outputs = [function(point, *self._padded) for point in points]
        return [np.stack(each) for each in zip(*outputs, strict=True)]

    def _totals(self, points: Floats, mode: Mode) -> Floats:
        value, *gradient = self._run(points, mode)
        return np.concatenate([value[:, None], *gradient], axis=1)

    def _trace(self, points: Floats) -> Trace:
        log_probability, probabilities, *states = (
            np.moveaxis(each, -1, 2)[:, self.lanes.trial_step, self.lanes.trial_lane]
            for each in self._run(points, "trace")
        )
        return Trace(log_probability, probabilities, np.stack(states, axis=-1))


@lru_cache(maxsize=64)
def _compile_scan(step: Step, mode: Mode) -> Callable[..., Sequence[Floats]]:
    values = pt.dmatrix("values")
    kinds = [("bool", 3)] * 3 + [("float64", 3), ("bool", 2), ("bool", 2), ("int64", 1), ("float64", 1)]
    trials = Padded(*(pt.tensor(dtype=dtype, shape=(None,) * ndim) for dtype, ndim in kinds))
    if mode == "trace":
        scanned = scan_lanes(step, values, trials)
        outputs = [scanned.log_probability, scanned.probabilities, *scanned.states]
    else:
        outputs = [scan_log_likelihood(step, values, trials)]
        if mode == "gradient":
            outputs.append(pt.grad(outputs[0].sum(), values, disconnected_inputs="ignore"))
    return pytensor.function([values, *trials], outputs, on_unused_input="ignore")


def likelihood_of(learner: Learner, lanes: Lanes, engine: Engine = "kernel") -> Likelihood:
    """The likelihood on the engine asked for. A step that cannot be lowered runs as the scan."""
    if engine not in ("kernel", "scan"):
        raise InputError(f"There is no engine {engine!r}. Use 'kernel' or 'scan'.")
    refuse_unshown_outcomes(learner, lanes.chosen, lanes.offered, ~lanes.shown & lanes.played[:, None])
    fast = engine == "kernel" and not obstacles(step_of(learner))
    return (KernelLikelihood if fast else ScanLikelihood)(learner, lanes)

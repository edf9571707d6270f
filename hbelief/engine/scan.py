"""The definition of every loop: a `pytensor.scan` of a program over time, for all lanes at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import toposort

from hbelief._util.arrays import Floats, Tensor
from hbelief._util.errors import interruptible
from hbelief.engine.lowering import LEAST_MASS, LOWEST_LOGIT
from hbelief.engine.program import Program
from hbelief.engine.runner import Runner
from hbelief.learners.symbols import ELAPSED, Across, OverTime

_OPTIONS = -2


def _across(kind: str, n_options: Tensor, value: Tensor, among: Tensor, noise: Tensor = 0.0) -> Tensor:
    option = pt.arange(n_options)[:, None]
    counted = pt.switch(among, pt.second(option, value), {"sum": 0.0, "product": 1.0}.get(kind, -np.inf))

    def first_largest(values: Tensor) -> Tensor:
        return pt.eq(option, pt.argmax(values, axis=_OPTIONS, keepdims=True))

    def the_one(values: Tensor, flagged: Tensor) -> Tensor:
        return pt.switch(flagged, values, 0.0).sum(axis=_OPTIONS, keepdims=True)

    top = disconnected_grad(counted).max(axis=_OPTIONS, keepdims=True)
    results = {
        "sum": lambda: counted.sum(axis=_OPTIONS, keepdims=True),
        "product": lambda: pt.prod(counted, axis=_OPTIONS, keepdims=True),
        # At a tie, PyTensor's own maximum would count every option's gradient.
        "max": lambda: the_one(counted, first_largest(counted)),
        "pick": lambda: the_one(value, first_largest(pt.second(option, among).astype("int8"))),
        "top": lambda: top,
        "weights": lambda: pt.exp(pt.maximum(counted - top, LOWEST_LOGIT)),
        # The switch keeps PyTensor from adding the noise first, where a large value would swallow it.
        "largest": lambda: first_largest(pt.switch(counted < top, counted - top, 0.0) + noise),
    }
    return results[kind]()


def widened(outputs: Sequence[Tensor], given: Mapping[Tensor, Tensor], n_options: Tensor) -> list[Tensor]:
    """Scalar expressions for (..., option, lane) arrays. What all options share has an axis of length 1."""
    known, in_time = dict(given), {ELAPSED} - given.keys()
    for node in toposort(outputs, blockers=list(given)):
        if isinstance(node.op, OverTime):
            known[node.outputs[0]] = _over_time(node.op, known, n_options, *node.inputs)
        elif in_time.intersection(node.inputs):
            in_time.update(node.outputs)
        elif isinstance(node.op, Across):
            known[node.outputs[0]] = _across(node.op.kind, n_options, *_vectorised(node.inputs, known))
    return _vectorised(outputs, known)


def _over_time(
    grid: OverTime, known: Mapping[Tensor, Tensor], n_options: Tensor, density: Tensor, *share: Tensor
) -> Tensor:
    """The grid's cells have an axis before all others."""
    cells = np.arange(0.5, grid.n_cells).reshape(-1, *[1] * max(2, *(array.ndim for array in known.values())))
    times = grid.SHORTEST * np.exp(grid.width * cells)
    masses = widened([density], {**known, ELAPSED: pt.constant(times)}, n_options)[0] * (times * grid.width)
    if grid.kind == "integral":
        return masses.sum(axis=0)
    masses += LEAST_MASS
    left = _vectorised(share, known)[0] * masses.sum(axis=0) - (masses.cumsum(axis=0) - masses)
    return grid.SHORTEST * pt.exp(grid.width * (pt.clip(left, 0, masses) / masses).sum(axis=0))


def _vectorised(outputs: Sequence[Tensor], known: Mapping[Tensor, Tensor]) -> list[Tensor]:
    return [pt.atleast_2d(output) for output in vectorize_graph(list(outputs), known)]


def interpreted(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[..., Any]:
    """A few NumPy calls for each operation, for work that would take far less time than compiling it."""
    with pytensor.config.change_flags(cxx=""):
        return pytensor.function(inputs, outputs, pytensor.Mode("py", "fast_compile"), on_unused_input="ignore")


def _scanned(
    program: Program, values: Tensor, unit: Tensor, options: Tensor, *arrays: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """The (total, unit) sums, and the (time, option, lane) traces. `arrays` are the constants and then the inputs."""
    fixed, n_state = [*program.parameters, *program.constants], len(program.state)
    held = [values[place][unit][None] for place in range(len(program.parameters))] + list(
        arrays[: len(program.constants)]
    )
    inputs = arrays[len(program.constants) :]

    def of_state(
        expressions: list[Tensor], given: Mapping[Tensor, Tensor], options: Tensor, lanes: Tensor
    ) -> list[Tensor]:
        shapes = [
            pt.second(options[:, None], lanes) if state.tag.per_option else lanes[None] for state in program.state
        ]
        return list(map(pt.second, shapes, widened(expressions, given, options.shape[0])))

    # PyMC's random variables must enter a scan as arguments, never through a closure.
    def one_trial(*arguments: Tensor) -> list[Tensor]:
        given = dict(zip([*program.inputs, *program.state, *fixed], arguments[:-2], strict=True))
        return of_state(program.next, given, *arguments[-2:])

    start = of_state(program.start, dict(zip(fixed, held, strict=True)), options, unit)
    after = pytensor.scan(one_trial, list(inputs), start, [*held, options, unit], return_updates=False)
    after = after if n_state > 1 else [after]
    states = [pt.concatenate([first[None], rest[:-1]]) for first, rest in zip(start, after, strict=True)]
    given = dict(zip([*program.inputs, *program.state, *fixed], [*inputs, *states, *held], strict=True))
    outputs = widened([*program.totals, *program.traced], given, options.shape[0])
    each_trial = pt.zeros((states[0].shape[0], 1, unit.shape[0]))
    totals = [(each_trial + total).sum(axis=(0, 1)) for total in outputs[: len(program.totals)]]
    if program.sound is not None:
        last = given | {state: rest[-1] for state, rest in zip(program.state, after, strict=True)}
        totals = [pt.switch(widened([program.sound], last, options.shape[0])[0][0], total, np.nan) for total in totals]
    by_unit = [pt.zeros(values.shape[1:])[unit].inc(total) for total in totals]
    return by_unit, [each_trial + traced for traced in outputs[len(program.totals) :]]


def _types(program: Program) -> list[Any]:
    """Of the arrays that `_scanned` takes after the values."""
    constants = [pt.TensorType("float64", (None if scalar.tag.per_option else 1, 1)) for scalar in program.constants]
    inputs = [pt.TensorType(s.dtype, (None, None if s.tag.per_option else 1, None)) for s in program.inputs]
    return [pt.lvector, pt.lvector, *constants, *inputs]


@lru_cache(maxsize=64)
def _compiled(program: Program, wanted: str) -> Callable[..., Sequence[Floats]]:
    inputs = [pt.dmatrix("values"), *(kind() for kind in _types(program))]
    totals, traced = _scanned(program, *inputs)
    gradient = [pt.grad(totals[0].sum(), inputs[0], disconnected_inputs="ignore")] if wanted == "gradient" else []
    outputs = traced if wanted == "trace" else [pt.concatenate([pt.stack(totals), *gradient])]
    # Programs that draw choices run too few times to repay their compilation.
    if any(isinstance(node.op, Across) and node.op.kind == "largest" for node in toposort(program.expressions)):
        return interpreted(inputs, outputs)
    return pytensor.function(inputs, outputs, on_unused_input="ignore")


class ScanRunner(Runner):
    """Lanes are padded to the longest."""

    engine = "scan"

    # A compiled PyTensor function keeps its inputs in shared storage.
    _one_at_a_time = Lock()

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        trials, padded = self.trials, []
        for variable in self.program.inputs:
            values = trials.values[variable].reshape(trials.length.sum(), -1)
            full = np.full(
                (trials.length.max(), values.shape[1], len(trials.length)), trials.blank(variable), values.dtype
            )
            full[trials.step, :, trials.lane] = values
            padded.append(full)
        constants = [np.reshape(trials.values[variable], (-1, 1)).astype(float) for variable in self.program.constants]
        return [trials.unit.astype(np.int64), np.arange(trials.n_options), *constants, *padded]

    def _run(self, points: Floats, wanted: str) -> list[Floats]:
        with self._one_at_a_time, np.errstate(all="ignore"), interruptible():
            outputs = [_compiled(self.program, wanted)(point, *self._arrays) for point in points]
        return [np.stack(of_points) for of_points in zip(*outputs, strict=True)]

    def totals(self, points: Floats, gradient: bool = False) -> Floats:
        return self._run(points, "gradient" if gradient else "totals")[0]

    def trace(self, points: Floats, count: int | None = None) -> list[Floats]:
        traces = [np.moveaxis(own, -1, 2)[:, self.trials.step, self.trials.lane] for own in self._run(points, "trace")]
        pairs = zip(traces, self.program.traced_by_option, strict=True)
        return [trace if by_option else trace[..., 0] for trace, by_option in pairs][:count]

    def tensor(self, values: Tensor) -> Tensor:
        # Shared variables keep the trials out of the compiled model, so that its cache serves other logs.
        pairs = enumerate(zip(self._arrays, _types(self.program), strict=True))
        shared = [pytensor.shared(array, f"trials_{place}", shape=kind.shape) for place, (array, kind) in pairs]
        return _scanned(self.program, values, *shared)[0][0]

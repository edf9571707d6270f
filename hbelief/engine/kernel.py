"""The fast path: a program compiled into a loop over one pack, and Numba's loop over all packs."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Self

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op

from hbelief._util.arrays import Floats, Integers, Tensor
from hbelief._util.errors import interruptible
from hbelief._util.threads import cores, in_threads
from hbelief.engine.compiling import (
    BYTE,
    DOUBLE,
    CFunction,
    by_address,
    c_function,
    cache_key,
    cacheable,
    inner_function,
    over_arrays,
)
from hbelief.engine.loop import Loop, Mode, Pointers, write_loop
from hbelief.engine.packs import Packs, aligned, pack
from hbelief.engine.private_apis import numba_njit, register_funcify_and_cache_key
from hbelief.engine.runner import Runner
from hbelief.engine.simd import WIDTH

LOOP_ARGUMENTS = [BYTE if name == "flags" else DOUBLE for name in Pointers._fields], 5
_TRIALS_FOR_A_THREAD = 500_000
"""A millisecond's work or more."""


def _key(loop: Loop) -> str:
    return cache_key(__name__, loop.program.fingerprint, *loop[1:])


@lru_cache(maxsize=256)
def compile_loop(loop: Loop) -> CFunction:
    """The one part that is compiled for each learner. `write_loop` says what it takes."""
    return c_function(partial(write_loop, loop), *LOOP_ARGUMENTS, _key(loop))


def _over_packs(run_pack: Any) -> Any:
    @inner_function
    def kernel(
        address: int, n_totals: int, n_fields: int, tracing: bool, points: Floats, layout: Any, flags: Any,
        numbers: Floats, constants: Floats,
    ) -> Any:  # fmt: skip
        """Gives (point, total, unit) totals and, if `tracing`, (point, row, field, WIDTH) fields."""
        (n_points, n_parameters, n_units), n_packs = points.shape, len(layout)
        totals = np.zeros((n_points, n_totals, n_units))
        fields = np.empty(
            (n_points, len(flags), n_fields, WIDTH) if tracing else (1, layout[0, 1] + 1, n_fields, WIDTH)
        )
        gathered, summed = np.empty((n_packs, n_parameters, WIDTH)), np.empty((n_packs, n_totals, WIDTH))
        arrays = (gathered, constants, flags, numbers, summed, fields)
        # Three passes, since a vector load of doubles that were only just stored one by one has to wait.
        for point in range(n_points):
            for place in range(n_packs):
                for parameter in range(n_parameters):
                    for lane in range(WIDTH):
                        gathered[place, parameter, lane] = points[point, parameter, np.uint64(layout[place, 2 + lane])]
            for place in range(n_packs):
                first_field_row = (point * len(flags) + layout[place, 0]) * tracing
                run_pack(arrays, (address, layout[place, 0], layout[place, 1], place, place, first_field_row))
            for total in range(n_totals):
                for lane in range(WIDTH):
                    for place in range(n_packs):
                        totals[point, total, np.uint64(layout[place, 2 + lane])] += summed[place, total, lane]
        return totals, fields

    return kernel


kernel_at = _over_packs(by_address)
"""For compiled code: any program's kernel, given the address of its loop."""


@cache
def _compiled_kernel_at() -> Any:
    return numba.njit(cacheable(kernel_at, cache_key(__name__)), cache=True, nogil=True)


def _run(loop: Loop, points: Floats, packs: Sequence[np.ndarray]) -> tuple[Floats, Floats]:
    """Threads share out the points of a large call. Each point's result is the same whichever thread has it."""
    is_trace, (_, flags, *_) = loop.mode == "trace", packs
    kernel = partial(_compiled_kernel_at(), compile_loop(loop).address, loop.n_totals, loop.n_fields, is_trace)
    worth = 0 if is_trace else min(len(points), len(points) * len(flags) * WIDTH // _TRIALS_FOR_A_THREAD)
    with interruptible():
        if worth < 2 or cores() < 2:
            return kernel(points, *packs)
        parts = in_threads(lambda some: kernel(some, *packs), np.array_split(points, min(worth, cores())))
        totals, fields = zip(*parts, strict=True)
        return np.concatenate(totals), fields[0]


class KernelRunner(Runner):
    engine = "kernel"

    def loop(self, mode: Mode) -> Loop:
        return Loop(self.program, self.trials.n_options, mode)

    @cached_property
    def _packed(self) -> tuple[Packs, tuple[Integers, Integers]]:
        return pack(self.loop("totals"), self.trials)

    @property
    def packs(self) -> Packs:
        return self._packed[0]

    @cached_property
    def _places(self) -> dict[Tensor, Integers]:
        """Where each number's values lie in the packs."""
        loop, (row, column) = self.loop("totals"), self._packed[1]
        everywhere = np.arange(self.packs.numbers.size).reshape(self.packs.numbers.shape)[row, :, column]
        ends = np.cumsum([loop.width([number]) for number in loop.numbers])
        return {number: own.ravel() for number, own in zip(loop.numbers, np.hsplit(everywhere, ends), strict=False)}

    def given(self, number: Tensor, values: Floats) -> Self:
        """Only that input is packed again."""
        other, numbers = super().given(number, values), aligned(self.packs.numbers.shape)
        numbers[:] = self.packs.numbers
        if number in self._places:
            numbers.reshape(-1)[self._places[number]] = values.ravel()
        other._packed = self.packs._replace(numbers=numbers), self._packed[1]
        return other

    def totals(self, points: Floats, gradient: bool = False) -> Floats:
        return _run(self.loop("gradient" if gradient else "totals"), points, self.packs)[0]

    def trace(self, points: Floats, count: int | None = None) -> list[Floats]:
        loop, (row, column), by_option = self.loop("trace"), self._packed[1], self.program.traced_by_option[:count]
        ends = np.cumsum(np.where(by_option, self.trials.n_options, 1))
        places = (row * loop.n_fields * WIDTH + column) + WIDTH * np.arange(ends[-1])[:, None]
        # Trials lie side by side in memory, since NumPy is slow along an axis as short as the options'.
        fields = _run(loop, points, self.packs)[1].reshape(len(points), -1).take(places, axis=1).mT
        parts = np.split(fields, ends[:-1], axis=2)
        return [part if wide else part[..., 0] for part, wide in zip(parts, by_option, strict=True)]

    def tensor(self, values: Tensor) -> Tensor:
        # Shared variables keep the trials out of the compiled model, so that its cache serves other logs.
        shared = [pytensor.shared(array, f"trials_{name}") for name, array in self.packs._asdict().items()]
        return KernelTotal(self.loop("gradient"))(values, *shared)[0]


class KernelTotal(Op):
    """(parameter, unit) values and the packs -> each unit's total, and its gradient."""

    __props__ = ("loop",)

    def __init__(self, loop: Loop) -> None:
        self.loop = loop

    def __str__(self) -> str:
        return "LogLikelihood"

    def make_node(self, values: Tensor, *packs: Tensor) -> Apply:
        outputs = [pt.dvector(shape=values.type.shape[1:]), pt.dmatrix(shape=values.type.shape)]
        return Apply(self, [values, *packs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        totals = _run(self.loop, inputs[0][None].copy(), inputs[1:])[0][0]
        outputs[0][0], outputs[1][0] = totals[0], totals[1:]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place == 0] * 2 for place in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        if isinstance(cotangents[1].type, DisconnectedType):
            by_values = cotangents[0] * outputs[1]
        else:
            by_values = grad_not_implemented(self, 0, inputs[0], "Second derivatives need engine='scan'.")
        return [by_values, *(DisconnectedType()() for _ in inputs[1:])]


@register_funcify_and_cache_key(KernelTotal)
def _numba_form(op: KernelTotal, node: Apply, **_: object) -> tuple[Callable[..., Any], str]:
    """So that a sampler never calls Python. The loop is written in, since no address holds in a cache on disk."""
    n_totals, n_fields = op.loop.n_totals, op.loop.n_fields
    kernel = _over_packs(
        over_arrays(lambda builder, pointers, given: write_loop(op.loop, builder, pointers, given[1:]))
    )

    @numba_njit
    def total(values: Floats, layout: Any, flags: Any, numbers: Floats, constants: Floats) -> Any:
        totals = kernel(0, n_totals, n_fields, False, values[None], layout, flags, numbers, constants)[0][0]
        return totals[0], totals[1:]

    return total, f"{_key(op.loop)}op"

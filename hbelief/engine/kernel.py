"""The fast path: a program compiled into a loop over one pack, and Numba's loop over all packs."""

import math
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Self

import numba
import numpy as np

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
)
from hbelief.engine.loop import Loop, Mode, Pointers, write_loop
from hbelief.engine.packs import Packs, aligned, pack
from hbelief.engine.runner import Runner
from hbelief.engine.simd import WIDTH

LOOP_ARGUMENTS = [BYTE if name == "flags" else DOUBLE for name in Pointers._fields], 5
_WORK_FOR_A_THREAD = 750_000
"""In trials times parameters. It takes some 0.4 ms, which is four times as long as starting the thread."""


def key_of(loop: Loop) -> str:
    return cache_key(__name__, loop.program.fingerprint, *loop[1:])


@lru_cache(maxsize=256)
def compile_loop(loop: Loop) -> CFunction:
    """The one part that is compiled for each learner. `write_loop` says what it takes."""
    return c_function(partial(write_loop, loop), *LOOP_ARGUMENTS, key_of(loop))


def over_packs(run_pack: Any) -> Any:
    @inner_function
    def kernel(
        address: int, n_totals: int, n_fields: int, tracing: bool, points: Floats, layout: Any, flags: Any,
        numbers: Floats, constants: Floats, shared: int,
    ) -> Any:  # fmt: skip
        """Gives (point, total, unit) totals and, if `tracing`, (point, row, field, WIDTH) fields.

        `shared` is 0, or the address of a `SharedPacks`.
        """
        (n_points, n_parameters, n_units), n_packs = points.shape, len(layout)
        totals = np.zeros((n_points, n_totals, n_units))
        fields = np.empty(
            (n_points, len(flags), n_fields, WIDTH) if tracing else (1, layout[0, 1] + 1, n_fields, WIDTH)
        )
        gathered, summed = np.empty((n_packs, n_parameters, WIDTH)), np.empty((n_packs, n_totals, WIDTH))
        arrays, done = (gathered, constants, flags, numbers, summed, fields), np.empty(1, np.bool_)
        # Three passes, since a vector load of doubles that were only just stored one by one has to wait.
        for point in range(n_points):
            for place in range(n_packs):
                for parameter in range(n_parameters):
                    for lane in range(WIDTH):
                        gathered[place, parameter, lane] = points[point, parameter, np.uint64(layout[place, 2 + lane])]
            done[0] = False
            if shared:
                by_address((gathered, summed, done), (shared,))
            for place in range(0 if done[0] else n_packs):
                first_field_row = (point * len(flags) + layout[place, 0]) * tracing
                run_pack(arrays, (address, layout[place, 0], layout[place, 1], place, place, first_field_row))
            for total in range(n_totals):
                for lane in range(WIDTH):
                    for place in range(n_packs):
                        totals[point, total, np.uint64(layout[place, 2 + lane])] += summed[place, total, lane]
        return totals, fields

    return kernel


kernel_at = over_packs(by_address)
"""For compiled code: any program's kernel, given the address of its loop."""


@cache
def _compiled_kernel_at() -> Any:
    return numba.njit(cacheable(kernel_at, cache_key(__name__)), cache=True, nogil=True)


def run_kernel(loop: Loop, points: Floats, packs: Sequence[np.ndarray]) -> tuple[Floats, Floats]:
    """Threads share out the points of a large call. Each point's result is the same whichever thread has it."""
    is_trace, (_, flags, *_) = loop.mode == "trace", packs
    kernel = partial(_compiled_kernel_at(), compile_loop(loop).address, loop.n_totals, loop.n_fields, is_trace)
    work = math.prod(points.shape[:2]) * len(flags) * WIDTH
    worth = 0 if is_trace else min(len(points), work // _WORK_FOR_A_THREAD)
    with interruptible():
        if worth < 2 or cores() < 2:
            return kernel(points, *packs, 0)
        parts = in_threads(lambda some: kernel(some, *packs, 0), np.array_split(points, min(worth, cores())))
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
        return run_kernel(self.loop("gradient" if gradient else "totals"), points, self.packs)[0]

    def trace(self, points: Floats, count: int | None = None) -> list[Floats]:
        loop, (row, column), by_option = self.loop("trace"), self._packed[1], self.program.traced_by_option[:count]
        ends = np.cumsum(np.where(by_option, self.trials.n_options, 1))
        places = (row * loop.n_fields * WIDTH + column) + WIDTH * np.arange(ends[-1])[:, None]
        # Trials lie side by side in memory, since NumPy is slow along an axis as short as the options'.
        fields = run_kernel(loop, points, self.packs)[1].reshape(len(points), -1).take(places, axis=1).mT
        parts = np.split(fields, ends[:-1], axis=2)
        return [part if wide else part[..., 0] for part, wide in zip(parts, by_option, strict=True)]

    def tensor(self, values: Tensor) -> Tensor:
        # Imported only now, since PyTensor's Numba backend is slow to load and only PyMC's models need it.
        from hbelief.engine.kernel_op import total_of

        return total_of(self.loop("gradient"), values, self.packs)

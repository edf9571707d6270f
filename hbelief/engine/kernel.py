"""The fast path: a learner's step compiled into a loop over one pack, and Numba's loop over all packs."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, Literal

import numba
import numpy as np

from hbelief.arrays import Floats
from hbelief.engine.compiling import Writer, by_address, c_function, cache_key, cacheable, inner_function, over_arrays
from hbelief.engine.lowering import unsupported
from hbelief.engine.pack_loop import PackLoop, Pointers, trace_width
from hbelief.engine.simd import WIDTH
from hbelief.engine.tangents import Carried, states_only, with_tangents
from hbelief.learners.step import Step

type Mode = Literal["value", "gradient", "trace"]
type Kernel = Callable[..., tuple[Floats, Floats]]
"""(points, *packs) -> (totals, trace).

`points` is (point, parameter, subject). `totals` is (point, 1 + parameter, subject), the log-likelihood and
then its gradient, which only "gradient" has. `trace` is (point, row, field, WIDTH), with fields only in "trace".
"""


@lru_cache(maxsize=256)
def _carried(step: Step, gradient: bool) -> Carried:
    return with_tangents(step) if gradient else states_only(step)


def obstacles(step: Step) -> list[str]:
    """The operations that keep a step off the fast path."""
    carried = _carried(step, True)
    of_choice = [step.logit, *carried.logit_tangents, *step.rule, *carried.lapse_tangents]
    return unsupported([*carried.start, *carried.next, *of_choice])


def kernel_key(step: Step, n_options: int, mode: Mode) -> str:
    return cache_key(__name__, step.fingerprint, n_options, mode)


def _pack_writer(step: Step, n_options: int, mode: Mode) -> Writer:
    def write(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
        carried = _carried(step, mode == "gradient")
        PackLoop(step, carried, n_options, mode == "trace", builder, Pointers(*pointers)).write(*integers)

    return write


def _sizes(step: Step, n_options: int, mode: Mode) -> tuple[int, int]:
    """The rows of `totals`, and the fields of `trace`."""
    return 1 + len(step.parameters) * (mode == "gradient"), trace_width(step, n_options) * (mode == "trace")


def _over_packs(run_pack: Any) -> Any:
    @inner_function
    def kernel(
        address: int, n_totals: int, n_fields: int, points: Floats, layout: Any, flags: Any, outcomes: Floats,
        scale: Floats,
    ) -> Any:  # fmt: skip
        (n_points, n_parameters, n_subjects), n_packs = points.shape, len(layout)
        totals = np.zeros((n_points, n_totals, n_subjects))
        trace = np.empty((n_points, len(flags), n_fields, WIDTH))
        gathered, summed = np.empty((n_packs, n_parameters, WIDTH)), np.empty((n_packs, n_totals, WIDTH))
        arrays = (gathered, scale, flags, outcomes, summed, trace)
        # Three passes, since a vector load of doubles that were only just stored one by one has to wait.
        for point in range(n_points):
            for pack in range(n_packs):
                for parameter in range(n_parameters):
                    for lane in range(WIDTH):
                        gathered[pack, parameter, lane] = points[point, parameter, np.uint64(layout[pack, 2 + lane])]
            for pack in range(n_packs):
                run_pack(arrays, (address, pack, layout[pack, 0], layout[pack, 1], point * len(flags)))
            for total in range(n_totals):
                for lane in range(WIDTH):
                    for pack in range(n_packs):
                        totals[point, total, np.uint64(layout[pack, 2 + lane])] += summed[pack, total, lane]
        return totals, trace

    return kernel


kernel_at = _over_packs(by_address)
"""For compiled code: any learner's kernel, given the address of its pack loop and its `_sizes` first."""


@cache
def _compiled_kernel_at() -> Any:
    return numba.njit(cacheable(kernel_at, cache_key(__name__)), cache=True, nogil=True)


@lru_cache(maxsize=256)
def compile_pack_loop(step: Step, n_options: int, mode: Mode) -> Any:
    """The one part that is compiled for each learner."""
    elements = [numba.uint8 if name == "flags" else numba.float64 for name in Pointers._fields]
    return c_function(_pack_writer(step, n_options, mode), elements, 4, kernel_key(step, n_options, mode))


def compile_kernel(step: Step, n_options: int, mode: Mode) -> Kernel:
    pack_loop, sizes = compile_pack_loop(step, n_options, mode), _sizes(step, n_options, mode)
    return lambda *arrays: _compiled_kernel_at()(pack_loop.address, *sizes, *arrays)


def whole_kernel(step: Step, n_options: int) -> Kernel:
    """With the gradient, and its pack loop written in: for code that is cached on disk, where no address holds."""
    write, (n_totals, n_fields) = _pack_writer(step, n_options, "gradient"), _sizes(step, n_options, "gradient")
    over_packs = _over_packs(over_arrays(lambda builder, pointers, integers: write(builder, pointers, integers[1:])))

    @inner_function
    def kernel(points: Floats, layout: Any, flags: Any, outcomes: Floats, scale: Floats) -> Any:
        return over_packs(0, n_totals, n_fields, points, layout, flags, outcomes, scale)

    return kernel

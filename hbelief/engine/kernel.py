"""The fast path: a learner's step compiled by Numba into a loop over packs."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

import numba
import numpy as np

from hbelief.arrays import Floats
from hbelief.engine.compiling import cache_key, cacheable, inner_function, over_arrays
from hbelief.engine.lowering import unsupported
from hbelief.engine.pack_loop import PackLoop, Pointers, trace_width
from hbelief.engine.simd import WIDTH
from hbelief.engine.tangents import Carried, states_only, with_tangents
from hbelief.learners.step import Step

type Mode = Literal["value", "gradient", "trace"]
type Kernel = Callable[..., tuple[Floats, Floats]]
"""(points, *packs) -> (totals, trace).

`points` is (point, parameter, subject). `totals` is (point, 1 + parameter, subject), the log-likelihood and
then its gradient, which only "gradient" has. `trace` is (point, row, field, WIDTH), with rows only in "trace".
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


@lru_cache(maxsize=256)
def compile_kernel(step: Step, n_options: int, mode: Mode) -> Kernel:
    kernel = cacheable(inner_kernel(step, n_options, mode), kernel_key(step, n_options, mode))
    return numba.njit(kernel, cache=True, nogil=True)


def inner_kernel(step: Step, n_options: int, mode: Mode) -> Kernel:
    """The kernel, for other compiled code to call."""
    carried = _carried(step, mode == "gradient")
    tracing, n_fields = mode == "trace", trace_width(step, n_options)
    n_parameters, n_totals = len(step.parameters), 1 + len(carried.logit_tangents)

    @over_arrays
    def run_pack(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
        PackLoop(step, carried, n_options, tracing, builder, Pointers(*pointers)).write(*integers)

    @inner_function
    def kernel(points: Floats, layout: Any, flags: Any, outcomes: Floats, scale: Floats) -> Any:
        n_points, n_packs = len(points), len(layout)
        totals = np.zeros((n_points, n_totals, points.shape[2]))
        trace = np.empty((n_points, len(flags) if tracing else 0, n_fields, WIDTH))
        gathered, summed = np.empty((n_packs, n_parameters, WIDTH)), np.empty((n_packs, n_totals, WIDTH))
        arrays = (gathered, scale, flags, outcomes, summed, trace)
        # Three passes, since a vector load of doubles that were only just stored one by one has to wait.
        for point in range(n_points):
            for pack in range(n_packs):
                for lane in range(WIDTH):
                    subject = np.uint64(layout[pack, 2 + lane])
                    for parameter in range(n_parameters):
                        gathered[pack, parameter, lane] = points[point, parameter, subject]
            for pack in range(n_packs):
                run_pack(arrays, (pack, layout[pack, 0], layout[pack, 1], point * len(flags)))
            for lane in range(WIDTH):
                for pack in range(n_packs):
                    subject = np.uint64(layout[pack, 2 + lane])
                    for total in range(n_totals):
                        totals[point, total, subject] += summed[pack, total, lane]
        return totals, trace

    return kernel

"""The fast path: a learner's step compiled by Numba into a loop over packs, cached on disk."""

from collections.abc import Callable
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, Literal

import numba
import numpy as np
from numba.extending import intrinsic
from pytensor.link.numba.cache import compile_numba_function_src

from hbelief.arrays import Floats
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
    return unsupported([*carried.start, *carried.next, step.logit, *carried.logit_tangents])


@cache
def _generator_source() -> bytes:
    # Numba cannot see that generated code has changed, so the generator is part of the cache key.
    modules = ("kernel", "kernel_op", "lowering", "pack_loop", "packs", "simd", "tangents")
    return b"".join((files("hbelief.engine") / f"{name}.py").read_bytes() for name in modules)


def cache_key(step: Step, n_options: int, mode: Mode) -> str:
    return sha256(_generator_source() + f"{step.fingerprint} {n_options} {mode}".encode()).hexdigest()


@lru_cache(maxsize=256)
def compile_kernel(step: Step, n_options: int, mode: Mode) -> Kernel:
    # Numba will not cache a closure. PyTensor's wrapper files one under a key of our choosing.
    wrapper = compile_numba_function_src(
        "def hbelief_kernel(points, layout, flags, outcomes, scale):\n"
        "    return over_packs(points, layout, flags, outcomes, scale)",
        "hbelief_kernel",
        {"over_packs": _over_packs(step, n_options, mode), "__name__": __name__},
        cache_key=cache_key(step, n_options, mode),
    )
    return numba.njit(wrapper, cache=True, nogil=True)


def _over_packs(step: Step, n_options: int, mode: Mode) -> Kernel:
    carried = _carried(step, mode == "gradient")
    tracing, n_fields = mode == "trace", trace_width(step, n_options)
    n_parameters, n_totals = len(step.parameters), 1 + len(carried.logit_tangents)

    @intrinsic
    def run_pack(typing_context: Any, first_row: Any, n_rows: Any, arrays: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointers = Pointers(*(
                context.make_array(kind)(context, builder, builder.extract_value(arguments[2], place)).data
                for place, kind in enumerate(arrays)
            ))  # fmt: skip
            PackLoop(step, carried, n_options, tracing, builder, pointers).write(*arguments[:2])
            return context.get_dummy_value()

        if any(kind.layout != "C" for kind in arrays):
            return None
        return numba.void(first_row, n_rows, arrays), write

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def over_packs(points: Floats, layout: Any, flags: Any, outcomes: Floats, scale: Floats) -> Any:
        n_points, _, n_subjects = points.shape
        totals = np.zeros((n_points, n_totals, n_subjects))
        trace = np.empty((n_points, len(flags) if tracing else 0, n_fields, WIDTH))
        gathered, summed = np.empty((n_parameters, WIDTH)), np.empty((n_totals, WIDTH))
        for point in range(n_points):
            arrays = (gathered, scale, flags, outcomes, summed, trace[point])
            for pack in range(len(layout)):
                for lane in range(WIDTH):
                    subject = np.uint64(layout[pack, 2 + lane])
                    for parameter in range(n_parameters):
                        gathered[parameter, lane] = points[point, parameter, subject]
                run_pack(layout[pack, 0], layout[pack, 1], arrays)
                for lane in range(WIDTH):
                    subject = np.uint64(layout[pack, 2 + lane])
                    for total in range(n_totals):
                        totals[point, total, subject] += summed[total, lane]
        return totals, trace

    return over_packs

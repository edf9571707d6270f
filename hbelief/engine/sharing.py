"""One call of the kernel on several threads, for compiled code. Each thread runs some of the packs."""

import ctypes
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numba
import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief.engine.compiling import by_address, cache_key, cacheable, inner_function, pointer
from hbelief.engine.kernel import compile_loop
from hbelief.engine.loop import Loop
from hbelief.engine.packs import Packs
from hbelief.engine.simd import WIDTH

TRIALS_FOR_A_THREAD = 100_000
"""Their gradient takes several times as long as waking the thread."""

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(ctypes.c_bool))


class SharedPacks:
    """`kernel_at` calls its `address` in the place of its own loop over the packs, and gets the same totals.

    Call it from any thread but the main one, since a callback would swallow Ctrl-C.
    """

    def __init__(self, loop: Loop, packs: Packs, n_callers: int, threads_each: int) -> None:
        run = partial(_compiled_run(), compile_loop(loop).address, loop.n_fields, *packs)
        firsts = np.searchsorted(packs.layout[:, 0], len(packs.flags) * np.arange(threads_each) / threads_each)
        own, *others = pairwise(dict.fromkeys([*firsts.tolist(), len(packs.layout)]))
        helpers = ThreadPoolExecutor(n_callers * (threads_each - 1))

        def run_all(gathered: int, summed: int, done: Any) -> None:
            begun = []
            try:
                for span in others:
                    begun.append(helpers.submit(run, gathered, summed, *span))
                run(gathered, summed, *own)
            finally:
                wait(begun)
            done[0] = not any(future.exception() for future in begun)

        self._callback = _Callback(run_all)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0


@inner_function
def _run(
    address: int, n_fields: int, layout: Integers, flags: Any, numbers: Floats, constants: Floats, gathered: int,
    summed: int, first: int, stop: int,
) -> None:  # fmt: skip
    values, totals = numba.carray(pointer(gathered), 1, np.float64), numba.carray(pointer(summed), 1, np.float64)
    arrays = (values, constants, flags, numbers, totals, np.empty((layout[first, 1] + 1, n_fields, WIDTH)))
    for place in range(first, stop):
        by_address(arrays, (address, layout[place, 0], layout[place, 1], place, place, np.int64(0)))


@cache
def _compiled_run() -> Any:
    return numba.njit(cacheable(_run, cache_key(__name__)), cache=True, nogil=True)

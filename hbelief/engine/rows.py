"""Formulas of a few numbers, compiled to run along rows of doubles.

Each function takes (given, results, table): two arrays of rows, and integers whose first is the rows' length.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from hbelief._util.arrays import Floats, Tensor
from hbelief.engine import simd
from hbelief.engine.code_cache import remembered
from hbelief.engine.compiling import DOUBLE, INTEGER, CFunction, c_function
from hbelief.engine.lowering import lower, unsupported
from hbelief.engine.private_apis import cgutils
from hbelief.engine.simd import WIDTH, Vector

type Formulas = Callable[[list[Vector]], Sequence[Vector]]


def padded(array: np.ndarray) -> np.ndarray:
    """With zeros along the last axis, up to whole vectors."""
    return np.concatenate([array, np.zeros((*array.shape[:-1], -array.shape[-1] % WIDTH), array.dtype)], axis=-1)


def lowered(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Formulas:
    return lambda given: lower(given[0].builder, outputs, dict(zip(inputs, given, strict=True)))


def compile_rows(n_given: int, formulas: Formulas, key: str, n_data: int = 0) -> CFunction:
    """The rows' length must be a multiple of `WIDTH`. Any rows of data lie at the table's second entry, an address."""

    def write(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
        given, results, table = pointers
        length = builder.load(table)

        def row(array: Any, number: int) -> Any:
            return builder.gep(simd.at_row(builder, array, length, number), [first])

        with cgutils.for_range_slice(builder, length.type(0), length, length.type(WIDTH)) as (first, _):
            vectors = [simd.load(builder, row(given, number), 0) for number in range(n_given)]
            if n_data:
                data = builder.inttoptr(builder.load(cgutils.gep(builder, table, 1)), given.type)
                vectors += [simd.load(builder, row(data, number), 0) for number in range(n_data)]
            for number, result in enumerate(formulas(vectors)):
                result.store(row(results, number), 0)

    return c_function(write, [DOUBLE, DOUBLE, INTEGER], 0, key)


def compile_expressions(make: Callable[[], tuple[Sequence[Tensor], Sequence[Tensor]]], key: str) -> CFunction | None:
    """Of the inputs and outputs that `make` gives, or None if they have no vector form. A known key spares the call."""
    made = cache(make)
    n_given = remembered("inputs", key, lambda: 0 if unsupported(made()[1]) else len(made()[0]))
    return compile_rows(n_given, lambda given: lowered(*made())(given), key) if n_given else None


def on_rows(function: CFunction, given: Floats, n_results: int) -> Floats:
    """From (input, place) values to (result, place) ones."""
    rows = np.ascontiguousarray(padded(given), np.float64)
    results = np.empty((n_results, rows.shape[1]))
    function(rows, results, np.array([rows.shape[1]], np.int64))
    return results[:, : given.shape[1]]

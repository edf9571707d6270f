"""The compiled parts that the density calls by address, so that each is compiled once for all models that use it.

Each takes (given, results, table): two arrays of rows of doubles, and integers whose first is the rows' length.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from llvmlite import ir
from numba.extending import intrinsic
from pytensor.graph import rewrite_graph

from hbelief.arrays import Tensor
from hbelief.engine import simd
from hbelief.engine.compiling import cache_key, cacheable, inner_function, over_arrays
from hbelief.engine.kernel import inner_kernel
from hbelief.engine.lowering import lower, unsupported
from hbelief.engine.packs import option_flag
from hbelief.engine.simd import WIDTH, Vector
from hbelief.inference import transport
from hbelief.inference.priors import parse_prior
from hbelief.learners.contract import Learner
from hbelief.learners.fingerprint import fingerprint_of
from hbelief.learners.step import step_of

_DOUBLES = numba.types.CPointer(numba.float64)
_SIGNATURE = numba.void(_DOUBLES, _DOUBLES, numba.types.CPointer(numba.int64))

type Formulas = Callable[[list[Vector]], Sequence[Vector]]


@intrinsic
def pointer(typing_context: Any, address: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), write


@intrinsic
def call(typing_context: Any, address: Any, given: Any, results: Any, table: Any) -> Any:
    """Call one of these functions from Numba, on contiguous arrays."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args[1:], arguments[1:], strict=True)
        pointers = [context.make_array(kind)(context, builder, each).data for kind, each in arrays]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in pointers])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), pointers)
        return context.get_dummy_value()

    contiguous = all(each.layout == "C" for each in (given, results, table))
    return (numba.void(address, given, results, table), write) if contiguous else None


def over_rows(n_given: int, formulas: Formulas) -> Any:
    """A Numba function of ((given, results), (length, first)), for `WIDTH` columns from `first` on."""

    def write(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
        length, first = integers

        def row(array: Any, number: int) -> Any:
            return builder.gep(simd.at_row(builder, array, length, number), [first])

        given = [simd.load(builder, row(pointers[0], number), 0) for number in range(n_given)]
        for number, result in enumerate(formulas(given)):
            result.store(row(pointers[1], number), 0)

    return over_arrays(write)


def lowered(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Formulas:
    return lambda given: lower(given[0].builder, outputs, dict(zip(inputs, given, strict=True)))


def _compile(n_given: int, formulas: Formulas, key: str) -> Any:
    on_some = over_rows(n_given, formulas)

    @inner_function
    def on_rows(given: Any, results: Any, table: Any) -> None:
        for first in range(0, table[0], WIDTH):
            on_some((numba.carray(given, 1), numba.carray(results, 1)), (table[0], first))

    return numba.cfunc(_SIGNATURE, cache=True)(cacheable(on_rows, key))


class CompiledPrior(NamedTuple):
    function: Any
    """From an unconstrained value to rows of: the value, its slope, the log-density, and its slope."""
    centre: float


@cache
def compile_prior(text: str) -> CompiledPrior | None:
    """None if it uses an operation that has no vector form."""
    with pm.Model(model=None) as model:
        variable = parse_prior(text).variable("x")
    free = model.rvs_to_values[variable]
    value, density = rewrite_graph([*model.replace_rvs_by_values([variable]), *model.logp(sum=False)], clone=True)
    outputs = [value, pt.grad(value, free), density, pt.grad(density, free, disconnected_inputs="ignore")]
    if unsupported(outputs):
        return None
    function = _compile(1, lowered([free], outputs), cache_key(__name__, fingerprint_of([free], outputs)))
    return CompiledPrior(function, float(model.initial_point()[free.name]))


@cache
def compile_transport(size: int) -> tuple[Any, Any]:
    """Both read rows of Λ, P, f and u. The first gives the offsets.

    The second also reads the likelihood's gradient by the offsets, and gives the rows of `Slopes`.
    """
    ends = np.cumsum([0, *[len(transport.triangle(size))] * 2, size, size])

    def moved(given: list[Vector]) -> transport.Transport:
        population, precision, force, u = (given[ends[n] : ends[n + 1]] for n in range(4))
        return transport.Transport(population, precision, force, u, lambda each: each.apply("sqrt"))

    def slopes(given: list[Vector]) -> list[Vector]:
        value, *rest = moved(given).slopes(given[ends[-1] :], simd.log)
        return [value, *(each for entries in rest for each in entries)]

    key = cache_key(__name__, cache_key(transport.__name__), size)
    forward = _compile(ends[-1], lambda given: moved(given).offsets, f"{key}f")
    return forward, _compile(ends[-1] + size, slopes, f"{key}b")


@lru_cache(maxsize=64)
def compile_likelihood(learner: Learner, n_options: int) -> Any:
    """From rows of links to the log-likelihood and its gradient by them. The table goes on with `Packs`."""
    step, size, n_flags = step_of(learner), len(learner.parameters), option_flag(n_options, 0)
    links = [pt.dscalar() for _ in range(size)]
    natural = [each.natural(link) for each, link in zip(learner.parameters, links, strict=True)]
    outputs = natural + pt.grad(pt.add(*natural), links)
    to_natural, kernel = over_rows(size, lowered(links, outputs)), inner_kernel(step, n_options, "gradient")

    @inner_function
    def by_links(given: Any, results: Any, table: Any) -> None:
        length, n_packs, n_rows = table[0], table[5], table[6]
        values_and_slopes = np.empty((2, size, length))
        for first in range(0, length, WIDTH):
            to_natural((numba.carray(given, 1), values_and_slopes), (length, first))
        totals, _ = kernel(
            values_and_slopes[:1],
            numba.carray(pointer(table[1]), (n_packs, 2 + WIDTH), np.int64),
            numba.carray(pointer(table[2]), (n_rows, n_flags), np.uint8),
            numba.carray(pointer(table[3]), (n_rows, n_options, WIDTH), np.float64),
            numba.carray(pointer(table[4]), (2, WIDTH), np.float64),
        )
        for unit in range(length):
            results[unit] = totals[0, 0, unit]
        for row in range(size):
            for unit in range(length):
                results[(1 + row) * length + unit] = totals[0, 1 + row, unit] * values_and_slopes[1, row, unit]

    key = cache_key(__name__, step.fingerprint, n_options, fingerprint_of(links, outputs))
    return numba.cfunc(_SIGNATURE, cache=True)(cacheable(by_links, key))

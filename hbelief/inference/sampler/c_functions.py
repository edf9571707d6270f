"""The compiled parts that the density calls by address, so that each is compiled once for all models that use it.

Each takes (given, results, table): two arrays of rows of doubles, and integers whose first is the rows' length.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import rewrite_graph

from hbelief._util.arrays import Floats, Tensor
from hbelief._util.threads import cores
from hbelief.engine import simd
from hbelief.engine.code_cache import remembered
from hbelief.engine.compiling import (
    CFunction,
    by_address,
    cache_key,
    cacheable,
    inner_function,
    pointer,
)
from hbelief.engine.kernel import KernelRunner, compile_loop, kernel_at
from hbelief.engine.rows import compile_expressions, compile_rows, lowered, on_rows, padded
from hbelief.engine.sharing import TRIALS_FOR_A_THREAD, SharedPacks
from hbelief.engine.simd import WIDTH, Vector
from hbelief.inference.priors import parse_prior
from hbelief.inference.sampler import transport
from hbelief.learners.fingerprint import fingerprint_of
from hbelief.learners.parameters import Parameter, Support

_ELEMENTS = (numba.float64, numba.float64, numba.int64)


class CompiledPrior(NamedTuple):
    function: CFunction
    """From an unconstrained value to rows of: the value, its slope, the log-density, and its slope."""
    centre: float
    is_logarithm: bool
    """Whether the unconstrained value is the logarithm of the value."""

    @property
    def precision(self) -> float:
        """The log-density's mean curvature within 1 of the centre."""
        below, above = on_rows(self.function, self.centre + np.array([[-1.0, 1.0]]), 4)[3]
        return float(below - above) / 2


@cache
def compile_prior(text: str) -> CompiledPrior | None:
    """None if it uses an operation that has no vector form."""
    key = cache_key(__name__, parse_prior(text).key)
    if function := compile_expressions(lambda: _unconstrained(text)[:2], key):
        return CompiledPrior(function, *remembered("prior", key, lambda: _unconstrained(text)[2:]))
    return None


@cache
def _unconstrained(text: str) -> tuple[list[Tensor], list[Tensor], float, bool]:
    """The inputs and outputs of a `CompiledPrior`'s function, and its other fields."""
    import pymc as pm

    with pm.Model(model=None) as model:
        variable = parse_prior(text).variable("x")
    free = model.rvs_to_values[variable]
    value, density = rewrite_graph([*model.replace_rvs_by_values([variable]), *model.logp(sum=False)], clone=True)
    outputs = [value, pt.grad(value, free), density, pt.grad(density, free, disconnected_inputs="ignore")]
    is_logarithm = model.rvs_to_transforms[variable] is pm.distributions.transforms.log
    return [free], outputs, float(model.initial_point()[free.name]), is_logarithm


@cache
def compile_transport(size: int) -> tuple[Any, Any]:
    """Both read rows of Λ, P, f and u. The first gives the offsets.

    The second also reads the likelihood's gradient by the offsets, and gives the rows of `Slopes`.
    """
    ends = np.cumsum([0, *[len(transport.triangle(size))] * 2, size, size])

    def moved(given: list[Vector]) -> transport.Transport:
        population, precision, force, u = (given[ends[n] : ends[n + 1]] for n in range(4))
        return transport.Transport(population, precision, force, u, lambda vector: vector.apply("sqrt"))

    def slopes(given: list[Vector]) -> list[Vector]:
        value, *rest = moved(given).slopes(given[ends[-1] :], simd.log)
        return [value, *(entry for entries in rest for entry in entries)]

    key = cache_key(__name__, cache_key(transport.__name__), size)
    forward = compile_rows(ends[-1], lambda given: moved(given).offsets, f"{key}f")
    return forward, compile_rows(ends[-1] + size, slopes, f"{key}b")


@cache
def compile_links(supports: tuple[Support, ...]) -> Any:
    """From rows of links to those of the natural values, and then of their slopes."""
    links = [pt.dscalar() for _ in supports]
    natural = [Parameter("", support).natural(link) for support, link in zip(supports, links, strict=True)]
    outputs = natural + pt.grad(pt.add(*natural), links)
    return compile_rows(len(links), lowered(links, outputs), cache_key(__name__, fingerprint_of(links, outputs)))


class CompiledLikelihood(NamedTuple):
    function: CFunction
    """From rows of links to the conditions' log-likelihoods, and then rows of their slopes by each link."""
    table: list[int]
    """The function's table, after the rows' length."""
    kept_alive: Any
    """Whatever the table's addresses point to."""
    on_spare_cores: "Callable[[int], CompiledLikelihood | None]" = lambda n_callers: None
    """The same for so many threads to call at once, with the other cores' help. None if that would not pay."""

    def slopes(self, links: Floats) -> Floats:
        """Both are (point, link, condition)."""
        given = np.ascontiguousarray(padded(links))
        results = np.empty((len(given), 1 + given.shape[1], given.shape[2]))
        table = np.array([given.shape[2], *self.table])
        for rows in zip(given, results, strict=True):
            self.function(*rows, table)
        return results[:, 1:, : links.shape[2]]


def binomial_likelihood(hits: Floats, n: Floats) -> CompiledLikelihood:
    """Without the binomial coefficients. The link is the log-odds."""
    counts = padded(np.array([hits, n], dtype=np.float64))
    return CompiledLikelihood(_compile_binomial(), [counts.ctypes.data], counts)


@cache
def _compile_binomial() -> Any:
    def formulas(given: list[Vector]) -> list[Vector]:
        log_odds, hits, n = given
        softplus = simd.maximum(log_odds, 0.0) + simd.log(1.0 + simd.exp(-abs(log_odds)))
        return [hits * log_odds - n * softplus, hits - n * simd.sigmoid(log_odds)]

    return compile_rows(1, formulas, cache_key(__name__, "binomial"), n_data=2)


def learner_likelihood(supports: tuple[Support, ...], by_condition: KernelRunner) -> CompiledLikelihood:
    loop, packs = by_condition.loop("gradient"), by_condition.packs
    links, compiled_loop = compile_links(supports), compile_loop(loop)
    sizes = [len(loop.program.parameters), loop.n_fields, len(packs.layout), *packs.flags.shape, packs.numbers.shape[1]]
    addresses = [array.ctypes.data for array in packs]
    table = [links.address, compiled_loop.address, *sizes, len(packs.constants), *addresses]
    alone = CompiledLikelihood(CFunction(_compile_by_links().address), [*table, 0], (links, compiled_loop, packs))

    def on_spare_cores(n_callers: int) -> CompiledLikelihood | None:
        threads_each = min(cores() // n_callers, len(packs.flags) * WIDTH // TRIALS_FOR_A_THREAD)
        if threads_each < 2:
            return None
        shared = SharedPacks(loop, packs, n_callers, threads_each)
        return CompiledLikelihood(alone.function, [*table, shared.address], (alone, shared))

    return alone._replace(on_spare_cores=on_spare_cores)


@inner_function
def _by_links(given: Any, results: Any, table: Any) -> None:
    length, links, loop, size, n_fields = table[0], table[1], table[2], table[3], table[4]
    n_packs, n_rows, n_flags, n_numbers, n_constants = table[5], table[6], table[7], table[8], table[9]
    values_and_slopes = np.empty((2, size, length))
    by_address((given, values_and_slopes, table), (links,))
    totals, _ = kernel_at(
        loop,
        1 + size,
        n_fields,
        False,
        values_and_slopes[:1],
        numba.carray(pointer(table[10]), (n_packs, 2 + WIDTH), np.int64),
        numba.carray(pointer(table[11]), (n_rows, n_flags), np.uint8),
        numba.carray(pointer(table[12]), (n_rows, n_numbers, WIDTH), np.float64),
        numba.carray(pointer(table[13]), (n_constants, WIDTH), np.float64),
        table[14],
    )
    for unit in range(length):
        results[unit] = totals[0, 0, unit]
    for row in range(size):
        for unit in range(length):
            results[(1 + row) * length + unit] = totals[0, 1 + row, unit] * values_and_slopes[1, row, unit]


@cache
def _compile_by_links() -> Any:
    signature = numba.void(*map(numba.types.CPointer, _ELEMENTS))
    return numba.cfunc(signature, cache=True)(cacheable(_by_links, cache_key(__name__, "likelihood")))

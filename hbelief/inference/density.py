"""The hierarchical model's log-density as one compiled function around the kernel.

PyTensor's own compilation of the same model takes ten times longer than sampling it, even with warm caches.
This is lowered from the same priors and formulas, and serves logs of any size from one cache entry.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numba.extending import intrinsic
from pytensor.graph import rewrite_graph

from hbelief.arrays import Floats, Integers, Tensor
from hbelief.engine.compiling import cache_key, cacheable, inner_function, over_packs
from hbelief.engine.kernel import inner_kernel
from hbelief.engine.lowering import unsupported
from hbelief.engine.packs import Packs, option_flag
from hbelief.engine.simd import WIDTH
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.model import group_variables
from hbelief.learners.contract import Learner
from hbelief.learners.fingerprint import fingerprint_of
from hbelief.learners.step import step_of

# nutpie's calling conventions.
_DOUBLES, _SIZE = numba.types.CPointer(numba.float64), numba.uint64
_DENSITY_SIGNATURE = numba.int64(_SIZE, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.voidptr)
_EXPAND_SIGNATURE = numba.int64(_SIZE, _SIZE, _DOUBLES, _DOUBLES, numba.types.voidptr)
_NOT_FINITE = 3


@dataclass(frozen=True, eq=False)
class Density:
    """C functions of a position: the group variables, unconstrained, and then `z`."""

    log_density: Any
    expand: Any
    """Gives the position with the group variables constrained."""
    centre: Floats
    """Where the priors put the unconstrained group variables."""


def data_table(packs: Packs, included: Floats) -> Integers:
    """What the C functions take as their last argument. It holds addresses: keep the arrays alive."""
    addresses = [each.ctypes.data for each in (*packs, included)]
    return np.array([*addresses, len(packs.layout), len(packs.flags), len(included)], dtype=np.int64)


class _Graphs(NamedTuple):
    """Scalar expressions of one subject: the group variables, its `z`, then the kernel's gradient."""

    inputs: list[Tensor]
    group: list[Tensor]
    group_prior: list[Tensor]  # the log-density, then its gradient
    natural: list[Tensor]
    pulled_back: list[Tensor]  # z's log-density, then the gradient by group variables and by z


def _graphs(hierarchy: Hierarchy, priors: dict[str, str]) -> tuple[_Graphs, Floats]:
    with pm.Model(model=None) as model:
        variables = group_variables(hierarchy, priors)
    free = [model.rvs_to_values[each] for each in variables]
    *group, prior = rewrite_graph(
        [*model.replace_rvs_by_values(variables), pt.add(*model.logp(sum=False))], clone=True
    )
    z = [pt.dscalar() for _ in hierarchy.names]
    natural = hierarchy.natural(hierarchy.locate(*hierarchy.split(group), z))
    by_natural = [pt.dscalar() for _ in natural]
    z_prior = -sum(each * each + math.log(2 * math.pi) for each in z) / 2
    linearised = z_prior + sum(each * slope for each, slope in zip(natural, by_natural, strict=True))
    graphs = _Graphs(
        inputs=free + z + by_natural,
        group=group,
        group_prior=[prior, *pt.grad(prior, free, disconnected_inputs="ignore")],
        natural=natural,
        pulled_back=[z_prior, *pt.grad(linearised, free + z)],
    )
    start = model.initial_point()
    return graphs, np.array([start[each.name] for each in free])


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), write


@lru_cache(maxsize=64)
def compile_density(learner: Learner, n_options: int, priors: tuple[tuple[str, str], ...]) -> Density | None:
    """None if a prior uses an operation that has no vector form."""
    graphs, centre = _graphs(Hierarchy(learner), dict(priors))
    outputs = [*graphs.group, *graphs.group_prior, *graphs.natural, *graphs.pulled_back]
    if unsupported(outputs):
        return None
    step = step_of(learner)
    key = cache_key(__name__, step.fingerprint, n_options, fingerprint_of(graphs.inputs, outputs))
    kernel, n_flags = inner_kernel(step, n_options, "gradient"), option_flag(n_options, 0)
    constrain, group_prior, to_natural, pull_back = (over_packs(graphs.inputs, each) for each in graphs[1:])
    n_inputs, n_group, n_own = len(graphs.inputs), len(graphs.group), len(graphs.natural)

    @inner_function
    def log_density(size: int, position: Any, gradient: Any, value: Any, data: Any) -> int:
        table = numba.carray(data, 8, np.int64)
        n_subjects = table[7]
        n_packs = (n_subjects + WIDTH - 1) // WIDTH
        given = np.zeros((n_packs, n_inputs, WIDTH))
        for pack in range(n_packs):
            for row in range(n_group):
                for lane in range(WIDTH):
                    given[pack, row, lane] = position[row]
        for row in range(n_own):
            for subject in range(n_subjects):
                given[subject // WIDTH, n_group + row, subject % WIDTH] = position[
                    n_group + row * n_subjects + subject
                ]

        natural, point = np.empty((n_packs, n_own, WIDTH)), np.empty((1, n_own, n_subjects))
        for pack in range(n_packs):
            to_natural((given, natural), (pack,))
        for row in range(n_own):
            for subject in range(n_subjects):
                point[0, row, subject] = natural[subject // WIDTH, row, subject % WIDTH]
        totals, _ = kernel(
            point,
            numba.carray(_pointer(table[0]), (table[5], 2 + WIDTH), np.int64),
            numba.carray(_pointer(table[1]), (table[6], n_flags), np.uint8),
            numba.carray(_pointer(table[2]), (table[6], n_options, WIDTH), np.float64),
            numba.carray(_pointer(table[3]), (2, WIDTH), np.float64),
        )
        included = numba.carray(_pointer(table[4]), n_subjects, np.float64)
        for row in range(n_own):
            for subject in range(n_subjects):
                slope = included[subject] * totals[0, 1 + row, subject]
                given[subject // WIDTH, n_group + n_own + row, subject % WIDTH] = slope

        prior, pulled = np.empty((1, 1 + n_group, WIDTH)), np.empty((n_packs, 1 + n_group + n_own, WIDTH))
        group_prior((given, prior), (0,))
        for pack in range(n_packs):
            pull_back((given, pulled), (pack,))
        for subject in range(n_subjects):
            pack, lane = subject // WIDTH, subject % WIDTH
            prior[0, 0, 0] += included[subject] * totals[0, 0, subject]
            for row in range(1 + n_group):
                prior[0, row, 0] += pulled[pack, row, lane]
            for row in range(n_own):
                gradient[n_group + row * n_subjects + subject] = pulled[pack, 1 + n_group + row, lane]
        value[0] = prior[0, 0, 0]
        finite = math.isfinite(value[0])
        for row in range(n_group):
            gradient[row] = prior[0, 1 + row, 0]
            finite &= math.isfinite(gradient[row])  # Every subject's gradient is a term of these.
        return 0 if finite else _NOT_FINITE

    @inner_function
    def expand(size: int, expanded_size: int, position: Any, expanded: Any, data: Any) -> int:
        given, group = np.zeros((1, n_inputs, WIDTH)), np.empty((1, n_group, WIDTH))
        for row in range(n_group):
            given[0, row, 0] = position[row]
        constrain((given, group), (0,))
        for row in range(np.int64(size)):
            expanded[row] = group[0, row, 0] if row < n_group else position[row]
        return 0

    return Density(
        numba.cfunc(_DENSITY_SIGNATURE, cache=True)(cacheable(log_density, key)),
        numba.cfunc(_EXPAND_SIGNATURE, cache=True)(cacheable(expand, key)),
        centre,
    )

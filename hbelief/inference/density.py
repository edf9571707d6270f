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
from hbelief.inference.transport import stand_in_size, transport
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
    """C functions of a position: the group variables, unconstrained, and then (coordinate, subject) `u`."""

    log_density: Any
    expand: Any
    """Gives the model's own variables: those of the group, and then `z`."""
    centre: Floats
    """Where the priors put the unconstrained group variables."""


class DensityData:
    """What the C functions read. `table` is their last argument; it holds the addresses of `arrays`."""

    def __init__(self, packs: Packs, included: Floats, stand_ins: Floats) -> None:
        padded = np.pad(stand_ins, ((0, -len(stand_ins) % WIDTH), (0, 0)))
        in_packs = padded.reshape(-1, WIDTH, padded.shape[1]).swapaxes(1, 2).copy()
        self.arrays = {**packs._asdict(), "included": included, "stand_ins": in_packs}
        addresses = [each.ctypes.data for each in self.arrays.values()]
        self.table = np.array([*addresses, len(packs.layout), len(packs.flags), len(included)], dtype=np.int64)


class _Graphs(NamedTuple):
    """Scalar expressions of one subject, each list in terms of `inputs`."""

    inputs: list[Tensor]  # the group variables, u, the kernel's gradient, and the subject's stand-in
    expanded: list[Tensor]  # the group variables, constrained, and z
    group_prior: list[Tensor]  # the log-density, then its gradient
    natural: list[Tensor]
    pulled_back: list[Tensor]  # u's log prior, then the gradient by the group variables and by u


def _graphs(hierarchy: Hierarchy, priors: dict[str, str]) -> tuple[_Graphs, Floats]:
    with pm.Model(model=None) as model:
        variables = group_variables(hierarchy, priors)
    free = [model.rvs_to_values[each] for each in variables]
    constrained = model.replace_rvs_by_values(variables)
    *group, prior = rewrite_graph([*constrained, pt.add(*model.logp(sum=False))], clone=True)
    u, by_natural = ([pt.dscalar() for _ in hierarchy.names] for _ in range(2))
    stand_in = [pt.dscalar() for _ in range(stand_in_size(len(u)))]
    mu, sigma = hierarchy.split(group)
    z, log_jacobian = transport(u, mu, sigma, stand_in)
    natural = hierarchy.natural(hierarchy.locate(mu, sigma, z))
    u_prior = log_jacobian - 0.5 * sum(each * each + math.log(2 * math.pi) for each in z)
    linearised = u_prior + sum(each * slope for each, slope in zip(natural, by_natural, strict=True))
    graphs = _Graphs(
        inputs=free + u + by_natural + stand_in,
        expanded=group + z,
        group_prior=[prior, *pt.grad(prior, free, disconnected_inputs="ignore")],
        natural=natural,
        pulled_back=[u_prior, *pt.grad(linearised, free + u)],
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
    outputs = [output for each in graphs[1:] for output in each]
    if unsupported(outputs):
        return None
    step = step_of(learner)
    key = cache_key(__name__, step.fingerprint, n_options, fingerprint_of(graphs.inputs, outputs))
    kernel, n_flags = inner_kernel(step, n_options, "gradient"), option_flag(n_options, 0)
    to_expanded, group_prior, to_natural, pull_back = (over_packs(graphs.inputs, each) for each in graphs[1:])
    n_inputs, n_group, n_own = len(graphs.inputs), len(centre), len(graphs.natural)
    n_stand_in = stand_in_size(n_own)

    @inner_function
    def inputs_at(position: Any, table: Integers) -> Floats:
        n_subjects = table[8]
        given = np.zeros(((n_subjects + WIDTH - 1) // WIDTH, n_inputs, WIDTH))
        stand_ins = numba.carray(_pointer(table[5]), (len(given), n_stand_in, WIDTH), np.float64)
        for pack in range(len(given)):
            for row in range(n_group):
                for lane in range(WIDTH):
                    given[pack, row, lane] = position[row]
            for row in range(n_stand_in):
                for lane in range(WIDTH):
                    given[pack, n_inputs - n_stand_in + row, lane] = stand_ins[pack, row, lane]
        for row in range(n_own):
            first = n_group + row * n_subjects
            for subject in range(n_subjects):
                given[subject // WIDTH, n_group + row, subject % WIDTH] = position[first + subject]
        return given

    @inner_function
    def log_density(size: int, position: Any, gradient: Any, value: Any, data: Any) -> int:
        table = numba.carray(data, 9, np.int64)
        given, n_subjects = inputs_at(position, table), table[8]
        n_packs = len(given)
        natural, point = np.empty((n_packs, n_own, WIDTH)), np.empty((1, n_own, n_subjects))
        for pack in range(n_packs):
            to_natural((given, natural), (pack,))
        for row in range(n_own):
            for subject in range(n_subjects):
                point[0, row, subject] = natural[subject // WIDTH, row, subject % WIDTH]
        totals, _ = kernel(
            point,
            numba.carray(_pointer(table[0]), (table[6], 2 + WIDTH), np.int64),
            numba.carray(_pointer(table[1]), (table[7], n_flags), np.uint8),
            numba.carray(_pointer(table[2]), (table[7], n_options, WIDTH), np.float64),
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
        table = numba.carray(data, 9, np.int64)
        given, n_subjects = inputs_at(position, table), table[8]
        variables = np.empty((len(given), n_group + n_own, WIDTH))
        for pack in range(len(given)):
            to_expanded((given, variables), (pack,))
        for row in range(n_group):
            expanded[row] = variables[0, row, 0]
        for row in range(n_own):
            first = n_group + row * n_subjects
            for subject in range(n_subjects):
                expanded[first + subject] = variables[subject // WIDTH, n_group + row, subject % WIDTH]
        return 0

    return Density(
        numba.cfunc(_DENSITY_SIGNATURE, cache=True)(cacheable(log_density, key)),
        numba.cfunc(_EXPAND_SIGNATURE, cache=True)(cacheable(expand, key)),
        centre,
    )

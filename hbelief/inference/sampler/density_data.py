"""All that the compiled density reads of one model: a table of addresses and shapes, and the arrays behind it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from hbelief._util.arrays import Floats
from hbelief.engine.kernel import KernelRunner, compile_loop
from hbelief.engine.simd import WIDTH
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.sampler.approximations import OfCoefficients, OfSubjects
from hbelief.inference.sampler.c_functions import (
    CompiledPrior,
    compile_likelihood,
    compile_links,
    compile_transport,
    likelihood_table,
)

SUBJECTS, FIXED, FORWARD, BACKWARD, LIKELIHOOD = range(5)
"""The entries of `Slot.NUMBERS`."""


class Slot(IntEnum):
    """Each is a matrix. Rows over subjects or conditions are padded to whole vectors."""

    NUMBERS, PRIORS, GROUP_OF, SUBJECT_OF, PACKS = range(5)  # integers
    VALUES, LOADINGS, OWN_VALUES, OWN_LOADINGS, INCLUDED = range(5, 10)
    PRECISION, PULL, COUPLING = range(10, 13)
    BASIS, BASIS_PULL, BASIS_PRECISION, SHRINKING, CONSTANT = range(13, 18)


def _padded(array: np.ndarray) -> np.ndarray:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % WIDTH)])


class DensityData:
    def __init__(
        self,
        hierarchy: Hierarchy,
        by_condition: KernelRunner,
        priors: Sequence[CompiledPrior],
        included: Floats,
        stand_ins: tuple[OfSubjects, OfCoefficients],
    ) -> None:
        """`priors` has one for each entry of the population's variables."""
        (subjects, coefficients), size, packs = stand_ins, len(hierarchy.offsets), by_condition.packs
        subject_of = hierarchy.design.conditions.subject
        parameters, functions = hierarchy.learner.parameters, [*compile_transport(size), compile_likelihood()]
        links = compile_links(tuple(each.support for each in parameters))
        loop = by_condition.loop("gradient")
        n_normal = size * len(included) + len(hierarchy.group_of)
        integers = {
            Slot.NUMBERS: [len(included), len(hierarchy.fixed), *(each.address for each in functions)],
            Slot.PRIORS: [each.function.address for each in priors],
            Slot.GROUP_OF: hierarchy.group_of,
            Slot.SUBJECT_OF: _padded(subject_of),
            Slot.PACKS: likelihood_table(len(_padded(subject_of)), links, loop, packs),
        }
        doubles: dict[Slot, Any] = {
            Slot.VALUES: _padded(hierarchy.coefficient_arrays[0]),
            Slot.LOADINGS: hierarchy.coefficient_arrays[1],
            Slot.OWN_VALUES: _padded(hierarchy.offset_arrays[0]),
            Slot.OWN_LOADINGS: hierarchy.offset_arrays[1],
            Slot.INCLUDED: _padded(included[subject_of]),
            Slot.PRECISION: _padded(subjects.precision[:, *np.tril_indices(size)].T),
            Slot.PULL: _padded(subjects.pull.T).ravel(),
            Slot.COUPLING: _padded(subjects.coupling.T).reshape(len(coefficients.basis), -1),
            Slot.BASIS: coefficients.basis,
            Slot.BASIS_PULL: coefficients.pull,
            Slot.BASIS_PRECISION: coefficients.precision,
            Slot.SHRINKING: coefficients.shrinking,
            Slot.CONSTANT: np.linalg.slogdet(coefficients.basis)[1] - n_normal * np.log(2 * np.pi) / 2,
        }
        self.arrays = {
            slot.name: np.array(each, dtype=kind, order="C", ndmin=2)
            for kind, some in ((np.int64, integers), (np.float64, doubles))
            for slot, each in some.items()
        }
        self.table = np.array([(self.arrays[slot.name].ctypes.data, *self.arrays[slot.name].shape) for slot in Slot])
        # The table holds only addresses, so whatever they point to must be kept alive.
        self.arrays |= {**packs._asdict(), "functions": np.array([*functions, links, compile_loop(loop)], dtype=object)}

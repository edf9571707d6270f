"""All that the compiled density reads of one model: a table of addresses and shapes, and the arrays behind it."""

from enum import IntEnum
from typing import Any

import numpy as np

from hbelief.engine.rows import padded
from hbelief.inference.sampler.approximations import Approximation
from hbelief.inference.sampler.c_functions import compile_transport
from hbelief.inference.sampler.mixed_model import MixedModel

SUBJECTS, FIXED, FORWARD, BACKWARD, LIKELIHOOD = range(5)
"""The entries of `Slot.NUMBERS`."""


class Slot(IntEnum):
    """Each is a matrix. Rows over subjects or conditions are padded to whole vectors."""

    NUMBERS, PRIORS, GROUP_OF, SUBJECT_OF, LIKELIHOOD_TABLE = range(5)  # integers
    VALUES, LOADINGS, OWN_VALUES, OWN_LOADINGS, INCLUDED = range(5, 10)
    PRECISION, PULL, COUPLING = range(10, 13)
    BASIS, BASIS_PULL, BASIS_PRECISION, SHRINKING, CONSTANT, KNEES = range(13, 19)


class DensityData:
    def __init__(self, model: MixedModel, approximation: Approximation) -> None:
        (subjects, coefficients, knees), size, n_subjects = approximation, model.n_offsets, len(model.included)
        functions = [*compile_transport(size), model.likelihood.function]
        n_fixed, n_normal = model.n_coefficients - len(model.group_of), size * n_subjects + len(model.group_of)
        integers = {
            Slot.NUMBERS: [n_subjects, n_fixed, *(function.address for function in functions)],
            Slot.PRIORS: [prior.function.address for prior in model.priors],
            Slot.GROUP_OF: model.group_of,
            Slot.SUBJECT_OF: padded(model.subject_of),
            Slot.LIKELIHOOD_TABLE: [len(padded(model.subject_of)), *model.likelihood.table],
        }
        doubles: dict[Slot, Any] = {
            Slot.VALUES: padded(model.coefficients[0]),
            Slot.LOADINGS: model.coefficients[1],
            Slot.OWN_VALUES: padded(model.offsets[0]),
            Slot.OWN_LOADINGS: model.offsets[1],
            Slot.INCLUDED: padded(model.included[model.subject_of]),
            Slot.PRECISION: padded(subjects.precision[:, *np.tril_indices(size)].T),
            Slot.PULL: padded(subjects.pull.T).ravel(),
            Slot.COUPLING: padded(subjects.coupling.T).reshape(len(coefficients.basis), -1),
            Slot.BASIS: coefficients.basis,
            Slot.BASIS_PULL: coefficients.pull,
            Slot.BASIS_PRECISION: coefficients.precision,
            Slot.SHRINKING: coefficients.shrinking,
            Slot.CONSTANT: np.linalg.slogdet(coefficients.basis)[1] - n_normal * np.log(2 * np.pi) / 2,
            Slot.KNEES: knees,
        }
        self.arrays = {
            slot.name: np.array(entries, dtype=kind, order="C", ndmin=2)
            for kind, some in ((np.int64, integers), (np.float64, doubles))
            for slot, entries in some.items()
        }
        self.table = np.array([(self.arrays[slot.name].ctypes.data, *self.arrays[slot.name].shape) for slot in Slot])
        # The table holds only addresses, so whatever they point to must be kept alive.
        self._kept_alive = model, functions

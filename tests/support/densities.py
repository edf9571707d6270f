"""A sampler, and calls of the C functions that it hands to nutpie."""

import numpy as np

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.priors import resolve_priors
from hbelief.inference.sampler.nuts import Sampler


def sampler_for(frame, name="asymmetric", priors=None, engine="kernel", formulas=(), correlated=False):
    log, learner = hb.read_log(frame), hb.get_learner(name)
    hierarchy = Hierarchy(learner, design_of(log, formulas, correlated=correlated))
    return Sampler(log, Likelihood(learner, log.lanes, engine), resolve_priors([learner], priors)[0], hierarchy)


def density_at(compiled, position):
    gradient, value = np.empty_like(position), np.empty(1)
    pointers = [np.ctypeslib.as_ctypes(array) for array in (position, gradient, value)]
    assert compiled.compiled_logp_func.ctypes(len(position), *pointers, compiled.user_data.ctypes.data) == 0
    return value[0], gradient


def expanded_at(compiled, position):
    expanded = np.empty_like(position)
    pointers = [np.ctypeslib.as_ctypes(array) for array in (position, expanded)]
    compiled.compiled_expand_func.ctypes(len(position), len(position), *pointers, compiled.user_data.ctypes.data)
    return expanded

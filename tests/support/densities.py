"""A sampler, and its compiled density."""

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.priors import resolve_priors
from hbelief.inference.sampler.learner import Sampler


def sampler_for(frame, name="asymmetric", priors=None, engine="kernel", formulas=(), correlated=False):
    log, learner = hb.read_log(frame), hb.get_learner(name)
    hierarchy = Hierarchy(learner, design_of(log, formulas, correlated=correlated))
    return Sampler(log, Likelihood(learner, log.lanes, engine), resolve_priors([learner], priors)[0], hierarchy)


def density_at(target, position):
    found = target.at(position)
    return found.log_density, found.gradient


def expanded_at(target, position):
    return target.at(position).values

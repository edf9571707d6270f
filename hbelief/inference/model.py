"""The hierarchical PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hbelief.arrays import Tensor
from hbelief.engine.likelihood import Engine, Likelihood, likelihood_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.priors import Priors, parse_prior, resolve_priors
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source


def build_model(
    log: ChoiceLog | Source, learner: LearnerLike, *, priors: Priors | None = None, engine: Engine = "kernel"
) -> pm.Model:
    """The model that `fit` samples, to inspect, extend or sample as you like.

    `NAME` is a parameter's or contrast's population mean, and `NAME_subject` each subject's value.
    """
    log, learner = as_log(log), get_learner(learner)
    return hierarchical_model(log, likelihood_of(learner, log.lanes, engine), resolve_priors([learner], priors)[0])


def group_variables(hierarchy: Hierarchy, priors: Priors) -> list[Tensor]:
    """Add the population's variables to the model in context."""
    return [parse_prior(priors[name]).variable(name) for name in hierarchy.group_names]


def hierarchical_model(log: ChoiceLog, likelihood: Likelihood, priors: Priors) -> pm.Model:
    hierarchy, n_subjects = Hierarchy(likelihood.learner), len(log.subjects)
    with pm.Model(coords={"subject": log.subjects, "coordinate": hierarchy.names}) as model:
        mu, sigma = hierarchy.split(group_variables(hierarchy, priors))
        z = pm.Normal("z", shape=(len(mu), n_subjects), dims=("coordinate", "subject"))
        coordinates = hierarchy.locate(mu, sigma, z)
        for name, mean in hierarchy.of_population(mu, sigma, log.span).items():
            pm.Deterministic(name, mean)
        for name, values in hierarchy.of_subjects(coordinates, log.span).items():
            pm.Deterministic(f"{name}_subject", values, dims="subject")
        # A weight of 0 leaves a subject out, with no need to compile again.
        included = pm.Data("included", np.ones(n_subjects), shape=(n_subjects,), dims="subject")
        log_likelihood = likelihood.tensor(pt.stack(hierarchy.natural(coordinates)))
        pm.Potential("choices", included * log_likelihood, dims="subject")
    return model

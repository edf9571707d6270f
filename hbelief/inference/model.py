"""The hierarchical PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hbelief.engine.likelihood import Engine, Likelihood, likelihood_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.priors import Priors, parse_prior, resolve_priors
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source

# The trapezoid rule converges exponentially under a normal weight, and unlike Gauss-Hermite it copes with a
# wide population, over which the logistic is nearly a step.
_NODES = np.linspace(-6, 6, 49)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def build_model(
    log: ChoiceLog | Source, learner: LearnerLike, *, priors: Priors | None = None, engine: Engine = "kernel"
) -> pm.Model:
    """The model that `fit` samples, to inspect, extend or sample as you like.

    `NAME` is a parameter's or contrast's population mean, and `NAME_subject` each subject's value.
    """
    log, learner = as_log(log), get_learner(learner)
    return hierarchical_model(log, likelihood_of(learner, log.lanes, engine), resolve_priors([learner], priors)[0])


def hierarchical_model(log: ChoiceLog, likelihood: Likelihood, priors: Priors) -> pm.Model:
    learner, hierarchy = likelihood.learner, Hierarchy(likelihood.learner)
    names = [each.name for each in hierarchy.coordinates]
    with pm.Model(coords={"subject": log.subjects, "coordinate": names}) as model:
        mu = {name: parse_prior(priors[f"{name}_mu"]).variable(f"{name}_mu") for name in names}
        sigma = {name: parse_prior(priors[f"{name}_sigma"]).variable(f"{name}_sigma") for name in names}
        z = pm.Normal("z", shape=(len(names), len(log.subjects)), dims=("coordinate", "subject"))
        coordinates = {name: mu[name] + sigma[name] * z[row] for row, name in enumerate(names)}

        natural, of_subjects, means = [], {}, {}
        for parameter, row in zip(learner.parameters, hierarchy.loadings, strict=True):
            loadings = {name: weight for name, weight in zip(names, row, strict=True) if weight}
            natural.append(parameter.natural_tensor(sum(w * coordinates[name] for name, w in loadings.items())))
            centre = sum(w * mu[name] for name, w in loadings.items())
            spread = pt.sqrt(sum((w * sigma[name]) ** 2 for name, w in loadings.items()))
            mean = (parameter.natural_tensor(centre + spread * _NODES) * _WEIGHTS).sum()
            of_subjects[parameter.name] = parameter.reported(natural[-1], log.span)
            means[parameter.name] = parameter.reported(mean, log.span)
        for contrast in learner.contrasts:
            of_subjects[contrast.name] = of_subjects[contrast.first] - of_subjects[contrast.second]
            means[contrast.name] = means[contrast.first] - means[contrast.second]
            means[f"{contrast.name}_logit"] = mu[contrast.name].copy()
        for name, mean in means.items():
            pm.Deterministic(name, mean)
        for name, values in of_subjects.items():
            pm.Deterministic(f"{name}_subject", values, dims="subject")

        # A weight of 0 leaves a subject out, with no need to compile again.
        included = pm.Data("included", np.ones(len(log.subjects)), shape=(len(log.subjects),), dims="subject")
        pm.Potential("choices", included * likelihood.tensor(pt.stack(natural)), dims="subject")
    return model

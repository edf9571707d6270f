"""The hierarchical PyMC model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.inference import population as reported
from hbelief.inference.coordinates import check_targets
from hbelief.inference.formulas.building import design_of
from hbelief.inference.free_variables import dims_and_coords, prior_text
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.observed import Responses, observe
from hbelief.inference.priors import Priors, parse_prior, resolve_priors
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source


class Origin(NamedTuple):
    """What a model was built from."""

    options: Mapping[str, Any]
    """As a result's settings hold them."""
    priors: Priors
    deterministics: Sequence[str]


def build_model(
    log: ChoiceLog | Source,
    learner: LearnerLike,
    *,
    formulas: str | Sequence[str] = (),
    share_predictors: bool = True,
    correlated: bool = False,
    retest: str | None = None,
    split_half: str | None = None,
    priors: Priors | None = None,
    fix: Mapping[str, float] | None = None,
    vary: Mapping[str, str] | None = None,
    engine: Engine = "kernel",
) -> pm.Model:
    """Build the hierarchical model that `fit` samples, to inspect, extend or sample in PyMC.

    Parameters
    ----------
    log : ChoiceLog, path or pandas.DataFrame
        From `read_log`, or anything that it reads with no options.
    learner : str or Learner
        As for `get_learner`.
    formulas : str or list of str, optional
        Such as `"asymmetry ~ group + scale(age)"`, in Bambi's syntax, on the log's columns.
    share_predictors, correlated : bool
        As for `fit`.
    retest, split_half : str, optional
        As for `fit`.
    priors, fix, vary : dict, optional
        As for `fit`.
    engine : {"kernel", "scan"}, default "kernel"
        As for `fit`.

    Returns
    -------
    pymc.Model
        `NAME` is a parameter's or contrast's population mean, and `NAME_subject` each subject's value. `effect` holds
        the formulas' effects and the correlations between coordinates. `choices` is observed, with one term for each
        scored trial, and is drawn one step ahead of the real history. `from_pymc` takes the model back.

    Examples
    --------
    >>> model = hb.build_model("hbelief-demo/choices.csv", "rw")
    >>> [variable.name for variable in model.free_RVs]
    ['alpha_mu', 'beta_mu', 'alpha_sigma', 'beta_sigma', 'z']
    """
    log, learner = as_log(log), get_learner(learner)
    adjustments = Adjustments(fix or {}, vary or {})
    adjustments.check_names([learner], log.lanes)
    learner = adjustments.applied(learner, log.lanes)
    design = design_of(log, formulas, share_predictors, correlated, retest=retest, split_half=split_half)
    check_targets(design, [learner])
    if not learner.parameters:
        raise InputError(f"Learner {learner.name!r} has no parameters, so there is no model to sample.")
    likelihood, hierarchy = Likelihood(learner, log.lanes, engine), Hierarchy(learner, design)
    likelihood.regrouped(design.conditions.of_lane)  # Refuses a predictor that varies while a state carries over.
    options = {
        "formulas": [formulas] if isinstance(formulas, str) else list(formulas),
        "share_predictors": design.shared,
        "correlated": bool(correlated),
        "retest": retest,
        "split_half": split_half,
        "priors": dict(priors or {}),
        "fix": dict(adjustments.fix),
        "vary": dict(adjustments.vary),
        "engine": engine,
    }
    (resolved,) = resolve_priors([learner], priors)
    model, natural = _without_choices(log, hierarchy, resolved)
    with model:
        origin = Origin(options, resolved, [variable.name for variable in model.deterministics])
        observe(Responses(log, likelihood, hierarchy), natural, model["included"], origin)
    return model


def hierarchical_model(log: ChoiceLog, hierarchy: Hierarchy, by_condition: Likelihood, priors: Priors) -> pm.Model:
    """For a sampler, which needs only the density."""
    model, natural = _without_choices(log, hierarchy, priors)
    with model:
        by_subject = pt.zeros(len(log.subjects))[hierarchy.design.conditions.subject].inc(by_condition.tensor(natural))
        pm.Potential("choices", model["included"] * by_subject, dims="subject")
    return model


def _without_choices(log: ChoiceLog, hierarchy: Hierarchy, priors: Priors) -> tuple[pm.Model, Tensor]:
    """The model, and its (parameter, condition) values as the learner sees them."""
    (dims, coords), n_subjects = dims_and_coords(hierarchy, log), len(log.subjects)
    with pm.Model(coords=coords) as model:
        free = [
            parse_prior(prior_text(variable, priors)).variable(
                variable.name,
                **({"dims": dims[variable.name], "shape": variable.size} if variable.name in dims else {}),
            )
            for variable in hierarchy.variables
        ]
        population = hierarchy.population(pt.concatenate([pt.atleast_1d(variable) for variable in free]))
        z = pm.Normal("z", shape=(len(hierarchy.offsets), n_subjects), dims=dims["z"])
        natural = hierarchy.natural(hierarchy.links(population, z))
        for name, mean in reported.overall(hierarchy, population).items():
            pm.Deterministic(name, mean)
        if effects := reported.effects(hierarchy, population) | reported.between_coordinates(hierarchy, population):
            model.add_coord("quantity", list(effects))
            pm.Deterministic("effect", pt.stack(list(effects.values())), dims="quantity")
        for name, values in hierarchy.of_subjects(natural).items():
            pm.Deterministic(f"{name}_subject", values, dims="subject")
        # A weight of 0 leaves a subject out, with no need to compile again.
        pm.Data("included", np.ones(n_subjects), shape=(n_subjects,), dims="subject")
    return model, natural

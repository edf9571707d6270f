"""`from_pymc`: the way back for a model that `build_model` made and a user extended."""

from dataclasses import replace
from hashlib import sha256

import pymc as pm
import xarray as xr

from hbelief._util.progress import Progress
from hbelief._util.seeds import seed_for
from hbelief.checks.behaviour.of_fit import behaviour_tables
from hbelief.checks.replay.replay import replay_of
from hbelief.experiments.tasks.task import TaskLike
from hbelief.inference.extended_posterior import fit_extended
from hbelief.inference.extension import Extension
from hbelief.inference.posterior import Sampling
from hbelief.results.fitting import name_of_task, plan_of
from hbelief.results.models import with_subjects_described
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.result import Result
from hbelief.verdict.notes import notes_on_unused


def from_pymc(
    model: pm.Model,
    draws: xr.DataTree | None = None,
    *,
    task: TaskLike | None = None,
    seed: int = 0,
    sampling: Sampling | None = None,
    progress: bool = True,
) -> Result:
    """Cross-validate and report a model from `build_model`, with whatever you added to it.

    Its elpd is for a new subject's choices, given anything else that the model observes of them, so `compare` can set
    it beside any other fit of the same log.

    Parameters
    ----------
    model : pymc.Model
        Each added term may depend on the population, and on one subject's parameters.
    draws : xarray.DataTree, optional
        What `pm.sample` returned for this model. Without it, the model is sampled here.
    task : str, path or Task, optional
        The task that was played, on which the predictive checks let the learner play.
    seed : int, default 0
        The same seed gives the same result.
    sampling : Sampling, optional
        For the first attempt if there are no `draws`, and for the refits that cross-validation may need.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    Result
        With the added variables in its `summary`.

    Examples
    --------
    >>> import pymc as pm
    >>> with hb.build_model(hb.read_log("hbelief-demo/choices.csv", where="subject <= 10"), "rw") as model:
    ...     half_life = pm.Deterministic("half_life", pm.math.log(0.5) / pm.math.log(1 - model["alpha"]))
    >>> list(hb.from_pymc(model).summary["quantity"])
    ['alpha', 'beta', 'half_life']
    """
    extension, shown = Extension(model), Progress(progress)
    hierarchy, responses, origin = extension.hierarchy, extension.responses, extension.origin
    settings = Settings(
        **origin.options, method="posterior", seed=seed, sampling=sampling or Sampling(), task=name_of_task(task)
    )
    learner, replay = hierarchy.learner, replay_of(responses.log, task)
    fit, added = fit_extended(extension, draws, settings.sampling, seed_for(learner.name, seed), shown)
    record = LearnerRecord.of(responses.likelihood, origin.priors)
    record = replace(
        record,
        # No other fit is the same as this one, to be reused for it or merged with it in a comparison.
        columns_hash=sha256(record.columns_hash.encode() + fit.tree.posterior["z"].to_numpy().tobytes()).hexdigest(),
        extension=extension.description,
        informed_by=extension.personal,
        added_quantities=added,
    )
    fits = {learner.name: with_subjects_described(fit, hierarchy, record)}
    plan = plan_of(replay, hierarchy.design, settings, [record], notes_on_unused(learner, hierarchy.design), shown)
    return replace(plan, posterior_fits=fits, behaviour=behaviour_tables(replay, [hierarchy], fits, seed, {}, shown))

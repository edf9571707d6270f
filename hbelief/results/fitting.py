"""`fit`: from a log and some learners to a result."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from platform import python_version

import pandas as pd

from hbelief._util.progress import Progress
from hbelief._util.versions import versions
from hbelief._util.workers import Workers
from hbelief.checks.behaviour.of_fit import behaviour_tables, replay_hash
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.engine.runner import Engine
from hbelief.experiments.tasks.task import Task, TaskLike
from hbelief.inference.formulas.design import Design
from hbelief.inference.posterior import Sampling
from hbelief.inference.priors import Priors
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.lookup import get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source
from hbelief.results.models import Model, infer, models_for
from hbelief.results.options import Method
from hbelief.results.question import Learners, Question, checked_question
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.result import Result
from hbelief.results.store.finished import mark_finished, unchanged_result
from hbelief.results.store.layout import Fit
from hbelief.results.store.saving import Folder, open_folder


def fit(
    log: ChoiceLog | Source,
    learners: Learners = None,
    *,
    search: bool | None = None,
    add_ons: AddOn | str | Sequence[AddOn | str] = (),
    formulas: str | Sequence[str] = (),
    share_predictors: bool = True,
    correlated: bool = False,
    retest: str | None = None,
    split_half: str | None = None,
    task: TaskLike | None = None,
    method: Method = "both",
    seed: int = 0,
    priors: Priors | None = None,
    fix: Mapping[str, float] | None = None,
    vary: Mapping[str, str] | None = None,
    engine: Engine = "kernel",
    sampling: Sampling | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Result:
    """Fit learners to a choice log, compare them, and say what may be concluded.

    Parameters
    ----------
    log : ChoiceLog, path or pandas.DataFrame
        From `read_log`, or anything that it reads with no options.
    learners : str, Learner or list of them, optional
        Names, `FILE.py:NAME` or `Learner` objects. The default is every built-in learner that the log can tell apart.
    search : bool, optional
        Search for what else could explain the choices, and fit the best accounts too. No asymmetry is claimed without
        it. The default is to search unless `learners` are named.
    add_ons : AddOn, str or list of them, optional
        Your own, as `AddOn` objects or `FILE.py:NAME`. They join the search.
    formulas : str or list of str, optional
        Such as `"asymmetry ~ group + scale(age)"`, in Bambi's syntax, on the log's columns.
    share_predictors : bool, default True
        Let a predictor that is named for one parameter enter the others too.
    correlated : bool, default False
        Estimate the correlations between subjects' parameters.
    retest : str, optional
        A column of sessions, between which each parameter's reliability is estimated.
    split_half : {"block", "context"}, optional
        Estimate the reliability between each subject's odd and even blocks or contexts.
    task : str, path or Task, optional
        The task that was played, on which the predictive checks let the learners play.
    method : {"both", "map", "posterior"}, default "both"
        Per-subject MAP fits with BIC, the hierarchical posterior with cross-validation, or both.
    seed : int, default 0
        The same seed gives the same result.
    priors : dict, optional
        Replacements by name, such as `{"asymmetry_mu": "Normal(0, 0.5)"}`.
    fix : dict, optional
        Parameters to hold at a value, in the units in which they are reported, such as `{"beta": 5}`.
    vary : dict, optional
        Parameters that have a value for each label of a column, such as `{"beta": "phase"}`. What was learned carries
        over between the labels.
    engine : {"kernel", "scan"}, default "kernel"
        The kernel is the fast path. The scan runs the learners' definition directly, and far more slowly.
    sampling : Sampling, optional
        The sampler's settings for its first attempt.
    out : path, optional
        A folder for the results and the report. Each fit is saved as it finishes, and a rerun reuses those that are
        unchanged. Fits that other code made are made again, and kept in `superseded/`.
    overwrite : bool, default False
        Replace other results in `out`.
    workers : int, optional
        How many learners to fit at once, each in a process of its own. By default, a log of 10,000 to 200,000 trials
        gets one process for every four cores, and any other log gets one.
    scheduler : str, optional
        The address of a Dask cluster on which to fit the learners, such as `"tcp://HOST:8786"`.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    Result
        The fits, their tables and the verdict.

    Examples
    --------
    `hb.fit(log)` does everything. This quicker fit names its learners, and leaves out the posterior.

    >>> result = hb.fit("hbelief-demo/choices.csv", ["rw", "asymmetric"], method="map")
    >>> result.map.groupby("learner")["bic"].mean().round(1).to_dict()
    {'asymmetric': 91.6, 'rw': 92.9}
    """
    formulas = [formulas] if isinstance(formulas, str) else list(formulas)
    settings = Settings(
        method=method,
        seed=seed,
        engine=engine,
        sampling=sampling or Sampling(),
        formulas=formulas,
        share_predictors=bool(share_predictors),
        correlated=bool(correlated),
        retest=retest,
        split_half=split_half,
        default_learners=learners is None,
        search=None if search is None else bool(search),
        task=name_of_task(task),
        fix=dict(fix or {}),
        vary=dict(vary or {}),
    )
    wanted, shown = None if learners is None else get_learners(learners), Progress(progress)
    log, where = as_log(log), Workers(scheduler, workers)
    replay, root = replay_of(log, task), None if out is None else Path(out)
    asked = (settings, learners, priors or {}, replay_hash(replay)) if _are_ours(learners) and not add_ons else None
    if root and asked and (earlier := unchanged_result(root, log, asked, shown)):
        return earlier
    question = checked_question(log, wanted, add_ons, settings, priors)
    settings = replace(settings, priors=dict(question.priors), add_ons=[add_on.name for add_on in question.add_ons])
    result = _analyse(question, replay, settings, where, root, overwrite, shown)
    if root and asked:
        mark_finished(root, log, asked)
    return result


def _are_ours(learners: Learners) -> bool:
    """Whether they are given by names that tell all. An object or a file may have changed since the last fit."""
    given = learners if isinstance(learners, list | tuple) else [learners]
    return learners is None or all(isinstance(name, str) and ".py" not in name for name in given)


def _analyse(
    question: Question, replay: Replay, settings: Settings, workers: Workers, root: Path | None, overwrite: bool,
    shown: Progress,
) -> Result:  # fmt: skip
    """Log, engine, search, inference, checks, verdict, result, report. A result draws its own verdict."""
    models, found, notes = models_for(question, settings, shown)
    records = [model.record for model in models]
    plan = replace(plan_of(replay, question.design, settings, records, notes, shown), search=found)
    with nullcontext() if root is None else open_folder(root, plan, overwrite, shown) as folder:
        map_fits, posterior_fits = infer(models, settings, workers, folder, shown)
        behaviour = _check(replay, models, posterior_fits or map_fits, settings, folder, shown)
        result = replace(plan, map_fits=map_fits, posterior_fits=posterior_fits, behaviour=behaviour)
        if folder:
            with shown.bar("Writing the tables and the report"):
                folder.finish(result)
    return result


def name_of_task(task: TaskLike | None) -> str | None:
    if isinstance(task, Task):
        return "given in Python"
    return None if task is None else Path(task).name


def plan_of(
    replay: Replay, design: Design, settings: Settings, learners: Sequence[LearnerRecord], notes: list[str],
    shown: Progress,
) -> Result:  # fmt: skip
    """The result as yet without fits: all that a folder needs to tell which of its own it can reuse."""
    plan = Result(
        log=replay.log,
        design=design,
        settings=settings,
        learners=learners,
        map_fits={},
        posterior_fits={},
        fit_notes=notes,
        created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        packages=versions() | {"python": python_version()},
        replay_hash=replay_hash(replay),
    )
    for note in plan.notes:
        shown.say(f"Note: {note}")
    return plan


def _check(
    replay: Replay,
    models: Sequence[Model],
    fits: Mapping[str, Fit],
    settings: Settings,
    folder: Folder | None,
    shown: Progress,
) -> Mapping[str, pd.DataFrame]:
    hierarchies, saved = [model.hierarchy for model in models], folder.saved_behaviour() if folder else {}
    tables = behaviour_tables(replay, hierarchies, fits, settings.seed, saved, shown)
    return dict(tables) if folder else tables

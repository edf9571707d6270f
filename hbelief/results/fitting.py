"""`fit`: from a log and some learners to a result."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from platform import python_version
from typing import Any, NamedTuple

import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError
from hbelief._util.progress import Progress
from hbelief._util.versions import versions
from hbelief.checks.behaviour.of_fit import OnFirstUse, behaviour_tables, replay_hash
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.experiments.tasks.task import Task, TaskLike
from hbelief.inference.coordinates import check_targets
from hbelief.inference.formulas.building import design_of
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import MapFit, fit_map, optima
from hbelief.inference.posterior import PosteriorFit, Sampling, fit_posterior
from hbelief.inference.priors import Priors, priors_of, resolve_priors
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC, distinguishable
from hbelief.learners.lookup import LearnerLike, get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source
from hbelief.results.options import Method
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.result import Result
from hbelief.results.store.layout import Fit
from hbelief.results.store.saving import Folder, open_folder
from hbelief.verdict.controls import OptimumOf, controls_of, default_controls
from hbelief.verdict.notes import notes_on_unused

type Learners = LearnerLike | Sequence[LearnerLike] | None


def fit(
    log: ChoiceLog | Source,
    learners: Learners = None,
    *,
    formulas: str | Sequence[str] = (),
    share_predictors: bool = True,
    correlated: bool = False,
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
    progress: bool = True,
) -> Result:
    """Fit learners to a choice log, and compare them.

    Args:
        log: From `read_log`, or anything that it reads with no options.
        learners: Names, `FILE.py:NAME` or `Learner` objects. The default is every built-in learner that the
            log can tell apart, and controls for what else could explain the leading one's asymmetry.
        formulas: Such as "asymmetry ~ group + scale(age)", in Bambi's syntax, on the log's columns.
        share_predictors: A predictor named for one parameter enters the others too.
        correlated: Estimate the correlations between subjects' parameters.
        task: The task that was played, on which the predictive checks let the learners play.
        method: Per-subject "map" fits with BIC, the hierarchical "posterior" with LOO, or "both".
        priors: Replacements by name, such as `{"asymmetry_mu": "Normal(0, 0.5)"}`.
        fix: Parameters to hold at a value, in the units in which they are reported, such as `{"beta": 5}`.
        vary: Parameters that have a value for each label of a column, such as `{"beta": "phase"}`. States carry over.
        engine: "kernel" is the fast path; "scan" runs the learners' definition directly.
        out: A folder for the results. Each fit is saved as it finishes, and a rerun reuses those unchanged.
            Fits by other code are made again, and kept in `superseded/`.
        overwrite: Replace other results in `out`.
        progress: Show progress and notes on standard error.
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
        default_learners=learners is None,
        task=_name_of(task),
        fix=dict(fix or {}),
        vary=dict(vary or {}),
    )
    wanted = None if learners is None else get_learners(learners)
    return _analyse(as_log(log), wanted, task, priors, settings, out, overwrite, Progress(progress))


def _analyse(
    log: ChoiceLog, wanted: list[Learner] | None, task: TaskLike | None, priors: Priors | None, settings: Settings,
    out: str | os.PathLike[str] | None, overwrite: bool, shown: Progress,
) -> Result:  # fmt: skip
    """Log, engine, inference, checks, verdict, result, report. A result draws its verdict from what it holds."""
    replay, design = replay_of(log, task), checked_design(log, wanted, settings)
    models, notes = _compile(log, wanted, design, priors, settings, shown)
    plan = _plan(replay, design, settings, models, notes, shown)
    with nullcontext() if out is None else open_folder(Path(out), plan, overwrite, shown) as folder:
        map_fits, posterior_fits = _infer(models, settings, folder, shown)
        behaviour = _check(replay, models, posterior_fits or map_fits, settings, folder, shown)
        result = replace(plan, map_fits=map_fits, posterior_fits=posterior_fits, behaviour=behaviour)
        if folder:
            with shown.bar("Writing the tables and the report"):
                folder.finish(result)
    return result


def _name_of(task: TaskLike | None) -> str | None:
    if isinstance(task, Task):
        return "given in Python"
    return None if task is None else Path(task).name


def _default_learners(log: ChoiceLog) -> list[Learner]:
    return get_learners(distinguishable(log.lanes) or SYMMETRIC)


def checked_design(log: ChoiceLog, learners: Learners, settings: Settings) -> Design:
    """The formulas, held against the log and every learner that might be fitted. This compiles nothing."""
    design = design_of(log, settings.formulas, settings.share_predictors, settings.correlated)
    possible = _default_learners(log) if learners is None else get_learners(learners)
    if learners is None:
        possible += [control for learner in possible for control in controls_of(learner, log)]
    settings.adjustments.check_names(possible, log.lanes)
    if fixed := [formula for formula in design.formulas if formula.target in settings.fix]:
        raise InputError(f"The formula {fixed[0].text!r} is about a parameter that --fix holds at one value.")
    check_targets(design, [settings.adjustments.applied(learner, log.lanes) for learner in possible])
    return design


class _Model(NamedTuple):
    """One learner, ready to be fitted."""

    log: ChoiceLog
    likelihood: Likelihood
    hierarchy: Hierarchy
    record: LearnerRecord
    optimum_of: OptimumOf

    def fit(self, method: str, settings: Settings, shown: Progress) -> Fit:
        log, likelihood, hierarchy, record, optimum_of = self
        if method == "map":
            return fit_map(log, likelihood, record.priors_for(method), shown, hierarchy, optimum_of(likelihood))
        return fit_posterior(
            log, likelihood, record.priors_for(method), settings.sampling, settings.seed, shown, hierarchy
        )


def _compile(
    log: ChoiceLog,
    wanted: list[Learner] | None,
    design: Design,
    priors: Priors | None,
    settings: Settings,
    shown: Progress,
) -> tuple[list[_Model], list[str]]:
    """What there is to fit, and notes on any learner that was changed or left out."""

    @cache
    def optimum_of(likelihood: Likelihood) -> Floats:
        """Choosing the controls needs some of these before their MAP fits do."""
        return optima(likelihood, priors_of(likelihood.learner, priors), shown)

    with shown.bar("Compiling the learners"):
        likelihoods, notes = prepare(wanted or _default_learners(log), log.lanes, settings.engine, settings.adjustments)
    if wanted is None:
        controls = default_controls(log, likelihoods, [formula.target for formula in design.formulas], optimum_of)
        with shown.bar("Compiling the controls"):
            of_controls, on_controls = prepare(
                controls, log.lanes, settings.engine, settings.adjustments, beside=likelihoods
            )
        likelihoods, notes = likelihoods + of_controls, notes + on_controls
    learners = [likelihood.learner for likelihood in likelihoods]
    models = [
        _Model(log, likelihood, Hierarchy(likelihood.learner, design), LearnerRecord.of(likelihood, own), optimum_of)
        for likelihood, own in zip(likelihoods, resolve_priors(learners, priors), strict=True)
    ]
    return models, notes + [note for learner in learners for note in notes_on_unused(learner, design)]


def _plan(
    replay: Replay, design: Design, settings: Settings, models: Sequence[_Model], notes: list[str], shown: Progress
) -> Result:
    """The result as yet without fits: all that a folder needs to tell which of its own it can reuse."""
    plan = Result(
        log=replay.log,
        design=design,
        settings=settings,
        learners=[model.record for model in models],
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


def _infer(
    models: Sequence[_Model], settings: Settings, folder: Folder | None, shown: Progress
) -> tuple[dict[str, MapFit], dict[str, PosteriorFit]]:
    fits: dict[str, dict[str, Any]] = {"map": {}, "posterior": {}}
    for place, model in enumerate(models, 1):
        name = model.record.name
        shown.say(f"Fitting {name} ({place} of {len(models)})")
        for method in settings.methods:
            if folder and (fitted := folder.finished(name, method)):
                shown.say(f"{name}: reusing the saved {method} fit")
            else:
                fitted = model.fit(method, settings, shown)
                if folder:
                    folder.add(name, method, fitted)
            fits[method][name] = fitted
    return fits["map"], fits["posterior"]


def _check(
    replay: Replay,
    models: Sequence[_Model],
    fits: Mapping[str, Fit],
    settings: Settings,
    folder: Folder | None,
    shown: Progress,
) -> Mapping[str, pd.DataFrame]:
    hierarchies, saved = [model.hierarchy for model in models], folder.saved_behaviour() if folder else {}
    make = partial(behaviour_tables, replay, hierarchies, fits, settings.seed, saved, shown)
    return make() if folder else OnFirstUse(make)

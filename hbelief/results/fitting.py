"""`fit`: from a log and some learners to a result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from platform import python_version
from typing import Any

from hbelief._util.arrays import Floats
from hbelief._util.progress import Progress
from hbelief._util.versions import versions
from hbelief.checks.behaviour.of_fit import OnFirstUse, behaviour_tables, replay_hash
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.experiments.tasks.task import Task, TaskLike
from hbelief.inference.coordinates import check_targets, notes_on_unused
from hbelief.inference.formulas.building import design_of
from hbelief.inference.formulas.design import Design
from hbelief.inference.map.fit import fit_map, optima
from hbelief.inference.posterior import Sampling, fit_posterior
from hbelief.inference.priors import Priors, priors_of, resolve_priors
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import distinguishable
from hbelief.learners.lookup import LearnerLike, get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source
from hbelief.results.records import LearnerRecord, Method, Settings
from hbelief.results.result import Result
from hbelief.results.store.saving import Folder, open_folder
from hbelief.verdict.controls import SYMMETRIC, OptimumOf, controls_of, default_controls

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
        fix: Parameters to hold at a value, in the log's units, such as `{"beta": 5}`.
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
    log, shown = as_log(log), Progress(progress)
    replay, wanted = replay_of(log, task), None if learners is None else get_learners(learners)
    design = checked_design(log, wanted, formulas, share_predictors, correlated, settings.adjustments)

    @cache
    def optimum_of(likelihood: Likelihood) -> Floats:
        """Choosing the controls needs some of these before their MAP fits do."""
        return optima(likelihood, priors_of(likelihood.learner, priors), log.span, shown)

    likelihoods, notes = _likelihoods(log, wanted, design, settings, optimum_of, shown)
    resolved = resolve_priors([each.learner for each in likelihoods], priors)
    plan = Result(
        log=log,
        design=design,
        settings=settings,
        learners=[LearnerRecord.of(*pair) for pair in zip(likelihoods, resolved, strict=True)],
        map_fits={},
        posterior_fits={},
        fit_notes=notes,
        created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        packages=versions() | {"python": python_version()},
        replay_hash=replay_hash(replay),
    )
    for note in plan.notes:
        shown.say(f"Note: {note}")
    if out is None:
        return _carry_out(plan, likelihoods, optimum_of, replay, None, shown)
    with open_folder(Path(out), plan, overwrite) as folder:
        for note in folder.notes:
            shown.say(f"Note: {note}")
        result = _carry_out(plan, likelihoods, optimum_of, replay, folder, shown)
        with shown.bar("Writing the tables and the report"):
            folder.finish(result)
            result.report(folder.layout.report)
    return result


def _name_of(task: TaskLike | None) -> str | None:
    if isinstance(task, Task):
        return "given in Python"
    return None if task is None else Path(task).name


def _default_learners(log: ChoiceLog) -> list[Learner]:
    return get_learners(distinguishable(log.lanes) or SYMMETRIC)


def checked_design(
    log: ChoiceLog,
    learners: Learners,
    formulas: Sequence[str],
    shared: bool = True,
    correlated: bool = False,
    adjustments: Adjustments | None = None,
) -> Design:
    """The formulas, held against the log and every learner that might be fitted. This compiles nothing."""
    design = design_of(log, formulas, shared, correlated)
    possible = _default_learners(log) if learners is None else get_learners(learners)
    if learners is None:
        possible += [control for learner in possible for control in controls_of(learner, log)]
    if adjustments:
        adjustments.check_names(possible, log.lanes)
        possible = [adjustments.applied(learner, log.lanes) for learner in possible]
    check_targets(design, possible)
    return design


def _likelihoods(
    log: ChoiceLog,
    wanted: list[Learner] | None,
    design: Design,
    settings: Settings,
    optimum_of: OptimumOf,
    shown: Progress,
) -> tuple[list[Likelihood], list[str]]:
    """What there is to fit, and notes on any learner that was changed or left out."""
    with shown.bar("Compiling the learners"):
        likelihoods, notes = prepare(wanted or _default_learners(log), log.lanes, settings.engine, settings.adjustments)
    if wanted is None:
        controls = default_controls(log, likelihoods, [each.target for each in design.formulas], optimum_of)
        with shown.bar("Compiling the controls"):
            of_controls, on_controls = prepare(
                controls, log.lanes, settings.engine, settings.adjustments, beside=likelihoods
            )
        likelihoods, notes = likelihoods + of_controls, notes + on_controls
    return likelihoods, notes + [note for each in likelihoods for note in notes_on_unused(each.learner, design)]


def _carry_out(
    plan: Result,
    likelihoods: Sequence[Likelihood],
    optimum_of: OptimumOf,
    replay: Replay,
    folder: Folder | None,
    shown: Progress,
) -> Result:
    log, design, settings = plan.log, plan.design, plan.settings
    fits: dict[str, dict[str, Any]] = {"map": {}, "posterior": {}}
    for place, (learner, likelihood) in enumerate(zip(plan.learners, likelihoods, strict=True), 1):
        shown.say(f"Fitting {learner.name} ({place} of {len(likelihoods)})")
        for method in settings.methods:
            if folder and (fitted := folder.finished(learner.name, method)):
                shown.say(f"{learner.name}: reusing the saved {method} fit")
            else:
                priors = learner.priors_for(method)
                if method == "map":
                    fitted = fit_map(log, likelihood, priors, shown, design, optimum_of(likelihood))
                else:
                    fitted = fit_posterior(log, likelihood, priors, settings.sampling, settings.seed, shown, design)
                if folder:
                    folder.add(learner.name, method, fitted)
            fits[method][learner.name] = fitted
    result = replace(plan, map_fits=fits["map"], posterior_fits=fits["posterior"])
    learners, saved = [each.learner for each in likelihoods], folder.saved_behaviour() if folder else {}
    make = partial(behaviour_tables, result, learners, replay, saved, shown)
    return replace(result, behaviour=make() if folder else OnFirstUse(make))

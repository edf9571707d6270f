"""`fit`: from a log and some learners to a result."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from hbelief.behaviour.of_fit import behaviour_tables
from hbelief.design.building import design_of
from hbelief.design.design import Design
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Engine, Likelihood
from hbelief.errors import listing
from hbelief.inference.controls import controls_of, default_controls
from hbelief.inference.coordinates import check_targets, notes_on_unused
from hbelief.inference.map import fit_map
from hbelief.inference.posterior import Sampling, fit_posterior
from hbelief.inference.priors import Priors, resolve_priors
from hbelief.inference.records import LearnerRecord, Method, Settings
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import LearnerLike, get_learners
from hbelief.learners.table import distinguishable
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source
from hbelief.progress import Progress
from hbelief.replay.outcomes import outcomes_for
from hbelief.result import Result
from hbelief.store.saving import Folder, open_folder
from hbelief.tasks.task import Task, TaskLike, get_task

type Learners = LearnerLike | Sequence[LearnerLike] | None

_PACKAGES = ("hbelief", "pymc", "pytensor", "nutpie", "numba", "arviz", "bambi", "numpy", "scipy", "pandas")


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
        engine: "kernel" is the fast path; "scan" runs the learners' definition directly.
        out: A folder for the results. Each fit is saved as it finishes, and a rerun reuses those unchanged.
        overwrite: Replace other results in `out`.
        progress: Show progress and notes on standard error.
    """
    formulas = [formulas] if isinstance(formulas, str) else list(formulas)
    task_name = None if task is None else "given in Python" if isinstance(task, Task) else Path(task).name
    settings = Settings(
        method,
        seed,
        engine,
        sampling or Sampling(),
        formulas,
        bool(share_predictors),
        bool(correlated),
        learners is None,
        task_name,
    )
    log, shown = as_log(log), Progress(progress)
    if played := None if task is None else get_task(task):
        outcomes_for(log, played)  # Refuses a task that the log cannot have come from.
    with shown.bar("Compiling the learners"):
        likelihoods, notes = _likelihoods(log, learners, settings, priors or {})
        resolved = resolve_priors([each.learner for each in likelihoods], priors)
    plan = Result(
        log=log,
        settings=settings,
        learners=[LearnerRecord.of(*pair) for pair in zip(likelihoods, resolved, strict=True)],
        map_fits={},
        posterior_fits={},
        fit_notes=notes,
        created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        packages={name: version(name) for name in _PACKAGES} | {"python": python_version()},
    )
    for note in plan.notes:
        shown.say(f"Note: {note}")
    if out is None:
        return _carry_out(plan, likelihoods, played, None, shown)
    with open_folder(Path(out), plan, overwrite) as folder:
        if stale := folder.left_behind:
            shown.say(f"Note: {listing(stale)} in {out} came from the fits that are being replaced. Make them again.")
        result = _carry_out(plan, likelihoods, played, folder, shown)
        with shown.bar("Writing the tables and the report"):
            folder.finish(result)
            result.report(folder.layout.report)
    return result


def _named_or_default(log: ChoiceLog, learners: Learners) -> list[Learner]:
    return get_learners((distinguishable(log.lanes) or "rw") if learners is None else learners)


def checked_design(log: ChoiceLog, learners: Learners, formulas: Sequence[str], shared: bool = True) -> Design:
    """The formulas, held against the log and every learner that might be fitted. This compiles nothing."""
    design, wanted = design_of(log, formulas, shared), _named_or_default(log, learners)
    check_targets(design, [*wanted, *(each for one in wanted if learners is None for each in controls_of(one, log))])
    return design


def _likelihoods(
    log: ChoiceLog, learners: Learners, settings: Settings, priors: Priors
) -> tuple[list[Likelihood], list[str]]:
    """What there is to fit, and notes on any learner that was changed or left out."""
    wanted = _named_or_default(log, learners)
    design = checked_design(log, None if learners is None else wanted, settings.formulas, settings.share_predictors)
    likelihoods, notes = prepare(wanted, log.lanes, settings.engine)
    if learners is None:
        controls = default_controls(log, likelihoods, [each.target for each in design.formulas], priors)
        likelihoods, notes = prepare([*wanted, *controls], log.lanes, settings.engine)
    return likelihoods, notes + [note for each in likelihoods for note in notes_on_unused(each.learner, design)]


def _carry_out(
    plan: Result, likelihoods: Sequence[Likelihood], task: Task | None, folder: Folder | None, shown: Progress
) -> Result:
    settings = plan.settings
    fits: dict[str, dict[str, Any]] = {"map": {}, "posterior": {}}
    for learner, likelihood in zip(plan.learners, likelihoods, strict=True):
        for method in settings.methods:
            if folder and (fitted := folder.finished(learner.name, method)):
                shown.say(f"{learner.name}: reusing the saved {method} fit")
            else:
                priors = learner.priors_for(method)
                if method == "map":
                    fitted = fit_map(plan.log, likelihood, priors, shown, plan.design)
                else:
                    fitted = fit_posterior(
                        plan.log, likelihood, priors, settings.sampling, settings.seed, shown, plan.design
                    )
                if folder:
                    folder.add(learner.name, method, fitted)
            fits[method][learner.name] = fitted
    result = replace(plan, map_fits=fits["map"], posterior_fits=fits["posterior"])
    return replace(result, behaviour=behaviour_tables(result, likelihoods, task, shown))

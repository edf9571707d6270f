"""`fit`: from a log and some learners to a result."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from platform import python_version
from typing import Any, NamedTuple

import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.progress import Progress
from hbelief._util.versions import versions
from hbelief.checks.behaviour.of_fit import behaviour_tables, replay_hash
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.experiments.tasks.task import Task, TaskLike
from hbelief.inference.coordinates import check_targets
from hbelief.inference.draws import Draws
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import MapFit, fit_map
from hbelief.inference.population import subject_quantity
from hbelief.inference.posterior import PosteriorFit, Sampling, Shortcut, fit_posterior
from hbelief.inference.priors import Priors, priors_of, resolve_priors
from hbelief.inference.subject_estimates import summarise_conditions
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC, distinguishable
from hbelief.learners.lookup import LearnerLike, get_add_on, get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import as_log
from hbelief.logs.sources import Source
from hbelief.results.options import Method
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.result import Result
from hbelief.results.store.layout import Fit
from hbelief.results.store.saving import Folder, open_folder
from hbelief.verdict.accounts import Accounts
from hbelief.verdict.averaging import Search
from hbelief.verdict.findings import MIN_SUBJECTS
from hbelief.verdict.individual_differences import cautions_on
from hbelief.verdict.notes import notes_on_unused
from hbelief.verdict.search import search

type Learners = LearnerLike | Sequence[LearnerLike] | None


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
    wanted = None if learners is None else get_learners(learners)
    question = checked_question(as_log(log), wanted, add_ons, settings, priors)
    settings = replace(settings, priors=dict(question.priors), add_ons=[add_on.name for add_on in question.add_ons])
    return _analyse(question, task, settings, out, overwrite, Progress(progress))


class Question(NamedTuple):
    """What a fit is asked, once it is known to make sense."""

    log: ChoiceLog
    design: Design
    learners: list[Learner]
    accounts: Accounts | None
    """To search, if there is to be a search."""
    priors: Priors
    add_ons: list[AddOn]


def _analyse(
    question: Question, task: TaskLike | None, settings: Settings, out: str | os.PathLike[str] | None,
    overwrite: bool, shown: Progress,
) -> Result:  # fmt: skip
    """Log, engine, search, inference, checks, verdict, result, report. A result draws its own verdict."""
    replay = replay_of(question.log, task)
    models, found, notes = _compile(question, settings, shown)
    records = [model.record for model in models]
    plan = replace(plan_of(replay, question.design, settings, records, notes, shown), search=found)
    with nullcontext() if out is None else open_folder(Path(out), plan, overwrite, shown) as folder:
        map_fits, posterior_fits = _infer(models, settings, folder, shown)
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


def checked_question(
    log: ChoiceLog, learners: Learners, add_ons: AddOn | str | Sequence[AddOn | str], settings: Settings,
    priors: Priors | None = None,
) -> Question:  # fmt: skip
    """Formulas, adjustments and priors are held against every learner that might be fitted. This compiles nothing."""
    design = settings.design_of(log)
    wanted = get_learners((distinguishable(log.lanes) or SYMMETRIC) if learners is None else learners)
    own = [get_add_on(add_on) for add_on in ([add_ons] if isinstance(add_ons, AddOn | str) else add_ons)]
    if own and not settings.searches:
        raise InputError("--add-on joins the search for rival explanations, which is off here. Add --search.")
    accounts = Accounts(design, wanted, own, settings.adjustments) if settings.searches else None
    possible = [*wanted, *(accounts.with_one_mechanism if accounts else ())]
    settings.adjustments.check_names(possible, log.lanes)
    if fixed := [formula for formula in design.formulas if formula.target in settings.fix]:
        raise InputError(f"The formula {fixed[0].text!r} is about a parameter that --fix holds at one value.")
    adjusted = [settings.adjustments.applied(learner, log.lanes) for learner in possible]
    check_targets(design, adjusted)
    resolve_priors(adjusted, priors)
    # Nothing can be claimed of so few, whatever the rivals.
    is_worth_it = accounts and accounts.bases and len(log.subjects) >= MIN_SUBJECTS
    return Question(log, design, wanted, accounts if is_worth_it else None, priors or {}, own)


class _Model(NamedTuple):
    """One learner, ready to be fitted."""

    log: ChoiceLog
    likelihood: Likelihood
    hierarchy: Hierarchy
    record: LearnerRecord
    shortcut: Shortcut | None

    def fit(self, method: str, settings: Settings, shown: Progress) -> Fit:
        log, likelihood, hierarchy, record, shortcut = self
        if method == "map":
            return fit_map(log, likelihood, record.priors_for(method), shown, hierarchy)
        fitted = fit_posterior(
            log, likelihood, record.priors_for(method), settings.sampling, settings.seed, shown, hierarchy, shortcut
        )
        return with_subjects_described(fitted, hierarchy, record)


def with_subjects_described(fitted: PosteriorFit, hierarchy: Hierarchy, record: LearnerRecord) -> PosteriorFit:
    """With their estimates by condition, and on their draws a word about the analyses that would be circular."""
    if record.parameters and hierarchy.design.splits_subjects:
        fitted.tree["conditions"] = summarise_conditions(hierarchy, fitted.tree.posterior.to_dataset())
    if cautions := cautions_on(hierarchy.design, record, fitted):
        for quantity in record.of_subjects:
            fitted.tree.posterior[f"{quantity}_subject"].attrs["caution"] = cautions.on(quantity)
    return fitted


def _compile(question: Question, settings: Settings, shown: Progress) -> tuple[list[_Model], Search | None, list[str]]:
    """What there is to fit, the search that chose some of it, and notes on any learner that was changed or left out."""
    log, design, wanted, accounts, priors, _ = question
    ready = partial(prepare, lanes=log.lanes, engine=settings.engine, adjustments=settings.adjustments)
    with shown.bar("Compiling the learners"):
        likelihoods, notes = ready(wanted)
    found, shortcuts = None, {}
    if accounts:
        named = (
            [] if settings.default_learners else [pair.name for own in likelihoods for pair in own.learner.contrasts]
        )
        found, leaders = search(accounts, priors, named, shown)
        new = [leader for leader in leaders if all(leader.name != learner.name for learner in wanted)]
        of_leaders, on_leaders = ready(new, beside=likelihoods)
        likelihoods, notes = likelihoods + of_leaders, notes + on_leaders
        guides = {leader.name: guide for leader, guide in leaders.items()}
        shortcuts = {own: _shortcut(own.learner, guides[own.learner.name], design, found) for own in of_leaders}
    models = [
        _Model(
            log,
            own,
            Hierarchy(own.learner, design),
            LearnerRecord.of(own, priors_of(own.learner, priors)),
            shortcuts.get(own),
        )
        for own in likelihoods
    ]
    return models, found, notes + [note for own in likelihoods for note in notes_on_unused(own.learner, design)]


def _shortcut(learner: Learner, guide: Draws, design: Design, found: Search) -> Shortcut:
    """The guide does not fit a learner that has since lost a parameter which the log never uses."""
    fits = guide.z.shape[1] == len(Hierarchy(learner, design).offsets)
    asked_about = {formula.target for formula in design.formulas}
    incidental = [name for name in learner.added_parameters if name not in asked_about]
    own = found.draws["quantity"][found.draws["learner"] == learner.name]
    quoted = [name for name in own if subject_quantity(name) in asked_about or found.needs_asymmetry(name)]
    return Shortcut(guide if fits else None, incidental, any(found.average(name).estimate.sign for name in quoted))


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
    tables = behaviour_tables(replay, hierarchies, fits, settings.seed, saved, shown)
    return dict(tables) if folder else tables

"""The learners of one fit: which there are, and fitting each here, in other processes or on a cluster."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from hbelief._util.errors import counted
from hbelief._util.progress import SILENT, Progress
from hbelief._util.threads import cores
from hbelief._util.workers import Workers
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.sharing import TRIALS_FOR_A_THREAD
from hbelief.inference.draws import Draws
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import MapFit, fit_map
from hbelief.inference.population import subject_quantity
from hbelief.inference.posterior import PosteriorFit, Shortcut, fit_posterior
from hbelief.inference.priors import priors_of
from hbelief.inference.subject_estimates import summarise_conditions
from hbelief.learners.contract import Learner
from hbelief.logs.log import ChoiceLog
from hbelief.results.question import Question
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.store.layout import Fit
from hbelief.results.store.saving import Folder
from hbelief.verdict.averaging import Search
from hbelief.verdict.individual_differences import cautions_on
from hbelief.verdict.notes import notes_on_unused
from hbelief.verdict.search import search

_TRIALS_WORTH_PROCESSES = range(10_000, 2 * TRIALS_FOR_A_THREAD)
"""With fewer, starting a process takes as long as a fit. With more, a fit takes gigabytes, and chains share cores."""
_SUBJECTS_WORTH_COLLECTING = 200
"""A discarded `DataTree` is a cycle, which keeps its draws in memory until Python looks for garbage."""

type _Job = tuple[int, str]
"""A model's place, and a method."""


@dataclass(frozen=True, eq=False)
class Model:
    """One learner, ready to be fitted. Its fields can be sent to another process."""

    log: ChoiceLog
    design: Design
    learner: Learner
    record: LearnerRecord
    shortcut: Shortcut | None

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.learner, self.design)

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.learner, self.log.lanes, self.record.engine)

    def fit(self, method: str, settings: Settings, shown: Progress) -> Fit:
        log, likelihood, hierarchy, priors = self.log, self.likelihood, self.hierarchy, self.record.priors_for(method)
        if method == "map":
            return fit_map(log, likelihood, priors, shown, hierarchy)
        fitted = fit_posterior(
            log, likelihood, priors, settings.sampling, settings.seed, shown, hierarchy, self.shortcut
        )
        if len(log.subjects) >= _SUBJECTS_WORTH_COLLECTING:
            gc.collect()
        return with_subjects_described(fitted, hierarchy, self.record)


def with_subjects_described(fitted: PosteriorFit, hierarchy: Hierarchy, record: LearnerRecord) -> PosteriorFit:
    """With their estimates by condition, and on their draws a word about the analyses that would be circular."""
    if record.parameters and hierarchy.design.splits_subjects:
        fitted.tree["conditions"] = summarise_conditions(hierarchy, fitted.tree.posterior.to_dataset())
    if cautions := cautions_on(hierarchy.design, record, fitted):
        for quantity in record.of_subjects:
            fitted.tree.posterior[f"{quantity}_subject"].attrs["caution"] = cautions.on(quantity)
    return fitted


def models_for(question: Question, settings: Settings, shown: Progress) -> tuple[list[Model], Search | None, list[str]]:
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
        Model(log, design, own.learner, LearnerRecord.of(own, priors_of(own.learner, priors)), shortcuts.get(own))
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


def infer(
    models: Sequence[Model], settings: Settings, workers: Workers, folder: Folder | None, shown: Progress
) -> tuple[dict[str, MapFit], dict[str, PosteriorFit]]:
    """Each fit is saved as it finishes, unless the folder has it already. Where it runs does not change it."""
    names, fits = [model.record.name for model in models], dict[_Job, Any]()
    jobs = [(place, method) for place in range(len(models)) for method in settings.methods]
    for place, method in jobs:
        if folder and (saved := folder.finished(names[place], method)):
            shown.say(f"{names[place]}: reusing the saved {method} fit")
            fits[place, method] = saved
    left = [job for job in jobs if job not in fits]
    if workers == Workers():
        workers = Workers(count=_learners_at_once(models[0].log, settings))
    found = (
        _here(models, settings, left, shown)
        if workers.count == 1
        else _elsewhere(models, settings, left, shown, workers)
    )
    for (place, method), fitted in found:
        fits[place, method] = fitted
        if folder:
            folder.add(names[place], method, fitted)
    by_map, by_posterior = (
        {name: fits[place, method] for place, name in enumerate(names) if method in settings.methods}
        for method in ("map", "posterior")
    )
    return by_map, by_posterior


def _learners_at_once(log: ChoiceLog, settings: Settings) -> int:
    """A chain keeps one core busy, so one learner's chains leave the rest of a large machine idle."""
    is_worth_it = "posterior" in settings.methods and len(log.lanes.scored) in _TRIALS_WORTH_PROCESSES
    return max(1, cores() // settings.sampling.chains) if is_worth_it else 1


def _here(
    models: Sequence[Model], settings: Settings, jobs: Sequence[_Job], shown: Progress
) -> Iterator[tuple[_Job, Fit]]:
    for place, own in groupby(jobs, itemgetter(0)):
        shown.say(f"Fitting {models[place].record.name} ({place + 1} of {len(models)})")
        yield from ((job, models[place].fit(job[1], settings, shown)) for job in own)


def _elsewhere(
    models: Sequence[Model], settings: Settings, jobs: Sequence[_Job], shown: Progress, workers: Workers
) -> Iterator[tuple[_Job, Fit]]:
    """The posteriors with the most parameters go first, since they end last."""
    jobs = sorted(jobs, key=lambda job: (job[1] == "map", -len(models[job[0]].learner.parameters)))
    # A copy leaves behind what a model has computed.
    work = partial(_fit_one, list(map(replace, models)), settings)
    with shown.bar(f"Fitting {counted(len(models), 'learner')}", len(jobs)) as done:
        for count, finished in enumerate(workers.run(work, jobs, shown, one_core=False), 1):
            yield finished
            done(count)


def _fit_one(models: Sequence[Model], settings: Settings, job: _Job) -> Fit:
    return models[job[0]].fit(job[1], settings, SILENT)

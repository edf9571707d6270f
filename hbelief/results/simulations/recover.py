"""`recover`: whether a task gives back the parameters, learner and effects that were put in, and at what size."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, counted, in_prose
from hbelief._util.numerals import estimate
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.checks.candidates import Candidate
from hbelief.checks.effect_sizes import truths_of
from hbelief.checks.populations import Moments, Population, check_names, population_of
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.checks.roster import Planned, Roster, roster_of
from hbelief.checks.simulated_studies import Studies
from hbelief.experiments.running.run import run
from hbelief.experiments.tasks.task import TaskLike, get_task
from hbelief.inference.coordinates import check_targets
from hbelief.inference.formulas.building import design_of
from hbelief.inference.posterior import Sampling
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC, distinguishable
from hbelief.learners.lookup import get_learner, get_learners
from hbelief.learners.own_tasks import first_learner_of
from hbelief.learners.step import step_of
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.logs.times import time_name
from hbelief.results.options import Method
from hbelief.results.records import Settings
from hbelief.results.result import Result
from hbelief.results.simulations import from_fit
from hbelief.results.simulations.from_fit import Learners
from hbelief.results.simulations.questions import Questions, Size, check_size_is_known, judge_for, questions_of
from hbelief.results.simulations.recovery import Recovery
from hbelief.results.simulations.recovery_series import at_each_size, cells_of, fitting_series, judging_series
from hbelief.results.simulations.sizes import Counts, sizes_of
from hbelief.results.store.loading import ResultLike, as_result
from hbelief.results.store.replicates import check_count, open_store, run_series
from hbelief.verdict.best_learner import is_about_asymmetry, is_for_a_task
from hbelief.verdict.claims import leading_among
from hbelief.verdict.power import VERDICT_COLUMNS

_SCHEDULES = 48
"""How many of a task's schedules subjects are drawn from. Most counterbalancing comes out even in so many."""
_MAP_SCATTERS = (
    "The fit has no converged posterior of the learner that plays, so its subjects' MAP estimates stand in. These are "
    "biased, and scatter more widely than the truth. To plan a sample, fit the posterior or pass --population."
)


def recover(
    fitted: ResultLike | None = None,
    learners: Learners | None = None,
    *,
    task: TaskLike | None = None,
    population: Moments | None = None,
    formulas: str | Sequence[str] | None = None,
    effect: Size | Mapping[str, Size] | None = None,
    between: Planned | None = None,
    within: Planned | None = None,
    subjects: Counts | None = None,
    trials: Counts | None = None,
    replicates: int = 20,
    search: bool = True,
    method: Method | None = None,
    sampling: Sampling | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Recovery:
    """Simulate studies of known learners and analyse them, for power, parameter recovery and model recovery.

    Parameters
    ----------
    fitted : Result or path, optional
        What `fit` returned, or the folder that it wrote. Its log is replayed, and its subjects, with their groups and
        effects, are the population. Without one, give a task.
    learners : str, Learner or list of them, optional
        Each plays, and each is fitted to all. The default is one with an asymmetry and one without: of a fit's, the
        best of each kind. Where an asymmetry is not the question, it is the fit's best two, or the learner that a
        built-in task is made for.
    task : str, path or Task, optional
        What is played or, beside a fit, where its outcomes come from.
    population : dict, optional
        Values, or `(mean, standard deviation)`, for parameters by name, in the rewards' units. Where there are groups,
        they are the reference group's.
    formulas : str or list of str, optional
        Such as `"asymmetry ~ group"`, as the study will be fitted. The default is the fit's.
    effect : float, tuple or dict, optional
        The true size of the formula's effect, or of the asymmetry if there is no formula, as a report would quote it.
        Name several as in `{"asymmetry:group[b]": -0.2}`. One within subjects may be `(mean, standard deviation)`.
    between : dict, optional
        Predictors that the log or task lacks, such as `{"group": ["control", "patient"], "age": (40, 12)}`. Subjects
        are shared equally among a list's values. A tuple is a mean and a standard deviation.
    within : dict, optional
        Further ones, such as `{"session": ["drug", "placebo"]}`. Each subject plays once for each value.
    subjects : int or list of int, optional
        The numbers of subjects for power, over all groups. Recovery uses the first. The default is the fit's, or 30, or
        60 with predictors between subjects.
    trials : int or list of int, optional
        The same, for each subject's trials. With neither, half and double the defaults are added to both.
    replicates : int, default 20
        The number of simulated studies for each learner and size.
    search : bool, default True
        Give each study the search for rivals, and so measure the power of the verdict.
    method : {"both", "map", "posterior"}, optional
        How single learners are fitted. The default is `"both"`, or `"map"` if `formulas` or `effect` is given.
    sampling : Sampling, optional
        For the hierarchical fits.
    seed : int, default 0
        The same seed gives the same result.
    out : path, optional
        A folder for the results. Finished replicates are kept there, and a rerun reuses them.
    overwrite : bool, default False
        Replace other results in `out`.
    scheduler : str, optional
        The address of a Dask scheduler, to run on a cluster.
    workers : int, optional
        How many local cores to use. The default is all.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    Recovery
        The tables of power and recovery.

    Examples
    --------
    This is far too small a study of recovery to report, but it is quick.

    >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
    >>> recovery.parameters[["learner", "quantity", "correlation"]].round(2)
          learner   quantity  correlation
    0          rw      alpha         0.85
    1          rw       beta         0.65
    2  asymmetric  asymmetry         0.69
    3  asymmetric  alpha_pos         0.60
    4  asymmetric  alpha_neg         0.64
    5  asymmetric       beta         0.72
    """
    check_count(replicates)
    method = ("map" if formulas or effect is not None else "both") if method is None else method
    settings = Settings(method=method, seed=seed, sampling=sampling or Sampling())
    pool, shown, given = Workers(scheduler, workers), Progress(progress), population or {}
    result = None if fitted is None else as_result(fitted)
    named = [] if learners is None else get_learners(learners)
    log = result.log if result else _log_of(task, named, seed)
    wanted = named or get_learners(_default_learners(log, result, task))
    if not any(learner.parameters for learner in wanted):
        raise InputError("These learners have no parameter to recover. Name others with --learners.")
    replay, notes = from_fit.replay_of_fit(result, task) if result else (replay_of(log, task), [])
    roster = _roster(replay, result, formulas, between or {}, within or {})
    sizes = sizes_of(log, roster, result is None, subjects, trials)

    with shown.bar("Compiling the learners"):
        chosen, on_learners = from_fit.candidates_for(wanted, replay, result)
        check_names(given, [candidate.learner for candidate in chosen])
        replay = replay.suited_to([candidate.learner for candidate in chosen])
        if formulas:
            check_targets(roster.design, [candidate.learner for candidate in chosen])
        questions = questions_of(chosen, log, roster.design, effect)
        if formulas:
            check_size_is_known(questions, roster.design, result)
        populations = {own: _population(own, roster, result, given, questions) for own in chosen}
        truths = {own: truths_of(populations[own], roster.design) for own in chosen}
        ranked = questions.ranked(list(truths.values()), effects_first=bool(formulas))
        powered = _powered(chosen, truths, ranked)
        at_first = [
            Studies(replay, roster, own, populations[own], truths[own], *sizes.pairs[0], False, int(seed))
            for own in chosen
        ]
        every = at_each_size(at_first, powered, sizes)

    judging, on_search = [], list[str]()
    if search and ranked:
        judge, on_search = judge_for(wanted, powered, questions, log, result)
        on_search += [_MAP_SCATTERS] * populations[powered[0]].is_from_map
        answers = {own: questions.answers(ranked, own.learner, truths[own]) for own in chosen}
        judging = judging_series(every, powered, answers, judge)
    cells = cells_of(every, chosen, questions.effects, settings, bool(judging) and sizes.are_added and method == "both")
    fitting, folder = list(map(fitting_series, cells)), None if out is None else Path(out)
    with open_store(folder, [*fitting, *judging], Recovery.exports(), overwrite, shown) as store:
        if n_sampled := replicates * sum(len(cell.fitted) for cell in cells if "posterior" in cell.methods):
            n_fits = counted(n_sampled, "hierarchical fit")
            shown.say(f"This study takes {n_fits} of several seconds each. --method map leaves those out.")
        if judging:
            shown.say(
                f"The verdict's power takes a search of a few seconds in each of {replicates * len(judging):,} logs."
            )
        found = Recovery(
            replicates=run_series(fitting, replicates, store, pool, shown),
            verdicts=run_series(judging, replicates, store, pool, shown, "searching")
            if judging
            else pd.DataFrame(columns=VERDICT_COLUMNS),
            replay=replay,
            roster=roster,
            seed=seed,
            notes=[*notes, *on_learners, *on_search],
            populations={own: _described(populations[own], truths[own], questions) for own in chosen},
            size=sizes.pairs[0],
            source=None if result else "a task" if not isinstance(task, str | os.PathLike) else f"the task {task}",
            sampling=settings.sampling,
        )
        if folder:
            found.export(folder)
    return found


def _roster(
    replay: Replay, result: Result | None, formulas: str | Sequence[str] | None, between: Planned, within: Planned
) -> Roster:
    settings = result.settings if result else Settings()
    texts = settings.formulas if formulas is None else [formulas] if isinstance(formulas, str) else list(formulas)
    as_fitted = partial(
        design_of, formulas=texts, shared=settings.share_predictors, correlated=settings.correlated,
        saved=formulas is None,
    )  # fmt: skip
    return roster_of(replay, texts, as_fitted, between, within)


def _population(
    candidate: Candidate, roster: Roster, result: Result | None, given: Moments, questions: Questions
) -> Population:
    design = roster.design
    fitted, effects = from_fit.subjects_and_effects(candidate, result, design) if result else (None, {})
    return questions.stated_in(population_of(candidate.learner, design.lanes.scale, fitted, effects, given), design)


def _powered(
    chosen: Sequence[Candidate], truths: Mapping[Candidate, Mapping[str, float]], ranked: Sequence[str]
) -> list[Candidate]:
    """The learner that plays for the first question, and any others with an asymmetry."""
    with_pair = [candidate for candidate in chosen if candidate.learner.contrasts]
    having = [candidate for question in ranked for candidate in (*with_pair, *chosen) if question in truths[candidate]]
    return list(dict.fromkeys([*having[:1], *with_pair]))


def _described(population: Population, truths: Mapping[str, float], questions: Questions) -> str:
    effects = [f"{name} {estimate(size)}" for name, size in truths.items() if ":" in name and size]
    means = [
        f"{name} averages {estimate(truths[name])}" for name in questions.sizes if ":" not in name and name in truths
    ]
    shifted = f". It was then shifted so that {in_prose(means)}" if means else ""
    return population.description + shifted + (f". Effects: {in_prose(effects)}" if effects else "")


def _log_of(task: TaskLike | None, learners: Sequence[Learner], seed: int) -> ChoiceLog:
    """Any agent's log holds the task's schedules and chances."""
    if task is None:
        raise InputError("Name a folder that `hbelief fit` wrote, or a task, as in --task partial.")
    table = run(get_task(task), "random", subjects=_SCHEDULES, seed=seed, progress=False).table
    # A learner that scores times is tried on some before it plays. Its replays draw their own.
    timed = [time_name(column) for learner in learners for column in step_of(learner).timed_columns]
    return read_log(table.assign(**dict.fromkeys(timed, np.random.default_rng(0).uniform(0.5, 2, len(table)))))


def _default_learners(log: ChoiceLog, result: Result | None, task: TaskLike | None) -> list[str]:
    told_apart = distinguishable(log.lanes)
    usual = [SYMMETRIC, "confirmatory" if "confirmatory" in told_apart else "asymmetric"]
    if not result:
        return [own] if (own := first_learner_of(task)) else usual
    if not is_about_asymmetry(result) and any(map(is_for_a_task, result.learners)):
        best = [record for record in result.ranked_learners if record.parameters][:2]
        return [from_fit.name_of_built_in(record, "--learners") for record in best]
    # Power is of use for the learner that the verdict rests on, add-ons and all.
    with_pair = [record for record in result.ranked_learners if record.contrasts]
    fitted = [
        leading_among(result, records) if records else None for records in (from_fit.symmetric(result), with_pair)
    ]
    if fitted[1] and is_for_a_task(fitted[1]):
        usual[0] = from_fit.with_equal_rates(get_learner(fitted[1].name)).name
    return [
        from_fit.name_of_built_in(record, "--learners") if record else name
        for record, name in zip(fitted, usual, strict=True)
    ]

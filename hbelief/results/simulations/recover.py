"""`recover`: whether a task gives back the parameters and the learner that were put in, and at what size."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, counted
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.checks.candidates import Candidate
from hbelief.checks.populations import Moments, check_names, population_of
from hbelief.checks.recovery import Cell, parameter_recovery
from hbelief.checks.replay.as_logs import in_time_order
from hbelief.checks.replay.replay import replay_of
from hbelief.experiments.running.run import run
from hbelief.experiments.tasks.task import TaskLike, get_task
from hbelief.inference.posterior import Sampling
from hbelief.learners.library.rates import SYMMETRIC, distinguishable
from hbelief.learners.lookup import get_learners
from hbelief.logs.limits import MAX_ROWS
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.report.simulation_pages import write_recovery
from hbelief.results.options import Method
from hbelief.results.records import Settings
from hbelief.results.result import Result
from hbelief.results.simulations import from_fit
from hbelief.results.simulations.from_fit import Learners
from hbelief.results.simulations.simulation import Simulation
from hbelief.results.store.loading import ResultLike, as_result
from hbelief.results.store.replicates import Series, check_count, open_store, run_series
from hbelief.verdict.claims import leading_among
from hbelief.verdict.recovery import NO_ASYMMETRY, confusion_in, on_recovery, power_in

type Sizes = int | Sequence[int]

_SUBJECTS_OF_A_TASK = 30
_SCHEDULES = 48
"""How many of a task's schedules subjects are drawn from. Most counterbalancing comes out even in so many."""
_MAP_REPLICATES_IN_A_JOB = 5


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Simulation):
    """The tables `parameters`, `confusion` and `power` sum up `replicates`, which has a row for each estimate."""

    TABLES: ClassVar = {f"{name}.csv": name for name in ("parameters", "confusion", "power", "replicates")}

    populations: Mapping[Candidate, str]
    size: tuple[int, int]
    """The subjects and trials at which recovery was measured."""
    source: str | None
    """Names the task, if there was no log."""
    sampling: Sampling

    @cached_property
    def recovered(self) -> pd.DataFrame:
        """The estimates at that size of the learners that played."""
        rows = self.replicates
        return rows[(rows["subjects"] == self.size[0]) & (rows["trials"] == self.size[1]) & rows["truth"].notna()]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return parameter_recovery(self.recovered)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        return confusion_in(self.replicates, [candidate.name for candidate in self.populations])

    @cached_property
    def power(self) -> pd.DataFrame:
        return power_in(self.replicates, [candidate.learner for candidate in self.populations])

    @property
    def false_claims(self) -> pd.DataFrame:
        """The rows of `power` for populations with no asymmetry."""
        symmetric = [candidate.name for candidate in self.populations if not candidate.learner.contrasts]
        return self.power[self.power["simulated"].isin(symmetric) | (self.power["truth"].abs() <= NO_ASYMMETRY)]

    @property
    def conclusion(self) -> tuple[str, list[str]]:
        return on_recovery(self)

    @property
    def overview(self) -> pd.DataFrame:
        return self.parameters.drop(columns="rmse")

    def _write_report(self, path: Path) -> None:
        write_recovery(self, path)


def recover(
    fitted: ResultLike | None = None,
    learners: Learners | None = None,
    *,
    task: TaskLike | None = None,
    population: Moments | None = None,
    subjects: Sizes | None = None,
    trials: Sizes | None = None,
    replicates: int = 20,
    method: Method = "both",
    sampling: Sampling | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Recovery:
    """Simulate logs from known learners and fit them: parameter recovery, model recovery and power.

    Args:
        fitted: What `fit` returned, or the folder that it wrote. Its log is replayed, and its subjects are the
            population. Without one, give a task.
        learners: Each plays, and each is fitted to all. The default is one with an asymmetry and one without: of a
            fit's, the best with an asymmetry and without.
        task: What is played or, beside a fit, where its outcomes come from.
        population: Values, or (mean, standard deviation), for parameters by name, in the rewards' units.
        subjects: The numbers of subjects for power. Recovery uses the first. The default is the fit's, or 30.
        trials: The same, for each subject's trials. With neither, half and double the defaults are added to both.
        replicates: The number of simulated logs for each learner and size.
        out: A folder for the results. Finished replicates are kept there, and a rerun reuses them.
        scheduler: A Dask scheduler's address. Without one, jobs run on `workers` local cores, by default all.
    """
    check_count(replicates)
    settings = Settings(method=method, seed=seed, sampling=sampling or Sampling())
    pool, shown, given = Workers(scheduler, workers), Progress(progress), population or {}
    result = None if fitted is None else as_result(fitted)
    log = result.log if result else _log_of(task, seed)
    own_trials = int(np.median(log.lanes.n_trials))
    own_subjects = max(2, len(log.subjects)) if result else _SUBJECTS_OF_A_TASK
    around = subjects is None and trials is None
    numbers_of_subjects = _sizes(subjects, own_subjects, around, 2, "--subjects")
    sizes = list(product(numbers_of_subjects, _sizes(trials, own_trials, around, _fewest_trials(log), "--trials")))
    if (rows := max(n * m for n, m in sizes)) > MAX_ROWS:
        raise InputError(f"That would be {rows:,} trials in a study, and a log holds at most {MAX_ROWS:,}.")
    wanted = get_learners(_default_learners(log, result) if learners is None else learners)
    if not any(learner.parameters for learner in wanted):
        raise InputError("These learners have no parameter to recover. Name others with --learners.")
    replay, notes = from_fit.replay_of_fit(result, task) if result else (replay_of(log, task), [])
    if result and result.settings.formulas:
        notes.append("The fit's formulas were not refitted, so this says nothing of the power for their effects.")

    with shown.bar("Compiling the learners"):
        chosen, on_learners = from_fit.candidates_for(wanted, replay, result)
        check_names(given, [candidate.learner for candidate in chosen])
        replay = replay.suited_to([candidate.learner for candidate in chosen])
        populations = {
            candidate: population_of(
                candidate, log.scale, from_fit.estimates_of(candidate, result) if result else None, given
            )
            for candidate in chosen
        }
    cells = [
        Cell(
            replay, candidate, populations[candidate].members, *size, at_own_length=size[1] == own_trials,
            fitted=chosen if size == sizes[0] else [candidate], methods=settings.methods, in_full=size == sizes[0],
            sampling=settings.sampling, seed=int(seed),
        )
        for size in sizes
        for candidate in chosen
        if size == sizes[0] or candidate.learner.contrasts
    ]  # fmt: skip
    series, folder = list(map(_series_of, cells)), None if out is None else Path(out)
    with open_store(folder, series, Recovery.exports(), overwrite, shown) as store:
        if method != "map":
            n_fits = counted(replicates * sum(len(cell.fitted) for cell in cells), "hierarchical fit")
            shown.say(f"This study takes {n_fits} of several seconds each. --method map is far quicker.")
        found = Recovery(
            replicates=run_series(series, replicates, store, pool, shown),
            replay=replay,
            seed=seed,
            notes=[*notes, *on_learners],
            populations={candidate: drawn.description for candidate, drawn in populations.items()},
            size=sizes[0],
            source=None if result else "a task" if not isinstance(task, str | os.PathLike) else f"the task {task}",
            sampling=settings.sampling,
        )
        if folder:
            found.export(folder)
    return found


def _series_of(cell: Cell) -> Series:
    name, samples = cell.simulated.name, "posterior" in cell.methods
    inputs = {
        "seed": cell.seed,
        "log or task": cell.replay.fingerprint,
        f"population of {name}": cell.members.tobytes(),
        "first size": cell.in_full,
        "set of learners": [candidate.definition for candidate in cell.fitted],
        "method": list(cell.methods),
        "sampler setting": cell.sampling if samples else None,
    }
    per_job = 1 if samples else _MAP_REPLICATES_IN_A_JOB
    return Series(f"{name} at {cell.n_subjects} subjects and {cell.n_trials} trials", inputs, cell, per_job)


def _log_of(task: TaskLike | None, seed: int) -> ChoiceLog:
    """Any agent's log holds the task's schedules and chances."""
    if task is None:
        raise InputError("Name a folder that `hbelief fit` wrote, or a task, as in --task partial.")
    table = run(get_task(task), "random", subjects=_SCHEDULES, seed=seed, progress=False).table
    return read_log(table)


def _fewest_trials(log: ChoiceLog) -> int:
    """So many that every subject has two choices to score, or all that they have."""
    lanes, scored = log.lanes, log.lanes.scored[in_time_order(log)]
    by_subject = np.split(scored, lanes.first_trial_of_subject[1:])
    return max(int(np.flatnonzero(flags)[:2][-1]) + 1 for flags in by_subject)


def _sizes(given: Sizes | None, own: int, around: bool, fewest: int, option: str) -> list[int]:
    if given is None:
        return [own, *(size for size in (own // 2, 2 * own) if around and size >= fewest)]
    sizes = list(given) if isinstance(given, Sequence) else [given]
    if not sizes or not all(isinstance(size, Integral) and size >= fewest for size in sizes):
        raise InputError(f"{option} is {given!r}, but takes whole numbers of at least {fewest} for this design.")
    return list(dict.fromkeys(map(int, sizes)))


def _default_learners(log: ChoiceLog, result: Result | None) -> list[str]:
    told_apart = distinguishable(log.lanes)
    usual = [SYMMETRIC, "confirmatory" if "confirmatory" in told_apart else "asymmetric"]
    if not result:
        return usual
    # Power is of use for the learner that the verdict rests on, add-ons and all.
    with_pair = [record for record in result.ranked_learners if record.contrasts]
    fitted = [
        leading_among(result, records) if records else None for records in (from_fit.symmetric(result), with_pair)
    ]
    return [
        from_fit.name_of_built_in(record, "--learners") if record else name
        for record, name in zip(fitted, usual, strict=True)
    ]

"""`bootstrap`: how large an asymmetry the same fit finds in learners that have none."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, listing
from hbelief._util.progress import Progress
from hbelief._util.seeds import check_seed
from hbelief._util.workers import Workers
from hbelief.checks.replay.replay import Replay
from hbelief.checks.validation import candidates
from hbelief.checks.validation.bootstrap_result import Bootstrap
from hbelief.checks.validation.candidates import Candidate, Estimator, Learners
from hbelief.checks.validation.simulated import as_played
from hbelief.experiments.tasks.task import TaskLike
from hbelief.learners.lookup import get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.results.result import Result
from hbelief.results.store.loading import ResultLike, as_result
from hbelief.results.store.replicates import Series, check_count, open_store, run_series

# About two seconds' work, whatever the log's size.
_TRIALS_IN_A_JOB, _MOST_IN_A_JOB = 100_000, 20


def bootstrap(
    fitted: ResultLike,
    learners: Learners | None = None,
    *,
    rivals: Learners | None = None,
    replicates: int = 1000,
    task: TaskLike | None = None,
    estimates: Estimator | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Let symmetric rivals play the log again, refit each replay by MAP, and place the observed asymmetry among them.

    Args:
        fitted: What `fit` returned, or the folder that it wrote.
        learners: Those whose asymmetry is tested. The default is the best-ranked one without add-ons.
        rivals: Those that play. The default is every symmetric learner of the fit. Others are first fitted by MAP.
        replicates: The number of simulated logs for each rival.
        task: Where outcomes come from. The default is the fit's task, if it is built in, or else the log.
        estimates: Whether rivals play with "map" estimates or "posterior" draws. The default is a converged posterior.
        out: A folder for the results. Finished replicates are kept there, and a rerun reuses them.
        scheduler: A Dask scheduler's address. Without one, jobs run on `workers` local cores, by default all.
    """
    check_count(replicates)
    check_seed(seed)
    if estimates not in (None, "map", "posterior"):
        raise InputError(f"There are no estimates {estimates!r}. Use 'map' or 'posterior'.")
    pool, shown, result = Workers(scheduler, workers), Progress(progress), as_result(fitted)
    learners, rivals, notes = _named(result, learners, rivals)
    design, on_task = candidates.design_of_fit(result, task)
    with shown.bar("Fitting the observed log"):
        tested, on_tested = candidates.candidates_for(learners, design, result)
        playing, on_playing = candidates.candidates_for(rivals, design, result)
        design = design.suited_to([candidate.learner for candidate in (*tested, *playing)])
        if plain := [each.name for each in tested if not each.learner.contrasts]:
            raise InputError(f"{listing(plain)} has no pair of rates on this log. Name one that has with --learners.")
        values = {each.name: candidates.estimates_of(each, result, estimates) for each in playing}
        observed = _asymmetries(tested, result.log)
        if unused := [row["learner"] for row in observed if not row["n_subjects"]]:
            raise InputError(f"No subject's trials use both rates of {unused[0]}, so there is no asymmetry to test.")
    series = [
        Series(
            f"the rival {rival.name}",
            {
                "log or task": design.fingerprint,
                "set of learners": [each.definition for each in tested],
                f"fit of {rival.name}": (rival.definition, values[rival.name].values.tobytes()),
                "seed": int(seed),
            },
            partial(_replicates, design, rival, values[rival.name].values, tested, int(seed)),
            per_job=max(1, min(_MOST_IN_A_JOB, _TRIALS_IN_A_JOB // len(design.log.rows))),
        )
        for rival in playing
    ]
    folder = None if out is None else Path(out)
    with open_store(folder, series, Bootstrap.exports(), overwrite, shown) as store:
        found = Bootstrap(
            observed=pd.DataFrame(observed),
            replicates=run_series(series, replicates, store, pool, shown),
            tested=tested,
            rivals={each: values[each.name].description for each in playing},
            design=design,
            seed=seed,
            notes=[*notes, *on_task, *on_tested, *on_playing],
        )
        if folder:
            found.export(folder)
    return found


def _named(result: Result, learners: Learners | None, rivals: Learners | None) -> tuple[Learners, Learners, list[str]]:
    if learners is None:
        if not (best := candidates.plain_asymmetric(result)):
            raise InputError("No learner of this fit has an asymmetry to test. Name one, as in --learners asymmetric.")
        learners = candidates.name_of_built_in(best, "--learners")
    notes = []
    if rivals is None:
        rivals = [each.name for each in candidates.symmetric(result) if each.built_in] or ["rw"]
        if own := [each.name for each in candidates.symmetric(result) if not each.built_in]:
            notes.append(f"Your own {listing(own)} did not play: a result holds no code. Pass --rivals FILE.py:NAME.")
    rivals = get_learners(rivals)
    if paired := [each.name for each in rivals if each.contrasts]:
        raise InputError(f"--rivals takes learners with no asymmetry, but {listing(paired)} has one. Try rw+trace.")
    return learners, rivals, notes


def _replicates(
    design: Replay, rival: Candidate, values: Floats, tested: Sequence[Candidate], seed: int, numbers: Sequence[int]
) -> pd.DataFrame:
    drawn = [np.random.default_rng([seed, rival.stream, 0, number]).integers(len(values)) for number in numbers]
    replays = design.play(rival.learner, values[drawn][..., design.log.lanes.subject], [seed, rival.stream, 1], numbers)
    return pd.DataFrame(
        {"rival": rival.name, "replicate": number} | row
        for number, replay in zip(numbers, replays, strict=True)
        for row in _asymmetries(tested, as_played(design, replay))
    )


def _asymmetries(tested: Sequence[Candidate], simulated: ChoiceLog) -> list[dict[str, object]]:
    rows = []
    for candidate in tested:
        by_subject = candidate.quantities(candidate.by_map(simulated))
        for contrast in candidate.learner.contrasts:
            differences = pd.Series(by_subject[contrast.name])
            rows.append(
                {
                    "learner": candidate.name,
                    "quantity": contrast.name,
                    "mean": differences.mean(),
                    "se": differences.sem(),
                    "n_subjects": differences.count(),
                }
            )
    return rows

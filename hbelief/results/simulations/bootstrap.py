"""`bootstrap`: how large an asymmetry the same fit finds in learners that have none."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import pandas as pd

from hbelief._util.errors import InputError, listing
from hbelief._util.progress import Progress
from hbelief._util.seeds import check_seed
from hbelief._util.workers import Workers
from hbelief.checks.bootstrap import against_nulls, mean_asymmetries, null_replicates
from hbelief.checks.candidates import Candidate, Estimator
from hbelief.engine.identify import check_same_responses
from hbelief.experiments.tasks.task import TaskLike
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.lookup import get_learners
from hbelief.learners.own_tasks import own_task_of
from hbelief.report.simulation_pages import write_bootstrap
from hbelief.results.result import Result
from hbelief.results.simulations import from_fit
from hbelief.results.simulations.from_fit import Learners
from hbelief.results.simulations.simulation import Simulation
from hbelief.results.store.loading import ResultLike, as_result
from hbelief.results.store.replicates import Series, check_count, open_store, run_series
from hbelief.verdict.bootstrap import on_bootstrap, survives

# About two seconds' work, whatever the log's size.
_TRIALS_IN_A_JOB, _MOST_IN_A_JOB = 100_000, 20


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Simulation):
    """What `bootstrap` found. Printing it gives the conclusion and the summary.

    Attributes
    ----------
    observed : pandas.DataFrame
        The mean asymmetries of the real log.
    replicates : pandas.DataFrame
        Those of each simulated log, by rival.
    seed : int
        As it was given.
    notes : list of str
        Whatever was left out or changed.

    Examples
    --------
    >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
    >>> null.observed[["learner", "quantity", "mean"]].round(2)
          learner   quantity  mean
    0  asymmetric  asymmetry  0.28
    """

    TABLES: ClassVar = {"bootstrap.csv": "summary", "null.csv": "replicates"}

    observed: pd.DataFrame
    tested: Sequence[Candidate]
    rivals: Mapping[Candidate, str]
    """With where each one's parameters came from."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The observed asymmetry against each rival's.

        Returns
        -------
        pandas.DataFrame
            A row for each contrast and rival, with the `observed` mean, the `null_mean`, the middle 95% of the null
            from `null_lower` to `null_upper`, and a two-sided `p`.

        Examples
        --------
        >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
        >>> null.summary[["rival", "observed", "p"]].round(2)
          rival  observed     p
        0    rw      0.28  0.18
        """
        return against_nulls(self.observed, self.replicates)

    @property
    def survives(self) -> bool:
        """Whether the first learner's first contrast is beyond what every rival gives.

        Returns
        -------
        bool
            It needs p < 0.05 against each.

        Examples
        --------
        Ten replicates cannot give so small a p.

        >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
        >>> null.survives
        False
        """
        return survives(self)

    @property
    def conclusion(self) -> tuple[str, list[str]]:
        return on_bootstrap(self)

    @property
    def overview(self) -> pd.DataFrame:
        return self.summary.drop(columns=["t_test_rate", "replicates"])

    def _write_report(self, path: Path) -> None:
        write_bootstrap(self, path)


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
    """Test whether learners with no asymmetry could have given the one that was found.

    Symmetric rivals play the log again, each replay is fitted by MAP, and the observed asymmetry is placed among
    theirs.

    Parameters
    ----------
    fitted : Result or path
        What `fit` returned, or the folder that it wrote.
    learners : str, Learner or list of them, optional
        Those whose asymmetry is tested. The default is the best-ranked one without add-ons.
    rivals : str, Learner or list of them, optional
        Those that play. The default is every symmetric learner of the fit and, for one of the library, itself with
        equal rates. Any that the fit lacks is first fitted by MAP.
    replicates : int, default 1000
        The number of simulated logs for each rival. With fewer than 100 there is no conclusion.
    task : str, path or Task, optional
        Where outcomes come from. The default is the fit's task, if it is built in, or else the log.
    estimates : {"map", "posterior"}, optional
        What the rivals play with. The default is draws from the posterior, if that converged.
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
    Bootstrap
        The null distributions, and the test.

    Examples
    --------
    >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
    >>> null.summary[["rival", "observed", "null_mean"]].round(2)
      rival  observed  null_mean
    0    rw      0.28       0.05
    """
    check_count(replicates)
    check_seed(seed)
    if estimates not in (None, "map", "posterior"):
        raise InputError(f"There are no estimates {estimates!r}. Use 'map' or 'posterior'.")
    pool, shown, result = Workers(scheduler, workers), Progress(progress), as_result(fitted)
    learners, rivals, notes = _named(result, learners, rivals)
    replay, on_task = from_fit.replay_of_fit(result, task)
    with shown.bar("Fitting the observed log"):
        tested, on_tested = from_fit.candidates_for(learners, replay, result)
        playing, on_playing = from_fit.candidates_for(rivals, replay, result)
        check_same_responses([candidate.learner for candidate in (*tested, *playing)])
        replay = replay.suited_to([candidate.learner for candidate in (*tested, *playing)])
        if plain := [candidate.name for candidate in tested if not candidate.learner.contrasts]:
            raise InputError(f"{listing(plain)} has no pair of rates on this log. Name one that has with --learners.")
        values = {candidate.name: from_fit.estimates_of(candidate, result, estimates) for candidate in playing}
        observed = mean_asymmetries(tested, result.log)
        if unused := [row["learner"] for row in observed if not row["n_subjects"]]:
            raise InputError(f"No subject's trials use both rates of {unused[0]}, so there is no asymmetry to test.")
    series = [
        Series(
            f"the rival {rival.name}",
            {
                "log or task": replay.fingerprint,
                "set of learners": [candidate.definition for candidate in tested],
                f"fit of {rival.name}": (rival.definition, values[rival.name].values.tobytes()),
                "seed": int(seed),
            },
            partial(null_replicates, replay, rival, values[rival.name].values, tested, int(seed)),
            per_job=max(1, min(_MOST_IN_A_JOB, _TRIALS_IN_A_JOB // len(replay.log.rows))),
        )
        for rival in playing
    ]
    folder = None if out is None else Path(out)
    with open_store(folder, series, Bootstrap.exports(), overwrite, shown) as store:
        found = Bootstrap(
            observed=pd.DataFrame(observed),
            replicates=run_series(series, replicates, store, pool, shown),
            tested=tested,
            rivals={candidate: values[candidate.name].description for candidate in playing},
            replay=replay,
            seed=seed,
            notes=[*notes, *on_task, *on_tested, *on_playing],
        )
        if folder:
            found.export(folder)
    return found


def _named(result: Result, learners: Learners | None, rivals: Learners | None) -> tuple[Learners, Learners, list[str]]:
    if learners is None:
        if not (best := from_fit.plain_asymmetric(result)):
            raise InputError("No learner of this fit has an asymmetry to test. Name one, as in --learners asymmetric.")
        learners = from_fit.name_of_built_in(best, "--learners")
    notes = []
    if rivals is None:
        fitted = [learner.name for learner in from_fit.symmetric(result) if learner.built_in]
        # A plain delta rule is no null for a learner of the library, nor for one with times.
        particular = [own for own in get_learners(learners) if own.contrasts and (own_task_of(own) or own.timing)]
        nulls = [from_fit.with_equal_rates(own).name for own in particular]
        rivals = list(dict.fromkeys([*([*fitted, *nulls] or [SYMMETRIC]), *from_fit.best_symmetric_account(result)]))
        if own := [learner.name for learner in from_fit.symmetric(result) if not learner.built_in]:
            notes.append(f"Your own {listing(own)} did not play: a result holds no code. Pass --rivals FILE.py:NAME.")
    rivals = get_learners(rivals)
    if paired := [learner.name for learner in rivals if learner.contrasts]:
        raise InputError(f"--rivals takes learners with no asymmetry, but {listing(paired)} has one. Try rw+trace.")
    return learners, rivals, notes

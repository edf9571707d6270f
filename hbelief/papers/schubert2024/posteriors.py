"""The hierarchical fits: an ordinary result folder for each log, and the little that the page needs of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hbelief._util.errors import counted
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.learners.add_ons import with_add_ons
from hbelief.learners.lookup import get_learner
from hbelief.logs.log import ChoiceLog
from hbelief.papers.schubert2024 import llama
from hbelief.papers.schubert2024.experiments import Experiment
from hbelief.results.fitting import fit
from hbelief.results.result import Result
from hbelief.verdict.claims import Claim, claim_of, focal_among
from hbelief.verdict.controls import add_ons_for, controls_of
from hbelief.verdict.findings import Estimate, finding_of
from hbelief.verdict.ranking import Lead, lead_of


class Job(NamedTuple):
    name: str
    log: ChoiceLog
    learners: Sequence[str]
    formulas: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Posterior:
    estimates: Mapping[tuple[str, str], Estimate]
    """By learner and quantity."""
    claims: Mapping[tuple[str, str], Claim]
    """By plain learner and contrast or effect, under every control fitted."""
    elpd: pd.DataFrame
    """A row for each subject, and a column for each learner."""
    failures: Mapping[str, Sequence[str]]
    """The checks that each learner did not pass."""
    add_ons: Sequence[str]

    def controlled(self, learner: str) -> str:
        return "+".join([learner, *self.add_ons])

    def lead(self, first: str, second: str) -> Lead:
        """In predicting new subjects. It has a sign where it would name a winner."""
        trusted = not (self.failures[first] or self.failures[second])
        return lead_of(self.elpd[first] - self.elpd[second], trusted)


def jobs_for(experiments: Iterable[Experiment], pooled: ChoiceLog) -> list[Job]:
    """Each of the paper's learners that has an asymmetry gets the controls of a default fit."""
    controlled = with_add_ons(get_learner(llama.LEARNER), *add_ons_for(pooled)).name
    jobs = [
        Job(llama.BY_RUNS, pooled, [llama.LEARNER, controlled], [llama.FORMULAS[llama.BY_RUNS]]),
        Job(llama.BY_MODELS, pooled, [llama.LEARNER], [llama.FORMULAS[llama.BY_MODELS]]),
    ]
    for experiment in (experiment for experiment in experiments if experiment.trials is not None):
        tested = [learner for learner in map(get_learner, experiment.learners) if learner.contrasts]
        controls = [control.name for learner in tested for control in controls_of(learner, experiment.log)]
        jobs.append(Job(experiment.name, experiment.log, list(dict.fromkeys([*experiment.learners, *controls]))))
    # The longest go first, so that no core is left with one at the end.
    return sorted(jobs, key=lambda job: -len(job.log.table) * len(job.learners))


def fit_posteriors(
    jobs: Sequence[Job], root: Path, seed: int, overwrite: bool, workers: Workers, progress: Progress
) -> dict[str, Posterior]:
    """Each fit is saved as it finishes, and a rerun reuses it."""
    found: dict[str, Posterior] = {}
    n_fits = sum(len(job.learners) for job in jobs)
    progress.say(f"Sampling {counted(n_fits, 'posterior')} into {root}, which takes about two core-hours and 2 GB.")
    progress.say("If this is stopped, the same command resumes.")
    with progress.bar("Hierarchical fits", len(jobs)) as advance:
        for job, posterior in workers.run(partial(_fit, root, seed, overwrite), jobs):
            found[job.name] = posterior
            advance(len(found))
            progress.say(f"{job.name}: finished, {len(found)} of {len(jobs)}")
    return found


def _fit(root: Path, seed: int, overwrite: bool, job: Job) -> Posterior:
    # A worker may write here: it is on this machine, and `fit` locks the job's own folder.
    out = root / job.name
    return summarise(
        fit(job.log, job.learners, formulas=job.formulas, seed=seed, out=out, overwrite=overwrite, progress=False)
    )


def summarise(result: Result) -> Posterior:
    fits, claims = result.posterior_fits, {}
    for plain in (learner for learner in result.learners if not learner.add_ons):
        focal = focal_among([learner for learner in result.learners if learner.base == plain.name])
        effects = [effect for effect in fits[plain.name].effects if effect.startswith("asymmetry:")]
        for quantity in (*(contrast.name for contrast in plain.contrasts), *effects):
            claims[plain.name, quantity] = claim_of(result, focal, quantity, result.verdict.winner)
    named = zip(result.summary["learner"], result.summary["quantity"], strict=True)
    return Posterior(
        estimates={claim: finding_of(result, *claim).estimate for claim in named},
        claims=claims,
        elpd=pd.DataFrame({name: fit.loo["elpd"] for name, fit in fits.items()}),
        failures={name: fit.failures for name, fit in fits.items()},
        add_ons=add_ons_for(result.log),
    )

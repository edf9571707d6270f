"""The hierarchical fits: an ordinary result folder for each log, and the little that the page needs of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import logsumexp

from hbelief._util.errors import counted
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.logs.log import ChoiceLog
from hbelief.papers.schubert2024 import llama
from hbelief.papers.schubert2024.experiments import Experiment
from hbelief.results.fitting import fit
from hbelief.results.result import Result
from hbelief.verdict.averaging import Search
from hbelief.verdict.claims import Claim, claim_of, leading_among
from hbelief.verdict.findings import Estimate, finding_of
from hbelief.verdict.ranking import Lead, lead_of
from hbelief.verdict.verdict import Verdict


class Job(NamedTuple):
    name: str
    log: ChoiceLog
    learners: Sequence[str]
    formulas: Sequence[str] = ()
    search: bool = True


@dataclass(frozen=True, eq=False)
class Posterior:
    estimates: Mapping[tuple[str, str], Estimate]
    """By learner and quantity."""
    claims: Mapping[str, Claim]
    """By contrast or effect, over all accounts."""
    elpd: pd.DataFrame
    """A row for each subject, and a column for each learner."""
    failures: Mapping[str, Sequence[str]]
    """The checks that each learner did not pass."""
    search: Search | None
    verdict: Verdict

    def log_odds(self, first: str, second: str) -> float:
        """Between the accounts that are built on each."""
        assert self.search
        by_base = self.search.accounts.groupby("base")["log_odds"].agg(logsumexp)
        return float(by_base[first] - by_base[second])

    def lead(self, first: str, second: str) -> Lead:
        """In predicting new subjects. It has a sign where it would name a winner."""
        trusted = not (self.failures[first] or self.failures[second])
        return lead_of(self.elpd[first] - self.elpd[second], trusted)


def jobs_for(experiments: Iterable[Experiment], pooled: ChoiceLog) -> list[Job]:
    """The paper's learners on each log, with the search of a default fit."""
    jobs = [
        Job(llama.BY_RUNS, pooled, [llama.LEARNER], [llama.FORMULAS[llama.BY_RUNS]]),
        Job(llama.BY_MODELS, pooled, [llama.LEARNER], [llama.FORMULAS[llama.BY_MODELS]], search=False),
        *(Job(one.name, one.log, one.learners) for one in experiments if one.trials is not None),
    ]
    # The longest go first, so that no core is left with one at the end.
    return sorted(jobs, key=lambda job: -len(job.log.table) * len(job.learners))


def fit_posteriors(
    jobs: Sequence[Job], root: Path, seed: int, overwrite: bool, workers: Workers, progress: Progress
) -> dict[str, Posterior]:
    """Each fit is saved as it finishes, and a rerun reuses it."""
    found: dict[str, Posterior] = {}
    progress.say(f"Fitting {counted(len(jobs), 'log')} into {root}, which takes half a core-hour and 1.3 GB.")
    progress.say("If this is stopped, the same command resumes.")
    with progress.bar("Hierarchical fits", len(jobs)) as advance:
        for job, posterior in workers.run(partial(_fit, root, seed, overwrite), jobs):
            found[job.name] = posterior
            advance(len(found))
            progress.say(f"{job.name}: finished, {len(found)} of {len(jobs)}")
    return found


def _fit(root: Path, seed: int, overwrite: bool, job: Job) -> Posterior:
    # A worker may write here: it is on this machine, and `fit` locks the job's own folder.
    options: dict[str, Any] = {"seed": seed, "out": root / job.name, "overwrite": overwrite, "progress": False}
    return summarise(fit(job.log, job.learners, search=job.search, formulas=job.formulas, **options))


def summarise(result: Result) -> Posterior:
    fits, verdict = result.posterior_fits, result.verdict
    claims = dict(verdict.claims)
    for contrast in dict.fromkeys(pair.name for learner in result.learners for pair in learner.contrasts):
        having = [learner for learner in result.learners if contrast in learner.quantities]
        claims[contrast] = claim_of(result, verdict.search, leading_among(result, having), contrast, verdict.winner)
    named = zip(result.summary["learner"], result.summary["quantity"], strict=True)
    return Posterior(
        estimates={claim: finding_of(result, *claim).estimate for claim in named},
        claims=claims,
        elpd=pd.DataFrame({name: fit.loo["elpd"] for name, fit in fits.items()}),
        failures={name: fit.failures for name, fit in fits.items()},
        search=verdict.search,
        verdict=verdict,
    )

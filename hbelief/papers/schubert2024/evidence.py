"""All that was found about each experiment, which the claims and the figures both read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from scipy import stats

from hbelief._util.progress import Progress
from hbelief.inference.comparison import posterior_probabilities
from hbelief.inference.intervals import mean_and_test
from hbelief.papers.schubert2024.conventions import Audit, audit, map_fits
from hbelief.papers.schubert2024.experiments import AGENTS, Experiment, with_forced_name
from hbelief.papers.schubert2024.posteriors import Posterior
from hbelief.verdict.findings import Estimate


@dataclass(frozen=True, eq=False)
class Evidence:
    experiment: Experiment
    ours: pd.DataFrame | None = None
    """Our MAP fits, by learner and subject."""
    audit: Audit | None = None
    posterior: Posterior | None = None
    unverified: bool = False
    """The log does not give the authors' published fits, so it may not be theirs, or we may be misreading it."""

    @classmethod
    def by_map(cls, experiment: Experiment) -> Self:
        if experiment.trials is None:
            return cls(experiment)
        if experiment.published is None:
            return cls(experiment, map_fits(experiment.log, experiment.learners))
        audited = audit(experiment)
        return cls(experiment, audited.steps[-1].table, audited if audited.matches else None, None, not audited.matches)


type Dossier = Mapping[str, Evidence]
"""By the experiment's name."""


def gather(experiments: Mapping[str, Experiment], progress: Progress) -> Dossier:
    found: dict[str, Evidence] = {}
    with progress.bar("MAP fits, theirs and ours", len(experiments)) as advance:
        for name, experiment in experiments.items():
            found[name] = Evidence.by_map(experiment)
            advance(len(found))
    doubted = {with_forced_name(name) for name, evidence in found.items() if evidence.unverified}
    return {
        name: replace(evidence, unverified=True) if name in doubted else evidence for name, evidence in found.items()
    }


def on_task(dossier: Dossier, task: str) -> list[Evidence]:
    """Claude's, people's and the meta-RL agent's."""
    return [dossier[f"{task}-{agent}"] for agent in AGENTS]


def audits_in(dossier: Dossier) -> dict[str, Audit]:
    return {name: evidence.audit for name, evidence in dossier.items() if evidence.audit}


def with_posteriors(dossier: Dossier, posteriors: Mapping[str, Posterior]) -> Dossier:
    return {name: replace(evidence, posterior=posteriors.get(name)) for name, evidence in dossier.items()}


def mean_of(by_subject: pd.Series) -> Estimate:
    """With its 95% confidence interval."""
    return estimate_from(mean_and_test(by_subject, tested=False))


def difference_of(first: pd.Series, second: pd.Series) -> Estimate:
    """Between the means of two sets of subjects, with Welch's 95% interval."""
    lower, upper = stats.ttest_ind(first.dropna(), second.dropna(), equal_var=False).confidence_interval()
    return estimate_from({"mean": first.mean() - second.mean(), "lower": lower, "upper": upper})


def mean_probability(by_subject: pd.Series) -> Estimate:
    found = mean_of(by_subject)
    return found._replace(lower=max(found.lower, 0.0), upper=min(found.upper, 1.0))


def estimate_from(row: Mapping[str, float] | pd.Series) -> Estimate:
    lower, upper = (row.get(end, float("nan")) for end in ("lower", "upper"))
    return Estimate(row["mean"], lower, upper, trusted=pd.notna(lower))


def pp_of(fits: pd.DataFrame, learner: str) -> pd.Series:
    """Each subject's posterior probability of the learner, among those in `fits`, from BIC."""
    return posterior_probabilities(fits["bic"].unstack("learner"))[learner]

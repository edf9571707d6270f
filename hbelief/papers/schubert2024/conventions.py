"""From the authors' published fits to ours, one convention at a time. This shows what causes each difference."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief.engine.likelihood import Likelihood
from hbelief.inference.map.fit import fit_map, point_in
from hbelief.inference.priors import default_priors, parse_prior
from hbelief.learners.lookup import get_learner
from hbelief.logs.log import ChoiceLog
from hbelief.papers.schubert2024.experiments import Experiment, log_of

TOLERANCE = 0.01
"""Within this, in nats, two values of an objective count as the same."""

CAUSES = {
    "bic": "BIC’s formula",
    "restart": "the restart kept",
    "missed": "missed trials",
    "feedback": "the feedback flag",
    "blocks": "the blocks fitted",
    "options": "the number of options",
}


class Step(NamedTuple):
    cause: str
    """The key in CAUSES of the convention that this step drops, or "" for the published fits."""
    table: pd.DataFrame
    """For an experiment, parameters and `bic` by learner and subject."""


@dataclass(frozen=True, eq=False)
class Audit:
    steps: list[Step]
    """From the published fits to ours."""
    recomputed: pd.DataFrame
    """By learner and subject: `nll` and `bic` as published and as we get them by their conventions, and the
    `shortfall` of their fit below the optimum of their own objective."""
    misread: int
    """How many trials or, for the number of options, runs the last step changes."""

    @property
    def errors(self) -> pd.Series:
        table = self.recomputed
        return np.maximum(*((table[score] - table[f"{score}_recomputed"]).abs() for score in ("nll", "bic")))

    @property
    def matches(self) -> bool:
        return bool((self.errors <= TOLERANCE).all())


def audit(experiment: Experiment) -> Audit:
    """The experiment must have a log and published fits."""
    assert experiment.published is not None
    log, n_rows = _as_they_read_it(experiment)
    everyone = pd.MultiIndex.from_product([experiment.learners, experiment.log.subjects], names=["learner", "subject"])
    ours = map_fits(experiment.log, experiment.learners)
    # A log with no checksum may have other subjects than their fits, and then shows as a mismatch.
    published = experiment.published.reindex(everyone)
    learner, subject = (everyone.get_level_values(name) for name in everyone.names)
    log_likelihood = pd.concat({name: _log_likelihood(name, published.loc[name], log) for name in experiment.learners})
    log_prior = pd.concat({name: _log_prior(name, published.loc[name]) for name in experiment.learners})
    n_parameters = np.array([len(get_learner(name).parameters) for name in learner])
    nll = -(log_likelihood + log_prior)
    cause, misread = _misreading(experiment)
    optima = map_fits(log, experiment.learners).reindex(everyone) if misread else ours
    recomputed = published[["nll", "bic"]].assign(
        nll_recomputed=nll,
        bic_recomputed=n_parameters * np.log(n_rows[subject].to_numpy()) + 2 * nll,
        shortfall=(optima["log_posterior"] + nll).fillna(0).clip(lower=0),
    )
    n_choices = optima["n_choices"].fillna(ours["n_choices"])
    by_formula = published.assign(bic=n_parameters * np.log(n_choices) - 2 * log_likelihood)
    # A run with one option has no optimum of ours, and keeps theirs.
    restarted = optima.combine_first(by_formula).reindex(everyone)
    steps = [Step("", experiment.published), Step("bic", by_formula), Step("restart", restarted)]
    return Audit([*steps, Step(cause, ours)] if misread else steps, recomputed, misread)


def map_fits(log: ChoiceLog, learners: list[str]) -> pd.DataFrame:
    """By learner and subject."""
    tables = [
        fit_map(log, Likelihood(learner, log.lanes), default_priors(learner)).table
        for learner in map(get_learner, learners)
    ]
    return pd.concat(tables).set_index(["learner", "subject"])


def _as_they_read_it(experiment: Experiment) -> tuple[ChoiceLog, pd.Series]:
    """Their log, and for each subject the N of their BIC, which counts every row that their fit was given."""
    assert experiment.trials is not None
    given = scored = experiment.trials
    if experiment.task == "full":
        scored = given[given["in_their_fit"] & ~given["forced"]]
    elif experiment.task == "agency":
        given = scored = given[given["in_their_fit"]]
    scored = scored.fillna({"choice": 0, "reward": 0})
    offered = _options_counted(scored).map(lambda count: "|".join(map(str, range(count))))
    return log_of(scored.assign(offered=scored["subject"].map(offered))), given["subject"].astype("str").value_counts()


def _options_counted(trials: pd.DataFrame) -> pd.Series:
    """For each run, they take the highest option that it chose to be the last."""
    return trials.groupby("subject")["choice"].max().astype(int) + 1


def _misreading(experiment: Experiment) -> tuple[str, int]:
    """How their log differs from ours. No experiment differs in two ways."""
    trials = experiment.trials
    assert trials is not None
    counts = {
        "missed": trials["choice"].isna().sum(),
        "options": (_options_counted(trials) < experiment.options).sum(),
    }
    if experiment.task != "partial":
        cause = "feedback" if experiment.task == "full" else "blocks"
        counts[cause] = (trials["in_their_fit"] != experiment.in_fitted_blocks).sum()
    cause = max(counts, key=counts.__getitem__)
    return cause, int(counts[cause])


def _log_likelihood(name: str, fits: pd.DataFrame, log: ChoiceLog) -> pd.Series:
    """At published parameters. A run with one option is certain, and has no choice in the log."""
    learner, scored = get_learner(name), fits.loc[log.subjects]
    values = Likelihood(learner, log.lanes).value(point_in(scored, learner, log.scale)[None])[0]
    return pd.Series(values, scored.index).reindex(fits.index, fill_value=0.0)


def _log_prior(name: str, fits: pd.DataFrame) -> pd.Series:
    learner = get_learner(name)
    priors = default_priors(learner)
    densities = [parse_prior(priors[f"{name}_map"]).at(fits[name].to_numpy()) for name in learner.parameter_names]
    return pd.Series(np.sum(densities, axis=0), fits.index)

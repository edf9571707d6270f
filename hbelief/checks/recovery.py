"""Recovery: draw subjects, let them play, fit them, and see how well their parameters come back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Values
from hbelief.checks.candidates import Candidate
from hbelief.checks.replay.as_logs import resized
from hbelief.checks.replay.replay import Replay
from hbelief.inference.intervals import INTERVAL, mean_and_test
from hbelief.inference.map.fit import bic_of, optima
from hbelief.inference.posterior import Sampling, fit_posterior, sample_posterior
from hbelief.logs.log import ChoiceLog

POPULATION = 0
"""In the column `subject`, which otherwise counts from 1."""
SCORES = {"map": "bic", "posterior": "elpd"}
_COLUMNS = [
    "simulated", "subjects", "trials", "replicate", "learner", "method", "converged", "subject", "quantity", "truth",
    "estimate", "lower", "upper", "passed",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Cell:
    """Logs of one learner's population at one size. Only `in_full` are subjects' estimates and scores kept."""

    replay: Replay
    simulated: Candidate
    members: Floats
    n_subjects: int
    n_trials: int
    at_own_length: bool
    """Whether each subject has as many trials as the one whose place they take, which `n_trials` then sums up."""
    fitted: Sequence[Candidate]
    methods: Sequence[str]
    in_full: bool
    sampling: Sampling
    seed: int

    def __call__(self, numbers: Sequence[int]) -> pd.DataFrame:
        table = pd.concat([part.assign(replicate=number) for number in numbers for part in self._replicate(number)])
        labels = {"simulated": self.simulated.name, "subjects": self.n_subjects, "trials": self.n_trials}
        return table.assign(**labels).reindex(columns=_COLUMNS)

    def _replicate(self, number: int) -> Iterator[pd.DataFrame]:
        seed = [self.seed, self.simulated.stream, self.n_subjects, self.n_trials, number]
        rng = np.random.default_rng([*seed, 2])
        values = self.members[:, rng.integers(self.members.shape[1], size=self.n_subjects)]
        log = resized(self.replay, self.simulated.learner, values, None if self.at_own_length else self.n_trials, seed)
        of_subjects, of_members = (
            self.simulated.quantities(self.simulated.reported(drawn, log.scale)) for drawn in (values, self.members)
        )
        sampler_seed = int(rng.integers(2**31))
        for candidate in self.fitted:
            own = candidate.name == self.simulated.name
            for method in self.methods:
                table = (
                    self._by_map(candidate, log)
                    if method == "map"
                    else self._by_posterior(candidate, log, sampler_seed)
                )
                if not (own and self.in_full):
                    table = table[(table["subject"] == POPULATION) | (table["quantity"] == SCORES[method])]
                truths = {name: np.append(of_members[name].mean(), true) for name, true in of_subjects.items() if own}
                truth = [
                    truths[q][s] if q in truths else np.nan
                    for q, s in zip(table["quantity"], table["subject"], strict=True)
                ]
                yield table.assign(learner=candidate.name, method=method, truth=np.array(truth, dtype=float))

    @property
    def _compares(self) -> bool:
        return self.in_full and len(self.fitted) > 1

    def _by_map(self, candidate: Candidate, log: ChoiceLog) -> pd.DataFrame:
        likelihood = candidate.likelihood(log)
        optimum = optima(likelihood, candidate.priors_for("map"))
        parts = [_rows("bic", bic_of(likelihood, likelihood.value(optimum[None])[0]))] if self._compares else []
        for name, estimates in candidate.quantities(candidate.informed(likelihood, optimum)).items():
            found = mean_and_test(pd.Series(estimates), tested=False)
            parts += [_rows(name, found["mean"], *(found.get(end, np.nan) for end in ("lower", "upper")))]
            parts += [_rows(name, estimates)]
        return pd.concat(parts).assign(converged=True, passed=True)

    def _by_posterior(self, candidate: Candidate, log: ChoiceLog, seed: int) -> pd.DataFrame:
        arguments = log, candidate.likelihood(log), candidate.priors_for("posterior")
        if self._compares:
            fit = fit_posterior(*arguments, self.sampling, seed)
            tree, convergence, parts = fit.tree, fit.convergence, [_rows("elpd", fit.loo["elpd"].to_numpy())]
            failures = fit.failures
        else:
            (tree, convergence), parts = sample_posterior(*arguments, self.sampling, seed), []
            failures = convergence.failures
        for name in candidate.quantities(np.zeros((len(candidate.learner.parameters), 0))):
            for draws in (tree.posterior[variable].to_numpy() for variable in (name, f"{name}_subject")):
                parts.append(_rows(name, draws.mean(axis=(0, 1)), *np.quantile(draws, INTERVAL, axis=(0, 1))))
        return pd.concat(parts).assign(converged=not convergence.failures, passed=not failures)


def _rows(quantity: str, estimate: Values, lower: Values = np.nan, upper: Values = np.nan) -> pd.DataFrame:
    """An array holds the subjects' estimates, and a number the population's."""
    subject = np.arange(1, len(estimate) + 1) if np.ndim(estimate) else [POPULATION]
    return pd.DataFrame(
        {"subject": subject, "quantity": quantity, "estimate": estimate, "lower": lower, "upper": upper}
    )


def parameter_recovery(recovered: pd.DataFrame) -> pd.DataFrame:
    """How well each learner gives back its own parameters, for single subjects and for the population's mean."""
    rows = []
    for key, both in recovered.groupby(["learner", "quantity", "method"], sort=False):
        of_subjects, of_means = both[both["subject"] != POPULATION], both[both["subject"] == POPULATION]
        truth, estimate = of_subjects["truth"], of_subjects["estimate"]
        rows.append(
            dict(zip(("learner", "quantity", "method"), key, strict=True))
            | {"correlation": truth.corr(estimate) if min(truth.std(), estimate.std()) > 1e-9 else np.nan}
            | {"rmse": np.sqrt(((estimate - truth) ** 2).mean()), "coverage": _coverage(of_subjects)}
            | {"true_mean": of_means["truth"].iloc[0], "bias": (of_means["estimate"] - of_means["truth"]).mean()}
            | {"mean_coverage": _coverage(of_means)}
        )
    table = pd.DataFrame(rows)
    order = table.groupby(["learner", "quantity"], sort=False).ngroup().argsort(kind="stable")
    return table.iloc[order].reset_index(drop=True)


def _coverage(rows: pd.DataFrame) -> float:
    given = rows.dropna(subset="lower")
    return float(given["truth"].between(given["lower"], given["upper"]).mean())

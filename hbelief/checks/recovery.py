"""Recovery: fit simulated studies, and see how well their parameters and effects come back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hbelief._util.arrays import Values
from hbelief.checks.candidates import Candidate
from hbelief.checks.simulated_studies import Studies, Study
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.intervals import INTERVAL, mean_and_test
from hbelief.inference.map.fit import bic_and_effects, optima
from hbelief.inference.posterior import PosteriorFit, Sampling, fit_posterior, sample_posterior

POPULATION = 0
"""In the column `subject`, which otherwise counts from 1."""
SCORES = {"map": "bic", "posterior": "elpd"}
_COLUMNS = [
    "simulated", "subjects", "trials", "replicate", "learner", "method", "converged", "subject", "quantity", "truth",
    "estimate", "lower", "upper", "passed",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Cell:
    """The fits to one learner's studies of one size. Only `in_full` are subjects' estimates and scores kept."""

    studies: Studies
    fitted: Sequence[Candidate]
    effects: Sequence[str]
    """Those to estimate, beside the population's means."""
    methods: Sequence[str]
    in_full: bool
    sampling: Sampling

    def __call__(self, numbers: Sequence[int]) -> pd.DataFrame:
        table = pd.concat([part.assign(replicate=number) for number in numbers for part in self._replicate(number)])
        return table.assign(**self.studies.labels).reindex(columns=_COLUMNS)

    def _replicate(self, number: int) -> Iterator[pd.DataFrame]:
        study = self.studies.draw(number)
        truths = {(name, POPULATION): true for name, true in self.studies.truths.items()}
        truths |= {(name, place): true for name, own in study.truths.items() for place, true in enumerate(own, 1)}
        for candidate in self.fitted:
            own = candidate.name == self.studies.simulated.name
            for method in self.methods:
                table = self._by_map(candidate, study) if method == "map" else self._by_posterior(candidate, study)
                if not (own and self.in_full):
                    table = table[(table["subject"] == POPULATION) | (table["quantity"] == SCORES[method])]
                keys = zip(table["quantity"], table["subject"], strict=True)
                truth = [truths.get(key, np.nan) if own else np.nan for key in keys]
                yield table.assign(learner=candidate.name, method=method, truth=np.array(truth, dtype=float))

    @property
    def _compares(self) -> bool:
        return self.in_full and len(self.fitted) > 1

    def _by_map(self, candidate: Candidate, study: Study) -> pd.DataFrame:
        likelihood, priors = candidate.likelihood(study.log), candidate.priors_for("map")
        optimum = optima(likelihood, priors)
        bic, effects = bic_and_effects(Hierarchy(candidate.learner, study.design), likelihood, priors, optimum)
        parts = [_rows("bic", bic)] if self._compares else []
        for name, estimates in candidate.quantities(candidate.informed(likelihood, optimum)).items():
            found = mean_and_test(pd.Series(estimates), tested=False)
            parts += [_rows(name, found["mean"], *(found.get(end, np.nan) for end in ("lower", "upper")))]
            parts += [_rows(name, estimates)]
        if self.effects:
            asked = effects.loc[effects["quantity"].isin(self.effects), ["quantity", "mean", "lower", "upper"]]
            parts += [_rows(*row) for row in asked.itertuples(index=False)]
        return pd.concat(parts).assign(converged=True, passed=True)

    def _by_posterior(self, candidate: Candidate, study: Study) -> pd.DataFrame:
        log, hierarchy = study.log, Hierarchy(candidate.learner, study.design)
        arguments = log, candidate.likelihood(log), candidate.priors_for("posterior"), self.sampling, study.sampler_seed
        if self._compares:
            fit = fit_posterior(*arguments, hierarchy=hierarchy)
            convergence, failures, parts = fit.convergence, fit.failures, [_rows("elpd", fit.loo["elpd"].to_numpy())]
        else:
            tree, convergence = sample_posterior(*arguments, hierarchy)
            fit, failures, parts = PosteriorFit(tree, pd.DataFrame()), convergence.failures, []
        names = candidate.quantities(np.zeros((len(candidate.learner.parameters), 0)))
        variables = [(name, variable) for name in names for variable in (name, f"{name}_subject")]
        for name, variable in (*variables, *((name, name) for name in fit.effects if name in self.effects)):
            draws = fit.draws_of(variable)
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

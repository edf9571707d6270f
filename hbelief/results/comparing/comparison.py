"""`compare`, and what it returns."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from hbelief.results.comparing.gathering import gather
from hbelief.results.comparing.page import write_comparison
from hbelief.results.comparing.same_log import COLUMNS, Contest, contests_among
from hbelief.results.result import Result
from hbelief.results.store.loading import ResultLike
from hbelief.verdict.opening import opening

_ESTIMATES = ["learner", "quantity", "method", "mean", "lower", "upper", "converged"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Results side by side. The tables `verdicts`, `estimates`, `comparison` and `loo` have a column `result`."""

    results: Mapping[str, Result]

    def _stacked(self, table_of: Callable[[Result], pd.DataFrame]) -> pd.DataFrame:
        tables = {name: table_of(each) for name, each in self.results.items()}
        return pd.concat(tables, names=["result"]).reset_index(0).reset_index(drop=True)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row per result. `asymmetry` is the sign that its headline claims of the subjects, or 0."""
        return pd.DataFrame(
            {
                "result": name,
                "n_subjects": len(each.log.subjects),
                "formulas": "; ".join(each.settings.formulas),
                "winner": each.verdict.winner,
                "asymmetry": each.verdict.asymmetry,
                "headline": each.verdict.headline,
            }
            for name, each in self.results.items()
        )

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Population means, contrasts and effects with 95% intervals, by result, learner, quantity and method."""
        return self._stacked(_estimates)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each result's own ranking of its learners."""
        return self._stacked(lambda each: each.comparison)

    @cached_property
    def contests(self) -> list[Contest]:
        """One for each log that several results have posteriors of. Its `ranking` says whether a model wins."""
        return contests_among(self.results)

    @cached_property
    def loo(self) -> pd.DataFrame:
        """New-subject LOO across results. Only rows with the same `log`, its fingerprint, can be compared."""
        tables = [each.table.assign(log=self.results[each.results[0]].log.fingerprint) for each in self.contests]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*COLUMNS, "log"])

    def report(self, path: str | os.PathLike[str] = "comparison.html") -> Path:
        """Write the page, as one HTML file that needs no other."""
        write_comparison(self.results, self.estimates, self.contests, Path(path))
        return Path(path)

    def __repr__(self) -> str:
        lines = [f"{name}: {opening(each, each.verdict)[0]}" for name, each in self.results.items()]
        return "\n".join([*lines, *(each.ranking.reason for each in self.contests if each.ranking)])


def _estimates(result: Result) -> pd.DataFrame:
    converged = result.comparison.set_index("learner")["converged"]
    by_map = result.map_summary.assign(method="map", converged=True)
    by_posterior = result.summary.assign(method="posterior", converged=result.summary["learner"].map(converged))
    kinds = {"mean": float, "lower": float, "upper": float, "converged": bool}
    return pd.concat([each[_ESTIMATES].astype(kinds) for each in (by_map, by_posterior)])


def compare(results: Mapping[str, ResultLike] | Iterable[ResultLike]) -> Comparison:
    """Set agents side by side, or several fits of one log.

    Args:
        results: Results, or folders that `fit` wrote, in a list or in a dictionary by name.
    """
    return Comparison(gather(results))

"""`compare`, and what it returns."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hbelief._util.errors import InputError, listing
from hbelief.inference.comparison import compare_by_elpd
from hbelief.report.comparison_page import write_comparison
from hbelief.results.records import LearnerRecord
from hbelief.results.result import Result
from hbelief.results.store.loading import ResultLike, as_result
from hbelief.verdict.opening import opening
from hbelief.verdict.ranking import Ranking, rank_by_loo

MAX_RESULTS = 24

_LOO = ["result", "learner", "elpd", "elpd_diff", "dse", "max_pareto_k", "passed", "also_in"]
_ESTIMATES = ["learner", "quantity", "method", "mean", "lower", "upper", "converged"]


class Contest(NamedTuple):
    """New-subject LOO across results that were fitted to one log."""

    results: list[str]
    table: pd.DataFrame
    """One row per model, best first."""
    ranking: Ranking | None
    """None if every fit is of the same model."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Results side by side, as `compare` returns them. Each of its tables has a column `result`.

    Attributes
    ----------
    results : dict of Result
        By name.

    Examples
    --------
    >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
    >>> list(hb.compare({"full": "hbelief-demo", "quick": quick}).results)
    ['full', 'quick']
    """

    results: Mapping[str, Result]

    def _stacked(self, table_of: Callable[[Result], pd.DataFrame]) -> pd.DataFrame:
        tables = {name: table_of(result) for name, result in self.results.items()}
        return pd.concat(tables, names=["result"]).reset_index(0).reset_index(drop=True)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """What each result concludes.

        Returns
        -------
        pandas.DataFrame
            A row for each result, with its `winner`, `answer` and `headline`. `asymmetry` is the sign that it claims of
            the subjects, or 0.

        Examples
        --------
        >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
        >>> hb.compare({"full": "hbelief-demo", "quick": quick}).verdicts[["result", "n_subjects", "asymmetry"]]
          result  n_subjects  asymmetry
        0   full          50          1
        1  quick          50          0
        """
        return pd.DataFrame(
            {
                "result": name,
                "n_subjects": len(result.log.subjects),
                "formulas": "; ".join(result.settings.formulas),
                "winner": result.verdict.winner,
                "answer": result.verdict.answer,
                "asymmetry": result.verdict.asymmetry,
                "headline": result.verdict.headline,
            }
            for name, result in self.results.items()
        )

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The population means, contrasts and effects of every result.

        Returns
        -------
        pandas.DataFrame
            By `result`, `learner`, `quantity` and `method`, the `mean` and the 95% interval from `lower` to `upper`.
            That is a credible interval for the posterior, and a confidence interval for MAP.

        Examples
        --------
        >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
        >>> estimates = hb.compare({"full": "hbelief-demo", "quick": quick}).estimates
        >>> estimates.query("quantity == 'asymmetry'").groupby(["result", "method"])["mean"].first().round(2).to_dict()
        {('full', 'map'): 0.28, ('full', 'posterior'): 0.22, ('quick', 'map'): 0.28}
        """
        return self._stacked(_estimates)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each result's own ranking of its learners.

        Returns
        -------
        pandas.DataFrame
            The rows of each one's `Result.comparison`.

        Examples
        --------
        >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
        >>> hb.compare({"full": "hbelief-demo", "quick": quick}).comparison[["result", "learner"]]
          result     learner
        0   full  asymmetric
        1   full          rw
        2  quick  asymmetric
        """
        return self._stacked(lambda result: result.comparison)

    @cached_property
    def by_log(self) -> list[list[str]]:
        """The results, grouped by the choices and any response times that they were fitted to.

        Returns
        -------
        list of list of str
            Their names. Only those of one group can be compared by cross-validation.

        Examples
        --------
        >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
        >>> hb.compare({"full": "hbelief-demo", "quick": quick}).by_log
        [['full', 'quick']]
        """
        names: dict[str, list[str]] = {}
        for name, result in self.results.items():
            names.setdefault(_scored_in(result), []).append(name)
        return list(names.values())

    @cached_property
    def contests(self) -> list[Contest]:
        """One for each log that several results have posteriors of. Its `ranking` says whether a model wins."""
        sampled = [[name for name in names if self.results[name].posterior_fits] for names in self.by_log]
        return [_contest({name: self.results[name] for name in names}) for names in sampled if len(names) > 1]

    @cached_property
    def loo(self) -> pd.DataFrame:
        """Cross-validation for a new subject, across the results that have posteriors of one log.

        Returns
        -------
        pandas.DataFrame
            A row for each model, the best first. Only rows with the same `log`, which is a hash of what they score, can
            be compared. `also_in` names the other results that hold the same model.

        Examples
        --------
        These two hold the same models, each of which is listed once.

        >>> compared = hb.compare({"first": hb.load("hbelief-demo"), "second": hb.load("hbelief-demo")})
        >>> compared.loo[["result", "learner", "also_in"]]
          result     learner also_in
        0  first  asymmetric  second
        1  first          rw  second
        """
        tables = [table.assign(log=_scored_in(self.results[names[0]])) for names, table, _ in self.contests]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*_LOO, "log"])

    def report(self, path: str | os.PathLike[str] = "comparison.html") -> Path:
        """Write the page, as one HTML file that needs no other.

        Parameters
        ----------
        path : path, default "comparison.html"
            The file to write, or to replace.

        Returns
        -------
        pathlib.Path
            That file.

        Examples
        --------
        >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
        >>> hb.compare({"full": "hbelief-demo", "quick": quick}).report().name
        'comparison.html'
        """
        write_comparison(self, Path(path))
        return Path(path)

    def __repr__(self) -> str:
        lines = [f"{name}: {opening(result, result.verdict)[0]}" for name, result in self.results.items()]
        return "\n".join([*lines, *(contest.ranking.reason for contest in self.contests if contest.ranking)])


def _scored_in(result: Result) -> str:
    """The log's fingerprint, and then any later choices and response times that its learners score."""
    learner = result.learners[0]
    return "+".join(filter(None, [result.log.fingerprint, *learner.stages[1:], learner.times_hash]))


def _estimates(result: Result) -> pd.DataFrame:
    converged = result.comparison.set_index("learner")["converged"]
    by_map = result.map_summary.assign(method="map", converged=True)
    by_posterior = result.summary.assign(method="posterior", converged=result.summary["learner"].map(converged))
    kinds = {"mean": float, "lower": float, "upper": float, "converged": bool}
    return pd.concat([table[_ESTIMATES].astype(kinds) for table in (by_map, by_posterior)])


def compare(results: Mapping[str, ResultLike] | Iterable[ResultLike]) -> Comparison:
    """Set several results side by side: those of different agents, or several fits of one log.

    Parameters
    ----------
    results : list or dict
        Results, or folders that `fit` wrote. A dict gives each a name.

    Returns
    -------
    Comparison
        Their verdicts and estimates and, where they share a log, which model predicts it best.

    Examples
    --------
    >>> quick = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map")
    >>> hb.compare({"full": "hbelief-demo", "quick": quick}).verdicts[["result", "answer"]]
      result       answer
    0   full    asymmetry
    1  quick  cannot tell
    """
    return Comparison(_gather(results))


def _gather(given: Mapping[str, ResultLike] | Iterable[ResultLike]) -> dict[str, Result]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError("A comparison takes a list of results or folders, or a dictionary of them by name.")
    items = list(given.values() if isinstance(given, Mapping) else given)
    if not 2 <= len(items) <= MAX_RESULTS:
        raise InputError(f"A comparison takes 2 to {MAX_RESULTS} results, not {len(items):,}.")
    sources = [_source(item) for item in items]
    if twice := [source for source, count in Counter(sources).items() if count > 1]:
        raise InputError(f"{twice[0] if isinstance(twice[0], Path) else 'One result'} is given twice. Give it once.")
    names = [str(name).strip() for name in given] if isinstance(given, Mapping) else _names(sources)
    if len(set(names) - {""}) < len(names):
        raise InputError(f"Each result needs a name of its own, and these are {listing(names)}.")
    return {name: as_result(source) for name, source in zip(names, sources, strict=True)}


def _source(given: ResultLike) -> Result | Path:
    if not isinstance(given, Result | str | os.PathLike):
        raise InputError(
            f"Cannot compare a {type(given).__name__}. Give what `fit` returns, or a folder that it wrote."
        )
    return given if isinstance(given, Result) else Path(given).expanduser().resolve()


def _names(items: Sequence[Result | Path]) -> list[str]:
    """A folder is called by as much of its path as sets it apart, and a result by its log's file."""
    folders = [item.parts for item in items if isinstance(item, Path)]

    def name_of(item: Result | Path) -> str:
        if isinstance(item, Result):
            first = Path(item.log.reading.sources[0])
            return first.stem if first.suffix and len(item.log.reading.sources) == 1 else "result"
        parts = item.parts
        depth = next(n for n in range(1, len(parts) + 1) if sum(other[-n:] == parts[-n:] for other in folders) == 1)
        return Path(*parts[-depth:]).as_posix()

    names = [name_of(item) for item in items]
    return [f"{name} {place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _model(result: Result, learner: LearnerRecord) -> Hashable:
    """Fits with the same one differ only by the sampler's noise, which must not decide a ranking."""
    priors = frozenset(learner.priors_for("posterior").items())
    return learner.fingerprint, learner.columns_hash, priors, result.design.fingerprint


def _contest(results: Mapping[str, Result]) -> Contest:
    copies: dict[Hashable, list[tuple[str, LearnerRecord]]] = {}
    for name, result in results.items():
        for learner in result.learners:
            copies.setdefault(_model(result, learner), []).append((name, learner))
    fits, rows = {}, {}
    for same in copies.values():
        name, learner = min(same, key=lambda copy: bool(results[copy[0]].posterior_fits[copy[1].name].failures))
        label = f"{learner.name} ({name})"
        fit = fits[label] = results[name].posterior_fits[learner.name]
        rows[label] = {
            "result": name,
            "learner": learner.name,
            "max_pareto_k": fit.loo["pareto_k"].max(),
            "passed": not fit.failures,
            "also_in": ", ".join(other for other, _ in same if other != name),
        }
    elpd = pd.DataFrame({label: fit.loo["elpd"] for label, fit in fits.items()})
    table = compare_by_elpd(elpd).join(pd.DataFrame.from_dict(rows, orient="index"))
    ranking = rank_by_loo(elpd, [label for label, fit in fits.items() if fit.failures]) if len(fits) > 1 else None
    return Contest(list(results), table[_LOO].reset_index(drop=True), ranking)

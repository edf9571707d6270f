"""New-subject LOO across results that were fitted to one log."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import pandas as pd

from hbelief.inference.comparison import compare_by_elpd
from hbelief.results.records import LearnerRecord
from hbelief.results.result import Result
from hbelief.verdict.ranking import Ranking, rank_by_loo

COLUMNS = ["result", "learner", "elpd", "elpd_diff", "dse", "max_pareto_k", "passed", "also_in"]


class Contest(NamedTuple):
    results: list[str]
    table: pd.DataFrame
    """One row per model, best first."""
    ranking: Ranking | None
    """None if every fit is of the same model."""


def by_log(results: Mapping[str, Result]) -> list[list[str]]:
    names: dict[Hashable, list[str]] = {}
    for name, result in results.items():
        names.setdefault((result.log.fingerprint, *result.learners[0].stages), []).append(name)
    return list(names.values())


def contests_among(results: Mapping[str, Result]) -> list[Contest]:
    sampled = {name: each for name, each in results.items() if each.posterior_fits}
    return [_contest({name: sampled[name] for name in names}) for names in by_log(sampled) if len(names) > 1]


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
    return Contest(list(results), table[COLUMNS].reset_index(drop=True), ranking)

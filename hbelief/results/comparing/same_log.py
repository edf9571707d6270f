"""New-subject LOO across results that were fitted to one log."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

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
    learners, fits, rows = [], {}, {}
    for same in copies.values():
        name, learner = min(same, key=lambda each: bool(results[each[0]].posterior_fits[each[1].name].failures))
        label = f"{learner.name} ({name})"
        learners.append(replace(learner, name=label))
        fits[label] = results[name].posterior_fits[learner.name]
        others = ", ".join(other for other, _ in same if other != name)
        rows[label] = {"result": name, "learner": learner.name, "passed": not fits[label].failures, "also_in": others}
    # As one analysis of many learners, they are ranked by the very rules that each result was.
    pooled = replace(next(iter(results.values())), learners=learners, map_fits={}, posterior_fits=fits)
    table = pooled.comparison.set_index("learner").join(pd.DataFrame.from_dict(rows, orient="index"))
    return Contest(list(results), table[COLUMNS].reset_index(drop=True), rank_by_loo(pooled) if len(fits) > 1 else None)

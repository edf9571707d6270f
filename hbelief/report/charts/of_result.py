"""The figures of a result, in the order of its report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from hbelief.checks.behaviour.of_fit import regressions_in
from hbelief.inference.formulas.pairings import pairings_of
from hbelief.report.charts import accounts, behaviour, diagnostics, effects, estimates, learners
from hbelief.report.charts.chart import Chart
from hbelief.verdict.claims import leading_among
from hbelief.verdict.individual_differences import correlation_for

if TYPE_CHECKING:
    import pandas as pd

    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

AT_ONCE = 4
"""Learners in one figure of predictions."""


def leading_in(result: Result) -> list[str]:
    """The learners that the verdict quotes, the one that it rests on first."""
    verdict = result.verdict
    quoted = [*verdict.parameters, *(claim.finding for claim in verdict.claims.values())]
    leading = [finding.learner for finding in quoted] or [result.ranked_learners[0].name]
    return list(dict.fromkeys([*leading, *([verdict.winner] if verdict.winner else [])]))


def shown_in_full(result: Result) -> list[LearnerRecord]:
    """Figures for every set of add-ons would bury those of the learners that matter."""
    leading = leading_in(result)
    shown = [learner for learner in result.ranked_learners if learner.name in leading or not learner.add_ons]
    return sorted(shown, key=lambda learner: learner.name != leading[0])


def focal_for_effects(result: Result) -> set[str]:
    verdict = result.verdict
    return {claim.finding.learner for code, claim in verdict.claims.items() if code in verdict.effects}


def focal_for_correlations(result: Result) -> set[str]:
    if result.correlations.empty:
        return set()
    claimed = {claim.finding.learner for claim in result.verdict.claims.values() if correlation_for(result, claim)}
    fitted = [record for record in result.ranked_learners if record.name in set(result.correlations["learner"])]
    has_occasions = any(pairing.trait is None for pairing in pairings_of(result.design).values())
    return claimed | ({leading_among(result, fitted).name} if has_occasions or not claimed else set())


def colours_in(result: Result, checks: pd.DataFrame) -> dict[str, int]:
    """For the learners that have checks, their ranks, so that each has one colour in every figure."""
    return {name: rank for rank, name in enumerate(result.comparison["learner"]) if name in set(checks["learner"])}


def charts_of(result: Result) -> list[Chart]:
    """Nothing is drawn yet."""
    charts, seen = [], Counter[str]()
    for chart in _all_of(result):
        seen[chart.id] += 1
        # Two predictors' names can give the same id.
        charts.append(replace(chart, id=f"{chart.id}.{seen[chart.id]}") if seen[chart.id] > 1 else chart)
    return charts


def _all_of(result: Result) -> Iterator[Chart]:
    ranked, in_full = result.ranked_learners, [learner for learner in shown_in_full(result) if learner.parameters]
    if result.verdict.search and accounts.averaged_in(result):
        yield accounts.accounts(result)
    yield learners.curves(result)
    if (regressions := regressions_in(result.behaviour)) and len(regressions.cells):
        yield behaviour.regressions(regressions)
    yield from _of_formulas(result)
    for learner in in_full:
        # A lone rate has its panel among the parameters.
        if has_rates := len(learner.rates) > 1:
            yield estimates.rates(result, learner)
        yield estimates.parameters(result, learner)
        if has_rates and result.posterior_fits:
            yield estimates.forest(result, learner)
    if len(ranked) > 1 and result.posterior_fits:
        yield learners.elpd(result)
    if len(ranked) > 1 and result.map_fits:
        yield learners.bic_shares(result)
    yield from _of_predictions(result)
    if fits := result.posterior_fits:
        failing = [learner for learner in ranked if learner not in in_full and fits[learner.name].failures]
        yield from (diagnostics.diagnostics(result, learner) for learner in (*in_full, *failing))


def _of_formulas(result: Result) -> Iterator[Chart]:
    for_effects, for_correlations = focal_for_effects(result), focal_for_correlations(result)
    for learner in result.ranked_learners:
        if learner.name in for_effects and (fit := result.posterior_fits.get(learner.name)) and len(fit.margins):
            yield from (effects.by_predictor(result, learner, column) for column in fit.margins["column"].unique())
    for learner in result.ranked_learners:
        if learner.name in for_correlations:
            yield effects.correlations(result, learner)


def _of_predictions(result: Result) -> Iterator[Chart]:
    checks, of_times = (result.behaviour.get(name) for name in ("predictions", "time_predictions"))
    if checks is None or checks.empty:
        return
    ranks = list(colours_in(result, checks).items())
    n_figures = -(-(len(ranks) - 1) // AT_ONCE) or 1
    for number in range(n_figures):
        end = None if number == n_figures - 1 else (number + 1) * AT_ONCE
        yield behaviour.predictions(checks, dict(ranks[number * AT_ONCE : end]), continued=number)
    if of_times is not None and len(of_times):
        yield from (behaviour.times(of_times, name) for name, _ in ranks if name in set(of_times["learner"]))

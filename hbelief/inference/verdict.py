"""What may be concluded from an analysis, by fixed rules, and the conclusion in words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief.errors import counted
from hbelief.inference.analysis import Analysis
from hbelief.inference.posterior import INTERVAL
from hbelief.inference.records import LearnerRecord
from hbelief.learners.contrast import Contrast

MIN_LEAD_IN_DSE = 2
MIN_PXP = 0.95
MIN_SUBJECTS_TO_RANK = 5
"""With fewer, the standard error of a difference is itself too uncertain to use."""


class Ranking(NamedTuple):
    leader: str
    decisive: bool
    evidence: str
    reason: str
    """A sentence with the evidence, or with why it is not decisive and what would help."""


class Estimate(NamedTuple):
    mean: float
    lower: float
    upper: float
    trusted: bool

    @property
    def sign(self) -> int:
        """0 unless the interval can be trusted and excludes 0."""
        return int(self.lower > 0) - int(self.upper < 0) if self.trusted else 0


class ContrastFinding(NamedTuple):
    learner: str
    contrast: Contrast
    map: Estimate | None
    posterior: Estimate | None

    @property
    def estimate(self) -> Estimate:
        """The one that carries the verdict."""
        return next(each for each in (self.posterior, self.map) if each)


@dataclass(frozen=True)
class Verdict:
    headline: str
    sentences: list[str]
    winner: str | None
    asymmetry: int
    """1 or -1 where an asymmetry of that sign is claimed, else 0."""
    map_ranking: Ranking | None
    posterior_ranking: Ranking | None
    contrasts: list[ContrastFinding]
    """The best-ranked learner's first."""

    def __str__(self) -> str:
        return " ".join([self.headline, *self.sentences])


def verdict_on(analysis: Analysis) -> Verdict:
    ranked = analysis.ranked_learners
    by_bic = _rank_by_bic(analysis) if analysis.map_fits and len(ranked) > 1 else None
    by_loo = _rank_by_loo(analysis) if analysis.posterior_fits and len(ranked) > 1 else None
    ranking = by_loo or by_bic
    winner = ranking.leader if ranking and ranking.decisive else None
    contrasts = [_finding(analysis, learner, each) for learner in ranked for each in learner.contrasts]

    if contrasts:
        sign, headline, sentences = _on_asymmetry(analysis, contrasts, winner)
    else:
        best = f"{winner} accounts best for the choices." if winner else "Cannot tell which learner is best."
        sign, headline = 0, best if ranking else f"Only {ranked[0].name} was fitted."
        sentences = ["No learner that was fitted has a pair of rates to contrast, so asymmetry was not tested."]
    if ranking:
        sentences.append(ranking.reason)
    if sign:
        sentences.append(
            "Repeating one's choices, or starting from other values than assumed, can also produce a fitted "
            "asymmetry. This analysis does not rule those out."
        )
    return Verdict(headline, sentences, winner, sign, by_bic, by_loo, contrasts)


def _too_few(analysis: Analysis) -> str | None:
    if (n_subjects := len(analysis.log.subjects)) < MIN_SUBJECTS_TO_RANK:
        return f"ranking learners takes at least {MIN_SUBJECTS_TO_RANK} subjects, and the log has {n_subjects}"
    return None


def _rank_by_bic(analysis: Analysis) -> Ranking:
    best = analysis.comparison.sort_values("mean_pp", ascending=False, kind="stable").iloc[0]
    evidence = f"mean posterior probability {best['mean_pp']:.2f}, protected exceedance probability {best['pxp']:.2f}"
    doubt = _too_few(analysis) or (None if best["pxp"] >= MIN_PXP else f"a winner needs {MIN_PXP}")
    if doubt:
        return Ranking(
            best["learner"],
            False,
            evidence,
            f"BIC names no winner: {best['learner']} leads ({evidence}), but {doubt}.",
        )
    return Ranking(
        best["learner"],
        True,
        evidence,
        f"By BIC, {best['learner']} is the most frequent learner ({evidence}).",
    )


def _close_to_best(comparison: pd.DataFrame) -> pd.DataFrame:
    others = comparison.iloc[1:]
    return others[~(-others["elpd_diff"] > MIN_LEAD_IN_DSE * others["dse"])]


def _rank_by_loo(analysis: Analysis) -> Ranking:
    comparison = analysis.comparison
    close = _close_to_best(comparison)
    leader, rival = comparison["learner"].iloc[0], close.iloc[0] if len(close) else comparison.iloc[1]
    lead = f"ahead of {rival['learner']} by {abs(rival['elpd_diff']):.1f} elpd"
    if len(analysis.log.subjects) > 1:
        lead += f" (standard error {rival['dse']:.1f})"
    if failed := [name for name, fit in analysis.posterior_fits.items() if fit.failures]:
        doubt = f"the diagnostics of {', '.join(failed)} failed. The report says what to do about each"
    elif too_few := _too_few(analysis):
        doubt = f"{leader} is {lead}, but {too_few}"
    elif len(close):
        doubt = f"{leader} is {lead}, within {MIN_LEAD_IN_DSE} standard errors. More subjects would help"
    else:
        return Ranking(leader, True, lead, f"The {leader} learner predicts new subjects best, {lead}.")
    return Ranking(leader, False, lead, f"Cross-validation names no winner: {doubt}.")


def _finding(analysis: Analysis, learner: LearnerRecord, contrast: Contrast) -> ContrastFinding:
    def estimate(summary: pd.DataFrame, trusted: bool) -> Estimate:
        row = summary.set_index(["learner", "quantity"]).loc[learner.name, contrast.name]
        return Estimate(row["mean"], row["lower"], row["upper"], trusted and bool(np.isfinite(row["lower"])))

    fit = analysis.posterior_fits.get(learner.name)
    speaks_for_many = len(analysis.log.subjects) > 1
    return ContrastFinding(
        learner.name,
        contrast,
        estimate(analysis.map_summary, True) if analysis.map_fits else None,
        estimate(analysis.summary, speaks_for_many and not fit.convergence.failures) if fit else None,
    )


def _on_asymmetry(
    analysis: Analysis, findings: list[ContrastFinding], winner: str | None
) -> tuple[int, str, list[str]]:
    main, n_subjects = findings[0], len(analysis.log.subjects)
    estimate, contrast = main.estimate, main.contrast
    difference = f"{contrast.first} minus {contrast.second}"
    cannot_tell = "Cannot tell whether learning is asymmetric."
    if n_subjects == 1:
        return 0, "One subject cannot speak for a population.", [_on_one_subject(analysis, main, difference)]
    interval = f" (95% interval {estimate.lower:.3f} to {estimate.upper:.3f})" if np.isfinite(estimate.lower) else ""
    source = "in the population" if main.posterior else "over per-subject MAP fits"
    found = (
        f"Under the {main.learner} learner, {difference} averages {estimate.mean:.3f} {source}{interval}, "
        f"from {counted(n_subjects, 'subject')}."
    )
    if not estimate.trusted:
        why = "The chains did not converge" if main.posterior else "Every subject has the same estimate"
        return 0, cannot_tell, [found, f"{why}, so this figure cannot be relied on."]
    if not estimate.sign:
        why = "The interval includes 0. More subjects, or more trials for each, would narrow it."
        if winner == main.learner:
            why += " That this learner still does best suggests that subjects differ in both directions."
        return 0, cannot_tell, [found, why]
    if winner and winner not in {each.learner for each in findings}:
        return (
            0,
            cannot_tell,
            [found, f"But {winner}, which has no asymmetry, accounts better for the choices."],
        )
    contenders = set(_close_to_best(analysis.comparison)["learner"]) if main.posterior else set()
    for other in findings[1:]:
        if (
            other.learner in contenders
            and other.contrast.name == contrast.name
            and other.estimate.sign != estimate.sign
        ):
            return (
                0,
                cannot_tell,
                [found, f"But {other.learner} predicts about as well, and does not show this."],
            )
    news = contrast.positive if estimate.sign > 0 else contrast.negative
    return estimate.sign, f"On average, subjects learn more from {news}.", [found]


def _on_one_subject(analysis: Analysis, main: ContrastFinding, difference: str) -> str:
    about = f"For this subject, under the {main.learner} learner, {difference} is"
    if not (fit := analysis.posterior_fits.get(main.learner)):
        return f"{about} {main.estimate.mean:.3f} at the MAP."
    draws = fit.tree.posterior[f"{main.contrast.name}_subject"].to_numpy()
    lower, upper = np.quantile(draws, INTERVAL)
    caveat = ", but the chains did not converge" if fit.convergence.failures else ""
    return f"{about} {draws.mean():.3f} (95% interval {lower:.3f} to {upper:.3f}){caveat}."

"""What may be concluded from an analysis, by fixed rules, and the conclusion in words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief.errors import counted
from hbelief.inference.analysis import Analysis, standard_error_of_sum
from hbelief.inference.posterior import INTERVAL
from hbelief.inference.records import LearnerRecord
from hbelief.learners.contrast import Contrast
from hbelief.learners.table import CHOSEN_ASYMMETRY

MIN_LEAD_IN_DSE = 2
MIN_PXP = 0.95
MIN_SUBJECTS = 5
"""With fewer, the spread between subjects is too uncertain to rank learners or speak of a population."""

_ABOUT_UNCHOSEN = ("asymmetric", "confirmatory")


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
    """The sign of the contrast that the headline claims, or 0 if it claims none."""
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
        only_built_in = all(each.built_in for each in ranked)
        sentences.append(
            "Repeating one's choices, or starting from other values than assumed, can also produce a fitted "
            "asymmetry. "
            + ("This analysis does not rule those out." if only_built_in else "No built-in learner has either.")
        )
    return Verdict(headline, sentences, winner, sign, by_bic, by_loo, contrasts)


def _too_few(analysis: Analysis) -> str | None:
    if (n_subjects := len(analysis.log.subjects)) < MIN_SUBJECTS:
        return f"ranking learners takes at least {MIN_SUBJECTS} subjects, and the log has {n_subjects}"
    return None


def _rank_by_bic(analysis: Analysis) -> Ranking:
    comparison = analysis.comparison
    best = comparison.loc[comparison["pxp" if comparison["pxp"].max() >= MIN_PXP else "mean_pp"].idxmax()]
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
    """Of the population or, in a log of one subject, of that subject."""

    def estimate(summary: pd.DataFrame, trusted: bool) -> Estimate:
        row = summary.set_index(["learner", "quantity"]).loc[learner.name, contrast.name]
        return Estimate(row["mean"], row["lower"], row["upper"], trusted and bool(np.isfinite(row["lower"])))

    by_map, by_posterior = estimate(analysis.map_summary, True) if analysis.map_fits else None, None
    if fit := analysis.posterior_fits.get(learner.name):
        by_posterior = estimate(analysis.summary, not fit.convergence.failures)
        if len(analysis.log.subjects) == 1:
            own = fit.tree.posterior[f"{contrast.name}_subject"].to_numpy()
            lower, upper = np.quantile(own, INTERVAL)
            by_posterior = Estimate(own.mean(), lower, upper, by_posterior.trusted)
    return ContrastFinding(learner.name, contrast, by_map, by_posterior)


def _described(finding: ContrastFinding, verb: str) -> str:
    estimate, contrast = finding.estimate, finding.contrast
    interval = f" (95% interval {estimate.lower:.3f} to {estimate.upper:.3f})" if np.isfinite(estimate.lower) else ""
    return f"{contrast.first} minus {contrast.second} {verb} {estimate.mean:.3f}{interval}"


def _on_asymmetry(
    analysis: Analysis, findings: list[ContrastFinding], winner: str | None
) -> tuple[int, str, list[str]]:
    own = [each for each in findings if each.learner == findings[0].learner]
    main, n_subjects = next((each for each in own if each.estimate.sign), own[0]), len(analysis.log.subjects)
    figures = ", and ".join(_described(each, "averages" if n_subjects > 1 else "is") for each in own)
    if n_subjects == 1:
        caveat = " The chains did not converge." if main.posterior and not main.posterior.trusted else ""
        found = f"For this subject, under the {main.learner} learner, {figures}.{caveat}"
        return 0, "One subject cannot speak for a population.", [found]
    source = "in a hierarchical fit of" if main.posterior else "over MAP fits of"
    found = f"Under the {main.learner} learner, {figures}, {source} {counted(n_subjects, 'subject')}."
    rivals = _rivals_of(main.learner, analysis, winner)
    if doubt := _doubt(analysis, main, rivals, findings, winner):
        return 0, "Cannot tell whether learning is asymmetric.", [found, doubt]

    # Some learners' wording speaks of unchosen options too, which needs evidence about those.
    if (analysis.log.lanes.shown & ~analysis.log.lanes.chosen).any():
        unsettled = main.learner in _ABOUT_UNCHOSEN and not rivals.isdisjoint({*_ABOUT_UNCHOSEN, "factual"})
    else:
        unsettled = main.learner == "confirmatory"
    wording, sign = CHOSEN_ASYMMETRY if unsettled else main.contrast, main.estimate.sign
    return sign, f"On average, subjects learn more from {wording.positive if sign > 0 else wording.negative}.", [found]


def _rivals_of(learner: str, analysis: Analysis, winner: str | None) -> set[str]:
    """The learners that rank above this one, or not clearly below it."""
    ranked = list(analysis.comparison["learner"])
    above, below = ranked[: ranked.index(learner)], ranked[ranked.index(learner) + 1 :]
    if fits := analysis.posterior_fits:
        leads = {name: fits[learner].loo["elpd"] - fits[name].loo["elpd"] for name in below}
        close = [name for name, lead in leads.items() if lead.sum() <= MIN_LEAD_IN_DSE * standard_error_of_sum(lead)]
    else:
        shares = analysis.comparison.set_index("learner")["mean_pp"]
        close = [name for name in below if winner != learner and shares[name] > shares[learner] / 2]
    # Against rw, which is the same learner with no asymmetry, the interval is itself the test.
    return {*above, *(name for name in close if name != "rw")}


def _doubt(
    analysis: Analysis, main: ContrastFinding, rivals: set[str], findings: list[ContrastFinding], winner: str | None
) -> str | None:
    """Why the main finding may not be claimed."""
    if not main.estimate.trusted:
        why = "The chains did not converge" if main.posterior else "Every subject has the same estimate"
        return f"{why}, so this cannot be relied on."
    if not main.estimate.sign:
        why = "That is compatible with 0. More subjects, or more trials for each, would narrow it."
        if winner == main.learner and "rw" in set(analysis.comparison["learner"]):
            why += " That this learner still does best may mean that subjects differ in both directions."
        return why
    if len(analysis.log.subjects) < MIN_SUBJECTS:
        return f"But a claim about a population takes at least {MIN_SUBJECTS} subjects."
    if symmetric := sorted(rivals - {each.learner for each in findings}):
        return f"But {symmetric[0]}, which has no asymmetry, accounts for the choices about as well or better."
    for other in findings:
        same_question = other.learner in rivals and other.contrast.name == main.contrast.name
        if same_question and other.estimate.sign != main.estimate.sign:
            return f"But {other.learner} accounts for the choices about as well, and does not show this."
    return None

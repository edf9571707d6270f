"""Which learner is best, and whether that may be said."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from hbelief.inference.comparison import standard_error_of_sum
from hbelief.verdict.findings import Estimate

if TYPE_CHECKING:
    from hbelief.results.result import Result

MIN_LEAD_IN_DSE = 2
MIN_LEAD = 4
"""In elpd. Closer learners predict alike, and the standard error of their gap is unreliable (Sivula et al. 2025)."""
CLEAR_LEAD = f"at least {MIN_LEAD} elpd and more than {MIN_LEAD_IN_DSE} standard errors"
MIN_PXP = 0.95
MIN_SUBJECTS = 5
"""With fewer, the spread between subjects is too uncertain to rank learners or speak of a population."""


class Ranking(NamedTuple):
    leader: str
    decisive: bool
    evidence: str
    reason: str
    """A sentence with the evidence, or with why it is not decisive and what would help."""


class Lead(Estimate):
    """How far one learner is ahead of another in elpd, give or take `MIN_LEAD_IN_DSE` standard errors."""

    @property
    def sign(self) -> int:
        """0 unless the lead is clear."""
        return super().sign if abs(self.mean) >= MIN_LEAD else 0


def _too_few(result: Result) -> str | None:
    if (n_subjects := len(result.log.subjects)) < MIN_SUBJECTS:
        return f"ranking learners takes at least {MIN_SUBJECTS} subjects, and the log has {n_subjects}"
    return None


def leader_by_bic(comparison: pd.DataFrame) -> pd.Series:
    """The row of the most frequent learner if there clearly is one, and else of the most probable on average."""
    return comparison.loc[comparison["pxp" if comparison["pxp"].max() >= MIN_PXP else "mean_pp"].idxmax()]


def lead_of(ahead: pd.Series, trusted: bool = True) -> Lead:
    """From each subject's difference in elpd."""
    total, margin = ahead.sum(), MIN_LEAD_IN_DSE * standard_error_of_sum(ahead)
    return Lead(total, total - margin, total + margin, trusted)


def is_clear(ahead: pd.Series) -> bool:
    """Whether one learner is clearly ahead of another, from each subject's difference in elpd."""
    return lead_of(ahead).sign > 0


def _lead(result: Result, learner: str, other: str) -> pd.Series:
    return result.posterior_fits[learner].loo["elpd"] - result.posterior_fits[other].loo["elpd"]


def rank_by_bic(result: Result) -> Ranking:
    best = leader_by_bic(result.comparison)
    evidence = f"mean posterior probability {best['mean_pp']:.2f}, protected exceedance probability {best['pxp']:.2f}"
    leader = best["learner"]
    doubt = _too_few(result) or (None if best["pxp"] >= MIN_PXP else f"a winner needs {MIN_PXP}")
    if doubt:
        return Ranking(leader, False, evidence, f"BIC names no winner: {leader} leads ({evidence}), but {doubt}.")
    return Ranking(leader, True, evidence, f"By BIC, {leader} is the most frequent learner ({evidence}).")


def rank_by_loo(result: Result) -> Ranking:
    leader, others = result.comparison["learner"].iloc[0], result.comparison.iloc[1:]
    close = others[[not is_clear(_lead(result, leader, name)) for name in others["learner"]]]
    rival = (close if len(close) else others).iloc[0]
    lead = f"ahead of {rival['learner']} by {abs(rival['elpd_diff']):.1f} elpd"
    if len(result.log.subjects) > 1:
        lead += f" (standard error {rival['dse']:.1f})"
    if failed := [name for name, fit in result.posterior_fits.items() if fit.failures]:
        doubt = f"the diagnostics of {', '.join(failed)} failed"
    elif too_few := _too_few(result):
        doubt = f"{leader} is {lead}, but {too_few}"
    elif len(close):
        doubt = f"{leader} is {lead}, but a winner needs {CLEAR_LEAD}. More subjects would help"
    else:
        return Ranking(leader, True, lead, f"The {leader} learner predicts new subjects best, {lead}.")
    return Ranking(leader, False, lead, f"Cross-validation names no winner: {doubt}.")


def close_or_above(learner: str, result: Result, winner: str | None) -> tuple[list[str], list[str]]:
    """The learners that rank below this one but not clearly, and those that rank above it."""
    ranked = list(result.comparison["learner"])
    above, below = ranked[: ranked.index(learner)], ranked[ranked.index(learner) + 1 :]
    if result.posterior_fits:
        close = [name for name in below if not is_clear(_lead(result, learner, name))]
    else:
        shares = result.comparison.set_index("learner")["mean_pp"]
        close = [name for name in below if winner != learner and shares[name] > shares[learner] / 2]
    return close, above

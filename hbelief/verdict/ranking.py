"""Which learner is best, and whether that may be said: of a fit, of fits side by side, and of simulated logs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief.inference.comparison import compare_by_elpd, standard_error_of_sum
from hbelief.verdict.findings import MIN_SUBJECTS, Estimate

if TYPE_CHECKING:
    from hbelief.results.result import Result

MIN_LEAD_IN_DSE = 2
MIN_LEAD = 4
"""In elpd. Closer learners predict alike, and the standard error of their gap is unreliable (Sivula et al. 2025)."""
CLEAR_LEAD = f"at least {MIN_LEAD} elpd and more than {MIN_LEAD_IN_DSE} standard errors"
MIN_PXP = 0.95


class Ranking(NamedTuple):
    """Which learner leads a comparison, and whether it may be called the winner.

    Attributes
    ----------
    leader : str
        The learner's name.
    decisive : bool
        Whether its lead is clear.
    evidence : str
        The size of the lead, in words.
    reason : str
        A sentence with the evidence, or with why it is not decisive and what would help.

    Examples
    --------
    >>> ranking = hb.load("hbelief-demo").verdict.posterior_ranking
    >>> ranking.leader, ranking.decisive
    ('asymmetric', True)
    """

    leader: str
    decisive: bool
    evidence: str
    reason: str


class Lead(Estimate):
    """How far one learner is ahead of another in elpd, give or take `MIN_LEAD_IN_DSE` standard errors."""

    @property
    def sign(self) -> int:
        """0 unless the lead is clear."""
        return super().sign if abs(self.mean) >= MIN_LEAD else 0


def _too_few(n_subjects: int) -> str | None:
    if n_subjects < MIN_SUBJECTS:
        return f"ranking learners takes at least {MIN_SUBJECTS} subjects, and the log has {n_subjects}"
    return None


def lead_of(ahead: pd.Series, trusted: bool = True) -> Lead:
    """From each subject's difference in elpd."""
    total, margin = ahead.sum(), MIN_LEAD_IN_DSE * standard_error_of_sum(ahead)
    return Lead(total, total - margin, total + margin, trusted)


def _not_clearly_behind(learner: str, others: Iterable[str], elpd: pd.DataFrame) -> list[str]:
    return [name for name in others if lead_of(elpd[learner] - elpd[name]).sign <= 0]


def rank_by_bic(comparison: pd.DataFrame, n_subjects: int) -> Ranking:
    """From a row for each learner. The leader is the most frequent if one clearly is, or else the most probable."""
    leader = comparison["pxp" if comparison["pxp"].max() >= MIN_PXP else "mean_pp"].idxmax()
    mean_pp, pxp = comparison.loc[leader, ["mean_pp", "pxp"]]
    evidence = f"mean posterior probability {mean_pp:.2f}, protected exceedance probability {pxp:.2f}"
    doubt = _too_few(n_subjects) or (None if pxp >= MIN_PXP else f"a winner needs {MIN_PXP}")
    if doubt:
        return Ranking(leader, False, evidence, f"BIC names no winner: {leader} leads ({evidence}), but {doubt}.")
    return Ranking(leader, True, evidence, f"By BIC, {leader} is the most frequent learner ({evidence}).")


def _by(ahead: pd.Series) -> str:
    error = f" (standard error {standard_error_of_sum(ahead):.1f})" if len(ahead) > 1 else ""
    return f"by {abs(ahead.sum()):.1f} elpd{error}"


def on_equal_rates(result: Result, ranking: Ranking) -> str:
    """LOO's reason. A question about an asymmetry turns on the best learner with one against the best without."""
    ranked, elpd = result.ranked_learners, result.loo_by_subject()
    leader, *others = ranked
    rival = next((other for other in others if bool(other.contrasts) != bool(leader.contrasts)), None)
    if rival is None or _too_few(len(elpd)):
        return ranking.reason
    ahead = elpd[leader.name] - elpd[rival.name]
    own, other = ("with", "without") if leader.contrasts else ("without", "with")
    first, second = f"the best learner {own} an asymmetry, {leader.name},", f"the best {other} one, {rival.name},"
    if failed := [learner.name for learner in (leader, rival) if result.posterior_fits[learner.name].failures]:
        reading = f"That cannot be relied on, as the diagnostics of {in_prose(failed)} failed."
    elif lead_of(ahead).sign:
        reading = "That is a clear lead."
    else:
        reading = f"That is a tie, as a clear lead is {CLEAR_LEAD}."
    return f"In predicting new subjects, {first} is ahead of {second} {_by(ahead)}. {reading}"


def rank_by_loo(elpd: pd.DataFrame, failed: Sequence[str]) -> Ranking:
    """From a row for each subject and a column for each learner, and the learners whose diagnostics failed."""
    comparison = compare_by_elpd(elpd)
    leader, *others = comparison.index
    close = _not_clearly_behind(leader, others, elpd)
    rival = (close or others)[0]
    lead = f"ahead of {rival} {_by(elpd[leader] - elpd[rival])}"
    if failed:
        doubt = f"the diagnostics of {', '.join(failed)} failed"
    elif too_few := _too_few(len(elpd)):
        doubt = f"{leader} is {lead}, but {too_few}"
    elif close:
        doubt = f"{leader} is {lead}, but a winner needs {CLEAR_LEAD}"
        if clear := [name for name in others if name not in close]:
            doubt += f". It does lead {clear[0]} clearly, {_by(elpd[leader] - elpd[clear[0]])}"
        else:
            doubt += ". More subjects would help"
    else:
        return Ranking(leader, True, lead, f"The {leader} learner predicts new subjects best, {lead}.")
    return Ranking(leader, False, lead, f"Cross-validation names no winner: {doubt}.")


def close_or_above(learner: str, result: Result, winner: str | None) -> tuple[list[str], list[str]]:
    """The learners that rank below this one but not clearly, and those that rank above it."""
    ranked = list(result.comparison["learner"])
    above, below = ranked[: ranked.index(learner)], ranked[ranked.index(learner) + 1 :]
    if result.posterior_fits:
        close = _not_clearly_behind(learner, below, result.loo_by_subject())
    else:
        shares = result.comparison.set_index("learner")["mean_pp"]
        close = [name for name in below if winner != learner and shares[name] > shares[learner] / 2]
    return close, above

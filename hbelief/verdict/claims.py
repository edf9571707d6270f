"""Whether an asymmetry or an effect may be claimed: its interval must exclude 0 under every control."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hbelief._util.errors import in_prose
from hbelief.inference.population import subject_quantity
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.verdict.controls import controlled_by, left_open_by
from hbelief.verdict.findings import MIN_SUBJECTS, TOO_FEW, Estimate, Finding, finding_of
from hbelief.verdict.ranking import close_or_above

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


class Claim(NamedTuple):
    finding: Finding
    """Under the focal learner."""
    family: Sequence[Finding]
    """Under the same learner with each set of add-ons that was fitted, the plainest first."""
    doubt: str | None
    """Why the learners that were fitted do not show it."""
    not_ruled_out: Sequence[str] = ()
    """What could pass for it, and the learner does not control for."""

    @property
    def estimated_sign(self) -> int:
        """The sign that the fitted learners show, whatever controls they lack, or 0."""
        return 0 if self.doubt else self.finding.estimate.sign

    @property
    def sign(self) -> int:
        """The sign that is claimed of the subjects, or 0."""
        return 0 if self.not_ruled_out else self.estimated_sign

    @property
    def vanished(self) -> bool:
        """Whether it shows without the controls, but not under all of them."""
        plain, *controlled = (finding.estimate for finding in self.family)
        return bool(plain.sign) and any(found.trusted and found.sign != plain.sign for found in controlled)


def agreed_sign(estimates: Iterable[Estimate]) -> int:
    """The sign that all have, or 0. This reads no further than the first that has none."""
    signs = set()
    for estimate in estimates:
        signs.add(estimate.sign)
        if 0 in signs or len(signs) > 1:
            return 0
    return signs.pop()


def focal_among(learners: Sequence[LearnerRecord]) -> LearnerRecord:
    """The one that claims rest on: the first of those that control for the most rival explanations."""
    return max(learners, key=lambda learner: len(controlled_by(learner)))


def contenders(result: Result, learner: LearnerRecord, winner: str | None) -> dict[str, bool]:
    """The learners that rank above the best of its family (True), or not clearly below it (False), by name.

    Controls that were not needed cost a learner its rank, so the best of its family stands for it.
    """
    best = next(record for record in result.ranked_learners if record.base == learner.base)
    close, above = close_or_above(best.name, result, winner)
    return dict.fromkeys(above, True) | dict.fromkeys(close, False)


def _has(result: Result, learner: str, quantity: str) -> bool:
    table = result.summary if result.posterior_fits else result.map_summary
    return bool(((table["learner"] == learner) & (table["quantity"] == quantity)).any())


def claim_of(result: Result, focal: LearnerRecord, quantity: str, winner: str | None) -> Claim:
    plainest_first = sorted(result.learners, key=lambda learner: len(learner.add_ons))
    related = [learner.name for learner in plainest_first if learner.base == focal.base]
    family = [finding_of(result, name, quantity) for name in related if _has(result, name, quantity)]
    main = finding_of(result, focal.name, quantity)
    doubt = _own_doubt(result, focal, main, family) or _rivals_doubt(result, focal, main, winner)
    of_rates = subject_quantity(quantity) in (*focal.rates, *(contrast.name for contrast in focal.contrasts))
    return Claim(main, family, doubt, left_open_by(focal) if of_rates else ())


def _own_doubt(result: Result, focal: LearnerRecord, main: Finding, family: Sequence[Finding]) -> str | None:
    if not main.estimate.trusted:
        why = (
            "The chains did not converge"
            if main.posterior
            else "The estimates are too few or too alike for an interval"
        )
        return f"{why}, so this cannot be relied on."
    if not main.estimate.sign:
        return "That is compatible with 0. More subjects, or more trials for each, would narrow it."
    if len(result.log.subjects) < MIN_SUBJECTS:
        return f"But {TOO_FEW}."
    unused = result.unused(focal, "posterior" if main.posterior else "map")[subject_quantity(main.quantity)]
    if (~unused).sum() < MIN_SUBJECTS:
        return f"But {TOO_FEW} whose trials bear on it."
    if result.design.has_groupings and not main.posterior:
        return "But MAP tests take subjects to be independent, and these come in groups. Fit the posterior too."
    if agreed_sign(finding.estimate for finding in family):
        return None
    if failed := [finding.learner for finding in family if not finding.estimate.trusted]:
        return f"But the estimate under {in_prose(failed)} cannot be relied on."
    dissenting = [finding.learner for finding in family if finding.estimate.sign != main.estimate.sign]
    return f"But it does not show under {in_prose(dissenting, 'or')}, so it depends on the controls chosen."


def _rivals_doubt(result: Result, focal: LearnerRecord, main: Finding, winner: str | None) -> str | None:
    ranked, controls = result.ranked_learners, len(controlled_by(focal))
    close, above = close_or_above(focal.name, result, winner)
    for rival in (other for other in ranked if other.name in close + above and _has(result, other.name, main.quantity)):
        # A learner that controls for less has no say against one that controls for more.
        equal = len(controlled_by(rival)) == controls
        if equal and finding_of(result, rival.name, main.quantity).estimate.sign != main.estimate.sign:
            return f"But {rival.name} accounts for the choices about as well, and does not show this."
    if main.quantity not in focal.quantities:
        return None
    is_above = contenders(result, focal, winner)
    for rival in (other for other in ranked if other.name in is_above and not other.contrasts):
        # Against the same learner with equal rates, the interval is itself the test.
        nested = rival.base == SYMMETRIC and set(rival.add_ons) <= set(focal.add_ons)
        if not nested or (is_above[rival.name] and not controls):
            return f"But {rival.name}, which has no asymmetry, accounts for the choices about as well or better."
    return None

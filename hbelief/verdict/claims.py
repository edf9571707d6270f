"""Whether an asymmetry or an effect may be claimed: its interval must exclude 0 under every control."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hbelief._util.errors import in_prose
from hbelief.inference.population import subject_quantity
from hbelief.verdict.controls import SYMMETRIC, controlled_by, left_open_by
from hbelief.verdict.findings import Estimate, Finding, finding_of
from hbelief.verdict.ranking import MIN_SUBJECTS, close_or_above

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


class Claim(NamedTuple):
    finding: Finding
    """Under the learner that carries the verdict."""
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
        plain, *controlled = (each.estimate for each in self.family)
        return bool(plain.sign) and any(each.trusted and each.sign != plain.sign for each in controlled)


def agreed_sign(estimates: Iterable[Estimate]) -> int:
    """The sign that all have, or 0. This reads no further than the first that has none."""
    signs = set()
    for each in estimates:
        signs.add(each.sign)
        if 0 in signs or len(signs) > 1:
            return 0
    return signs.pop()


def carrier_among(learners: Sequence[LearnerRecord]) -> LearnerRecord:
    """The first of those that control for the most rival explanations."""
    return max(learners, key=lambda each: len(controlled_by(each.add_ons)))


def best_of_family(result: Result, learner: LearnerRecord) -> LearnerRecord:
    return next(each for each in result.ranked_learners if each.base == learner.base)


def _has(result: Result, learner: str, quantity: str) -> bool:
    table = result.summary if result.posterior_fits else result.map_summary
    return bool(((table["learner"] == learner) & (table["quantity"] == quantity)).any())


def claim_of(result: Result, carrier: LearnerRecord, quantity: str, winner: str | None) -> Claim:
    related = sorted((each for each in result.learners if each.base == carrier.base), key=lambda e: len(e.add_ons))
    family = [finding_of(result, each.name, quantity) for each in related if _has(result, each.name, quantity)]
    main = finding_of(result, carrier.name, quantity)
    doubt = _own_doubt(result, carrier, main, family) or _rivals_doubt(result, carrier, main, winner)
    of_rates = subject_quantity(quantity) in (*carrier.rates, *(contrast.name for contrast in carrier.contrasts))
    return Claim(main, family, doubt, left_open_by(carrier.add_ons) if of_rates else ())


def _own_doubt(result: Result, carrier: LearnerRecord, main: Finding, family: Sequence[Finding]) -> str | None:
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
        return f"But a claim about a population takes at least {MIN_SUBJECTS} subjects."
    unused = result.unused(carrier, "posterior" if main.posterior else "map")[subject_quantity(main.quantity)]
    if (~unused).sum() < MIN_SUBJECTS:
        return f"But a claim about a population takes at least {MIN_SUBJECTS} subjects whose trials bear on it."
    if result.design.has_groupings and not main.posterior:
        return "But MAP tests take subjects to be independent, and these come in groups. Fit the posterior too."
    if agreed_sign(each.estimate for each in family):
        return None
    if failed := [each.learner for each in family if not each.estimate.trusted]:
        return f"But the estimate under {in_prose(failed)} cannot be relied on."
    dissenting = [each.learner for each in family if each.estimate.sign != main.estimate.sign]
    return f"But it does not show under {in_prose(dissenting, 'or')}, so it depends on the controls chosen."


def _rivals_doubt(result: Result, carrier: LearnerRecord, main: Finding, winner: str | None) -> str | None:
    ranked, controls = result.ranked_learners, len(controlled_by(carrier.add_ons))
    close, above = close_or_above(carrier.name, result, winner)
    for rival in (each for each in ranked if each.name in close + above and _has(result, each.name, main.quantity)):
        # A learner that controls for less has no say against one that controls for more.
        equal = len(controlled_by(rival.add_ons)) == controls
        if equal and finding_of(result, rival.name, main.quantity).estimate.sign != main.estimate.sign:
            return f"But {rival.name} accounts for the choices about as well, and does not show this."
    if main.quantity not in carrier.quantities:
        return None
    # Controls that were not needed cost the carrier its rank, so the best of its family stands for it.
    close, above = close_or_above(best_of_family(result, carrier).name, result, winner)
    for rival in (each for each in ranked if each.name in close + above and not each.contrasts):
        # Against the same learner with equal rates, the interval is itself the test.
        nested = rival.base == SYMMETRIC and set(rival.add_ons) <= set(carrier.add_ons)
        if not nested or (rival.name in above and not controls):
            return f"But {rival.name}, which has no asymmetry, accounts for the choices about as well or better."
    return None

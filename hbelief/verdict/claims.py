"""Whether an asymmetry or an effect may be claimed. One that concerns rates must hold over all the accounts tried."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from hbelief._util.errors import in_prose
from hbelief._util.numerals import percent
from hbelief.inference.population import subject_quantity
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.lookup import BUILT_IN
from hbelief.verdict.averaging import NEGLIGIBLE, Average, Search, claimable_sign
from hbelief.verdict.findings import MIN_SUBJECTS, TOO_FEW, Estimate, Finding, finding_of
from hbelief.verdict.ranking import close_or_above

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord, Settings
    from hbelief.results.result import Result

BAD_MISS = 0.1
"""In probability, on any cell of the predictive checks."""


class Claim(NamedTuple):
    """What the fits show of one contrast or effect, as `Verdict.claims` holds it.

    Attributes
    ----------
    average : Average or None
        Over the accounts of the search, if there was one.
    doubt : str or None
        Why the fits do not show it.

    Examples
    --------
    >>> hb.load("hbelief-demo").verdict.claims["asymmetry"].doubt is None
    True
    """

    finding: Finding
    """Under the leading learner."""
    family: Sequence[Finding]
    """Under the same learner with each set of add-ons that was fitted, the plainest first."""
    average: Average | None
    doubt: str | None
    needs_search: bool = False
    """It concerns rates, so that rivals can pass for it, and none were searched for."""

    @property
    def estimate(self) -> Estimate:
        """The estimate to quote.

        Returns
        -------
        Estimate
            Over all accounts or, where there was no search, under the leading learner.

        Examples
        --------
        >>> round(hb.load("hbelief-demo").verdict.claims["asymmetry"].estimate.mean, 2)
        0.21
        """
        own = self.finding.estimate
        # Where MAP has no interval, the search still has one.
        return (
            self.average.estimate._replace(trusted=own.trusted or not self.finding.posterior) if self.average else own
        )

    @property
    def plain(self) -> Estimate:
        """Under the plainest learner of the family."""
        return self.family[0].estimate

    @property
    def estimated_sign(self) -> int:
        """The sign that the fits show, whether or not rivals were searched for.

        Returns
        -------
        int
            1, -1, or 0 if they show none.

        Examples
        --------
        With no search, a learner can show an asymmetry, but none is claimed.

        >>> claim = hb.fit("hbelief-demo/choices.csv", "asymmetric", method="map").verdict.claims["asymmetry"]
        >>> claim.estimated_sign, claim.sign
        (1, 0)
        """
        return 0 if self.doubt else self.estimate.sign

    @property
    def sign(self) -> int:
        """The sign that is claimed of the subjects. A claim about rates needs a search for rivals.

        Returns
        -------
        int
            1, -1, or 0 if nothing is claimed.

        Examples
        --------
        >>> hb.load("hbelief-demo").verdict.claims["asymmetry"].sign
        1
        """
        return 0 if self.needs_search else self.estimated_sign

    @property
    def vanished(self) -> bool:
        """Whether the plain learner shows it, and the estimate to quote does not."""
        return bool(self.plain.sign) and self.estimate.trusted and not self.estimate.sign

    @property
    def reversed(self) -> bool:
        """Whether the plain learner shows the opposite sign."""
        return self.plain.sign * self.estimate.sign < 0


def with_posteriors(search: Search, result: Result) -> Search:
    """Where an account was also sampled, and a quantity converged, those draws replace the approximate ones."""
    sampled = {
        (name, quantity): fit.draws_of(quantity).ravel()
        for name, quantity in zip(search.draws["learner"], search.draws["quantity"], strict=True)
        if (fit := result.posterior_fits.get(name)) and has(result, name, quantity) and fit.is_reliable(quantity)
    }
    return replace(search, sampled=sampled)


def leading_among(result: Result, learners: Sequence[LearnerRecord]) -> LearnerRecord:
    """The most probable account among them, or without a search the first."""
    tried = [] if result.search is None else list(result.search.accounts["learner"])
    return min(learners, key=lambda learner: tried.index(learner.name) if learner.name in tried else len(tried))


def has(result: Result, learner: str, quantity: str) -> bool:
    table = result.summary if result.posterior_fits else result.map_summary
    return bool(((table["learner"] == learner) & (table["quantity"] == quantity)).any())


def concerns_rates(learner: LearnerRecord, quantity: str) -> bool:
    return subject_quantity(quantity) in (*learner.rates, *(contrast.name for contrast in learner.contrasts))


def claim_of(result: Result, search: Search | None, focal: LearnerRecord, quantity: str, winner: str | None) -> Claim:
    plainest_first = sorted(result.learners, key=lambda learner: len(learner.add_ons))
    related = [learner.name for learner in plainest_first if learner.base == focal.base]
    family = [finding_of(result, name, quantity) for name in related if has(result, name, quantity)]
    average = search.average(quantity) if search and len(search.having(quantity)) else None
    of_rates = concerns_rates(focal, quantity)
    claim = Claim(finding_of(result, focal.name, quantity), family, average, None, of_rates and not average)
    doubt = _own_doubt(result, focal, claim)
    if average:
        return claim._replace(doubt=doubt or (of_rates and held_rivals(result.settings)) or _misfit(result, focal))
    return claim._replace(doubt=doubt or _family_doubt(claim) or _rivals_doubt(result, focal, claim.finding, winner))


def _own_doubt(result: Result, focal: LearnerRecord, claim: Claim) -> str | None:
    main, estimate, average = claim.finding, claim.estimate, claim.average
    if not estimate.trusted:
        if main.posterior:
            return f"The chains of {main.learner} did not converge on it, so this cannot be relied on."
        return "The estimates are too few or too alike for an interval, so this cannot be relied on."
    if average and average.if_present.sign and not estimate.sign:
        return (
            f"In the accounts that have it, it is {average.if_present}, but those without it keep "
            f"{percent(average.chance_of_none)} of the support."
        )
    if not estimate.sign:
        return "That is compatible with 0."
    if len(result.log.subjects) < MIN_SUBJECTS:
        return f"But {TOO_FEW}."
    unused = result.unused(focal, "posterior" if main.posterior else "map")[subject_quantity(main.quantity)]
    if (~unused).sum() < MIN_SUBJECTS:
        return f"But {TOO_FEW} whose trials bear on it."
    if result.design.has_groupings and not (main.posterior or average):
        return "But MAP tests take subjects to be independent, and these come in groups. Fit the posterior too."
    if not (main.posterior or average) and (shared := _shared_by_map(result, focal, main.quantity)):
        return (
            f"But MAP shares {in_prose(shared)} between the conditions, and a difference there can pass for this. "
            f"Name {'them' if shared[1:] else 'it'} in a formula too, or fit the posterior."
        )
    if average and not claimable_sign(main.quantity, estimate):
        return f"But a difference of {NEGLIGIBLE} or less is too small to tell from a slight misfit."
    return None


def _shared_by_map(result: Result, focal: LearnerRecord, quantity: str) -> list[str]:
    """The parameters that take an effect's term in the hierarchy, and that a subject's MAP fit does not split."""
    label = quantity.partition(":")[2]
    if not (label and result.design.shared and result.design.effects[label][0] in result.design.within_terms):
        return []
    effects = result.map_fits[focal.name].effects
    unknown = set(effects["quantity"][effects["mean"].isna()])
    return [name for name in focal.parameters if f"{name}:{label}" in unknown]


def held_rivals(settings: Settings) -> str | None:
    rivals = [(add_on.description, parameter) for add_on in ADD_ONS.values() for parameter in add_on.parameters]
    rivals += [("an equal rate", own) for own in BUILT_IN[SYMMETRIC].parameters if own.support == "unit"]
    varied = tuple(f"{name}_" for name in settings.vary)
    # With --vary, a phase's label follows the name.
    fixed = {
        *settings.fix,
        *(stem[:-1] for stem in varied for name in settings.fix if name.startswith(stem)),
    }
    held = dict.fromkeys(described for described, parameter in rivals if parameter.name in fixed)
    return f"But --fix keeps {in_prose(held)} from being estimated as a rival." if held else None


def _misfit(result: Result, focal: LearnerRecord) -> str | None:
    if (checks := result.behaviour.get("predictions")) is None:
        return None
    missed = checks[(checks["learner"] == focal.name) & checks["missed"]]
    if len(missed) and (gaps := (missed["observed"] - missed["predicted"]).abs()).max() >= BAD_MISS:
        worst = missed.loc[gaps.idxmax()]
        return (
            f"But even {focal.name} misses the predictive checks badly: it makes one kind of choice "
            f"{percent(worst['predicted'])} of the time, and the subjects {percent(worst['observed'])}. So no account "
            "that was tried describes them well enough for a claim."
        )
    return None


def _family_doubt(claim: Claim) -> str | None:
    if failed := [finding.learner for finding in claim.family if not finding.estimate.trusted]:
        return f"But the estimate under {in_prose(failed)} cannot be relied on."
    if dissenting := [finding.learner for finding in claim.family if finding.estimate.sign != claim.estimate.sign]:
        return f"But it does not show under {in_prose(dissenting, 'or')}, so it depends on the add-ons chosen."
    return None


def contenders(result: Result, learner: LearnerRecord, winner: str | None) -> dict[str, bool]:
    """The learners that rank above the best of its family (True), or not clearly below it (False), by name."""
    best = next(record for record in result.ranked_learners if record.base == learner.base)
    close, above = close_or_above(best.name, result, winner)
    return dict.fromkeys(above, True) | dict.fromkeys(close, False)


def _rivals_doubt(result: Result, focal: LearnerRecord, main: Finding, winner: str | None) -> str | None:
    is_above = contenders(result, focal, winner)
    for rival in (other for other in result.ranked_learners if other.name in is_above):
        if has(result, rival.name, main.quantity):
            if finding_of(result, rival.name, main.quantity).estimate.sign != main.estimate.sign:
                return f"But {rival.name} accounts for the choices about as well, and does not show this."
        elif main.quantity in focal.quantities and not rival.contrasts:
            # Against the same learner with equal rates, the interval is itself the test.
            nested = rival.base == SYMMETRIC and set(rival.add_ons) <= set(focal.add_ons)
            if not nested or is_above[rival.name]:
                return f"But {rival.name}, which has no asymmetry, accounts for the choices about as well or better."
    return None

"""What may be concluded from an analysis, by fixed rules, and the conclusion in words."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hbelief._util.errors import counted, in_prose
from hbelief.learners.contrast import Contrast
from hbelief.learners.library.rates import CHOSEN_ASYMMETRY
from hbelief.verdict.claims import Claim, best_of_family, carrier_among, claim_of
from hbelief.verdict.controls import EXPLANATIONS, SYMMETRIC, add_ons_for, controlled_by, left_open_by
from hbelief.verdict.diagnostics import failed_checks
from hbelief.verdict.findings import Finding, finding_of
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.ranking import Ranking, close_or_above, rank_by_bic, rank_by_loo

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_ABOUT_UNCHOSEN = ("asymmetric", "confirmatory")
_MOST_NAMED = 2


@dataclass(frozen=True)
class Verdict:
    conclusion: str
    reasons: list[str]
    """Paragraphs: one on the asymmetry, one for each effect, and any on caveats and the ranking."""
    failures: Mapping[str, Sequence[str]]
    """By learner, the checks that its fit failed, in words."""
    winner: str | None
    asymmetry: int
    """The sign of the contrast that the headline claims of the subjects, or 0. A claim needs all the controls."""
    map_ranking: Ranking | None
    posterior_ranking: Ranking | None
    contrasts: list[Finding]
    """Those of the learner that carries the verdict first, and then by rank."""
    claims: Mapping[str, Claim]
    """By quantity: that learner's contrasts, and the effects on whatever the formulas name."""

    @property
    def effects(self) -> dict[str, int]:
        """The sign that is claimed for each effect, or 0."""
        return {quantity: claim.sign for quantity, claim in self.claims.items() if ":" in quantity}

    @property
    def headline(self) -> str:
        return self.after_failures(self.conclusion, self.reasons)[0]

    @property
    def paragraphs(self) -> list[str]:
        return self.after_failures(self.conclusion, self.reasons)[1]

    def after_failures(self, headline: str, paragraphs: list[str]) -> tuple[str, list[str]]:
        """Any fit that failed its diagnostics comes first in both."""
        if not self.failures:
            return headline, paragraphs
        which = in_prose(self.failures) if len(self.failures) <= _MOST_NAMED else f"{len(self.failures)} fits"
        checks = " ".join(f"The fit of {name} has {in_prose(failed)}." for name, failed in self.failures.items())
        advice = "The report's diagnostics say what to do."
        return f"The diagnostics of {which} failed. {headline}", [f"{checks} {advice}", *paragraphs]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.paragraphs])


def verdict_on(result: Result) -> Verdict:
    ranked = result.ranked_learners
    by_bic = rank_by_bic(result) if result.map_fits and len(ranked) > 1 else None
    by_loo = rank_by_loo(result) if result.posterior_fits and len(ranked) > 1 else None
    ranking = by_loo or by_bic
    winner = ranking.leader if ranking and ranking.decisive else None
    carrier = carrier_among([each for each in ranked if each.contrasts] or ranked)
    claims = {each.name: claim_of(result, carrier, each.name, winner) for each in carrier.contrasts}
    if claims:
        sign, headline, sentences = _on_asymmetry(result, carrier, claims, winner)
    else:
        best = f"{winner} accounts best for the choices." if winner else "Cannot tell which learner is best."
        sign, headline = 0, best if ranking else f"Only {ranked[0].name} was fitted."
        sentences = ["No learner that was fitted has a pair of rates to contrast, so asymmetry was not tested."]
    paragraphs = [" ".join(sentences)]
    for learner, quantity in _effects_asked_about(result, carrier):
        claims[quantity] = claim_of(result, learner, quantity, winner)
        paragraphs.append(_on_effect(result, claims[quantity], named=learner is not carrier))
    claiming = {each.finding.learner for each in claims.values() if each.estimated_sign}
    closing = [ranking.reason] if ranking else []
    if claimants := [each for each in ranked if each.name in claiming]:
        least_controlled = min(claimants, key=lambda each: len(controlled_by(each.add_ons)))
        closing = [*_caveats(result, least_controlled), *closing]
    if closing:
        paragraphs.append(" ".join(closing))
    in_order = [carrier, *(each for each in ranked if each is not carrier)]
    contrasts = [finding_of(result, learner.name, each.name) for learner in in_order for each in learner.contrasts]
    failures = {name: failed_checks(fit) for name, fit in result.posterior_fits.items() if fit.failures}
    return Verdict(headline, paragraphs, failures, winner, sign, by_bic, by_loo, contrasts, claims)


def as_estimated(claim: Claim, what: str) -> str:
    """What a learner without all the controls estimates, which says nothing of the subjects."""
    learner, mean = claim.finding.learner, claim.finding.estimate._replace(lower=math.nan, upper=math.nan)
    return f"The {learner} learner estimates the {what} at {mean}, but {_lacking(claim)}."


def _lacking(claim: Claim) -> str:
    if len(claim.not_ruled_out) == len(EXPLANATIONS):
        return "has no controls"
    return f"has no control for {in_prose(claim.not_ruled_out, 'or')}"


def _on_asymmetry(
    result: Result, carrier: LearnerRecord, claims: Mapping[str, Claim], winner: str | None
) -> tuple[int, str, list[str]]:
    contrast = max(
        carrier.contrasts, key=lambda e: (abs(claims[e.name].estimated_sign), abs(claims[e.name].finding.estimate.sign))
    )
    claim, n_subjects, controls = claims[contrast.name], len(result.log.subjects), controlled_by(carrier.add_ons)
    verb, main = "averages" if n_subjects > 1 else "is", claim.finding
    figures = ", and ".join(
        f"{e.first} minus {e.second} {verb} {claims[e.name].finding.estimate}" for e in carrier.contrasts
    )
    if n_subjects == 1:
        found = f"For this subject, under the {main.learner} learner, {figures}."
        return 0, "One subject cannot speak for a population.", [found]
    source = f"{'in a hierarchical fit of' if main.posterior else 'over MAP fits of'} {counted(n_subjects, 'subject')}"
    allowing = f", which allows for {in_prose(controls)}" if controls else ""
    sentences = [f"Under the {main.learner} learner{allowing}, {figures}, {source}."]
    for pair in () if main.posterior else carrier.contrasts:
        if n_unused := int(result.unused(carrier, "map")[pair.name].sum()):
            left_out = f"{counted(n_unused, 'subject')} whose trials never use one of its rates"
            sentences.append(f"The {pair.name} leaves out {left_out}.")
    if claim.doubt:
        sentences.append(claim.doubt)
        beats_symmetric = winner == main.learner and SYMMETRIC in set(result.comparison["learner"])
        if main.estimate.trusted and not main.estimate.sign and beats_symmetric and not controls:
            sentences.append("This learner can still do best if its estimates for subjects differ in both directions.")
    if (plain := claim.family[0]) is not main and plain.learner == carrier.base != carrier.name:
        sentences.append(f"Without the controls it is {plain.estimate}.")
    if claim.doubt:
        vanished = ": what looks like an asymmetry does not survive the controls" if controls and claim.vanished else ""
        return 0, f"Cannot tell whether learning is asymmetric{vanished}.", sentences
    if claim.not_ruled_out:
        return 0, as_estimated(claim, contrast.name), sentences
    wording = _wording(result, carrier, contrast, winner)
    survives = ", and this survives the controls" if main.posterior else ""
    news = wording.positive if claim.sign > 0 else wording.negative
    opening = "On average" if main.posterior else "By their MAP estimates"
    return claim.sign, f"{opening}, subjects learn more from {news}{survives}.", sentences


def _wording(result: Result, carrier: LearnerRecord, contrast: Contrast, winner: str | None) -> Contrast:
    """Some learners' wording speaks of unchosen options too, which needs evidence about those."""
    if not result.log.lanes.forgone.any():
        return CHOSEN_ASYMMETRY if carrier.base == "confirmatory" else contrast
    close, above = close_or_above(best_of_family(result, carrier).name, result, winner)
    rivals = {each.base for each in result.learners if each.name in close + above} - {carrier.base}
    return CHOSEN_ASYMMETRY if carrier.base in _ABOUT_UNCHOSEN and rivals & {*_ABOUT_UNCHOSEN, "factual"} else contrast


def _effects_asked_about(result: Result, carrier: LearnerRecord) -> list[tuple[LearnerRecord, str]]:
    """Each formula's effects on what it names, under the carrier or else the best learner that has that."""
    fitted = set(zip(result.effects["learner"], result.effects["quantity"], strict=True))
    found: dict[str, LearnerRecord] = {}
    for formula in result.design.formulas:
        labels = [name for name, (term, _) in result.design.effects.items() if any(map(term.same_as, formula.terms))]
        having = [each for each in (carrier, *result.ranked_learners) if each.named_by(formula.target)]
        learner = carrier_among(having) if having else carrier
        for target in learner.named_by(formula.target) or learner.parameters:
            found |= {f"{target}:{each}": learner for each in labels if (learner.name, f"{target}:{each}") in fitted}
    return [(learner, quantity) for quantity, learner in found.items()]


def _on_effect(result: Result, claim: Claim, named: bool) -> str:
    target, _, label = claim.finding.quantity.partition(":")
    under = f" under {claim.finding.learner}" if named or claim.not_ruled_out else ""
    found = f"The effect of {effect_in_words(result.design, label)} on {target}{under} is {claim.finding.estimate}"
    if claim.vanished:
        plain = claim.family[0]
        return f"{found}. Under {plain.learner} it is {plain.estimate}, which does not survive the controls."
    if claim.doubt:
        null = claim.finding.estimate.trusted and not claim.finding.estimate.sign
        return f"{found}, which is compatible with 0." if null else f"{found}. {claim.doubt}"
    excludes = f"{found}, which excludes 0{' with every set of add-ons' if len(claim.family) > 1 else ''}."
    return f"{excludes} But that learner {_lacking(claim)}." if claim.not_ruled_out else excludes


def _caveats(result: Result, carrier: LearnerRecord) -> list[str]:
    caveats = []
    if carrier.rates and (left := left_open_by(carrier.add_ons)):
        unless = "" if carrier.built_in else ", unless the learner itself has them"
        controlled = "+".join([carrier.base if carrier.built_in else "FILE.py:NAME", *add_ons_for(result.log)])
        default = ", or leave out --learners" if carrier.built_in and not result.settings.default_learners else ""
        caveats.append(
            f"Not ruled out{unless}: {in_prose(left)}. Such things can pass for an asymmetry or a difference in "
            f"rates, so this fit claims neither. To test the subjects for one, also fit {controlled}{default}."
        )
    if controlled_by(carrier.add_ons) and not result.posterior_fits:
        caveats.append("MAP estimates keep part of those artefacts: check with the posterior, or `hbelief bootstrap`.")
    return caveats

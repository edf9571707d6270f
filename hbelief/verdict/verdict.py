"""What may be concluded from a result, by fixed rules, and the conclusion in words."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hbelief._util.errors import counted, in_prose
from hbelief.learners.contrast import Contrast
from hbelief.learners.library.rates import SYMMETRIC, of_chosen_option, unchosen_news_of
from hbelief.verdict.claims import Claim, claim_of, contenders, focal_among
from hbelief.verdict.controls import add_ons_for, controlled_by, left_open_by, rivals
from hbelief.verdict.diagnostics import failed_checks
from hbelief.verdict.findings import Finding, finding_of
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.ranking import Ranking, rank_by_bic, rank_by_loo

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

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
    """Those of the focal learner, which has the most controls, first, and then by rank."""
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
    failures = {name: failed_checks(fit) for name, fit in result.posterior_fits.items() if fit.failures}
    by_bic = by_loo = None
    if result.map_fits and len(ranked) > 1:
        by_bic = rank_by_bic(result.comparison.set_index("learner"), len(result.log.subjects))
    if result.posterior_fits and len(ranked) > 1:
        by_loo = rank_by_loo(result.loo_by_subject(), list(failures))
    ranking = by_loo or by_bic
    winner = ranking.leader if ranking and ranking.decisive else None
    focal = focal_among([learner for learner in ranked if learner.contrasts] or ranked)
    claims = {pair.name: claim_of(result, focal, pair.name, winner) for pair in focal.contrasts}
    if claims:
        sign, headline, sentences = _on_asymmetry(result, focal, claims, winner)
    else:
        best = f"{winner} accounts best for the choices." if winner else "Cannot tell which learner is best."
        sign, headline = 0, best if ranking else f"Only {ranked[0].name} was fitted."
        sentences = ["No learner that was fitted has a pair of rates to contrast, so asymmetry was not tested."]
    paragraphs = [" ".join(sentences)]
    for learner, quantity in _effects_asked_about(result, focal):
        claims[quantity] = claim_of(result, learner, quantity, winner)
        paragraphs.append(_on_effect(result, claims[quantity], named=learner is not focal))
    claiming = {claim.finding.learner for claim in claims.values() if claim.estimated_sign}
    closing = [ranking.reason] if ranking else []
    if claimants := [learner for learner in ranked if learner.name in claiming]:
        least_controlled = min(claimants, key=lambda learner: len(controlled_by(learner)))
        closing = [*_caveats(result, least_controlled), *closing]
    if closing:
        paragraphs.append(" ".join(closing))
    in_order = [focal, *(learner for learner in ranked if learner is not focal)]
    contrasts = [finding_of(result, learner.name, pair.name) for learner in in_order for pair in learner.contrasts]
    return Verdict(headline, paragraphs, failures, winner, sign, by_bic, by_loo, contrasts, claims)


def as_estimated(claim: Claim, what: str) -> str:
    """What a learner without all the controls estimates, which says nothing of the subjects."""
    learner, mean = claim.finding.learner, claim.finding.estimate._replace(lower=math.nan, upper=math.nan)
    return f"The {learner} learner estimates the {what} at {mean}, but {_lacking(claim)}."


def _lacking(claim: Claim) -> str:
    if len(claim.not_ruled_out) == len(rivals()):
        return "has no controls"
    return f"has no control for {in_prose(claim.not_ruled_out, 'or')}"


def _on_asymmetry(
    result: Result, focal: LearnerRecord, claims: Mapping[str, Claim], winner: str | None
) -> tuple[int, str, list[str]]:
    contrast = max(
        focal.contrasts, key=lambda e: (abs(claims[e.name].estimated_sign), abs(claims[e.name].finding.estimate.sign))
    )
    claim, n_subjects, controls = claims[contrast.name], len(result.log.subjects), controlled_by(focal)
    verb, main = "averages" if n_subjects > 1 else "is", claim.finding
    figures = ", and ".join(
        f"{e.first} minus {e.second} {verb} {claims[e.name].finding.estimate}" for e in focal.contrasts
    )
    if n_subjects == 1:
        found = f"For this subject, under the {main.learner} learner, {figures}."
        return 0, "One subject cannot speak for a population.", [found]
    source = f"{'in a hierarchical fit of' if main.posterior else 'over MAP fits of'} {counted(n_subjects, 'subject')}"
    allowing = f", which allows for {in_prose(controls)}" if controls else ""
    sentences = [f"Under the {main.learner} learner{allowing}, {figures}, {source}."]
    for pair in () if main.posterior else focal.contrasts:
        if n_unused := int(result.unused(focal, "map")[pair.name].sum()):
            left_out = f"{counted(n_unused, 'subject')} whose trials never use one of its rates"
            sentences.append(f"The {pair.name} leaves out {left_out}.")
    if claim.doubt:
        sentences.append(claim.doubt)
        beats_symmetric = winner == main.learner and SYMMETRIC in set(result.comparison["learner"])
        if main.estimate.trusted and not main.estimate.sign and beats_symmetric and not controls:
            sentences.append("This learner can still do best if its estimates for subjects differ in both directions.")
    if (plain := claim.family[0]) is not main and plain.learner == focal.base != focal.name:
        sentences.append(f"Without the controls it is {plain.estimate}.")
    if claim.doubt:
        vanished = ": what looks like an asymmetry does not survive the controls" if controls and claim.vanished else ""
        return 0, f"Cannot tell whether learning is asymmetric{vanished}.", sentences
    if claim.not_ruled_out:
        return 0, as_estimated(claim, contrast.name), sentences
    wording = _wording(result, focal, contrast, winner)
    survives = ", and this survives the controls" if main.posterior else ""
    news = wording.positive if claim.sign > 0 else wording.negative
    opening = "On average" if main.posterior else "By their MAP estimates"
    return claim.sign, f"{opening}, subjects learn more from {news}{survives}.", sentences


def _wording(result: Result, focal: LearnerRecord, contrast: Contrast, winner: str | None) -> Contrast:
    """Some learners' wording speaks of unchosen options too, which needs evidence about those."""
    if result.log.lanes.forgone.any():
        close = contenders(result, focal, winner)
        others = {learner.base for learner in result.learners if learner.name in close} - {focal.base}
        unsupported = ["named", "implied"] if any(map(unchosen_news_of, others)) else []
    else:
        unsupported = ["named"]
    return of_chosen_option(contrast, focal.base) if unchosen_news_of(focal.base) in unsupported else contrast


def _effects_asked_about(result: Result, focal: LearnerRecord) -> list[tuple[LearnerRecord, str]]:
    """Each formula's effects on what it names, under the focal learner or else the best learner that has that."""
    fitted = set(zip(result.effects["learner"], result.effects["quantity"], strict=True))
    found: dict[str, LearnerRecord] = {}
    for formula in result.design.formulas:
        labels = [name for name, (term, _) in result.design.effects.items() if any(map(term.same_as, formula.terms))]
        having = [learner for learner in (focal, *result.ranked_learners) if learner.named_by(formula.target)]
        learner = focal_among(having) if having else focal
        for target in learner.named_by(formula.target) or learner.parameters:
            found |= {f"{target}:{label}": learner for label in labels if (learner.name, f"{target}:{label}") in fitted}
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


def _caveats(result: Result, focal: LearnerRecord) -> list[str]:
    caveats = []
    if focal.rates and (left := left_open_by(focal)):
        unless = "" if focal.built_in else ", unless the learner itself has them"
        controlled = "+".join([focal.base if focal.built_in else "FILE.py:NAME", *add_ons_for(result.log)])
        default = ", or leave out --learners" if focal.built_in and not result.settings.default_learners else ""
        caveats.append(
            f"Not ruled out{unless}: {in_prose(left)}. Such things can pass for an asymmetry or a difference in "
            f"rates, so this fit claims neither. To test the subjects for one, also fit {controlled}{default}."
        )
    if controlled_by(focal) and not result.posterior_fits:
        caveats.append("MAP estimates keep part of those artefacts: check with the posterior, or `hbelief bootstrap`.")
    return caveats

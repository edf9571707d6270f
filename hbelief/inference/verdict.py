"""What may be concluded from an analysis, by fixed rules, and the conclusion in words."""

from collections.abc import Mapping
from dataclasses import dataclass

from hbelief.errors import counted, in_prose
from hbelief.inference.analysis import Analysis
from hbelief.inference.claims import Claim, best_of_family, carrier_among, claim_of
from hbelief.inference.controls import EXPLANATIONS, SYMMETRIC, controlled_by
from hbelief.inference.findings import Finding, finding_of
from hbelief.inference.ranking import Ranking, close_or_above, rank_by_bic, rank_by_loo
from hbelief.inference.records import LearnerRecord
from hbelief.learners.contrast import Contrast
from hbelief.learners.table import CHOSEN_ASYMMETRY

_ABOUT_UNCHOSEN = ("asymmetric", "confirmatory")


@dataclass(frozen=True)
class Verdict:
    headline: str
    paragraphs: list[str]
    winner: str | None
    asymmetry: int
    """The sign of the contrast that the headline claims, or 0 if it claims none."""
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

    def __str__(self) -> str:
        return " ".join([self.headline, *self.paragraphs])


def verdict_on(analysis: Analysis) -> Verdict:
    ranked = analysis.ranked_learners
    by_bic = rank_by_bic(analysis) if analysis.map_fits and len(ranked) > 1 else None
    by_loo = rank_by_loo(analysis) if analysis.posterior_fits and len(ranked) > 1 else None
    ranking = by_loo or by_bic
    winner = ranking.leader if ranking and ranking.decisive else None
    carrier = carrier_among([each for each in ranked if each.contrasts] or ranked)
    claims = {each.name: claim_of(analysis, carrier, each.name, winner) for each in carrier.contrasts}
    if claims:
        sign, headline, sentences = _on_asymmetry(analysis, carrier, claims, winner)
    else:
        best = f"{winner} accounts best for the choices." if winner else "Cannot tell which learner is best."
        sign, headline = 0, best if ranking else f"Only {ranked[0].name} was fitted."
        sentences = ["No learner that was fitted has a pair of rates to contrast, so asymmetry was not tested."]
    paragraphs = [" ".join(sentences)]
    for learner, quantity in _effects_asked_about(analysis, carrier):
        claims[quantity] = claim_of(analysis, learner, quantity, winner)
        paragraphs.append(_on_effect(analysis, claims[quantity], named=learner is not carrier))
    claiming = {each.finding.learner for each in claims.values() if each.sign}
    closing = [ranking.reason] if ranking else []
    if claimants := [each for each in ranked if each.name in claiming]:
        least_controlled = min(claimants, key=lambda each: len(controlled_by(each.add_ons)))
        closing = [*_caveats(analysis, least_controlled), *closing]
    if closing:
        paragraphs.append(" ".join(closing))
    in_order = [carrier, *(each for each in ranked if each is not carrier)]
    contrasts = [finding_of(analysis, learner.name, each.name) for learner in in_order for each in learner.contrasts]
    return Verdict(headline, paragraphs, winner, sign, by_bic, by_loo, contrasts, claims)


def _on_asymmetry(
    analysis: Analysis, carrier: LearnerRecord, claims: Mapping[str, Claim], winner: str | None
) -> tuple[int, str, list[str]]:
    contrast = max(
        carrier.contrasts, key=lambda e: (abs(claims[e.name].sign), abs(claims[e.name].finding.estimate.sign))
    )
    claim, n_subjects, controls = claims[contrast.name], len(analysis.log.subjects), controlled_by(carrier.add_ons)
    verb, main = "averages" if n_subjects > 1 else "is", claim.finding
    figures = ", and ".join(
        f"{e.first} minus {e.second} {verb} {claims[e.name].finding.estimate}" for e in carrier.contrasts
    )
    if n_subjects == 1:
        caveat = " The chains did not converge." if main.posterior and not main.posterior.trusted else ""
        found = f"For this subject, under the {main.learner} learner, {figures}.{caveat}"
        return 0, "One subject cannot speak for a population.", [found]
    source = f"{'in a hierarchical fit of' if main.posterior else 'over MAP fits of'} {counted(n_subjects, 'subject')}"
    allowing = f", which allows for {in_prose(controls)}" if controls else ""
    sentences = [f"Under the {main.learner} learner{allowing}, {figures}, {source}."]
    if claim.doubt:
        sentences.append(claim.doubt)
        beats_symmetric = winner == main.learner and SYMMETRIC in set(analysis.comparison["learner"])
        if main.estimate.trusted and not main.estimate.sign and beats_symmetric and not controls:
            sentences.append("That this learner still does best may mean that subjects differ in both directions.")
    if (plain := claim.family[0]) is not main and plain.learner == carrier.base != carrier.name:
        sentences.append(f"Without the controls it is {plain.estimate}.")
    if claim.doubt:
        vanished = ": what looks like an asymmetry does not survive the controls" if controls and claim.vanished else ""
        return 0, f"Cannot tell whether learning is asymmetric{vanished}.", sentences
    wording = _wording(analysis, carrier, contrast, winner)
    survives = ", and this survives the controls" if len(controls) == len(EXPLANATIONS) and main.posterior else ""
    news = wording.positive if claim.sign > 0 else wording.negative
    opening = "On average" if main.posterior else "By their MAP estimates"
    return claim.sign, f"{opening}, subjects learn more from {news}{survives}.", sentences


def _wording(analysis: Analysis, carrier: LearnerRecord, contrast: Contrast, winner: str | None) -> Contrast:
    """Some learners' wording speaks of unchosen options too, which needs evidence about those."""
    if not analysis.log.lanes.forgone.any():
        return CHOSEN_ASYMMETRY if carrier.base == "confirmatory" else contrast
    close, above = close_or_above(best_of_family(analysis, carrier).name, analysis, winner)
    rivals = {each.base for each in analysis.learners if each.name in close + above} - {carrier.base}
    return CHOSEN_ASYMMETRY if carrier.base in _ABOUT_UNCHOSEN and rivals & {*_ABOUT_UNCHOSEN, "factual"} else contrast


def _effects_asked_about(analysis: Analysis, carrier: LearnerRecord) -> list[tuple[LearnerRecord, str]]:
    """Each formula's effects on what it names, under the carrier or else the best learner that has that."""
    fitted = set(zip(analysis.effects["learner"], analysis.effects["quantity"], strict=True))
    found: dict[str, LearnerRecord] = {}
    for formula in analysis.design.formulas:
        labels = [name for name, (term, _) in analysis.design.effects.items() if any(map(term.same_as, formula.terms))]
        having = [each for each in (carrier, *analysis.ranked_learners) if each.named_by(formula.target)]
        learner = carrier_among(having) if having else carrier
        for target in learner.named_by(formula.target) or learner.parameters:
            found |= {f"{target}:{each}": learner for each in labels if (learner.name, f"{target}:{each}") in fitted}
    return [(learner, quantity) for quantity, learner in found.items()]


def _on_effect(analysis: Analysis, claim: Claim, named: bool) -> str:
    target, _, label = claim.finding.quantity.partition(":")
    under = f" under {claim.finding.learner}" if named else ""
    found = f"The effect of {analysis.design.in_words(label)} on {target}{under} is {claim.finding.estimate}"
    if claim.vanished:
        plain = claim.family[0]
        return f"{found}. Under {plain.learner} it is {plain.estimate}, which does not survive the controls."
    if claim.doubt:
        null = claim.finding.estimate.trusted and not claim.finding.estimate.sign
        return f"{found}, which is compatible with 0." if null else f"{found}. {claim.doubt}"
    return f"{found}, which excludes 0{' with every set of add-ons' if len(claim.family) > 1 else ''}."


def _caveats(analysis: Analysis, carrier: LearnerRecord) -> list[str]:
    controls = controlled_by(carrier.add_ons)
    caveats = []
    if left := [each for each in EXPLANATIONS if each not in controls]:
        unless = "" if carrier.built_in else ", unless the learner itself has them"
        caveats.append(
            f"Not ruled out{unless}: {in_prose(left)}. Such things can pass for an asymmetry or a difference in "
            "rates, and a fit without --learners controls for them."
        )
    if controls and not analysis.posterior_fits:
        caveats.append("MAP estimates keep part of those artefacts: check with the posterior, or `hbelief bootstrap`.")
    return caveats

"""Correlations with traits and reliabilities in words, and what must not be done with subjects' own estimates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from hbelief._util.errors import in_prose
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.pairings import Pairing, pairings_of
from hbelief.inference.posterior import PosteriorFit
from hbelief.verdict.claims import Claim, concerns_rates, has, leading_among
from hbelief.verdict.findings import Estimate, finding_of, name_in_prose

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_MOST_IN_HEADLINE = 4
_WEAKENED = "The noise in MAP estimates weakens that, so fit the posterior too."
_RIVALLED = "A rival such as perseveration can pass for that, so report it only as far as the verdict does."


def pairing_in_words(pairing: Pairing) -> str:
    words = {
        "correlation": f"correlation with {pairing.named}",
        "retest": f"test-retest reliability between {pairing.named} {' and '.join(pairing.between)}",
        "split_half": f"split-half reliability between odd and even {pairing.named}s",
    }
    return words[pairing.kind] + (f", with {in_prose(map(str, pairing.held_terms))} held" if pairing.held_terms else "")


class Cautions(NamedTuple):
    """On subjects' posterior estimates, which lean toward what the predictors and their other conditions imply."""

    circular: str
    instead: dict[str, str]
    """The right figures, for the quantities that have any."""

    def on(self, quantity: str) -> str:
        return f"{self.circular} {self.instead.get(quantity, "Report the fit's own effects instead.")}"


def cautions_on(design: Design, learner: LearnerRecord, fit: PosteriorFit) -> Cautions | None:
    columns = [column for predictor in design.predictors.values() for column in predictor.columns]
    if not (used := list(dict.fromkeys([*columns, *learner.informed_by]))):
        return None
    said = f"The fit used {in_prose(used)}, so relating subjects' posterior estimates to {'them' if used[1:] else 'it'}"
    said += ", or to each other across conditions," * design.splits_subjects + " is circular."
    pairings, instead = pairings_of(design), {}
    for quantity in learner.of_subjects:
        instead[quantity] = " ".join(
            f"Its {pairing_in_words(pairing)}{',' * bool(pairing.held_terms)} is {_estimate(fit, name)}."
            for label, pairing in pairings.items()
            if (name := f"{quantity}:{label}") in fit.effects
        )
        if instead[quantity] and concerns_rates(learner, quantity):
            instead[quantity] += f" {_RIVALLED}"
    return Cautions(said, {quantity: figures for quantity, figures in instead.items() if figures})


def _estimate(fit: PosteriorFit, quantity: str) -> str:
    summary = fit.summarise(quantity)
    found = Estimate(summary["mean"], summary["lower"], summary["upper"], fit.is_reliable(quantity))
    return str(found) if found.trusted else f"{found}, but did not converge"


def correlation_for(result: Result, claim: Claim) -> str | None:
    """The correlation that says the same as an effect of a trait, if the fit has one."""
    target, _, label = claim.finding.quantity.partition(":")
    term = result.design.effects[label][0] if label else None
    names = [
        f"{target}:{own.label}"
        for own in pairings_of(result.design).values()
        if own.trait is not None and own.term == term
    ]
    return next((name for name in names if has(result, claim.finding.learner, name)), None)


def correlation_sign(result: Result, claim: Claim) -> int:
    """The sign that is claimed of that correlation, or 0. Its own interval must show what the effect does."""
    quantity = correlation_for(result, claim)
    is_shown = quantity and finding_of(result, claim.finding.learner, quantity).estimate.sign == claim.sign
    return claim.sign if is_shown else 0


def claimed_correlations(result: Result, claims: Mapping[str, Claim]) -> dict[tuple[str, str], int]:
    """By learner and quantity, the signs of those that the verdict speaks of."""
    return {
        (claim.finding.learner, quantity): correlation_sign(result, claim)
        for claim in claims.values()
        if (quantity := correlation_for(result, claim))
    }


def on_trait(result: Result, claim: Claim) -> str:
    """Sentences to follow those on an effect. A correlation is claimed only if that is, so rivals bear on both."""
    if not (quantity := correlation_for(result, claim)):
        return ""
    found, (target, _, label) = finding_of(result, claim.finding.learner, quantity), quantity.partition(":")
    pairing = pairings_of(result.design)[label]
    of_target = f" of {name_in_prose(result, found.learner, target)} with"
    named = f"Under {found.learner}, the {pairing_in_words(pairing).replace(' with', of_target, 1)}"
    named += "," * bool(pairing.held_terms)
    if not found.posterior:
        said = f"{named} is {found.map} by MAP. {_WEAKENED}"
    elif found.posterior.trusted:
        said = f"{named} is {found.posterior}."
    else:
        said = f"{named} did not converge."
    if found.estimate.sign not in (0, claim.sign):
        said += " It is not claimed, since the effect is not."
    elif claim.sign and found.estimate.trusted and not found.estimate.sign:
        said += " That is compatible with 0, so a correlation is not claimed."
    return f" {said}"


def doubt_on_reliability(result: Result, learner: LearnerRecord, claims: Mapping[str, Claim]) -> str:
    """A rival that is steady from one occasion to the next makes the rate that it passes for seem so."""
    if not learner.rates:
        return ""
    passing = "a steady habit, such as perseveration, may be what makes a rate or an asymmetry seem reliable."
    if not result.search:
        return f"No rivals were searched for, so {passing}"
    if learner is not leading_among(result, result.ranked_learners):
        return f"{learner.name} is not the most probable account, so {passing}"
    if unclaimed := [pair.name for pair in learner.contrasts if not (pair.name in claims and claims[pair.name].sign)]:
        return f"The fit claims no {in_prose(unclaimed, 'or')}, so its reliability may be that of a rival."
    return ""


def _reliabilities(result: Result) -> Iterator[tuple[LearnerRecord, str, dict[str, Estimate]]]:
    """For each pair of occasions, how a sentence on it begins, and the estimates by their names in prose.

    They are those of the most probable account, or else of the best-ranked learner.
    """
    with_parameters = [learner for learner in result.ranked_learners if learner.parameters]
    for pairing in pairings_of(result.design).values() if with_parameters and result.design.occasions else ():
        learner = leading_among(result, with_parameters)
        found = {
            name_in_prose(result, learner.name, name): finding_of(result, learner.name, quantity).estimate
            for name in learner.of_subjects
            if pairing.trait is None and has(result, learner.name, quantity := f"{name}:{pairing.label}")
        }
        if found:
            yield (
                learner,
                f"Under {learner.name}, the {pairing_in_words(pairing)}{',' * bool(pairing.held_terms)}",
                found,
            )


def reliability_headline(result: Result) -> str | None:
    """On the first pair of occasions."""
    for _, beginning, found in _reliabilities(result):
        if means := [own.mean for own in found.values() if own.trusted]:
            figures = [f"{own.mean:.2f} for {name}" for name, own in found.items() if own.trusted]
            said = (
                in_prose(figures) if len(means) <= _MOST_IN_HEADLINE else f"from {min(means):.2f} to {max(means):.2f}"
            )
            return f"{beginning} is {said}{'' if result.posterior_fits else ', by MAP estimates'}."
    return None


def on_reliability(result: Result, claims: Mapping[str, Claim]) -> list[str]:
    """A paragraph for each pair of occasions."""
    paragraphs, doubt = [], ""
    for learner, beginning, found in _reliabilities(result):
        figures = [f"{own if own.trusted else 'unknown'} for {name}" for name, own in found.items()]
        paragraphs.append(f"{beginning} is {in_prose(figures)}.")
        doubt = doubt_on_reliability(result, learner, claims)
    meaning = (
        "These are the correlations of subjects' true parameters. One person's estimates are noisier than that."
        if result.posterior_fits
        else "These are the correlations of MAP estimates. Fit the posterior too, for those of the true parameters."
    )
    return [*paragraphs[:-1], *(f"{last} {meaning} {doubt}".strip() for last in paragraphs[-1:])]

"""What a reader is told first."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hbelief.verdict.findings import name_in_prose
from hbelief.verdict.individual_differences import on_reliability, reliability_headline
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.on_asymmetry import as_estimated
from hbelief.verdict.verdict import Verdict

if TYPE_CHECKING:
    from hbelief.results.result import Result


def opening(result: Result, verdict: Verdict) -> tuple[str, list[str]]:
    """A headline and its paragraphs. Whoever wrote a formula or asked for reliability wants that answered first."""
    if not (headline := _on_effects(result, verdict) if verdict.effects else reliability_headline(result)):
        return verdict.headline, verdict.paragraphs
    n_answers, (overall, *rest) = len(verdict.effects) + len(on_reliability(result, verdict.claims)), verdict.reasons
    together = f"Now for all subjects together. {verdict.conclusion} {overall}"
    return verdict.after_failures(headline, [*rest[:n_answers], together, *rest[n_answers:]])


def _on_effects(result: Result, verdict: Verdict) -> str:
    n_effects, claimed = len(verdict.effects), {name: sign for name, sign in verdict.effects.items() if sign}
    untested = [name for name in verdict.effects if verdict.claims[name].estimated_sign and name not in claimed]

    def named(quantity: str) -> str:
        target, _, label = quantity.partition(":")
        name = name_in_prose(result, verdict.claims[quantity].finding.learner, target)
        return f"effect of {effect_in_words(result.design, label)} on {name}"

    if not (claimed or untested):
        which = f"the {named(next(iter(verdict.effects)))}" if n_effects == 1 else f"any of the {n_effects} effects"
        return f"Cannot tell whether {which} differs from 0."
    if len(claimed) > 2:
        sentences = [f"{len(claimed)} of the {n_effects} effects differ from 0."]
    else:
        sentences = [f"The {named(name)} is {'above' if sign > 0 else 'below'} 0." for name, sign in claimed.items()]
    if claimed and not (result.posterior_fits or result.search):
        sentences[0] = f"By subjects' MAP estimates, {sentences[0][0].lower()}{sentences[0][1:]}"
    if len(untested) == 1:
        sentences.append(as_estimated(verdict.claims[untested[0]], named(untested[0])))
    elif untested:
        sentences.append(
            f"The intervals of {len(untested)} effects on rates exclude 0, but no rivals were searched for."
        )
    return " ".join(sentences)

"""Numbers and findings as the report words them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from hbelief.verdict.findings import Estimate, Finding
from hbelief.verdict.ranking import Ranking
from hbelief.verdict.verdict import Verdict, as_estimated

if TYPE_CHECKING:
    from hbelief.results.result import Result

ABSENT = "–"


def number(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}".replace("-", "−") if math.isfinite(value) else ABSENT


def estimate(value: float) -> str:
    """Three decimals suit a rate; beta's size depends on the rewards' unit."""
    size = abs(value)
    if 1e-12 < size < 0.0001:
        return f"{value:.1e}".replace("-", "−")
    if 0.0001 <= size < 0.001:
        return number(value, 5)
    return number(value, 1 if size >= 10 else 2 if size >= 1 else 3 if size >= 0.01 else 4)


def interval(lower: float, upper: float) -> str:
    return f"{estimate(lower)} to {estimate(upper)}" if math.isfinite(lower) else ABSENT


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def probability(value: float) -> str:
    """Never 0 or 1, which a finite sample cannot show."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else number(value, 3)


def opening(result: Result, verdict: Verdict) -> tuple[str, list[str]]:
    """A headline and its paragraphs. Whoever wrote a formula wants that answered first."""
    if not verdict.effects:
        return verdict.headline, verdict.paragraphs
    n_effects, (overall, *rest) = len(verdict.effects), verdict.reasons
    together = f"Now for all subjects together. {verdict.conclusion} {overall}"
    return verdict.after_failures(_on_effects(result, verdict), [*rest[:n_effects], together, *rest[n_effects:]])


def _on_effects(result: Result, verdict: Verdict) -> str:
    n_effects, claimed = len(verdict.effects), {name: sign for name, sign in verdict.effects.items() if sign}
    uncontrolled = [name for name in verdict.effects if verdict.claims[name].estimated_sign and name not in claimed]

    def named(quantity: str) -> str:
        target, _, label = quantity.partition(":")
        return f"effect of {result.design.in_words(label)} on {target}"

    if not (claimed or uncontrolled):
        which = f"the {named(next(iter(verdict.effects)))}" if n_effects == 1 else f"any of the {n_effects} effects"
        return f"Cannot tell whether {which} differs from 0."
    if len(claimed) > 2:
        sentences = [f"{len(claimed)} of the {n_effects} effects differ from 0."]
    else:
        sentences = [f"The {named(name)} is {'above' if sign > 0 else 'below'} 0." for name, sign in claimed.items()]
    if claimed and not result.posterior_fits:
        sentences[0] = f"By subjects' MAP estimates, {sentences[0][0].lower()}{sentences[0][1:]}"
    if len(uncontrolled) == 1:
        sentences.append(as_estimated(verdict.claims[uncontrolled[0]], named(uncontrolled[0])))
    elif uncontrolled:
        sentences.append(f"The intervals of {len(uncontrolled)} effects on rates exclude 0, but lack the controls.")
    return " ".join(sentences)


class Answer(NamedTuple):
    text: str
    detail: str = ""


class Row(NamedTuple):
    """One question, as each method answers it."""

    question: Answer
    map: Answer | None
    posterior: Answer | None
    agreement: str


def side_by_side(verdict: Verdict) -> list[Row]:
    rows = []
    by_bic, by_loo = verdict.map_ranking, verdict.posterior_ranking
    if by_bic or by_loo:
        rows.append(Row(Answer("Best learner"), _ranked(by_bic), _ranked(by_loo), _rankings_agree(by_bic, by_loo)))
    # Under single controls and lesser learners, the estimates are in their own sections.
    shown: dict[tuple[str, str], Finding] = {}
    for claim in verdict.claims.values():
        plain = [] if claim.finding.quantity in verdict.effects and not claim.vanished else claim.family[:1]
        shown |= {each[:2]: each for each in (claim.finding, *plain)}
    others = [each for each in verdict.contrasts if "+" not in each.learner and each[:2] not in shown]
    for learner, quantity, by_map, by_posterior in (*shown.values(), *others):
        answers = _estimated(by_map), _estimated(by_posterior)
        rows.append(
            Row(
                Answer(quantity.replace(":", ": ", 1), f"under {learner}"), *answers, _signs_agree(by_map, by_posterior)
            )
        )
    return rows


def _ranked(ranking: Ranking | None) -> Answer | None:
    if ranking is None:
        return None
    if ranking.decisive:
        return Answer(ranking.leader, ranking.evidence)
    return Answer("Cannot tell", f"{ranking.leader} leads: {ranking.evidence}")


def _estimated(found: Estimate | None) -> Answer | None:
    if found is None:
        return None
    if not math.isfinite(found.lower):
        return Answer(estimate(found.mean), "no interval")
    reading = ["below 0", "may be 0", "above 0"][found.sign + 1] if found.trusted else "not reliable"
    return Answer(f"{estimate(found.mean)}, {reading}", f"95% interval {interval(found.lower, found.upper)}")


def _rankings_agree(first: Ranking | None, second: Ranking | None) -> str:
    if not (first and second):
        return ""
    if first.decisive == second.decisive:
        return "Yes" if first.leader == second.leader or not first.decisive else "No"
    return "Partly" if first.leader == second.leader else "No"


def _signs_agree(first: Estimate | None, second: Estimate | None) -> str:
    if not (first and second and first.trusted and second.trusted):
        return ABSENT
    return agreement(first.sign == second.sign, first.mean, second.mean)


def agreement(same_conclusion: bool, first_mean: float, second_mean: float) -> str:
    return "Yes" if same_conclusion else "Partly" if first_mean * second_mean > 0 else "No"

"""The table of questions, as each method answers them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from hbelief._util.numerals import ABSENT, estimate, interval
from hbelief.report.html_tables import unit_of
from hbelief.verdict.findings import Estimate, Finding
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.ranking import Ranking

if TYPE_CHECKING:
    from hbelief.results.result import Result


class Answer(NamedTuple):
    text: str
    detail: str = ""


class Row(NamedTuple):
    """One question, as each method answers it."""

    question: Answer
    map: Answer | None
    posterior: Answer | None
    agreement: str


def side_by_side(result: Result) -> list[Row]:
    verdict, rows = result.verdict, []
    by_bic, by_loo = verdict.map_ranking, verdict.posterior_ranking
    if by_bic or by_loo:
        rows.append(Row(Answer("Best learner"), _ranked(by_bic), _ranked(by_loo), _rankings_agree(by_bic, by_loo)))
    parameters = [Row(_question(result, finding), *_by_each(finding, False), "") for finding in verdict.parameters]
    # Whoever wrote a formula wants that answered first.
    rows += [] if verdict.effects else parameters
    # Under lesser learners with add-ons, the estimates are in their own sections.
    shown: dict[tuple[str, str], Finding] = {}
    for claim in verdict.claims.values():
        plain = [] if claim.finding.quantity in verdict.effects and not claim.vanished else claim.family[:1]
        shown |= {finding[:2]: finding for finding in (claim.finding, *plain)}
    others = [finding for finding in verdict.contrasts if "+" not in finding.learner and finding[:2] not in shown]
    for finding in (*shown.values(), *others):
        rows.append(Row(_question(result, finding), *_by_each(finding), _signs_agree(finding.map, finding.posterior)))
    return rows + parameters if verdict.effects else rows


def _question(result: Result, finding: Finding) -> Answer:
    target, _, label = finding.quantity.partition(":")
    learner = next(record for record in result.learners if record.name == finding.learner)
    named = learner.called(target, result.log.scale)
    asked = f"Effect of {effect_in_words(result.design, label)} on the {named.name}" if label else named.heading
    return Answer(asked, f"{unit_of(named)}, " * bool(named.unit) + f"under {learner.name}")


def _by_each(finding: Finding, signed: bool = True) -> tuple[Answer | None, Answer | None]:
    return _estimated(finding.map, "confidence", signed), _estimated(finding.posterior, "credible", signed)


def _ranked(ranking: Ranking | None) -> Answer | None:
    if ranking is None:
        return None
    if ranking.decisive:
        return Answer(ranking.leader, ranking.evidence)
    return Answer("Cannot tell", f"{ranking.leader} leads: {ranking.evidence}")


def _estimated(found: Estimate | None, kind: str, signed: bool) -> Answer | None:
    if found is None:
        return None
    if not math.isfinite(found.lower):
        return Answer(estimate(found.mean), "no interval")
    reading = ["below 0", "may be 0", "above 0"][found.sign + 1] if found.trusted else "not reliable"
    said = f", {reading}" * (signed or not found.trusted)
    return Answer(f"{estimate(found.mean)}{said}", f"95% {kind} interval {interval(found.lower, found.upper)}")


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

"""The page, and the same claims as a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hbelief.papers.parts import Picture, Statement, picture
from hbelief.papers.schubert2024 import figures
from hbelief.papers.schubert2024.archive import AUTHORS, CHAMBON
from hbelief.papers.schubert2024.conventions import TOLERANCE
from hbelief.papers.schubert2024.evidence import Dossier, audits_in
from hbelief.papers.schubert2024.outcomes import AGREEING, CONSISTENT, OPPOSING, SURVIVES, Cell, Row, Section
from hbelief.papers.schubert2024.posteriors import Posterior
from hbelief.report.rendering import write_page

METHODS = ("published", "map", "posterior", "controls")
"""The cells of a row, in order."""
_IN_PROSE = {"map": "by MAP", "posterior": "in the posterior", "controls": "against the rivals"}


class Tally(NamedTuple):
    """Of the rows that one method judged."""

    total: int
    agreeing: int
    opposing: int
    consistent: int


class Standing(NamedTuple):
    """The claims that the opening names, each with the agents and methods that put it there."""

    holding: list[Statement[Row]]
    """In every log, by the most thorough method that keeps to the paper's learners."""
    surviving: list[tuple[Statement[Row], list[str]]]
    opposed: list[tuple[Statement[Row], Row, list[str]]]
    unsettled: list[Statement[Row]]
    untested: list[tuple[Statement[Row], list[str]]]


def outcomes_of(claims: Sequence[Statement[Row]], method: str) -> Counter[str]:
    cells: list[Cell | None] = [getattr(row, method) for claim in claims for row in claim.checks]
    return Counter(cell.outcome for cell in cells if cell and cell.outcome)


def tally(claims: Sequence[Statement[Row]], method: str) -> Tally:
    counts = outcomes_of(claims, method)
    return Tally(counts.total(), *(sum(counts[kind] for kind in kinds) for kinds in (AGREEING, OPPOSING, [CONSISTENT])))


def standing(claims: Sequence[Statement[Row]]) -> Standing:
    found = Standing([], [], [], [], [])
    for claim in (claim for claim in claims if not claim.is_minor):
        in_prose = _IN_PROSE | ({"map": "by BIC", "posterior": "by cross-validation"} if claim.units else {})
        against = [
            (claim, row, methods)
            for row in claim.checks
            if (methods := [said for method, said in in_prose.items() if _outcome(row, method) in OPPOSING])
        ]
        found.opposed.extend(against)
        counted = tally([claim], "posterior" if outcomes_of([claim], "posterior") else "map")
        if counted.total and not against:
            (found.holding if counted.agreeing == counted.total else found.unsettled).append(claim)
        if agents := [row.agent for row in claim.checks if _outcome(row, "controls") == SURVIVES]:
            found.surviving.append((claim, agents))
        if claim.in_headline and (agents := [row.agent for row in claim.checks if not _outcome(row, "map")]):
            found.untested.append((claim, agents))
    return found


def _outcome(row: Row, method: str) -> str:
    return cell.outcome if (cell := getattr(row, method)) else ""


def headline(claims: Sequence[Statement[Row]]) -> str:
    asymmetries = [claim for claim in claims if claim.in_headline]
    by_map, sampled, controlled = (tally(asymmetries, method) for method in METHODS[1:])
    opening = f"Of {by_map.total} published asymmetries that we could refit, {by_map.agreeing} hold by MAP"
    if not sampled.total:
        return opening
    return f"{opening}, {sampled.agreeing} in the posterior, and {controlled.agreeing} against every rival"


def claims_table(sections: Sequence[Section]) -> pd.DataFrame:
    """One row for each claim, agent and method."""
    rows = [
        {"section": section.title, "claim": claim.text, "measure": claim.ours, "agent": row.agent, "method": method}
        | (cell.found._asdict() if cell.found else {})
        | {"outcome": cell.outcome, "detail": cell.detail, "why": row.why if method == "map" else ""}
        for section in sections
        for claim in section.claims
        for row in claim.checks
        for method, cell in zip(METHODS, row.cells, strict=True)
        if cell
    ]
    return pd.DataFrame(rows).drop(columns="trusted")


def conventions_table(dossier: Dossier) -> pd.DataFrame:
    """One row for each published fit whose log we have."""
    tables = {name: audit.recomputed for name, audit in audits_in(dossier).items()}
    return pd.concat(tables, names=["log"]).reset_index()


def overview(claims: Sequence[Statement[Row]]) -> Picture:
    groups = {claim.text: claim.checks for claim in claims if claim.in_headline}
    figure = figures.forest(groups, "The first rate minus the second (difference of rates)")
    caption = (
        "The headline counts the rows that we could refit, so each log of the full task counts three times. Each mark "
        "is a mean."
    )
    alt = f"A forest plot of each asymmetry, by each method. {headline(claims)}."
    return picture(figure, "Every asymmetry that the paper reports", caption, alt)


def write(
    path: Path, sections: Sequence[Section], dossier: Dossier, posteriors: Mapping[str, Posterior],
    notes: Sequence[str], seed: int,
) -> None:  # fmt: skip
    claims = [claim for section in sections for claim in section.claims]
    audits = audits_in(dossier)
    misread: dict[str, dict[str, int]] = {}
    for name, audit in audits.items():
        if audit.misread:
            misread.setdefault(audit.steps[-1].cause, {})[name] = audit.misread
    write_page(
        "schubert2024.html", path, headline=headline(claims), notes=notes, sections=sections, overview=overview(claims),
        standing=standing(claims), outcomes_of=outcomes_of, methods=METHODS, claims=claims,
        anchors={claim.text: f"claim-{place}" for place, claim in enumerate(claims, 1)},
        agreeing=AGREEING, opposing=OPPOSING, sampled=bool(posteriors), seed=seed, audits=audits,
        errors=pd.concat(audit.errors for audit in audits.values()), tolerance=TOLERANCE, misread=misread,
        shortfalls=pd.concat(audit.recomputed["shortfall"] for audit in audits.values()),
        repositories=[AUTHORS, CHAMBON],
        verdicts={name: evidence.posterior.verdict for name, evidence in dossier.items() if evidence.posterior},
        n_posteriors=sum(len(posterior.failures) for posterior in posteriors.values()),
        failures=[
            (name, learner, checks)
            for name, posterior in posteriors.items() for learner, checks in posterior.failures.items() if checks
        ],
    )  # fmt: skip

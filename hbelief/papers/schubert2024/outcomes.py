"""The page's tables, and the rules that turn an estimate into a word."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from hbelief._util.errors import in_prose
from hbelief._util.numerals import number
from hbelief.papers.parts import Picture, Statement
from hbelief.papers.schubert2024.posteriors import Posterior
from hbelief.verdict.averaging import MOST_CHANCE_OF_NO_ASYMMETRY, is_negligible
from hbelief.verdict.findings import Estimate
from hbelief.verdict.on_asymmetry import MOST_NAMED

HOLDS, SURVIVES = AGREEING = "Holds", "Survives"
REVERSED, CONTRADICTED = OPPOSING = "Reversed", "Contradicted"
CONSISTENT, UNCLEAR = "Consistent", "Cannot tell"
EXPLAINED, NEGLIGIBLE = "Better explained", "None to speak of"


class Cell(NamedTuple):
    found: Estimate | None = None
    outcome: str = ""
    detail: str = ""
    digits: int = 3


NO_LOG = Cell(detail="The log is missing.")


class Row(NamedTuple):
    """One claim, of one agent. A cell is None where that analysis does not apply, or was not run."""

    agent: str
    published: Cell | None
    map: Cell | None
    posterior: Cell | None = None
    controls: Cell | None = None
    why: str = ""
    """What makes our MAP figure differ from the published one."""

    @property
    def cells(self) -> tuple[Cell | None, ...]:
        return self.published, self.map, self.posterior, self.controls

    def judged_unless(self, unverified: bool) -> Self:
        """The figures of a log that may not be the authors' say nothing of their claims."""
        if not unverified:
            return self
        published, by_map, posterior, controls = (cell and cell._replace(outcome="") for cell in self.cells)
        why = "the log is unverified, so it is neither judged nor counted."
        return type(self)(self.agent, published, by_map, posterior, controls, why)


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    claims: Sequence[Statement[Row]]
    pictures: Sequence[Picture]


def in_words(found: Estimate, digits: int = 3) -> str:
    mean, lower, upper = (number(value, digits) for value in found[:3])
    return f"{mean} ({lower} to {upper})"


def outcome_of(found: Estimate, expected: int) -> str:
    """`expected` is the sign that the paper claims, or 0 if it claims no difference."""
    if not found.trusted:
        return UNCLEAR
    if not expected:
        return CONTRADICTED if found.sign else CONSISTENT
    return {expected: HOLDS, -expected: REVERSED, 0: UNCLEAR}[found.sign]


def sampled(found: Estimate, expected: int, digits: int = 3) -> Cell:
    return Cell(found, outcome_of(found, expected), "" if found.trusted else "The diagnostics failed.", digits)


def suffices(lead: Estimate) -> Cell:
    """LOO hardly punishes a rate that is not needed, so where the simpler learner is right, a tie is to be expected."""
    cell = sampled(lead, 1, digits=1)
    return cell._replace(outcome=CONSISTENT, detail="a tie") if lead.trusted and not lead.sign else cell


def against_rivals(posterior: Posterior, quantity: str, expected: int) -> Cell:
    """By the rules of every fit's verdict."""
    claim, search = posterior.claims[quantity], posterior.search
    assert search
    found = claim.estimate
    if claim.sign:
        return Cell(found, SURVIVES if claim.sign == expected else REVERSED if expected else CONTRADICTED)
    if found.sign or not found.trusted:
        return Cell(found, UNCLEAR, claim.doubt or "")
    # The four answers are about contrasts, and about the subjects' rates as a whole.
    answer = search.answer(quantity) if quantity == posterior.verdict.contrast else "cannot tell"
    if answer == "explained":
        by = f"By {in_prose(search.explanations(symmetric=True)[:MOST_NAMED])}."
        return Cell(found, EXPLAINED if expected else CONSISTENT, by)
    if ":" not in quantity and is_negligible(found):
        return Cell(found, NEGLIGIBLE if expected else CONSISTENT)
    confused = search.confusions(quantity)[:MOST_NAMED]
    return Cell(found, UNCLEAR, f"Confused with {in_prose(confused, 'or')}." if confused else "")


def preferred_against_rivals(log_odds: float, is_simpler: bool) -> Cell:
    """From the log-odds of the accounts on the paper's winner against those on its other learner."""
    sign = int(np.sign(log_odds)) * (abs(log_odds) >= -logit(MOST_CHANCE_OF_NO_ASYMMETRY))
    outcome = {1: SURVIVES, 0: CONSISTENT if is_simpler else UNCLEAR, -1: REVERSED}[sign]
    return Cell(Estimate(log_odds, np.nan, np.nan, True), outcome, digits=1)

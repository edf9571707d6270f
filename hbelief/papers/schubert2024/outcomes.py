"""The page's tables, and the rules that turn an estimate into a word."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from hbelief._util.numerals import number
from hbelief.papers.parts import Picture, Statement
from hbelief.verdict.claims import Claim
from hbelief.verdict.findings import Estimate

HOLDS, SURVIVES = AGREEING = "Holds", "Survives"
REVERSED, CONTRADICTED = OPPOSING = "Reversed", "Contradicted"
CONSISTENT, UNCLEAR, VANISHES = "Consistent", "Cannot tell", "Does not survive"
SHRINKS, WIDENS = "The estimate shrinks.", "The interval still holds the estimate without controls."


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


def under_controls(claim: Claim, expected: int) -> Cell:
    """By the rule of every fit's verdict: the interval must exclude 0 with no control, with each, and with all."""
    found, plain = claim.finding.estimate, claim.family[0].estimate
    if claim.sign:
        return Cell(found, SURVIVES if claim.sign == expected else REVERSED if expected else CONTRADICTED)
    vanished = claim.vanished and plain.sign == expected
    if found.sign or not found.trusted:
        return Cell(found, VANISHES if vanished else UNCLEAR, claim.doubt or "")
    if vanished:
        return Cell(found, VANISHES, WIDENS if found.lower <= plain.mean <= found.upper else SHRINKS)
    # A wider interval does not turn a contradiction into support.
    return Cell(found, CONSISTENT if not expected and outcome_of(plain, 0) == CONSISTENT else UNCLEAR)

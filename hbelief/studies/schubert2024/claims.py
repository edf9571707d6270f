"""The paper's claims about learning, each as published, by our MAP fits, by the posterior and under the controls."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from hbelief.errors import in_prose
from hbelief.inference.claims import Claim as Ruling
from hbelief.inference.findings import Estimate
from hbelief.learners.lookup import get_learner
from hbelief.report.wording import number
from hbelief.studies.schubert2024 import llama
from hbelief.studies.schubert2024.conventions import CAUSES, Step
from hbelief.studies.schubert2024.evidence import Evidence, estimate_from, mean_of, mean_probability, pp_of
from hbelief.studies.schubert2024.posteriors import Posterior

HOLDS, SURVIVES, CONSISTENT = AGREEING = "Holds", "Survives", "Consistent"
UNCLEAR, VANISHES = "Cannot tell", "Does not survive"
REVERSED, CONTRADICTED = OPPOSING = "Reversed", "Contradicted"


class Cell(NamedTuple):
    found: Estimate | None = None
    outcome: str = ""
    detail: str = ""
    digits: int = 3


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


class Claim(NamedTuple):
    text: str
    measure: str
    rows: Sequence[Row]
    is_printed_asymmetry: bool = False
    is_about_regret: bool = False


NO_LOG = Cell(detail="The log is missing.")


def outcome_of(found: Estimate, expected: int) -> str:
    """`expected` is the sign that the paper claims, or 0 if it claims no difference."""
    if not found.trusted:
        return UNCLEAR
    if not expected:
        return CONTRADICTED if found.sign else CONSISTENT
    return {expected: HOLDS, -expected: REVERSED, 0: UNCLEAR}[found.sign]


def under_controls(ruling: Ruling, expected: int) -> Cell:
    """By the rule of every fit's verdict: the interval must exclude 0 with no control, with each, and with all."""
    found, (plain, *_) = ruling.finding.estimate, ruling.family
    if ruling.sign:
        return Cell(found, SURVIVES if ruling.sign == expected else REVERSED if expected else CONTRADICTED)
    if not expected and found.trusted and not found.sign:
        return Cell(found, CONSISTENT)
    outcome = VANISHES if ruling.vanished and plain.estimate.sign == expected else UNCLEAR
    # An interval that includes 0 speaks for itself.
    return Cell(found, outcome, "" if found.trusted and not found.sign else ruling.doubt or "")


def _sampled(found: Estimate, expected: int) -> Cell:
    return Cell(found, outcome_of(found, expected), "" if found.trusted else "The diagnostics failed.")


def _moves(steps: Sequence[Step], measure: Callable[[pd.DataFrame], float], digits: int) -> str:
    """How far the figure moves as each of the authors' conventions is dropped."""
    moves = [(after.cause, measure(after.table) - measure(before.table)) for before, after in pairwise(steps)]
    named = [f"{CAUSES[cause]} ({by:+.{digits}f})".replace("-", "−") for cause, by in moves if round(by, digits)]
    return f"{in_prose(named)}." if named else ""


def asymmetry(evidence: Evidence, learner: str, expected: int, quantity: str = "asymmetry") -> Row:
    contrast = next(each for each in get_learner(learner).contrasts if each.name == quantity)

    def difference(fits: pd.DataFrame) -> Estimate:
        return mean_of(fits.loc[learner, contrast.first] - fits.loc[learner, contrast.second])

    def cell(fits: pd.DataFrame) -> Cell:
        first, second = (number(fits.loc[learner, each].mean(), 3) for each in (contrast.first, contrast.second))
        return Cell(found := difference(fits), outcome_of(found, expected), f"rates {first} and {second}")

    row = _by_map(evidence, cell, lambda fits: difference(fits).mean)
    if not (posterior := evidence.posterior):
        return row
    return row._replace(
        posterior=_sampled(posterior.estimates[learner, quantity], expected),
        controls=under_controls(posterior.claims[learner, quantity], expected),
    )


def preference(evidence: Evidence, learner: str) -> Row:
    """That this one of the paper's two learners accounts better for the choices."""
    [other] = (each for each in evidence.experiment.learners if each != learner)

    def cell(fits: pd.DataFrame) -> Cell:
        pp = pp_of(fits, learner)
        # The paper's own rule: the higher mean wins.
        return Cell(
            mean_probability(pp),
            HOLDS if pp.mean() > 0.5 else REVERSED,
            f"the better for {(pp > 0.5).sum()} of {len(pp)}",
        )

    row = _by_map(evidence, cell, lambda fits: pp_of(fits, learner).mean())
    if not (posterior := evidence.posterior):
        return row
    plain, controlled = posterior.lead(learner, other), posterior.lead(*map(posterior.controlled, (learner, other)))
    if len(get_learner(learner).parameters) < len(get_learner(other).parameters):
        return row._replace(posterior=_suffices(plain), controls=_suffices(controlled))
    controls = _sampled(controlled, 1)
    if plain.sign > 0 and controlled.trusted:
        controls = controls._replace(outcome={1: SURVIVES, 0: VANISHES, -1: REVERSED}[controlled.sign])
    return row._replace(posterior=_sampled(plain, 1)._replace(digits=1), controls=controls._replace(digits=1))


def _suffices(lead: Estimate) -> Cell:
    """LOO hardly punishes a rate that is not needed, so where the simpler learner is right, a tie is to be expected."""
    cell = _sampled(lead, 1)._replace(digits=1)
    return cell._replace(outcome=CONSISTENT, detail="a tie") if lead.trusted and not lead.sign else cell


def _by_map(evidence: Evidence, cell: Callable[[pd.DataFrame], Cell], measure: Callable[[pd.DataFrame], float]) -> Row:
    published = evidence.experiment.published
    return Row(
        evidence.experiment.label,
        None if published is None else cell(published)._replace(outcome=""),
        NO_LOG if evidence.ours is None else cell(evidence.ours),
        why=_moves(evidence.audit.steps, measure, digits=3) if evidence.audit else "",
    )


def llama_effect(steps: Sequence[Step], posteriors: Mapping[str, Posterior], predictor: str, expected: int) -> Row:
    quantity = f"asymmetry:{predictor}"
    published, ours = (estimate_from(each.table.loc[quantity]) for each in (steps[0], steps[-1]))
    why = _moves(steps, lambda effects: effects.loc[quantity, "mean"], digits=4)
    row = Row(
        "Four Llama 2 models", Cell(published, digits=4), Cell(ours, outcome_of(ours, expected), digits=4), why=why
    )
    if llama.BY_RUNS not in posteriors:
        return row
    by_runs, by_models = (posteriors[each] for each in (llama.BY_RUNS, llama.BY_MODELS))
    joint, grouped = (each.estimates[llama.LEARNER, quantity] for each in (by_runs, by_models))
    controls = under_controls(by_runs.claims[llama.LEARNER, quantity], expected)
    if grouped.sign != expected and joint.sign == expected:
        controls = controls._replace(outcome=VANISHES if grouped.trusted else UNCLEAR)
    between = "{} ({} to {})".format(*(number(each, 4) for each in grouped[:3])) if grouped.trusted else "unknown"
    detail = f"{controls.detail} With a term for each model, and no controls, it is {between}.".strip()
    return row._replace(
        posterior=_sampled(joint, expected)._replace(digits=4), controls=controls._replace(detail=detail, digits=4)
    )

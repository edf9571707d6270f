"""The paper's claims about learning, each as published, by our MAP fits, by the posterior and against its rivals."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief._util.numerals import number
from hbelief.learners.contrast import Contrast
from hbelief.learners.lookup import get_learner
from hbelief.papers.parts import Statement
from hbelief.papers.schubert2024.conventions import CAUSES, Step
from hbelief.papers.schubert2024.evidence import Evidence, difference_of, mean_of, mean_probability, pp_of
from hbelief.papers.schubert2024.outcomes import (
    HOLDS,
    NO_LOG,
    REVERSED,
    Cell,
    Row,
    against_rivals,
    outcome_of,
    preferred_against_rivals,
    sampled,
    suffices,
)
from hbelief.report import names

DIFFERENCE = "the learning rate for good news minus that for bad news"


def asymmetry(
    text: str, everyone: Sequence[Evidence], learner: str, expected: int = 1, quantity: str = "asymmetry",
    measure: str = DIFFERENCE,
) -> Statement[Row]:  # fmt: skip
    """`expected` is the sign that the paper claims, or 0 if it claims that there is none."""
    rows = [
        _asymmetry(evidence, learner, expected, quantity).judged_unless(evidence.unverified) for evidence in everyone
    ]
    printed = bool(expected) and all(evidence.experiment.published is not None for evidence in everyone)
    return Statement(text, f"{measure}, under the learner {learner}", rows, in_headline=printed)


def preference(text: str, everyone: Sequence[Evidence], learner: str) -> Statement[Row]:
    """That this one of the paper's two learners accounts better for the choices."""
    rows = [_preference(evidence, learner).judged_unless(evidence.unverified) for evidence in everyone]
    [other] = (rival for rival in everyone[0].experiment.learners if rival != learner)
    by_bic = "mean posterior probability, by BIC"
    units = [by_bic, by_bic, "lead in elpd, ± 2 standard errors", "log-odds"]
    return Statement(text, f"the evidence for the learner {learner} against {other}", rows, units=units)


def stronger(text: str, first: Evidence, second: Evidence, learner: str) -> Statement[Row]:
    """That the first agent's asymmetry is the larger."""

    size = partial(_by_subject, learner=learner, contrast=_contrast(learner, "asymmetry"))

    def cell(one: pd.DataFrame | None, other: pd.DataFrame | None) -> Cell:
        return NO_LOG if one is None or other is None else between(size(one), size(other), paired=False)

    published = cell(first.experiment.published, second.experiment.published)._replace(outcome="")
    row = Row(f"{first.experiment.label} against {second.experiment.label}", published, cell(first.ours, second.ours))
    measure = f"the first agent’s asymmetry minus the second’s, under the learner {learner}"
    return Statement(text, measure, [row.judged_unless(first.unverified or second.unverified)], is_minor=True)


def between(first: pd.Series, second: pd.Series, paired: bool, expected: int = 1) -> Cell:
    """The first minus the second, over subjects."""
    found = mean_of(first - second) if paired else difference_of(first, second)
    return Cell(found, outcome_of(found, expected), f"{number(first.mean(), 3)} against {number(second.mean(), 3)}")


def causes(steps: Sequence[Step], measure: Callable[[pd.DataFrame], float], digits: int = 3) -> str:
    """How far a figure moves as each of the authors' conventions is dropped."""
    moves = [(after.cause, measure(after.table) - measure(before.table)) for before, after in pairwise(steps)]
    named = [f"{CAUSES[cause]} ({by:+.{digits}f})".replace("-", "−") for cause, by in moves if round(by, digits)]
    return f"{in_prose(named)}." if named else ""


def rates_in_words(everyone: Sequence[Evidence], learner: str) -> str:
    """What panels of rates show, for a reader who cannot see them."""
    rates = [name for name in get_learner(learner).parameter_names if name != "beta"]
    symbols = in_prose(names.quantity(rate, learner).symbol for rate in rates)
    said = [
        f"{in_prose(number(fits.loc[learner, rate].mean()) for rate in rates)} for {evidence.experiment.label}"
        for evidence in everyone
        if (fits := evidence.experiment.published) is not None
    ]
    return f"In the authors’ fits, the learning rates {symbols} average {'; '.join(said)}."


def _contrast(learner: str, quantity: str) -> Contrast:
    return next(contrast for contrast in get_learner(learner).contrasts if contrast.name == quantity)


def _by_subject(fits: pd.DataFrame, learner: str, contrast: Contrast) -> pd.Series:
    return fits.loc[learner, contrast.first] - fits.loc[learner, contrast.second]


def _asymmetry(evidence: Evidence, learner: str, expected: int, quantity: str) -> Row:
    contrast = _contrast(learner, quantity)
    difference = partial(_by_subject, learner=learner, contrast=contrast)

    def cell(fits: pd.DataFrame) -> Cell:
        first, second = (number(fits.loc[learner, rate].mean(), 3) for rate in (contrast.first, contrast.second))
        return Cell(found := mean_of(difference(fits)), outcome_of(found, expected), f"rates {first} and {second}")

    row = _by_map(evidence, cell, lambda fits: difference(fits).mean())
    if not (posterior := evidence.posterior):
        return row
    controls = against_rivals(posterior, quantity, expected)
    return row._replace(posterior=sampled(posterior.estimates[learner, quantity], expected), controls=controls)


def _preference(evidence: Evidence, learner: str) -> Row:
    [other] = (rival for rival in evidence.experiment.learners if rival != learner)

    def cell(fits: pd.DataFrame) -> Cell:
        pp = pp_of(fits, learner)
        # The paper's own rule: the higher mean wins.
        outcome = HOLDS if pp.mean() > 0.5 else REVERSED
        return Cell(mean_probability(pp), outcome, f"better for {(pp > 0.5).sum()} of {len(pp)} subjects")

    row = _by_map(evidence, cell, lambda fits: pp_of(fits, learner).mean())
    if not (posterior := evidence.posterior):
        return row
    lead, is_simpler = (
        posterior.lead(learner, other),
        len(get_learner(learner).parameters) < len(get_learner(other).parameters),
    )
    return row._replace(
        posterior=suffices(lead) if is_simpler else sampled(lead, 1, digits=1),
        controls=preferred_against_rivals(posterior.log_odds(learner, other), is_simpler),
    )


def _by_map(evidence: Evidence, cell: Callable[[pd.DataFrame], Cell], measure: Callable[[pd.DataFrame], float]) -> Row:
    published = evidence.experiment.published
    return Row(
        evidence.experiment.label,
        None if published is None else cell(published)._replace(outcome=""),
        NO_LOG if evidence.ours is None else cell(evidence.ours),
        why=causes(evidence.audit.steps, measure) if evidence.audit else "",
    )

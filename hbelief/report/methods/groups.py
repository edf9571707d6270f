"""How group-level effects and individual differences were estimated."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hbelief._util.errors import in_prose
from hbelief.inference.formulas.pairings import pairings_of
from hbelief.inference.individual_differences import is_of_sample
from hbelief.report.references import cite_by_name
from hbelief.verdict.individual_differences import pairing_in_words

if TYPE_CHECKING:
    from hbelief.results.result import Result


def formulas(result: Result) -> str:
    if not result.design.terms or result.effects.empty:
        return ""
    settings, design = result.settings, result.design
    entered = (
        "Each term also entered every parameter that no formula exempted."
        if settings.share_predictors
        else "Terms entered only the parameters named and those of add-ons, or all those of a learner without them."
    )
    named = (
        " The parameters that a formula named differed with its terms, on the link scale, and the rest were shared; a "
        "learner without a named rate split its own rates."
    ) * design.asks_about_conditions
    # hbelief 0.1 saved no estimates by condition, and shared no parameter.
    by_condition = (
        f"fitted all of a subject's conditions at once by MAP.{named} Each free value had its parameter's prior, and "
        "counted in BIC. We"
        if any(fit.conditions is not None for fit in result.map_fits.values())
        else "fitted each subject's conditions apart by MAP and"
    )
    two_stage = (
        f" In the two-stage analysis, we {by_condition} regressed the estimates on "
        "the fixed terms by least squares, with standard errors clustered by subject (CR2), and the degrees of "
        f"freedom of {cite_by_name('bell2002')}."
        if design.splits_subjects
        else " In the two-stage analysis, we regressed subjects' MAP estimates on the fixed terms by least squares."
    )
    two_stage += " We report its effects with 95% confidence intervals."
    joint = (
        " In the hierarchical models the terms were linear on the link scale, with predictors centred and numeric ones "
        "divided by two standard deviations, or by their range if they took two values. Terms that varied "
        "between subjects or groups had the same priors on their standard deviations as subjects' parameters. Effects "
        "on the natural scale are differences between population means, averaged over the other predictors and "
        "computed for each draw. We report them with 95% credible intervals."
    )
    specified = [f"We specified {in_prose(own.text for own in design.formulas)}. {entered}"] if design.formulas else []
    specified += [
        f"Every parameter had a term for {'the' if own.kind == 'retest' else 'odd against even'} {own.named}"
        f"{'s' * (own.kind == 'split_half')}, which varied between subjects."
        for own in design.occasions
    ]
    return f"{' '.join(specified)}{two_stage if result.map_fits else ''}{joint if result.posterior_fits else ''}" + (
        " No interval was adjusted for the number of effects."
    )


def correlations(result: Result) -> str:
    if result.correlations.empty:
        return ""
    pairings = pairings_of(result.design).values()
    two_stage = (
        " The two-stage figure was Pearson's correlation of the MAP estimates, with a 95% confidence interval from "
        "Fisher's transformation."
    )
    of_sample = [is_of_sample(own, result.design) for own in pairings]
    sentences = {
        " For a trait, the joint figure was the correlation of the subjects' own parameters in each posterior draw, on "
        "the natural scale, with the sampling error of Fisher's z added.": any(of_sample),
        f" {'Otherwise it' if any(of_sample) else 'The joint figure'} was the correlation of the parameters "
        "themselves, on the natural scale, among new subjects from each draw of the population, whose predictors were "
        "like those observed.": not all(of_sample),
        " For a trait we weighted those by the Bayesian bootstrap.": any(
            own.trait is not None and not is_of_sample(own, result.design) for own in pairings
        ),
        " We report the joint figure with a 95% credible interval.": True,
    }
    joint = "".join(sentence for sentence, holds in sentences.items() if holds)
    return (
        f"We estimated each parameter's {'; and its '.join(map(pairing_in_words, pairings))}."
        f"{two_stage if result.map_fits else ''}{joint if result.posterior_fits else ''}"
    )

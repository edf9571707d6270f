"""The answer on the asymmetry, in words."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import percent
from hbelief.learners.contrast import Contrast
from hbelief.learners.library.rates import SYMMETRIC, of_chosen_option, unchosen_news_of
from hbelief.verdict.averaging import NEGLIGIBLE, Answer, Search, is_sizeable
from hbelief.verdict.claims import Claim

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

MOST_NAMED = 3
_CANNOT_TELL = "Cannot tell whether learning is asymmetric"
_WOULD_HELP = (
    "More subjects would help, and so would a task that is made for this question: hbelief has the tasks diagnostic "
    "and diagnostic-partial, and its design command makes others."
)
_MOST_SUPPORT_FOR_OTHERS = 0.05


class Conclusion(NamedTuple):
    answer: Answer
    contrast: str | None
    """The one that it is about."""
    explanations: Sequence[str]
    headline: str
    sentences: Sequence[str]


def as_estimated(claim: Claim, what: str) -> str:
    """What a learner estimates, which without a search says nothing of the subjects."""
    mean = claim.estimate._replace(lower=math.nan, upper=math.nan)
    return f"The {claim.finding.learner} learner estimates the {what} at {mean}, but no rivals were searched for."


def on_asymmetry(
    result: Result, search: Search | None, focal: LearnerRecord, claims: Mapping[str, Claim], winner: str | None
) -> Conclusion:
    contrast = max(focal.contrasts, key=lambda pair: abs(claims[pair.name].estimated_sign))
    verb = "averages" if len(result.log.subjects) > 1 else "is"
    figures = ", and ".join(
        f"{_difference(focal, pair)} {verb} {claims[pair.name].estimate}" for pair in focal.contrasts
    )
    if search and claims[contrast.name].average:
        return _searched(result, search, focal, contrast, claims, figures)
    headline, sentences = _unsearched(result, focal, claims[contrast.name], figures, winner)
    return Conclusion("cannot tell", contrast.name, [], headline, sentences)


def _difference(learner: LearnerRecord, pair: Contrast) -> str:
    first, second = (learner.called(rate).name for rate in (pair.first, pair.second))
    shared, is_for, rest = second.partition(" for ")
    return (
        f"the {first} minus {f'that for {rest}' if is_for and first.startswith(shared + is_for) else f'the {second}'}"
    )


def _unsearched(
    result: Result, focal: LearnerRecord, claim: Claim, figures: str, winner: str | None
) -> tuple[str, list[str]]:
    main, n_subjects = claim.finding, len(result.log.subjects)
    if n_subjects == 1:
        found = f"For this subject, under the {main.learner} learner, {figures}."
        return "One subject cannot speak for a population.", [found]
    source = f"{'in a hierarchical fit of' if main.posterior else 'over MAP fits of'} {counted(n_subjects, 'subject')}"
    sentences = [f"Under the {main.learner} learner, {figures}, {source}."]
    for pair in () if main.posterior else focal.contrasts:
        if n_unused := int(result.unused(focal, "map")[pair.name].sum()):
            left_out = f"{counted(n_unused, 'subject')} whose trials never use one of its rates"
            sentences.append(f"The {pair.name} leaves out {left_out}.")
    sentences += [claim.doubt] if claim.doubt else []
    if main.estimate.trusted and not main.estimate.sign:
        sentences.append("More subjects, or more trials for each, would narrow it.")
        if winner == main.learner and not focal.add_ons and SYMMETRIC in set(result.comparison["learner"]):
            sentences.append("This learner can still do best if its estimates for subjects differ in both directions.")
    if claim.family[0].learner == focal.base != focal.name:
        sentences.append(f"Without its add-ons it is {claim.plain}.")
    return f"{_CANNOT_TELL}." if claim.doubt else as_estimated(claim, main.quantity), sentences


def _searched(
    result: Result, search: Search, focal: LearnerRecord, contrast: Contrast, claims: Mapping[str, Claim], figures: str
) -> Conclusion:
    claim, answer = claims[contrast.name], search.answer(contrast.name)
    # No other pair of rates may leave room for an asymmetry, and nor may chains that did not converge.
    is_open = any(search.answer(pair.name) in ("asymmetry", "cannot tell") for pair in focal.contrasts)
    answer = "asymmetry" if claim.sign else "cannot tell" if is_open or not claim.estimate.trusted else answer
    is_withheld = answer == "cannot tell" and bool(claim.estimate.sign or not claim.estimate.trusted)
    symmetric = answer == "explained"
    names = search.confusions(contrast.name) if answer == "cannot tell" else search.explanations(symmetric)
    names, plain = [] if is_withheld else names, search.plain(contrast.name)
    pairs = search.lookalikes(symmetric or answer == "cannot tell").items()
    lookalikes = {one: other for one, other in pairs if one in names and other not in names}
    either = [f"{name} (or {lookalikes[name]})" if name in lookalikes else name for name in names[:MOST_NAMED]]
    listed = in_prose(either, "or" if answer == "cannot tell" else "and") if names else ""

    n_subjects, best = counted(len(result.log.subjects), "subject"), search.accounts.iloc[0]
    sentences = [
        f"The search tried {counted(len(search.accounts), 'account')} of the choices of {n_subjects}.",
        f"Over these accounts, each weighed by its support, {figures}.",
    ]
    if claim.doubt and ((claim.average and claim.average.if_present.sign) or not claim.estimate.trusted):
        sentences.append(claim.doubt)
    if not math.isnan(plain.mean):
        sentences.append(f"With no rival explanation allowed for, the {focal.called(contrast.name).name} is {plain}.")
    having = f", with {in_prose(own)}" if (own := search.explanations()) else ""
    sentences.append(
        f"The best account is {'the plain learner ' * (best['learner'] == best['base'])}{best['learner']}{having}."
    )
    if claim.average and not (claim.doubt and claim.average.if_present.sign):
        none = claim.average.chance_of_none
        share = "under 1%" if none < 0.01 else "over 99%" if none > 0.99 else percent(none)
        sentences.append(f"Accounts with equal rates have {share} of the support.")
    sentences += [f"This log cannot tell {one} from {other}." for one, other in lookalikes.items()]

    if answer == "asymmetry":
        wording = _wording(result, search, focal, contrast)
        news = wording.positive if claim.sign > 0 else wording.negative
        is_reversal = is_sizeable(plain) and plain.sign != claim.sign
        ending = ": allowing for rivals reverses the asymmetry" if is_reversal else ", and no rival explains it away"
        headline = f"On average, subjects learn more from {news}{ending}."
    elif answer == "explained":
        what = "What looks like an asymmetry is" if is_sizeable(plain) else "The choices are"
        headline = f"{what} better explained by {listed}{'' if is_sizeable(plain) else ' than by an asymmetry'}."
    elif answer == "none":
        besides = f" The choices do show {listed}." if names else ""
        headline = f"There is no asymmetry to speak of: on average the rates are within {NEGLIGIBLE}.{besides}"
    else:
        headline = f"{_CANNOT_TELL}: this log confuses that with {listed}." if names else f"{_CANNOT_TELL}."
        if not is_withheld:
            sentences.append(_WOULD_HELP)
    return Conclusion(answer, contrast.name, names, headline, sentences)


def _wording(result: Result, search: Search, focal: LearnerRecord, contrast: Contrast) -> Contrast:
    """Some learners' wording speaks of unchosen options too, which needs evidence about those."""
    unsupported = ["named"]
    if result.log.lanes.forgone.any():
        others = search.accounts[search.accounts["base"] != focal.base]
        differing = others["support"][others["base"].map(unchosen_news_of).notna()].sum()
        unsupported = ["named", "implied"] if differing > _MOST_SUPPORT_FOR_OTHERS else []
    return of_chosen_option(contrast, focal.base) if unchosen_news_of(focal.base) in unsupported else contrast

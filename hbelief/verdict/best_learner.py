"""The answer where an asymmetry is not the question: which learner is best, and its parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import estimate, interval, percent
from hbelief.learners.library.rates import SYMMETRIC, TABLE
from hbelief.learners.lookup import BUILT_IN, LIBRARY
from hbelief.verdict.averaging import Search
from hbelief.verdict.claims import leading_among
from hbelief.verdict.findings import MIN_SUBJECTS, Finding, finding_of, name_in_prose
from hbelief.verdict.ranking import Ranking

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


def _stem(learner: LearnerRecord) -> str:
    """The same for all that differ only in their rates, timing and add-ons."""
    name = learner.base.partition("+")[0]
    return SYMMETRIC if name in TABLE else name


def is_for_a_task(learner: LearnerRecord) -> bool:
    """Whether it is one of the library's beyond those for any log, or scores times."""
    return learner.built_in and learner.base not in BUILT_IN


def _is_as_published(learner: LearnerRecord) -> bool:
    name = _stem(learner)
    return learner.built_in and name in LIBRARY.keys() - BUILT_IN.keys() and bool(LIBRARY[name].contrasts)


def is_about_asymmetry(result: Result) -> bool:
    """A pair of rates that a learner was published with does not make it so, and nor does one that trails another
    model altogether. A search does."""
    with_pair, leader = [learner for learner in result.learners if learner.contrasts], result.ranked_learners[0]
    if result.settings.searches:
        return bool(with_pair)
    asked = [learner for learner in with_pair if not _is_as_published(learner)]
    return any(_stem(learner) == _stem(leader) or not is_for_a_task(leader) for learner in asked)


def on_best_learner(
    result: Result, search: Search | None, ranking: Ranking | None
) -> tuple[str, list[str], list[Finding]]:
    """A headline, its sentences, and the leading learner's parameters."""
    ranked = sorted(result.ranked_learners, key=lambda learner: not (ranking and learner.name == ranking.leader))
    leader, sentences = leading_among(result, ranked), [ranking.reason] if ranking else []
    if search:
        best, names = search.accounts.iloc[0], search.explanations()
        headline = f"Of {counted(len(search.accounts), 'account')}, the most probable is {best['learner']}."
        allows = f", and allows for {in_prose(names)}" if names else ""
        sentences.insert(0, f"It has {percent(best['support'])} of the support{allows}.")
    elif not ranking:
        headline = f"Only {leader.name} was fitted."
    elif ranking.decisive:
        headline = f"{leader.name} accounts best for the choices{' and their times' * bool(leader.times_hash)}."
    else:
        headline = "Cannot tell which learner is best."
    findings = [finding_of(result, leader.name, name) for name in leader.parameters]
    return headline, [*sentences, *_on_parameters(result, findings)], findings


def _on_parameters(result: Result, findings: list[Finding]) -> list[str]:
    n_subjects = len(result.log.subjects)

    def has_interval(finding: Finding) -> bool:
        """A t interval of a handful of estimates would run far outside a parameter's range."""
        return bool(finding.posterior or (n_subjects >= MIN_SUBJECTS and finding.estimate.trusted))

    def written(finding: Finding) -> str:
        mean, lower, upper, trusted = finding.estimate
        within = interval(lower, upper) if trusted else "not converged"
        return (
            f"{name_in_prose(result, finding.learner, finding.quantity)} is {estimate(mean)}"
            + f" ({within})" * has_interval(finding)
        )

    if not findings:
        return []
    first = findings[0]
    if n_subjects == 1:
        what = "this subject's estimates"
    elif first.posterior:
        what = f"the population's means in a hierarchical fit of {n_subjects:,} subjects"
    else:
        what = f"the means of {n_subjects:,} subjects' MAP estimates"
    kind = "credible" if first.posterior else "confidence"
    intervals = f", with 95% {kind} intervals," * any(map(has_interval, findings))
    return [f"Under {first.learner}, {what}{intervals} are as follows: {in_prose(map(written, findings))}."]

"""What may be concluded from a result, by fixed rules, and the conclusion in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hbelief._util.errors import in_prose
from hbelief.verdict.averaging import Answer, Search
from hbelief.verdict.best_learner import is_about_asymmetry, on_best_learner
from hbelief.verdict.claims import Claim, claim_of, leading_among, with_posteriors
from hbelief.verdict.diagnostics import failed_checks, on_unmixed_subjects
from hbelief.verdict.findings import MIN_SUBJECTS, Estimate, Finding, finding_of, name_in_prose
from hbelief.verdict.individual_differences import on_reliability, on_trait
from hbelief.verdict.notes import effect_in_words
from hbelief.verdict.on_asymmetry import MOST_NAMED, Conclusion, on_asymmetry
from hbelief.verdict.ranking import Ranking, on_equal_rates, rank_by_bic, rank_by_loo

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_MOST_NAMED = 2


@dataclass(frozen=True)
class Verdict:
    """What may be concluded from a result. Printing it gives the conclusion in words.

    Attributes
    ----------
    answer : {"asymmetry", "none", "explained", "cannot tell"}
        There is an asymmetry, there is none to speak of, something else explains the choices better, or the data cannot
        tell.
    contrast : str or None
        The name of the pair of rates that the answer is about, if any learner has one.
    explanations : list of str
        What explains the choices better, what the asymmetry is confused with, or what else the choices show.
    failures : dict of list
        By learner, the checks that its fit failed, in words.
    winner : str or None
        The learner that is clearly best, if one is.
    map_ranking, posterior_ranking : Ranking or None
        The comparison of the learners by BIC, and by cross-validation.
    claims : dict of Claim
        By quantity: the leading learner's contrasts, and the effects on whatever the formulas name.

    Examples
    --------
    >>> verdict = hb.load("hbelief-demo").verdict
    >>> verdict.answer, verdict.winner, verdict.failures
    ('asymmetry', 'asymmetric', {})
    """

    answer: Answer
    contrast: str | None
    explanations: Sequence[str]
    conclusion: str
    reasons: list[str]
    """Paragraphs: one on the asymmetry or the best learner, one for each effect, and any on caveats and the rest."""
    failures: Mapping[str, Sequence[str]]
    winner: str | None
    map_ranking: Ranking | None
    posterior_ranking: Ranking | None
    contrasts: list[Finding]
    """Those of the leading learner first, and then by rank."""
    claims: Mapping[str, Claim]
    search: Search | None
    """With sampled draws in the place of approximate ones, where there are any."""
    parameters: Sequence[Finding] = ()
    """Those of the leading learner, where an asymmetry is not the question."""

    @property
    def asymmetry(self) -> int:
        """The sign of the asymmetry that is claimed of the subjects.

        Returns
        -------
        int
            1 if they learn more from good or confirming news, -1 if less, and 0 if nothing is claimed.

        Examples
        --------
        >>> hb.load("hbelief-demo").verdict.asymmetry
        1
        """
        return self.claims[self.contrast].sign if self.contrast else 0

    @property
    def estimate(self) -> Estimate | None:
        """The estimate of the asymmetry to quote.

        Returns
        -------
        Estimate or None
            Over all accounts or, where there was no search, under the leading learner. None if no learner has a pair of
            rates.

        Examples
        --------
        >>> round(hb.load("hbelief-demo").verdict.estimate.mean, 2)
        0.21
        """
        return self.claims[self.contrast].estimate if self.contrast else None

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The estimate to quote for each contrast and effect.

        Returns
        -------
        dict of Estimate
            By names such as `"asymmetry"` and `"asymmetry:group[patient]"`.

        Examples
        --------
        >>> estimates = hb.load("hbelief-demo").verdict.estimates
        >>> {name: round(estimate.lower, 2) for name, estimate in estimates.items()}
        {'asymmetry': 0.13}
        """
        return {quantity: claim.estimate for quantity, claim in self.claims.items()}

    @property
    def effects(self) -> dict[str, int]:
        """The sign that is claimed for each effect of a formula.

        Returns
        -------
        dict of int
            By the effect's name: 1, -1, or 0 if nothing is claimed.

        Examples
        --------
        >>> log = hb.read_log("hbelief-demo/choices.csv", columns={"late": "subject > 25"})
        >>> hb.fit(log, "rw", formulas="beta ~ late", method="map").verdict.effects
        {'beta:late': 0}
        """
        return {quantity: claim.sign for quantity, claim in self.claims.items() if ":" in quantity}

    @property
    def headline(self) -> str:
        """The conclusion in a sentence. If any fit failed its diagnostics, that comes first.

        Returns
        -------
        str
            As the report opens.

        Examples
        --------
        >>> print(hb.load("hbelief-demo").verdict.headline)
        On average, subjects learn more from good news than from bad news, and no rival explains it away.
        """
        return self.after_failures(self.conclusion, self.reasons)[0]

    @property
    def paragraphs(self) -> list[str]:
        """The reasons for the conclusion.

        Returns
        -------
        list of str
            One paragraph on the asymmetry or the best learner, one for each effect, and any on caveats.

        Examples
        --------
        >>> print(hb.load("hbelief-demo").verdict.paragraphs[0])
        The search tried ... accounts of the choices of 50 subjects. ... averages 0.208 ...
        """
        return self.after_failures(self.conclusion, self.reasons)[1]

    def after_failures(self, headline: str, paragraphs: list[str]) -> tuple[str, list[str]]:
        """Any fit that failed its diagnostics comes first in both."""
        if not self.failures:
            return headline, paragraphs
        which = in_prose(self.failures) if len(self.failures) <= _MOST_NAMED else f"{len(self.failures)} fits"
        checks = " ".join(f"The fit of {name} has {in_prose(failed)}." for name, failed in self.failures.items())
        advice = "The report's diagnostics say what to do."
        return f"The diagnostics of {which} failed. {headline}", [f"{checks} {advice}", *paragraphs]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.paragraphs])


def verdict_on(result: Result) -> Verdict:
    ranked = result.ranked_learners
    failures = {name: failed_checks(fit) for name, fit in result.posterior_fits.items() if fit.failures}
    by_bic = by_loo = None
    if result.map_fits and len(ranked) > 1:
        by_bic = rank_by_bic(result.comparison.set_index("learner"), len(result.log.subjects))
    if result.posterior_fits and len(ranked) > 1:
        by_loo = rank_by_loo(result.loo_by_subject(), list(failures))
    ranking = by_loo or by_bic
    winner = ranking.leader if ranking and ranking.decisive else None
    search = result.search and with_posteriors(result.search, result)
    focal = leading_among(result, [learner for learner in ranked if learner.contrasts] or ranked)
    claims = {pair.name: claim_of(result, search, focal, pair.name, winner) for pair in focal.contrasts}
    found = on_asymmetry(result, search, focal, claims, winner) if claims else _untested(search)
    if is_about_asymmetry(result):
        headline, first, parameters = found.headline, found.sentences, list[Finding]()
        aside = on_equal_rates(result, by_loo) if by_loo else by_bic.reason if by_bic else ""
    else:
        headline, first, parameters = on_best_learner(result, search, ranking)
        aside = " ".join(found.sentences)
    paragraphs = [" ".join(first)]
    for learner, quantity in _effects_asked_about(result, focal):
        claims[quantity] = claim_of(result, search, learner, quantity, winner)
        on_effect = _on_effect(result, search, claims[quantity], named=learner is not focal)
        paragraphs.append(on_effect + on_trait(result, claims[quantity]))
    paragraphs += on_reliability(result, claims)
    is_untested = any(claim.needs_search and claim.estimated_sign for claim in claims.values())
    caveat = _on_missing_search(result) * is_untested
    closing = [aside, caveat] if parameters else [caveat, aside]
    if search and by_bic and not by_loo and by_bic.leader != search.accounts.at[0, "learner"]:
        closing.append("BIC judges each subject alone. The verdict follows the search, which pools them.")
    closing += [on_unmixed_subjects(name, fit) for name, fit in result.posterior_fits.items()]
    paragraphs += [" ".join(filter(None, closing))] * any(closing)
    in_order = [focal, *(learner for learner in ranked if learner is not focal)]
    return Verdict(
        answer=found.answer,
        contrast=found.contrast,
        explanations=found.explanations,
        conclusion=headline,
        reasons=paragraphs,
        failures=failures,
        winner=winner,
        map_ranking=by_bic,
        posterior_ranking=by_loo,
        contrasts=[finding_of(result, learner.name, pair.name) for learner in in_order for pair in learner.contrasts],
        claims=claims,
        search=search,
        parameters=parameters,
    )


def _untested(search: Search | None) -> Conclusion:
    untested = "No learner that was fitted has a pair of rates to contrast, so asymmetry was not tested."
    return Conclusion("cannot tell", None, search.explanations() if search else [], "", [untested])


def _effects_asked_about(result: Result, focal: LearnerRecord) -> list[tuple[LearnerRecord, str]]:
    """Each formula's effects on what it names, under the focal learner or else the best learner that has that."""
    fitted = set(zip(result.effects["learner"], result.effects["quantity"], strict=True))
    found: dict[str, LearnerRecord] = {}
    for formula in result.design.formulas:
        labels = result.design.effects_in(formula)
        having = [learner for learner in (focal, *result.ranked_learners) if learner.named_by(formula.target)]
        learner = leading_among(result, having) if having else focal
        for target in learner.named_by(formula.target) or learner.parameters:
            found |= {f"{target}:{label}": learner for label in labels if (learner.name, f"{target}:{label}") in fitted}
    return [(learner, quantity) for quantity, learner in found.items()]


def _on_effect(result: Result, search: Search | None, claim: Claim, named: bool) -> str:
    quantity = claim.finding.quantity
    target, _, label = quantity.partition(":")
    target = name_in_prose(result, claim.finding.learner, target)
    under = f" under {claim.finding.learner}" if named or claim.needs_search else ""
    over = under
    if search and claim.average:
        in_all = search.needs_asymmetry(quantity) or len(search.having(quantity)) == len(search.accounts)
        over = " over all accounts" if in_all else f" over the accounts that have {target}"
    found = f"The effect of {effect_in_words(result.design, label)} on {target}{over} is {claim.estimate}"
    plain = f"Under {claim.family[0].learner} alone it is {claim.plain}"
    if not claim.doubt:
        caveat = " But no rivals were searched for." * claim.needs_search
        return f"{found}, which excludes 0.{f' {plain}, so the add-ons reverse it.' * claim.reversed}{caveat}"
    is_null = claim.estimate.trusted and not (claim.average.if_present if claim.average else claim.estimate).sign
    said = f"{found}, which is compatible with 0." if is_null else f"{found}. {claim.doubt}"
    if not (claim.vanished and is_null):
        return said
    rivals = search.explanations()[:MOST_NAMED] if search else []
    return f"{said} {plain}, which does not hold {f'beside {in_prose(rivals)}' if rivals else 'under its rivals'}."


def _on_missing_search(result: Result) -> str:
    if len(result.log.subjects) < MIN_SUBJECTS or result.search:
        return ""
    how = "Fit the log again" if result.settings.searches else "Add --search"
    return (
        "Perseveration, forgetting, lapses and much else can pass for an asymmetry or a difference in rates, so this "
        f"fit claims neither. {how} to test the subjects against those rivals."
    )

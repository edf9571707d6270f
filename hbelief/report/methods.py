"""A methods section for a paper, true of one analysis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import percent
from hbelief.inference.formulas.pairings import pairings_of
from hbelief.inference.hierarchy import LKJ_ETA
from hbelief.inference.map.fit import N_SCREENED, N_STARTS, prior_follows_reward_units
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.add_ons.add_on import USUAL_CHANCE
from hbelief.learners.lookup import BUILT_IN
from hbelief.learners.parameters import SOFTPLUS_SCALE
from hbelief.verdict.averaging import MOST_CHANCE_OF_NO_ASYMMETRY, MOST_CHANCE_OF_NO_EFFECT, NEGLIGIBLE, Search
from hbelief.verdict.claims import BAD_MISS
from hbelief.verdict.individual_differences import pairing_in_words
from hbelief.verdict.ranking import CLEAR_LEAD

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord, Settings
    from hbelief.results.result import Result

_RULES = {
    "Softmax": "a softmax over the options on offer",
    "Probit": "a probit rule",
    "InProportion": "a win-stay, lose-shift rule",
    "Diffusion": "a two-boundary diffusion",
    "Race": "a race of one diffusion for each option",
    "EpsilonGreedy": "an epsilon-greedy rule, fitted as a lapse over a steep softmax",
}
_BOUNDARIES = {"ddm": "the whole distance between the two bounds", "race": "the distance that each racer has to go"}
_CARRIED_OVER = {"block": "a block's contexts", "subject": "blocks"}


def methods_of(result: Result) -> list[str]:
    paragraphs = [_data(result)]
    if result.map_fits:
        paragraphs.append(_map(result))
    if result.posterior_fits:
        paragraphs += [_posterior(result), _loo(result)]
    if result.design.terms and not result.effects.empty:
        paragraphs.append(_formulas(result))
    if not result.correlations.empty:
        paragraphs.append(_correlations(result))
    paragraphs += [_extension(learner) for learner in result.learners if learner.extension]
    if result.search:
        paragraphs.append(_search(result, result.search))
    return paragraphs


def _priors(result: Result, ending: str) -> str:
    by_text: dict[str, dict[str, None]] = {}
    for learner in result.learners:
        for name, text in learner.priors.items():
            if name.endswith(ending):
                by_text.setdefault(text, {})[name.removesuffix(ending)] = None
    return "; ".join(f"{text} for {in_prose(names)}" for text, names in by_text.items())


def _data(result: Result) -> str:
    log, reading = result.log, result.log.reading
    learners = [
        f"{learner.name} ({learner.description[0].lower()}{learner.description[1:].rstrip('.')})"
        if learner.description
        else learner.name
        for learner in result.learners
    ]
    unscored = int((log.lanes.chosen.any(axis=1) & ~log.lanes.forced & ~log.lanes.scored).sum())
    start = (
        "Values started"
        if all(
            learner.built_in and learner.base in BUILT_IN and "v0" not in learner.add_ons for learner in result.learners
        )
        else "Unless a learner set its own, values started"
    )
    scale = f", and were scaled so that {log.scale.low:g} is 0 and {log.scale.high:g} is 1" * log.has_own_scale
    sentences = [
        f"We analysed {counted(_n_choices(result), 'choice')} from {counted(len(log.subjects), 'subject')} "
        f"with hbelief {result.packages['hbelief']}.",
        f"A trial had {len(stages)} choices ({in_prose(stages)}), and was scored only if all were made."
        if len(stages := result.learners[0].stages) > 1
        else "",
        f"Only trials with {reading.where} were kept." if reading.where else "",
        f"Outcomes coded {in_prose(reading.no_outcome)} were treated as not shown." if reading.no_outcome else "",
        f"Choices were scored only where {reading.score_where}." if reading.score_where else "",
        f"{counted(unscored, 'further choice')} informed learning without being scored." if unscored else "",
        f"We left out {counted(len(log.left_out), 'subject')} with no choice to score." if log.left_out else "",
        _misses(result.learners) if (log.table["choice"] == "").any() else "",
        "Forced trials were learned from but not scored." if log.lanes.forced.any() else "",
        f"We fitted {counted(len(learners), 'learner')}: {in_prose(learners)}.",
        f"Outcomes ranged from {log.extremes[0]:g} to {log.extremes[1]:g}{scale}. "
        f"{start} at {log.initial_value:g} in each block and context, and choices followed {_rules(result.learners)}.",
        *(
            f"But in {in_prose(names)}, some states carried over between {between}."
            for lifetime, between in _CARRIED_OVER.items()
            if (names := [learner.name for learner in result.learners if lifetime in learner.lifetimes])
        ),
        *_times(result.learners),
        *_adjustments(result.settings),
        _rule_for_claims(result),
    ]
    return " ".join(filter(None, sentences))


def _n_choices(result: Result) -> int:
    name = result.learners[0].name
    fit = result.map_fits.get(name) or result.posterior_fits[name]
    return int(fit.trials["scored"].sum()) * len(result.learners[0].stages)


def _misses(learners: Sequence[LearnerRecord]) -> str:
    if learning := [learner.name for learner in learners if learner.learns_on_misses]:
        return f"Missed trials were not scored, and only {in_prose(learning)} learned from them."
    return "Missed trials were neither scored nor learned from."


def _rules(learners: Sequence[LearnerRecord]) -> str:
    by_rule: dict[str, list[str]] = {}
    for learner in learners:
        parts = [name for name in learner.rules if name not in ("AtRandom", "Lapse", "Mixture", "Contaminated")]
        rule = in_prose(_RULES.get(name, f"the rule {name}") for name in parts) if parts else "chance"
        if "Mixture" in learner.rules:
            rule = f"a mixture of policies ({rule})"
        by_rule.setdefault(rule, []).append(learner.name)
    # hbelief 0.1 recorded no rules.
    lapses = any("Lapse" in learner.rules or "lapse" in learner.add_ons for learner in learners)
    rules = (rule + f" in {in_prose(names)}" * (len(by_rule) > 1) for rule, names in by_rule.items())
    return ", and ".join(rules) + ", but for any lapses" * lapses


def _timing_of(learner: LearnerRecord) -> str | None:
    """A learner of one's own may only be named like one that has a timing."""
    named = (part for part in learner.base.split("+") if part in _BOUNDARIES)
    return next(named, None) if learner.times_hash else None


def units_of_times(learners: Sequence[LearnerRecord]) -> str:
    """Packages differ in these, so an estimate cannot be read or reported without them."""
    timings = dict.fromkeys(filter(None, map(_timing_of, learners)))
    meanings = ", and ".join(_BOUNDARIES[name] + f" under +{name}" * (len(timings) > 1) for name in timings)
    return f"The boundary is {meanings}, and non_decision is in seconds." * bool(timings)


def _times(learners: Sequence[LearnerRecord]) -> list[str]:
    rules, parameters = ({name for own in learners for name in getattr(own, part)} for part in ("rules", "parameters"))
    sentences = {
        "The likelihood was the joint density of each choice and its response time in seconds, or the choice's "
        "probability where it had no time.": learners[0].times_hash,
        "Drifts followed the learners' logits, noise had unit variance, and nothing else varied at random from trial "
        "to trial.": all(map(_timing_of, learners)),
        units_of_times(learners): True,
        "A fitted share of responses were contaminants: random choices at times with the density 8 / (2 + t)³.": (
            "Contaminated" in rules and any(name.startswith("contaminant") for name in parameters)
        ),
    }
    return [sentence for sentence, holds in sentences.items() if holds]


def _adjustments(settings: Settings) -> list[str]:
    varied = [
        f"Where a learner had {name}, it took a value of its own for each {column}, and that change reset no state."
        for name, column in settings.vary.items()
    ]
    fixed = [f"{name} at {value:g}" for name, value in settings.fix.items()]
    held = (
        [f"We fixed {in_prose(fixed)}, in the units in which they would be reported, and estimated only the rest."]
        if fixed
        else []
    )
    return varied + held


def _has_beta(result: Result) -> bool:
    """As a free parameter, for all trials or for a phase."""
    names = [name for learner in result.learners for name in learner.parameters]
    return "beta" in names or ("beta" in result.settings.vary and any(name.startswith("beta_") for name in names))


def _rule_for_claims(result: Result) -> str:
    if result.search or not any(learner.contrasts for learner in result.learners):
        return ""
    return (
        "We did not search for rival explanations, so we report asymmetries as the learners' estimates and draw no "
        "conclusion from them about the subjects."
    )


def _search(result: Result, search: Search) -> str:
    accounts = search.accounts
    tried = dict.fromkeys(name for names in accounts["explanations"] for name in names)
    sampled = " Where an account was also sampled, its draws replaced the approximate ones." * bool(
        result.posterior_fits
    )
    chances = {add_on.description: add_on.chance_on(result.log.lanes) for add_on in ADD_ONS.values()}
    unusual = "".join(
        f", but {name} {chances[name]}" for name in tried if chances.get(name, USUAL_CHANCE) != USUAL_CHANCE
    )
    given = [f"{text} for {name}" for name, text in result.settings.priors.items() if not name.endswith("_map")]
    replaced = f", but for {in_prose(given)}" if given else ""
    effects = (
        " Each account also stood without each effect, at the odds that BIC gives, and an effect's interval was "
        f"extended to 0 if those had {percent(MOST_CHANCE_OF_NO_EFFECT)} of the support."
    ) * bool(result.design.fixed_terms)
    return (
        f"We searched stepwise through {counted(len(accounts), 'account')} of the choices, with an asymmetry and "
        f"without. Each was one of {in_prose(dict.fromkeys(accounts['base']))}, with any of these: {'; '.join(tried)}. "
        "We approximated each one's hierarchical posterior and marginal likelihood by Gaussian variational inference "
        "(Khan and Lin, 2017) with an importance-sampling correction, taking subjects' parameters as uncorrelated. "
        "Accounts with and without an asymmetry were equally likely beforehand, and each mechanism had a prior "
        f"probability of {USUAL_CHANCE}{unusual}. The priors were hbelief's defaults{replaced}. "
        "Estimates are averages over the accounts, weighted by their posterior "
        f"probability.{sampled} Intervals are the central 95% over the accounts that had the quantity, and were "
        f"extended to 0 if those with equal rates had {100 * MOST_CHANCE_OF_NO_ASYMMETRY:g}% of the support.{effects} "
        f"We claimed an asymmetry only if its interval excluded 0, its mean was beyond {NEGLIGIBLE}, and the best "
        f"account that had it missed no predictive check by {BAD_MISS} or more."
    )


def _map(result: Result) -> str:
    units = (
        "beta in the log's own reward units"
        if prior_follows_reward_units(result.log.scale)
        else f"beta times the span of the outcomes' scale, {result.log.scale.span:g}"
    )
    tests, tested = " We compared pairs of rates with paired t-tests.", result.map_summary["t"].notna().any()
    if any(result.unused(learner, "map").any(axis=None) for learner in result.learners):
        tests += " A parameter that a subject's trials never used counted in BIC, but in no mean or test."
    several = len(result.learners) > 1
    selection = (
        " We compared learners by random-effects model selection (Stephan et al., 2009) and its protected exceedance "
        "probability (Rigoux et al., 2014)."
    )
    return (
        "Following Schubert et al. (2024), we found each subject's maximum a posteriori (MAP) parameters on the "
        f"natural scale, as the best of {N_STARTS} quasi-Newton searches started from a screen of {N_SCREENED} points. "
        f"The priors, in PyMC's notation, were {_priors(result, '_map') or 'not needed'}. "
        f"{f'The prior on beta applied to {units}. ' * _has_beta(result)}BIC "
        "was computed from the log-likelihood at the MAP and the number of scored choices, and gave each learner's "
        f"posterior probability for each subject.{tests if tested else ''}{selection if several else ''}"
    )


def _posterior(result: Result) -> str:
    fits = {name: fit for name, fit in result.posterior_fits.items() if fit.convergence.draws}
    if not fits:
        return "No learner had parameters to sample."
    joint = (
        f"jointly normal, with an LKJ({LKJ_ETA:g}) prior on their correlations,"
        if result.design.correlated
        else "independent and normal"
    )
    by_run: dict[str, list[str]] = {}
    for name, fit in fits.items():
        run = fit.run
        kept = f"{run.draws * run.thin:,} draws" + (f" thinned to {run.draws:,}" if run.thin > 1 else "")
        described = (
            f"{run.chains} chains of {run.tune:,} tuning steps and {kept} at a target acceptance of {run.target_accept}"
        )
        # Only draws that came from PyMC have no record of their tuning.
        described = described if run.tune else f"{run.chains} chains of {kept} after tuning"
        by_run.setdefault(described, []).append(name)
    runs = "; ".join(run + (f" for {in_prose(names)}" if len(by_run) > 1 else "") for run, names in by_run.items())
    by_nutpie = f" of nutpie {result.packages['nutpie']}" * all(fit.run.tune > 0 for fit in fits.values())
    checks = [fit.convergence for fit in fits.values()]
    r_hat = np.ceil(1000 * max(check.r_hat for check in checks)) / 1000
    bulk, tail = np.floor(np.min([(check.ess_bulk, check.ess_tail or 0) for check in checks], axis=0))
    beta = f", with beta = {SOFTPLUS_SCALE:g} softplus(x) / {result.log.scale.span:g}"
    return (
        "In the hierarchical models, subjects' parameters were "
        f"{joint} on a link scale: the logit for "
        f"rates, with each pair of rates written as a level plus or minus half an asymmetry, and the inverse softplus "
        f"for positive parameters{beta * _has_beta(result)}. On that scale, "
        f"the priors on the population's means were {_priors(result, '_mu')}, and on its standard deviations "
        f"{_priors(result, '_sigma')}. The models were written in PyMC {result.packages['pymc']} and sampled "
        f"with the No-U-Turn sampler{by_nutpie}, using {runs}. Over the main quantities, "
        f"R-hat was at most {r_hat:.3f} and the effective sample size at least {bulk:,.0f} in the bulk and "
        f"{tail:,.0f} in the tails (Vehtari et al., 2021), with "
        f"{counted(sum(check.divergences for check in checks), 'divergent draw')}. We report population means on the "
        "natural scale, with 95% equal-tailed intervals, and checked their sensitivity to the priors by "
        "power-scaling (Kallioinen et al., 2024)."
    )


def _formulas(result: Result) -> str:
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
        "the fixed terms by least squares, with standard errors clustered by subject (CR2, with the degrees of "
        "freedom of Bell and McCaffrey)."
        if design.splits_subjects
        else " In the two-stage analysis, we regressed subjects' MAP estimates on the fixed terms by least squares."
    )
    joint = (
        " In the hierarchical models the terms were linear on the link scale, with predictors centred and numeric ones "
        "divided by two standard deviations, or by their range if they took two values. The priors on these "
        f"coefficients were {_priors(result, '_effect')}; terms that varied between subjects or groups had the "
        "same priors on their standard deviations as subjects' parameters. Effects on the natural scale are "
        "differences between population means, averaged over the other predictors and computed for each draw."
    )
    specified = [f"We specified {in_prose(own.text for own in design.formulas)}. {entered}"] if design.formulas else []
    specified += [
        f"Every parameter had a term for {'the' if own.kind == 'retest' else 'odd against even'} {own.named}"
        f"{'s' * (own.kind == 'split_half')}, which varied between subjects."
        for own in design.occasions
    ]
    return f"{' '.join(specified)}{two_stage if result.map_fits else ''}{joint if result.posterior_fits else ''}"


def _correlations(result: Result) -> str:
    pairings = pairings_of(result.design).values()
    two_stage = " The two-stage figure was Pearson's correlation of the MAP estimates, with Fisher's interval."
    joint = (
        " The joint figure was the correlation of the parameters themselves, on the natural scale, among new subjects "
        "from each draw of the population, whose predictors were like those observed."
    )
    joint += " For a trait we weighted those by the Bayesian bootstrap." * any(
        own.trait is not None for own in pairings
    )
    return (
        f"We estimated each parameter's {'; and its '.join(map(pairing_in_words, pairings))}."
        f"{two_stage if result.map_fits else ''}{joint if result.posterior_fits else ''}"
    )


def _extension(learner: LearnerRecord) -> str:
    known = (
        " In cross-validation we left out only a subject's choices, and took their "
        f"{in_prose(learner.informed_by)} as known."
        if learner.informed_by
        else ""
    )
    return f"We extended the model of {learner.name} in PyMC, with {'; '.join(learner.extension)}.{known}"


def _loo(result: Result) -> str:
    failed = [name for name, fit in result.posterior_fits.items() if fit.failures]
    caveat = f" The diagnostics of {', '.join(failed)} did not all pass, so we named no best learner."
    refits = sum(int(fit.loo["refitted"].sum()) for fit in result.posterior_fits.values())
    limit = min(fit.pareto_k_limit for fit in result.posterior_fits.values())
    exact = (
        f" In {counted(refits, 'case')} with a Pareto k above {limit:.2f} (Vehtari et al., 2024), we refitted without "
        "the subject instead."
    )
    rule = f" The best learner had to lead every other by {CLEAR_LEAD} (Sivula et al., 2025)."
    return (
        "We estimated each learner's expected log predictive density (elpd) for a new subject by leave-one-subject-out "
        "cross-validation. Each subject's parameters were integrated out by importance sampling under every draw of "
        "the population's parameters, and the results were given to Pareto-smoothed importance sampling (Vehtari et "
        f"al., 2017).{exact if refits else ''}{rule if len(result.learners) > 1 else ''}{caveat if failed else ''}"
    )

"""How parameters were estimated and learners compared, by each method."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from hbelief._util.errors import counted, in_prose
from hbelief.inference.hierarchy import LKJ_ETA
from hbelief.inference.map.fit import N_SCREENED, N_STARTS, prior_follows_reward_units
from hbelief.inference.posterior import PosteriorFit
from hbelief.inference.sampler.convergence import MAX_DIVERGENT_SHARE, MAX_R_HAT, MIN_ESS
from hbelief.inference.sampler.runs import Run
from hbelief.learners.parameters import SOFTPLUS_SCALE
from hbelief.report.methods.learners import model_in
from hbelief.report.references import cite, cite_by_name
from hbelief.verdict.ranking import CLEAR_LEAD, MIN_PXP

if TYPE_CHECKING:
    from hbelief.results.result import Result


def _has_weights(result: Result) -> bool:
    """Whether any parameter is per unit of reward. Where no model was saved, only `beta` is known to be."""
    return any(
        any(own.per_outcome for own in model.parameters.values()) if model else "beta" in record.parameters
        for record, model in ((record, model_in(record)) for record in result.learners)
    )


def by_map(result: Result) -> str:
    if not result.map_fits:
        return ""
    span = result.log.scale.span
    units = (
        "beta in the log's own reward units"
        if prior_follows_reward_units(result.log.scale)
        else f"beta times the span of the outcomes' scale, {span:g}"
    )
    sentences = {
        f"Following {cite_by_name('schubert2024')}, we found each subject's maximum a posteriori (MAP) parameters on "
        f"the natural scale, as the best of {N_STARTS} quasi-Newton searches started from a screen of {N_SCREENED} "
        "points.": True,
        f"The prior on beta applied to {units}.": _has_weights(result),
        "We report the means of these estimates over subjects, with 95% confidence intervals from Student's t "
        "distribution.": len(result.log.subjects) > 1,
        "We compared pairs of rates with two-sided paired t-tests.": result.map_summary["t"].notna().any()
        and any(learner.contrasts for learner in result.learners),
        "A parameter that a subject's trials never used counted in BIC, but in no mean or test.": any(
            result.unused(learner, "map").any(axis=None) for learner in result.learners
        ),
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)


def by_bic(result: Result) -> str:
    return (
        f"For each subject and learner, we computed the Bayesian information criterion (BIC) of "
        f"{cite_by_name('schwarz1978')}, from the log-likelihood at the MAP estimate and the number of scored choices. "
        "It gave each learner's posterior probability for that subject. Over subjects, we compared the learners by "
        f"random-effects Bayesian model selection {cite('stephan2009')}. A best learner needed a protected exceedance "
        f"probability of at least {MIN_PXP} {cite('rigoux2014')}."
    ) * (bool(result.map_fits) and len(result.learners) > 1)


def by_posterior(result: Result) -> list[str]:
    fits = {name: fit for name, fit in result.posterior_fits.items() if fit.convergence.draws}
    if not fits:
        return ["No learner had parameters to sample."] * bool(result.posterior_fits)
    summaries = (
        "We report population means on the natural scale, which we computed for each draw by integrating over the "
        "population, with 95% equal-tailed credible intervals."
    )
    if any("sensitivity" in fit.tree for fit in fits.values()):
        summaries += f" We checked their sensitivity to the priors by power-scaling {cite('kallioinen2024')}."
    return [f"{_hierarchy(result)} {summaries}", f"{_runs(fits)} {_diagnostics(fits)}"]


def _hierarchy(result: Result) -> str:
    joint = (
        f"jointly normal, with an LKJ({LKJ_ETA:g}) prior on their correlations {cite('lewandowski2009')}"
        if result.design.correlated
        else "independent and normal"
    )
    models = [model for record in result.learners if (model := model_in(record))]
    ranges = {own[:2] for model in models for own in model.parameters.values()}
    is_unknown, span = len(models) < len(result.learners), result.log.scale.span
    n_bounds = {int(np.isfinite(ends).sum()) for ends in ranges} | ({0, 1, 2} if is_unknown else set())
    stretched = ", stretched between them" * any(np.isfinite(own).all() and own != (0, 1) for own in ranges)
    sentences = {
        "We fitted each learner to all subjects at once, in a hierarchical Bayesian model. In the population, "
        f"subjects' parameters were {joint}, on a link scale.": True,
        f"A parameter with two bounds was a logistic function of its value x on that scale{stretched}.": 2 in n_bounds,
        "For each pair of learning rates, x was their level plus or minus half their asymmetry, so that the priors "
        "favoured neither sign.": any(learner.contrasts for learner in result.learners),
        f"A parameter with one bound lay {SOFTPLUS_SCALE:g} ln(1 + exp(x)) from that bound.": 1 in n_bounds,
        f"One that is per unit of reward, such as beta, was then divided by the outcomes' span, {span:g}.": (
            span != 1 and _has_weights(result)
        ),
        "An unbounded parameter was x itself.": 0 in n_bounds,
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)


def _sampler(run: Run) -> str:
    if run.blockwise:
        return (
            "hbelief's generalised Hamiltonian Monte Carlo, in which the population and each subject are blocks that "
            "accept or reject their own steps, and subjects also jump to draws from mixtures that are fitted during "
            f"warm-up {cite('giordani2010')}"
        )
    # Only draws that came from PyMC have no record of their tuning.
    return f"the No-U-Turn sampler {cite('hoffman2014')}" + " of nutpie" * bool(run.tune)


def _length(run: Run) -> str:
    kept = f"{run.draws * run.thin:,} draws" + f" thinned to {run.draws:,}" * (run.thin > 1)
    if not run.tune:
        return f"{run.chains} chains of {kept} after tuning"
    acceptance = f", at a target acceptance rate of {run.target_accept}" * (not run.blockwise)
    return f"{run.chains} chains of {run.tune:,} warm-up iterations and {kept}{acceptance}"


def _for_each(fits: Mapping[str, PosteriorFit], described: Callable[[Run], str]) -> str:
    """It names the learners only where they differ."""
    alike: dict[str, list[str]] = {}
    for name, fit in fits.items():
        alike.setdefault(described(fit.run), []).append(name)
    return "; and ".join(text + f" for {in_prose(names)}" * (len(alike) > 1) for text, names in alike.items())


def _runs(fits: Mapping[str, PosteriorFit]) -> str:
    return f"We sampled the posterior with {_for_each(fits, _sampler)}. We ran {_for_each(fits, _length)}."


def _diagnostics(fits: Mapping[str, PosteriorFit]) -> str:
    checks = [fit.convergence for fit in fits.values()]
    r_hat = np.ceil(1000 * max(check.r_hat for check in checks)) / 1000
    bulk, tail = np.floor(np.min([(check.ess_bulk, check.ess_tail or 0) for check in checks], axis=0))
    failed = [name for name, fit in fits.items() if fit.convergence.failures]
    return (
        f"We took a quantity to have converged if its rank-normalised R-hat was at most {MAX_R_HAT}, its effective "
        f"sample size (ESS) at least {MIN_ESS} in the bulk and in the tails {cite('vehtari2021')}, and at most "
        f"{100 * MAX_DIVERGENT_SHARE:g}% of the draws were divergent. Over the population's main quantities, "
        f"R-hat was at most {r_hat:.3f}, and the ESS at least {bulk:,.0f} in the bulk and {tail:,.0f} in the tails. Of "
        f"{sum(check.draws for check in checks):,} draws, {sum(check.divergences for check in checks) or 'none'} "
        "diverged." + (f" The chains of {in_prose(failed)} did not converge on every quantity." if failed else "")
    )


def by_loo(result: Result) -> str:
    if not result.posterior_fits:
        return ""
    failed = [name for name, fit in result.posterior_fits.items() if fit.failures]
    caveat = f" The diagnostics of {', '.join(failed)} did not all pass, so we named no best learner."
    refits = sum(int(fit.loo["refitted"].sum()) for fit in result.posterior_fits.values())
    limit = min(fit.pareto_k_limit for fit in result.posterior_fits.values())
    exact = f" In {counted(refits, 'case')} with a Pareto k above {limit:.2f}, we refitted without the subject instead."
    rule = f" The best learner had to lead every other by {CLEAR_LEAD} {cite('sivula2025')}."
    return (
        "We estimated each learner's expected log predictive density (elpd) for a new subject by leave-one-subject-out "
        "cross-validation. Each subject's parameters were integrated out by importance sampling under every draw of "
        "the population's parameters, and the results were given to Pareto-smoothed importance sampling "
        f"{cite('vehtari2017', 'vehtari2024')}."
        f"{exact if refits else ''}{rule if len(result.learners) > 1 else ''}{caveat if failed else ''}"
    )

"""A fit's diagnostics in words: which checks failed, what to do about each, and how much the priors matter."""

from collections.abc import Mapping

from hbelief._util.errors import counted, in_prose, listing
from hbelief.inference.loo.subjects import MAX_INTEGRATION_ERROR, MAX_REFITS
from hbelief.inference.posterior import PosteriorFit
from hbelief.inference.sampler.convergence import MAX_HIDDEN_R_HAT, MAX_R_HAT, MIN_ESS

MAX_SENSITIVITY = 0.05


def failed_checks(fit: PosteriorFit) -> list[str]:
    found = fit.convergence
    checks = {
        "r_hat": f"an R-hat of {found.r_hat:.3f}",
        "ess_bulk": f"a bulk ESS of {found.ess_bulk:.0f}",
        "ess_tail": f"a tail ESS of {found.ess_tail or 0:.0f}",
        "hidden_r_hat": f"an R-hat of {found.hidden_r_hat:.3f} for the population's free variables",
        "divergences": counted(found.divergences, "divergent draw"),
        "pareto_k": f"a high Pareto k for {counted(len(fit.unsettled_subjects), 'subject')}",
        "integration_error": f"an imprecise integral for {counted(len(fit.imprecise_subjects), 'subject')}",
    }
    return [checks[name] for name in fit.failures]


def on_convergence(fits: Mapping[str, PosteriorFit]) -> tuple[str, str]:
    """Whether the learners' chains converged, and then the particulars."""
    if not (sampled := {name: fit for name, fit in fits.items() if fit.convergence.draws}):
        return "No posterior was sampled.", "So there are no chains whose convergence could be checked."
    found = [fit.convergence for fit in sampled.values()]
    least_ess = min(ess for one in found for ess in (one.ess_bulk, one.ess_tail) if ess is not None)
    particulars = (
        f"The highest R-hat is {max(one.r_hat for one in found):.3f}, the lowest effective sample size is "
        f"{least_ess:,.0f}, and {counted(sum(one.divergences for one in found), 'draw')} diverged."
    )
    stuck = [name for name, fit in sampled.items() if fit.convergence.failures]
    if doubted := [name for name, fit in sampled.items() if fit.failures and name not in stuck]:
        particulars += f" The cross-validation of {in_prose(doubted)} failed a check."
    if stuck:
        others = f"They did for {in_prose(rest)}. " if (rest := [name for name in sampled if name not in stuck]) else ""
        return f"The chains did not converge for {in_prose(stuck)}.", others + particulars
    which = ["", " for both learners", f" for all {len(sampled)} learners"][min(len(sampled), 3) - 1]
    return f"The chains converged{which}.", particulars


def advice_on(fit: PosteriorFit) -> list[str]:
    found, unsettled, imprecise = fit.convergence, fit.unsettled_subjects, fit.imprecise_subjects
    advice = {
        "r_hat": (
            f"R-hat is {found.r_hat:.3f}, above {MAX_R_HAT}: the chains disagree. Look at the rank plots. If one chain "
            "stands apart, the posterior has two modes: fit unlike groups of subjects apart (--where), or narrow a "
            "prior (--prior). If all chains only wander, raise --draws."
        ),
        "ess_bulk": (
            f"The bulk effective sample size is {found.ess_bulk:.0f}, below {MIN_ESS}: means would shift with "
            "another seed. Raise --draws."
        ),
        "ess_tail": (
            f"The tail effective sample size is {found.ess_tail or 0:.0f}, below {MIN_ESS}: the ends of intervals "
            "would shift with another seed. Raise --draws."
        ),
        "hidden_r_hat": (
            f"R-hat is {found.hidden_r_hat:.3f} for a mean or a spread on the link scale, above {MAX_HIDDEN_R_HAT}: "
            "the chains are in different places, which puts every estimate in doubt. Raise --draws, or use a learner "
            "with fewer parameters."
        ),
        "divergences": (
            f"{counted(found.divergences, 'draw')} diverged, so part of the posterior was not reached. This happens "
            "when choices are all but deterministic or subjects are very few. Narrow the priors on the spreads, as in "
            '--prior "beta_sigma=HalfNormal(0.5)", or use a learner with fewer parameters.'
        ),
        "pareto_k": (
            f"Pareto k stays above {fit.pareto_k_limit:.2f} for {counted(len(unsettled), 'subject')} "
            f"({listing(unsettled)}), so the elpd may be too high. A converged fit gets up to {MAX_REFITS} exact "
            "refits. These subjects are unlike the rest: check their logs, and see whether the comparison holds "
            "without them (--where)."
        ),
        "integration_error": (
            f"The integral over the parameters of {counted(len(imprecise), 'subject')} ({listing(imprecise)}) has an "
            f"error above {MAX_INTEGRATION_ERROR}. Their posterior is far from one smooth peak. Check their logs, or "
            "use a learner with fewer parameters."
        ),
    }
    return [advice[name] for name in fit.failures]


def on_unmixed_subjects(learner: str, fit: PosteriorFit) -> str:
    if (unmixed := fit.unmixed_subjects).empty:
        return ""
    return (
        f"Under {learner}, the chains disagree about {counted(len(unmixed), 'subject')} ({listing(unmixed.index)}; "
        f"R-hat up to {unmixed.max():.3f}), whose choices may have two explanations. Do not report their own estimates."
    )


def diagnosis(prior: float, likelihood: float) -> str:
    """By ArviZ's rule; empty where the priors hardly matter."""
    if prior < MAX_SENSITIVITY:
        return ""
    return "prior and data both matter" if likelihood >= MAX_SENSITIVITY else "mostly prior"

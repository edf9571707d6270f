"""What a simulation takes from a fit: its replay, its learners with their priors, and its subjects' estimates."""

from collections.abc import Sequence

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError
from hbelief.checks.candidates import Candidate, Estimates, Estimator
from hbelief.checks.fitted_effects import taken_apart
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.engine.identify import prepare
from hbelief.experiments.tasks.task import TaskLike, built_in_tasks
from hbelief.inference.draws import draws_of
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.formula import Term
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import estimates_by_condition
from hbelief.inference.priors import resolve_priors
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.lookup import BUILT_IN, LearnerLike, get_learner, get_learners, is_built_in
from hbelief.results.records import LearnerRecord
from hbelief.results.result import Result

type Learners = LearnerLike | Sequence[LearnerLike]

_MOST_DRAWS = 1000


def replay_of_fit(result: Result, task: TaskLike | None) -> tuple[Replay, list[str]]:
    """The fit's own task serves by default. A result holds only its name, so a file has to be named again."""
    named = result.settings.task
    if task is None and named and named not in built_in_tasks():
        return replay_of(result.log), [f"The fit's task ({named}) was not used. Pass it again with --task."]
    return replay_of(result.log, named if task is None else task), []


def plain_asymmetric(result: Result) -> LearnerRecord | None:
    """The best-ranked learner with a pair of rates, preferring those without add-ons: what a paper would report."""
    with_pair = [record for record in result.ranked_learners if record.contrasts]
    return min(with_pair, key=lambda record: bool(record.add_ons), default=None)


def symmetric(result: Result) -> list[LearnerRecord]:
    """Best first."""
    return [record for record in result.ranked_learners if record.parameters and not record.contrasts]


def best_symmetric_account(result: Result) -> list[str]:
    """Its name, if a search found one that needs none of the user's code. It may have been too far behind to fit."""
    if not result.search:
        return []
    bases = {*BUILT_IN, *(record.base for record in result.learners if record.built_in)}
    accounts = result.search.accounts.query("not has_asymmetry")[["learner", "base"]].itertuples(index=False)
    return [
        name for name, base in accounts if base in bases and set(name.removeprefix(base).split("+")[1:]) <= {*ADD_ONS}
    ][:1]


def with_equal_rates(learner: Learner) -> Learner:
    """What its asymmetry is measured against."""
    base = learner.base or learner
    if is_built_in(base):
        return get_learner(SYMMETRIC, *([base.timing.name] if base.timing else []), *learner.mechanisms)
    return get_learner(base.with_equal_rates(), *learner.mechanisms)


def name_of_built_in(record: LearnerRecord, option: str) -> str:
    if not record.built_in:
        raise InputError(
            f"The fit's learner {record.name!r} is your own, and a result holds no code. "
            f"Name its file again, as in {option} FILE.py:NAME."
        )
    return record.name


def candidates_for(wanted: Learners, replay: Replay, result: Result | None) -> tuple[list[Candidate], list[str]]:
    """The learners as `fit` would take them on this log, and its notes. Those in the result keep their priors."""
    likelihoods, notes = prepare(
        get_learners(wanted), replay.log.lanes, "kernel", result.settings.adjustments if result else None
    )
    records = {record.name: record for record in result.learners} if result else {}
    defaults = resolve_priors([likelihood.learner for likelihood in likelihoods], None)
    candidates = []
    for likelihood, priors in zip(likelihoods, defaults, strict=True):
        learner, record = likelihood.learner, records.get(likelihood.learner.name)
        if record and not record.describes(learner):
            raise InputError(
                f"The learner {learner.name!r} is not defined as it was for this fit. Restore it, or fit it again."
            )
        kept = {name: record.priors.get(name, text) for name, text in priors.items()} if record else priors
        candidates.append(Candidate(learner, kept, likelihood.engine, likelihood.binding.columns_hash))
    return candidates, notes


def estimates_of(
    candidate: Candidate, result: Result, wanted: Estimator | None = None, by_condition: bool = False
) -> Estimates:
    """The subjects' own parameters, or those of each one's conditions. By default from the posterior if it converged,
    since MAP estimates scatter more widely than the truth."""
    fit, names = result.posterior_fits.get(candidate.name), candidate.learner.parameter_names
    usable = bool(names and fit and not fit.convergence.failures)
    if wanted == "posterior" and names and not usable:
        raise InputError(f"The fit has no converged posterior of {candidate.name}. Fit it, or pass --estimates map.")
    if fit and usable and wanted != "map":
        if by_condition:
            hierarchy = Hierarchy(candidate.learner, result.design)
            joint = draws_of(fit.tree.posterior.to_dataset(), hierarchy)
            return Estimates(joint.thinned(_MOST_DRAWS).points(hierarchy), "posterior")
        draws = np.stack([fit.tree.posterior[f"{name}_subject"].to_numpy() for name in names], axis=2)
        draws = draws.reshape(-1, *draws.shape[2:])
        return Estimates(candidate.as_seen(draws[:: -(-len(draws) // _MOST_DRAWS)], result.log.scale), "posterior")
    split = Hierarchy(candidate.learner, result.design) if by_condition else None
    optimum, never_used = estimates_by_condition(split, candidate.likelihood(result.log), candidate.priors_for("map"))
    # A replay may need a parameter that the subject never used. The others' mean stands in, and not the prior.
    for values, unused in zip(optimum, never_used, strict=True):
        if not unused.all():
            values[unused] = values[~unused].mean()
    return Estimates(optimum[None], "map")


def subjects_and_effects(candidate: Candidate, result: Result, design: Design) -> tuple[Estimates, dict[Term, Floats]]:
    """The effects of those terms of `design` that the fit has, and the subjects without them."""
    terms = [term for term in design.terms if any(map(term.same_as, result.design.terms))]
    if not (terms and candidate.learner.parameters):
        return estimates_of(candidate, result), {}
    return taken_apart(candidate.learner, estimates_of(candidate, result, by_condition=True), result.design, terms)

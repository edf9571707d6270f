"""The learners of a validation study, with the priors and the estimates that a fit gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError
from hbelief._util.seeds import stream_of
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.experiments.tasks.task import TaskLike, built_in_tasks
from hbelief.inference.map.fit import optima
from hbelief.inference.priors import Priors, priors_for, resolve_priors
from hbelief.inference.unused import unused_at
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import LearnerLike, get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.results.records import LearnerRecord, definition_of
from hbelief.results.result import Result

type Learners = LearnerLike | Sequence[LearnerLike]
type Estimator = Literal["map", "posterior"]

_MOST_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Candidate:
    """A learner, with all that decides how it is fitted."""

    learner: Learner
    priors: Priors
    engine: Engine
    columns_hash: str = ""

    @property
    def name(self) -> str:
        return self.learner.name

    @property
    def stream(self) -> int:
        return stream_of(self.name)

    @property
    def definition(self) -> object:
        learner = self.learner
        pairs = [(each.name, each.first, each.second) for each in learner.contrasts]
        priors = sorted(self.priors.items())
        return self.name, definition_of(learner), learner.parameter_names, pairs, priors, self.engine, self.columns_hash

    def priors_for(self, method: Estimator) -> Priors:
        return priors_for(method, self.priors)

    def rescaled(self, values: Floats, span: float) -> Floats:
        """(..., parameter, subject) values from the learner's scale to a log's units; `1 / span` goes back."""
        units = [each.reported(1.0, span) for each in self.learner.parameters]
        return values * np.array(units).reshape(-1, 1)

    def quantities(self, values: Floats) -> dict[str, Floats]:
        """From (parameter, subject) values, each subject's contrasts and then parameters."""
        named = dict(zip(self.learner.parameter_names, values, strict=True))
        return {each.name: named[each.first] - named[each.second] for each in self.learner.contrasts} | named

    def likelihood(self, log: ChoiceLog) -> Likelihood:
        return Likelihood(self.learner, log.lanes, self.engine)

    def by_map(self, log: ChoiceLog) -> Floats:
        """(parameter, subject) estimates in the log's units, and NaN where a subject's trials never use one."""
        likelihood, span = self.likelihood(log), log.span
        return self.informed(likelihood, optima(likelihood, self.priors_for("map"), span), span)

    def informed(self, likelihood: Likelihood, optimum: Floats, span: float) -> Floats:
        """The optimum in the log's units, with NaN for each estimate that is only a prior."""
        return self.rescaled(np.where(unused_at(likelihood, optimum), np.nan, optimum), span)


def design_of_fit(result: Result, task: TaskLike | None) -> tuple[Replay, list[str]]:
    """The fit's own task serves by default. A result holds only its name, so a file has to be named again."""
    named = result.settings.task
    if task is None and named and named not in built_in_tasks():
        return replay_of(result.log), [f"The fit's task ({named}) was not used. Pass it again with --task."]
    return replay_of(result.log, named if task is None else task), []


def plain_asymmetric(result: Result) -> LearnerRecord | None:
    """The best-ranked learner with a pair of rates, preferring those without add-ons: what a paper would report."""
    with_pair = [each for each in result.ranked_learners if each.contrasts]
    return min(with_pair, key=lambda each: bool(each.add_ons), default=None)


def symmetric(result: Result) -> list[LearnerRecord]:
    """Best first."""
    return [each for each in result.ranked_learners if each.parameters and not each.contrasts]


def name_of_built_in(record: LearnerRecord, option: str) -> str:
    if not record.built_in:
        raise InputError(
            f"The fit's learner {record.name!r} is your own, and a result holds no code. "
            f"Name its file again, as in {option} FILE.py:NAME."
        )
    return record.name


def candidates_for(wanted: Learners, design: Replay, result: Result | None) -> tuple[list[Candidate], list[str]]:
    """The learners as `fit` would take them on this design, and its notes. Those in the result keep their priors."""
    likelihoods, notes = prepare(
        get_learners(wanted), design.log.lanes, "kernel", result.settings.adjustments if result else None
    )
    records = {each.name: each for each in result.learners} if result else {}
    defaults = resolve_priors([each.learner for each in likelihoods], None)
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


class Estimates(NamedTuple):
    values: Floats
    """(draw, parameter, subject), on the scale that the learner sees."""
    method: Estimator

    @property
    def description(self) -> str:
        return "each subject's MAP estimates" if self.method == "map" else "draws from each subject's posterior"


def estimates_of(candidate: Candidate, result: Result, wanted: Estimator | None = None) -> Estimates:
    """The subjects' own parameters. By default from the posterior if it converged, since MAP estimates scatter more
    widely than the truth."""
    fit, names, span = result.posterior_fits.get(candidate.name), candidate.learner.parameter_names, result.log.span
    usable = bool(names and fit and not fit.convergence.failures)
    if wanted == "posterior" and names and not usable:
        raise InputError(f"The fit has no converged posterior of {candidate.name}. Fit it, or pass --estimates map.")
    if fit and usable and wanted != "map":
        draws = np.stack([fit.tree.posterior[f"{name}_subject"].to_numpy() for name in names], axis=2)
        draws = draws.reshape(-1, *draws.shape[2:])
        return Estimates(candidate.rescaled(draws[:: -(-len(draws) // _MOST_DRAWS)], 1 / span), "posterior")
    likelihood = candidate.likelihood(result.log)
    optimum = optima(likelihood, candidate.priors_for("map"), span)
    # A replay may need a parameter that the subject never used. The others' mean stands in, and not the prior.
    for values, unused in zip(optimum, unused_at(likelihood, optimum), strict=True):
        if not unused.all():
            values[unused] = values[~unused].mean()
    return Estimates(optimum[None], "map")

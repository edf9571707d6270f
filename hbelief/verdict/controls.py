"""Rival explanations of an asymmetry, and the learners that control for them."""

from collections.abc import Callable, Sequence

from hbelief._util.arrays import Floats
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.coordinates import targets_of
from hbelief.inference.map.fit import bic_of
from hbelief.learners.add_ons import with_add_ons
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import BUILT_IN
from hbelief.logs.log import ChoiceLog

type OptimumOf = Callable[[Likelihood], Floats]
"""Each subject's MAP estimates, (parameter, subject)."""

SYMMETRIC = "rw"
EXPLANATIONS = {
    "perseveration": {"trace", "habit"},
    "another starting value": {"v0"},
    "a falling learning rate": {"decay"},
}


def controlled_by(add_ons: Sequence[str]) -> list[str]:
    return [name for name, controls in EXPLANATIONS.items() if controls.intersection(add_ons)]


def left_open_by(add_ons: Sequence[str]) -> list[str]:
    return [name for name in EXPLANATIONS if name not in controlled_by(add_ons)]


def add_ons_for(log: ChoiceLog) -> tuple[str, ...]:
    """A trace that treats forced trials wrongly leaves part of the artefact, so there their share is fitted."""
    return "habit" if log.lanes.forced.any() else "trace", "v0", "decay"


def controls_of(learner: Learner, log: ChoiceLog) -> list[Learner]:
    """The learner under each control, then under all of them, and last their symmetric counterpart."""
    every = add_ons_for(log)
    return [
        *(with_add_ons(learner, each) for each in every),
        *(with_add_ons(each, *every) for each in (learner, BUILT_IN[SYMMETRIC])),
    ]


def default_controls(
    log: ChoiceLog, likelihoods: Sequence[Likelihood], targets: Sequence[str], optimum_of: OptimumOf
) -> list[Learner]:
    """Those of the leading learner and, for a formula about a parameter that it lacks, of the best that has it."""
    controls: list[Learner] = []
    for target in (None, *targets):
        if not any(target in targets_of(each) for each in controls):
            having = [each for each in likelihoods if target in (None, *targets_of(each.learner))]
            if leader := leading_learner(having, optimum_of):
                controls += controls_of(BUILT_IN[leader.name], log)
    return list(dict.fromkeys(controls))


def leading_learner(likelihoods: Sequence[Likelihood], optimum_of: OptimumOf) -> Learner | None:
    """Of those with an asymmetry, the one with the lowest BIC over all subjects."""
    candidates = [each for each in likelihoods if each.learner.contrasts]
    if len(candidates) < 2:
        return candidates[0].learner if candidates else None

    def total_bic(likelihood: Likelihood) -> float:
        return float(bic_of(likelihood, likelihood.value(optimum_of(likelihood)[None])[0]).sum())

    return min(candidates, key=total_bic).learner

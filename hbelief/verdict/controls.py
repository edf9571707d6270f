"""Rival explanations of an asymmetry, and the learners that control for them."""

from collections.abc import Callable, Sequence
from typing import Protocol

from hbelief._util.arrays import Floats
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.coordinates import targets_of
from hbelief.inference.map.fit import bic_of
from hbelief.learners.add_ons import ADD_ONS, with_add_ons
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.lookup import BUILT_IN
from hbelief.logs.log import ChoiceLog

type OptimumOf = Callable[[Likelihood], Floats]
"""Each subject's MAP estimates, (parameter, subject)."""


class Fitted(Protocol):
    """A learner, or a result's record of one."""

    @property
    def add_ons(self) -> Sequence[str]: ...

    @property
    def parameter_names(self) -> Sequence[str]: ...


def rivals() -> dict[str, list[str]]:
    """By explanation, the add-ons that declare themselves controls for it."""
    declared = sorted({add_on.controls_for for add_on in ADD_ONS.values() if add_on.controls_for})
    return {rival.name: [name for name in ADD_ONS if ADD_ONS[name].controls_for == rival] for rival in declared}


def controlled_by(learner: Fitted) -> list[str]:
    """A control counts only if its parameters were estimated: not if they were fixed, or never used."""

    def is_estimated(control: str) -> bool:
        # With --vary, a phase's label follows the name.
        names = [f"{name}_" for name in learner.parameter_names]
        return all(any(name.startswith(f"{own.name}_") for name in names) for own in ADD_ONS[control].parameters)

    added = {rival: controls for rival, controls in rivals().items() if set(controls) & set(learner.add_ons)}
    return [rival for rival, controls in added.items() if any(map(is_estimated, controls))]


def left_open_by(*learners: Fitted) -> list[str]:
    return [rival for rival in rivals() if not any(rival in controlled_by(learner) for learner in learners)]


def add_ons_for(log: ChoiceLog) -> tuple[str, ...]:
    """One control for each rival."""
    return tuple(max(names, key=lambda name: ADD_ONS[name].preferred_on(log.lanes)) for names in rivals().values())


def controls_of(learner: Learner, log: ChoiceLog) -> list[Learner]:
    """The learner under each control, then under all of them, and last their symmetric counterpart."""
    every = add_ons_for(log)
    return [
        *(with_add_ons(learner, add_on) for add_on in every),
        *(with_add_ons(plain, *every) for plain in (learner, BUILT_IN[SYMMETRIC])),
    ]


def default_controls(
    log: ChoiceLog, likelihoods: Sequence[Likelihood], targets: Sequence[str], optimum_of: OptimumOf
) -> list[Learner]:
    """Those of the leading learner and, for a formula about a parameter that it lacks, of the best that has it."""
    controls: list[Learner] = []
    for target in (None, *targets):
        if not any(target in targets_of(control) for control in controls):
            having = [likelihood for likelihood in likelihoods if target in (None, *targets_of(likelihood.learner))]
            if leader := leading_learner(having, optimum_of):
                controls += controls_of(BUILT_IN[leader.name], log)
    return list(dict.fromkeys(controls))


def leading_learner(likelihoods: Sequence[Likelihood], optimum_of: OptimumOf) -> Learner | None:
    """Of those with an asymmetry, the one with the lowest BIC over all subjects."""
    candidates = [likelihood for likelihood in likelihoods if likelihood.learner.contrasts]
    if len(candidates) < 2:
        return candidates[0].learner if candidates else None

    def total_bic(likelihood: Likelihood) -> float:
        return float(bic_of(likelihood, likelihood.value(optimum_of(likelihood)[None])[0]).sum())

    return min(candidates, key=total_bic).learner

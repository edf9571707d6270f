"""What a task is to tell: one quantity of a learner, or which of several learners made the choices."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from hbelief._util.errors import InputError, in_prose, listing
from hbelief.checks.populations import check_names
from hbelief.engine.identify import parameters_in_use
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.add_ons import ADD_ONS, with_add_ons
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import BUILT_IN
from hbelief.learners.moments import checked_moments
from hbelief.learners.step import step_of
from hbelief.logs.lanes import Lanes
from hbelief.task_design.subjects import Subjects

MOST_LEARNERS = 4

_COUNTERBALANCED = ("side", "favourite")
"""Such biases are averaged away, and cannot pass for anything else."""


@dataclass(frozen=True, eq=False)
class Question:
    learners: Sequence[Learner]
    """With all the rivals that are allowed for."""
    quantity: str | None
    """None where learners are compared."""
    rivals: Sequence[AddOn]
    population: Mapping[str, tuple[float, float]]
    """On the scale that learners see."""

    @classmethod
    def on(
        cls, lanes: Lanes, quantity: str | None, learners: Sequence[Learner], rivals: Sequence[AddOn] | None,
        population: Mapping[str, float | tuple[float, float]],
    ) -> Self:  # fmt: skip
        """By default a quantity has every rival that the verdict would try on such trials, and a comparison none."""
        learners = learners or [BUILT_IN["four-rate" if lanes.forgone.any() else "asymmetric"]]
        _check_learners(learners, quantity, lanes)
        if rivals is None:
            rivals = _usual_rivals(learners[0], lanes) if len(learners) == 1 else []
        whole = [with_add_ons(own, *(new for new in rivals if new not in own.mechanisms)) for own in learners]
        known = {parameter.name: parameter for learner in whole for parameter in learner.parameters}
        check_names(population, whole)
        seen = {
            name: tuple(known[name].as_seen(np.array(checked_moments(known[name], own)), lanes.scale))
            for name, own in population.items()
        }
        asked = cls(whole, (quantity or "asymmetry") if len(whole) == 1 else None, rivals, seen)
        if asked.quantity:
            _check_used(learners[0], asked.weights, lanes)
        return asked

    @property
    def weights(self) -> dict[str, float]:
        """The quantity, as a sum of parameters."""
        known, total = quantities_of(self.learners[0]), dict[str, float]()
        names = [name.strip() for name in (self.quantity or "").split("-", 1)]
        for sign, name in zip((1, -1), names, strict=False):
            if name not in known:
                base = self.learners[0].base or self.learners[0]
                raise InputError(
                    f"Learner {base.name!r} has no {name!r}. With --quantity, name one of {listing(known, 40)}, or the "
                    "difference of two. With several --learners, the task is to tell those apart."
                )
            total |= {parameter: total.get(parameter, 0) + sign * weight for parameter, weight in known[name].items()}
        if not any(total.values()):
            raise InputError(f"The quantity {self.quantity!r} is always 0.")
        return total

    @property
    def may_be_zero(self) -> bool:
        signed = {parameter.name for parameter in self.learners[0].parameters if parameter.kind == "real"}
        return len(self.weights) > 1 or signed >= self.weights.keys()

    def subjects(self, rng: np.random.Generator) -> list[Subjects]:
        return [Subjects(learner, self.population, rng) for learner in self.learners]

    def __str__(self) -> str:
        names = [(learner.base or learner).name if self.quantity else learner.name for learner in self.learners]
        if self.quantity:
            return f"{self.quantity} under the {names[0]} learner"
        return f"which of {in_prose(names)} made the choices"


def quantities_of(learner: Learner) -> dict[str, dict[str, float]]:
    """Its contrasts and parameters, each as a sum of parameters."""
    contrasts = {pair.name: {pair.first: 1.0, pair.second: -1.0} for pair in learner.contrasts}
    return contrasts | {name: {name: 1.0} for name in learner.parameter_names}


def _check_learners(learners: Sequence[Learner], quantity: str | None, lanes: Lanes) -> None:
    if len(learners) > MOST_LEARNERS:
        raise InputError(f"A task can be designed to tell at most {MOST_LEARNERS} learners apart. Name fewer.")
    if quantity and len(learners) > 1:
        raise InputError("Give one learner with --quantity, or several to tell apart without it.")
    for learner in learners:
        step_of(learner).refuse_times(learner.name, "a task's design")
        if len(Likelihood(learner, lanes).stages) > 1:
            raise InputError(f"Learner {learner.name!r} makes several choices in a trial, and a task offers one.")


def _check_used(learner: Learner, weights: Mapping[str, float], lanes: Lanes) -> None:
    used = zip(learner.parameter_names, parameters_in_use(Likelihood(learner, lanes)), strict=True)
    if unused := [name for name, of_subjects in used if weights.get(name) and not of_subjects.any()]:
        raise InputError(f"Trials of this kind never use {listing(unused)}. Check --feedback and --learners.")


def _usual_rivals(learner: Learner, lanes: Lanes) -> list[AddOn]:
    """Of two that overlap, the later, which does all that the earlier does."""
    # A learner with rates of its own for forgone outcomes needs no other.
    spared = {*_COUNTERBALANCED, *["unchosen"] * any("unchosen" in name for name in learner.parameter_names)}
    found: list[AddOn] = []
    for add_on in ADD_ONS.values():
        if add_on.name not in spared and add_on.searched_on(lanes):
            with suppress(InputError):
                Likelihood(with_add_ons(learner, add_on), lanes)
                found = [*(earlier for earlier in found if not earlier.overlaps(add_on)), add_on]
    return found

"""The accounts of a log that the search may try: a learner, and any set of the mechanisms that the log can show."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError
from hbelief.engine.binding import bind
from hbelief.engine.identify import check_same_responses
from hbelief.engine.likelihood import Likelihood, runner_of
from hbelief.engine.runner import Runner
from hbelief.inference.evidence import Approximation
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.linear_model import LinearModel
from hbelief.inference.priors import Priors, default_priors
from hbelief.learners.add_ons import ADD_ONS, with_add_ons
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import BUILT_IN, RIVALS, is_built_in
from hbelief.learners.step import step_of
from hbelief.learners.timings import TIMINGS
from hbelief.logs.lanes import Lanes

_TRIALS_WORTH_A_KERNEL = 30_000_000
"""Scoring so many in a wider kernel, on two cores, wastes about as long as it takes to make a narrower one."""
_TRIALS_KEPT = 5_000_000
"""Each kernel has its own copy of the trials."""


class Account(NamedTuple):
    base: Learner
    mechanisms: frozenset[AddOn] = frozenset()

    def toggled(self, *mechanisms: AddOn) -> "Account":
        """With those that it lacks, in the place of any that they overlap, and without those that it has."""
        added = set(mechanisms) - self.mechanisms
        kept = {old for old in self.mechanisms - set(mechanisms) if not any(map(old.overlaps, added))}
        return Account(self.base, frozenset(kept | added))


class _Kernel(NamedTuple):
    runner: Runner
    parameters: Sequence[str]
    held: Floats
    """Where each parameter stays for an account that lacks it."""

    def score(self, parameters: Sequence[str], points: Floats) -> Floats:
        places = np.array([self.parameters.index(name) for name in parameters])
        whole = np.empty((len(points), len(self.held), points.shape[2]))
        whole[:], whole[:, places] = self.held[:, None], points
        return self.runner.totals(whole, gradient=True)[:, [0, *places + 1]]


def _usual_rivals(given: Sequence[Learner], lanes: Lanes) -> list[Learner]:
    """They score what the given learners score, and give times in the same way where they can."""
    if any(base.stages for base in given):
        return []
    usual = TIMINGS["ddm" if lanes.offered.sum(axis=1).max() <= 2 else "race"]
    timings = dict.fromkeys(base.timing or usual for base in given if step_of(base).scores_times)
    rivals = [BUILT_IN[name] for name in RIVALS]
    return [timing.applied_to(rival) for timing in timings for rival in rivals] or rivals


class Accounts:
    """They are built on the given learners, on each of those with equal rates, and on the usual symmetric rivals.

    The learners' own add-ons, and any in `add_ons`, join the built-in ones. Nothing compiles until one is fitted.
    """

    def __init__(
        self, design: Design, learners: Sequence[Learner], add_ons: Sequence[AddOn] = (),
        adjustments: Adjustments | None = None,
    ) -> None:  # fmt: skip
        self.design, self._adjustments = design, adjustments or Adjustments()
        self._conditions = design.lanes.regrouped(design.conditions.of_lane)
        self._work = Counter[Account]()
        self._kernel_of = lru_cache(_TRIALS_KEPT // len(self._conditions.scored) + 3)(self._kernel)
        self._checked: set[AddOn | Learner] = set()
        given = list(dict.fromkeys(learner.base or learner for learner in learners))
        check_same_responses(given)
        self._equalised = [
            base.with_equal_rates() for base in given if base.contrasts and not is_built_in(base.untimed or base)
        ]
        usual = _usual_rivals(given, design.lanes)
        named = {base.name: base for base in (*usual, *self._equalised, *given)}
        plain = {base: self._adjusted(base) for base in named.values()}
        self.bases = [base for base, learner in plain.items() if learner.parameters]
        self._asymmetric = {base for base in self.bases if plain[base].contrasts}
        own = dict.fromkeys([*add_ons, *(add_on for learner in learners for add_on in learner.mechanisms)])
        built_in = [add_on for add_on in ADD_ONS.values() if add_on.searched_on(design.lanes)]
        self.mechanisms = {base: self._taken_by(base, [*own, *built_in]) for base in self.bases}
        for add_on in own:
            if self.bases and not any(add_on in taken for taken in self.mechanisms.values()):
                self._check(self.bases[-1], add_on)

    def _adjusted(self, learner: Learner) -> Learner:
        return self._adjustments.applied(learner, self.design.lanes)

    def _taken_by(self, base: Learner, wanted: Sequence[AddOn]) -> list[AddOn]:
        """Of two with one name, the earlier."""
        taken: dict[str, AddOn] = {}
        for add_on in wanted:
            with suppress(InputError):
                self._check(base, add_on)
                taken.setdefault(add_on.name, add_on)
        return [add_on for add_on in dict.fromkeys([*ADD_ONS.values(), *wanted]) if add_on in taken.values()]

    def _check(self, base: Learner, add_on: AddOn) -> None:
        """Refuse it, if the learner or the log lacks what it needs."""
        learner = with_add_ons(base, add_on)
        # The built-in learners all need the same.
        key = add_on if is_built_in(learner) else learner
        if key not in self._checked:
            Likelihood(learner, self.design.lanes).regrouped(self.design.conditions.of_lane)
            self._checked.add(key)

    def is_asymmetric(self, account: Account) -> bool:
        return account.base in self._asymmetric

    def learner(self, account: Account, adjusted: bool = True) -> Learner:
        """Its add-ons are named in one order, however the search came by them."""
        in_order = [add_on for add_on in self.mechanisms[account.base] if add_on in account.mechanisms]
        learner = with_add_ons(account.base, *in_order)
        return self._adjusted(learner) if adjusted else learner

    @property
    def with_one_mechanism(self) -> list[Learner]:
        """Between them, these have every parameter that any account has, before any adjustment."""
        return [with_add_ons(base, add_on) for base, taken in self.mechanisms.items() for add_on in taken]

    def explanations(self, account: Account) -> list[str]:
        """In words, how it departs from a plain delta rule, other than by an asymmetry."""
        base = account.base
        is_usual = self.is_asymmetric(account) or base in self._equalised
        plain = base.untimed or base
        of_base = None if is_usual else RIVALS.get(plain.name if is_built_in(plain) else "", f"the {base.name} learner")
        described = (add_on.description for add_on in self.mechanisms[base] if add_on in account.mechanisms)
        return list(dict.fromkeys(filter(None, [of_base, *described])))

    def _kernels_for(self, account: Account) -> list[Account]:
        """Itself, then with the cheap mechanisms switched off, and then, if it has a costly one, with all of those."""
        adjusted = {*self._adjustments.fix, *self._adjustments.vary}
        idle: list[AddOn] = []
        for add_on in self.mechanisms[account.base]:
            is_free = add_on.off and adjusted.isdisjoint(parameter.name for parameter in add_on.parameters)
            if is_free and not any(map(add_on.overlaps, [*account.mechanisms, *idle])):
                idle.append(add_on)
        kernels = [account, account.toggled(*(add_on for add_on in idle if not add_on.costly))]
        if any(add_on.costly for add_on in account.mechanisms):
            kernels.append(account.toggled(*idle))
        return list(dict.fromkeys(kernels))

    def _worth_compiling(self, kernels: Sequence[Account], n_points: int) -> Account:
        """The narrowest that would have had enough work by now. Timings play no part, so results can be repeated."""
        for kernel in kernels[:-1]:
            self._work[kernel] += n_points * len(self._conditions.scored)
        return next((kernel for kernel in kernels if self._work[kernel] >= _TRIALS_WORTH_A_KERNEL), kernels[-1])

    def _kernel(self, account: Account) -> _Kernel:
        """Each of its add-ons has been checked already."""
        learner, lanes = self.learner(account), self.design.lanes
        binding = bind(learner, self._conditions)
        off = {name: at for add_on in account.mechanisms if add_on.off for name, at in add_on.off(lanes).items()}
        held = np.array([off.get(parameter.name, parameter.neutral) for parameter in learner.parameters])
        return _Kernel(runner_of(binding.scoring, binding.trials(binding.scoring)), learner.parameter_names, held)

    def approximation(self, account: Account, priors: Priors, like: Approximation | None) -> Approximation:
        """Ready to be fitted. It shares a kernel with many other accounts, until one of its own would pay."""
        learner, kernels = self.learner(account), self._kernels_for(account)

        def score(points: Floats) -> Floats:
            return self._kernel_of(self._worth_compiling(kernels, len(points))).score(learner.parameter_names, points)

        within = self.learner(self._worth_compiling(kernels, 0))
        model = LinearModel(Hierarchy(learner, self.design, within), {**default_priors(learner), **priors})
        return Approximation(model, score, like)

"""The search for the accounts that explain a log best, with an asymmetry and without."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import logit, softmax
from threadpoolctl import threadpool_limits

from hbelief._util.arrays import Floats
from hbelief._util.progress import SILENT, Progress
from hbelief.inference import population
from hbelief.inference.coordinates import targets_of
from hbelief.inference.draws import Draws, in_batches
from hbelief.inference.evidence import CAREFUL, QUICK, Approximation
from hbelief.inference.priors import Priors
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.contract import Learner
from hbelief.verdict.accounts import Account, Accounts
from hbelief.verdict.averaging import Search

_WINDOW = 5.0
"""In log-probability: an account that trails the best of its kind by more has no say."""
_SHORTFALL = 0.01
"""Of a quick fit's log-evidence against a careful one's, for each condition. It comes from sampling so few points."""
_COST_OF_A_MECHANISM = 10.0
"""In log-probability: about what an idle one costs with 1,000 subjects."""
_TELLING_GAIN, _LEAST_GAIN = 3.0, 0.5
_MANY_DRAWS, _FEW_DRAWS, _GUIDING_DRAWS = 512, 64, 256

type _Kind = Callable[[Account], bool]


def search(
    accounts: Accounts, priors: Priors | None = None, contrasts: Sequence[str] = (), progress: Progress = SILENT
) -> tuple[Search, dict[Learner, Draws]]:
    """All that was tried, and the few learners that are worth a full fit, each with draws to start that from.

    It also seeks the best accounts that have each of `contrasts`, and each parameter that a formula is about.
    """
    targets = dict.fromkeys([*contrasts, *(formula.target for formula in accounts.design.formulas)])
    climb = _Climb(accounts, priors or {}, list(targets))
    with progress.bar("Searching for rival explanations"), threadpool_limits(1):
        climb.run()
        return climb.found(), climb.leaders()


class _Climb:
    """Each kind of account climbs from neighbour to neighbour, until none is more probable."""

    def __init__(self, accounts: Accounts, priors: Priors, targets: Sequence[str]) -> None:
        self._accounts, self._priors = accounts, priors
        self._fits: dict[Account, Approximation] = {}
        self._refined: set[Account] = set()
        self._standing_on: dict[_Kind, Account] = {}
        self._gain_alone: dict[AddOn, float] = {}
        # On a small log the window covers the shortfall. On a large one, no quick fit could near a refined leader.
        self._allowance = max(0.0, _SHORTFALL * len(accounts.design.conditions.subject) - _WINDOW / 2)
        possible = {mechanism for taken in accounts.mechanisms.values() for mechanism in taken}
        self._log_odds = {mechanism: logit(mechanism.chance_on(accounts.design.lanes)) for mechanism in possible}
        self._n_bases = Counter(accounts.is_asymmetric(Account(base)) for base in accounts.bases)
        self._symmetric: _Kind = lambda account: not accounts.is_asymmetric(account)
        self._kinds: list[_Kind] = [self._symmetric, accounts.is_asymmetric, *(partial(self._has, t) for t in targets)]
        if self._allowance:
            # With so many subjects, every mechanism helps to imitate an asymmetry. Symmetric accounts go last, so
            # that they know how far behind they are.
            self._kinds.append(self._kinds.pop(0))

    def _has(self, target: str, account: Account) -> bool:
        return target in targets_of(self._accounts.learner(account))

    def _log_prior(self, account: Account) -> float:
        """Accounts with and without an asymmetry are equally likely."""
        of_mechanisms = math.fsum(self._log_odds[mechanism] for mechanism in account.mechanisms)
        return of_mechanisms - math.log(self._n_bases[self._accounts.is_asymmetric(account)])

    def _score(self, account: Account) -> float:
        return self._fits[account].log_evidence + self._log_prior(account)

    def _best(self, kind: _Kind = bool) -> Account:
        return next(filter(kind, sorted(self._fits, key=self._score, reverse=True)))

    def _try(self, account: Account, near: Account | None, to_beat: float = -math.inf) -> None:
        if account not in self._fits:
            fit = self._accounts.approximation(account, self._priors, near and self._fits[near])
            allowance = self._allowance if self._refined else 0.0
            fit.improve(QUICK, to_beat - _WINDOW - allowance - self._log_prior(account))
            self._fits[account] = fit

    def run(self) -> None:
        first, *others = map(Account, self._accounts.bases)
        self._try(first, None)
        for account in others:
            self._try(account, first)
        plain = self._best(self._symmetric if self._n_bases[False] else bool)
        for mechanism in self._accounts.mechanisms[plain.base]:
            self._try(plain.toggled(mechanism), plain, self._score(plain))
            self._gain_alone[mechanism] = self._gain(plain, mechanism)
        self._kinds = [kind for kind in self._kinds if any(map(kind, self._fits))]
        while sum(map(self._climb, self._kinds)) or self._refine():
            pass

    def _climb(self, kind: _Kind) -> int:
        """Move to each better neighbour as soon as it is found. Gives how many accounts were new."""
        n_before, last_tried = len(self._fits), Counter[object]()
        while True:
            best = self._best(kind)
            here = self._standing_on.setdefault(kind, best)
            if self._score(best) > self._score(here) + max(_LEAST_GAIN, self._gap_to_close(here) / 20):
                here = self._standing_on[kind] = best
            untried = [(move, account) for move, account in self._neighbours(here) if account not in self._fits]
            if not untried:
                return len(self._fits) - n_before
            # A move that failed from the last account waits until the others have had their turn.
            move, account = min(untried, key=lambda pair: last_tried[pair[0]])
            last_tried[move] = len(self._fits)
            self._try(account, here, self._to_beat(account))

    def _gap_to_close(self, account: Account) -> float:
        """A symmetric account matters only near the top, so while it is far behind, small gains are passed over."""
        return self._score(self._best()) - self._score(account) if self._symmetric(account) else 0.0

    def _is_far_behind(self, account: Account) -> bool:
        """On a large log, by more than it could gain from dropping or swapping its mechanisms."""
        return self._allowance > 0 and self._gap_to_close(account) > _COST_OF_A_MECHANISM * len(account.mechanisms)

    def _to_beat(self, account: Account) -> float:
        best = min((self._best(kind) for kind in self._kinds if kind(account)), key=self._score)
        return self._score(best) + self._gap_to_close(best) / 10

    def _neighbours(self, account: Account) -> Iterator[tuple[object, Account]]:
        """With one mechanism more or less, on another base, or with one or two in the place of another."""
        possible = self._accounts.mechanisms
        mechanisms = sorted(possible[account.base], key=lambda mechanism: -self._gain_alone.get(mechanism, 0))
        if self._is_far_behind(account):  # Then only additions are tried.
            mechanisms = [mechanism for mechanism in mechanisms if mechanism not in account.mechanisms]
        yield from ((mechanism, account.toggled(mechanism)) for mechanism in mechanisms)
        yield from ((base, Account(base, account.mechanisms.intersection(possible[base]))) for base in possible)
        # One that helps alone, and little here, may do what one of these does.
        spare = [
            new
            for new in mechanisms
            if new not in account.mechanisms and self._gain_alone.get(new, 0) > _TELLING_GAIN
            if self._gain(account, new) > -2 * _WINDOW
        ]
        for old in (mechanism for mechanism in mechanisms if mechanism in account.mechanisms):
            without = account.toggled(old)
            yield from (((old, new), without.toggled(new)) for new in spare)
            alike = [new for new in spare if self._gain(without, new) > max(self._gain(without, old) / 4, 0)]
            pairs = [(one, other) for one, other in combinations(alike[:3], 2) if not one.overlaps(other)]
            yield from (((old, *pair), without.toggled(*pair)) for pair in pairs)

    def _gain(self, account: Account, mechanism: AddOn) -> float:
        """NaN until both have been tried."""
        wider = account.toggled(mechanism)
        return self._score(wider) - self._score(account) if {account, wider} <= self._fits.keys() else math.nan

    def _has_a_say(self, account: Account, window: float = _WINDOW) -> bool:
        return self._score(account) > self._to_beat(account) - window

    def _refine(self) -> bool:
        """Fit more carefully those that may have a say, and the plain learners. Gives whether there were any."""

        def is_near(account: Account) -> bool:
            could_lead = self._gap_to_close(account) < 3 * _WINDOW + self._allowance
            return could_lead and self._has_a_say(account, _WINDOW + self._allowance)

        unrefined = (account for account in self._fits if account not in self._refined)
        wanted = [account for account in unrefined if not account.mechanisms or is_near(account)]
        for account in wanted:
            self._fits[account].improve(CAREFUL)
        self._refined.update(wanted)
        return bool(wanted)

    def leaders(self) -> dict[Learner, Draws]:
        """The best of each kind, but a symmetric one only if it is the best of all."""
        wanted = [*(self._best(kind) for kind in self._kinds if kind is not self._symmetric), self._best()]
        fits = {self._accounts.learner(account, adjusted=False): self._fits[account] for account in wanted}
        return {learner: fit.model.draws(fit.solution, _GUIDING_DRAWS) for learner, fit in fits.items()}

    def found(self) -> Search:
        accounts, ranked = self._accounts, sorted(self._fits, key=self._score, reverse=True)
        learners = list(map(accounts.learner, ranked))
        table = {
            "learner": [learner.name for learner in learners],
            "base": [account.base.name for account in ranked],
            "has_asymmetry": list(map(accounts.is_asymmetric, ranked)),
            "explanations": list(map(accounts.explanations, ranked)),
            "log_evidence": [self._fits[account].log_evidence for account in ranked],
            "log_odds": (scores := np.array(list(map(self._score, ranked)))) - scores[0],
            "support": softmax(scores),
        }
        draws = [
            (learner.name, quantity, values.astype(np.float32))
            for account, learner in zip(ranked, learners, strict=True)
            for quantity, values in self._draws(account).items()
        ]
        by_quantity = pd.DataFrame(draws, columns=["learner", "quantity", "draws"])
        return Search(pd.DataFrame(table), by_quantity, accounts.design.lanes.n_subjects)

    def _draws(self, account: Account) -> dict[str, Floats]:
        """Of its contrasts and of the formulas' effects."""
        fit, has_a_say = self._fits[account], account in self._refined or self._has_a_say(account, 2 * _WINDOW)
        hierarchy, n_draws = fit.model.hierarchy, _MANY_DRAWS if has_a_say else _FEW_DRAWS

        def quantities(some: Draws) -> dict[str, Floats]:
            means = population.overall(hierarchy, some.population) if hierarchy.learner.contrasts else {}
            effects = population.effects(hierarchy, some.population)
            return {pair.name: means[pair.name] for pair in hierarchy.learner.contrasts} | {
                name: values
                for name, values in effects.items()
                if name.startswith(f"{population.subject_quantity(name)}:")
            }

        return in_batches(hierarchy, Draws(fit.model.population(fit.solution, n_draws), np.empty(n_draws)), quantities)

"""What an add-on is, and the ways in which one changes a learner."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, listing
from hbelief.learners.contract import LEARNER_NAME, Learner, Named, Update
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Rule
from hbelief.learners.state import State, States
from hbelief.learners.step import Step
from hbelief.learners.trial import Trial
from hbelief.logs.lanes import Lanes

USUAL_CHANCE = 0.2


@dataclass(frozen=True, eq=False)
class AddOn:
    """A mechanism that can be added to any learner. Given to `fit`, it joins the search for rivals to an asymmetry.

    Parameters
    ----------
    name : str
        What follows the `+` in a learner's name.
    description : str
        A noun phrase, which finishes "The choices are better explained by ...".
    parameters : list of Parameter
        Those that it adds.
    start : callable, optional
        `start(parameters)` gives the first values of the states that it adds.
    after_trial : callable, optional
        `after_trial(state, trial, parameters)` gives the states that change, last of all on every trial.
    bonus : callable, optional
        `bonus(state, trial, parameters)` gives what joins each option's logit, in the trial's first choice.
    wrap : callable, optional
        `wrap(learner)` gives the learner with any other change.

    Examples
    --------
    >>> def bonus(state, trial, parameters):
    ...     return parameters["salience"] * trial.of_option("brightness")
    >>> weight = hb.Parameter("salience", "real")
    >>> salience = hb.AddOn("salience", "a pull towards bright options", [weight], bonus=bonus)
    >>> hb.get_learner("rw", salience).name
    'rw+salience'
    """

    name: str
    description: str
    parameters: Sequence[Parameter]
    _: KW_ONLY
    start: Callable[[Named], Named] | None = None
    after_trial: Update | None = None
    bonus: Callable[[States, Trial, Named], Tensor] | None = None
    wrap: Callable[[Learner], Learner] | None = None
    needs: Sequence[Callable[[Step], str | None]] = ()
    """Each says what is wrong with a learner, if anything. What it needs of a log follows from what it reads."""
    searched_on: Callable[[Lanes], bool] = lambda lanes: True
    """Whether the search for rivals tries it on these trials."""
    chance_on: Callable[[Lanes], float] = lambda lanes: USUAL_CHANCE
    """Its probability in that search, before the data."""
    off: Callable[[Lanes], Mapping[str, float]] | None = None
    """Values at which it does exactly nothing. One kernel then serves the accounts with and without it."""
    costly: bool = False
    """It is slow even when off, as divisions and logarithms are, so plain accounts get a kernel that lacks it."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and LEARNER_NAME.fullmatch(self.name)) or "+" in self.name:
            raise InputError(f"An add-on cannot be called {self.name!r}. Use lower-case letters, digits, '-' and '_'.")
        if not all(isinstance(parameter, Parameter) for parameter in self.parameters):
            raise InputError(f"Add-on {self.name!r} needs a list of hbelief.Parameter.")
        if not (self.after_trial or self.bonus or self.wrap):
            raise InputError(f"Add-on {self.name!r} does nothing. Give it a `bonus`, an `after_trial` or a `wrap`.")

    def overlaps(self, other: "AddOn") -> bool:
        """Whether they share a parameter's name, so that no learner can have both."""
        return any(mine.name == theirs.name for mine in self.parameters for theirs in other.parameters)

    def added_to(self, learner: Learner) -> Learner:
        if start := self.start:
            learner = with_states(learner, lambda _, parameters: start(parameters))
        learner = self.wrap(learner) if self.wrap else learner
        learner = finally_updating(learner, self.after_trial) if self.after_trial else learner
        return with_bonus(learner, self.bonus) if self.bonus else learner


def at(**values: float) -> Callable[[Lanes], Mapping[str, float]]:
    """An `off` that is the same on every log."""
    return lambda _: values


def has_graded_outcomes(lanes: Lanes) -> bool:
    return len(np.unique(lanes.outcome[lanes.shown])) > 2


def a_value(step: Step) -> str | None:
    return None if "value" in step.states else "acts on a state called 'value', which {} does not have"


def a_beta(step: Step) -> str | None:
    has_one = any(parameter.name == "beta" for parameter in step.parameters)
    return None if has_one else "acts on a parameter called 'beta', which {} does not have"


def scaled_outcomes(step: Step) -> str | None:
    return "works on the scale of trial.outcome, but {} learns in the log's units" if step.reads_raw_outcomes else None


def first_stage_beliefs(step: Step) -> str | None:
    later = [name for name in beliefs_in(step.states) if step.stage_of(name) is not step.stages[0]]
    return f"follows a trial's first choice, but {{}} keeps {later[0]!r} for a later one" if later else None


def no_times(step: Step) -> str | None:
    return "gives no times, and {} has contaminant responses in its place" if step.scores_times else None


def beliefs_in(states: Collection[str]) -> list[str]:
    """The states that hold what was learned: `value` where there is one, or else all the learner's own."""
    return ["value"] if "value" in states else [name for name in states if not name.startswith("_")]


def kept_like(state: Tensor | State | None, start: Tensor) -> Tensor | State:
    """A new state with the same owner, keys and lifetime as this one."""
    return replace(state, start=start) if isinstance(state, State) else start


def with_states(learner: Learner, added: Callable[[Named, Named], Named]) -> Learner:
    """`added` gives the new states from the learner's own first ones, and the parameters."""

    def start(initial_value: Tensor, parameters: Named) -> Named:
        own = learner.start(initial_value, parameters)
        new = added(own, parameters)
        if taken := own.keys() & new.keys():
            raise InputError(f"An add-on needs the state name {listing(taken)}, so rename that of {learner.name!r}.")
        return {**own, **new}

    return replace(learner, start=start)


def then(first: Update, second: Update) -> Update:
    """One update after the other."""

    def both(state: States, trial: Trial, parameters: Named) -> Named:
        earlier = first(state, trial, parameters)
        later = second(state | earlier, trial, parameters)
        at_every_key = {
            name: _but_at_own_key(earlier[name], later[name]) for name in later if callable(earlier.get(name))
        }
        return {**earlier, **later, **at_every_key}

    return both


def _but_at_own_key(everywhere: Callable[[Tensor, Tensor], Tensor], own: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda value, is_own: pt.switch(is_own, own, everywhere(value, is_own))


def finally_updating(learner: Learner, update: Update) -> Learner:
    """`update` runs last on every trial."""
    return replace(learner, after_trial=then(learner.after_trial, update))


def with_bonus(learner: Learner, bonus: Callable[[States, Trial, Named], Tensor]) -> Learner:
    """`bonus` joins each option's logit, in the trial's first choice."""
    return learner.choosing(
        lambda state, trial, parameters: learner.rule(state, trial, parameters).shifted(bonus(state, trial, parameters))
    )


def with_share_of_update(learner: Learner, share_of: Callable[[States, Trial, Named], Tensor]) -> Learner:
    """`learn` moves each belief by this share of its usual step."""

    def learn(state: States, trial: Trial, parameters: Named) -> Named:
        learned, share = learner.learn(state, trial, parameters), share_of(state, trial, parameters)

        def shortened(old: Tensor, new: Tensor) -> Tensor:
            if callable(new):
                return lambda value, is_own: shortened(value, new(value, is_own))
            return old + share * (new - old)

        beliefs = {name: shortened(state[name], learned[name]) for name in beliefs_in(state) if name in learned}
        return {**learned, **beliefs}

    return replace(learner, learn=learn)


def with_beta_times(learner: Learner, factor: Callable[[States, Trial, Named], Tensor]) -> Learner:
    """In the trial's first choice."""

    def choice(state: States, trial: Trial, parameters: Named) -> Rule:
        return learner.rule(state, trial, {**parameters, "beta": parameters["beta"] * factor(state, trial, parameters)})

    return learner.choosing(choice)


def with_outcomes(learner: Learner, coded: Callable[[States, Trial, Named], Tensor]) -> Learner:
    """All that learns from an outcome takes it as `coded` gives it."""

    def recoding[T](part: Callable[[States, Trial, Named], T]) -> Callable[[States, Trial, Named], T]:
        return lambda state, trial, parameters: part(
            state, replace(trial, outcome=coded(state, trial, parameters)), parameters
        )

    parts = {name: recoding(getattr(learner, name)) for name in ("learn", "after_trial", "coded_outcome")}
    return replace(learner, **parts)  # type: ignore[arg-type]

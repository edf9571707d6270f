"""What an add-on is, and the ways in which one changes a learner."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, listing
from hbelief.learners.contract import Learner, Named, Update
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State, States
from hbelief.learners.step import Step
from hbelief.learners.trial import Trial
from hbelief.logs.lanes import Lanes


class Rival(NamedTuple):
    """An explanation that can pass for an asymmetry. Rivals are listed, and their controls named, by rank."""

    rank: int
    name: str


class AddOn(NamedTuple):
    description: str
    """Finishes the sentence "With ..."."""
    parameters: Sequence[Parameter]
    wrap: Callable[[Learner], Learner]
    controls_for: Rival | None = None
    """With this, a default fit tries it as a control, and no asymmetry is claimed without one for that rival."""
    preferred_on: Callable[[Lanes], bool] = lambda lanes: False
    """Of several controls for one rival, a default fit takes the first that is preferred, or else the first."""
    needs: Sequence[Callable[[Step], str | None]] = ()
    """Each says what is wrong with a learner, if anything. What it needs of a log follows from what it reads."""


def a_value(step: Step) -> str | None:
    return None if "value" in step.states else "acts on a state called 'value', which {} does not have"


def scaled_outcomes(step: Step) -> str | None:
    return "works on the scale of trial.outcome, but {} learns in the log's units" if step.reads_raw_outcomes else None


def first_stage_beliefs(step: Step) -> str | None:
    later = [name for name in beliefs_in(step.states) if step.stage_of(name) is not step.stages[0]]
    return f"follows a trial's first choice, but {{}} keeps {later[0]!r} for a later one" if later else None


def beliefs_in(states: Collection[str]) -> list[str]:
    """The states that hold what was learned: `value` where there is one, or else all the learner's own."""
    return ["value"] if "value" in states else [name for name in states if not name.startswith("_")]


def kept_like(state: Tensor | State | None, start: Tensor) -> Tensor | State:
    """A new state with the same owner, keys and lifetime as this one."""
    return replace(state, start=start) if isinstance(state, State) else start


def with_states(learner: Learner, added: Callable[[Named], Named]) -> Learner:
    """`added` gives the new states from the learner's own first ones."""

    def start(initial_value: Tensor, parameters: Named) -> Named:
        own = learner.start(initial_value, parameters)
        new = added(own)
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

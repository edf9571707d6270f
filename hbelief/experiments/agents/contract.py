"""What an agent is told, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import BoundArguments, Parameter, signature
from numbers import Number
from pathlib import PurePath
from typing import Any, Self
from weakref import finalize

import numpy as np

from hbelief._util.arrays import Integers
from hbelief.experiments.tasks.schedule import Schedules
from hbelief.experiments.tasks.task import FOR_ANY_AGENT, Task

type Generators = Sequence[np.random.Generator]
"""One for each subject."""


@dataclass(frozen=True)
class Rules:
    """What an agent may know of a block before playing it."""

    n_trials: int
    n_contexts: int
    win: float
    loss: float
    """Both are NaN unless every option of the task pays one or the other."""
    has_forced_trials: bool
    shows_forgone: bool
    chances_change: bool
    is_simple: bool = True
    """Whether the whole task has only fixed sets of options that win or lose by chance, with feedback."""
    amounts: tuple[float, ...] = ()
    """All that the block's options can pay, from the least up. Empty if any draws from a normal distribution."""
    stakes: tuple[float, ...] = ()
    """Of each context, where the task gives them."""
    feedback: tuple[str, ...] = ()
    """The kinds that the block has: "partial", "full" and "none"."""
    offers_vary: bool = False
    """Whether trials offer different sets of one context's options."""


@dataclass(frozen=True)
class Past:
    """An earlier trial of this block. After a miss, `choice` and `reward` are None. Without feedback, `reward` is."""

    trial: int
    context: int
    choice: str | None
    reward: float | None
    forced: bool
    forgone: Mapping[str, float]
    """The outcomes shown for the other options."""
    options: Sequence[str] = ()
    """Those that were on offer, as they were listed."""


@dataclass(frozen=True)
class Situation:
    """One free trial. It holds nothing that the agent should not see. Numbers count from 1."""

    subject: int
    block: int
    trial: int
    context: int
    options: Sequence[str]
    """Their letters, in the order in which they are listed on this trial."""
    history: Sequence[Past]
    rules: Rules
    attempt: int
    """Above 1 when an earlier answer on this trial was not valid."""
    rng: np.random.Generator = field(compare=False, repr=False)
    """Seeded for this very trial, so that a resumed run draws what an unbroken one would."""


@dataclass(frozen=True)
class Answer:
    choice: str | None
    """One of the situation's options, or None if there was no valid answer."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """Anything else for the transcript, as JSON."""


_ARGUMENTS: dict[int, dict[str, object]] = {}
"""By an agent's `id`. They are no attribute, since a subclass may list its attributes as its settings."""


def _plain(given: BoundArguments) -> Iterator[tuple[str, object]]:
    for parameter, value in given.arguments.items():
        gathered = given.signature.parameters[parameter].kind is Parameter.VAR_KEYWORD
        for name, argument in value.items() if gathered else [(parameter, value)]:
            items = argument if type(argument) is tuple else [argument]
            if all(isinstance(item, str | Number | PurePath) for item in items):
                yield name, argument


def plain_arguments(agent: object) -> dict[str, object]:
    """The numbers, texts and paths that an agent was made with. It may have handed them to a client and kept none."""
    return _ARGUMENTS.get(id(agent), {})


class Agent(ABC):
    """Answers one trial at a time. A plain function from a `Situation` to a letter serves as well."""

    attempts = 1
    """How often a trial is asked before it counts as missed."""
    concurrency = 1
    """How many subjects play at once, by default."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        make = super().__new__
        agent = make(cls) if make is object.__new__ else make(cls, *arguments, **keywords)
        with suppress(TypeError):
            given = signature(cls.__init__).bind(agent, *arguments, **keywords)
            given.apply_defaults()
            finalize(agent, _ARGUMENTS.pop, id(agent), None)
            _ARGUMENTS[id(agent)] = dict(_plain(given))
        return agent

    @property
    def settings(self) -> dict[str, Any]:
        """Written to the transcript as they are. A run resumes only with the same settings and the same agent."""
        return {"agent": type(self).__name__}

    def start(self) -> None:  # noqa: B027
        """Connect or load. Called once before the first `choose`, and never in a dry run."""

    @abstractmethod
    def choose(self, situation: Situation) -> Answer | str | None: ...


class Simulation(ABC):
    """Plays every subject at once, quickly and at no cost, so it is run again rather than resumed."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]: ...

    def check(self, task: Task) -> None:
        """Refuse a task that this agent cannot play."""
        task.check_suits("This agent", FOR_ANY_AGENT, "A learner can play it.")

    @abstractmethod
    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        """The option on every trial, subject after subject, and columns with a value for each subject or trial.

        With a second stage, the options have a row for each.
        """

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
    """What an agent may know of a block before playing it, as `Situation.rules` holds it.

    Attributes
    ----------
    n_trials, n_contexts : int
        Of the block.
    win, loss : float
        Both are NaN unless every option of the task pays one or the other.
    has_forced_trials, shows_forgone, chances_change : bool
        Whether someone else sometimes chooses, other options' outcomes are shown, and options drift or reverse.
    is_simple : bool
        Whether the whole task has only fixed sets of options that win or lose by chance, with feedback.
    amounts : tuple of float
        All that the block's options can pay, from the least up. It is empty if any draws from a normal distribution.
    stakes : tuple of float
        Of each context, where the task gives them.
    feedback : tuple of str
        The kinds that the block has: `"partial"`, `"full"` and `"none"`.
    offers_vary : bool
        Whether trials offer different sets of one context's options.

    Examples
    --------
    >>> def curious(situation):
    ...     if situation.trial == 1:
    ...         print(situation.rules.n_trials, situation.rules.win, situation.rules.shows_forgone)
    ...     return situation.options[0]
    >>> played = hb.run("partial", curious, subjects=1)
    96 0.5 False
    """

    n_trials: int
    n_contexts: int
    win: float
    loss: float
    has_forced_trials: bool
    shows_forgone: bool
    chances_change: bool
    is_simple: bool = True
    amounts: tuple[float, ...] = ()
    stakes: tuple[float, ...] = ()
    feedback: tuple[str, ...] = ()
    offers_vary: bool = False


@dataclass(frozen=True)
class Past:
    """An earlier trial of the block, as `Situation.history` holds it.

    Attributes
    ----------
    trial, context : int
        Numbers from 1.
    choice : str or None
        None after a miss.
    reward : float or None
        None after a miss, or without feedback.
    forced : bool
        Whether someone else chose.
    forgone : dict of float
        The outcomes that were shown for the other options.
    options : list of str
        Those that were on offer, as they were listed.

    Examples
    --------
    >>> def richest_so_far(situation):
    ...     def earned(option):
    ...         return sum(past.reward for past in situation.history if past.choice == option)
    ...     return max(situation.options, key=earned)
    >>> hb.run("partial", richest_so_far, subjects=20).summary["Mean reward"]
    '0.298'
    """

    trial: int
    context: int
    choice: str | None
    reward: float | None
    forced: bool
    forgone: Mapping[str, float]
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Situation:
    """One free trial, as an agent is given it. It holds nothing that the agent should not see.

    Attributes
    ----------
    subject, block, trial, context : int
        Numbers from 1.
    options : list of str
        Their letters, in the order in which they are listed on this trial.
    history : list of Past
        The block's earlier trials.
    rules : Rules
        What the agent may know of the block.
    attempt : int
        Above 1 when an earlier answer on this trial was not valid.
    rng : numpy.random.Generator
        Seeded for this very trial, so that a resumed run draws what an unbroken one would.

    Examples
    --------
    >>> def repeat_or_guess(situation):
    ...     here = [past.choice for past in situation.history if past.context == situation.context]
    ...     return here[-1] if here else situation.rng.choice(situation.options)
    >>> table = hb.run("partial", repeat_or_guess, subjects=2).table
    >>> table.groupby(["subject", "context"])["choice"].nunique().max().item()
    1
    """

    subject: int
    block: int
    trial: int
    context: int
    options: Sequence[str]
    history: Sequence[Past]
    rules: Rules
    attempt: int
    rng: np.random.Generator = field(compare=False, repr=False)


@dataclass(frozen=True)
class Answer:
    """An agent's choice, with its probabilities or other details to record.

    Parameters
    ----------
    choice : str or None
        One of the situation's options, or None if there was no valid answer.
    probabilities : dict of float, optional
        By option. `probe` needs them.
    details : dict, optional
        Anything else for the transcript, as values that JSON can hold.

    Examples
    --------
    >>> def even(situation):
    ...     chances = dict.fromkeys(situation.options, 1 / len(situation.options))
    ...     return hb.Answer(situation.rng.choice(situation.options), probabilities=chances)
    >>> hb.probe(even, sets=5, learners="none").shapes
    {'chosen': 'ignored'}
    """

    choice: str | None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)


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
    """An agent that answers one trial at a time. Subclass it to set up once, to name settings or to ask for retries.

    A plain function from a `Situation` to one of its options serves as well.

    Attributes
    ----------
    attempts : int
        How often a trial is asked before it counts as missed. The default is 1.
    concurrency : int
        How many subjects play at once, unless `run` is told otherwise. The default is 1.

    Examples
    --------
    >>> class FirstListed(hb.Agent):
    ...     def choose(self, situation):
    ...         return situation.options[0]
    >>> print(hb.run("partial", FirstListed(), subjects=2).summary["Position bias"])
    chose the first-listed option on 100.0% of trials (chance: 50.0%)
    """

    attempts = 1
    concurrency = 1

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
        """What the transcript records of the agent. A run resumes only with the same settings and the same agent.

        Returns
        -------
        dict
            Values that JSON can hold. The default is the class's name.

        Examples
        --------
        >>> class FirstListed(hb.Agent):
        ...     def choose(self, situation):
        ...         return situation.options[0]
        ...     @property
        ...     def settings(self):
        ...         return {"agent": "first-listed", "version": 2}
        >>> hb.run("partial", FirstListed(), subjects=1, out="first.csv").finished
        True
        """
        return {"agent": type(self).__name__}

    def start(self) -> None:  # noqa: B027
        """Connect or load. It is called once before the first `choose`, and never in a dry run.

        Examples
        --------
        >>> class FirstListed(hb.Agent):
        ...     def choose(self, situation):
        ...         return situation.options[0]
        ...     def start(self):
        ...         print("Loading")
        >>> played = hb.run("partial", FirstListed(), subjects=2)
        Loading
        """

    @abstractmethod
    def choose(self, situation: Situation) -> Answer | str | None:
        """Answer one free trial. Work from the situation alone, since a resumed run does not ask again what it has.

        Parameters
        ----------
        situation : Situation
            The trial, and the block so far.

        Returns
        -------
        str, Answer or None
            One of `situation.options`, or None if there is no valid answer.

        Examples
        --------
        >>> class Hesitant(hb.Agent):
        ...     def choose(self, situation):
        ...         return None if situation.trial == 1 else situation.options[0]
        >>> hb.run("partial", Hesitant(), subjects=2).summary["Missed"]
        '2 of 192 free trials'
        """


class Simulation(ABC):
    """An agent that plays every subject at once, such as a learner, `"thompson"` or `"meta-rl"`.

    That is quick and costs nothing, so its run is made again rather than resumed.

    Examples
    --------
    >>> thompson = hb.get_agent("thompson")
    >>> hb.run("partial", thompson, subjects=5).table.shape[0]
    480
    """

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

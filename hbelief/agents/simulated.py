"""Agents that are simulated: any learner, and chance."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hbelief.agents.contract import Simulation
from hbelief.arrays import Integers
from hbelief.engine.simulate import Schedule, simulate
from hbelief.errors import InputError, listing
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.learners.parameters import Parameter
from hbelief.learners.step import step_of
from hbelief.logs.lanes import NO_OPTION, count_within
from hbelief.tasks.schedule import Schedules
from hbelief.tasks.task import Task

type Generators = Sequence[np.random.Generator]

_RANGES = {"unit": (0, 1), "positive": (0, math.inf), "real": (-math.inf, math.inf)}


class RandomAgent(Simulation):
    @property
    def settings(self) -> dict[str, Any]:
        return {"agent": "random"}

    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        drawn = [
            rng.integers(np.isfinite(block.chances).sum(axis=1))
            for blocks, rng in zip(schedules, rngs, strict=True)
            for block in blocks
        ]
        return np.concatenate(drawn), {}


class LearnerAgent(Simulation):
    """A learner with given parameters, in the task's reward units.

    Give a number, or `(mean, standard deviation)` for a population: rates are then drawn from a beta
    distribution, positive parameters from a gamma, and real ones from a normal.
    """

    def __init__(self, learner: LearnerLike, /, **parameters: float | tuple[float, float]) -> None:
        self.learner = get_learner(learner)
        names = self.learner.parameter_names
        if set(parameters) != set(names):
            raise InputError(
                f"The agent {self.learner.name} needs values for {listing(names)}, but got "
                f"{listing(parameters) or 'none'}. Write {self.learner.name}:{','.join(f'{n}=0.3' for n in names)}."
            )
        self.moments = {each.name: checked_moments(each, parameters[each.name]) for each in self.learner.parameters}

    @property
    def settings(self) -> dict[str, Any]:
        definition = step_of(self.learner).fingerprint
        return {"agent": self.learner.name, "parameters": self.moments, "definition": definition}

    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        parameters, span = self.learner.parameters, task.win - task.loss
        drawn = {
            each.name: np.array([draw_value(each, self.moments[each.name], rng) for rng in rngs]) for each in parameters
        }
        values = np.array([each.reported(drawn[each.name], 1 / span) for each in parameters])
        blocks = [block for own in schedules for block in own]
        n_contexts = [len(each.block.contexts) for each in blocks]
        first_lanes = np.cumsum(n_contexts) - n_contexts
        lane = np.concatenate([first + each.context for first, each in zip(first_lanes, blocks, strict=True)])
        length = np.bincount(lane)
        time = np.empty_like(lane)
        time[np.argsort(lane, kind="stable")] = count_within(length)

        def by_lane(trials: np.ndarray, fill: float) -> np.ndarray:
            padded = np.full((length.max(), *trials.shape[1:], len(length)), fill, dtype=trials.dtype)
            padded[time, ..., lane] = trials
            return padded

        payoffs = (np.concatenate([each.payoffs for each in blocks]) - task.loss) / span
        schedule = Schedule(
            payoffs=by_lane(np.nan_to_num(payoffs), 0),
            offered=by_lane(np.isfinite(payoffs), True),
            forced_choice=by_lane(np.concatenate([each.forced_choice for each in blocks]), NO_OPTION),
            shows_forgone=by_lane(
                np.concatenate([[each.block.feedback == "full"] * len(each) for each in blocks]), False
            ),
            zero=-task.loss / span,
        )
        noise = np.concatenate([rng.gumbel(size=(task.n_trials, task.n_options)) for rng in rngs])
        lane_subject = np.arange(len(length)) // (len(length) // len(schedules))
        choices = simulate(self.learner, values[:, lane_subject], schedule, by_lane(noise, 0))
        return choices[time, lane], {f"true_{name}": each for name, each in drawn.items()}


def parse_parameters(written: str, option: str = "--agent") -> Mapping[str, tuple[float, float]]:
    """From "alpha=0.3+-0.1,beta=8"."""
    parameters = {}
    for each in filter(str.strip, written.split(",")):
        name, _, value = each.partition("=")
        try:
            mean, spread = map(float, [*re.split(r"\+-|±", value, maxsplit=1), "0"][:2])
        except ValueError as error:
            raise InputError(f"{option}: {each!r} should look like alpha=0.3, or alpha=0.3+-0.1.") from error
        if name.strip() in parameters:
            raise InputError(f"{option} gives {name.strip()} twice.")
        parameters[name.strip()] = mean, spread
    return parameters


def checked_moments(parameter: Parameter, given: float | tuple[float, float]) -> list[float]:
    mean, spread = map(float, given if isinstance(given, tuple | list) else (given, 0))
    low, high = _RANGES[parameter.support]
    if not (math.isfinite(mean + spread) and low <= mean <= high and spread >= 0):
        raise InputError(f"{parameter.name} is {mean:g}+-{spread:g}, but must be a finite number from {low} to {high}.")
    if spread and not spread**2 < (mean - low) * (high - mean):
        raise InputError(f"{parameter.name} cannot have a mean of {mean:g} and a standard deviation of {spread:g}.")
    return [mean, spread]


def draw_value(
    parameter: Parameter, moments: Sequence[float], rng: np.random.Generator, size: int | None = None
) -> Any:
    mean, spread = moments
    if not spread:
        return mean if size is None else np.full(size, mean)
    if parameter.support == "unit":
        count = mean * (1 - mean) / spread**2 - 1
        return rng.beta(mean * count, (1 - mean) * count, size)
    if parameter.support == "positive":
        return rng.gamma((mean / spread) ** 2, spread**2 / mean, size)
    return rng.normal(mean, spread, size)

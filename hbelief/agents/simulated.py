"""Agents that are simulated: any learner, and chance."""

from functools import partial
from typing import Any

import numpy as np

from hbelief.agents.contract import Generators, Simulation
from hbelief.arrays import Integers
from hbelief.engine.simulate import Schedule, simulate
from hbelief.errors import InputError, listing
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.learners.moments import checked_moments, draw_value
from hbelief.learners.step import step_of
from hbelief.logs.lanes import NO_OPTION, count_within, padded
from hbelief.tasks.schedule import Schedules
from hbelief.tasks.task import Task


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
        values = np.array([each.as_seen(drawn[each.name], span) for each in parameters])
        blocks = [block for own in schedules for block in own]
        n_contexts = [len(each.block.contexts) for each in blocks]
        first_lanes = np.cumsum(n_contexts) - n_contexts
        lane = np.concatenate([first + each.context for first, each in zip(first_lanes, blocks, strict=True)])
        length = np.bincount(lane)
        time = np.empty_like(lane)
        time[np.argsort(lane, kind="stable")] = count_within(length)

        by_lane = partial(padded, time=time, lane=lane)
        payoffs = (np.concatenate([each.payoffs for each in blocks]) - task.loss) / span
        shows_forgone = np.concatenate([[each.block.shows_forgone] * len(each) for each in blocks])
        schedule = Schedule(
            payoffs=by_lane(np.nan_to_num(payoffs), fill=0),
            offered=by_lane(np.isfinite(payoffs), fill=True),
            forced_choice=by_lane(np.concatenate([each.forced_choice for each in blocks]), fill=NO_OPTION),
            shows_forgone=by_lane(shows_forgone, fill=True),
            zero=-task.loss / span,
        )
        noise = np.concatenate([rng.gumbel(size=(task.n_trials, task.n_options)) for rng in rngs])
        lane_subject = np.arange(len(length)) // (len(length) // len(schedules))
        choices = simulate(self.learner, values[:, lane_subject], schedule, by_lane(noise, fill=0))
        return choices[time, lane], {f"true_{name}": each for name, each in drawn.items()}

"""Agents that are simulated: any learner, and chance."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError, listing
from hbelief.engine.following import FollowingPlayer
from hbelief.engine.simulate import Luck
from hbelief.experiments.agents.contract import Generators, Simulation
from hbelief.experiments.tasks.schedule import Schedules
from hbelief.experiments.tasks.task import Feature, Task, get_task
from hbelief.experiments.tasks.unplayed import unplayed_lanes
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.learners.moments import checked_moments, draw_value
from hbelief.learners.own_tasks import own_task_of, typical
from hbelief.learners.step import step_of
from hbelief.logs.scale import UNIT_SCALE
from hbelief.logs.times import time_name

_SHORTEST = 1e-4
"""In seconds. A time of 0 would be read as none."""


class RandomAgent(Simulation):
    @property
    def settings(self) -> dict[str, Any]:
        return {"agent": "random"}

    def check(self, task: Task) -> None:
        """It can play any."""

    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        drawn = [
            # The option at a random place among those on offer.
            (block.offered.cumsum(axis=1) > rng.integers(block.offered.sum(axis=1))[:, None]).argmax(axis=1)
            for blocks, rng in zip(schedules, rngs, strict=True)
            for block in blocks
        ]
        if Feature.STAGES in task.features:
            second = [rng.integers(task.n_options, size=task.n_trials) for rng in rngs]
            return np.stack([np.concatenate(drawn), np.concatenate(second)]), {}
        return np.concatenate(drawn), {}


class LearnerAgent(Simulation):
    """A learner with given parameters, to play a task.

    Parameters
    ----------
    learner : str or Learner
        As for `get_learner`.
    **parameters : float or tuple of float
        One for each of the learner's parameters, in the task's reward units. A number holds for everyone. With `(mean,
        standard deviation)`, rates are drawn from a beta distribution, positive parameters from a gamma, and real ones
        from a normal.

    Examples
    --------
    The log keeps each subject's true values.

    >>> optimists = hb.LearnerAgent("asymmetric", alpha_pos=(0.4, 0.1), alpha_neg=(0.15, 0.05), beta=8)
    >>> table = hb.run("partial", optimists, subjects=3).table
    >>> table.groupby("subject")[["true_alpha_pos", "true_alpha_neg", "true_beta"]].first().round(2)
             true_alpha_pos  true_alpha_neg  true_beta
    subject
    1                  0.48            0.11        8.0
    2                  0.58            0.26        8.0
    3                  0.28            0.11        8.0
    """

    def __init__(self, learner: LearnerLike, /, **parameters: float | tuple[float, float]) -> None:
        self.learner = get_learner(learner)
        names = self.learner.parameter_names
        if set(parameters) != set(names):
            raise InputError(
                f"The agent {self.learner.name} needs values for {listing(names, 20)}, but got "
                f"{listing(parameters, 20) or 'none'}. Write {example_agent(self.learner)}."
            )
        self.moments = {
            parameter.name: checked_moments(parameter, parameters[parameter.name])
            for parameter in self.learner.parameters
        }

    @property
    def settings(self) -> dict[str, Any]:
        definition = step_of(self.learner).definition
        return {"agent": self.learner.name, "parameters": self.moments, "definition": definition}

    def check(self, task: Task) -> None:
        if (Feature.STAGES in task.features) != bool(self.learner.stages):
            made, asked = ("more than one", "one") if self.learner.stages else ("one", "two")
            raise InputError(
                f"Learner {self.learner.name!r} makes {made} choice in a trial, and this task has {asked}."
                f"{with_own_task(self.learner)}"
            )

    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        parameters, scale = self.learner.parameters, task.scale
        drawn = {
            parameter.name: np.array([draw_value(parameter, self.moments[parameter.name], rng) for rng in rngs])
            for parameter in parameters
        }
        values = np.array([parameter.as_seen(drawn[parameter.name], scale) for parameter in parameters])
        lanes, rows = unplayed_lanes(task, schedules, scale)

        def luck() -> Luck:
            gumbel = np.concatenate([rng.gumbel(size=(task.n_trials, task.n_options)) for rng in rngs])
            return Luck(gumbel[rows], np.concatenate([rng.random(task.n_trials) for rng in rngs])[rows])

        with on_a_task(self.learner):
            player = FollowingPlayer(self.learner, lanes)
        by_lane, stages = values.reshape(-1, len(rngs))[:, lanes.subject], step_of(self.learner).stages
        played = player.play(by_lane, lanes.outcome, *(luck() for _ in stages))
        choices = played.chosen.argmax(axis=1)
        if later := [played.followed[stage.column].astype(np.int64) - 1 for stage in stages[1:]]:
            choices = np.stack([choices, *later])
        in_order = np.argsort(rows)
        times = {
            time_name(name): own.round(4).clip(_SHORTEST)[in_order] for name, own in (played.drawn_times or {}).items()
        }
        return choices[..., in_order], times | {f"true_{name}": own for name, own in drawn.items()}


def example_agent(learner: Learner) -> str:
    """As `--agent` takes it, with values that are usual on its own task or on wins of 1 and losses of 0."""
    scale = get_task(own).scale if (own := own_task_of(learner)) else UNIT_SCALE
    values = (f"{own.name}={own.reported(typical(own, learner)[0], scale):.2g}" for own in learner.parameters)
    return f"{learner.name}:{','.join(values)}"


def with_own_task(learner: Learner) -> str:
    return f" It is made for --task {own}." if (own := own_task_of(learner)) else ""


@contextmanager
def on_a_task(learner: Learner) -> Iterator[None]:
    """A task that lacks a column is not mended as a log would be."""
    try:
        yield
    except InputError as error:
        cause = (
            str(error).partition(". ")[0].rstrip(".").replace("the log", "this task").replace("The log", "This task")
        )
        raise InputError(f"{cause}.{with_own_task(learner)}" if own_task_of(learner) else str(error)) from None

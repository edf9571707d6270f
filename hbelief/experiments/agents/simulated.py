"""Agents that are simulated: any learner, and chance."""

from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError, listing
from hbelief.engine.simulate import Luck, Player
from hbelief.experiments.agents.contract import Generators, Simulation
from hbelief.experiments.tasks.schedule import Schedules
from hbelief.experiments.tasks.table import log_table
from hbelief.experiments.tasks.task import Task
from hbelief.learners.lookup import LearnerLike, get_learner
from hbelief.learners.moments import checked_moments, draw_value
from hbelief.learners.step import step_of
from hbelief.logs.fields import UNSHOWN_OUTCOME
from hbelief.logs.inputs import Columns
from hbelief.logs.lanes import Lanes
from hbelief.logs.log import lane_codes
from hbelief.logs.ordering import stable_order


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
        self.moments = {
            parameter.name: checked_moments(parameter, parameters[parameter.name])
            for parameter in self.learner.parameters
        }

    @property
    def settings(self) -> dict[str, Any]:
        definition = step_of(self.learner).definition
        return {"agent": self.learner.name, "parameters": self.moments, "definition": definition}

    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        parameters, scale = self.learner.parameters, task.scale
        drawn = {
            parameter.name: np.array([draw_value(parameter, self.moments[parameter.name], rng) for rng in rngs])
            for parameter in parameters
        }
        values = np.array([parameter.as_seen(drawn[parameter.name], scale) for parameter in parameters])
        placeholders = np.zeros(len(schedules) * task.n_trials, dtype=np.int64)
        lanes, rows = _lanes_of(log_table(task, schedules, placeholders), task)
        payoffs = scale.unrounded(np.concatenate([block.payoffs for own in schedules for block in own])[rows])
        gumbel = np.concatenate([rng.gumbel(size=(task.n_trials, task.n_options)) for rng in rngs])
        luck = Luck(gumbel[rows], np.concatenate([rng.random(task.n_trials) for rng in rngs])[rows])
        by_lane = values.reshape(-1, len(rngs))[:, lanes.subject]
        chosen = Player(self.learner, lanes).play(by_lane, np.nan_to_num(payoffs), luck).chosen
        return chosen.argmax(axis=1)[np.argsort(rows)], {f"true_{name}": own for name, own in drawn.items()}


def _lanes_of(table: pd.DataFrame, task: Task) -> tuple[Lanes, Integers]:
    """A run's trials, with the task's own order of options, and the table's row for each."""
    table = table.astype(dict.fromkeys(["subject", "block", "context"], "category"))
    rows = stable_order(codes := lane_codes(table))
    length, trials = np.unique(codes, return_counts=True)[1], table.take(rows)
    offered = trials.filter(regex=r"^chance_\d+$").notna().to_numpy()
    chosen = np.arange(task.n_options) == trials[["choice"]].to_numpy(np.int64) - 1
    shown = chosen | (offered & (trials[["feedback"]] == "full").to_numpy())
    forced, scale = trials["forced"].to_numpy(bool), task.scale
    labels = np.tile(np.arange(1, task.n_options + 1).astype(str).astype(object), (len(length), 1))
    # These follow from the choices, which are yet to be made.
    columns = Columns(table.drop(columns=table.filter(regex="^(reward|regret|forgone)")), rows, length, labels, offered)
    subject = trials["subject"].cat.codes.to_numpy(np.int64)[np.cumsum(length) - length]
    outcome = np.full(offered.shape, UNSHOWN_OUTCOME)
    zero = scale.unrounded(0.0)
    return Lanes(length, subject, chosen, offered, shown, outcome, forced, ~forced, 0.5, zero, scale, columns), rows

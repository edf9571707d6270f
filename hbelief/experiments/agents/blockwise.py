"""What the meta-RL and reference agents share: each block is played afresh, and like blocks side by side."""

from abc import abstractmethod
from collections import defaultdict
from itertools import batched
from typing import Any

import numpy as np

from hbelief._util.arrays import Integers
from hbelief.experiments.agents.contract import Generators, Simulation
from hbelief.experiments.metarl.episodes import Episodes
from hbelief.experiments.metarl.structure import Structure
from hbelief.experiments.tasks.schedule import Schedules
from hbelief.experiments.tasks.task import Task


class BlockwiseAgent(Simulation):
    trials_at_once = 1_000_000

    @abstractmethod
    def play_blocks(self, task: Task, structure: Structure, episodes: Episodes) -> Integers:
        """The option taken, by block and trial."""

    def play(self, task: Task, schedules: Schedules, rngs: Generators) -> tuple[Integers, dict[str, Any]]:
        self.check(task)
        blocks = [block for own in schedules for block in own]
        starts = np.cumsum([0, *map(len, blocks)])
        noise = np.concatenate([rng.random((task.n_trials, task.n_options)) for rng in rngs])
        alike = defaultdict(list)
        for number, planned in enumerate(blocks):
            alike[Structure.of(planned.block)].append(number)
        choices = np.empty(len(noise), dtype=np.int64)
        for structure, numbers in alike.items():
            for some in batched(numbers, max(1, self.trials_at_once // structure.length)):
                rows = starts[list(some), None] + np.arange(structure.length)
                episodes = Episodes.of_run(task, [blocks[number] for number in some], noise[rows])
                choices[rows] = self.play_blocks(task, structure, episodes)
        return choices, {}

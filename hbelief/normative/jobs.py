"""A sweep cut into jobs: what they will cost, and running them on threads or on a cluster."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import joblib
import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.normative.batches import BATCHES
from hbelief.normative.luck import TaskLane
from hbelief.normative.playing import MEASURES, GridPlayer

_CELLS_PER_JOB = 4096
_TRIALS_PER_JOB = 2e8
_MOST_JOBS = 2000
# Drawing a trial costs about as much as playing it in this many cells.
_CELLS_PER_DRAW = 100
_PROBED_CELLS = 256


class Job(NamedTuple):
    task: int
    lane: TaskLane
    cells: slice
    rounds: range


@dataclass(frozen=True, eq=False)
class Plan:
    player: GridPlayer
    cells: Floats
    lanes: Sequence[Sequence[TaskLane]]
    """By task."""
    rounds: int

    @property
    def n_trials(self) -> int:
        """To simulate, in all."""
        return (
            len(self.cells)
            * self.rounds
            * BATCHES
            * sum(lane.block.trials for of_task in self.lanes for lane in of_task)
        )

    def __call__(self, job: Job) -> Floats:
        draws = (self.player.draw(job.lane, number) for number in job.rounds)
        return self.player.totals(self.cells[job.cells], job.lane, draws)

    def core_seconds(self) -> float:
        """Extrapolated from one round of a lane of each kind, which also compiles the loops."""
        kinds: dict[object, list[TaskLane]] = {}
        for lane in (lane for of_task in self.lanes for lane in of_task):
            block = lane.block
            kinds.setdefault((lane.n_options, block.feedback, block.forced > 0, block.drift > 0), []).append(lane)
        return self.rounds * sum(map(self._seconds_per_round, kinds.values()))

    def _seconds_per_round(self, lanes: list[TaskLane]) -> float:
        lengths = [lane.block.trials for lane in lanes]
        probe = lanes[np.abs(np.subtract(lengths, np.mean(lengths))).argmin()]
        cells = self.cells[: 8 if self.player.obstacles else _PROBED_CELLS]
        self.player.totals(cells[:1], probe, [self.player.draw(probe, 0)])
        start = time.thread_time()
        draws = self.player.draw(probe, 0)
        self.player.totals(cells[:1], probe, [draws])
        drawn = time.thread_time()
        self.player.totals(cells, probe, [draws])
        seconds = (drawn - start) * -(-len(self.cells) // _CELLS_PER_JOB)
        seconds += (time.thread_time() - drawn) * len(self.cells) / len(cells)
        return seconds * sum(lengths) / probe.block.trials

    def jobs(self) -> list[Job]:
        """They depend on the grid alone, so the result does not depend on who runs them."""
        trials_per_job = max(_TRIALS_PER_JOB, self.n_trials * (1 + _CELLS_PER_DRAW / len(self.cells)) / _MOST_JOBS)
        per_trial = BATCHES * (min(len(self.cells), _CELLS_PER_JOB) + _CELLS_PER_DRAW)
        jobs = []
        for task, lanes in enumerate(self.lanes):
            for lane, cell in product(lanes, range(0, len(self.cells), _CELLS_PER_JOB)):
                size, rounds = max(1, int(trials_per_job / per_trial / lane.block.trials)), range(self.rounds)
                cells = slice(cell, cell + _CELLS_PER_JOB)
                jobs += [Job(task, lane, cells, rounds[first : first + size]) for first in rounds[::size]]
        return jobs

    def means(self, workers: Workers, progress: Progress) -> Floats:
        """(measure, cell, task, batch): per free choice."""
        means = np.zeros((MEASURES if self.player.timed else 1, len(self.cells), len(self.lanes), BATCHES))
        jobs = self.jobs()
        with progress.bar(f"Simulating {self.n_trials:.2g} trials", len(jobs)) as advance:
            for done, (job, totals) in enumerate(self._run(jobs, workers, progress), 1):
                means[:, job.cells, job.task] += totals[: len(means)] * (job.lane.weight / self.rounds)
                advance(done)
        return means

    def _run(self, jobs: list[Job], workers: Workers, progress: Progress) -> Iterator[tuple[Job, Floats]]:
        if workers.scheduler or (self.player.obstacles and self.n_trials > 1e7):
            return workers.run(self, jobs, progress)
        # The compiled loop releases the interpreter's lock, so threads serve, and they start at once.
        threads = 1 if self.player.obstacles else min(cores_of(workers), len(jobs))
        parallel = joblib.Parallel(threads, backend="threading", return_as="generator")
        return zip(jobs, parallel(joblib.delayed(self)(job) for job in jobs), strict=True)


def cores_of(workers: Workers) -> int:
    return int(min(workers.count or joblib.cpu_count(), joblib.cpu_count()))

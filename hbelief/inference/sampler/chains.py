"""Blockwise chains on a mixed model: tuning them, drawing from them, and going on where they stopped."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import NamedTuple

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.threads import cores
from hbelief.inference.draws import Draws
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.moves import GRADIENTS, Record, State
from hbelief.inference.sampler.runs import Run
from hbelief.inference.sampler.target import Target

_UNGUIDED, _GUIDED, _CONTINUED = (0.15, 0.2, 0.25, 0.4), (0.4, 0.6), (1.0,)
"""The stages of tuning, as shares of it. The draws of each shape the next one's variables."""
_FIRST_STEP_SIZE = 0.5
_REJECTION_OF_POPULATION, _REJECTION_OF_SUBJECTS = 1 / 6, 1 / 2
"""As shares of `1 - target_accept`. A rejection turns a block round, which costs little where jumps also move it."""
_SHORTEST_WINDOW, _MOST_WINDOWS = 5, 20
_MOST_RISE = 8
"""Of a curvature in one window, so that one steep place does not slow a variable for long."""
_ITERATIONS_AT_ONCE = 50
"""Between two looks for Ctrl-C."""


class Sampled(NamedTuple):
    """Each begins with (chain, draw)."""

    values: Floats
    """The population's variables, and then (offset, subject) values of `z`."""
    statistics: dict[str, np.ndarray]


class _Chain:
    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        step_size, size = np.full(1 + len(target.model.included), _FIRST_STEP_SIZE), target.n_variables
        self.state, self.rng = State(target.start(rng), rng.normal(size=size), step_size, np.ones(size)), rng
        self.iterations = 0

    def advance(self, target: Target, draws: int, thin: int) -> Record:
        self.iterations += draws * thin
        return target.advance(self.state, draws, thin, self.rng)

    def tune(self, target: Target, iterations: int, rejection: Floats, last: bool) -> Iterator[Floats]:
        """Yields draws. Every stage but the last first follows the chain as it settles, and only then averages."""
        windows = min(_MOST_WINDOWS, max(1, iterations // _SHORTEST_WINDOW))
        for window, length in enumerate(np.diff(np.linspace(0, iterations, windows + 1).astype(int)).tolist()):
            squares, rejected = np.zeros(target.n_variables), np.zeros(len(self.state.step_size))
            for count in _portions(length, _ITERATIONS_AT_ONCE):
                record = self.advance(target, count, 1)
                squares += (record.gradient**2).sum(axis=0) / length
                rejected += record.rejection.sum(axis=0) / length
                yield record.values[:: max(1, length // _SHORTEST_WINDOW)].copy()
            averaged = window + 3 if last else max(1, window + 1 - windows // 3)
            _, _, step_size, curvature = self.state
            # A leapfrog step's chance of rejection grows as the cube of its size.
            step_size *= np.exp(np.maximum(1 - rejected / rejection, -3) / 3 / math.sqrt(averaged))
            curvature += (np.minimum(squares, _MOST_RISE * curvature) - curvature) / (averaged + 1)

    def draw(self, target: Target, run: Run, values: Floats) -> Iterator[Floats]:
        """Fills `values`, and yields each draw's log-density, rate of acceptance and divergences."""
        first = 0
        for count in _portions(run.draws, max(1, _ITERATIONS_AT_ONCE // run.thin)):
            record = self.advance(target, count, run.thin)
            values[first : first + count], first = record.values, first + count
            accepted = 1 - record.rejection[:, 0] / run.thin
            yield np.column_stack([record.log_density, accepted, record.divergences])


def _portions(total: int, most: int) -> list[int]:
    return [min(most, total - first) for first in range(0, total, most)]


class Chains:
    def __init__(self, model: MixedModel, count: int, seed: int, guide: Draws | None = None) -> None:
        """`guide` holds draws from near the posterior, around which the chains start."""
        self._model, self._shared = model, model.likelihood.on_spare_cores(count)
        self._target = Target(model, guide, for_chains=self._shared)
        self._chains = [_Chain(self._target, rng) for rng in np.random.default_rng(seed).spawn(count)]
        self._stages: tuple[float, ...] = _UNGUIDED if guide is None else _GUIDED
        self._latest: Floats | None = None

    def sample(self, run: Run, done: Callable[[int], None] = lambda iterations: None) -> Sampled:
        """A later run goes on from an earlier one, whose draws shape it. `done` hears how many iterations are over."""
        for chain in self._chains:
            chain.iterations = 0
        shares = np.repeat([_REJECTION_OF_POPULATION, _REJECTION_OF_SUBJECTS], [1, len(self._model.included)])
        rejection = (1 - run.target_accept) * shares
        for stage, share in enumerate(self._stages, 1):
            self._reshape()
            settings = self._target, round(share * run.tune), rejection, stage == len(self._stages)
            tuned = self._side_by_side([chain.tune(*settings) for chain in self._chains], done)
            self._latest = tuned[:, tuned.shape[1] // 2 :]
        step_size = self._pool_tuning()
        self._target.aim_jumps(self._latest_draws())
        self._stages, self._latest = _CONTINUED, np.empty((run.chains, run.draws, self._target.n_variables))
        drawing = [chain.draw(self._target, run, own) for chain, own in zip(self._chains, self._latest, strict=True)]
        log_density, accepted, divergences = np.moveaxis(self._side_by_side(drawing, done), 2, 0)
        statistics = {
            "diverging": divergences > 0,
            "logp": log_density,
            "acceptance_rate": accepted,
            "step_size": np.full(accepted.shape, step_size),
            "n_steps": np.full(accepted.shape, GRADIENTS),
        }
        return Sampled(self._latest, statistics)

    def _latest_draws(self) -> Draws:
        assert self._latest is not None
        return self._model.draws(self._latest.reshape(-1, self._target.n_variables))

    def _reshape(self) -> None:
        if self._latest is None:
            return
        earlier, model = self._target, self._model
        self._target = Target(model, self._latest_draws(), earlier, self._shared)
        for chain in self._chains:
            position, _, _, curvature = chain.state
            position[:] = self._target.carried_over(earlier, position, chain.rng)
            # These are standardised afresh.
            curvature[: model.n_coefficients], curvature[len(model.priors) :] = 1, 1

    def _pool_tuning(self) -> float:
        """A chain may yet go wherever another has been. Gives the population's step size."""
        states = [chain.state for chain in self._chains]
        step_size = np.exp(np.mean([np.log(state.step_size) for state in states], axis=0))
        curvature = np.mean([state.curvature for state in states], axis=0)
        for state in states:
            state.step_size[:], state.curvature[:] = step_size, curvature
        return step_size[0]

    def _side_by_side(self, jobs: list[Iterator[Floats]], done: Callable[[int], None]) -> Floats:
        """All that each yields, end to end."""
        stopped = Event()

        def finish(job: Iterator[Floats]) -> Floats:
            parts = []
            for part in job:
                parts.append(part)
                done(sum(chain.iterations for chain in self._chains))
                if stopped.is_set():
                    break
            return np.concatenate(parts)

        with ThreadPoolExecutor(cores()) as threads:
            try:
                return np.array(list(threads.map(finish, jobs)))
            finally:
                stopped.set()  # Or Ctrl-C would wait for the chains that have begun.

"""Agents to measure others against. Both start each context from a uniform prior, and count every outcome shown."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import InputError
from hbelief.experiments.agents.blockwise import BlockwiseAgent
from hbelief.experiments.agents.planning import Plan, Problem
from hbelief.experiments.metarl.episodes import Episodes
from hbelief.experiments.metarl.structure import Structure, structures_of
from hbelief.experiments.tasks.task import Task

_plan_for = lru_cache(maxsize=8)(Plan)


class Tally(NamedTuple):
    """By lane and option."""

    shown: Integers
    forced: Integers
    wins: Integers


class CountingAgent(BlockwiseAgent):
    @abstractmethod
    def preferences(self, structure: Structure, tally: Tally, noise: Floats) -> Floats:
        """On a free trial, the option with the highest is taken."""

    def play_blocks(self, task: Task, structure: Structure, episodes: Episodes) -> Integers:
        choices = np.empty_like(episodes.context)
        for context, size in enumerate(structure.options):
            here = episodes.context == context
            lanes = Episodes(
                *(episode[here].reshape(len(episode), structure.trials, *episode.shape[2:]) for episode in episodes)
            )
            choices[here] = self._play_lanes(structure, lanes, size).ravel()
        return choices

    def _play_lanes(self, structure: Structure, lanes: Episodes, size: int) -> Integers:
        choices = lanes.forced_choice.copy()
        shown, forced, wins = np.zeros((3, len(choices), size), dtype=np.int64)
        for trial in range(structure.trials):
            free = lanes.free[:, trial]
            tally = Tally(shown[free], forced[free], wins[free])
            choices[free, trial] = self.preferences(structure, tally, lanes.noise[free, trial, :size]).argmax(axis=1)
            chosen = np.arange(size) == choices[:, trial, None]
            seen = chosen | structure.shows_forgone
            shown += seen
            forced += chosen & ~free[:, None]
            wins += seen & (lanes.outcomes[:, trial, :size] > 0)
        return choices


class ThompsonAgent(CountingAgent):
    """Draws each option's probability from its posterior, and takes the highest (Thompson 1933)."""

    @property
    def settings(self) -> dict[str, Any]:
        return {"agent": "thompson"}

    def preferences(self, structure: Structure, tally: Tally, noise: Floats) -> Floats:
        return betaincinv(1 + tally.wins, 1 + tally.shown - tally.wins, noise)


class BayesOptimalAgent(CountingAgent):
    """Earns the most that can be expected under the prior, knowing the block's structure. Ties fall at random."""

    @property
    def settings(self) -> dict[str, Any]:
        return {"agent": "bayes-optimal"}

    def check(self, task: Task) -> None:
        for structure in structures_of(task):
            if structure.changes:
                reason = "needs probabilities that never change"
            elif not (
                structure.shows_forgone
                or Problem(max(structure.options), structure.trials, structure.n_forced).tractable
            ):
                reason = "would have too many states"
            else:
                continue
            raise InputError(
                f"The exact policy {reason}, and this task has blocks with {structure}. Use thompson instead."
            )

    def preferences(self, structure: Structure, tally: Tally, noise: Floats) -> Floats:
        if structure.shows_forgone:
            # No choice changes what is learned, so there is nothing to plan.
            return tally.wins + noise
        return _plan_for(Problem(noise.shape[1], structure.trials, structure.n_forced)).best(*tally) + noise

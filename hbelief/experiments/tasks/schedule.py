"""All that awaits one subject. It depends on the task, the seed and the subject's number, never on the agent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.seeds import generator
from hbelief.experiments.tasks.block import LETTERS, Block, Phase
from hbelief.experiments.tasks.chances import chances_over_time
from hbelief.experiments.tasks.layout import forced_choices, interleaved, shuffled
from hbelief.experiments.tasks.payout import Payout
from hbelief.experiments.tasks.task import Task
from hbelief.logs.lanes import NO_OPTION


class Stream(IntEnum):
    """Independent streams of randomness under one seed."""

    BLOCK_ORDER, BETTER_ARM, TRIALS, AGENT, SWEEP = range(5)


@dataclass(frozen=True, eq=False)
class BlockSchedule:
    """Arrays run over the block's trials, then over the task's options; those not on offer are NaN."""

    block: Block
    context: Integers
    chances: Floats
    """Of a win. NaN too in a context that has any option other than a probability."""
    payoffs: Floats
    forced_choice: Integers
    listed: Integers
    """The options in the order in which the agent is told of them."""
    letters: list[str]
    """For each context, its options' names."""
    expected: Floats
    source: Integers
    """Which of the block's `options` each one is."""
    phase: Integers
    offer: Integers
    """Which of its phase's sets of options each trial has."""
    columns: Mapping[str, Floats]
    """Each option's further numbers, by the column that a log has them in."""
    second_payoffs: Floats | None = None
    """(trial, first option, second option), where there is a second choice. `payoffs` are then those of its first."""

    def __len__(self) -> int:
        return len(self.context)

    @property
    def offered(self) -> Flags:
        return self.source != NO_OPTION

    @property
    def stakes(self) -> Floats:
        return np.where(self.offered, np.take(self.block.stake_of_options, self.source), np.nan)

    @property
    def feedback(self) -> np.ndarray:
        return np.take([phase.feedback for phase in self.block.all_phases], self.phase)


type Schedules = Sequence[Sequence[BlockSchedule]]
"""By subject, then by block."""


def schedule_for(task: Task, seed: int, subject: int) -> list[BlockSchedule]:
    """`subject` counts from 0."""
    kinds = _block_order(task, seed, subject)
    return [
        _Dealer(task, seed, subject, kind, kinds[:place].count(kind)).schedule() for place, kind in enumerate(kinds)
    ]


def _block_order(task: Task, seed: int, subject: int) -> list[int]:
    """Subjects come in sets that share one random order with the kinds of block rotated: a Latin square."""
    repeats = np.array([block.repeat for block in task.blocks])
    if task.block_order == "fixed":
        return np.repeat(np.arange(len(repeats)), repeats).tolist()
    rounds = math.gcd(*repeats)
    kinds = np.repeat(np.arange(len(repeats)), repeats // rounds)
    group, member = divmod(subject, len(kinds))
    order = generator(seed, Stream.BLOCK_ORDER, group).permutation(repeats.sum())
    return kinds[(order + member) % len(kinds)].tolist()


class _Trials(NamedTuple):
    offer: Integers
    context: Integers
    forced_choice: Integers
    listed: Integers
    source: Integers
    chances: Floats
    luck: Floats


class _Dealer:
    """Lays out one block for one subject. An *arm* keeps its name and number, whichever option stands behind it."""

    def __init__(self, task: Task, seed: int, subject: int, kind: int, repetition: int) -> None:
        self._task, self._block = task, task.blocks[kind]
        self._rng, self._width = generator(seed, Stream.TRIALS, subject, kind, repetition), task.n_options
        block, sources = self._block, []
        for number, places in enumerate(block.options_of_contexts):
            # In each set of so many subjects, every option falls once on every arm.
            group, member = divmod(subject, len(places))
            shared = generator(seed, Stream.BETTER_ARM, group, kind, repetition, number).permutation(places)
            sources.append(np.array(places) if block.option_order else np.roll(shared, member))
        self._source = np.concatenate(sources)
        self._arm_of_option = self._source.argsort()
        is_plain = [not any(isinstance(option, Payout) for option in context) for context in block.contexts]
        plain = zip(block.options, np.repeat(is_plain, list(map(len, sources))), strict=True)
        self._chance = np.array([option if is_chance else np.nan for option, is_chance in plain])[self._source]
        self._context = np.repeat(np.arange(len(block.sizes)), block.sizes)
        self._column = np.concatenate(list(map(np.arange, block.sizes)))
        self._letters: list[str] = []
        self._unused_letters = ""

    def schedule(self) -> BlockSchedule:
        phases = list(map(self._phase, self._block.all_phases))
        trials = _Trials(*map(np.concatenate, zip(*phases, strict=True)))
        phase = np.repeat(np.arange(len(phases)), [len(own.context) for own in phases])
        payoffs, expected, columns = self._outcomes(trials, phase)
        planned = BlockSchedule(
            self._block, trials.context, trials.chances, payoffs, trials.forced_choice, trials.listed, self._letters,
            expected, trials.source, phase, trials.offer, columns,
        )  # fmt: skip
        return self._in_two_stages(planned, self._block.transitions) if self._block.transitions else planned

    def _in_two_stages(self, planned: BlockSchedule, transitions: list[list[float]]) -> BlockSchedule:
        """Every context's n-th trial becomes a state of the n-th, so all of them change whichever is reached."""
        rows = np.argsort(planned.context, kind="stable").reshape(-1, self._block.trials).T
        chances = np.array(transitions) / np.sum(transitions, axis=1, keepdims=True)
        luck = self._rng.random((len(rows), len(chances), 1))
        reached = (luck >= chances.cumsum(axis=1)[:, :-1]).sum(axis=2)
        payoffs, first = planned.payoffs[np.take_along_axis(rows, reached, axis=1)], rows[:, 0]
        of_first = ("context", "forced_choice", "listed", "source", "phase", "offer")
        return replace(
            planned,
            **{name: getattr(planned, name)[first] for name in of_first},
            chances=np.full(reached.shape, np.nan),
            payoffs=payoffs[..., 0],
            expected=planned.expected[rows].max(axis=2) @ chances.T,
            columns={"state2": reached + 1.0},
            second_payoffs=payoffs,
        )

    def _phase(self, phase: Phase) -> _Trials:
        rng, offers = self._rng, self._block.offers_in(phase)
        offer = np.array(phase.order) - 1 if phase.order else interleaved(len(offers), phase.trials, 1, rng)[0]
        context, forced_choice = np.empty((2, len(offer)), dtype=np.int64)
        listed, source = np.full((2, len(offer), self._width), NO_OPTION)
        chances = np.full(source.shape, np.nan)
        for number, options in enumerate(offers):
            arms, rows = np.sort(self._arm_of_option[options]), np.flatnonzero(offer == number)
            columns, context[rows] = self._column[arms], self._context[arms[0]]
            here = rows[:, None], columns
            source[here], chances[here] = self._source[arms], self._chance[arms]
            if phase is self._block and (phase.drift or phase.reversals):
                source[here], chances[here] = self._changing(number, arms)
                self._source[arms], self._chance[arms] = source[here][-1], chances[here][-1]
            listed[rows, : len(arms)] = shuffled(columns, phase.trials, rng)
            turns, ranks = rng.permutation(columns), rng.permutation(phase.trials).argsort()
            forced_choice[rows] = forced_choices(phase, ranks[None], turns[None])[0]
            if len(self._letters) < len(self._block.sizes):
                self._name_next_context()
        return _Trials(offer, context, forced_choice, listed, source, chances, rng.random(source.shape))

    def _changing(self, context: int, arms: Integers) -> tuple[Integers, Floats]:
        """The (trial, arm) sources and chances of a context that reverses or drifts."""
        block, source, chance = self._block, self._source[arms], self._chance[arms]
        if np.isfinite(chance).all():
            return source, chances_over_time(block, context, chance[:, None], self._rng)[..., 0]
        # Other options reverse as their ranks do.
        order = np.argsort([self._task.payout_of(block.options[place]).expected for place in source], kind="stable")
        ranks = chances_over_time(block, context, order.argsort()[:, None].astype(np.float64), self._rng)[..., 0]
        return source[order][ranks.astype(np.int64)], chance

    def _name_next_context(self) -> None:
        size = self._block.sizes[len(self._letters)]
        if len(self._unused_letters) < size:
            self._unused_letters = "".join(self._rng.permutation(list(LETTERS)))
        self._letters.append(self._unused_letters[:size])
        self._unused_letters = self._unused_letters[size:]

    def _outcomes(self, trials: _Trials, phase: Integers) -> tuple[Floats, Floats, dict[str, Floats]]:
        """What each option pays, what it can be expected to be worth, and its further columns."""
        block, rng, shape = self._block, self._rng, trials.source.shape
        payoffs, expected = self._paid(block.options, trials, phase)
        if block.losses:
            of_losses = trials._replace(chances=self._chances_of_losses(trials.source), luck=rng.random(shape))
            lost, expected_loss = self._paid(block.loss_of_options, of_losses, phase)
            return np.round(payoffs - lost, 12), expected - expected_loss, {"gain": payoffs, "loss": 0.0 - lost}
        if block.punishments:
            sizes = np.where(np.isnan(payoffs), np.nan, block.punishments.paid(rng.random(shape), trials.offer))
            return payoffs, -expected * sizes, {"stake": sizes}
        return payoffs, expected, {}

    def _chances_of_losses(self, source: Integers) -> Floats:
        chances = np.full(source.shape, np.nan)
        for place, loss in enumerate(self._block.loss_of_options):
            if not isinstance(loss, Payout):
                here = np.nonzero(source == place)
                walk = chances_over_time(self._block, 0, np.array([[loss]]), self._rng).ravel()
                chances[here] = walk.take(np.arange(len(here[0])), mode="clip")
        return chances

    def _paid(self, options: list[float | Payout], trials: _Trials, phase: Integers) -> tuple[Floats, Floats]:
        """What each of these pays, and what it can be expected to."""
        task, block, by_chance = self._task, self._block, np.isfinite(trials.chances)
        payoffs = np.where(by_chance, np.where(trials.luck < trials.chances, task.win, task.loss), np.nan)
        expected = task.loss + (task.win - task.loss) * trials.chances
        counts = np.take([own.feedback != "none" for own in block.all_phases], phase)
        for place in np.unique(trials.source[~by_chance & (trials.source != NO_OPTION)]):
            here, payout = np.nonzero(trials.source == place), task.payout_of(options[place])
            turn = np.cumsum(counts[here[0]]) - counts[here[0]]
            wandered = payout.wandering(len(turn), self._rng)
            payoffs[here], expected[here] = payout.paid(trials.luck[here], turn, wandered), payout.expected + wandered
        if not block.stakes:
            return payoffs, expected
        stakes = np.take(block.stake_of_options, trials.source)
        # Rounded, so that three times 0.1 is told and logged as 0.3.
        return np.round(stakes * payoffs, 12), stakes * expected

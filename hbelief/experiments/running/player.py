"""One subject's way through their schedule. Only this class decides what an agent gets to see."""

import math
from collections.abc import Mapping, Sequence

from hbelief._util.seeds import generator
from hbelief.experiments.agents.contract import Answer, Past, Rules, Situation
from hbelief.experiments.tasks.block import Block
from hbelief.experiments.tasks.schedule import BlockSchedule, Stream
from hbelief.experiments.tasks.task import Feature, Task
from hbelief.logs.lanes import NO_OPTION


class Player:
    def __init__(self, task: Task, blocks: Sequence[BlockSchedule], seed: int, subject: int, attempts: int) -> None:
        """`subject` counts from 0."""
        self._blocks, self._seed, self._subject, self._attempts = blocks, seed, subject, attempts
        self._rules = {id(block): rules_of(task, block) for block in task.blocks}
        self._block, self._attempt = 0, 1
        self._history: list[Past] = []
        self.choices: list[int] = []
        """The option on each trial so far, forced ones included."""
        self.probabilities: dict[int, Mapping[int, float]] = {}
        """By place in `choices`, then by option."""
        self.n_answered = 0
        self._pass_forced_trials()

    @property
    def finished(self) -> bool:
        return self._block == len(self._blocks)

    @property
    def situation(self) -> Situation:
        schedule, trial = self._blocks[self._block], len(self._history)
        return Situation(
            subject=self._subject + 1,
            block=self._block + 1,
            trial=trial + 1,
            context=int(schedule.context[trial]) + 1,
            options=_on_offer(schedule, trial),
            history=tuple(self._history),
            rules=self._rules[id(schedule.block)],
            attempt=self._attempt,
            rng=generator(self._seed, Stream.AGENT, self._subject, len(self.choices), self._attempt),
        )

    def take(self, answer: Answer) -> bool:
        """Whether the trial is over. Without a choice it is asked again, until the attempts run out."""
        if answer.choice is None and self._attempt < self._attempts:
            self._attempt += 1
            return False
        schedule = self._blocks[self._block]
        letters = schedule.letters[schedule.context[len(self._history)]]
        if answer.probabilities:
            self.probabilities[len(self.choices)] = {letters.index(k): p for k, p in answer.probabilities.items()}
        self._attempt, self.n_answered = 1, self.n_answered + 1
        self._play(NO_OPTION if answer.choice is None else letters.index(answer.choice))
        self._pass_forced_trials()
        return True

    def _pass_forced_trials(self) -> None:
        while (
            not self.finished and (forced := self._blocks[self._block].forced_choice[len(self._history)]) != NO_OPTION
        ):
            self._play(int(forced))

    def _play(self, option: int) -> None:
        schedule, trial = self._blocks[self._block], len(self._history)
        context, options = int(schedule.context[trial]), _on_offer(schedule, trial)
        letters, feedback = schedule.letters[context], schedule.block.all_phases[schedule.phase[trial]].feedback
        paid = zip(letters, schedule.payoffs[trial].tolist(), strict=False)
        payoffs = {letter: payoff for letter, payoff in paid if letter in options and feedback != "none"}
        if option == NO_OPTION:
            past = Past(trial + 1, context + 1, None, None, False, {}, options)
        else:
            reward, forced = payoffs.pop(letters[option], None), bool(schedule.forced_choice[trial] != NO_OPTION)
            forgone = payoffs if feedback == "full" else {}
            past = Past(trial + 1, context + 1, letters[option], reward, forced, forgone, options)
        self.choices.append(option)
        self._history.append(past)
        if len(self._history) == len(schedule):
            self._block, self._history = self._block + 1, []


def _on_offer(schedule: BlockSchedule, trial: int) -> tuple[str, ...]:
    letters = schedule.letters[schedule.context[trial]]
    return tuple(letters[option] for option in schedule.listed[trial] if option != NO_OPTION)


def rules_of(task: Task, block: Block) -> Rules:
    """What an agent is told of a block."""
    payouts, features = list(map(task.payout_of, [*block.options, *block.loss_of_options])), task.features
    has_two = {Feature.AMOUNTS, Feature.STAKES}.isdisjoint(features)
    return Rules(
        n_trials=block.n_trials,
        n_contexts=len(block.sizes),
        win=task.win if has_two else math.nan,
        loss=task.loss if has_two else math.nan,
        has_forced_trials=any(phase.n_forced for phase in block.all_phases),
        shows_forgone=any(phase.shows_forgone for phase in block.all_phases),
        chances_change=bool(block.reversals or block.drift or any(own.sequence or own.drift for own in payouts)),
        is_simple=not features,
        amounts=task.amounts_in([block]),
        stakes=tuple(block.stakes or ()),
        feedback=tuple(dict.fromkeys(phase.feedback for phase in block.all_phases)),
        offers_vary=block.mixes_options,
    )

"""One subject's way through their schedule. Only this class decides what an agent gets to see."""

from collections.abc import Mapping, Sequence

from hbelief._util.seeds import generator
from hbelief.experiments.agents.contract import Answer, Past, Rules, Situation
from hbelief.experiments.tasks.schedule import BlockSchedule, Stream
from hbelief.experiments.tasks.task import Task
from hbelief.logs.lanes import NO_OPTION


class Player:
    def __init__(self, task: Task, blocks: Sequence[BlockSchedule], seed: int, subject: int, attempts: int) -> None:
        """`subject` counts from 0."""
        self._task, self._blocks, self._seed, self._subject, self._attempts = task, blocks, seed, subject, attempts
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
        block, context = schedule.block, int(schedule.context[trial])
        rules = Rules(
            n_trials=len(schedule),
            n_contexts=len(block.contexts),
            win=self._task.win,
            loss=self._task.loss,
            has_forced_trials=block.n_forced > 0,
            shows_forgone=block.shows_forgone,
            chances_change=bool(block.reversals or block.drift),
        )
        return Situation(
            subject=self._subject + 1,
            block=self._block + 1,
            trial=trial + 1,
            context=context + 1,
            options=tuple(
                schedule.letters[context][option] for option in schedule.listed[trial] if option != NO_OPTION
            ),
            history=tuple(self._history),
            rules=rules,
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
        context = int(schedule.context[trial])
        payoffs = dict(zip(schedule.letters[context], schedule.payoffs[trial].tolist(), strict=False))
        if option == NO_OPTION:
            past = Past(trial + 1, context + 1, None, None, False, {})
        else:
            letter, forced = schedule.letters[context][option], bool(schedule.forced_choice[trial] != NO_OPTION)
            reward = payoffs.pop(letter)
            past = Past(trial + 1, context + 1, letter, reward, forced, payoffs if schedule.block.shows_forgone else {})
        self.choices.append(option)
        self._history.append(past)
        if len(self._history) == len(schedule):
            self._block, self._history = self._block + 1, []

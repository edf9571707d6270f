"""Asking an agent for every answer that a run still lacks. Each is on disk before that subject's next."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import count
from threading import Event
from typing import Any, Protocol

from hbelief._util.errors import InputError, ServiceError, counted, listing
from hbelief._util.progress import Progress
from hbelief.experiments.agents.anthropic_agent import AnthropicAgent
from hbelief.experiments.agents.contract import Agent, Answer, Simulation, Situation
from hbelief.experiments.agents.identity import Identity
from hbelief.experiments.agents.language import LanguageAgent
from hbelief.experiments.agents.lookup import FileAgent
from hbelief.experiments.running.transcript import Transcript

_FRUITLESS_BATCHES = 3
_CUT_OFF_REPLIES = 20


class Asker(Protocol):
    """One subject's situations, in the order in which they are asked."""

    n_answered: int

    @property
    def finished(self) -> bool: ...

    @property
    def situation(self) -> Situation: ...

    def take(self, answer: Answer) -> bool:
        """Whether the situation is settled, or must be asked again."""


def check_asking(
    agent: Agent | Simulation,
    saved: bool,
    concurrency: int | None,
    max_calls: int | None,
    same_agent: bool,
    overwrite: bool,
) -> None:
    if (concurrency is not None and concurrency < 1) or (max_calls is not None and max_calls < 0):
        raise InputError("--concurrency must be at least 1, and --max-calls at least 0.")
    if same_agent and overwrite:
        raise InputError("--same-agent goes on with a run, and --overwrite starts afresh. Give one of them.")
    if not saved and isinstance(agent, LanguageAgent):
        raise InputError("A language model's answers must be saved as they come. Pass `out`.")


def _place(situation: Situation) -> dict[str, Any]:
    place = {name: getattr(situation, name) for name in ("subject", "block", "trial", "attempt")}
    return place | {"options": list(situation.options)}


def _key(situation: Situation) -> str:
    return f"s{situation.subject}-b{situation.block}-t{situation.trial}-a{situation.attempt}"


class Asking:
    def __init__(self, players: Sequence[Asker], transcript: Transcript, max_calls: int | None) -> None:
        self._players, self._transcript = players, transcript
        self._max_calls, self._calls = max_calls, count(1)
        self._on_trial: Callable[[], None] = lambda: None
        for entry in transcript.of_kind("answer"):
            player = players[entry["subject"] - 1]
            if player.finished or any(entry[name] != value for name, value in _place(player.situation).items()):
                raise InputError(
                    f"The transcript does not follow the task at subject {entry['subject']}, block {entry['block']}, "
                    f"trial {entry['trial']}. It was edited, or made with another version of hbelief or NumPy."
                )
            player.take(Answer(entry["choice"], entry.get("probabilities", {})))

    def finish(
        self,
        agent: Agent,
        identity: Identity,
        n_situations: int,
        shown: Progress,
        concurrency: int | None = None,
        batch: bool = False,
    ) -> None:
        """Ask what is left of `n_situations`. If nothing is, the agent is not even started."""
        if saved := self._transcript.of_kind("answer"):
            shown.say(f"Reusing {counted(len(saved), 'answer')} from the transcript.")
        if all(player.finished for player in self._players):
            return
        self._transcript.record_agent(identity)
        try:
            agent.start()
            if saved and isinstance(model := agent.agent if isinstance(agent, FileAgent) else agent, LanguageAgent):
                model.think_as_in(saved[-1].get("request") or {})
            with shown.bar("Playing", n_situations) as done:
                answered = count(sum(player.n_answered for player in self._players))
                self._on_trial = lambda: done(next(answered))
                self._on_trial()
                if batch and isinstance(agent, AnthropicAgent):
                    self._in_batches(agent)
                else:
                    self._one_by_one(agent, concurrency or agent.concurrency)
        except ServiceError as error:
            if not self._transcript.is_saved:
                raise
            raise ServiceError(f"{error} Every answer so far is saved, and the same command resumes.") from None

    @property
    def _open_batch(self) -> dict[str, Any] | None:
        closed = {record["id"] for record in self._transcript.of_kind("batch_collected")}
        return next((batch for batch in self._transcript.of_kind("batch") if batch["id"] not in closed), None)

    def _may_call(self) -> bool:
        return self._max_calls is None or next(self._calls) <= self._max_calls

    def _keep(self, situation: Situation, given: Answer | str | None) -> None:
        answer = given if isinstance(given, Answer) else Answer(given)
        if any(letter not in (None, *situation.options) for letter in (answer.choice, *answer.probabilities)):
            raise InputError(
                f"The agent answered {given!r}, but must answer one of {listing(situation.options)}, or None."
            )
        fields = {"choice": answer.choice} | _place(situation)
        if answer.probabilities:
            fields["probabilities"] = {
                letter: float(probability) for letter, probability in answer.probabilities.items()
            }
        details = {name: value for name, value in answer.details.items() if name not in (*fields, "kind")}
        self._transcript.add("answer", **fields, **details)
        if self._players[situation.subject - 1].take(answer):
            self._on_trial()
        self._check_replies_have_room()

    def _check_replies_have_room(self) -> None:
        if len(self._transcript.entries) < 2 * _CUT_OFF_REPLIES:
            reasons = [answer.get("stop_reason") for answer in self._transcript.of_kind("answer")]
            if len(reasons) == _CUT_OFF_REPLIES and set(reasons) <= {"length", "max_tokens"}:
                raise InputError(
                    f"The first {_CUT_OFF_REPLIES} replies were all cut off before an answer. Start again with a "
                    "higher --max-tokens and another --out, or run the same command to go on regardless."
                )

    def _one_by_one(self, agent: Agent, concurrency: int) -> None:
        """After a failure or Ctrl-C no call is started, but those in flight are awaited and kept."""
        if self._open_batch:
            raise InputError("A batch of this run has been paid for and not collected. Run again with --batch.")
        stopping = Event()

        def play(player: Asker) -> None:
            try:
                while not player.finished and not stopping.is_set() and self._may_call():
                    situation = player.situation
                    self._keep(situation, agent.choose(situation))
            except BaseException:
                stopping.set()
                raise

        with ThreadPoolExecutor(concurrency) as threads:
            try:
                for future in as_completed([threads.submit(play, player) for player in self._players]):
                    future.result()
            finally:
                stopping.set()

    def _in_batches(self, agent: AnthropicAgent) -> None:
        """A trial depends on the one before, so a batch holds the next trial of every subject."""
        fruitless, batch = 0, self._open_batch
        while situations := [player.situation for player in self._players if not player.finished]:
            waiting = {_key(situation): situation for situation in situations}
            if not batch:
                if not (asked := {key: situation for key, situation in waiting.items() if self._may_call()}):
                    return
                batch = {"id": agent.submit(asked), "requests": list(asked)}
                self._transcript.add("batch", **batch)
            asked = {key: waiting[key] for key in batch["requests"] if key in waiting}
            failures = dict.fromkeys(asked, "it ended with no results to fetch")
            for key, result in agent.collect(batch["id"], asked):
                if isinstance(result, str):
                    failures[key] = result
                elif failures.pop(key, None):
                    self._keep(asked[key], result)
            self._transcript.add("batch_collected", id=batch["id"], failures=failures)
            all_failed = bool(asked) and len(failures) == len(asked)
            fruitless, batch = fruitless + 1 if all_failed else 0, None
            if fruitless == _FRUITLESS_BATCHES:
                raise ServiceError(f"{fruitless} batches in a row gave no answer: {next(iter(failures.values()))}")

"""Let a learner choose: the same step as the likelihood's, with choices drawn instead of read."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hbelief._util.arrays import Flags, Floats, Tensor
from hbelief._util.errors import InputError, listing
from hbelief.engine.binding import Binding, bind
from hbelief.engine.likelihood import runner_of
from hbelief.engine.program import HIDES_OUTCOME, SHOWS_FORGONE, Program, outcomes_shown, playing, redrawing, shadowing
from hbelief.engine.runner import Engine
from hbelief.engine.unshown import refuse_unshown_outcomes
from hbelief.learners.contract import Learner
from hbelief.learners.rules import NOISE
from hbelief.learners.step import TRIAL, response, step_of
from hbelief.logs.fields import STORED, UNSHOWN_OUTCOME
from hbelief.logs.lanes import Lanes


class Luck(NamedTuple):
    """The randomness of one choice on each trial."""

    gumbel: Floats  # (trial, option)
    uniform: Floats  # (trial,)

    @classmethod
    def drawn(cls, lanes: Lanes, rng: np.random.Generator) -> Self:
        return cls(gumbel_for(lanes, rng), rng.random(len(lanes.chosen)))


def gumbel_for(lanes: Lanes, rng: np.random.Generator) -> Floats:
    """What `rng.gumbel` would give, but with NumPy's vector logarithm."""
    return -np.log(-np.log(np.minimum(1 - rng.random(lanes.chosen.shape), np.nextafter(1, 0))))


def hindrance_to_play(learner: Learner) -> str | None:
    """Why it cannot make its own choices on a log's trials, if that is so."""
    step = step_of(learner)
    if len(step.stages) > 1:
        return "it makes several choices in a trial, and what follows each is known only for those that were made"
    if columns := step.columns_after_the_choice:
        return f"it learns from {listing(columns)}, which may depend on the choice that was made"
    return None


class Player:
    """A learner in the place of a log's subjects. Trials stay forced or missed, and give the same kind of feedback.

    Methods take (parameter, lane) values, on the scale that the learner sees.
    """

    def __init__(self, learner: Learner, lanes: Lanes, engine: Engine = "kernel") -> None:
        # NumPy is several times quicker with trials side by side in memory than with options.
        arrays: dict[str, Any] = {name: np.asfortranarray(getattr(lanes, name)) for name in STORED}
        lanes = replace(lanes, **arrays)
        self._learner, self._lanes, self._engine = learner, lanes, engine
        self._binding = bind(learner, lanes, to_score=False)
        self._feedback = {SHOWS_FORGONE: (self._binding["shown"] & ~lanes.chosen).any(axis=1)}
        self._feedback[HIDES_OUTCOME] = lanes.hides_outcome

    def play(self, values: Floats, payoffs: Floats, luck: Luck) -> Lanes:
        """The learner's own choices and outcomes, given what each (trial, option) would pay."""
        if hindrance := hindrance_to_play(self._learner):
            raise InputError(f"Learner {self._learner.name!r} cannot play here: {hindrance}.")
        binding, lanes = self._binding, self._lanes
        payoffs = np.where(binding["shown"] & lanes.missed[:, None], binding["outcome"], np.asfortranarray(payoffs))
        program = playing(binding.step, binding.arrangement.keying)
        chosen, times = self._draw(program, "choice", values, luck, {TRIAL.outcome: payoffs})
        shown = outcomes_shown(chosen, lanes.offered, *(flags[:, None] for flags in self._feedback.values()))
        refuse_unshown_outcomes(self._learner, chosen, lanes.offered, ~shown & binding["played"][:, None])
        shown &= lanes.played[:, None]
        outcome = np.where(shown, payoffs, UNSHOWN_OUTCOME)
        return replace(lanes, chosen=chosen, shown=shown, outcome=outcome, drawn_times=times)

    def redraw(self, values: Floats, luck_of_stages: list[Luck]) -> Lanes:
        """With each free choice drawn again, one step ahead of the subject's real choices and outcomes."""
        binding, lanes, redrawn = self._binding, self._lanes, {}
        drawn_times: dict[str, Floats] = {}
        for place, (stage, luck) in enumerate(zip(binding.step.stages, luck_of_stages, strict=True)):
            program = redrawing(binding.step, binding.arrangement.keying, place)
            drawn, times = self._draw(program, stage.column, values, luck, {})
            drawn_times |= times
            redrawn[stage.column] = np.where(lanes.free[:, None], drawn, lanes.chosen)
        return replace(lanes, redrawn=redrawn, drawn_times=drawn_times)

    def shadowed_by(self, other: Learner, luck: Luck) -> Callable[[Floats, Floats], Floats]:
        """From both learners' (parameter, subject) values and the payoffs, how far apart they are for each subject.

        The other is given this one's choices and outcomes. Neither may keep a state beyond a lane.
        """
        theirs = bind(other, self._lanes, to_score=False)
        binding = self._binding.given({**theirs.values, **self._chance(luck)})
        program = shadowing(binding.step, binding.arrangement.keying, theirs.step, theirs.arrangement.keying)
        runner = runner_of(program, binding.trials(program), self._engine)
        return lambda values, payoffs: runner.given(TRIAL.outcome, payoffs).totals(values[None])[0, 0]

    def _chance(self, luck: Luck) -> dict[Tensor, np.ndarray]:
        return {**self._feedback, NOISE.gumbel: luck.gumbel, NOISE.uniform: luck.uniform}

    def _draw(
        self, program: Program, column: str, values: Floats, luck: Luck, given: dict
    ) -> tuple[Flags, dict[str, Floats]]:
        """The choices in that column and, under its name, any times."""
        binding = self._binding.given(self._chance(luck) | given)
        runner = runner_of(program, binding.trials(program, by_lane=True), self._engine)
        traces = runner.trace(np.require(values[None], np.float64, ["C", "W"]))
        drawn, *times = (binding.arrangement.restored(trace)[0] for trace in traces)
        chosen = drawn == 1
        return chosen, {column: self._as_recorded(column, chosen, times[0])} if times else {}

    def _as_recorded(self, column: str, chosen: Flags, times: Floats) -> Floats:
        return np.where((chosen & self._recorded[column]).any(axis=1), times, np.nan)

    @cached_property
    def _recorded(self) -> dict[str, Flags]:
        return {column: _would_be_timed(self._binding, column) for column in self._binding.step.timed_columns}


def _would_be_timed(binding: Binding, column: str) -> Flags:
    """(trial, option): whether that choice would have a time. One that never has, such as not to go, gets none."""
    lanes, free = binding.lanes, binding.lanes.free & ~binding["missed"]
    if not lanes.has_times:
        return free[:, None] & lanes.offered
    is_timed, labels = ~np.isnan(lanes.response_times(column)), lanes.option_keys
    made = labels[np.arange(len(labels)), binding.values[response(column)].argmax(axis=1)]
    never = list(set(made[free]) - set(made[free & is_timed]))
    return (free & (is_timed | np.isin(made, never)) & is_timed.any())[:, None] & ~np.isin(labels, never)

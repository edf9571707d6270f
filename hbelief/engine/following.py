"""Free play where more than an outcome follows from a choice: other columns, or a second choice."""

from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from hbelief._util.arrays import Floats, Tensor
from hbelief._util.errors import InputError, listing
from hbelief.engine.likelihood import runner_of
from hbelief.engine.program import Keying, Program, Slots, outcomes_shown, playing, redrawing
from hbelief.engine.simulate import Luck, Player, hindrance_to_play
from hbelief.engine.unshown import refuse_unshown_outcomes
from hbelief.learners.rules import NOISE
from hbelief.learners.step import TRIAL, Step
from hbelief.learners.symbols import across, number, read, roots_of, scalar
from hbelief.logs.cells import label_key
from hbelief.logs.fields import UNSHOWN_OUTCOME
from hbelief.logs.followed import alternatives_in, is_settled_by_the_offer, option_numbers, payoffs_after_two_choices
from hbelief.logs.inputs import Input
from hbelief.logs.lanes import Lanes

_OPTION_NUMBER = scalar("option's number", per_option=True)
_SECOND_GUMBEL, _SECOND_UNIFORM = scalar("second gumbel", per_option=True), scalar("second uniform")


@cache
def _after(column: str, first: str = "") -> Tensor:
    """A column's number after each option or, for a `first` one, the outcome of each second."""
    return scalar(f"{column} after option {first}", per_option=True)


class FollowingPlayer(Player):
    """Its plays also have their own numbers in each column that the log gives for every option."""

    @cached_property
    def _alternatives(self) -> dict[str, Floats]:
        return alternatives_in(self._lanes)

    @cached_property
    def _second_payoffs(self) -> dict[str, Floats] | None:
        later = self._binding.step.stages[1:]
        return payoffs_after_two_choices(self._lanes, later[0].column) if len(later) == 1 else None

    @cached_property
    def follows(self) -> list[str]:
        """The columns that it learns from, and that may depend on its choices."""
        step = self._binding.step
        after = [name for name in step.columns_after_the_choice if not is_settled_by_the_offer(self._lanes, name)]
        return [name for name in after if name not in (stage.column for stage in step.stages)]

    @cached_property
    def hindrance(self) -> str | None:
        """Why it cannot make its own choices on these trials, if that is so."""
        if len(self._binding.step.stages) > 1 and not self._second_payoffs:
            return hindrance_to_play(self._learner)
        if unknown := [name for name in self.follows if name not in self._alternatives]:
            return f"it learns from {listing(unknown)}, which may depend on the choice that was made"
        if self._keying is None:
            return f"it keeps states apart by {listing(self.follows)} in a way that cannot follow its own choices"
        return None

    @cached_property
    def _keying(self) -> Keying | None:
        """A state that is kept apart by a column that follows gets a slot for each number that could."""
        keying = []
        for state, slots in zip(self._binding.step.states.values(), self._binding.arrangement.keying, strict=True):
            if keys := tuple(key for key in state.declared.own_keys if key in self.follows):
                if not (slots and slots.keys == keys and len(keys) == 1):
                    return None
                possible = map(label_key, np.unique(self._alternatives[keys[0]][self._lanes.offered]))
                named = tuple(dict.fromkeys([*slots.named, *possible]))
                slots = Slots(keys, len(named), named, scoped=False)
            keying.append(slots)
        return tuple(keying)

    def play(self, values: Floats, payoffs: Floats, luck: Luck, *second_luck: Luck) -> Lanes:
        if not hindrance_to_play(self._learner):
            return self._followed(super().play(values, payoffs, luck), {})
        if self.hindrance or self._keying is None:
            raise InputError(f"Learner {self._learner.name!r} cannot play here: {self.hindrance}.")
        binding, lanes, second_payoffs = self._binding, self._lanes, self._second_payoffs or {}
        payoffs = np.where(binding["shown"] & lanes.missed[:, None], binding["outcome"], payoffs)
        given = {TRIAL.outcome: payoffs, _OPTION_NUMBER: self._option_numbers}
        given |= {_after(name): self._alternatives[name] for name in self.follows}
        given |= {_after("reward", first): own for first, own in second_payoffs.items()}
        for own_luck in second_luck:
            given |= {_SECOND_GUMBEL: own_luck.gumbel, _SECOND_UNIFORM: own_luck.uniform}
        program = _following(binding.step, self._keying, tuple(self.follows), tuple(second_payoffs))
        trials = binding.given(self._chance(luck) | given).trials(program, by_lane=True)
        traced = runner_of(program, trials, self._engine).trace(np.require(values[None], np.float64, ["C", "W"]))
        chosen, *of_second = (binding.arrangement.restored(own)[0] for own in traced)
        times = {column: of_second.pop(0) for column in binding.step.timed_columns}
        chosen, later = chosen == 1, {}
        if of_second:
            later[binding.step.stages[1].column], payoffs = of_second[0], of_second[1][:, None]
        shown = outcomes_shown(chosen, lanes.offered, *(flags[:, None] for flags in self._feedback.values()))
        refuse_unshown_outcomes(self._learner, chosen, lanes.offered, ~shown & binding["played"][:, None])
        shown &= chosen.any(axis=1, keepdims=True)
        outcome = np.where(shown, payoffs, UNSHOWN_OUTCOME)
        made = {"choice": chosen} | {name: own[:, None] == self._option_numbers for name, own in later.items()}
        times = {column: self._as_recorded(column, made[column], own) for column, own in times.items()}
        return self._followed(replace(lanes, chosen=chosen, shown=shown, outcome=outcome, drawn_times=times), later)

    @cached_property
    def _option_numbers(self) -> Floats:
        return np.nan_to_num(option_numbers(self._lanes), nan=-1.0)

    def _followed(self, played: Lanes, later: dict[str, Floats]) -> Lanes:
        met = {name: (own * played.chosen).sum(axis=1) for name, own in self._alternatives.items()} | later
        return replace(played, followed={name: np.where(played.played, own, np.nan) for name, own in met.items()})


def _is_label(value: Tensor, label: str) -> Tensor:
    is_number = label.lstrip("-").replace(".", "", 1).isdigit()
    return pt.eq(value, float(label)) if is_number else number(False, "bool")


def _reads_of(step: Step, column: str, value: Tensor) -> dict[Tensor, Tensor]:
    """What each of the step's scalars for a column comes to, if that holds this number."""

    def as_read(source: Input) -> Tensor:
        if source.kind == "equals":
            return _is_label(value, source.label)
        return pt.eq(value, _OPTION_NUMBER) if source.kind == "named_in" else value

    sources = (source for source in step.columns if source.column == column and source.kind != "of_option")
    return {read(source): as_read(source) for source in sources}


@lru_cache(maxsize=128)
def _following(step: Step, keying: Keying, columns: tuple[str, ...], firsts: tuple[str, ...]) -> Program:
    """Traces the learner's own choices, any times and, with a second stage, the number chosen there and its outcome."""
    program = playing(step, keying)
    chosen, known = program.traced[0], dict[Tensor, Tensor]()
    for column in columns:
        value = across("sum", _after(column), chosen)
        known |= _reads_of(step, column, value)
        for slots in (slots for slots in keying if slots and slots.keys == (column,)):
            is_new, flags = slots.flags()
            known |= {flag: _is_label(value, label) for flag, label in zip(flags, slots.named, strict=True)}
            known[is_new] = number(False, "bool")
    traced = list(program.traced)
    if firsts:
        alone, column = redrawing(step, keying, 1), step.stages[1].column
        luck = {NOISE.gumbel: _SECOND_GUMBEL, NOISE.uniform: _SECOND_UNIFORM}
        states = {own: same for own, same in zip(alone.state, program.state, strict=True) if own is not same}
        drawn, *time = graph_replace(alone.traced, known | states | luck | {TRIAL.chosen: chosen}, strict=False)
        first = across("sum", _OPTION_NUMBER, chosen)
        paid = sum(_is_label(first, label) * across("sum", _after("reward", label), drawn) for label in firsts)
        second = across("sum", _OPTION_NUMBER, drawn)
        known |= _reads_of(step, column, second) | {TRIAL.outcome: pt.switch(chosen, paid, UNSHOWN_OUTCOME)}
        traced += [*time, second, paid]
    updates = graph_replace(program.next, known, strict=False)
    own = {*program.parameters, *program.state, *program.constants}
    inputs = sorted((root for root in roots_of([*updates, *traced]) if root not in own), key=lambda root: root.name)
    return replace(program, inputs=inputs, next=updates, traced=traced)

"""The arrays that a learner's scalars stand for on one log, checked before anything compiles."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self

import numpy as np

from hbelief._util.arrays import Flags, Floats, Integers, Tensor
from hbelief._util.errors import InputError
from hbelief.engine.arrangement import Arrangement, arrange
from hbelief.engine.program import Program, scoring
from hbelief.learners.contract import Learner
from hbelief.learners.step import Step, clock_of, response, step_of
from hbelief.learners.symbols import read, roots_of, source_of
from hbelief.learners.trial import ON_THE_LEFT, field
from hbelief.logs.fields import CONSTANT, DERIVED, FIELDS, STORED
from hbelief.logs.inputs import Input
from hbelief.logs.lanes import Lanes, count_within


@dataclass(frozen=True, eq=False)
class Trials:
    """What a program runs on: lanes end to end, each with the parameters of one unit."""

    length: Integers  # (lane,)
    unit: Integers  # (lane,)
    n_options: int
    values: Mapping[Tensor, np.ndarray]
    """(trial,) or (trial, option) for an input; () or (option,) for a constant."""

    @property
    def lane(self) -> Integers:
        return np.repeat(np.arange(len(self.length)), self.length)

    @property
    def step(self) -> Integers:
        return count_within(self.length)

    def blank(self, variable: Tensor) -> float:
        """What pads a short lane. A number that occurs keeps the learner's arithmetic finite."""
        if (source := source_of(variable)) and source.kind == "field":
            return FIELDS[source.column].blank
        return False if variable.dtype == "bool" else self.values[variable].flat[0]


@dataclass(frozen=True, eq=False)
class Binding:
    step: Step
    lanes: Lanes
    arrangement: Arrangement
    values: Mapping[Tensor, np.ndarray]
    """In the order of the log's lanes."""

    def __getitem__(self, name: str) -> np.ndarray:
        """A standard field, as this learner takes it."""
        return self.values[field(name)]

    @property
    def columns_hash(self) -> str:
        """Of all that it takes from the log but the standard fields, which the log's own hash covers."""
        arrangement, later = self.arrangement, [response(stage.column) for stage in self.step.stages[1:]]
        arrays = [self.values[variable] for variable in (*map(read, self.step.columns), *later, *arrangement.key_flags)]
        arrays += [self["outcome"], self["shown"]] if self.step.learns_on_misses else []
        arrays += [] if isinstance(arrangement.order, slice) else [arrangement.order, arrangement.length]
        arrays += [] if arrangement.place_of_option is None else [arrangement.place_of_option]
        arrays += [*self._clocks, self.values[ON_THE_LEFT]] if self.step.scores_times else []
        return _hash_of(arrays)

    @property
    def times_hash(self) -> str:
        """Of the response times that it scores. Empty if it scores none."""
        return _hash_of(self._clocks)

    @property
    def _clocks(self) -> list[np.ndarray]:
        return [self.values[scalar] for column in self.step.timed_columns for scalar in clock_of(column)]

    @property
    def scoring(self) -> Program:
        untimed = tuple(name for name in self.step.timed_columns if self.values[clock_of(name).is_missing].any())
        return scoring(self.step, self.arrangement.keying, untimed)

    def given(self, values: Mapping[Tensor, np.ndarray]) -> Self:
        return replace(self, values={**self.values, **values})

    def trials(self, program: Program, by_lane: bool = False) -> Trials:
        """Each subject is a unit or, `by_lane`, each of the log's lanes."""
        arrangement = self.arrangement
        values = {variable: self.values[variable] for variable in program.constants}
        for variable in program.inputs:
            own = self.values[variable]
            values[variable] = arrangement.arranged(own, absent=False if own.dtype == bool else own.flat[0])
        unit = arrangement.source_lane if by_lane else self.lanes.subject[arrangement.source_lane]
        return Trials(arrangement.length, unit, arrangement.n_options, values)


def _hash_of(arrays: list[np.ndarray]) -> str:
    return sha256(b"".join(array.tobytes() for array in arrays)).hexdigest() if arrays else ""


def bind(learner: Learner, lanes: Lanes, to_score: bool = True) -> Binding:
    """A learner that is only to play needs no response times."""
    step = step_of(learner)
    with _naming(learner):
        later = {stage.column: lanes.read(Input("named_in", stage.column)) for stage in step.stages[1:]}
        made = np.all([lanes.played, *(~np.isnan(named[:, 0]) for named in later.values())], axis=0)
        values = _standard(step, lanes, made)
        for column, named in {"choice": lanes.chosen, **later}.items():
            values[response(column)] = _or_first_on_offer(lanes.redrawn.get(column, named == 1), lanes.offered)
        updating = set(roots_of(step.updates))
        for source in step.columns:
            # A miss has no side.
            learned_from = made if source.kind == "first" else values[field("played")]
            needed = learned_from if read(source) in updating else made & ~lanes.forced
            values[read(source)] = _filled(source, lanes, needed & (source.column not in later))
        step.check_number_on_offer(int(lanes.offered.sum(axis=1).max()), "The learner")
        values |= {ON_THE_LEFT: lanes.on_the_left} if step.scores_times else {}
        for column in step.timed_columns if to_score else ():
            seconds, scored = lanes.response_times(column), values[field("scored")]
            is_timed = scored & ~np.isnan(seconds)
            values |= zip(clock_of(column), (np.where(is_timed, seconds, 1.0), scored & ~is_timed), strict=True)
        arrangement = arrange(step, lanes, values[field("played")])
    return Binding(step, lanes, arrangement, values | dict(arrangement.key_flags))


@contextmanager
def _naming(learner: Learner) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("The learner", f"Learner {learner.name!r}", 1)) from None


def _standard(step: Step, lanes: Lanes, made: Flags) -> dict[Tensor, np.ndarray]:
    """A trial counts as missed unless all its choices were made."""
    named = {name: np.asarray(getattr(lanes, name)) for name in (*STORED, *DERIVED, *CONSTANT)}
    named |= {"played": made | step.learns_on_misses, "missed": ~made, "scored": lanes.scored & made}
    if step.learns_on_misses:
        unchosen = lanes.outcomes_of_missed_trials
        named["shown"] = lanes.shown | ~np.isnan(unchosen)
        named["outcome"] = np.where(np.isnan(unchosen), lanes.outcome, unchosen)
    elif len(step.stages) > 1:
        named["shown"] = lanes.shown & made[:, None]
    return {field(name): values for name, values in named.items()}


def _or_first_on_offer(chosen: Flags, offered: Flags) -> Flags:
    """A missed trial is not scored, but its arithmetic is done, and must stay finite."""
    if (missed := np.flatnonzero(~chosen.any(axis=1))).size:
        chosen = chosen.copy()
        chosen[missed, offered[missed].argmax(axis=1)] = True
    return chosen


def _filled(source: Input, lanes: Lanes, needed: Flags) -> Floats | Flags:
    values = lanes.read(source)
    blank = np.isnan(values)
    lanes.refuse_blanks(((blank & lanes.offered).any(axis=1) if source.per_option else blank) & needed, str(source))
    return values == 1 if source.is_flag else np.where(blank, values[~blank][:1].sum(), values)

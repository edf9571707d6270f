"""A learner's functions, called once on symbolic scalars. Every engine starts here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import pytensor.tensor as pt
from pytensor.graph.traversal import toposort

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, listing, raise_if_out_of_memory
from hbelief.learners.contract import Choice, Learner
from hbelief.learners.fingerprint import fingerprint_of
from hbelief.learners.rules import NOISE, Lapse, Rule, Softmax
from hbelief.learners.state import State, States, at_own_key, declared
from hbelief.learners.symbols import differ_by_option, number, read, roots_of, scalar, source_of
from hbelief.learners.timed_rules import TimedRule
from hbelief.learners.trial import ON_THE_LEFT, Trial
from hbelief.learners.trial import field as trial_field
from hbelief.logs import cells
from hbelief.logs.inputs import Input
from hbelief.logs.times import time_columns

TRIAL = Trial()
INITIAL_VALUE, PLAYED = trial_field("initial_value"), trial_field("played")
_AFTER_THE_CHOICE = {"outcome", "shown", "chosen", "missed"}
_OUTCOME_COLUMNS = ("reward", "forgone")


@dataclass(eq=False)
class StateStep:
    """One state: its scalar at the trial's own key, and what becomes of it."""

    declared: State
    variable: Tensor
    next: Tensor
    other: Tensor
    """Its scalar at any other key."""
    other_next: Tensor
    at_keys: dict[str, Tensor] = field(default_factory=dict)
    """Its scalars at the keys that the learner names."""

    @property
    def reaches_other_keys(self) -> bool:
        return bool(self.at_keys) or self.other_next is not self.other


class Clock(NamedTuple):
    """The scalars for the response time of one of a trial's choices."""

    seconds: Tensor
    is_missing: Tensor


@cache
def clock_of(column: str) -> Clock:
    return Clock(scalar(f"time of {column}"), scalar(f"{column} has no time", flag=True))


class Timed(NamedTuple):
    """What a stage has if it scores times."""

    log_density: Tensor
    """Of the choice and its time."""
    draw: Tensor
    """A time for the `response`."""
    latents: dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Stage:
    """One of a trial's choices."""

    column: str
    rule: Rule
    probability: Tensor
    log_density: Tensor
    """Of the choice alone."""
    draw: Tensor
    timed: Timed | None = None

    @property
    def expressions(self) -> list[Tensor]:
        of_times = [self.timed.log_density, self.timed.draw] if self.timed else []
        return [self.probability, self.log_density, self.draw, *of_times]


@dataclass(frozen=True, eq=False)
class Step:
    """A whole trial, for one option."""

    parameters: list[Tensor]
    states: dict[str, StateStep]
    stages: list[Stage]
    learns_on_misses: bool
    coded_outcome: Tensor
    """An outcome as the learner takes it."""
    most_options: int | None

    @property
    def start(self) -> list[Tensor]:
        return [state.declared.start for state in self.states.values()]

    @property
    def timed_columns(self) -> list[str]:
        """Of the choices whose times it scores."""
        return [stage.column for stage in self.stages if stage.timed]

    @property
    def scores_times(self) -> bool:
        return bool(self.timed_columns)

    @property
    def updates(self) -> list[Tensor]:
        following = [state.next for state in self.states.values()]
        return following + [state.other_next for state in self.states.values() if state.other_next is not state.other]

    @cached_property
    def columns(self) -> list[Input]:
        """What it reads of a log beyond the standard fields, its states' keys apart."""
        sources = map(source_of, roots_of([*self.updates, *(part for s in self.stages for part in s.expressions)]))
        return sorted(source for source in sources if source and source.kind not in ("field", "response"))

    @cached_property
    def reads_raw_outcomes(self) -> bool:
        """Whether it learns in the log's own units: from `raw_outcome`, or from a column in the place of an outcome."""
        read_by_value = roots_of([self.states["value"].next] if "value" in self.states else self.updates)
        numbers = {read(source) for source in self.columns if not source.is_flag}
        from_column = TRIAL.outcome not in read_by_value and not numbers.isdisjoint(read_by_value)
        return trial_field("span") in roots_of(self.updates) or from_column

    @cached_property
    def _of_choice(self) -> set[Tensor]:
        return set(roots_of(self.stages[0].expressions))

    @cached_property
    def trial_columns(self) -> list[str]:
        """The columns that it reads or keeps states apart by, other than those that say where a trial stands."""
        names = {source.column for source in self.columns}
        names.update(key for state in self.states.values() for key in state.declared.own_keys)
        return sorted(names - {"", "block", "context", "trial"})

    @cached_property
    def columns_after_the_choice(self) -> list[str]:
        """Those that only its learning reads, so that nothing says that they were known before the choice."""
        # A column for each option holds what any choice would have met.
        before = {s.column for s in self.columns if read(s) in self._of_choice or s.kind == "of_option"}
        for state in self.states.values():
            before.update(state.declared.keys if state.variable in self._of_choice else ())
        return [name for name in self.trial_columns if name not in before]

    def stage_of(self, state: str) -> Stage:
        """The first choice that is made from this state, at the trial's own key. By default, the trial's first."""
        variable = self.states[state].variable
        return next((stage for stage in self.stages if variable in roots_of(stage.expressions)), self.stages[0])

    def refuse_times(self, learner: str, use: str) -> None:
        if self.scores_times:
            raise InputError(f"{learner} scores response times, and {use} has only choices. Leave out +ddm or +race.")

    def check_number_on_offer(self, most: int, learner: str) -> None:
        if self.most_options and most > self.most_options:
            raise InputError(f"{learner} is made for at most {self.most_options} options, but {most} are on offer.")
        for rule in (part for stage in self.stages for part in stage.rule.parts):
            if rule.most_options and most > rule.most_options:
                raise InputError(
                    f"{learner} has the rule {type(rule).__name__}, which chooses among at most {rule.most_options} "
                    f"options, but {most} are on offer." + " Use +race for more." * isinstance(rule, TimedRule)
                )

    @cached_property
    def definition(self) -> str:
        """What saved fits and transcripts know it by. Whatever is as in the simplest learner adds nothing to it."""
        first, *later = self.stages
        rule, lapse = first.rule, []
        if type(rule) is Lapse:
            lapse, rule = [rule.weight], rule.second
        plain = type(rule) is Softmax and not later
        choices = [number(rule.logit), *self.updates, *lapse] if plain and isinstance(rule, Softmax) else []
        outputs = choices or [*self.updates, *(part for stage in self.stages for part in stage.expressions)]
        inputs = [*self.parameters, INITIAL_VALUE, *(state.variable for state in self.states.values())]
        inputs += [*vars(TRIAL).values(), PLAYED]
        further: list[object] = [root.name for root in roots_of(outputs) if root not in inputs]
        further += [
            (name, state.declared.shared, state.declared.keys)
            for name, state in self.states.items()
            if state.declared.shared or not state.declared.is_of_lane
        ]
        further += ["learns on misses"] * self.learns_on_misses
        return f"{list(self.states)} {fingerprint_of(inputs, [*self.start, *outputs])}{further or ''}"


def response(column: str) -> Tensor:
    """The choice that is scored. It is the one learned from, unless a replay has drawn another in its place."""
    return read(Input("response", column))


@lru_cache(maxsize=256)
def step_of(learner: Learner) -> Step:
    return _Tracer(learner).step()


class _Tracer:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._free = {name: scalar(name) for name in learner.parameter_names}
        self._parameters = dict(self._free)
        for name, derive in learner.derived:
            self._parameters[name] = number(derive(TRIAL, self._parameters))
        self._states: dict[str, StateStep] = {}

    def step(self) -> Step:
        learner = self._learner
        self._start()
        before = self._current()
        later = [(cells.header_key(column), choice) for column, choice in learner.stages.items()]
        columns = ["choice", *(column for column, _ in later)]
        stages = [
            self._stage(choice, before, columns[place], not_yet_made=columns[place:])
            for place, choice in enumerate([learner.rule, *(choice for _, choice in later)])
        ]
        self._update("learn", TRIAL.shown, TRIAL.sum(1.0, among=TRIAL.shown) > 0)
        self._update("after_trial", PLAYED, PLAYED)
        coded = learner.coded_outcome(before, TRIAL, self._parameters)
        free = list(self._free.values())
        step = Step(free, self._states, stages, learner.learns_on_misses, coded, learner.most_options)
        self._check(step)
        return step

    @contextmanager
    def _calling(self, part: str) -> Iterator[None]:
        about = f"`{part}` of learner {self._learner.name!r}"
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise InputError(
                f"{about} reads {error}, which is neither one of its parameters ({listing(self._parameters)}) nor a "
                "state that `start` returns."
            ) from error
        except Exception as error:
            raise_if_out_of_memory(error)
            raise InputError(
                f"{about} failed: {type(error).__name__}: {error} "
                "Its arguments are PyTensor scalars: write pt.switch for `if`, and & | ~ for and, or, not."
            ) from error

    def _refuse(self, problem: str) -> InputError:
        return InputError(f"Learner {self._learner.name!r} {problem}")

    def _start(self) -> None:
        with self._calling("start"):
            for name, given in _as_mapping(self._learner.start(INITIAL_VALUE, self._parameters)).items():
                state = replace(declared(given), start=number(declared(given).start))
                own, other = (scalar(label, per_option=not state.shared) for label in (name, f"{name} elsewhere"))
                self._states[name] = StateStep(state, own, own, other, other)
        if not self._states:
            raise InputError(f"`start` of learner {self._learner.name!r} must return at least one state.")

    def _current(self) -> States:
        return States({name: state.next for name, state in self._states.items()}, self._at_key)

    def _at_key(self, name: str, key: str) -> Tensor:
        state = self._states[name]
        if len(state.declared.own_keys) != 1:
            raise self._refuse(f"reads {name!r} at a key, so `start` must give it as hb.State(..., by=ONE_COLUMN).")
        return state.at_keys.setdefault(key, scalar(f"{name} at {key}", per_option=not state.declared.shared))

    def _stage(self, choice: Choice, before: States, column: str, not_yet_made: Sequence[str]) -> Stage:
        first = column == "choice"
        with self._calling("choice" if self._learner.choice and first else "logit" if first else f"stages[{column}]"):
            rule = choice(before, TRIAL, self._parameters)
            if not isinstance(rule, Rule):
                raise TypeError("it must return a choice rule, such as hb.Softmax(logit).")
            if timing := self._learner.timing:
                rule = timing.rule(rule, before, TRIAL, self._parameters, column)
            made = replace(TRIAL, chosen=response(column))
            probability = pt.switch(TRIAL.offered, number(rule.probability(made)), 0.0)
            log_density, draw = number(rule.log_density(made)), number(rule.draw(made, NOISE), "bool")
            stage = Stage(column, rule, probability, log_density, draw, _timed(rule, made, clock_of(column)))
        self._check_times(stage)
        fields = _AFTER_THE_CHOICE - (set() if first else {"chosen"})
        read_by_density = set(roots_of([stage.log_density])) - {made.chosen}
        for root in (*roots_of([stage.probability, stage.draw]), *read_by_density):
            if (source := source_of(root)) and _is_hidden(source, fields, not_yet_made):
                raise self._refuse(f"makes its choice from {root.name}, which is not known until that choice is made.")
        if differ_by_option([stage.log_density])[0]:
            raise self._refuse("has a rule whose `log_density` differs between options. Use trial.of_chosen(...).")
        return stage

    def _check_times(self, stage: Stage) -> None:
        if not stage.timed and any(isinstance(part, TimedRule) for part in stage.rule.parts):
            raise self._refuse(
                f"has a rule that scores times within {type(stage.rule).__name__}, which gives none. For random "
                "responses, write hb.Contaminated(rule, share)."
            )
        if stage.timed and any(differ_by_option([stage.timed.log_density, stage.timed.draw])):
            raise self._refuse("has a rule in which more than the drift, such as `non_decision`, differs by option.")
        # What an untimed rule's probability reads is a predictor. What only its density reads is being scored.
        known = set() if stage.timed else set(roots_of([stage.probability]))
        sources = map(source_of, set(roots_of(stage.expressions)) - known)
        if names := time_columns(stage.column, [source.column for source in sources if source]):
            raise self._refuse(
                f"reads {names[0]!r} in its rule, which is not known until the choice is made. To score response "
                "times, write a hb.TimedRule, which is given them."
            )

    def _update(self, part: str, where: Tensor, where_if_shared: Tensor) -> None:
        with self._calling(part):
            changed = _as_mapping(getattr(self._learner, part)(self._current(), TRIAL, self._parameters))
            if unknown := changed.keys() - self._states.keys():
                raise self._refuse(f"returns {listing(unknown)}, which `start` does not, from `{part}`.")
            for name, new in changed.items():
                state = self._states[name]
                applies = where_if_shared if state.declared.shared else where
                if callable(new):
                    elsewhere = number(new(state.other_next, number(False, "bool")))
                    state.other_next = pt.switch(applies, elsewhere, state.other_next)
                state.next = pt.switch(applies, number(at_own_key(new, state.next)), state.next)

    def _check(self, step: Step) -> None:
        own = {*step.parameters, *NOISE, ON_THE_LEFT, *(clock_of(stage.column).seconds for stage in step.stages)}
        for name, state in step.states.items():
            own |= {state.variable, state.other, *state.at_keys.values()}
            if state.declared.shared and any(differ_by_option([state.next, state.other_next])):
                raise self._refuse(
                    f"gives the shared state {name!r} a value that differs between options. Say whose it is, as in "
                    "trial.chosen_outcome, trial.of_chosen(...) or trial.mean(...)."
                )
        expressions = [*step.start, *step.updates, *(part for stage in step.stages for part in stage.expressions)]
        for root in roots_of(expressions):
            if root not in own and not source_of(root):
                raise self._refuse(
                    f"uses the variable {root}, which was not among its function's arguments. A learner can use only "
                    "those and plain numbers."
                )
        if step.reads_raw_outcomes and (scaled := [p.name for p in self._learner.parameters if p.per_outcome]):
            raise self._refuse(
                f"reads outcomes in the log's own units, so {listing(scaled)} is already per unit of reward. "
                'Declare it without per_outcome, as in hb.Parameter("beta", "positive").'
            )
        if step.reads_raw_outcomes and INITIAL_VALUE in roots_of(step.start) and "v0" not in self._parameters:
            raise self._refuse(
                "reads outcomes in the log's own units, but starts from `initial_value`, which is on the scale of "
                'trial.outcome. Start from a number or a parameter, as in start=lambda _, parameters: {"value": 0}.'
            )
        if late := set(roots_of(step.start)) - {INITIAL_VALUE, TRIAL.zero, *step.parameters}:
            raise self._refuse(
                f"starts from {listing(late)}, but `start` may use only the initial value and parameters"
                + (" that do not --vary." if self._learner.derived else ".")
            )
        for node in toposort(expressions):
            # The sum, mean, maximum or size of one number is no error to PyTensor.
            if hasattr(node.op, "axis") and len(node.inputs) == 1 and set(node.inputs[0].type.shape) <= {0, 1}:
                raise self._refuse(
                    f"takes a sum, mean, maximum or the like of a single number ({node.op}). Its functions describe "
                    "one option, so that gives the option's own value. Write trial.sum(...), trial.mean(...) or "
                    "trial.max(...) to reach the others."
                )


def _timed(rule: Rule, made: Trial, clock: Clock) -> Timed | None:
    if not isinstance(rule, TimedRule):
        return None
    latents = {name: number(value) for name, value in rule.latents(made).items()}
    return Timed(
        number(rule.log_density_of_response(made, clock.seconds)), number(rule.draw_time(made, NOISE)), latents
    )


def _is_hidden(source: Input, fields: set[str], not_yet_made: Sequence[str]) -> bool:
    if source.kind == "field":
        return source.column in fields
    return source.column in (*not_yet_made, *_OUTCOME_COLUMNS) or source.column.startswith("forgone_")


def _as_mapping(states: object) -> Mapping[str, Tensor | Callable[..., Tensor]]:
    if not isinstance(states, Mapping):
        raise TypeError('it must return a dict of states, such as {"value": ...}.')
    return states


def definition_of(learner: Learner) -> str:
    """A fingerprint of its expressions and of its parameters' supports and units."""
    supports = [(parameter.support, parameter.per_outcome) for parameter in learner.parameters]
    return f"{step_of(learner).definition} {supports}"

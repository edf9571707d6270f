"""A loop over trials, as scalar expressions. Scoring a log and playing a task are two such loops of one step.

The scan and the kernel each run any program, and know nothing of learners.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import pytensor.tensor as pt
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import toposort

from hbelief._util.arrays import Tensor
from hbelief.learners.fingerprint import fingerprint_of
from hbelief.learners.rules import NOISE
from hbelief.learners.step import TRIAL, Stage, StateStep, Step, clock_of, response
from hbelief.learners.symbols import ELAPSED, across, differ_by_option, number, roots_of, scalar, source_of
from hbelief.learners.trial import field
from hbelief.logs.fields import CONSTANT

SHOWS_FORGONE, HIDES_OUTCOME = scalar("shows_forgone", flag=True), scalar("hides_outcome", flag=True)


@dataclass(frozen=True, eq=False)
class Program:
    """In each lane, `state` goes from `start` to `next` once a trial, and the `totals` are summed over the trials."""

    parameters: list[Tensor]
    constants: list[Tensor]
    inputs: list[Tensor]
    state: list[Tensor]
    start: list[Tensor]
    next: list[Tensor]
    totals: list[Tensor]
    traced: list[Tensor]
    sound: Tensor | None = None
    """Unless this holds of a lane's last state, its totals are NaN."""
    rare: Sequence[Tensor] = ()
    """Flags among the inputs that seldom hold. A trial on which none does is spared all that they switch on."""

    @property
    def expressions(self) -> list[Tensor]:
        return [*self.start, *self.next, *self.totals, *self.traced, *([] if self.sound is None else [self.sound])]

    @cached_property
    def invariants(self) -> list[Tensor]:
        """The expressions that trials use, and that are the same on all of them."""
        changing, found = {*self.inputs, *self.state, ELAPSED}, []
        for node in toposort(self.expressions):
            if changing.intersection(node.inputs):
                changing.update(node.outputs)
                found += [operand for operand in node.inputs if operand not in changing and operand.owner]
        return list(dict.fromkeys(found))

    @cached_property
    def traced_by_option(self) -> list[bool]:
        return differ_by_option(self.traced)

    @cached_property
    def fingerprint(self) -> str:
        """The key of compiled code."""
        groups = self.parameters, self.constants, self.inputs, self.state
        kinds = [[(variable.dtype, variable.tag.per_option) for variable in group] for group in groups]
        sizes = len(self.totals), len(self.traced), *map(self.inputs.index, self.rare)
        return (
            f"{kinds} {sizes} {fingerprint_of([variable for group in groups for variable in group], self.expressions)}"
        )


class Slots(NamedTuple):
    """How a keyed state is held within a lane: as so many plain ones, of which each trial flags its own."""

    keys: tuple[str, ...]
    size: int
    named: tuple[str, ...]
    """The keys that the learner names, which have the first slots."""
    scoped: bool
    """Whether a change at every key must spare the slots of other blocks or contexts."""

    @cache  # noqa: B019
    def flags(self) -> tuple[Tensor, list[Tensor]]:
        """Whether the trial's key is new, and whether it has each slot."""
        return scalar(f"{self} is new", flag=True), [scalar(f"{self} {n}", flag=True) for n in range(self.size)]

    @cache  # noqa: B019
    def in_scope(self) -> list[Tensor]:
        """Whether each slot's key is of the trial's own block and context."""
        return [scalar(f"{self} {n} in scope", flag=True) for n in range(self.size * self.scoped)]


type Keying = tuple[Slots | None, ...]
"""For each state. None where a lane has one key only."""


def program_of(
    step: Step,
    keying: Keying,
    totals: Sequence[Tensor] = (),
    traced: Sequence[Tensor] = (),
    trial: Mapping[Tensor, Tensor] | None = None,
    sound: Tensor | None = None,
) -> Program:
    """`trial` gives expressions for what the step learns from, in place of inputs."""
    states = list(step.states.values())
    updates = clone_replace(
        [update for state in states for update in (state.next, state.other_next)], dict(trial or {})
    )
    variables, start, following = [], [], []
    reads: dict[Tensor, Tensor] = {}
    for state, slots, own, other in zip(states, keying, updates[::2], updates[1::2], strict=True):
        held = _held(state, slots, own, other)
        variables += held.variables
        start += [state.declared.start] * len(held.variables)
        following += held.next
        reads |= held.reads
    outputs = clone_replace([*following, *totals, *traced, *([] if sound is None else [sound])], reads)
    following, rest = outputs[: len(variables)], outputs[len(variables) :]
    given = [root for root in roots_of([*start, *outputs]) if root not in (*step.parameters, *variables)]
    given.sort(key=lambda root: root.name)
    constants = [
        root for root in given if (source := source_of(root)) and source.kind == "field" and source.column in CONSTANT
    ]
    inputs = [root for root in given if root not in constants]
    summed, kept = rest[: len(totals)], rest[len(totals) : len(totals) + len(traced)]
    return Program(
        step.parameters,
        constants,
        inputs,
        variables,
        start,
        following,
        summed,
        kept,
        None if sound is None else rest[-1],
    )


class _Held(NamedTuple):
    variables: list[Tensor]
    next: list[Tensor]
    reads: dict[Tensor, Tensor]
    """What the step's scalars for this state come to."""


def _held(state: StateStep, slots: Slots | None, own_next: Tensor, other_next: Tensor) -> _Held:
    if slots is None:
        return _Held([state.variable], [own_next], {})
    (is_new, flags), name = slots.flags(), state.variable.name
    variables = [scalar(f"{name} {place}", per_option=not state.declared.shared) for place in range(slots.size)]
    current = variables[0]
    for flag, variable in zip(flags[1:], variables[1:], strict=True):
        current = pt.switch(flag, variable, current)
    reads = {state.variable: pt.switch(is_new, state.declared.start, current)}
    reads |= {at_key: variables[slots.named.index(key)] for key, at_key in state.at_keys.items()}
    elsewhere = [clone_replace(other_next, {state.other: variable}) for variable in variables]
    if slots.scoped:
        elsewhere = list(map(pt.switch, slots.in_scope(), elsewhere, variables))
    following = [pt.switch(flag, own_next, other) for flag, other in zip(flags, elsewhere, strict=True)]
    return _Held(variables, following, reads)


@lru_cache(maxsize=256)
def scoring(step: Step, keying: Keying, untimed: tuple[str, ...] = ()) -> Program:
    """Sums the log-likelihood. Traces it, each option's probability, that of each later choice, and the states.

    Then come a timed rule's latents, and the outcome as the learner codes it, if that is not as shown. `untimed` has
    the columns of the choices that ever lack their time.
    """
    first, *later = step.stages
    of_first, *of_others = (_log_density(stage, stage.column in untimed) for stage in step.stages)
    total = pt.switch(field("scored"), sum(of_others, of_first), 0.0)
    of_later = [across("pick", stage.probability, response(stage.column)) for stage in later]
    states = [state.variable for state in step.states.values()]
    coded = [] if step.coded_outcome is TRIAL.outcome else [step.coded_outcome]
    latents = first.timed.latents.values() if first.timed else ()
    program = program_of(step, keying, [total], [total, first.probability, *of_later, *states, *latents, *coded])
    return replace(program, rare=[clock_of(column).is_missing for column in untimed])


def _log_density(stage: Stage, may_lack_time: bool) -> Tensor:
    """A choice that has no time is scored by its probability, at whatever time."""
    if not (stage.timed and may_lack_time):
        return stage.timed.log_density if stage.timed else stage.log_density
    is_missing = clock_of(stage.column).is_missing
    return pt.switch(~is_missing, stage.timed.log_density, 0.0) + pt.switch(is_missing, stage.log_density, 0.0)


@lru_cache(maxsize=256)
def tracing_first_only(program: Program) -> Program:
    return replace(program, traced=program.traced[:1])


@lru_cache(maxsize=128)
def predicting(step: Step, keying: Keying) -> Program:
    """Traces each option's probability, and nothing else."""
    return program_of(step, keying, traced=[step.stages[0].probability])


def _drawn(step: Step, stage: int) -> Tensor:
    at_random = across("largest", 0.0, TRIAL.offered, NOISE.gumbel)
    return clone_replace(step.stages[stage].draw, {NOISE.at_random: at_random})


def _drawn_time(stage: Stage, chosen: Tensor) -> list[Tensor]:
    return [graph_replace(stage.timed.draw, {response(stage.column): chosen}, strict=False)] if stage.timed else []


@lru_cache(maxsize=128)
def redrawing(step: Step, keying: Keying, stage: int) -> Program:
    """Traces a new choice on each trial, with any time, and learns from the one that was really made."""
    drawn = _drawn(step, stage)
    return program_of(step, keying, traced=[drawn, *_drawn_time(step.stages[stage], drawn)])


@lru_cache(maxsize=128)
def playing(step: Step, keying: Keying, with_probability: bool = False) -> Program:
    """Traces the learner's own choices, with any times. Of the inputs, `outcome` is what each option would pay, and
    `chosen` is the forced choice."""
    made = (TRIAL.forced & TRIAL.chosen) | (~TRIAL.forced & _drawn(step, 0))
    chosen = number(made & ~field("missed"), "bool")
    shown = outcomes_shown(chosen, TRIAL.offered, SHOWS_FORGONE, HIDES_OUTCOME)
    first = step.stages[0]
    traced = [chosen, shown, first.probability] if with_probability else [chosen, *_drawn_time(first, chosen)]
    return program_of(step, keying, traced=traced, trial={TRIAL.chosen: chosen, TRIAL.shown: shown})


@lru_cache(maxsize=128)
def shadowing(step: Step, keying: Keying, other: Step, other_keying: Keying) -> Program:
    """One learner plays, and another learns from its choices and outcomes. The parameters of the second come last.

    Sums 2 (√p - √q)² over the options of free trials. Where the two are close, that is their Kullback-Leibler
    divergence, and unlike that it stays bounded where they are not.
    """
    player, shadow = playing(step, keying, with_probability=True), predicting(other, other_keying)
    chosen, shown, probability = player.traced
    own = [*shadow.parameters, *shadow.state]
    copies = {variable: scalar(f"shadow {variable.name}", variable.tag.per_option) for variable in own}
    *states, predicted = graph_replace(
        [*shadow.start, *shadow.next, *shadow.traced], copies | {TRIAL.chosen: chosen, TRIAL.shown: shown}, strict=False
    )
    gap = across("sum", 2 * (pt.sqrt(probability) - pt.sqrt(predicted)) ** 2, TRIAL.offered)
    return Program(
        parameters=[*player.parameters, *map(copies.get, shadow.parameters)],
        constants=list(dict.fromkeys([*player.constants, *shadow.constants])),
        inputs=list(dict.fromkeys([*player.inputs, *shadow.inputs, field("scored")])),
        state=[*player.state, *map(copies.get, shadow.state)],
        start=[*player.start, *states[: len(shadow.state)]],
        next=[*player.next, *states[len(shadow.state) :]],
        totals=[pt.switch(field("scored"), gap, 0.0)],
        traced=[],
    )


def outcomes_shown(chosen: Tensor, offered: Tensor, shows_forgone: Tensor, hides_outcome: Tensor) -> Tensor:
    """Which options' outcomes a trial shows, for expressions or arrays."""
    return (chosen & ~hides_outcome) | (offered & ~chosen & shows_forgone)

"""What a learner computes, as plain values. A result saves this, to have its equations without its code."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from hbelief.logs.scale import Scale
from hbelief.report.equations import terms
from hbelief.report.equations.terms import Source, Term

INITIAL_VALUE, NO_REWARD, SPAN = (terms.symbol("field", name) for name in ("initial_value", "zero", "span"))


class Choice(NamedTuple):
    column: str
    is_timed: bool
    chance: Term
    """The probability of an option on offer or, if it is timed, the density of that option at the response's time."""


class Memory(NamedTuple):
    """One state."""

    name: str
    shared: bool
    keys: Sequence[str]
    lasts: str
    start: Term
    next: Term
    next_elsewhere: Term
    """At any key but the trial's own."""

    @property
    def now(self) -> Term:
        return terms.symbol("state", self.name, per_option=not self.shared)

    @property
    def elsewhere(self) -> Term:
        return terms.symbol("elsewhere", self.name, per_option=not self.shared)


class Range(NamedTuple):
    low: float
    high: float
    per_outcome: bool


@dataclass(frozen=True)
class Model:
    choices: Sequence[Choice]
    states: Sequence[Memory]
    parameters: Mapping[str, Range]
    learns_on_misses: bool
    source: str

    @property
    def roots(self) -> list[Term]:
        of_states = [part for state in self.states for part in (state.start, state.next, state.next_elsewhere)]
        return [*(choice.chance for choice in self.choices), *of_states]

    def mapped(self, new: Callable[[Term], Term]) -> Self:
        return replace(
            self,
            choices=[choice._replace(chance=new(choice.chance)) for choice in self.choices],
            states=[
                own._replace(start=new(own.start), next=new(own.next), next_elsewhere=new(own.next_elsewhere))
                for own in self.states
            ],
        )

    def substituted(self, replacements: Mapping[Term, Term]) -> Self:
        return self.mapped(terms.substituted(self.roots, replacements).__getitem__)

    def on(self, scale: Scale) -> Self:
        """With a log's own numbers, and with each parameter in the unit in which it is reported."""
        numbers = {INITIAL_VALUE: scale.as_seen(scale.start), NO_REWARD: scale.as_seen(0.0), SPAN: scale.span}
        replacements = {constant: terms.number(value) for constant, value in numbers.items()}
        weights = [terms.symbol("parameter", name) for name, own in self.parameters.items() if own.per_outcome]
        return self.substituted(replacements | {own: terms.multiply(replacements[SPAN], own) for own in weights})

    def pruned(self) -> Self:
        """A state that never changes is its first value, and one on which no choice depends is left out."""
        still = {own.now: own for own in self.states if own.next is own.now and own.next_elsewhere is own.elsewhere}
        model = self.substituted({now: own.start for now, own in still.items()})
        needed, found = set[str](), [choice.chance for choice in model.choices]
        while names := {s.name for own in found for s in own.sources if s.kind in ("state", "at key")} - needed:
            needed |= names
            found = [part for own in model.states if own.name in names for part in (own.next, own.next_elsewhere)]
        return replace(model, states=[own for own in model.states if own.name in needed])

    def to_text(self) -> str:
        """JSON, in which a term is its place in a list."""
        places = {own: place for place, own in enumerate(terms.in_order(self.roots))}
        content = {
            "terms": [[own.op, own.data, *(places[arg] for arg in own.args)] for own in places],
            "choices": [[*choice[:-1], places[choice.chance]] for choice in self.choices],
            "states": [[*own[:4], *(places[part] for part in own[4:])] for own in self.states],
        }
        return json.dumps(vars(self) | content, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> Self:
        content, made = json.loads(text), list[Term]()
        for op, data, *args in content["terms"]:
            own = Source(*data) if isinstance(data, list) else data
            made.append(terms.term(op, *(made[place] for place in args), data=own))
        return cls(
            [Choice(column, is_timed, made[place]) for column, is_timed, place in content["choices"]],
            [Memory._make([*own[:4], *(made[place] for place in own[4:])]) for own in content["states"]],
            {name: Range(*own) for name, own in content["parameters"].items()},
            content["learns_on_misses"],
            content["source"],
        )

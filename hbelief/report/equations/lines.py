"""A learner's equations, in the order in which they are printed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hbelief.report.equations.arranging import NEXT, Case, cases_of, with_names
from hbelief.report.equations.model import Choice, Memory, Model
from hbelief.report.equations.notation import ANY_KEY, FIRST_TRIAL, NEXT_TRIAL, OPTION, Meaning, Notation
from hbelief.report.equations.terms import Source, Term
from hbelief.report.equations.typesetting import Setter
from hbelief.report.names import Described
from hbelief.report.writing.mathematics import Equation, Math, applied, name, operator, row


class Equations(NamedTuple):
    choosing: Sequence[Equation]
    learning: Sequence[Equation]
    starting: Sequence[Equation]
    key: Sequence[Meaning]
    states: Sequence[tuple[Memory, Math]]
    """Those that matter, each with its symbol."""


type _Left = Callable[[Notation], Math]


class _Lines:
    """Each comes after those that define what it uses."""

    def __init__(self) -> None:
        self.defined: dict[Term, None] = {}

    def of(self, left: _Left, right: Term) -> list[tuple[_Left, list[Case]]]:
        cases = cases_of(right)
        return [*(line for case in cases for part in case[::-1] for line in self.defining(part)), (left, cases)]

    def defining(self, own: Term) -> list[tuple[_Left, list[Case]]]:
        if own.op != "named":
            return [line for arg in own.args for line in self.defining(arg)]
        if own in self.defined:
            return []
        lines = self.of(lambda notation: notation.named(own, OPTION), own.args[0])
        self.defined[own] = None
        return lines

    def updating(self, state: Memory) -> list[tuple[_Left, list[Case]]]:
        if state.next.op == "named" and state.next.data == NEXT + state.name:
            lines = self.defining(state.next)
        else:
            lines = self.of(lambda notation: notation.state(state.name, OPTION, NEXT_TRIAL), state.next)
        if state.next_elsewhere is not state.elsewhere:
            lines += self.of(lambda own: own.state(state.name, OPTION, NEXT_TRIAL, [ANY_KEY]), state.next_elsewhere)
        return lines

    def starting(self, state: Memory) -> list[tuple[_Left, list[Case]]]:
        keys = [ANY_KEY] * bool(state.keys)
        return self.of(lambda notation: notation.state(state.name, OPTION, FIRST_TRIAL, keys), state.start)

    def choosing(self, choice: Choice) -> list[tuple[_Left, list[Case]]]:
        def left(notation: Notation) -> Math:
            made = row(notation.choice(choice.column), operator("="), OPTION)
            if choice.is_timed:
                return applied(name("p"), made, notation.symbol(Source("time", choice.column), OPTION))
            return applied(name("P"), made)

        return self.of(left, choice.chance)


def equations_of(model: Model, learner: Described) -> Equations:
    model, lines = with_names(model.pruned()), _Lines()
    parts = [
        [line for choice in model.choices for line in lines.choosing(choice)],
        [line for state in model.states for line in lines.updating(state)],
        [line for state in model.states for line in lines.starting(state)],
    ]
    notation = Notation(model, learner, lines.defined)
    setter = Setter(notation)
    choosing, learning, starting = (
        [Equation(left(notation), setter.right_side(cases)) for left, cases in part] for part in parts
    )
    states = [(state, notation.states[state.name].at(None)) for state in model.states]
    return Equations(choosing, learning, starting, list(notation.key.values()), states)

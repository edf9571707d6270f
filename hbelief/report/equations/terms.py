"""Expressions as plain values, which can be saved. Equal ones are one object, and each is simplified as it is made.

The rules only drop what a paper would not print. They keep the order in which the learner's author wrote things.
"""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

COMPARISONS = {
    "<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge, "=": operator.eq, "≠": operator.ne
}  # fmt: skip
_CONDITIONS = ("truth", "flag", "compare", "and", "or", "not", "any")
_OPPOSITES = {"<": "≥", "≥": "<", ">": "≤", "≤": ">", "=": "≠", "≠": "="}
_FOLDED: dict[str, Callable[..., float]] = {
    "abs": abs,
    "max": max,
    "min": min,
    "sgn": lambda value: (value > 0) - (value < 0),
}


class Source(NamedTuple):
    """What a symbol or a flag stands for: a parameter, a state, or one of the kinds of `logs.inputs.Input`."""

    kind: str
    name: str = ""
    label: str = ""
    per_option: bool = False


@dataclass(frozen=True, eq=False)
class Term:
    op: str
    args: tuple["Term", ...]
    data: Any
    """A number's value, the `Source` of a symbol or flag, or the name of a function, a relation or a named term."""
    sources: frozenset[Source]
    per_option: bool
    depth: int

    @property
    def is_condition(self) -> bool:
        return self.args[0].is_condition if self.op == "at" else self.op in _CONDITIONS


_KNOWN: WeakValueDictionary[object, Term] = WeakValueDictionary()


def term(op: str, *args: Term, data: Any = None) -> Term:
    """As it is, with no simplifying."""
    own = [data] if isinstance(data, Source) else []
    per_option = op not in ("across", "any", "at", "count") and (
        any(arg.per_option for arg in args) or any(source.per_option for source in own)
    )
    sources, depth = frozenset(own).union(*(arg.sources for arg in args)), max((arg.depth for arg in args), default=0)
    return _KNOWN.setdefault((op, args, data), Term(op, args, data, sources, per_option or op == "others", depth + 1))


def number(value: float) -> Term:
    return term("number", data=float(value) + 0.0)


def symbol(kind: str, name: str = "", label: str = "", per_option: bool = False) -> Term:
    return term("symbol", data=Source(kind, name, label, per_option))


def flag(kind: str, name: str = "", label: str = "", per_option: bool = True) -> Term:
    return term("flag", data=Source(kind, name, label, per_option))


ZERO, ONE, MINUS_ONE = map(number, (0, 1, -1))
TRUE, FALSE = (term("truth", data=value) for value in (True, False))
CHOSEN, OFFERED, SHOWN = (flag("field", name) for name in ("chosen", "offered", "shown"))
N_OFFERED = term("count", OFFERED)


def as_number(given: Term) -> Term:
    if given.op == "truth":
        return number(given.data)
    return term("indicator", given) if given.is_condition else given


def as_condition(given: Term) -> Term:
    return given if given.is_condition else compare("≠", given, ZERO)


def _is_negative(given: Term) -> bool:
    first = given.args[0] if given.op == "multiply" else given
    return first.op == "number" and first.data < 0


def negative(given: Term) -> Term:
    return multiply(MINUS_ONE, given)


def add(first: Term, second: Term) -> Term:
    if first.op == second.op == "number":
        return number(first.data + second.data)
    if ZERO in (first, second):
        return second if first is ZERO else first
    if second.op == "subtract" and second.args[1] is first:
        return second.args[0]
    return subtract(first, negative(second)) if _is_negative(second) else term("add", first, second)


def subtract(first: Term, second: Term) -> Term:
    if first is second:
        return ZERO
    if first is ZERO or second is ZERO or first.op == second.op == "number" or _is_negative(second):
        return add(first, negative(second))
    if first.op == "add" and second in first.args:
        return first.args[first.args[0] is second]
    if first.op == "subtract" and first.args[0] is second:
        return negative(first.args[1])
    if second.op in ("add", "subtract") and second.args[0] is first:
        return negative(second.args[1]) if second.op == "add" else second.args[1]
    return term("subtract", first, second)


def multiply(*given: Term) -> Term:
    factors = [factor for own in given for factor in (own.args if own.op == "multiply" else [own])]
    coefficient = math.prod(factor.data for factor in factors if factor.op == "number")
    rest = [factor for factor in factors if factor.op != "number"]
    if not coefficient or not rest:
        return number(coefficient)
    if undone := next((own for own in rest if own.op == "divide" and own.args[1] is number(coefficient)), None):
        rest.remove(undone)
        return multiply(undone.args[0], *rest)
    inverse = next((own for own in rest if own.op == "divide" and own.args[0] is ONE), None)
    if inverse and (len(rest) > 1 or abs(coefficient) != 1):
        rest.remove(inverse)
        return divide(multiply(number(coefficient), *rest), inverse.args[1])
    rest.sort(key=lambda factor: not (factor.op == "symbol" and factor.data.kind == "parameter"))
    whole = rest if coefficient == 1 else [number(coefficient), *rest]
    return whole[0] if len(whole) == 1 else term("multiply", *whole)


def divide(above: Term, below: Term) -> Term:
    if below is ONE or above is ZERO:
        return above
    if above.op == below.op == "number" and below.data:
        return number(above.data / below.data)
    return negative(divide(negative(above), below)) if _is_negative(above) else term("divide", above, below)


def power(base: Term, exponent: Term) -> Term:
    if exponent in (ZERO, ONE) or base is ONE:
        return base if exponent is ONE else ONE
    return term("power", base, exponent)


def call(name: str, *args: Term) -> Term:
    if name in _FOLDED and all(arg.op == "number" for arg in args):
        return number(_FOLDED[name](*(arg.data for arg in args)))
    if name == "exp" and args[0] is ZERO:
        return ONE
    if name == "max" and args == (N_OFFERED, ONE):
        return N_OFFERED
    # Learners write a power so, to keep its gradient finite.
    factors = args[0].args if name == "exp" and args[0].op == "multiply" else ()
    if logarithm := next((own for own in factors if own.op == "call" and own.data == "ln"), None):
        place = factors.index(logarithm)
        return power(logarithm.args[0], multiply(*factors[:place], *factors[place + 1 :]))
    return term("call", *args, data=name)


def compare(relation: str, left: Term, right: Term) -> Term:
    if left.op == right.op == "number":
        return TRUE if COMPARISONS[relation](left.data, right.data) else FALSE
    if right is ZERO and relation in (">", "≠") and left.op in ("indicator", "count"):
        return left.args[0] if left.op == "indicator" else term("any", left.args[0])
    if left.op == right.op == "indicator" and relation in ("=", "≠"):
        first, second = left.args[0], right.args[0] if relation == "=" else negated(right.args[0])
        return either(both(first, second), both(negated(first), negated(second)))
    if right is ZERO and left.op == "divide" and left.args[1].op == "number" and left.args[1].data > 0:
        return compare(relation, left.args[0], ZERO)
    if right is ZERO and left.op == "multiply" and left.args[0] is MINUS_ONE:
        return compare(relation.translate(str.maketrans("<>≤≥", "><≥≤")), negative(left), ZERO)
    return term("compare", left, right, data=relation)


def negated(condition: Term) -> Term:
    match condition.op:
        case "truth":
            return FALSE if condition is TRUE else TRUE
        case "not":
            return condition.args[0]
        case "compare":
            return term("compare", *condition.args, data=_OPPOSITES[condition.data])
        case "and" | "or":
            return (either if condition.op == "and" else both)(*map(negated, condition.args))
        case "at":
            return at(negated(condition.args[0]), condition.args[1]) if condition.data else term("not", condition)
    return term("not", condition)


def _joined(op: str, conditions: Iterable[Term], decisive: Term) -> Term:
    parts = dict.fromkeys(part for own in conditions for part in (own.args if own.op == op else [own]))
    parts.pop(negated(decisive), None)
    if decisive in parts or any(negated(part) in parts for part in parts if part.op not in ("and", "or")):
        return decisive
    return term(op, *parts) if len(parts) > 1 else next(iter(parts), negated(decisive))


def both(*conditions: Term) -> Term:
    whole = _joined("and", conditions, FALSE)
    implied = {term("any", part.args[0]) for part in whole.args if part.op == "at"} if whole.op == "and" else set()
    return _joined("and", (part for part in whole.args if part not in implied), FALSE) if implied else whole


def either(*conditions: Term) -> Term:
    return _joined("or", conditions, TRUE)


def choose(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.op == "truth" or then is otherwise:
        return otherwise if condition is FALSE else then
    if then.is_condition:
        return either(both(condition, then), both(negated(condition), otherwise))
    return as_number(condition) if (then, otherwise) == (ONE, ZERO) else term("if", condition, then, otherwise)


def at(value: Term, which: Term, is_sure: bool = True) -> Term:
    """Of the one option that a flag names. Unless it is sure to name one, that is 0 or false where it does not."""
    if is_sure and (not value.per_option or value is which):
        return TRUE if value is which else value
    if value.op == "indicator":
        return as_number(at(value.args[0], which, is_sure))
    return term("at", value, which, data=is_sure)


def across(kind: str, value: Term, among: Term) -> Term:
    """A sum, product, maximum or minimum over the options for which a condition holds."""
    if kind == "sum" and value.op == "indicator":
        value, among = ONE, both(among, value.args[0])
    if kind == "sum" and (among is FALSE or not value.per_option):
        return ZERO if among is FALSE else multiply(value, term("count", among))
    if kind == "max" and value.op == "multiply" and value.args[0] is MINUS_ONE:
        return negative(across("min", negative(value), among))
    return term("across", value, among, data=kind)


def named(name: str, value: Term) -> Term:
    """It gets a line of its own, unless it is no longer than its name."""
    is_short = value.op in ("number", "symbol") or value.is_condition
    return value if is_short else term("named", value.args[0] if value.op == "named" else value, data=name)


def remade(old: Term, args: Iterable[Term]) -> Term:
    """With other arguments, and simplified again."""
    new = tuple(args)
    if new == old.args:
        return old
    plain: dict[str, Callable[..., Term]] = {
        "add": add, "subtract": subtract, "multiply": multiply, "divide": divide, "power": power, "not": negated,
        "and": both, "or": either, "if": choose, "indicator": as_number,
    }  # fmt: skip
    with_data: dict[str, Callable[..., Term]] = {"call": call, "compare": compare, "across": across, "named": named}
    if old.op in plain or old.op in with_data:
        return plain[old.op](*new) if old.op in plain else with_data[old.op](old.data, *new)
    return at(new[0], new[1], old.data) if old.op == "at" else term(old.op, *new, data=old.data)


def in_order(roots: Iterable[Term]) -> list[Term]:
    """All that these are made of, each after its arguments."""
    found: dict[Term, None] = {}
    waiting = [(root, False) for root in reversed(list(roots))]
    while waiting:
        own, is_ready = waiting.pop()
        if is_ready:
            found.setdefault(own)
        elif own not in found:
            waiting += [(own, True), *((arg, False) for arg in reversed(own.args))]
    return list(found)


def substituted(roots: Iterable[Term], replacements: Mapping[Term, Term]) -> dict[Term, Term]:
    """What each of their terms becomes."""
    new: dict[Term, Term] = {}
    for own in in_order(roots):
        new[own] = replacements.get(own) or remade(own, (new[arg] for arg in own.args))
    return new

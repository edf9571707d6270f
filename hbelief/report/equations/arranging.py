"""From a model to the lines that a paper would print: what gets a name, and what is split into cases."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from hbelief.report.equations import terms
from hbelief.report.equations.model import Model
from hbelief.report.equations.terms import FALSE, TRUE, Term

ROOM = 72
"""For the right of an equation, in the widths of digits."""
_WORTH_A_NAME, _WORTH_REPEATING, _MOST_SPLITS = 13, 34, 3
_BINDERS = ("across", "any", "at", "count", "other", "others")
# No learner can give a term a name with a colon in it by chance.
NEXT, STEP, RATE, OTHER = "next:", "step:", "parameter:", "other:"


class Case(NamedTuple):
    value: Term
    condition: Term
    """TRUE in the last, which is read as "otherwise". The others exclude each other."""


@lru_cache(maxsize=4096)
def width(own: Term) -> float:
    """About how wide it prints."""
    if own.op == "number":
        return len(f"{own.data:.6g}")
    if own.op == "flag":
        return 6 if own.data.kind == "field" and own.per_option else 10 + len(own.data.name)
    if own.op == "symbol" and own.data.kind == "parameter":
        return 2 if own.data.name in ("alpha", "beta") else 1 + len(own.data.name) / 2
    if own.op in ("symbol", "named"):
        is_column = own.op == "symbol" and own.data.kind in ("number", "of_option")
        return 3 + 3 * own.per_option + (len(own.data.name) if is_column else 0)
    parts = list(map(width, own.args))
    if own.op in ("divide", "if"):
        return max(parts) + 1
    if own.op == "multiply":
        return sum(parts) + sum(2 if arg.op in ("add", "subtract") else 0.5 for arg in own.args)
    extra = {
        "and": 4 * len(parts) - 4,
        "or": 5 * len(parts) - 4,
        "call": 5,
        "at": -5,
        "count": -3,
        "across": 0,
        "others": 8,
        "indicator": 3,
    }
    return sum(parts) + extra.get(own.op, 2.5 * (len(parts) - 1))


def _steps_of(now: Term, after: Term) -> set[Term]:
    """The values that a state takes on its way through a trial. Each is the last one, kept, added to or scaled."""

    def earlier(own: Term) -> tuple[Term, ...]:
        return {"if": own.args[1:], "add": own.args[:1], "subtract": own.args[:1], "multiply": own.args}.get(own.op, ())

    ordered, descended, steps = terms.in_order([after]), {now}, {after}
    for own in ordered:
        descended |= {own} if descended.intersection(earlier(own)) else set()
    for own in reversed(ordered):
        steps |= descended.intersection(earlier(own)) if own in steps else set()
    return steps


def _family(own: Term) -> str:
    """What the parameters between which a term picks have in common, such as `alpha`."""
    picked, waiting = list[list[str]](), [own]
    while waiting:
        found = waiting.pop()
        waiting += found.args[1:] if found.op == "if" else []
        if found.op != "if" and any(source.kind != "parameter" for source in found.sources):
            return ""
        picked += [source.name.split("_") for source in found.sources if found.op != "if"]
    shared = takewhile(lambda words: len(set(words)) == 1, zip(*picked, strict=False))
    return "_".join(words[0] for words in shared) if own.op == "if" and len(set(map(tuple, picked))) > 1 else ""


def _unnamed(own: Term) -> Term:
    family = _family(own)
    return terms.named(RATE + family if family else OTHER, own)


def with_names(model: Model) -> Model:
    """Each state's next value is named for it, and so is whatever would otherwise be printed twice."""
    names: dict[Term, str] = {}
    for state in model.states:
        steps = _steps_of(state.now, state.next) | _steps_of(state.elsewhere, state.next_elsewhere)
        names = dict.fromkeys(steps, STEP + state.name) | names
    held = {state.now for state in model.states} | names.keys()
    final = {state.next: NEXT + state.name for state in model.states if state.next.args}
    uses, chosen = Counter(model.roots), dict[Term, str]()
    ordered = terms.in_order(model.roots)
    computed_with = {arg for own in ordered if own.op != "if" for arg in own.args}
    for own in reversed(ordered):
        if own.op == "if" and own in names and own in computed_with:
            chosen[own] = final.get(own) or names[own]
        elif own.args and own.op not in ("named", "indicator") and not own.is_condition and uses[own] > 1:
            last = own.args[-1].args[0] if own.args[-1].op == "at" else own.args[-1]
            if own in final or (own in names and (own.op == "if" or width(own) > _WORTH_A_NAME)):
                chosen[own] = final.get(own) or names[own]
            elif own.op == "subtract" and last in held and own.args[0].op != "number":
                chosen[own] = "error"
            elif own.op == "if" or (width(own) > _WORTH_A_NAME and not _is_a_weight(own)):
                chosen[own] = _unnamed(own).data
        for arg in own.args:
            uses[arg] += 1 if own in chosen or own.op == "named" else uses[own]
    new: dict[Term, Term] = {}
    for own in ordered:
        made = terms.remade(own, (new[arg] for arg in own.args))
        new[own] = terms.named(chosen[own], made) if own in chosen else made
    return model.mapped(new.__getitem__)


def _is_a_weight(own: Term) -> bool:
    """A softmax has its exponential above and below the line."""
    return own.op == "call" and own.data == "exp" and own.per_option and width(own) < 2 * _WORTH_A_NAME


def _branchings(own: Term) -> Iterator[Term]:
    """Those on its own line, that concern the same option as the whole does."""
    if own.op in ("if", "indicator"):
        yield own
    if own.op not in ("named", "indicator", *_BINDERS) and not own.is_condition:
        for arg in own.args:
            yield from _branchings(arg)


def _given(own: Term, facts: Mapping[Term, Term]) -> Term:
    if own in facts or own.op in ("named", *_BINDERS):
        return facts.get(own, own)
    return terms.remade(own, (_given(arg, facts) for arg in own.args))


def _facts(condition: Term) -> dict[Term, Term]:
    parts = [condition, *(condition.args if condition.op == "and" else ())]
    return dict.fromkeys(parts, TRUE) | dict.fromkeys(map(terms.negated, parts), FALSE)


def _worth_splitting(own: Term) -> Term | None:
    """A condition under which it is short, or its only one."""
    found = list(_branchings(own))
    for branching in found:
        for side in (branching.args[0], terms.negated(branching.args[0])):
            if _given(own, _facts(side)).op in ("symbol", "named", "number"):
                return branching.args[0]
    conditions = {branching.args[0] for branching in found if branching.op == "if"}
    return conditions.pop() if len(conditions) == 1 and width(own) <= _WORTH_REPEATING else None


def _split(own: Term, known: Term, splits: int) -> Iterator[Case]:
    own = _given(own, _facts(known))
    condition = own.args[0] if own.op == "if" else _worth_splitting(own) if splits < _MOST_SPLITS else None
    if condition is None:
        yield Case(own, known)
        return
    for place, side in enumerate((condition, terms.negated(condition)), start=1):
        yield from _split(own.args[place] if own.op == "if" else own, terms.both(known, side), splits + 1)


def _without_branchings(own: Term) -> Term:
    if own.op in ("named", "if"):
        return own if own.op == "named" else _unnamed(own)
    return terms.remade(own, map(_without_branchings, own.args))


def addends(own: Term) -> list[Term]:
    """Between which a long line may break."""
    return [*addends(own.args[0]), own.args[1]] if own.op in ("add", "subtract") else [own]


def _narrowed(own: Term, room: float) -> Term:
    """With its widest parts named, until it fits."""
    while width(own) > room:
        parts = [part for part in _inline(own) if not part.is_condition and width(part) > _WORTH_A_NAME]
        wide = [part for part in parts if width(part) <= ROOM] or parts
        if not wide:
            break
        part = max(wide, key=lambda found: (found.op != "multiply", width(found)))
        own = _given_anywhere(own, part, _unnamed(part))
    return own


def _inline(own: Term) -> Iterator[Term]:
    for arg in own.args if own.op != "named" else ():
        yield arg
        yield from _inline(arg)


def _given_anywhere(own: Term, old: Term, new: Term) -> Term:
    if own is old or own.op == "named":
        return new if own is old else own
    return terms.remade(own, (_given_anywhere(arg, old, new) for arg in own.args))


def cases_of(own: Term) -> list[Case]:
    """Of what stands on the right of an equation. They may name more of its parts."""
    by_value: dict[Term, list[Term]] = {}
    for value, condition in _split(own, TRUE, 0):
        if condition is not FALSE:
            by_value.setdefault(value, []).append(condition)
    # What leaves a state as it is comes last.
    ordered = sorted(by_value, key=lambda value: _is_unchanged(value) and len(by_value) > 1)
    rows = [(value, condition) for value in ordered[:-1] for condition in _merged(by_value[value])]
    values = [_without_branchings(value) for value, _ in (*rows, (ordered[-1], TRUE))]
    conditions = [*(_without_branchings(condition) for _, condition in rows), TRUE]
    if len(values) == 1:
        for part in addends(values[0]):
            values[0] = _given_anywhere(values[0], part, _narrowed(part, ROOM - 3))
        return [Case(values[0], TRUE)]
    conditions = [_narrowed(condition, ROOM - 10) for condition in conditions]
    room = max(ROOM - 6 - max(9, *map(width, conditions)), 6)
    values = [_narrowed(value, room) for value in values]
    values = [_unnamed(value) if width(value) > max(room, _WORTH_A_NAME) else value for value in values]
    return list(map(Case, values, conditions))


def _merged(conditions: list[Term]) -> list[Term]:
    """Into one, if there is room for it."""
    return [whole] if width(whole := terms.either(*conditions)) < ROOM - 12 else conditions


def _is_unchanged(value: Term) -> bool:
    if value.op == "named":
        return bool(value.data.startswith(STEP))
    return value.op == "symbol" and value.data.kind in ("state", "elsewhere")

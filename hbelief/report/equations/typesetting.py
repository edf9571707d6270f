"""From a term to its layout, with the brackets that it needs and no others."""

from dataclasses import dataclass, replace

from hbelief.report.equations import terms, vocabulary
from hbelief.report.equations.arranging import ROOM, Case, addends, width
from hbelief.report.equations.notation import BOUND, OPTION, Notation, label
from hbelief.report.equations.terms import MINUS_ONE, Source, Term
from hbelief.report.writing.mathematics import (
    COMMA,
    TIMES,
    Cases,
    Fenced,
    Fraction,
    Math,
    Root,
    Scripts,
    Token,
    Under,
    applied,
    joined,
    name,
    operator,
    row,
)

_MINUS, _DOT = operator("−"), operator("⋅")
_SIGNS = {"add": operator("+"), "subtract": _MINUS}
_OVER_OPTIONS = {"sum": "∑", "product": "∏"}
_OF_TRIALS = {"forced": ("forced", "free"), "missed": ("missed", "not missed")}


def _text(words: str) -> Math:
    return Token("text", words)


def _number(value: float) -> Math:
    digits, _, exponent = f"{abs(value):.6g}".partition("e")
    size = Token("number", digits.replace("inf", "∞"))
    tens = Scripts(name("10"), above=_number(float(exponent))) if exponent else None
    return row(_MINUS if value < 0 else None, size if not tens else tens if digits == "1" else row(size, _DOT, tens))


def _seen_through(own: Term) -> Term:
    """That it is about the chosen option shows only in its indices."""
    return _seen_through(own.args[0]) if own.op in ("at", "other") else own


def _is_signed(own: Term) -> bool:
    own = _seen_through(own)
    if own.op in ("add", "subtract", "multiply"):
        return _is_signed(own.args[0])
    return own.op == "number" and own.data < 0


def _is_sum(own: Term) -> bool:
    return _seen_through(own).op in _SIGNS or _is_signed(own)


def _reaches_on(own: Term) -> bool:
    """A sum over options would take in whatever factor came next."""
    own = _seen_through(own)
    return own.op in ("across", "others") or (own.op == "multiply" and _reaches_on(own.args[-1]))


@dataclass(frozen=True)
class Setter:
    notation: Notation
    option: Math = OPTION
    depth: int = 0

    def right_side(self, cases: list[Case]) -> list[Math]:
        """Its lines."""
        if len(cases) > 1:
            conditions = [*(row(_text("if "), self.condition(own.condition)) for own in cases[:-1]), _text("otherwise")]
            return [Cases(tuple(zip((self.value(own.value) for own in cases), conditions, strict=True)))]
        whole = cases[0].value
        if width(whole) <= ROOM or whole.op not in _SIGNS:
            return [self.value(whole)]
        *lines, last = self.right_side([Case(whole.args[0], terms.TRUE)])
        added = self._addend(whole)
        if width(addends(whole)[-2]) + width(whole.args[1]) < ROOM / 2:
            return [*lines, row(last, added)]
        return [*lines, last, added]

    def _addend(self, own: Term) -> Math:
        second = own.args[1]
        needs_brackets = _is_signed(second) or (own.op == "subtract" and _is_sum(second))
        return row(_SIGNS[own.op], self._fenced(second, needs_brackets))

    def _fenced(self, own: Term, is_needed: bool) -> Math:
        return Fenced(self.value(own)) if is_needed else self.value(own)

    def _bound(self) -> "Setter":
        index = name(BOUND[self.depth]) if self.depth < len(BOUND) else Scripts(name("j"), name(str(self.depth)))
        return replace(self, option=index, depth=self.depth + 1)

    def _about(self, own: Term) -> "Setter":
        """For a term that is about the chosen option, or the other one."""
        if own.op == "other":
            other = Scripts(OPTION, above=operator("\N{PRIME}"))
            return replace(self, option=self.notation.explained(other, "the other option on offer"))
        return replace(self, option=self._which(own.args[1].data))

    def value(self, own: Term) -> Math:
        args = own.args
        match own.op:
            case "number":
                return _number(own.data)
            case "symbol":
                return self.notation.symbol(own.data, self.option)
            case "named":
                return self.notation.named(own, self.option)
            case "add" | "subtract":
                return row(self.value(args[0]), self._addend(own))
            case "multiply":
                return self._product(args)
            case "divide":
                return Fraction(*map(self.value, args))
            case "power":
                return self._power(*args)
            case "call":
                return self._call(own.data, [self.value(arg) for arg in args])
            case "indicator":
                self.notation.explained(Fenced(_DOT, "[]"), "1 if the condition within holds, and 0 if not")
                return Fenced(self.condition(args[0]), "[]")
            case "at" | "other":
                return self._about(own).value(args[0])
            case "count":
                return Fenced(self._options(args[0]), "||")
        inner = self._bound()
        if own.op == "others":
            kind, among = (
                "product",
                row(inner.condition(terms.OFFERED), COMMA, inner.option, operator("≠"), self.option),
            )
        else:
            kind, among = own.data, inner.option if args[1] is terms.TRUE else inner._range(args[1])
        return Under(_OVER_OPTIONS.get(kind, kind), among, inner._fenced(args[0], _is_sum(args[0])))

    def _product(self, factors: tuple[Term, ...]) -> Math:
        if factors[0] is MINUS_ONE:
            return row(_MINUS, self._product(factors[1:]))
        parts: list[Math] = []
        for place, factor in enumerate(factors, start=1):
            is_open = _is_sum(factor) and factor.op != "number"
            # A number beside a fraction would read as a mixed number.
            between = _DOT if place == 2 and factors[0].op == "number" and _starts_with_digits(factor) else TIMES
            parts += [between, self._fenced(factor, is_open or (place < len(factors) and _reaches_on(factor)))]
        return row(*parts[1:])

    def _power(self, base: Term, exponent: Term) -> Math:
        plain = _seen_through(base)
        is_whole = plain.op in ("count", "indicator") or (plain.op == "call" and plain.data == "abs")
        is_whole |= plain.op == "number" and isinstance(_number(plain.data), Token)
        set_base = self.value(base)
        is_whole |= isinstance(set_base, Token) or (plain.op in ("symbol", "named") and plain.per_option)
        return Scripts(set_base if is_whole else Fenced(set_base), above=self.value(exponent))

    def _call(self, function: str, arguments: list[Math]) -> Math:
        if function in ("sqrt", "abs"):
            return Root(arguments[0]) if function == "sqrt" else Fenced(arguments[0], "||")
        symbol = Token("word", function) if function == "Φ" else name(function)
        if function in vocabulary.FUNCTIONS:
            self.notation.explained(symbol, vocabulary.FUNCTIONS[function])
        return applied(symbol, *arguments)

    def _set(self, own: Term) -> Math | None:
        if own.op == "flag" and own.data.kind == "field" and own.data.name in vocabulary.SETS:
            return self.notation.of_trial(*vocabulary.SETS[own.data.name])
        return None

    def _range(self, among: Term) -> Math:
        return self.condition(among) if self._set(among) else row(self.option, operator(":"), self.condition(among))

    def _options(self, among: Term) -> Math:
        inner = self._bound()
        return self._set(among) or Fenced(inner.option if among is terms.TRUE else inner._range(among), "{}")

    def condition(self, own: Term, holds: bool = True) -> Math:
        match own.op:
            case "not":
                return self.condition(own.args[0], not holds)
            case "flag":
                return self._flag(own, holds)
            case "any":
                empty = self.notation.explained(Token("word", "∅"), "the empty set")
                return row(self._options(own.args[0]), operator("≠" if holds else "="), empty)
            case "at" if holds:
                return self._about(own).condition(own.args[0])
            case "compare":
                return row(self.value(own.args[0]), operator(own.data), self.value(own.args[1]))
            case "and" | "or":
                parts = [
                    Fenced(self.condition(arg)) if _seen_through(arg).op in ("and", "or") else self.condition(arg)
                    for arg in own.args
                ]
                return joined(parts, _text(f" {own.op} "))
        return row(_text("not "), Fenced(self.condition(own))) if not holds else _text("true" if own.data else "false")

    def _flag(self, own: Term, holds: bool) -> Math:
        notation, equals = self.notation, operator("=" if holds else "≠")
        source: Source = own.data
        if among := self._set(own):
            return row(self.option, operator("∈" if holds else "∉"), among)
        if source.kind == "field" and source.name in _OF_TRIALS:
            return _text(f"the trial is {_OF_TRIALS[source.name][not holds]}")
        if source.kind == "equals":
            return row(notation.column(source.name, f"the trial’s {source.name}"), equals, label(source.label))
        return row(self.option, equals, self._which(source))

    def _which(self, source: Source) -> Math:
        """The one option that a flag holds of."""
        match source.kind:
            case "first":
                return self.notation.of_trial("left", "the option on the left, or listed first")
            case "sorts_first":
                return self.notation.of_trial("first", "the option on offer whose label sorts first")
            case "is_option":
                return label(source.label)
        return self.notation.choice(source.name if source.kind == "named_in" else "choice")


def _starts_with_digits(own: Term) -> bool:
    own = _seen_through(own)
    own = own.args[0] if own.op == "multiply" else own
    return own.op in ("divide", "number") or (own.op == "power" and own.args[0].op == "number")

"""How a formula is laid out, whatever sets it."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

type Math = Token | Row | Scripts | Fraction | Root | Fenced | Under | Cases


@dataclass(frozen=True)
class Token:
    kind: Literal["letter", "word", "number", "operator", "text"]
    """A letter is italic. A word is an upright name, and text is part of a sentence."""
    text: str


@dataclass(frozen=True)
class Row:
    items: tuple[Math, ...]


@dataclass(frozen=True)
class Scripts:
    base: Math
    below: Math | None = None
    above: Math | None = None


@dataclass(frozen=True)
class Fraction:
    above: Math
    below: Math


@dataclass(frozen=True)
class Root:
    inside: Math


@dataclass(frozen=True)
class Fenced:
    inside: Math
    ends: str = "()"


@dataclass(frozen=True)
class Under:
    """A sum, product, maximum or minimum, with its range beneath it."""

    operator: str
    below: Math
    operand: Math


@dataclass(frozen=True)
class Cases:
    rows: tuple[tuple[Math, Math], ...]
    """Each value, and when it holds."""


@dataclass(frozen=True)
class Equation:
    left: Math
    lines: Sequence[Math]
    """Its right side, which may run over several."""


TIMES, OF = Token("operator", "\N{INVISIBLE TIMES}"), Token("operator", "\N{FUNCTION APPLICATION}")
COMMA = Token("operator", ",")
_SYMBOL = re.compile(r"(?:<i>(.*?)</i>|([^<]+))(?:<sup>(.*?)</sup>)?(?:<sub>(.*?)</sub>)?")


def name(text: str) -> Token:
    """A letter, a word, a number or a sign, as it looks."""
    if text.replace(".", "", 1).isdecimal() or not any(letter.isalnum() for letter in text):
        return Token("number" if text[:1].isdecimal() else "operator", text)
    return Token("letter" if len(text) == 1 else "word", text)


def operator(text: str) -> Token:
    return Token("operator", text)


def row(*items: Math | None) -> Math:
    flat = tuple(part for item in items if item for part in (item.items if isinstance(item, Row) else [item]))
    return flat[0] if len(flat) == 1 else Row(flat)


def joined(items: Iterable[Math], between: Math = COMMA) -> Math:
    return row(*[part for item in items for part in (between, item)][1:])


def applied(function: Math, *arguments: Math) -> Math:
    return row(function, OF, Fenced(joined(arguments))) if arguments else function


def symbol_in(markup: str) -> Math:
    """From the `html` of one of `names.py`'s quantities."""
    parts: list[Math] = []
    for found in _SYMBOL.finditer(markup):
        letter, word, above, below = (html.unescape(part or "") for part in found.groups())
        base = Token("letter", letter) if letter else Token("word", word)
        scripts = [Token("word", own) if own.isalpha() else name(own) if own else None for own in (below, above)]
        parts.append(Scripts(base, *scripts) if any(scripts) else base)
    return row(*parts)


def is_tall(formula: Math) -> bool:
    """Whether brackets round it must grow."""
    match formula:
        case Row(items):
            return any(map(is_tall, items))
        case Fenced(inside) | Root(inside) | Scripts(inside):
            return is_tall(inside)
    return not isinstance(formula, Token)

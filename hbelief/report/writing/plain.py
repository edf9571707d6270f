"""Plain text, for a terminal or a text file."""

import re
from collections.abc import Iterable
from textwrap import fill

from hbelief.report import references
from hbelief.report.writing.document import Block, Code, Display, Grid, Heading, Inline, Text, TheTable
from hbelief.report.writing.mathematics import (
    COMMA,
    OF,
    TIMES,
    Cases,
    Equation,
    Fenced,
    Fraction,
    Math,
    Root,
    Row,
    Scripts,
    Token,
    Under,
)

_LOW = dict(zip("0123456789+−t", "₀₁₂₃₄₅₆₇₈₉₊₋ₜ", strict=True))
_HIGH = dict(zip("0123456789+−()cd\N{PRIME}", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᶜᵈ\N{PRIME}", strict=True))
_SPACED = {TIMES: " ", OF: "", COMMA: ", ", Token("operator", ":"): ": "}
_UNBROKEN = "\N{NO-BREAK SPACE}"


def formula(own: Math) -> str:
    match own:
        case Token(_, text):
            return text
        case Row(items):
            return "".join(map(in_a_row, (None, *items), items, (*items[1:], None)))
        case Scripts(base, below, above):
            return formula(base) + _script(above, _HIGH, "^") + _script(below, _LOW, "_")
        case Fraction(above, below):
            return f"{_whole(above, is_above=True)} / {_whole(below)}"
        case Root(inside):
            return f"√({formula(inside)})"
        case Fenced(inside, ends):
            return ends[0] + formula(inside) + ends[1]
        case Under(operator, below, operand):
            return f"{operator}_{{{formula(below)}}} {formula(operand)}"
        case Cases(rows):
            return "{" + "; ".join(f"{formula(value)} {formula(when)}" for value, when in rows) + "}"


def is_operator(own: Math | None) -> bool:
    return isinstance(own, Token) and own.kind == "operator"


def in_a_row(before: Math | None, own: Math, after: Math | None) -> str:
    if own in _SPACED:
        return _SPACED[own]
    if is_operator(own):
        is_a_sign = not before or is_operator(before) or (isinstance(before, Token) and before.text.endswith(" "))
        return formula(own) if is_a_sign or not after else f" {formula(own)} "
    return f"({formula(own)})" if isinstance(own, Fraction) and after == TIMES else formula(own)


def _whole(own: Math, is_above: bool = False) -> str:
    """One side of a slash."""
    items = own.items if isinstance(own, Row) else [own]
    binds, loose = ({OF, TIMES}, (Fraction, Under)) if is_above else ({OF}, (Fraction,))
    is_open = any(isinstance(item, loose) or (is_operator(item) and item not in binds) for item in items)
    return f"({formula(own)})" if is_open else formula(own)


def _script(own: Math | None, letters: dict[str, str], sign: str) -> str:
    text = formula(own) if own else ""
    if all(letter in letters for letter in text.replace(" ", "")):
        return "".join(letters[letter] for letter in text.replace(" ", ""))
    return f"{sign}{{{text}}}"


def equation(own: Equation) -> list[str]:
    opening = f"{formula(own.left)} = "
    lines = [
        re.sub("^([+−])", r"\1 ", formula(line)) if place else formula(line) for place, line in enumerate(own.lines)
    ]
    if isinstance(cases := own.lines[0], Cases):
        values = [formula(value) for value, _ in cases.rows]
        longest = max(map(len, values))
        lines = [f"{value:{longest}}   {formula(when)}" for value, (_, when) in zip(values, cases.rows, strict=True)]
    return [(" " * len(opening) if place else opening) + line for place, line in enumerate(lines)]


def inline(part: Inline) -> str:
    if isinstance(part, TheTable):
        return "The table below"
    if isinstance(part, str):
        return references.spelled_out(part)
    return part.text if isinstance(part, Code) else formula(part)


def text(parts: Text) -> str:
    return "".join(map(inline, parts))


def _grid(grid: Grid) -> str:
    headings = [
        ": ".join(filter(None, [group, text(own)])) for group, own in zip(grid.groups, grid.headings, strict=True)
    ]
    rows = [headings, *([text(cell) for cell in row] for row in grid.rows)]
    widths = [max(map(len, column)) for column in zip(*(row for row in rows if len(row) > 1), strict=True)]
    lines = ["  ".join(cell.ljust(size) for cell, size in zip(row, widths, strict=False)).rstrip() for row in rows]
    return "\n".join([f"Table: {grid.title}.", *lines, *filter(None, [inline(grid.note)])])


def document(blocks: Iterable[Block], width: int | None = None) -> str:
    """Without a width, a paragraph is one line, which pastes well."""
    written = []
    for block in blocks:
        if isinstance(block, Heading):
            written.append(block.text + f"\n{'-' * len(block.text)}" * (block.level == 1))
        elif isinstance(block, Display):
            written.append("\n".join(f"    {line}" for own in block.equations for line in equation(own)))
        elif isinstance(block, Grid):
            written.append(_grid(block))
        elif width:
            kept = [inline(own) if isinstance(own, str) else inline(own).replace(" ", _UNBROKEN) for own in block.text]
            written.append(fill("".join(kept), width).replace(_UNBROKEN, " "))
        else:
            written.append(text(block.text))
    return "\n\n".join(written) + "\n"

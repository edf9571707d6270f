"""HTML, with MathML that a browser sets by itself."""

from collections.abc import Iterable, Sequence
from html import escape

from hbelief.report.references import Reference
from hbelief.report.writing import plain
from hbelief.report.writing.document import Block, Code, Display, Grid, Heading, Inline, Text, TheTable
from hbelief.report.writing.mathematics import (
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
    is_tall,
)

_TAGS = {"letter": "mi", "word": "mi", "number": "mn", "operator": "mo", "text": "mtext"}
_DISPLAYED = '<math display="block" style="width: max-content; margin: .6em 0 .6em 1.5em">'
# Chromium has no `columnalign`, and ignores the plain "left".
_CELL = '<mtd columnalign="left" style="text-align: left; text-align: -webkit-left">'


def formula(own: Math) -> str:
    """Always one element."""
    match own:
        case Token() if own == TIMES:
            return f'<mo rspace="0.17em">{own.text}</mo>'
        case Token(kind, text):
            upright = ' mathvariant="normal"' * (kind == "word" and len(text) == 1)
            return f"<{_TAGS[kind]}{upright}>{escape(text).replace(' ', '&#160;')}</{_TAGS[kind]}>"
        case Row(items):
            return f"<mrow>{''.join(map(formula, items))}</mrow>"
        case Scripts(base, below, above):
            tag = "m" + "sub" * bool(below) + "sup" * bool(above)
            return f"<{tag}>{''.join(formula(part) for part in (base, below, above) if part)}</{tag}>"
        case Fraction(above, below):
            return f"<mfrac>{formula(above)}{formula(below)}</mfrac>"
        case Root(inside):
            return f"<msqrt>{formula(inside)}</msqrt>"
        case Fenced(inside, ends):
            fence = "<mo>" if is_tall(inside) else '<mo stretchy="false">'
            return f"<mrow>{fence}{ends[0]}</mo>{formula(inside)}{fence}{ends[1]}</mo></mrow>"
        case Under(operator, below, operand):
            return f"<mrow><munder><mo>{operator}</mo>{formula(below)}</munder>{formula(operand)}</mrow>"
        case Cases(rows):
            return f"<mrow><mo>{{</mo>{_table(rows)}</mrow>"


def _table(rows: Iterable[Sequence[Math]]) -> str:
    cells = ("".join(f"{_CELL}{formula(cell)}</mtd>" for cell in row) for row in rows)
    return f'<mtable displaystyle="true">{"".join(f"<mtr>{row}</mtr>" for row in cells)}</mtable>'


def equation(own: Equation) -> str:
    right = formula(own.lines[0]) if len(own.lines) == 1 else _table([line] for line in own.lines)
    return f"{_DISPLAYED}<mrow>{formula(own.left)}<mo>=</mo>{right}</mrow></math>"


def inline(part: Inline) -> str:
    if isinstance(part, str | TheTable):
        return escape(plain.inline(part))
    return f"<code>{escape(part.text)}</code>" if isinstance(part, Code) else f"<math>{formula(part)}</math>"


def text(parts: Text) -> str:
    return "".join(map(inline, parts))


def _grid(grid: Grid) -> str:
    def cells(row: Sequence[Text], tag: str) -> str:
        return "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in row)

    spans = "".join(
        f'<th colspan="{size}">{escape(group)}</th>' if group else "<td></td>" * size for group, size in grid.spans
    )
    head = f"<tr>{spans}</tr>" * any(grid.groups) + f"<tr>{cells(grid.headings, 'th')}</tr>"
    body = "".join(
        f'<tr><th scope="row" colspan="{1 if rest else len(grid.headings)}">{text(first)}</th>{cells(rest, "td")}</tr>'
        for first, *rest in grid.rows
    )
    title, note = escape(grid.title), f'<p class="key">{inline(grid.note)}</p>' * bool(grid.note)
    return (
        f'<figure class="tabular" data-name="{escape(grid.id)}"><figcaption><b>{title}</b></figcaption>'
        f'<div class="scroll" tabindex="0" role="group" aria-label="{title}"><table><thead>{head}</thead>'
        f'<tbody>{body}</tbody></table></div><div class="tools"></div>{note}</figure>'
    )


def _reference(own: Reference) -> str:
    link = f' <a href="{escape(own.link)}">{escape(own.link)}</a>' * bool(own.link)
    return f"<li>{escape(own.opening)}<i>{escape(own.venue)}</i>{escape(own.ending)}{link}</li>"


def document(blocks: Iterable[Block], cited: Sequence[Reference] = ()) -> str:
    """Its headings lie below an <h2>."""
    written = []
    for block in blocks:
        if isinstance(block, Heading):
            written.append(f"<h{block.level + 2}>{escape(block.text)}</h{block.level + 2}>")
        elif isinstance(block, Display):
            written.append(f'<div class="equations" tabindex="0">{"".join(map(equation, block.equations))}</div>')
        else:
            written.append(_grid(block) if isinstance(block, Grid) else f"<p>{text(block.text)}</p>")
    if cited:
        written.append(f'<h3>References</h3><ul class="references">{"".join(map(_reference, cited))}</ul>')
    return "\n".join(written)

"""Word's format, with equations that its editor can change.

python-docx makes the package and its styles. The body is written as XML: adding thousands of cells one by one is slow.
"""

import io
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from docx import Document
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Pt, RGBColor

from hbelief.report.references import Reference
from hbelief.report.writing import plain
from hbelief.report.writing.document import Block, Code, Display, Grid, Heading, Inline, Text, TheTable
from hbelief.report.writing.mathematics import (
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
from hbelief.report.writing.sizes import widths_of

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_FONT, _TEXT_WIDTH, _DIGIT, _MARGINS = "Times New Roman", 9360, 90, 160
"""In twentieths of a point: of the page's text, and of a digit and a cell's margins in a table."""
_ITALIC, _BOLD, _SMALL = "<w:i/>", "<w:b/>", '<w:sz w:val="18"/>'
_RULE = '<w:{} w:val="single" w:sz="6" w:space="0" w:color="000000"/>'


def _escaped(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text))


def _run(text: str, look: str = "") -> str:
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{_escaped(text)}</w:t></w:r>'


def _element(tag: str, properties: str = "", **parts: Math | str) -> str:
    """A string among its parts is XML already."""
    inside = {f"{tag}Pr": properties} if properties else {}
    inside |= {name: part if isinstance(part, str) else _formula(part) for name, part in parts.items()}
    return f"<m:{tag}>{''.join(f'<m:{name}>{content}</m:{name}>' for name, content in inside.items())}</m:{tag}>"


def _as_script(own: Math) -> Math:
    """A sign with nothing to act on is text. LibreOffice would show an error for it."""
    items = own.items if isinstance(own, Row) else (own,)
    last = items[-1]
    return Row((*items[:-1], Token("text", last.text))) if isinstance(last, Token) and last.kind == "operator" else own


def _formula(own: Math) -> str:
    match own:
        case Token(kind, text):
            look = {"word": "<m:nor/>", "text": "<m:nor/>", "letter": ""}.get(kind, '<m:sty m:val="p"/>')
            shown = {TIMES: "\N{THIN SPACE}", OF: ""}.get(own, text)
            return f'<m:r><m:rPr>{look}</m:rPr><m:t xml:space="preserve">{_escaped(shown)}</m:t></m:r>' * bool(shown)
        case Row(items):
            return "".join(map(_formula, items))
        case Scripts(base, below, above):
            scripts = {name: _as_script(part) for name, part in (("sub", below), ("sup", above)) if part}
            return _element("s" + "".join(map(str.title, scripts)), "", e=base, **scripts)
        case Fraction(above, below):
            return _element("f", num=above, den=below)
        case Root(inside):
            return _element("rad", '<m:degHide m:val="1"/>', deg="", e=inside)
        case Fenced(inside, ends):
            return _element("d", f'<m:begChr m:val="{ends[0]}"/><m:endChr m:val="{ends[1]}"/>', e=inside)
        case Under(operator, below, operand) if operator.isalpha():
            return _element("func", fName=_element("limLow", e=Token("word", operator), lim=below), e=operand)
        case Under(operator, below, operand):
            look = f'<m:chr m:val="{operator}"/><m:limLoc m:val="undOvr"/><m:supHide m:val="1"/>'
            return _element("nary", look, sub=below, sup="", e=operand)
        case Cases(rows):
            left = '<m:mcs><m:mc><m:mcPr><m:count m:val="2"/><m:mcJc m:val="left"/></m:mcPr></m:mc></m:mcs>'
            lines = "".join(f"<m:mr>{''.join(f'<m:e>{_formula(part)}</m:e>' for part in row)}</m:mr>" for row in rows)
            return _element(
                "d", '<m:begChr m:val="{"/><m:endChr m:val=""/>', e=f"<m:m><m:mPr>{left}</m:mPr>{lines}</m:m>"
            )


def _equation(own: Equation) -> str:
    """Word breaks a long line by itself."""
    whole = Row((own.left, Token("operator", "="), *own.lines))
    return _paragraph(f"<m:oMathPara><m:oMath>{_formula(whole)}</m:oMath></m:oMathPara>")


def _symbols(own: Math, look: str, shift: str = "") -> str:
    """Within a line, as ordinary text with italics and scripts."""
    match own:
        case Token(kind, text):
            return _run(text, _ITALIC * (kind == "letter" and _ITALIC not in look) + look + shift)
        case Row(items):
            return "".join(
                _run(plain.in_a_row(before, item, after), look)
                if plain.is_operator(item) and not shift
                else _symbols(item, look, shift)
                for before, item, after in zip((None, *items), items, (*items[1:], None), strict=False)
            )
        case Scripts(base, below, above) if not shift:
            scripts = ((above, "superscript"), (below, "subscript"))
            return _symbols(base, look) + "".join(
                _symbols(part, look, f'<w:vertAlign w:val="{place}"/>') for part, place in scripts if part
            )
        case Fenced(inside, ends):
            return _run(ends[0], look + shift) + _symbols(inside, look, shift) + _run(ends[1], look + shift)
    return _run(plain.formula(own), look + shift)


def _inline(part: Inline, look: str) -> str:
    if isinstance(part, str | TheTable):
        return _run(plain.inline(part), look)
    if isinstance(part, Code):
        return _run(part.text, '<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>' + look)
    return _symbols(part, look)


def _text(parts: Text, look: str = "") -> str:
    return "".join(_inline(part, look) for part in parts)


def _paragraph(content: str, properties: str = "") -> str:
    return f"<w:p><w:pPr>{properties}</w:pPr>{content}</w:p>"


def _cell(content: Text, side: str, span: int = 1, rule: bool = False, look: str = "") -> str:
    borders = f"<w:tcBorders>{_RULE.format('bottom')}</w:tcBorders>" * rule
    text = _paragraph(_text(content, look + _SMALL), f'<w:spacing w:before="30" w:after="30"/><w:jc w:val="{side}"/>')
    return f'<w:tc><w:tcPr><w:gridSpan w:val="{span}"/>{borders}</w:tcPr>{text}</w:tc>'


def _column_widths(grid: Grid) -> list[int]:
    """Text gives way before numbers do. Where there is room, all get a little more, for a wider font."""
    sizes = [(size + 1) * _DIGIT + _MARGINS for size, _ in widths_of(grid)]
    if sum(sizes) <= _TEXT_WIDTH:
        return [round(size * min(1.3, _TEXT_WIDTH / sum(sizes))) for size in sizes]
    of_text = sum(size for size, is_number in zip(sizes, grid.is_number, strict=True) if not is_number)
    share = max(0.55, 1 - (sum(sizes) - _TEXT_WIDTH) / max(of_text, 1))
    return [size if is_number else round(size * share) for size, is_number in zip(sizes, grid.is_number, strict=True)]


def _table(grid: Grid) -> str:
    sizes, sides = _column_widths(grid), ["right" if own else "left" for own in grid.is_number]
    head = ["".join(_cell([group], "center", size, bool(group)) for group, size in grid.spans)] * any(grid.groups)
    head.append("".join(_cell(own, side, rule=True) for own, side in zip(grid.headings, sides, strict=True)))
    body = (
        "".join(map(_cell, row, sides)) if len(row) == len(sides) else _cell(row[0], "left", len(sides), look=_ITALIC)
        for row in grid.rows
    )
    margins = "".join(f'<w:{side} w:w="{_MARGINS // 2}" w:type="dxa"/>' for side in ("left", "right"))
    return (
        _paragraph(_run(grid.title, _BOLD), '<w:keepNext/><w:spacing w:before="240" w:after="80"/>')
        + f'<w:tbl><w:tblPr><w:tblW w:w="{sum(sizes)}" w:type="dxa"/>'
        + f"<w:tblBorders>{_RULE.format('top')}{_RULE.format('bottom')}</w:tblBorders>"
        + f'<w:tblLayout w:type="fixed"/><w:tblCellMar>{margins}</w:tblCellMar></w:tblPr>'
        + f"<w:tblGrid>{''.join(f'<w:gridCol w:w="{size}"/>' for size in sizes)}</w:tblGrid>"
        + "".join(f"<w:tr><w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>{row}</w:tr>" for row in head)
        + "".join(f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{row}</w:tr>" for row in body)
        + "</w:tbl>"
        + _paragraph(
            (_run("Note. ", _ITALIC + _SMALL) + _text([grid.note], _SMALL)) * bool(grid.note),
            '<w:spacing w:before="80"/>',
        )
    )


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return _paragraph(_run(block.text), f'<w:pStyle w:val="Heading{block.level + 1}"/>')
    if isinstance(block, Display):
        return "".join(map(_equation, block.equations))
    return _table(block) if isinstance(block, Grid) else _paragraph(_text(block.text))


def _reference(own: Reference) -> str:
    runs = _run(own.opening) + _run(own.venue, _ITALIC) + _run(f"{own.ending} {own.link}".strip())
    return _paragraph(runs, '<w:ind w:left="480" w:hanging="480"/>')


def document(blocks: Iterable[Block], cited: Sequence[Reference] = ()) -> bytes:
    """The same content always gives the same bytes."""
    file = Document()
    file.sections[0].left_margin = file.sections[0].right_margin = Cm(2.54)
    for name in ("Normal", "Heading 1", "Heading 2", "Heading 3"):
        style = file.styles[name]
        # The template's headings name a font of its theme, which would win.
        style.element.get_or_add_rPr().get_or_add_rFonts().attrib.clear()
        style.font.name, style.font.color.rgb = _FONT, RGBColor(0, 0, 0)
    file.styles["Normal"].font.size = Pt(11)
    about = file.core_properties
    about.author = about.comments = ""
    about.created = about.modified = datetime(2000, 1, 1, tzinfo=UTC)
    parts = [*map(_block, blocks), *[_block(Heading("References", 0))] * bool(cited), *map(_reference, cited)]
    # lxml takes minutes to move a long table from one tree to another, so the body goes in as text.
    body = f"<w:body {nsdecls('m')}>{''.join(parts)}".encode()
    saved, undated = io.BytesIO(), io.BytesIO()
    file.save(saved)
    with ZipFile(saved) as dated, ZipFile(undated, "w") as package:
        for name in dated.namelist():
            content = dated.read(name).replace(b"<w:body>", body) if name == "word/document.xml" else dated.read(name)
            package.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return undated.getvalue()

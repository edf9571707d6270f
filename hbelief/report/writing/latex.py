"""LaTeX and BibTeX. Nothing in a user's text can act as a command."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate

from hbelief.report import references
from hbelief.report.names import GREEK
from hbelief.report.references import Reference
from hbelief.report.writing.document import Block, Code, Display, Grid, Heading, Inline, Text, TheTable
from hbelief.report.writing.mathematics import (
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
from hbelief.report.writing.sizes import MOST_ROWS_ON_A_PAGE, widths_of

_CAPITALS = ("gamma", "delta", "theta", "lambda", "xi", "pi", "sigma", "phi", "psi", "omega")
_LETTERS = {letter: name for name, letter in GREEK.items()} | {GREEK[name].upper(): name.title() for name in _CAPITALS}
_LETTERS |= {"ε": "varepsilon", "φ": "varphi", "ς": "varsigma", "\N{SCRIPT SMALL L}": "ell"}
_SIGNS = {
    "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "∈": r"\in", "∉": r"\notin", "⋅": r"\cdot", "∞": r"\infty", "−": "-",
    "∅": r"\emptyset", "∑": r"\sum", "∏": r"\prod", "\N{PRIME}": r"\prime", "≈": r"\approx", "→": r"\to",
}  # fmt: skip
_IN_MATHS = _SIGNS | {letter: f"\\{name}" for letter, name in _LETTERS.items()}
_OPERATORS = {sign: sign for sign in "+=<>,:"} | {"\N{INVISIBLE TIMES}": r"\,", "\N{FUNCTION APPLICATION}": ""}
_IN_TEXT = {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}", "`": r"\textasciigrave{}", "–": "--",
    "\N{NO-BREAK SPACE}": "~",
    # After the end of a table's row, these would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: rf"\ensuremath{{{command}}}" for sign, command in _IN_MATHS.items()},
}  # fmt: skip
_GREEK_WORD = re.compile("([\u0370-\u03ff\u1f00-\u1fff]{3,})")
_SHIFTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_BEYOND_PDFLATEX = re.compile("[^\x00-\u017e‘’“”—†‡…€]|[ĦħĸĿŀŉŦŧ]")  # noqa: RUF001


def _character(own: str, after: str) -> str:
    shift = unicodedata.decomposition(own).partition(" ")[0]
    if shift in _SHIFTS:
        return f"{_SHIFTS[shift]}{{{escaped(unicodedata.normalize('NFKC', own))}}}"
    if unicodedata.category(own) in ("Cc", "Zl", "Zp"):
        return " "
    # Two of these in a row would become a dash or a quotation mark.
    return _IN_TEXT.get(own, own) + r"{\kern0pt}" * (own in "-'," and after == own)


def escaped(text: str) -> str:
    """One or two Greek letters are symbols. Greek words, like all other letters, stay as they are."""
    parts = _GREEK_WORD.split(unicodedata.normalize("NFC", text))
    return "".join(
        part if place % 2 else "".join(map(_character, part, f"{part[1:]} ")) for place, part in enumerate(parts)
    )


def letters_beyond_pdflatex(source: str) -> set[str]:
    return set(_BEYOND_PDFLATEX.findall(source))


def _token(kind: str, text: str) -> str:
    if kind != "text" and text in _IN_MATHS | _OPERATORS:
        return (_IN_MATHS | _OPERATORS)[text]
    if set(text) == {"\N{PRIME}"}:
        return r"\prime" * len(text)
    if kind != "text" and re.fullmatch("[A-Za-z0-9.]+", text):
        return rf"\mathrm{{{text}}}" if kind == "word" else text
    return rf"\text{{{escaped(text)}}}"


def formula(own: Math) -> str:
    match own:
        case Token(kind, text):
            return _token(kind, text)
        case Row(items):
            return "".join(_spaced(formula(item), item) for item in items).strip()
        case Scripts(base, below, above):
            scripts = "".join(f"{sign}{{{formula(part)}}}" for sign, part in (("^", above), ("_", below)) if part)
            return (f"{{{formula(base)}}}" if isinstance(base, Scripts) else formula(base)) + scripts
        case Fraction(above, below):
            return rf"\frac{{{formula(above)}}}{{{formula(below)}}}"
        case Root(inside):
            return rf"\sqrt{{{formula(inside)}}}"
        case Fenced(inside, ends):
            first, last = {"{}": (r"\{", r"\}"), "||": (r"\lvert ", r"\rvert ")}.get(ends, (ends[0], ends[1]))
            return rf"\left{first}{formula(inside)}\right{last}" if is_tall(inside) else first + formula(inside) + last
        case Under(operator, below, operand):
            return f"{_SIGNS.get(operator, '\\' + operator)}_{{{formula(below)}}} {formula(operand)}"
        case Cases(rows):
            # The braces keep a row that starts with a bracket from being read as an option.
            lines = (f"    {{{_full_size(value)}}} & {formula(when)}" for value, when in rows)
            return "\\begin{cases}\n" + " \\\\\n".join(lines) + "\n  \\end{cases}"


def _spaced(source: str, own: Math) -> str:
    """Only so that the source is easy to read."""
    if not isinstance(own, Token) or not source:
        return source
    if own.kind == "operator":
        return f"{source} " if source in (",", r"\,") else f" {source} "
    return source + " " * (source.startswith("\\") and source[-1].isalpha())


def _full_size(own: Math) -> str:
    return r"\displaystyle " * is_tall(own) + formula(own)


def _equation(own: Equation) -> str:
    return f"  {formula(own.left)} &= " + " \\notag \\\\\n  &\\quad ".join(map(formula, own.lines))


def _citation(works: list[Reference], by_name: bool) -> str:
    return rf"\cite{'t' if by_name else 'p'}{{{','.join(own.key for own in works)}}}"


def inline(part: Inline) -> str:
    if isinstance(part, TheTable):
        return rf"Table~\ref{{tab:{part.id}}}"
    if isinstance(part, str):
        return references.written(part, escaped, _citation)
    return rf"\texttt{{{escaped(part.text)}}}" if isinstance(part, Code) else f"${formula(part)}$"


def text(parts: Text) -> str:
    return "".join(map(inline, parts))


def label(kind: str, name: str) -> str:
    return rf"\label{{{kind}:{re.sub('[^A-Za-z0-9+_-]', '-', name)}}}"


def table(grid: Grid) -> str:
    """One that is too long for a page runs over several. One that is a little too wide is shrunk."""
    layout = "".join(
        rf">{{\raggedright\arraybackslash\hangindent=1em\hangafter=1\relax}}p{{{size / 2:g}em}}"
        if wraps
        else "r"
        if is_number
        else "l"
        for (size, wraps), is_number in zip(widths_of(grid), grid.is_number, strict=True)
    )
    head = [r"\toprule"]
    if any(grid.groups):
        ends = zip(grid.spans, accumulate(size for _, size in grid.spans), strict=True)
        head.append(
            " & ".join(rf"\multicolumn{{{size}}}{{c}}{{{escaped(group)}}}" for group, size in grid.spans) + r" \\"
        )
        head.append(" ".join(rf"\cmidrule(lr){{{end - size + 1}-{end}}}" for (group, size), end in ends if group))
    head += [_row(grid.headings, len(grid.headings)), r"\midrule"]
    body = [*(_row(row, len(grid.headings)) for row in grid.rows), r"\bottomrule"]
    caption, size = (
        rf"\caption{{{escaped(grid.title)}.}}{label('tab', grid.id)}",
        r"\footnotesize\setlength{\tabcolsep}{4pt}",
    )
    if len(grid.rows) > MOST_ROWS_ON_A_PAGE:
        lines = ["{" + size, rf"\begin{{longtable}}{{{layout}}}", caption + r" \\", *head, r"\endfirsthead", *head]
        lines += [r"\endhead", *body, r"\end{longtable}", rf"\noindent {inline(grid.note)}\par}}"]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering", caption, r"\medskip" + size]
        lines += [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}",
        ]
        lines += [*head, *body, r"\end{tabular}}", rf"\par\smallskip\raggedright {inline(grid.note)}", r"\end{table}"]
    return "\n".join(lines)


def _row(cells: Sequence[Text], n_columns: int) -> str:
    if len(cells) < n_columns:
        return rf"\multicolumn{{{n_columns}}}{{l}}{{\itshape {text(cells[0])}}} \\"
    # A bracket at the start would be taken for the trimming of a rule above.
    return re.sub(r"^\(", "{(}", " & ".join(map(text, cells))) + r" \\"


def document(blocks: Iterable[Block]) -> str:
    """Its headings lie below a section's."""
    written = ""
    for block in blocks:
        if isinstance(block, Heading):
            written += f"\n\n\\{'sub' * block.level}section{{{escaped(block.text)}}}"
        elif isinstance(block, Display):
            written += "\n\\begin{align}\n" + " \\\\\n".join(map(_equation, block.equations)) + "\n\\end{align}"
        elif isinstance(block, Grid):
            written += "\n\n" + table(block)
        else:
            written += ("\n" if written.endswith("{align}") else "\n\n") + text(block.text)
    return written.strip() + "\n"


def bibtex(own: Reference) -> str:
    kind = "article" if own.journal else "incollection" if own.editors else "inproceedings" if own.book else "misc"
    written = {
        "author": " and ".join(own.authors), "title": own.title, "journal": own.journal, "booktitle": own.book,
        "editor": own.editors.replace("; ", " and "), "howpublished" if kind == "misc" else "publisher": own.publisher,
        "year": str(own.year), "volume": own.volume, "number": own.number, "pages": own.pages,
    }  # fmt: skip
    fields = {name: value.replace("&", r"\&").replace("–", "--") for name, value in written.items()}
    fields |= {"doi": own.doi, "url": own.url}
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{kind}{{{own.key},\n{lines}}}\n"

"""A document as plain values. A string in it is only ever text, but for the citations that `references.cite` makes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from hbelief.report.writing.mathematics import Equation, Math


class Code(NamedTuple):
    """A name as it is typed."""

    text: str


class TheTable(NamedTuple):
    """It starts a sentence about the table that follows, by its number where tables have one."""

    id: str


type Inline = str | Code | TheTable | Math
type Text = Sequence[Inline]


class Heading(NamedTuple):
    text: str
    level: int = 1


class Paragraph(NamedTuple):
    text: Text


class Display(NamedTuple):
    equations: Sequence[Equation]


class Grid(NamedTuple):
    """A table, with every cell written out."""

    id: str
    title: str
    note: str
    groups: Sequence[str]
    """For each column, the heading that spans it, or an empty one."""
    headings: Sequence[Text]
    is_number: Sequence[bool]
    rows: Sequence[Sequence[Text]]
    """One with a single cell is a heading, across the whole table."""

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each run of columns under one heading, and its length."""
        return [(group, len(list(run))) for group, run in groupby(self.groups)]


type Block = Heading | Paragraph | Display | Grid


def paragraph(*parts: Inline) -> Paragraph:
    return Paragraph([part for part in parts if part])


def run_on(blocks: Iterable[Block]) -> list[Block]:
    """With each run of paragraphs as one."""
    joined: list[Block] = []
    for block in blocks:
        if joined and isinstance(last := joined[-1], Paragraph) and isinstance(block, Paragraph):
            joined[-1] = Paragraph([*last.text, " ", *block.text])
        else:
            joined.append(block)
    return joined


def listed(items: Iterable[Text], between: str = ", ", last: str = " and ") -> list[Inline]:
    *rest, final = items
    parts = [part for item in rest for part in (*item, between)]
    return [*parts[:-1], *[last] * bool(rest), *final]

"""The works that the methods cite, and how a sentence cites one."""

import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from hbelief._util.errors import in_prose

# Unicode keeps these two out of all text, so nothing of a user's reads as a citation.
_CITATION = re.compile("\ufdd0([pt]):([a-z0-9,]+)\ufdd1")


@dataclass(frozen=True)
class Reference:
    key: str
    authors: list[str]
    """Each as "Surname, initials". "others" stands for any more."""
    year: int
    title: str
    """What is in braces keeps its capitals."""
    journal: str = ""
    book: str = ""
    editors: str = ""
    publisher: str = ""
    volume: str = ""
    number: str = ""
    pages: str = ""
    doi: str = ""
    url: str = ""

    @property
    def who(self) -> str:
        surnames = [author.partition(",")[0] for author in self.authors]
        return in_prose(surnames) if len(surnames) < 3 else f"{surnames[0]} et al."

    @property
    def opening(self) -> str:
        """Of its entry in a list, up to where it was published."""
        *first, last = self.authors
        authors = f"{', '.join(first)}, {'et al.' if last == 'others' else f'& {last}'}" if first else last
        title = re.sub("[{}]", "", self.title)
        return f"{authors} ({self.year}). {title}{'' if title.endswith('?') else '.'} {'In ' * bool(self.book)}"

    @property
    def venue(self) -> str:
        return self.journal or self.book or self.publisher

    @property
    def ending(self) -> str:
        volume = self.volume + f"({self.number})" * bool(self.number)
        return "".join(f", {part}" for part in (volume, self.pages) if part) + "."

    @property
    def link(self) -> str:
        return f"https://doi.org/{self.doi}" if self.doi else self.url

    def __str__(self) -> str:
        return f"{self.opening}{self.venue}{self.ending} {self.link}".strip()


@cache
def known() -> dict[str, Reference]:
    entries = tomllib.loads((files("hbelief.report") / "references.toml").read_text(encoding="utf-8"))
    return {key: Reference(key, **entry | {"authors": entry["authors"].split("; ")}) for key, entry in entries.items()}


def cite(*keys: str) -> str:
    """For a sentence, in which it becomes "(Daw et al., 2011)"."""
    return f"\ufdd0p:{','.join(known()[key].key for key in keys)}\ufdd1"


def cite_by_name(key: str) -> str:
    """It becomes "Daw et al. (2011)"."""
    return f"\ufdd0t:{known()[key].key}\ufdd1"


def with_citations(source: str) -> str:
    """Of a built-in learner, whose authors and years are written out."""
    for key, own in known().items():
        first = re.escape(own.authors[0].partition(",")[0])
        source = re.sub(rf"\b{first}( et al\.|(, [\w' ]+?)* and [\w']+)? \({own.year}\)", cite_by_name(key), source)
    return source


def written(text: str, plain: Callable[[str], str], citation: Callable[[list[Reference], bool], str]) -> str:
    """`citation` is told the works, and whether their authors are part of the sentence."""
    first, *rest = _CITATION.split(text)
    parts = [plain(first)]
    for kind, keys, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        parts += [citation([known()[key] for key in keys.split(",")], kind == "t"), plain(after)]
    return "".join(parts)


def _in_words(works: list[Reference], by_name: bool) -> str:
    if by_name:
        return f"{works[0].who} ({works[0].year})"
    return f"({'; '.join(f'{own.who}, {own.year}' for own in works)})"


def spelled_out(text: str) -> str:
    return written(text, str, _in_words)


def cited_in(texts: Iterable[str]) -> list[Reference]:
    """In alphabetical order."""
    keys = {key for text in texts for _, found in _CITATION.findall(text) for key in found.split(",")}
    return sorted((known()[key] for key in keys), key=lambda own: (own.who.casefold(), own.year))

"""Gathering the manual's Markdown, and whatever it links to, as Sphinx's sources.

The pages are written for GitHub, so their links and their navigation are adapted here.
"""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

import jupytext

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
NOTEBOOKS = DOCS / "notebooks"
_LINK = re.compile(r"\]\(([^)#:\s]+)(#[^)]*)?\)")
_PICTURES = (".png", ".svg", ".webp")
_DOWNLOAD = "\nYou can download this page as a Jupyter notebook: {{nb-download}}`{}`.\n"


def toctree(pages: Iterable[str], caption: str = "") -> str:
    """Entries for the navigation, which the page itself does not show."""
    options = [":hidden:", *[f":caption: {caption}"] * bool(caption)]
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def _place_of(file: Path) -> Path:
    """Among the sources, where the manual's pages are at the top."""
    place = file.relative_to(DOCS if file.is_relative_to(DOCS) else ROOT)
    return place.with_suffix(".ipynb") if file.parent == NOTEBOOKS else place


def _pages_linked_in(text: str, page: Path) -> list[Path]:
    targets = ((page.parent / link[1]).resolve() for link in _LINK.finditer(text))
    return [target for target in targets if target.suffix == ".md" and target.is_file()]


def navigation() -> dict[str, list[Path]]:
    """The sections of docs/index.md, with the pages that each is the first to link to."""
    index = DOCS / "index.md"
    sections, seen = {}, {index}
    for section in re.split(r"^## ", index.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        heading, _, text = section.partition("\n")
        sections[heading] = [page for page in dict.fromkeys(_pages_linked_in(text, index)) if page not in seen]
        seen.update(sections[heading])
    return sections


def _attach(target: Path, sources: Path) -> Path:
    """A file is served as it is, and a folder as a zip file. Gives its place in the site."""
    place = "files" / target.relative_to(ROOT)
    (copy := sources / "attached" / place).parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir():
        return place.with_name(Path(shutil.make_archive(str(copy), "zip", target.parent, target.name)).name)
    shutil.copyfile(target, copy)
    return place


def _relinked(page: Path, sources: Path) -> str:
    def relink(link: re.Match[str]) -> str:
        target, ending = (page.parent / link[1]).resolve(), ""
        if not target.exists():
            return link[0]  # Sphinx reports it.
        place = _place_of(target)
        if target.suffix in _PICTURES:
            (sources / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(target, sources / place)
        elif target.suffix != ".md":
            place, ending = _attach(target, sources), "{.external}"
        return f"]({Path(os.path.relpath(place, _place_of(page).parent)).as_posix()}{link[2] or ''}){ending}"

    return _LINK.sub(relink, page.read_text(encoding="utf-8"))


def gather(sources: Path) -> None:
    sections = navigation()
    listed = {page for pages in sections.values() for page in pages}
    pages = [*DOCS.glob("*.md"), *NOTEBOOKS.glob("*.md")]
    for page in pages:
        pages += set(_pages_linked_in(page.read_text(encoding="utf-8"), page)) - set(pages)
        text, copy = _relinked(page, sources), sources / _place_of(page)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if page == DOCS / "index.md":
            for heading, own in sections.items():
                text += toctree((_place_of(listed).with_suffix("").as_posix() for listed in own), heading)
        elif page not in listed and not page.is_relative_to(DOCS):
            text = f"---\norphan: true\n---\n{text}"
        if page.parent == NOTEBOOKS:
            jupytext.write(jupytext.reads(text.replace("\n## ", _DOWNLOAD.format(copy.name) + "\n## ", 1), "md"), copy)
        else:
            copy.write_text(text, encoding="utf-8")

"""The content of every file of an export."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hbelief._util.errors import InputError, in_prose, listing
from hbelief._util.files import csv_bytes
from hbelief._util.progress import Progress
from hbelief.report.charts.chart import DOUBLE_COLUMN, SINGLE_COLUMN
from hbelief.report.charts.files import save_chart
from hbelief.report.charts.of_result import charts_of
from hbelief.report.export import article
from hbelief.report.export.folder import Export, write_export
from hbelief.report.methods import cited_by, methods_of, rivals
from hbelief.report.methods.learners import model_in
from hbelief.report.tables import tables_of
from hbelief.report.writing import latex, plain, word
from hbelief.report.writing.document import Block, Grid, Heading, paragraph
from hbelief.report.writing.grids import frame_of, grid_of
from hbelief.report.writing.sizes import panels_of

if TYPE_CHECKING:
    from hbelief.results.result import Result

type _Files = Iterator[tuple[str, bytes]]

_WIDTHS = {"": DOUBLE_COLUMN, "-single-column": SINGLE_COLUMN}
_SECTIONS = {"Methods": "methods.", "Figures": "figures/", "Tables": "tables/", "Rival explanations": "rivals."}


def _figures(result: Result) -> _Files:
    charts = charts_of(result)
    with TemporaryDirectory() as folder:
        for chart in charts:
            for name, width in _WIDTHS.items():
                for kind in ("pdf", "svg"):
                    save_chart(chart, path := Path(folder) / f"chart.{kind}", width)
                    yield f"figures/{chart.id}{name}.{kind}", path.read_bytes()
            yield f"figures/{chart.id}.csv", csv_bytes(chart.data)
            yield f"figures/{chart.id}.tex", article.figure(chart).encode()
    captions = [paragraph(f"{chart.id}: {chart.title}. {chart.caption}") for chart in charts]
    yield "figures/captions.txt", plain.document(captions).encode()


def _tables(result: Result) -> _Files:
    learners = {learner.name: learner for learner in result.learners}
    # A quantity that is about no one learner is named as the verdict's learner has it.
    leading = next((claim.finding.learner for claim in result.verdict.claims.values()), "")
    for table in tables_of(result):
        n_names = next((place for place, own in enumerate(table.columns) if own.kind == "number"), 1)
        panels = panels_of(grid_of(table, learners.get(table.learner or leading), result.log.scale), n_names)
        yield f"tables/{table.id}.csv", csv_bytes(frame_of(table))
        yield f"tables/{table.id}.tex", (article.NEEDS + latex.document(panels)).encode()
        yield f"tables/{table.id}.docx", word.document(panels)


def _text(name: str, title: str, blocks: Sequence[Block]) -> _Files:
    cited = cited_by(blocks)
    listed: list[Block] = [Heading("References"), *(paragraph(str(own)) for own in cited)] if cited else []
    on_paper = [part for block in blocks for part in (panels_of(block) if isinstance(block, Grid) else [block])]
    yield f"{name}.txt", plain.document([*blocks, *listed]).encode()
    yield f"{name}.tex", (article.NEEDS + latex.document(on_paper)).encode()
    yield f"{name}.docx", word.document([Heading(title, 0), *on_paper], cited)


def _methods(result: Result) -> _Files:
    methods, supplement = methods_of(result), rivals.supplement(result)
    yield from _text("methods", "Methods", methods)
    yield from _text("rivals", "Rival explanations", supplement) if supplement else ()
    fields = {
        "title": "{hbelief}: Measure how humans, {LLMs} and meta-{RL} agents learn from good and bad news",
        "key": "hbelief",
        "note": f"Python package, version {result.packages['hbelief']}",
        "year": result.created[:4],
    }
    ours = "@misc{hbelief,\n" + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items()) + "}\n"
    yield "references.bib", "\n".join([*map(latex.bibtex, cited_by([*methods, *supplement])), ours]).encode()


_PARTS: dict[str, tuple[Callable[[Result], _Files], tuple[str, ...]]] = {
    "methods": (_methods, ("methods.", "rivals.")),
    "tables": (_tables, ("tables/",)),
    "figures": (_figures, ("figures/",)),
}
"""What makes each, and how the names of its files start."""


def _notes(result: Result, files: Mapping[str, bytes], letters: set[str]) -> Iterator[str]:
    if letters:
        font = "" if article.font_for(letters) else " No installed font has them all, so choose one that does."
        yield f"Your labels have letters that pdflatex cannot set ({listing(sorted(letters), 5)}). Use lualatex.{font}"
    if "methods.txt" in files and (unknown := [record.name for record in result.learners if not model_in(record)]):
        yield f"The methods lack the equations of {in_prose(unknown)}, which an earlier release did not save."
    if "methods.txt" in files and "rivals.txt" not in files and result.search:
        yield "Another version of hbelief made this fit, so its rivals' equations were left out. Fit it again for them."


def export(result: Result, folder: Path, only: Sequence[str] | None, overwrite: bool, progress: Progress) -> Export:
    if unknown := [name for name in only or () if name not in _PARTS]:
        raise InputError(f"An export has no part {listing(unknown)}. Use any of {listing(_PARTS)}.")
    wanted, files = [name for name in _PARTS if name in (only or _PARTS)], dict[str, bytes]()
    for name in wanted:
        with progress.bar(f"Exporting the {name}"):
            files.update(_PARTS[name][0](result))
    sources = {name: content.decode() for name, content in files.items() if name.endswith(".tex")}
    letters = latex.letters_beyond_pdflatex("".join(sources.values()))
    if len(wanted) == len(_PARTS):
        sections = {title: [name for name in sources if name.startswith(start)] for title, start in _SECTIONS.items()}
        files["article.tex"] = article.article(sections, letters).encode()
    on_edits = write_export(files, tuple(start for name in wanted for start in _PARTS[name][1]), folder, overwrite)
    return Export(folder, list(files), [*_notes(result, files, letters), *on_edits])

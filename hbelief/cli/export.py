"""`hbelief export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hbelief as hb
from hbelief._util.errors import InputError, counted
from hbelief.cli import options as shared
from hbelief.cli import printing

_OTHER_KINDS = {
    "replicates.json": "`hbelief recover` or `hbelief bootstrap`",
    "probe.json": "`hbelief probe`",
    "reproduction.json": "`hbelief reproduce`",
    "sweep.nc": "`hbelief sweep`",
    "task.toml": "`hbelief design`",
}


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `hbelief fit` wrote.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the files go.")],
    only: Annotated[
        list[str] | None, shared.optional("PART", "Just the figures, tables or methods. May be repeated.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that you have changed.")] = False,
    quiet: shared.Quiet = False,
) -> None:
    """Write a fit's figures, tables, methods and references for a manuscript.

    Figures come as PDF and SVG, and tables and methods for LaTeX and Word. Nothing is refitted.
    """
    makers = [maker for name, maker in _OTHER_KINDS.items() if (folder / name).exists()]
    if makers and not (folder / "manifest.json").exists():
        raise InputError(
            f"{folder} was written by {makers[0]}, and only the folders of `hbelief fit` can be exported. Its tables "
            "are there as CSV files, and its page offers each figure as SVG."
        )
    written = hb.load(folder).export(out, only=only, overwrite=overwrite, progress=not quiet)
    counts = {
        "figure": sum(name.startswith("figures/") and name.endswith(".tex") for name in written.files),
        "table": sum(name.startswith("tables/") and name.endswith(".tex") for name in written.files),
    }
    printing.headline(f"Exported to {out}.")
    for noun, count in counts.items():
        if count:
            print(f"  {f'{noun}s/':16}{counted(count, noun)}")
    meanings = {
        "methods.txt": "the methods, also as .tex and .docx",
        "rivals.txt": "the rivals' equations and priors, also as .tex and .docx",
        "references.bib": "what those cite",
        "article.tex": "all of it, as one LaTeX document",
    }
    for name in filter(written.files.__contains__, meanings):
        print(f"  {name:16}{meanings[name]}")
    printing.paragraphs(written.notes)

"""Findings in a terminal: the conclusion first, then the sentences and a table that fits, then where to read on."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hbelief.cli.options import print_wrapped

if TYPE_CHECKING:
    import pandas as pd

    from hbelief.results.result import Result


def headline(text: str) -> None:
    print()
    print_wrapped(text, bold=True)


def paragraphs(texts: Iterable[str]) -> None:
    for text in texts:
        print()
        print_wrapped(text)


def table(cells: "pd.DataFrame") -> None:
    """Cells of text. Where the terminal is too narrow, each row's label gets a line of its own."""
    rows = [list(cells.columns), *cells.to_numpy().tolist()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    fits = first + sum(widths) + 2 * len(widths) <= shutil.get_terminal_size().columns
    print()
    for label, *rest in rows:
        if label and not fits:
            print(label)
        figures = "".join(cell.rjust(width + 2) for cell, width in zip(rest, widths, strict=True))
        print(label.ljust(first) * fits + figures)


def report(path: Path) -> None:
    print(f"\nReport: {path}")


def result(found: "Result", page: Path) -> None:
    from hbelief.verdict.opening import opening

    first, rest = opening(found, found.verdict)
    headline(first)
    paragraphs(rest)
    if len(found.learners) > 1:
        table(_ranking(found))
    report(page)


def _ranking(found: "Result") -> "pd.DataFrame":
    from hbelief._util.numerals import number

    ranked = found.comparison
    columns = {}
    if found.posterior_fits:
        differences = zip(ranked["elpd_diff"].iloc[1:], ranked["dse"].iloc[1:], strict=True)
        columns["LOO: elpd (SE)"] = [
            "best",
            *(f"{number(difference, 1)} ({number(se, 1)})" for difference, se in differences),
        ]
        columns["Diagnostics"] = ["FAIL" if found.posterior_fits[e].failures else "pass" for e in ranked["learner"]]
    if found.map_fits:
        columns["BIC: best for"] = [f"{count} of {len(found.log.subjects)}" for count in ranked["n_best"]]
    return ranked[["learner"]].rename(columns=str.capitalize).assign(**columns)

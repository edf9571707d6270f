"""The table of priors."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from hbelief._util.errors import in_prose
from hbelief._util.numerals import ABSENT
from hbelief.report.equations.model import Model, Range
from hbelief.report.methods.learners import model_in
from hbelief.report.names import Described, Quantity, quantity
from hbelief.report.writing.document import Block, Grid, Text, TheTable, paragraph
from hbelief.report.writing.grids import with_symbol

if TYPE_CHECKING:
    from hbelief.results.result import Result

type Priored = tuple[Described, Mapping[str, str], Model | None]
"""A learner, its priors and its model."""

_COLUMNS = {
    "map": ("Per-subject MAP", "Prior"),
    "mu": ("Hierarchical, on the link scale", "Mean"),
    "sigma": ("Hierarchical, on the link scale", "SD"),
    "effect": ("Hierarchical, on the link scale", "Effects"),
}


def priors(result: Result) -> list[Block]:
    kinds = ["map"] * bool(result.map_fits) + kinds_of_hierarchy(result) * bool(result.posterior_fits or result.search)
    grid = table("priors", [(record, record.priors, model_in(record)) for record in result.learners], kinds)
    if not grid.rows:
        return []
    replaced = [f"{text} for {name}" for name, text in result.settings.priors.items()]
    usual = (
        "hbelief's defaults" if all(own.built_in for own in result.learners) else "those of the learners' definitions"
    )
    source = f" They were {usual}{f', but for {in_prose(replaced)}' if replaced else ''}."
    # hbelief 0.1 did not record which were replaced.
    is_known = all(own.model for own in result.learners)
    return [paragraph(TheTable(grid.id), " lists the priors.", source * is_known), grid]


def kinds_of_hierarchy(result: Result) -> list[str]:
    return ["mu", "sigma", *["effect"] * bool(result.design.terms)]


def _written(prior: str) -> str:
    """PyMC's names for the arguments of a Gamma are those of two of our parameters."""
    if prior.strip().removeprefix("pm.").startswith("Gamma("):
        prior = prior.replace("alpha=", "shape=").replace("beta=", "rate=")
    return re.sub(r"(?<![\d.]e)-", "−", re.sub(r"\.0\b", "", prior))


def _range(own: Range | None) -> str:
    if own is None:
        return ABSENT
    low, high = (f"{end:g}".replace("-", "−") for end in own[:2])
    if math.isfinite(own.low):
        return f"{low} to {high}" if math.isfinite(own.high) else f"> {low}"
    return f"< {high}" if math.isfinite(own.high) else "any"


def _rows(priored: Priored, kinds: Sequence[str]) -> Iterator[tuple[Quantity, tuple[str, ...]]]:
    learner, own, model = priored
    pairs = {pair.name for pair in learner.contrasts}
    stems = dict.fromkeys(name.rpartition("_")[0] for name in own if name.rpartition("_")[2] in kinds)
    for stem in stems:
        bounds = _range(model.parameters.get(stem) if model else None)
        cells = (_written(own.get(f"{stem}_{kind}", ABSENT)) for kind in kinds)
        yield quantity(f"{stem}_logit" if stem in pairs else stem, learner), (bounds, *cells)


def table(name: str, learners: Iterable[Priored], kinds: Sequence[str]) -> Grid:
    """A row that several learners share stands once."""
    found: dict[str, dict[tuple[str, ...], tuple[Quantity, list[str]]]] = {}
    for priored in learners:
        for called, cells in _rows(priored, kinds):
            found.setdefault(called.heading, {}).setdefault(cells, (called, []))[1].append(priored[0].name)
    rows: list[list[Text]] = [
        [[*with_symbol(called), f" in {in_prose(having)}" * (len(alike) > 1)], *([cell] for cell in cells)]
        for alike in found.values()
        for cells, (called, having) in alike.items()
    ]
    has_normal = any("Normal(" in cell for alike in found.values() for cells in alike for cell in cells)
    note = "A normal distribution is given by its mean and standard deviation (SD)." * has_normal
    note += " Mean and SD are those of the population." * ("mu" in kinds)
    note += " Effects are the coefficients of the formulas." * ("effect" in kinds)
    groups, headings = zip(("", "Parameter"), ("", "Range"), *(_COLUMNS[kind] for kind in kinds), strict=True)
    return Grid(name, "Priors", note.strip(), groups, [[own] for own in headings], [False] * len(headings), rows)

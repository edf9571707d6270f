"""The kinds of panel that the paper's figures are made of. Each is drawn from a table, which it comes with."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hbelief.learners.lookup import get_learner
from hbelief.papers.schubert2024.evidence import Evidence, mean_of, mean_probability, pp_of
from hbelief.papers.schubert2024.regret import Curves
from hbelief.report.charts import marks
from hbelief.report.charts.style import MAP, POSTERIOR, THIRD, colour, grey, ink, paper
from hbelief.report.names import quantity
from hbelief.verdict.findings import Estimate

PUBLISHED, OURS, SAMPLED, CONTROLLED = "As published", "Our MAP", "Posterior", "Against its rivals"
_MARKS = {PUBLISHED: (None, "s"), OURS: (MAP, "D"), SAMPLED: (POSTERIOR, "o"), CONTROLLED: (THIRD, "^")}
_CURVE_COLOURS = (6, 4, 3)
_COLUMNS = ["panel", "series", "at", "mean", "lower", "upper", "trusted"]

type Series = Mapping[str, Sequence[Estimate | None]]
"""For each kind of estimate, one at each place along an axis."""


class Panel(NamedTuple):
    draw: Callable[[Axes], None]
    rows: pd.DataFrame


def _dots(
    ax: Axes, *, rows: pd.DataFrame, labels: Sequence[str], along: marks.Direction, line_at: float | None, **axes: Any
) -> None:
    kinds = [kind for kind in _MARKS if kind in set(rows["series"])]
    for place, kind in enumerate(kinds):
        own, (shade, marker) = rows[rows["series"] == kind], _MARKS[kind]
        ours = grey(0.6) if shade is None else colour(shade)
        marks.intervals(ax, own.index + marks.dodge(place, len(kinds)), own, ours, along, marker)
        marks.entry(ax, kind, color=ours, marker=marker, linestyle="")
    if not rows["trusted"].all():
        marks.entry(ax, "Hollow: diagnostics failed", color=ink(), marker="o", markerfacecolor=paper(), linestyle="")
    if line_at is not None:
        marks.reference(ax, along, line_at)
    if along == "x":
        marks.name_rows(ax, labels, striped=True)
    else:
        marks.name_columns(ax, labels)
    ax.set(**axes)


def dots(
    series: Series, labels: Sequence[str], title: str, along: marks.Direction = "y", line_at: float | None = None,
    **axes: Any,
) -> Panel:  # fmt: skip
    """Means and intervals. An estimate whose chains did not converge is hollow."""
    found = [
        (place, (title, kind, labels[place].replace("\n", " "), *estimate))
        for kind, estimates in series.items()
        for place, estimate in enumerate(estimates)
        if estimate
    ]
    rows = pd.DataFrame([row for _, row in found], [place for place, _ in found], _COLUMNS)
    return Panel(partial(_dots, rows=rows, labels=labels, along=along, line_at=line_at, title=title, **axes), rows)


def rates(evidence: Evidence, learner: str, title: str = "") -> Panel:
    names = [name for name in get_learner(learner).parameter_names if name != "beta"]
    tables = {PUBLISHED: evidence.experiment.published, OURS: evidence.ours}
    series = {
        kind: [mean_of(fits.loc[learner, name]) for name in names] for kind, fits in tables.items() if fits is not None
    }
    if evidence.posterior:
        series[SAMPLED] = [evidence.posterior.estimates[learner, name] for name in names]
    usual_top = 1.0 if evidence.experiment.task == "partial" else 0.6
    top = np.nanmax([usual_top, *(estimate.upper for own in series.values() for estimate in own)])
    symbols = [quantity(name, learner).symbol.replace(" (", "\n").removesuffix(")") for name in names]
    return dots(series, symbols, title or _titled(evidence), ylabel="Learning rate (0 to 1)", ylim=(-0.02, top + 0.02))


def _titled(evidence: Evidence) -> str:
    return evidence.experiment.label + (
        " (log missing)" if evidence.ours is None else " (log unverified)" * evidence.unverified
    )


def probabilities(everyone: Sequence[Evidence], learner: str) -> Panel:
    """The mean posterior probability of one of the paper's two learners. The other has the rest."""
    tables = {
        PUBLISHED: [evidence.experiment.published for evidence in everyone],
        OURS: [evidence.ours for evidence in everyone],
    }
    series = {
        kind: [None if fits is None else mean_probability(pp_of(fits, learner)) for fits in of_kind]
        for kind, of_kind in tables.items()
    }
    labels, axes = [evidence.experiment.label for evidence in everyone], {"ylabel": "Mean posterior probability"}
    return dots(series, labels, f"BIC: probability of {learner}", "y", 0.5, ylim=(0, 1.04), **axes)


def leads(everyone: Sequence[Evidence], learner: str, other: str) -> Panel:
    series = {SAMPLED: [own.posterior.lead(learner, other) if own.posterior else None for own in everyone]}
    labels = [evidence.experiment.label for evidence in everyone]
    return dots(series, labels, f"LOO: lead of {learner}", "y", 0, ylabel="Difference in elpd (± 2 standard errors)")


def _regret(ax: Axes, *, rows: pd.DataFrame, names: list[str], title: str, by_block_type: bool) -> None:
    for name, own in rows.groupby("series", sort=False):
        place = names.index(name)
        shade, line = (ink(), "-" if place else "--") if by_block_type else (colour(_CURVE_COLOURS[place]), "-")
        marks.band(ax, own["at"].astype(float), own["lower"], own["upper"], shade, 0.13)
        ax.plot(own["at"].astype(float), own["mean"], line, color=shade, label=name)
    marks.whole_numbers(ax)
    ax.set(title=title, xlabel="Free choice in the casino", ylabel=f"Regret ({marks.REWARD})", ylim=(0, None))
    if rows.empty:
        ax.text(0.5, 0.5, "The log is missing", ha="center", color=grey(0.7), transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])


def regret(lines: Mapping[str, Curves], title: str, by_block_type: bool = False) -> Panel:
    """Agents keep their colours from panel to panel, and two types of block differ by their dashes."""
    found = [
        (title, name, choice, *mean_of(by_subject[choice])[:3], True)
        for name, by_subject in lines.items()
        if by_subject is not None
        for choice in by_subject
    ]
    rows = pd.DataFrame(found, columns=_COLUMNS)
    return Panel(partial(_regret, rows=rows, names=list(lines), title=title, by_block_type=by_block_type), rows)

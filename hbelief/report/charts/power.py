"""Power against subjects and trials: of each method's test, and of the verdict."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.simulations import METHODS
from hbelief.report.charts.style import colour, paper, thickness
from hbelief.report.names import learner_name, quantity
from hbelief.verdict.findings import MIN_SUBJECTS
from hbelief.verdict.power_curve import AIM, Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BEYOND = 3
"""Times the largest simulated sample: further out, the studies themselves would be squeezed into a corner."""
_AXES = {"subjects": "Subjects in all", "trials": "Trials of each subject"}
_ON_AIM = f"The dashed line is the usual aim of {AIM:.0%}."


def _shares(ax: Axes, cells: pd.DataFrame, across: str, first_colour: int, joined: bool) -> None:
    """A colour for each size of the other kind."""
    lines = "trials" if across == "subjects" else "subjects"
    for place, (size, own) in enumerate(cells.sort_values(across).groupby(lines)):
        shade = colour(first_colour + place)
        nudged = own[across] + 0.012 * np.ptp(cells[across]) * (place - (cells[lines].nunique() - 1) / 2)
        marks.segments(ax, (nudged, nudged), (own["power_lower"], own["power_upper"]), color=shade, alpha=0.45)
        marks.points(ax, nudged, own["power"], shade, linestyle="-" * joined, label=f"{size:,} {lines}")
    marks.reference(ax, "y", AIM, linestyle="--")
    marks.whole_numbers(ax)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel=_AXES[across], ylim=(-0.03, 1.03))


def _in_numbers(cells: pd.DataFrame) -> str:
    ends = cells.sort_values(["subjects", "trials"]).iloc[[0, -1]].drop_duplicates(["subjects", "trials"]).itertuples()
    return in_prose(f"{row.power:.0%} with {row.subjects:,} subjects of {row.trials:,} trials" for row in ends)


def _test_panel(ax: Axes, *, cells: pd.DataFrame, across: str, title: str) -> None:
    _shares(ax, cells, across, 0, joined=True)
    ax.set(title=title, ylabel="Studies that find it")


def of_tests(table: pd.DataFrame) -> Chart:
    """Against subjects, with a line for each number of trials; or against trials if only those vary."""
    across = "subjects" if table["subjects"].nunique() > 1 else "trials"
    titled = {
        f"{quantity(code, learner).title} of {estimate(cells['truth'].iloc[0])}\n"
        f"{learner_name(learner)}, {METHODS[method][0]}": cells
        for (learner, code, method), cells in table.groupby(["learner", "quantity", "method"], sort=False)
    }
    return Chart(
        id="power",
        title="Power",
        caption=f"Vertical bars are 95% confidence intervals, which more replicates would narrow. {_ON_AIM}",
        alt=" ".join(f"{', '.join(title.splitlines())}: {_in_numbers(cells)}." for title, cells in titled.items()),
        data=table,
        panels=[partial(_test_panel, cells=cells, across=across, title=title) for title, cells in titled.items()],
    )


def _verdict_panel(ax: Axes, *, curve: Curve, across: str, along: np.ndarray) -> None:
    cells, lines = curve.cells, "trials" if across == "subjects" else "subjects"
    first = 0 if across == "subjects" else cells["trials"].nunique()
    _shares(ax, cells, across, first, joined=False)
    is_inside = (along >= cells[across].min()) & (along <= cells[across].max())
    for place, size in enumerate(sorted(set(cells[lines]))):
        shade = colour(first + place)
        if curve.is_pinned:
            power = curve.power(**{across: along, lines: size})
            ax.plot(along, power, color=shade, linewidth=thickness(0.9), linestyle=":")
            ax.plot(along[is_inside], power[is_inside], color=shade)
        if across == "subjects" and np.isfinite((sample := curve.sample(size))[0]):
            ends = sample[1], np.fmin(sample[2], along[-1])
            marks.segments(ax, ends, (AIM, AIM), color=shade, linewidth=thickness(4), alpha=0.25)
            marks.points(ax, sample[0], AIM, shade, "D", 1.2, markerfacecolor=paper())
    ax.set_ylabel("Studies in which the verdict finds it")
    if across == "subjects":
        ax.set_xlim(0, along[-1])


def of_verdict(curve: Curve, simulated: str, code: str) -> Chart:
    """Against subjects, with a line for each number of trials; and the reverse, if trials vary."""
    cells = curve.cells
    samples = np.array([curve.sample(trials) for trials in sorted(set(cells["trials"]))], dtype=float)
    largest = cells["subjects"].max()
    end = 1.1 * min(np.nanmax([largest, *samples.flat]), _MOST_BEYOND * largest)
    along = {"subjects": np.linspace(MIN_SUBJECTS, end, 200)}
    if cells["trials"].nunique() > 1:
        along["trials"] = np.linspace(cells["trials"].min(), cells["trials"].max(), 100)
    return Chart(
        id=f"verdict-{simulated}-{''.join(letter if letter.isalnum() else '-' for letter in code)}",
        title=f"Power for a true size of {estimate(cells['truth'].iloc[0])}",
        caption=f"Dots are the shares of simulated studies, with 95% confidence intervals. {_ON_AIM}"
        + " The curve is dotted where it extrapolates." * bool(curve.is_pinned)
        + " A diamond marks where it reaches the aim, and a band that sample’s 95% confidence interval."
        * bool((samples[:, 0] <= end).any()),
        alt=f"The verdict’s power against the size of the study: {_in_numbers(cells)}.",
        data=cells,
        panels=[partial(_verdict_panel, curve=curve, across=across, along=own) for across, own in along.items()],
        across=len(along),  # type: ignore[arg-type]
        height=1.9,
        learner=simulated,
        about=code,
    )

"""The figures of `bootstrap` and `recover`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, number
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import MAP, POSTERIOR, colour, ink, paper, thickness
from hbelief.report.names import Described, Quantity, learner_name, quantity
from hbelief.verdict.ranking import CLEAR_LEAD, MIN_PXP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.logs.scale import Scale

METHODS = {"map": ("MAP", MAP), "posterior": ("Hierarchical", POSTERIOR)}


def _null_panel(ax: Axes, *, nulls: pd.DataFrame, observed: float, rivals: list[str], title: str, label: str) -> None:
    edges = np.histogram_bin_edges([*nulls["mean"].dropna(), observed], 70 if len(nulls) >= 500 else 35)
    for rival, null in nulls.groupby("rival", sort=False):
        counts, own = np.histogram(null["mean"].dropna(), edges)[0].repeat(2), colour(rivals.index(rival))
        marks.band(ax, edges.repeat(2)[1:-1], 0 * counts, counts, own, 0.55)
        marks.band_entry(ax, f"{learner_name(rival)} plays", own, 0.55)
    marks.reference(ax, "x")
    marks.reference(ax, "x", observed, color=ink(), linewidth=thickness(1.5), label="Observed", zorder=3)
    marks.whole_numbers(ax, "y")
    ax.set(title=title, xlabel=label, ylabel="Number of replicates", ylim=(0, None))


def null_distributions(summary: pd.DataFrame, replicates: pd.DataFrame) -> Chart:
    panels, words, parts = [], [], []
    for row in summary.drop_duplicates(["learner", "quantity"]).itertuples():
        nulls = replicates[(replicates["learner"] == row.learner) & (replicates["quantity"] == row.quantity)]
        named, rivals = quantity(row.quantity, row.learner), list(replicates["rival"].unique())
        title, label = f"Fitted by the {learner_name(row.learner)} learner", f"Mean {named.name}, by MAP"
        label += f" ({named.unit or 'difference of rates'})"
        panels.append(partial(_null_panel, nulls=nulls, observed=row.observed, rivals=rivals, title=title, label=label))
        words.append(
            f" Under {learner_name(row.learner)}, the observed {named.name} is {estimate(row.observed)}, and the "
            f"replicates range from {estimate(nulls['mean'].min())} to {estimate(nulls['mean'].max())}."
        )
        parts.append(nulls.assign(observed=row.observed))
    return Chart(
        id="nulls",
        title="The asymmetry that is fitted where there is none",
        caption="Each replicate is a whole simulated log, and gives one mean over its subjects.",
        alt="Histograms of the replicates’ means." + "".join(words),
        data=pd.concat(parts, ignore_index=True),
        panels=panels,
        across=1 if len(panels) == 1 else 2,
    )


def _scatter_panel(ax: Axes, *, rows: pd.DataFrame, named: Quantity, limits: tuple[float, float]) -> None:
    method, own = METHODS[rows["method"].iloc[0]]
    marks.subjects(ax, rows["truth"], rows["estimate"], colour(own))
    ax.plot(limits, limits, color=ink(), linewidth=thickness(0.55))
    unit = f" ({named.unit})" * bool(named.unit)
    ax.set(xlim=limits, ylim=limits, xlabel=f"True value{unit}", ylabel=f"{method} estimate", title=named.heading)


def scatters(learner: Described, rows: pd.DataFrame, scale: Scale) -> Chart:
    """One learner's subjects: a panel for each quantity and method, with the methods side by side."""
    panels, shown, correlations = [], [], []
    for code, both in rows.groupby("quantity", sort=False):
        named, limits = quantity(code, learner, scale), marks.padded(both[["truth", "estimate"]], 0.04)
        for method, own in both.groupby("method"):
            shown.append(marks.some_of(own))
            panels.append(partial(_scatter_panel, rows=shown[-1], named=named, limits=limits))
            if own[["truth", "estimate"]].nunique().min() > 1:
                r = number(own["truth"].corr(own["estimate"]))
                correlations.append(f"{r} for {named.name} ({METHODS[method][0]})")
    data = pd.concat(shown, ignore_index=True)
    return Chart(
        id=f"recovery-{learner.name}",
        title=f"Estimates against the truth, under the {learner_name(learner)} learner",
        caption="Each dot is a simulated subject, and the line is perfect recovery."
        + f" Each panel has {marks.MOST_IN_A_SCATTER} of them, taken at random." * (len(data) < len(rows)),
        alt="Estimates against true values."
        + (f" They correlate at {in_prose(correlations)}." if correlations else ""),
        data=data,
        panels=panels,
        across=4 if rows["method"].nunique() > 1 or len(panels) % 4 == 0 else 3,
        square=True,
        learner=learner.name,
    )


def _confusion_panel(ax: Axes, *, rows: pd.DataFrame, names: list[str], title: str) -> None:
    leads, decisive = (
        rows.pivot(index="simulated", columns="learner", values=share).loc[names, names].to_numpy()
        for share in ("leads", "decisive")
    )
    places = np.arange(len(names))
    ax.pcolormesh(places, places, leads, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(leads):
        text = f"{share:.0%}\n({decisive[row, column]:.0%})" if share else "0%"
        points = "small" if len(names) < 6 else "x-small"
        ax.text(column, row, text, ha="center", va="center", fontsize=points, color=paper() if share > 0.6 else ink())
    marks.name_rows(ax, map(learner_name, names))
    marks.name_columns(ax, map(learner_name, names))
    ax.set(title=title, xlabel="Learner that leads", ylabel="Learner that played")
    ax.spines[:].set_visible(False)


def confusion(table: pd.DataFrame) -> Chart:
    names, criteria = list(dict.fromkeys(table["learner"])), dict(list(table.groupby("criterion")))
    decisive = {"BIC": f"a protected exceedance probability of {MIN_PXP}", "LOO": CLEAR_LEAD}
    right = table[table["simulated"] == table["learner"]].groupby("criterion")["leads"].mean()
    return Chart(
        id="confusion",
        title="Which learner leads the comparison",
        caption="Shares of each learner’s studies. In brackets are those with a decisive lead: "
        + ", and ".join(f"{needed} for {name}" for name, needed in decisive.items() if name in criteria)
        + ".",
        alt="The learner that played also leads in "
        + in_prose(f"{share:.0%} of the studies by {name}" for name, share in right.items())
        + ".",
        data=table,
        panels=[partial(_confusion_panel, rows=rows, names=names, title=name) for name, rows in criteria.items()],
        across=2 if len(names) < 5 else 1,
        height=0.8,
        row_height=0.38,
    )

"""The figures of `design`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from hbelief._util.errors import counted
from hbelief._util.numerals import estimate
from hbelief.experiments.tasks.payout import Payout
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import MAP, POSTERIOR, colour, grey, ink, thickness

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.experiments.tasks.task import Task
    from hbelief.report.names import Quantity

_MOST_CONTEXTS = 12


def _sequences_panel(ax: Axes, *, rows: pd.DataFrame, limits: tuple[float, float]) -> None:
    for number, own in rows.groupby("option"):
        line = {"linestyle": "-", "linewidth": thickness(0.7), "label": f"Option {number}"}
        marks.points(ax, own["trial"], own["outcome"], colour(number - 1), "os^v"[(number - 1) % 4], 0.7, **line)
    marks.whole_numbers(ax)
    ax.set(
        title=rows["context"].iloc[0], xlabel="Trial of this context", ylabel=f"Outcome ({marks.REWARD})", ylim=limits
    )


def sequences(task: Task) -> Chart | None:
    """Of the first contexts that have any."""
    rows = [
        (f"{f'Block {kind}, context' if len(task.blocks) > 1 else 'Context'} {number}", option, trial, paid)
        for kind, block in enumerate(task.blocks, 1)
        for number, context in enumerate(block.contexts, 1)
        for option, payout in enumerate(context, 1)
        if isinstance(payout, Payout)
        for trial, paid in enumerate(payout.sequence or (), 1)
    ]
    if not rows:
        return None
    data = pd.DataFrame(rows, columns=["context", "option", "trial", "outcome"])
    contexts = [own for _, own in data.groupby("context", sort=False)]
    return Chart(
        id="sequences",
        title="What each option pays",
        caption="Every subject meets these sequences. The contexts of a block are shuffled together, and the options’ "
        "names and sides differ between subjects."
        + f" Only the first {_MOST_CONTEXTS} contexts are drawn."
        * (len(contexts) > _MOST_CONTEXTS),
        alt=f"Each option’s outcomes over up to {counted(data['trial'].max(), 'trial')}, in "
        f"{counted(len(contexts), 'context')}. They range from {data['outcome'].min():g} to {data['outcome'].max():g}.",
        data=data,
        panels=[
            partial(_sequences_panel, rows=own, limits=marks.padded(data["outcome"]))
            for own in contexts[:_MOST_CONTEXTS]
        ],
        across=3,
        height=1.35,
    )


def _error_of(named: Quantity) -> str:
    return f"Standard error of the mean {named.name}" + f" ({named.unit})" * bool(named.unit)


def _rivals_panel(ax: Axes, *, errors: pd.Series, label: str) -> None:
    colours = [colour(MAP), *[colour(POSTERIOR)] * (len(errors) - 2), grey()]
    bars = ax.barh(range(len(errors)), errors, color=colours, height=0.7)
    ax.bar_label(bars, fmt="%.3f" if errors.max() < 1 else "%.3g", padding=3, fontsize="small")
    marks.name_rows(ax, errors.index)
    ax.margins(x=0.28)
    ax.set(xlabel=label, ylabel="Allowing for")


def rivals(table: pd.DataFrame, sample: pd.Series, named: Quantity) -> Chart:
    ends = pd.Series({"all of them at once": sample["all_rivals"]}), pd.Series({"no rival": sample["no_rivals"]})
    errors = pd.concat([ends[0], table.set_index("description")["alone"], ends[1]])
    return Chart(
        id="rivals",
        title="The error, as rivals are allowed for",
        caption="A rival that the task separates well leaves the error as it is with none. Several together can "
        "imitate what none can alone.",
        alt=f"The standard error is {estimate(errors.iloc[-1])} with no rival, and {estimate(errors.iloc[0])} with all "
        f"at once. The worst alone is {table.set_index('description')['alone'].idxmax()}.",
        data=errors.rename("standard_error").rename_axis("allowing_for").reset_index(),
        panels=[partial(_rivals_panel, errors=errors, label=_error_of(named))],
        across=1,
        height=0.6,
        row_height=0.18,
    )


def _samples_panel(ax: Axes, *, table: pd.DataFrame, n_subjects: int, label: str) -> None:
    if "all_rivals" in table:
        ax.plot(table["subjects"], table["all_rivals"], color=colour(MAP), marker="o", label="All rivals")
    ax.plot(table["subjects"], table["no_rivals"], color=colour(POSTERIOR), marker="s", label="No rival")
    ax.plot(table["subjects"], table["least"], "--", color=ink(), label="Each subject known exactly")
    marks.reference(ax, "x", n_subjects)
    ax.set(xscale="log", xlabel="Subjects (logarithmic axis)", ylabel=label, ylim=(0, None))
    ax.set_xticks(table["subjects"], [f"{count:,}" for count in table["subjects"]])
    ax.minorticks_off()


def samples(table: pd.DataFrame, n_subjects: int, named: Quantity, has_rivals: bool) -> Chart:
    data = table[["subjects", *["all_rivals"] * has_rivals, "no_rivals", "least"]]
    first, last = (f"{estimate(data.iloc[row, 1])} with {data.iloc[row, 0]:,} subjects" for row in (0, -1))
    return Chart(
        id="samples",
        title="The error against the number of subjects",
        caption="The dashed line is what remains because subjects differ from each other, and no task can go below it. "
        f"The upright line is at {counted(n_subjects, 'subject')}.",
        alt=f"The standard error{', allowing for all rivals,' * has_rivals} falls from {first} to {last}.",
        data=data,
        panels=[partial(_samples_panel, table=data, n_subjects=n_subjects, label=_error_of(named))],
        across=1,
        height=1.9,
    )

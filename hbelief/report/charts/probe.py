"""The figure of `probe`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.numerals import estimate, interval
from hbelief.experiments.probing.histories import OUTCOMES
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import THIRD, colour, ink, thickness

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.results.probing_result import Probe

_LINES = {"loss": "After losses: its rise is the good surprise", "win": "After wins: its rise is the bad surprise"}
_LEVELS = {"position": "listed {}", "label": "label {}", "run": "run of {}", "feedback": "{} feedback", "framing": "{}"}
_NARROWEST_AXIS = 0.01
"""So that rounding errors are not blown up to look like a curvature."""


def _interaction_panel(ax: Axes, *, means: pd.Series, title: str) -> None:
    for place, (earlier, label) in enumerate(_LINES.items()):
        ax.plot([0, 1], means[[f"{earlier}_loss", f"{earlier}_win"]], marker="o", color=colour(place), label=label)
    parallel, label = (
        means["win_loss"] + np.array([0, means["good_surprise"]]),
        "After wins, if the log-odds were linear",
    )
    ax.plot([0, 1], parallel, "--", color=ink(), linewidth=thickness(0.7), label=label)
    ax.set_xticks([0, 1], ["a loss", "a win"])
    ax.set(
        xlim=(-0.15, 1.15), xlabel="The target’s last outcome", ylabel="Log-odds of choosing the target", title=title
    )


def _curvature_panel(ax: Axes, *, of_sets: pd.Series, rows: pd.DataFrame, title: str) -> None:
    marks.reference(ax, "x")
    marks.subjects(ax, of_sets, np.linspace(-0.3, 0.3, len(of_sets)), ink())
    marks.intervals(ax, [1], rows.iloc[:1], colour(THIRD), marker="D", weight=1.8)
    marks.intervals(ax, np.arange(2, len(rows) + 1), rows.iloc[1:], ink(), weight=0.8)
    marks.name_rows(ax, ["each set", *rows["of"]])
    low, high = ax.get_xlim()
    ax.set(xlim=(min(low, -_NARROWEST_AXIS), max(high, _NARROWEST_AXIS)), title=title)
    ax.set_xlabel("Curvature: good surprise minus bad (log-odds)")


def surprises(found: Probe) -> Chart:
    panels, tables, words = [], [], []
    for kind in found.shapes:
        title, overall = OUTCOMES[kind].capitalize(), found.summary.loc[kind].loc["curvature"]
        of_sets = found.quartets[found.quartets["kind"] == kind].groupby("set").mean(numeric_only=True)
        levels = found.breakdown[found.breakdown["kind"] == kind]
        named = {"all": overall} | {_LEVELS[row["factor"]].format(row["level"]): row for _, row in levels.iterrows()}
        rows = pd.DataFrame(named).T[["mean", "lower", "upper"]].astype(float).rename_axis("of").reset_index()
        means = of_sets[["loss_loss", "loss_win", "win_loss", "win_win", "good_surprise"]].mean()
        panels.append(partial(_interaction_panel, means=means, title=f"{title}: response"))
        panels.append(partial(_curvature_panel, of_sets=of_sets["curvature"], rows=rows, title=f"{title}: curvature"))
        responses = means.rename("mean").rename_axis("quantity").reset_index().assign(of="all")
        tables += [table.assign(kind=kind) for table in (responses, rows.assign(quantity="curvature"))]
        ends = interval(overall["lower"], overall["upper"])
        words.append(f" For {OUTCOMES[kind]}, the curvature is {estimate(overall['mean'])} ({ends}).")
    return Chart(
        id="surprises",
        title="The response to surprises",
        caption="The target is the option whose outcomes are varied. The two solid lines are parallel if the log-odds "
        "are linear in the outcomes. The curvature is the difference of their slopes, and has 95% confidence intervals "
        "over sets of histories.",
        alt="The log-odds of choosing an option after its wins and losses." + "".join(words),
        data=pd.concat(tables, ignore_index=True)[["kind", "quantity", "of", "mean", "lower", "upper"]],
        panels=panels,
        height=1.9,
    )

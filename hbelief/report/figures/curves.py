"""Learning curves: what subjects did, and how well each learner foresaw it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hbelief._util.arrays import Floats
from hbelief.logs.log import ChoiceLog
from hbelief.report.drawing import COLOURS, FAINT, INK, panels

if TYPE_CHECKING:
    from hbelief.results.result import Result

_MOST_POINTS = 40
_VALUES_PER_POINT = 40


def regret_in(log: ChoiceLog) -> Floats | None:
    """In the order of the lanes' trials."""
    usable = "regret" in log.table and log.table["regret"].dtype == float and log.table["regret"].notna().any()
    return log.table["regret"].to_numpy()[log.rows] if usable else None


def learning_curves(result: Result) -> Figure:
    log = result.log
    observed = {"Outcome": log.table["reward"].to_numpy()[log.rows]}
    if (regret := regret_in(log)) is not None:
        observed["Regret"] = regret
    figure, axes = panels(len(observed) + 1, height=3.0 + 0.2 * (len(result.learners) // 4), sharex=True)
    for ax, (title, values) in zip(axes, observed.items(), strict=False):
        curve(ax, log, values, INK, band=True)
        ax.set_title(title)

    in_lane_order = np.searchsorted(np.sort(log.rows), log.rows)
    for place, name in enumerate(learner.name for learner in result.learners):
        fit = result.posterior_fits.get(name) or result.map_fits[name]
        curve(
            axes[-1],
            log,
            fit.trials["p_choice"].to_numpy()[in_lane_order],
            COLOURS[place % len(COLOURS)],
            name,
        )
    curve(axes[-1], log, 1 / log.lanes.offered.sum(axis=1).clip(1), FAINT, "chance")
    axes[-1].lines[-1].set_linestyle(":")
    axes[-1].set_title("Probability given to the choice")
    figure.legend(loc="outside lower center", ncols=4, fontsize=8.5, handlelength=1.2)
    for ax in axes:
        ax.set_xlabel("Trial within block and context")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def curve(ax: Any, log: ChoiceLog, values: Floats, colour: str, label: str = "", band: bool = False) -> None:
    """The mean over subjects of their scored trials, in bins wide enough to show a trend."""
    lanes = log.lanes
    n_points = np.clip(lanes.scored.sum() // _VALUES_PER_POINT, 6, _MOST_POINTS)
    width = -(-lanes.length.max() // n_points)
    trial = lanes.trial_step // width * width + (width + 1) / 2
    trials = pd.DataFrame({"subject": lanes.trial_subject, "trial": trial, "value": values})[lanes.scored]
    means = trials.groupby(["trial", "subject"])["value"].mean().groupby("trial").agg(["mean", "sem"])
    ax.plot(
        means.index,
        means["mean"],
        color=colour,
        label=label,
        linewidth=1.6,
        marker="." if len(means) < 13 else "",
    )
    if band:
        spread = 1.96 * means["sem"].fillna(0)
        ax.fill_between(means.index, means["mean"] - spread, means["mean"] + spread, color=colour, alpha=0.13, lw=0)

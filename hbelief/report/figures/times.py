"""Quantiles of response times, as the subjects gave them and as fitted learners predict them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hbelief.report import behaviour_wording as words
from hbelief.report.drawing import INK, WIDTH
from hbelief.report.figures.measures import LANE_TIME, as_band, as_bars, draw_key, draw_subjects


def time_predictions(checks: Sequence[pd.DataFrame], everyone: pd.DataFrame) -> Figure:
    """A row of panels for each learner in `checks`, on scales that suit `everyone`."""
    measures = list(everyone["measure"].unique())
    figure = Figure(figsize=(WIDTH, 1.0 + 2.1 * len(checks)))
    widths = [1.7 if name == "learning" else 1.0 for name in measures]
    axes = figure.subplots(len(checks), len(measures), squeeze=False, sharex="col", sharey=True, width_ratios=widths)
    n_levels = int(everyone["difficulty"].fillna(1).max())
    for row, check in zip(axes, checks, strict=True):
        for ax, name in zip(row, measures, strict=True):
            for quantile, cells in check[check["measure"] == name].groupby("quantile"):
                _quantile(ax, name, cells, f"{quantile:.0%}" * (ax is row[-1]))
            ax.tick_params(labelsize=8)
        row[0].set_ylabel("Seconds", fontsize=9)
        above = {"xycoords": "axes fraction", "xytext": (4, -2), "textcoords": "offset points", "va": "top"}
        row[0].annotate(check["learner"].iloc[0], (0, 1), fontsize=9.5, weight="bold", in_layout=False, **above)
        row[0].set_zorder(1)
    for top, bottom, name in zip(axes[0], axes[-1], measures, strict=True):
        top.set_title(words.TIME_TITLES[name])
        if name == "learning":
            bottom.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        else:
            levels = range(1, n_levels + 1)
            bottom.set_xticks(levels, [words.difficulty(level, n_levels) for level in levels])
            bottom.set_xlim(0.4, n_levels + 0.6)
        bottom.set_xlabel(LANE_TIME if name == "learning" else "Difficulty", fontsize=9)
    # A rare cell's interval can reach far up.
    shown = everyone[["observed", "lower", "upper"]].stack().clip(upper=1.5 * everyone["observed"].max())
    reach = shown.max() - shown.min()
    axes[0, 0].set_ylim(shown.min() - 0.06 * reach, shown.max() + 0.16 * reach)
    draw_key(figure, "outside upper center", with_chance=False)
    return figure


def _quantile(ax: Any, name: str, cells: pd.DataFrame, label: str) -> None:
    x = ((cells["first"] + cells["last"]) / 2 if name == "learning" else cells["difficulty"]).to_numpy()
    (as_band if name == "learning" else as_bars)(ax, x, cells)
    draw_subjects(ax, x, cells)
    beside = {"xytext": (7, 0), "textcoords": "offset points", "va": "center"}
    ax.annotate(label, (x[-1], cells["observed"].iloc[-1]), fontsize=8, color=INK, **beside)

"""The measures of behaviour: as the regressions estimate them, and as fitted learners predict them."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hbelief.report import behaviour_wording as words
from hbelief.report.drawing import COLOURS, FAINT, INK, POSTERIOR, WIDTH

_MISSED, _PREDICTED = "#c4281c", "#a9cde3"
LANE_TIME = "Trial within block and context"


def _middles(cells: pd.DataFrame) -> pd.Series:
    return (cells["first"] + cells["last"]) / 2


def regressions(cells: pd.DataFrame, best_known: bool) -> Figure:
    groups = list(cells["group"].unique())
    styles: dict[str, Any] = {
        group: {"color": COLOURS[place % len(COLOURS)], "marker": "os"[place // len(COLOURS)], "markersize": 4.5}
        for place, group in enumerate(groups)
    }
    measures = dict(list(cells.groupby("measure", sort=False)))
    sizes = cells[cells["measure"] == "staying"].groupby(["agency", "forgone", "outcome"]).size()
    height = max(3.0, 1.2 + len(sizes) * 0.11 + sizes.sum() * 0.11)
    figure = Figure(figsize=(WIDTH if len(measures) > 1 else WIDTH * 0.6, height))
    for ax, (name, own) in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures.items(), strict=True):
        (_estimated_staying if name == "staying" else _estimated_learning)(ax, own, styles)
        ax.set_title(f"Choosing {words.share_of(name, best_known)}")
    if len(groups) > 1:
        labels = [fill(group[:60], 30) for group in groups]
        handles = [Line2D([], [], **style) for style in styles.values()]
        figure.legend(handles, labels, loc="outside lower center", ncols=min(4, len(groups)), fontsize=9)
    return figure


def _estimated_staying(ax: Any, cells: pd.DataFrame, styles: dict[str, Any]) -> None:
    names = pd.Series([words.after(cell) for cell in cells.itertuples()], cells.index)
    order = pd.Index(names.unique())
    for place, (group, style) in enumerate(styles.items()):
        own = cells[cells["group"] == group]
        rows = order.get_indexer(names[own.index]) + 0.7 * ((place + 0.5) / len(styles) - 0.5)
        ax.hlines(rows, own["lower"], own["upper"], color=style["color"])
        ax.plot(own["mean"], rows, linestyle="", **style)
        ax.plot(own["observed"], rows, "|", color=INK, markersize=6)
    ax.plot(cells["chance"].groupby(names).mean()[order].repeat(2), _spans(len(order)), ":", color=FAINT, zorder=0)
    for row in range(1, len(order), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f4f7f9", zorder=-1)
    ax.set_yticks(range(len(order)), [f"after {outcome}" for outcome in order], fontsize=9)
    ax.set(xlim=(0, 1.02), ylim=(len(order) - 0.5, -0.5), xlabel="Probability")


def _spans(count: int) -> np.ndarray:
    """Both edges of each of `count` categories, for a line that steps from one to the next."""
    return (np.arange(count)[:, None] + [-0.5, 0.5]).ravel()


def _estimated_learning(ax: Any, cells: pd.DataFrame, styles: dict[str, Any]) -> None:
    for group, own in cells.groupby("group", sort=False):
        style = styles[group]
        ax.fill_between(_middles(own), own["lower"], own["upper"], color=style["color"], alpha=0.13, lw=0)
        ax.plot(_middles(own), own["mean"], **style)
        ax.plot(_middles(own), own["observed"], "_", color=INK, markersize=6)
    ax.plot(cells["chance"].groupby(_middles(cells)).mean(), ":", color=FAINT, zorder=0)
    ax.set(xlabel=LANE_TIME, ylabel="Probability")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def predictions(checks: Sequence[pd.DataFrame], everyone: pd.DataFrame) -> Figure:
    """A row of panels for each learner in `checks`, on scales that suit `everyone`."""
    measures = dict(list(everyone.groupby("measure", sort=False)))
    n_kinds = len(checks[0].query("measure == 'staying'"))
    widths = {"learning": 3.0, "staying": max(2.0, 0.45 * n_kinds), "preference": 1.7}
    top, bottom = 0.75, 0.6
    height = top + bottom + 1.4 * len(checks)
    # Laid out by hand, since a constrained layout of dozens of panels takes seconds.
    figure = Figure(figsize=(WIDTH, height), constrained_layout=False)
    margins = {"left": 0.05, "right": 0.97, "top": 1 - top / height, "bottom": bottom / height}
    grid = margins | {"wspace": 0.17, "hspace": 0.48, "width_ratios": [widths[name] for name in measures]}
    axes = figure.subplots(len(checks), len(measures), squeeze=False, gridspec_kw=grid)
    for row, check in zip(axes, checks, strict=True):
        for ax, (name, all_cells) in zip(row, measures.items(), strict=True):
            _against(ax, name, check[check["measure"] == name], labelled=ax in axes[-1])
            shown = all_cells[["observed", "lower", "upper", "chance"]].stack()
            ax.set_ylim(shown.min() - 0.05, shown.max() + 0.05)
            ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
            ax.tick_params(labelsize=8)
        row[0].set_title(check["learner"].iloc[0], loc="left", fontsize=9.5, weight="bold", pad=4)
    for ax, name in zip(axes[0], measures, strict=True):
        title = words.TITLES[name].replace("Preference a", "A")
        figure.text(sum(ax.get_position().intervalx) / 2, 1 - 0.48 / height, title, ha="center", fontsize=10.5)
    draw_key(figure, "upper center")
    return figure


def draw_key(figure: Figure, place: Any, with_chance: bool = True) -> None:
    key = {
        "subjects": Line2D([], [], color=INK, marker="o", markersize=4, linestyle=""),
        "subjects, missed": Line2D([], [], color=_MISSED, marker="X", markersize=7, linestyle=""),
        "learner": Line2D([], [], color=POSTERIOR),
        "its 95% interval": Patch(color=_PREDICTED),
    }
    key |= {"chance": Line2D([], [], color=FAINT, linestyle=":")} if with_chance else {}
    figure.legend(key.values(), key, loc=place, ncols=len(key), fontsize=8.5, borderaxespad=0)


def _against(ax: Any, name: str, cells: pd.DataFrame, labelled: bool) -> None:
    if name == "learning":
        x = _middles(cells).to_numpy()
        as_band(ax, x, cells)
        ax.plot(x, cells["chance"], ":", color=FAINT)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.set_xlabel(LANE_TIME * labelled, fontsize=9)
    else:
        x = np.arange(len(cells))
        as_bars(ax, x, cells)
        ax.plot(_spans(len(x)), cells["chance"].repeat(2), ":", color=FAINT)
        ax.set_xlim(-0.6, len(x) - 0.4)
        _name_cells(ax, name, cells, labelled)
    draw_subjects(ax, x, cells)


def as_band(ax: Any, x: np.ndarray, cells: pd.DataFrame) -> None:
    ax.fill_between(x, cells["lower"], cells["upper"], color=_PREDICTED, lw=0)
    ax.plot(x, cells["predicted"], color=POSTERIOR, linewidth=1.3)


def as_bars(ax: Any, x: np.ndarray, cells: pd.DataFrame) -> None:
    ax.bar(x, cells["upper"] - cells["lower"], 0.6, cells["lower"], color=_PREDICTED)
    ax.hlines(cells["predicted"], x - 0.3, x + 0.3, color=POSTERIOR, linewidth=1.3)


def draw_subjects(ax: Any, x: np.ndarray, cells: pd.DataFrame) -> None:
    missed = cells["missed"].to_numpy()
    ax.plot(x[~missed], cells["observed"][~missed], "o", color=INK, markersize=3.5)
    ax.plot(x[missed], cells["observed"][missed], "X", color=_MISSED, markersize=7, markeredgewidth=0)


def _name_cells(ax: Any, name: str, cells: pd.DataFrame, labelled: bool) -> None:
    places = np.arange(len(cells))
    ax.set_xticks(places, map(words.paid, cells.itertuples()) if name == "preference" else cells["outcome"])
    if not labelled:
        return
    pairs = pd.Series(places, cells.index).groupby([cells["agency"], cells["forgone"]]).mean()
    if name == "preference" or list(pairs.index) == [("free", "unseen")]:
        ax.set_xlabel("Context" if name == "preference" else "Last outcome", fontsize=9)
        return
    for (agency, forgone), middle in pairs.items():
        lines = [agency] * ("forced" in set(cells["agency"])) + [f"other {forgone}"] * (forgone != "unseen")
        place = {"xycoords": ("data", "axes fraction"), "xytext": (0, -19), "textcoords": "offset points"}
        ax.annotate("\n".join(lines), (middle, 0), ha="center", va="top", fontsize=8, **place)

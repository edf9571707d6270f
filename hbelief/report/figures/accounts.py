"""An estimate under every account that the search tried, against the account's support."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hbelief.report.drawing import COLOURS, INK, POSTERIOR, WIDTH
from hbelief.verdict.averaging import Search
from hbelief.verdict.findings import Estimate

_SYMMETRIC, _PLAIN, _BAND = COLOURS[2], COLOURS[1], "#e3e8ec"
_TICKS = [0, 5, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]


def across_accounts(search: Search, quoted: Mapping[str, Estimate]) -> Figure:
    """A panel for each quantity."""
    columns = min(2, len(quoted))
    rows = -(-len(quoted) // columns)
    figure = Figure(figsize=(WIDTH, 0.5 + 3.4 * rows))
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=True).flat)
    deepest = max(12.0, -1.4 * search.accounts["log_odds"].min())
    symmetric = search.accounts.query("not has_asymmetry")
    for ax, (quantity, estimate) in zip(axes, quoted.items(), strict=False):
        having = search.estimates(quantity)
        _panel(ax, having, symmetric[~symmetric["learner"].isin(having["learner"]) & search.needs_asymmetry(quantity)])
        ax.axvspan(estimate.lower, estimate.upper, color=_BAND, zorder=-1, linewidth=0)
        ax.set_xlabel(fill(quantity.replace(":", ": ", 1), 44))
        ax.set_yscale("symlog", linthresh=10, linscale=1.5)
        ax.set_yticks(ticks := [tick for tick in _TICKS if tick < deepest], [f"{tick:,}" for tick in ticks])
        ax.set_yticks([], minor=True)
        ax.set_ylim(deepest, -1.6)
    for ax in axes[::columns]:
        ax.set_ylabel("Log-probability behind the best")
    for spare in axes[len(quoted) :]:
        spare.remove()
    key = {
        "With no rival": Line2D([], [], color=_PLAIN, marker="s", markersize=5),
        "With rivals": Line2D([], [], color=POSTERIOR, marker="o", markersize=4),
        "With equal rates": Line2D([], [], color=_SYMMETRIC, marker="D", markersize=4, linestyle=""),
        "The verdict’s interval": Patch(color=_BAND),
    }
    figure.legend(key.values(), key, loc="outside upper center", ncols=4, fontsize=9)
    return figure


def _panel(ax: Axes, having: pd.DataFrame, at_zero: pd.DataFrame) -> None:
    behind, is_plain = -having["log_odds"], (having["learner"] == having["base"]).to_numpy()
    # Those with no say fade, so that their number does not outweigh the few that have one.
    strength = np.where(is_plain, 1, np.clip(1 - (behind - behind.min()) / 10, 0.2, 1))
    colours = to_rgba_array(np.where(is_plain, _PLAIN, POSTERIOR), strength)
    ax.hlines(behind, having["lower"], having["upper"], colors=colours.tolist(), linewidth=1.1)
    for which, marker, size in ((~is_plain, "o", 14), (is_plain, "s", 26)):
        ax.scatter(having["mean"][which], behind[which], size, colours[which], marker=marker, linewidths=0, zorder=3)
    ax.scatter(np.zeros(len(at_zero)), -at_zero["log_odds"], 16, _SYMMETRIC, marker="D", linewidths=0, zorder=4)
    ax.axvline(0, color=INK, linewidth=0.7, zorder=0)

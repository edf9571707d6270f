"""Heat maps of reward over two rates."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure

from hbelief._util.numerals import number
from hbelief.normative.peaks import peak
from hbelief.report.drawing import COLOURS, INK, WIDTH

KEY = (
    "Blue cells earn more than the best unbiased cell (circle, on the dashed diagonal) and orange ones less; "
    "the star is the best of all. Each panel has its own scale, which is stretched above white."
)
_GAIN_AND_LOSS = LinearSegmentedColormap.from_list("gain", ["#7a3300", COLOURS[1], "#ffffff", COLOURS[5], "#00456e"])
_MARK = {"markeredgecolor": INK, "markeredgewidth": 0.8, "linestyle": "", "clip_on": False, "zorder": 5}


def digits_for(size: float, significant: int) -> int:
    """The decimals that show this many significant digits of a number of that size."""
    return max(0, significant - 1 - math.floor(math.log10(size))) if size > 0 else significant


def heat_map(ax: Any, by_batch: xr.DataArray, first: str, second: str, rates: bool = True) -> None:
    """`first` runs upwards. Where the two are `rates`, white is the best cell in which they are equal."""
    means = by_batch.mean("batch").transpose(first, second).sortby([first, second])
    best, unbiased = peak(by_batch, first, second), peak(by_batch, first, second, 0) if rates else None
    low, high = float(means.min()), float(means.max())
    colours, norm, ticks = "viridis", Normalize(low, high), [low, high]
    if unbiased and high > low:
        # A gain or loss that is slight beside the landscape's whole relief stays pale.
        least = (high - low) / 20
        ticks = [min(low, unbiased.mean - least), unbiased.mean, max(high, unbiased.mean + least)]
        colours, norm = _GAIN_AND_LOSS, TwoSlopeNorm(ticks[1], ticks[0], ticks[2])  # type: ignore[assignment]
        ax.axline((unbiased.first, unbiased.first), slope=1, color=INK, linewidth=0.6, linestyle="--")
        ax.plot(unbiased.second, unbiased.first, marker="o", markersize=6, color="white", **_MARK)
    mesh = ax.pcolormesh(means[second], means[first], means, cmap=colours, norm=norm, zorder=0)
    if best:
        ax.plot(best.second, best.first, marker="*", markersize=10, color="#f0e442", **_MARK)
    corners = mesh.get_coordinates()
    ax.set(xlim=corners[0, [0, -1], 0], ylim=corners[[0, -1], 0, 1])
    ax.set_box_aspect(1)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes([1.03, 0, 0.05, 1]))
    digits = max(digits_for(max(abs(low), abs(high)), 3), digits_for(np.diff(ticks).min(), 1))
    ticks = [tick for tick in ticks if low <= tick <= high]
    bar.set_ticks(ticks, labels=[number(tick, digits) for tick in ticks], fontsize=7.5)
    bar.outline.set_linewidth(0.4)


def heat_maps(panels: Mapping[str, xr.DataArray], first: str, second: str, columns: int, rates: bool = True) -> Figure:
    """A titled panel for each (first, second, batch) array."""
    rows, size = -(-len(panels) // columns), min(WIDTH / columns, 4.6)
    lines = max(title.count("\n") for title in panels) + 1
    figure = Figure(figsize=(size * columns, rows * (0.7 * size + 0.17 * lines + 0.2) + 0.3))
    for place, (title, by_batch) in enumerate(panels.items()):
        ax = figure.add_subplot(rows, columns, place + 1)
        heat_map(ax, by_batch, first, second, rates)
        ax.set_title(title, fontsize=9)
        ax.tick_params(labelsize=8)
        ax.locator_params(nbins=5)
        ax.set_ylabel("" if place % columns else first, fontsize=9)
        ax.set_xlabel(second if place + columns >= len(panels) else "", fontsize=9)
    return figure

"""Reward over one or two of a sweep's dimensions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, TwoSlopeNorm
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from hbelief._util.errors import counted
from hbelief._util.numerals import number
from hbelief.normative.batches import mean_and_error
from hbelief.normative.peaks import peak
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import colour, ink, paper, thickness
from hbelief.report.glossary import SHARE
from hbelief.report.names import Quantity, quantity

KEY = (
    "Blue cells earn more than the best unbiased cell, which is the circle on the dashed diagonal, and orange ones "
    "less. The star is the best of all. Each map has its own scale, on which the gains are stretched."
)
FOR_COLOUR_BAR = 0.22
"""Inches above a map."""
REWARD = "mean reward per free choice"
_GAIN_AND_LOSS = LinearSegmentedColormap.from_list("gain", ["#7a3300", "#d55e00", "#ffffff", "#56b4e9", "#00456e"])


def digits_for(size: float, significant: int) -> int:
    """The decimals that show this many significant digits of a number of that size."""
    return max(0, significant - 1 - math.floor(math.log10(size))) if size > 0 else significant


def heat_map(ax: Axes, *, by_batch: xr.DataArray, first: Quantity, second: Quantity, rates: bool, title: str) -> None:
    """`first` runs upwards. Where the two are `rates`, the scale's middle is the best cell in which they are equal."""
    names = first.code, second.code
    means = by_batch.mean("batch").transpose(*names).sortby(list(names))
    best, unbiased = peak(by_batch, *names), peak(by_batch, *names, 0) if rates else None
    low, high = float(means.min()), float(means.max())
    colours, norm, ticks = "viridis", Normalize(low, high), [low, high]
    edged: dict[str, Any] = {"markeredgecolor": ink(), "markeredgewidth": 0.7, "clip_on": False, "zorder": 5}
    if unbiased and high > low:
        # A gain or loss that is slight beside the landscape's whole relief stays pale.
        least = (high - low) / 20
        ticks = [min(low, unbiased.mean - least), unbiased.mean, max(high, unbiased.mean + least)]
        colours, norm = _GAIN_AND_LOSS, TwoSlopeNorm(ticks[1], ticks[0], ticks[2])  # type: ignore[assignment]
        ax.axline((unbiased.first, unbiased.first), slope=1, color=ink(), linewidth=thickness(0.5), linestyle="--")
        marks.points(ax, unbiased.second, unbiased.first, paper(), "o", 1.2, **edged)
    mesh = ax.pcolormesh(
        means[second.code], means[first.code], means, cmap=colours, norm=norm, zorder=0, rasterized=True
    )
    if best:
        marks.points(ax, best.second, best.first, "#f0e442", "*", 2.2, **edged)
    corners = np.asarray(mesh.get_coordinates())
    ax.set(xlim=corners[0, [0, -1], 0], ylim=corners[[0, -1], 0, 1], title=title)
    ax.set(xlabel=second.short_label if _has_symbol(second) else second.label)
    ax.set(ylabel=first.short_label if _has_symbol(first) else first.label)
    inches_above = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    strip = ax.inset_axes((0, 0.06, 1, 0.05), transform=blended_transform_factory(ax.transAxes, inches_above))
    bar = ax.figure.colorbar(mesh, cax=strip, location="top")
    digits = max(digits_for(max(abs(low), abs(high)), 3), digits_for(np.diff(ticks).min(), 1))
    ticks = [tick for tick in ticks if low <= tick <= high]
    bar.set_ticks(ticks, labels=[number(tick, digits) for tick in ticks], fontsize="small")
    for label, tick in zip(bar.ax.get_xticklabels(), ticks, strict=True):
        label.set_horizontalalignment("left" if tick == norm.vmin else "right" if tick == norm.vmax else "center")
    bar.ax.tick_params(length=1.5, pad=1)
    bar.outline.set_linewidth(0.4)


def _has_symbol(named: Quantity) -> bool:
    return named.heading != named.title


def _table(panels: Mapping[str, xr.DataArray], dimensions: list[str]) -> pd.DataFrame:
    tables = {}
    for title, by_batch in panels.items():
        mean, error = (own.reset_coords(drop=True) for own in mean_and_error(by_batch))
        tables[title.replace("\n", ", ")] = xr.Dataset({"mean": mean, "se": error}).to_dataframe(dimensions)
    return pd.concat(tables, names=["panel"]).reset_index()


def heat_maps(
    panels: Mapping[str, xr.DataArray], first: str, second: str, columns: int, rates: bool = True,
    measure: str = REWARD, learner: str | None = None,
) -> Chart:  # fmt: skip
    """A titled panel for each (first, second, batch) array."""
    up, across = (quantity(name, learner) for name in (first, second))
    if rates:
        up, across = (replace(own, unit=SHARE) for own in (up, across))
    draw = partial(heat_map, first=up, second=across, rates=rates)
    return Chart(
        caption=f"Colour gives the {measure}."
        + "".join(f" {own.symbol} is the {own.name}." for own in (up, across) if _has_symbol(own)),
        alt=f"{counted(len(panels), 'heat map')} of the {measure}, over the {up.name} and the {across.name}.",
        data=_table(panels, [first, second]),
        panels=[partial(draw, by_batch=own, title=title) for title, own in panels.items()],
        across=max(2, columns),  # type: ignore[arg-type]
        square=True,
        headroom=FOR_COLOUR_BAR,
    )


def _profile(ax: Axes, *, by_batch: xr.DataArray, named: Quantity, measure: str, title: str) -> None:
    mean, error = mean_and_error(by_batch.sortby(named.code))
    ax.plot(mean[named.code], mean, marker=".", color=colour(0))
    marks.band(ax, mean[named.code], mean - 2 * error, mean + 2 * error, colour(0), 0.25)
    ax.set(title=title, xlabel=named.label, ylabel=measure.capitalize())


def profiles(panels: Mapping[str, xr.DataArray], along: str, measure: str, learner: str) -> Chart:
    """A titled panel for each (along, batch) array."""
    named = quantity(along, learner)
    return Chart(
        caption="Bands are two standard errors each way.",
        alt=f"The {measure} against the {named.name}.",
        data=_table(panels, [along]),
        panels=[
            partial(_profile, by_batch=own, named=named, measure=measure, title=title) for title, own in panels.items()
        ],
        across=1 if len(panels) == 1 else 3,
    )

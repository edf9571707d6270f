"""A chart at a given width. Margins follow from the labels' lengths, which costs far less than a constrained layout."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import AutoLocator, MaxNLocator
from matplotlib.transforms import Bbox

from hbelief.report.charts import lettering
from hbelief.report.charts.chart import DOUBLE_COLUMN, Chart

_EDGE, _RIGHT, _TICKS, _GAP = 0.05, 0.16, 0.08, 0.05
"""Inches: round a panel, for half of the last tick's label, for the ticks, and between labels."""
_MOST_FOR_ROWS = 0.46
"""The share of a panel's width that its rows' names may take."""


class Drawn(NamedTuple):
    figure: Figure
    panels: list[tuple[Axes, Bbox]]
    """Each with its labels' extent, in inches."""
    key: tuple[Legend, Bbox] | None


class _Key(NamedTuple):
    labels: list[str]
    columns: int
    width: float
    height: float


def grid_of(chart: Chart, width: float) -> tuple[int, int]:
    """Rows and columns, with the rows as even as they can be."""
    count = len(chart.panels)
    rows = -(-count // max(1, int(chart.across * width / DOUBLE_COLUMN + 0.1)))
    return rows, -(-count // rows)


def key_of(axes: Iterable[Axes]) -> dict[str, Any]:
    """Each label once, with its first artist."""
    found: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            found.setdefault(label, handle)
    return found


def lay_out(chart: Chart, width: float) -> Drawn:
    """In the house style, which asks for no layout of Matplotlib's. The key stands above the panels."""
    rows, columns = grid_of(chart, width)
    figure, cell = Figure((width, width)), width / columns
    axes = [figure.add_axes((0, 0, 1, 1)) for _ in chart.panels]
    for ax, draw in zip(axes, chart.panels, strict=True):
        draw(ax)
        _thin_ticks(ax, cell)
        lettering.wrap_rows(ax, _MOST_FOR_ROWS * cell)
    in_rows = [axes[row * columns : (row + 1) * columns] for row in range(rows)]
    heights = [max(_height(ax, chart, cell) for ax in row) for row in in_rows]
    # A label may reach a little beyond the ends of its axis.
    names = {ax: lettering.wrap_text(ax.yaxis.label, heights[n // columns] + 0.2) for n, ax in enumerate(axes)}
    lefts = {ax: _EDGE + names[ax] + _GAP * bool(names[ax]) + _of_ticks(ax) for ax in axes}
    # Rows' names would waste the panels above and below them.
    for column in range(columns):
        alike = [ax for ax in axes[column::columns] if lefts[ax] < 0.85 or chart.across == 1]
        lefts |= dict.fromkeys(alike, max((lefts[ax] for ax in alike), default=0))

    entries = key_of(axes)
    key = _fit_key(list(entries), width)
    boxes, down = {}, key.height
    for row, height in zip(in_rows, heights, strict=True):
        height = min(cell - lefts[ax] - _RIGHT for ax in row) if chart.square else height
        spans = {ax: height if chart.square else cell - lefts[ax] - _RIGHT for ax in row}
        top, bottom = np.max([_above_and_below(ax, cell, lefts[ax], spans[ax], height, chart) for ax in row], axis=0)
        for column, ax in enumerate(row):
            area = column * cell + lefts[ax], -(down + top + height), spans[ax], height
            boxes[ax] = area, (column * cell, -(down + top + height + bottom), cell, top + height + bottom)
        down += top + height + bottom

    figure.set_size_inches(width, down)
    panels = []
    for ax, (area, extent) in boxes.items():
        ax.set_position((area[0] / width, 1 + area[1] / down, area[2] / width, area[3] / down))
        panels.append((ax, Bbox.from_bounds(*extent).translated(0, down)))
    if not entries:
        return Drawn(figure, panels, None)
    box = Bbox.from_bounds(0, down - key.height, key.width, key.height)
    return Drawn(figure, panels, (_add_key(figure, entries.values(), key), box))


def key_alone(axes: Iterable[Axes], width: float) -> Figure:
    entries = key_of(axes)
    key = _fit_key(list(entries), width)
    _add_key(figure := Figure((width, key.height)), entries.values(), key)
    return figure


def _add_key(figure: Figure, handles: Iterable[Any], key: _Key) -> Legend:
    corner = _EDGE / figure.get_figwidth(), 1 - _EDGE / figure.get_figheight()
    return figure.legend(handles, key.labels, ncols=key.columns, loc="upper left", bbox_to_anchor=corner)


def _thin_ticks(ax: Axes, cell: float) -> None:
    """Ticks are most of what an axes costs. Their number must also be known before its size is."""
    for axis, count in ((ax.xaxis, 3 if cell < 2 else 4 if cell < 3 else 5 if cell < 4 else 8), (ax.yaxis, 4)):
        if isinstance(axis.get_major_locator(), AutoLocator):
            axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 2.5, 5, 10], min_n_ticks=min(3, count - 1)))


def _height(ax: Axes, chart: Chart, cell: float) -> float:
    if chart.square:
        return cell - 0.65
    labels, points = lettering.tick_labels(ax.yaxis), lettering.points_of(lettering.tick_text(ax.yaxis))
    tallest = max((lettering.height_of(label, points) for label in labels), default=0.0)
    return max(chart.height, len(labels) * max(tallest + 0.03, chart.row_height) * lettering.is_named(ax.yaxis))


def _of_ticks(ax: Axes) -> float:
    """The width of the y axis's."""
    labels = lettering.tick_labels(ax.yaxis)
    texts = [tick.label1 for tick in ax.yaxis.get_major_ticks(len(labels) if lettering.is_named(ax.yaxis) else 1)]
    points = max(map(lettering.points_of, texts), default=0.0)
    return _TICKS + max((lettering.width_of(label, points) for label in labels), default=0.0)


def _above_and_below(ax: Axes, cell: float, left: float, span: float, height: float, chart: Chart) -> Sequence[float]:
    """Wrap and place a panel's labels, and give the room that they need."""
    of_ticks = _TICKS + lettering.wrap_columns(ax, span)
    room, heights = cell - 2 * _EDGE, []
    for text in (ax.title, ax.xaxis.label):
        heights.append(lettering.wrap_text(text, room))
        # Centred on the plotting area, unless it would then leave the panel.
        half = lettering.width_of(text.get_text(), lettering.points_of(text)) / 2
        text.set_x((np.clip(left + span / 2, _EDGE + half, cell - _EDGE - half) - left) / span)
    ax.title.set_y(1 + chart.headroom / height)
    ax.xaxis.set_label_coords(ax.xaxis.label.get_position()[0], -(of_ticks + _GAP) / height)
    ax.yaxis.set_label_coords(-(_of_ticks(ax) + _GAP) / span, 0.5)
    title, label = heights
    return _EDGE + 0.1 + chart.headroom + title, of_ticks + _GAP + label + 2 * _EDGE


def _fit_key(labels: Sequence[str], width: float) -> _Key:
    """In as many columns as fit."""
    if not labels:
        return _Key([], 1, 0.0, 0.0)
    width -= 2 * _EDGE
    points, rc = mpl.rcParams["font.size"], mpl.rcParams
    em = points / 72
    handle, between = (rc["legend.handlelength"] + rc["legend.handletextpad"]) * em, rc["legend.columnspacing"] * em
    fitted = [lettering.wrapped(label, width - handle, points, 3) for label in labels]
    for count in range(len(fitted), 0, -1):
        columns = np.array_split(np.array(fitted, dtype=object), count)
        widths = [handle + between + max(lettering.width_of(label, points) for label in own) for own in columns]
        if sum(widths) - between <= width:
            break
    spacing = rc["legend.labelspacing"] * em
    tallest = max(sum(lettering.height_of(label, points) - 0.15 * em + spacing for label in own) for own in columns)
    return _Key(fitted, count, sum(widths) - between + 2 * _EDGE, _EDGE + tallest + 0.02)

"""A chart on the user's own axes, in the user's own style."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text

from hbelief._util.errors import InputError, counted
from hbelief.report.charts import lettering
from hbelief.report.charts.chart import DOUBLE_COLUMN, Chart
from hbelief.report.charts.layout import grid_of, key_of

type AxesLike = Axes | Sequence[Axes] | np.ndarray | None

_LABELS, _HOUSE_POINTS = 0.85, 8
"""The inches that a panel's labels take above and below it, at that size of font."""


def draw_on(chart: Chart, ax: AxesLike, chosen_by: str = "") -> Axes | np.ndarray:
    """`chosen_by` names the argument that selects among the panels."""
    axes: list[Any] = _new_axes(chart) if ax is None else list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(own, Axes) for own in axes):
        raise InputError(f"`ax` must be a Matplotlib Axes or several, but is {type(ax).__name__}.")
    if len(axes) != (count := len(chart.panels)):
        fewer = f", or choose the panels with `{chosen_by}`" * bool(chosen_by)
        raise InputError(
            f"This plot has {counted(count, 'panel')}, but `ax` has {len(axes)}. Give one for each{fewer}."
        )
    # Users' names stay text, whatever dollar signs they hold.
    with mpl.rc_context({"text.parse_math": False, "text.usetex": False}):
        for own, draw in zip(axes, chart.panels, strict=True):
            texts = (*own.get_children(), own.xaxis.label, own.yaxis.label)
            before = {text: text.get_text() for text in texts if isinstance(text, Text)}
            draw(own)
            _fit_labels(own, [text for text, was in before.items() if text.get_text() != was])
        if (key := key_of(axes)) and ax is None:
            columns = min(len(key), 4 if max(map(len, key)) < 20 and count > 1 else 2)
            axes[0].figure.legend(key.values(), key, loc="outside upper center", ncols=columns, frameon=False)
        elif key:
            axes[-1].legend(key.values(), key, fontsize="small")
    return axes[0] if count == 1 else np.array(axes, dtype=object)


def _new_axes(chart: Chart) -> list[Axes]:
    """From pyplot, so that a notebook or `plt.show` shows them. Several panels get the room that the font needs."""
    import matplotlib.pyplot as plt

    count, scale = len(chart.panels), mpl.rcParams["font.size"] / _HOUSE_POINTS
    rows, columns = grid_of(chart, DOUBLE_COLUMN)
    size = (scale * DOUBLE_COLUMN, scale * rows * (chart.height + _LABELS) + 0.3) if count > 1 else None
    figure = plt.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _fit_labels(ax: Axes, labels: Sequence[Text]) -> None:
    width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    lettering.wrap_rows(ax, 0.5 * width)
    lettering.wrap_columns(ax, width)
    for text in labels:
        lettering.wrap_text(text, 1.1 * (height if text is ax.yaxis.label else width))
    named = [text for axis in (ax.xaxis, ax.yaxis) if lettering.is_named(axis) for text in axis.get_ticklabels()]
    for text in (*labels, *named):
        text.set(parse_math=False, usetex=False)

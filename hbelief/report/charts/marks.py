"""What many panels are made of. A dot or a line is one artist for all its points, which is quick to draw and small."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from hbelief.report.charts.style import grey, ink, paper, size, thickness

MOST_IN_A_CLOUD, MOST_IN_A_SCATTER = 120, 400
"""Beyond these, dots hide each other and weigh on the page."""
LANE_TIME = "Trial within block and context"
REWARD = "units of reward"

type Direction = Literal["x", "y"]


def entry(ax: Axes, label: str, **style: Any) -> None:
    """A line of the key. Matplotlib would leave out a user's label that starts with an underscore."""
    ax.plot([], [], label="\N{ZERO WIDTH SPACE}" * label.startswith("_") + label, **style)


def band_entry(ax: Axes, label: str, colour: Any, alpha: float = 0.2) -> None:
    entry(ax, label, color=colour, alpha=alpha, linewidth=size(1.8), solid_capstyle="butt")


def band(ax: Axes, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, colour: Any, alpha: float = 0.16) -> None:
    ax.fill_between(np.asarray(x), np.asarray(lower), np.asarray(upper), color=colour, alpha=alpha, linewidth=0)


def segments(ax: Axes, x: Iterable[ArrayLike], y: Iterable[ArrayLike], **style: Any) -> None:
    """`x` and `y` each give where all the segments start and where they end."""
    starts_and_ends = np.broadcast_arrays(*(np.asarray(ends, dtype=float) for ends in (*x, *y)))
    gaps = np.full(starts_and_ends[0].shape, np.nan)
    across, up = (np.stack([*ends, gaps], axis=-1).ravel() for ends in (starts_and_ends[:2], starts_and_ends[2:]))
    ax.plot(across, up, linestyle="-", marker="", solid_capstyle="butt", **style)


def points(ax: Axes, x: ArrayLike, y: ArrayLike, colour: Any, marker: str = "o", times: float = 1, **more: Any) -> None:
    if np.size(x):
        style = {"color": colour, "marker": marker, "markersize": size(times), "linestyle": "", "zorder": 3}
        ax.plot(np.asarray(x, dtype=float), np.asarray(y, dtype=float), **style | more)


def intervals(
    ax: Axes, places: ArrayLike, rows: pd.DataFrame, colour: Any, along: Direction = "x", marker: str = "o",
    weight: float = 1.0,
) -> None:  # fmt: skip
    """The rows' `mean`, from `lower` to `upper`. The mark is hollow where they have a `trusted` that is false."""
    at, mean = np.asarray(places, dtype=float), rows["mean"].to_numpy(dtype=float)
    order = 1 if along == "x" else -1
    segments(ax, *[(rows["lower"], rows["upper"]), (at, at)][::order], color=colour, linewidth=thickness(weight))
    trusted = rows["trusted"].to_numpy(dtype=bool) if "trusted" in rows else np.ones(len(rows), dtype=bool)
    for which, face in ((trusted, colour), (~trusted, paper())):
        x, y = (mean[which], at[which])[::order]
        points(ax, x, y, colour, marker, markerfacecolor=face)


def subjects(ax: Axes, x: ArrayLike, y: ArrayLike, colour: Any) -> None:
    """Smaller and fainter as they crowd."""
    crowding = min(1.0, (40 / max(1, np.size(x))) ** 0.5)
    points(ax, x, y, colour, times=0.45 + 0.4 * crowding, alpha=0.25 + 0.35 * crowding, markeredgewidth=0, zorder=2)


def jitter(count: int, reach: float = 0.13) -> np.ndarray:
    return np.random.default_rng(0).uniform(-reach, reach, count) * (count > 1)


def cloud(ax: Axes, place: float, values: ArrayLike, colour: Any) -> None:
    """Subjects' values, upright: as dots or, where they are many, as a histogram of them all."""
    own = np.asarray(values, dtype=float)
    if len(own) <= MOST_IN_A_CLOUD:
        subjects(ax, place + jitter(len(own)), own, colour)
    elif np.isfinite(own).any():
        counts, edges = np.histogram(own[np.isfinite(own)], 30)
        reach = 0.18 * counts.repeat(2) / counts.max()
        ax.fill_betweenx(edges.repeat(2)[1:-1], place - reach, place + reach, color=colour, alpha=0.55, linewidth=0)


def cloud_in_words(count: int) -> str:
    if count > MOST_IN_A_CLOUD:
        return f"Each shape is a histogram of the {count:,} subjects."
    return "Each dot is one subject." if count > 1 else "The dot is the subject."


def some_of(rows: pd.DataFrame) -> pd.DataFrame:
    """As many as a scatter can show, at random and always the same."""
    return rows.sample(MOST_IN_A_SCATTER, random_state=0).sort_index() if len(rows) > MOST_IN_A_SCATTER else rows


def reference(ax: Axes, along: Direction, at: float = 0.0, **style: Any) -> None:
    """A line across the panel, at a value on that axis."""
    plain: dict[str, Any] = {"color": grey(0.6), "linewidth": thickness(0.55), "zorder": 1, "linestyle": "-"}
    (ax.axvline if along == "x" else ax.axhline)(at, marker="", **plain | style)


def chance(ax: Axes, x: ArrayLike, y: ArrayLike) -> None:
    style: dict[str, Any] = {"color": grey(0.55), "linestyle": ":", "linewidth": thickness(0.8)}
    ax.plot(np.asarray(x), np.asarray(y), zorder=1, label="Chance", **style)


def spans(count: int) -> np.ndarray:
    """Both edges of each of `count` categories, for a line that steps from one to the next."""
    return (np.arange(count)[:, None] + [-0.5, 0.5]).ravel()


def dodge(place: int, count: int, step: float = 0.2) -> float:
    """The shift of one among several marks in a category."""
    return min(step, 0.8 / count) * (place - (count - 1) / 2)


def name_rows(ax: Axes, labels: Iterable[str], striped: bool = False) -> None:
    """From the top down."""
    names = list(labels)
    ax.tick_params(axis="y", length=0)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    for row in range(1, len(names) * striped, 2):
        ax.axhspan(row - 0.5, row + 0.5, color=ink(), alpha=0.045, linewidth=0, zorder=0)


def name_columns(ax: Axes, labels: Iterable[str]) -> None:
    names = list(labels)
    ax.set_xticks(range(len(names)), names)
    ax.set_xlim(-0.5, len(names) - 0.5)


def whole_numbers(ax: Axes, along: Direction = "x") -> None:
    (ax.xaxis if along == "x" else ax.yaxis).set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def padded(values: ArrayLike, share: float = 0.06) -> tuple[float, float]:
    """Limits for panels that share a scale."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    margin = share * (high - low or abs(high) or 1.0)
    return low - margin, high + margin

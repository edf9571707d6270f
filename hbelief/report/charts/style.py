"""The house style, and the colours of whichever style is in force. Panels take all their colours from here."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.colors import to_hex, to_rgb, to_rgba
from matplotlib.rcsetup import cycler

POSTERIOR, MAP, THIRD = 0, 1, 2
"""Places in the colour cycle."""

# Okabe and Ito's colours, which stay apart under colour blindness, and then some of Paul Tol's muted scheme.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
_COLOURS += ["#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#ddcc77"]
_INK, _RULES = "#222222", "#666666"
_HOUSE: dict[Any, Any] = {
    # Verdana has nearly the widths of DejaVu, for readers of an SVG who lack that.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,
    "text.color": _INK,
    # Hinting would make text wider than the layout expects.
    "text.hinting": "no_hinting",
    "axes.labelcolor": _INK,
    "axes.titlesize": 8.5,
    # Left to Matplotlib, a title's place costs as much as drawing the axes.
    "axes.titley": 1.0,
    "axes.titlepad": 5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _RULES,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 12),
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.4,
    "legend.labelspacing": 0.35,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    **{
        f"{axis}tick.{part}": value
        for axis in "xy"
        for part, value in {
            "color": _RULES, "labelcolor": _INK, "labelsize": 7.5,
            "major.size": 2.5, "major.width": 0.6, "major.pad": 2.5,
        }.items()
    },
    # Text stays text in an editor, and users' names stay as they are, whatever dollar signs they hold.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "svg.hashsalt": "hbelief",
}  # fmt: skip


@contextmanager
def house_style() -> Iterator[None]:
    """Independent of the user's own Matplotlib settings, which are left as they were."""
    with matplotlib.style.context(["default", _HOUSE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def colour(place: int) -> Any:
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color") or [ink()]
    return cycle[place % len(cycle)]


def dashes(place: int) -> str:
    """What tells lines apart once the colours have run out."""
    return ("-", "--", "-.")[place // len(mpl.rcParams["axes.prop_cycle"]) % 3]


def ink() -> Any:
    return mpl.rcParams["text.color"]


def paper() -> Any:
    behind = mpl.rcParams["axes.facecolor"], mpl.rcParams["figure.facecolor"]
    return next((own for own in behind if to_rgba(own)[3]), "white")


def grey(strength: float = 0.45) -> str:
    """From the paper at 0 to the ink at 1."""
    return to_hex(tuple((1 - strength) * np.array(to_rgb(paper())) + strength * np.array(to_rgb(ink()))))


def thickness(times: float) -> float:
    return times * mpl.rcParams["lines.linewidth"]


def size(times: float) -> float:
    """Of a marker."""
    return times * mpl.rcParams["lines.markersize"]

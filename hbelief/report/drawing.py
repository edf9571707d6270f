"""The look of all figures, and their way into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#999999"]
# A default fit can have more learners than that. These are from Paul Tol's muted scheme.
COLOURS += ["#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#ddcc77"]
POSTERIOR, MAP = COLOURS[:2]
INK, FAINT = "#222222", "#b5b5b5"
WIDTH = 9.0
_DOTS_PER_INCH = 150
_LONGEST_WEBP_SIDE = 16_383

_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.prop_cycle": plt.cycler(color=COLOURS),
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    # Users' names stay text, whatever dollar signs they hold.
    "text.parse_math": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Independent of the user's own Matplotlib settings, which are left as they were."""
    with plt.style.context(["default", _STYLE]), plt.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        yield


def panels(count: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    """Up to three to a row."""
    columns = count if count <= 3 else 2 if count == 4 else 3
    rows = -(-count // columns)
    figure = Figure(figsize=(WIDTH if columns > 1 else WIDTH * 0.6, height * rows))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def dot_style(n_subjects: int) -> dict[str, Any]:
    """Smaller and fainter as subjects crowd."""
    crowding = min(1.0, (40 / n_subjects) ** 0.5)
    return {"s": 5 + 13 * crowding, "alpha": 0.15 + 0.45 * crowding, "linewidths": 0}


def embed(figure: Figure) -> dict[str, Any]:
    """What an <img> element needs. Lossless WebP has the pixels of a PNG in half the bytes."""
    saved, dpi = io.BytesIO(), min(_DOTS_PER_INCH, _LONGEST_WEBP_SIDE // max(figure.get_size_inches()))
    # With `lossless`, the method and quality only say how long to try.
    figure.savefig(saved, format="webp", dpi=dpi, pil_kwargs={"lossless": True, "method": 1, "quality": 10})
    plt.close(figure)
    source = f"data:image/webp;base64,{base64.b64encode(saved.getvalue()).decode()}"
    return {"source": source, "width": round(96 * figure.get_figwidth())}

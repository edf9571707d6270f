"""A figure as a plain value, which pages, exports and the plotting functions all draw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SINGLE_COLUMN, DOUBLE_COLUMN = 3.5, 7.1
"""A journal's widths in inches: 89 and 180 mm."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    id: str = ""
    """Stable, and safe as the stem of a file's name."""
    title: str = ""
    caption: str = ""
    alt: str = ""
    data: pd.DataFrame = field(repr=False)
    """The numbers that are drawn."""
    panels: Sequence[Callable[[Axes], None]] = field(repr=False)
    """Each draws on one axes, and labels what belongs in the key. As a `partial` of small tables, it can be pickled."""
    across: Literal[1, 2, 3, 4] = 2
    """How many panels fit side by side in a double column."""
    height: float = 1.6
    """Of each plotting area, in inches. It grows where rows' labels need more."""
    row_height: float = 0.0
    """The least for each named row."""
    square: bool = False
    """Whether each plotting area is as high as it is wide, whatever `height` says."""
    headroom: float = 0.0
    """Inches between a plotting area and its title, for a colour bar."""
    section: str = ""
    """The anchor of its part of the page."""
    learner: str = ""
    """The code name of the one that it is about, if any."""
    about: str = ""
    """What else tells it from its like, such as a predictor."""

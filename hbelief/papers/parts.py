"""What every reproduction's page is made of: the paper's statements, and figures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from hbelief.report.drawing import embed


class Statement[Check](NamedTuple):
    """Something that the paper says, and the checks that decide whether it is reproduced."""

    text: str
    ours: str
    """What we measured or found."""
    checks: Sequence[Check]
    in_headline: bool = False
    is_minor: bool = False
    """It has no place in the page's summary."""
    units: Sequence[str] = ()
    """What each method measures, where they do not all measure the same."""


class Picture(NamedTuple):
    image: dict[str, Any]
    """From `embed`."""
    title: str
    caption: str
    alt: str
    """What it shows, for a reader who cannot see it."""


def picture(figure: Figure, title: str, caption: str, alt: str) -> Picture:
    return Picture(embed(figure), title, caption, alt)

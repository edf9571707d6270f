"""A figure of a reproduction's page."""

from typing import Any, NamedTuple

from matplotlib.figure import Figure

from hbelief.report.drawing import embed


class Picture(NamedTuple):
    image: dict[str, Any]
    """From `embed`."""
    title: str
    caption: str


def picture(figure: Figure, title: str, caption: str) -> Picture:
    return Picture(embed(figure), title, caption)

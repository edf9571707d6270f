"""A figure of a reproduction's page."""

from typing import Any, NamedTuple


class Picture(NamedTuple):
    image: dict[str, Any]
    """From `embed`."""
    title: str
    caption: str

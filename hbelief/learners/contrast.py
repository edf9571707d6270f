"""A pair of rates to compare."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contrast:
    """Two rates whose difference, `first - second`, is reported as `name`.

    `positive` and `negative` finish the sentence "Subjects learn more from ..." for each sign.
    """

    name: str
    first: str
    second: str
    positive: str = "good news than from bad news"
    negative: str = "bad news than from good news"

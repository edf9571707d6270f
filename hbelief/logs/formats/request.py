"""What the reader of a file is told of the log that is wanted from it."""

from collections.abc import Sequence
from typing import NamedTuple

from hbelief.logs.rules.columns import ColumnMap


class Request(NamedTuple):
    mapping: ColumnMap
    """It has the names by which a header is told from a title, and the trials from a file's other contents."""
    axes: Sequence[str] = ()
    every_event: bool = False
    """Whether a trial lies on several rows, so that those without a response are needed too."""
    one_of_many: bool = False
    """Whether there are other files, so that this one may be one subject's."""

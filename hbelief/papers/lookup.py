"""`reproduce`: a paper's analyses, by its name."""

import os
from importlib import import_module
from typing import Any, Literal

from hbelief._util.errors import InputError, listing

_PAPERS = ("schubert2024", "lefebvre2022")


def reproduce(paper: Literal["schubert2024", "lefebvre2022"], out: str | os.PathLike[str], **options: Any) -> Any:
    """Repeat a paper's analyses, claim by claim, and write the report and its tables to the folder `out`.

    Args:
        options: `data`, `download`, `seed`, `workers`, `overwrite` and `progress`, as the command has them. Also
            `method` for schubert2024, and `full` and `scheduler` for lefebvre2022.

    Returns:
        For schubert2024, the `headline` and the table of `claims`. For lefebvre2022, that table.

    Example:
        >>> hb.reproduce("schubert2024", "schubert2024", method="map").headline
    """
    if paper not in _PAPERS:
        raise InputError(f"There is no reproduction of {paper!r}. Use one of {listing(_PAPERS)}.")
    return import_module(f"hbelief.papers.{paper}.reproduction").reproduce(out, **options)

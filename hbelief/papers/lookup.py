"""`reproduce`: a paper's analyses, by its name."""

import os
from importlib import import_module
from typing import Any, Literal

from hbelief._util.errors import InputError, listing

_PAPERS = ("schubert2024", "lefebvre2022")


def reproduce(paper: Literal["schubert2024", "lefebvre2022"], out: str | os.PathLike[str], **options: Any) -> Any:
    """Repeat a paper's analyses, claim by claim.

    Parameters
    ----------
    paper : {"schubert2024", "lefebvre2022"}
        The first refits the logs of Schubert et al. (2024), and the second repeats the simulations of Lefebvre et al.
        (2022).
    out : path
        A folder for the report and its tables.
    **options : various
        `data`, `download`, `seed`, `workers`, `overwrite` and `progress`, as `hbelief reproduce` has them. Also
        `method` for schubert2024, and `full` and `scheduler` for lefebvre2022.

    Returns
    -------
    tuple or pandas.DataFrame
        For schubert2024, a named tuple of the `headline` and the table of `claims`. For lefebvre2022, that table.

    Examples
    --------
    Without its download, this leaves out the one section that needs people's data.

    >>> claims = hb.reproduce("lefebvre2022", "lefebvre2022", download=False, workers=1)
    >>> set(claims.query("section == 'Fixed points'")["reproduced"])
    {'Yes'}
    """
    if paper not in _PAPERS:
        raise InputError(f"There is no reproduction of {paper!r}. Use one of {listing(_PAPERS)}.")
    return import_module(f"hbelief.papers.{paper}.reproduction").reproduce(out, **options)

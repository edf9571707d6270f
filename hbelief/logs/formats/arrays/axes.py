"""What runs along each axis of an array. Sizes cannot tell subjects from trials, so `--axes` is asked for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError, listing
from hbelief.logs import cells
from hbelief.logs.column_names import NUMBERED, is_likely
from hbelief.logs.formats.arrays.nested import Array
from hbelief.logs.formats.arrays.variables import are_a_logs, names_along
from hbelief.logs.formats.request import Request
from hbelief.logs.refusal import Refusal

COLUMNS = NUMBERED
"""The axis whose places hold different things, such as the choice and the reward."""


def axes_of(main: Array, arrays: Sequence[Array], name: str, request: Request) -> list[str]:
    """As far as they were said or are plain. The others are ""."""
    shape, n_axes = main.values.shape, main.values.ndim
    if request.axes:
        if len(request.axes) != n_axes:
            raise InputError(f"--axes names {len(request.axes)} axes, but {name} holds {main}, which has {n_axes}.")
        return list(request.axes)
    axes = [_standard(cells.header_key(axis)) for axis in main.axes]
    if n_axes == 1:
        return axes
    names = [names_along(main, axis, arrays) for axis in range(n_axes)]
    is_alone = sum(array.values.shape == shape for array in arrays) == 1
    is_matrix = n_axes - main.n_listed == 2 or n_axes == main.n_listed == 2
    if telling := [axis for axis in range(n_axes) if are_a_logs(names[axis])]:
        axes[telling[-1]] = COLUMNS
    elif not is_alone or main.is_named(request.mapping.names_of("choice")):
        return axes
    elif (is_matrix and shape[-1] <= shape[-2]) or (names[-1] and not axes[-1]):
        axes[-1] = COLUMNS
    elif is_matrix and names[-2] and main.labels[-2] is None:
        axes[-2] = COLUMNS
    else:
        raise _which_axes(main, axes, name, request, has_columns=True)
    return axes


def _standard(axis: str) -> str:
    if axis.startswith(("sub", "p")) and is_likely("subject", axis):
        return "subject"
    return axis if axis in ("block", "context", "trial") else ""


def with_axes(
    frame: pd.DataFrame, places: dict[int, Integers], main: Array, axes: Sequence[str], name: str, request: Request
) -> pd.DataFrame:
    """With a column for each named axis. `places` has each row's place along each.

    An axis with no name must be told by a column, such as the subjects' names, or be the only one left.
    """
    axes, made = list(axes), dict[str, object]()
    subjects, blocks = (request.mapping.names_of(role) for role in ("subject", "block"))

    def tells(key: str, place: Integers) -> bool:
        values = pd.Series(cells.text(frame[key]))
        return bool(values.groupby(place).nunique().max() == 1 and values.nunique() == len(np.unique(place)) > 1)

    for axis, place in places.items():
        keys = [key for key in frame if key in subjects] + [key for key in frame if is_likely("subject", key)]
        subject = next((key for key in keys if (key in subjects or key != "run") and tells(key, place)), None)
        if not axes[axis]:
            is_block = any(tells(key, place) for key in frame if key in blocks)
            axes[axis] = "subject" if subject else "block" if is_block else ""
        elif axes[axis] == "subject" and subject:
            made["subject"] = frame[subject]
        elif axes[axis] not in frame or frame[axes[axis]].nunique() < 2:
            labels = None if axes[axis] == "trial" else main.labels[axis]
            made[axes[axis]] = place + 1 if labels is None else np.array(labels, dtype=object)[place]
    if sum(not axes[axis] for axis in places) > ("trial" not in axes):
        raise _which_axes(main, axes, name, request)
    return frame.assign(**made)


def _which_axes(main: Array, axes: Sequence[str], name: str, request: Request, has_columns: bool = False) -> Refusal:
    shape, guess = main.values.shape, list(axes)

    def unnamed() -> list[int]:
        """The last first. Those that come from lists are seldom the trials or the columns."""
        places = [place for place, axis in enumerate(guess) if not axis][::-1]
        return [place for place in places if place >= main.n_listed] or places[:1]

    if "trial" not in guess:
        guess[max(unnamed(), key=shape.__getitem__)] = "trial"
    if has_columns and unnamed():
        guess[min(unnamed(), key=shape.__getitem__)] = COLUMNS
    outer = ["block", "context"] if request.one_of_many else ["subject", "block", "context"]
    spare = iter(axis for axis in outer if axis not in axes)
    guess = [axis or next(spare, f"axis{place + 1}") for place, axis in enumerate(guess)]
    sizes = ", ".join(f"{length:,} {axis}s" for length, axis in zip(shape, guess, strict=True))
    labels = main.labels[0] if main.n_listed else None
    return Refusal(
        f"{name} holds {main}, and does not say what runs along each axis. If that is {sizes}, pass --axes "
        f"{','.join(guess)}. If not, name the axes in their order: subject, block, context, trial, or {COLUMNS} for "
        "one whose places hold different things, such as the choice and the reward."
        + (f" The first has {listing(labels, 3)}; to read one alone, write {name}:{labels[0]}." if labels else ""),
        {"axes": guess},
    )

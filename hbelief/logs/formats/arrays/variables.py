"""Which of a file's arrays holds the trials, and which others name its columns."""

import re
from collections.abc import Sequence, Set

from hbelief._util.errors import InputError, in_prose
from hbelief.logs.cells import header_key
from hbelief.logs.column_names import is_likely
from hbelief.logs.formats.arrays.nested import Array

_OF_NAMES = re.compile(r"(?!.*(sub|part|stim|file|colou?r|cond)).*(name|col|head|label|var|field|legend).*")
_MOST_LABELS = 200


def main_array(arrays: Sequence[Array], name: str, part: str, responses: Set[str]) -> Array:
    """The array of choices, or the matrix that has a column of them. Choices may be named as in `responses`."""
    candidates = [array for array in arrays if array.values.ndim and array.values.size]
    if part:
        candidates = [array for array in candidates if f"{array.name.lower()}.".startswith(f"{part.lower()}.")]
    if not candidates:
        raise InputError(f"{name} holds no table, matrix or vector of trials.")
    named = [array for array in candidates if array.is_named(responses)]
    named = [array for array in named if array.key == "choice"] or named
    first, *rivals = [array for array in named if array.name.lower() in responses] or named or _likeliest(candidates)
    if rivals:
        variable = ".".join(first.path[:-1] if named else first.path) or first.name
        raise InputError(
            f"{name}: the trials may be those of {in_prose(map(str, [first, *rivals[:5]]), 'or')}. Say which, as in "
            f"{name}:{variable}. To read several, give the file once for each."
        )
    return first


def _likeliest(arrays: Sequence[Array]) -> list[Array]:
    """One of those that are named like a log's columns, or else the largest, with any that could as well be meant."""
    names: dict[tuple[int, ...], list[str]] = {}
    counts: dict[tuple[int, ...], int] = {}
    for array in arrays:
        labels = (str(label) for along in array.labels if along for label in along[:_MOST_LABELS])
        names.setdefault(array.values.shape, []).extend([array.key, *labels])
        counts[array.values.shape] = counts.get(array.values.shape, 0) + 1

    def promise(array: Array) -> tuple[bool, int, bool]:
        shape = array.values.shape
        return are_a_logs(names[shape]), array.values.size * counts[shape], is_likely("choice", array.key)

    best = max(arrays, key=promise)
    shape = best.values.shape
    if len(shape) == 1 or counts[shape] > 1:
        return [best]
    # Matrices with the same columns, and other numbers of rows, are phases or subjects.
    alike = (array for array in arrays if array.values.ndim == len(shape) and array.values.shape[-1] == shape[-1])
    return [best, *(array for array in alike if array is not best and not array.is_text)]


def are_a_logs(names: Sequence[str] | None) -> bool:
    return all(any(is_likely(role, header_key(name)) for name in names or ()) for role in ("choice", "reward"))


def names_along(main: Array, axis: int, arrays: Sequence[Array]) -> list[str] | None:
    """For an axis of different columns: its own labels, or a list of as many words that says what it is."""
    if (labels := main.labels[axis]) is not None:
        return [header_key(label or "") for label in labels]
    for array in arrays:
        *outer, length = array.values.shape or (0,)
        if array is main or length != main.values.shape[axis] or tuple(outer) != main.values.shape[: len(outer)]:
            continue
        if array.is_text and ((lists := array.values.reshape(-1, length).astype(str)) == lists[0]).all():
            words = list(map(header_key, lists[0]))
            if len(set(words)) == length and (_OF_NAMES.fullmatch(array.key) or are_a_logs(words)):
                return words
    return None

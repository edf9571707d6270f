"""Structs, cells and lists, however they are nested, as named arrays. Each list becomes an axis of what it holds."""

import math
import re
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, listing
from hbelief.logs.cells import header_key

type Node = Any
"""A dict, a list, an array, a number, a text or None."""
type Labels = tuple[Sequence[Any] | None, ...]


class Frame(dict[str, Node]):
    """A table's columns. Their rows need not match those of anything else in the file."""


class Labelled(NamedTuple):
    """An array as R keeps it, with labels along its axes and names for them."""

    values: np.ndarray
    labels: Labels
    axes: tuple[str, ...]


class Array(NamedTuple):
    path: tuple[str, ...]
    values: np.ndarray
    labels: Labels
    axes: tuple[str, ...]
    n_listed: int = 0
    """How many of the first axes come from lists."""
    present: Flags | None = None
    """False where it is padded, since the items of a list differed in length."""
    frame: tuple[str, ...] | None = None
    """The path of the table that it is a column of."""

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def key(self) -> str:
        return header_key(self.path[-1]) if self.path else ""

    @property
    def is_text(self) -> bool:
        return all(isinstance(cell, str) for cell in self.values.flat)

    @property
    def where_present(self) -> Flags:
        return np.ones(self.values.shape, dtype=bool) if self.present is None else self.present

    def is_named(self, names: Set[str]) -> bool:
        return self.key in names or header_key(self.name) in names

    def __str__(self) -> str:
        return f"{self.name or 'an array'} ({' × '.join(map(str, self.values.shape))})"


def only(node: Node, path: Sequence[str], name: str) -> Node:
    """What lies at a path, with the single values and the lists of words on the way, which may describe it."""
    if not path or node is None:
        return node
    if isinstance(node, list):
        return [only(item, path, name) for item in node]
    keys = list(node) if isinstance(node, dict) else []
    rest = ".".join(path).lower()
    if not (matches := [key for key in keys if f"{rest}.".startswith(f"{key.lower()}.")]):
        raise InputError(f"{name} has no variable {path[0]!r}. It has {listing(keys, 30) or 'none with a name'} there.")
    key = path[0] if path[0] in matches else matches[0]
    describing = {other: value for other, value in node.items() if _is_single(value) or _are_words(value)}
    return describing | {key: only(node[key], path[key.count(".") + 1 :], name)}


def arrays_in(node: Node, charge: Callable[[int], None], path: tuple[str, ...] = ()) -> Iterator[Array]:
    """`charge` is told the bytes that each list takes once its items are padded to one size."""
    if isinstance(node, Labelled):
        yield Array(path, *node)
    elif isinstance(node, dict):
        if keys := _alike(node):
            yield from _stacked([node[key] for key in keys], keys, charge, path)
        for key in (key for key in node if key not in keys):
            for array in arrays_in(node[key], charge, (*path, key)):
                yield array._replace(frame=path) if isinstance(node, Frame) and array.frame is None else array
    elif not isinstance(node, list):
        values = np.asarray(node, dtype=None if isinstance(node, np.ndarray) else object)
        yield Array(path, values, (None,) * values.ndim, ("",) * values.ndim)
    elif len(node) <= 1:
        yield from arrays_in(node[0] if node else None, charge, path)
    elif all(map(_is_single, node)):
        singles = [item[()] if isinstance(item, np.ndarray) else item for item in node]
        yield Array(path, np.array(singles, dtype=object), (None,), ("",), n_listed=1)
    elif len({isinstance(item, dict) for item in node if item is not None}) > 1:
        for number, item in enumerate(node, 1):
            yield from arrays_in(item, charge, (*path, str(number)))
    elif all(isinstance(item, dict) and all(map(_is_single, item.values())) for item in node):
        for key in dict.fromkeys(key for item in node for key in item):
            yield from arrays_in([item.get(key) for item in node], charge, (*path, key))
    else:
        yield from _stacked(node, None, charge, path)


def _is_single(node: Node) -> bool:
    return not node.ndim if isinstance(node, np.ndarray) else not isinstance(node, dict | list | Labelled)


def _are_words(node: Node) -> bool:
    flat = isinstance(node, list) or (isinstance(node, np.ndarray) and node.ndim == 1)
    return flat and all(_is_single(item) and isinstance(np.asarray(item).item(), str) for item in node)


def _alike(node: dict[str, Node]) -> list[str]:
    """The keys of a dict that is used as a list: of tables with the same columns, or of `s01`, `s02` and so on."""
    keys = [key for key, value in node.items() if not _is_single(value) and not _are_words(value)]
    if len(keys) < 2 or isinstance(node, Frame):
        return []

    def fields(item: Node) -> frozenset[str] | None:
        if isinstance(item, list):
            return frozenset(key for inner in item if isinstance(inner, dict) for key in inner) or None
        return frozenset(item) if isinstance(item, dict) else None

    kinds = {fields(node[key]) for key in keys}
    counted = len({re.sub(r"\d+", "0", key) for key in keys}) == 1
    return keys if counted or (len(kinds) == 1 and None not in kinds) else []


def _stacked(
    items: list[Node], labels: list[str] | None, charge: Callable[[int], None], path: tuple[str, ...]
) -> Iterator[Array]:
    by_path: dict[tuple[str, ...], dict[int, Array]] = {}
    for place, item in enumerate(items):
        for array in arrays_in(item, charge, path):
            if array.values.ndim or array.values.item() is not None:
                by_path.setdefault(tuple(map(str.lower, array.path)), {})[place] = array
    for parts in by_path.values():
        deepest = max(parts.values(), key=lambda array: (array.values.ndim, array.values.size))
        shapes = {
            place: (1,) * (deepest.values.ndim - part.values.ndim) + part.values.shape for place, part in parts.items()
        }
        shape = (len(items), *(max(lengths) for lengths in zip(*shapes.values(), strict=True)))
        charge(8 * math.prod(shape))
        numeric = all(part.values.dtype.kind == "f" for part in parts.values())
        values = np.full(shape, np.nan if numeric else None, dtype=float if numeric else object)
        present = np.full(shape, len(shape) == 1)
        for place, part in parts.items():
            within: Any = (place, *map(slice, shapes[place]))
            values[within] = part.values.reshape(shapes[place])[()]
            present[within] = True if part.present is None else part.present
        inner = tuple(
            along if all(axis < len(part.labels) and part.labels[axis] == along for part in parts.values()) else None
            for axis, along in enumerate(deepest.labels)
        )
        yield deepest._replace(
            values=values,
            labels=(labels, *inner),
            axes=("", *deepest.axes),
            n_listed=deepest.n_listed + 1,
            present=None if present.all() else present,
        )

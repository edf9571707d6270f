"""MATLAB's files, of any version, as plain dicts, lists and arrays."""

import math
import struct
import warnings
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.logs.cells import header_key
from hbelief.logs.column_names import is_likely
from hbelief.logs.formats.arrays.nested import Frame, Node
from hbelief.logs.formats.tables import as_written
from hbelief.logs.limits import Allowance
from hbelief.logs.rules.columns import ColumnMap

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_BYTES_AN_ITEM = 128
_BYTES_BY_CLASS = dict.fromkeys([1, 2, 3], _BYTES_AN_ITEM) | dict(
    zip([4, *range(6, 16)], [4, 8, 4, 1, 1, 2, 2, 4, 4, 8, 8], strict=True)
)
"""Of one place in a cell array, a struct, an object, a text, and an array of each kind of number."""
_FEWEST_LETTERS, _MOST_DISTINCT_LETTERS = 8, 10
_CHUNK = 2**14
"""Unpacked, this is at most a thousand times as much."""


def read_matlab(stored: Path, name: str, mapping: ColumnMap, allowance: Allowance) -> Node:
    import h5py

    of_trials = {source for role in ("choice", "reward", "context", "forced") for source in mapping.read_by(role)}

    @cache
    def is_of_trials(key: str) -> bool:
        return header_key(key) in of_trials or any(is_likely(role, header_key(key)) for role in ("choice", "reward"))

    try:
        (_charge_hdf5 if h5py.is_hdf5(stored) else _charge_compressed)(stored, name, allowance)
        # It warns of objects that it cannot make sense of, which hold no trials.
        with warnings.catch_warnings(action="ignore"):
            from matio import load_from_mat

            variables = load_from_mat(stored)
        named = {key: _plain(value) for key, value in variables.items() if not key.startswith("__")}
        return _spelled_out(named, is_of_trials)
    except InputError:
        raise
    except Exception as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{name} is damaged, or is not what its ending says: {error}") from error


def _charge_compressed(stored: Path, name: str, allowance: Allowance) -> None:
    """Up to version 7, each variable follows its type and its size, and may be compressed."""
    with stored.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(_HEADER_BYTES)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end, unpacker, content = file.tell() + size, zlib.decompressobj(), bytearray(tag * (kind != _COMPRESSED))
            while chunk := file.read(min(_CHUNK, end - file.tell())):
                content += unpacker.decompress(chunk) if kind == _COMPRESSED else chunk
                allowance.check(len(content) - size, name)
            allowance.spend(max(0, len(content) - size, _declared_bytes(content, order) - size), name)


def _declared_bytes(content: bytearray, order: str) -> int:
    """Room is made for an array as soon as its sizes are read. Those within it follow its flags, sizes and name."""
    total, at, read_tag = 0, 0, struct.Struct(f"{order}II").unpack_from
    while at + 8 <= len(content):
        kind, size = read_tag(content, at)
        at += 8
        if kind == _MATRIX and size and (each := _BYTES_BY_CLASS.get(read_tag(content, at + 8)[0] & 0xFF)):
            n_axes = read_tag(content, at + 16)[1] // 4
            total += each * math.prod(struct.unpack_from(f"{order}{min(n_axes, 32)}I", content, at + 24))
        # An element of up to four bytes lies within its tag, and others are padded to a multiple of eight.
        if kind != _MATRIX and not kind >> 16:
            at += size + -size % 8
    return total


def _charge_hdf5(stored: Path, name: str, allowance: Allowance) -> None:
    """Version 7.3 is HDF5, which could also have other files read in. MATLAB writes no such links."""
    import h5py

    def is_foreign(path: str, link: Any) -> bool | None:
        item = file[path] if isinstance(link, h5py.HardLink) else None
        return item is None or (isinstance(item, h5py.Dataset) and bool(item.external or item.is_virtual)) or None

    @cache
    def unpacked(item: Any) -> int:
        """What many cells refer to is read once for each."""
        if isinstance(item, h5py.Group):
            return _BYTES_AN_ITEM + sum(unpacked(item[key]) for key in item if key != "#refs#")
        allowance.check(item.nbytes - size, name)
        if h5py.check_ref_dtype(item.dtype):
            return int(item.nbytes) + sum(unpacked(file[reference]) for reference in item[()].flat)
        return _BYTES_AN_ITEM + int(item.nbytes)

    size = stored.stat().st_size
    with h5py.File(stored, "r") as file:
        if file.visititems_links(is_foreign):
            raise InputError(f"{name} has links to other places, which are not followed. Save it again from MATLAB.")
        allowance.spend(max(0, unpacked(file) - size), name)


def _plain(value: Any) -> Node:
    """None for what can hold no trials, such as a function or a sparse matrix."""
    if isinstance(value, pd.DataFrame):
        return Frame({str(key): _plain(np.asarray(column)) for key, column in value.items()})
    if isinstance(value, pd.Categorical):
        value = np.array([*value.categories, None], dtype=object)[value.codes]
    if isinstance(value, str | float | int | np.generic):
        return value
    if type(value) is not np.ndarray or not value.size or value.dtype.kind == "c":
        return None
    value = value.squeeze()
    if value.ndim and (value.dtype.names or value.dtype == object):
        return [_plain(item if value.ndim > 1 or not value.dtype.names else np.asarray(item)) for item in value]
    if value.dtype.names:
        return {key: _plain(value[key].item()) for key in value.dtype.names}
    if value.dtype == object:
        return _plain(value.item())
    if value.dtype.kind in "mM":
        return np.where(np.isnat(value), None, value.astype(str))
    return as_written(value)


def _spelled_out(node: Node, is_of_trials: Callable[[str], bool], key: str = "") -> Node:
    """`choice(trial) = 'L'` makes one text of all a subject's choices, such as 'LRRL'. A blank in it is a miss."""
    if isinstance(node, dict):
        return type(node)({own: _spelled_out(value, is_of_trials, own) for own, value in node.items()})
    if isinstance(node, list):
        return [_spelled_out(item, is_of_trials, key) for item in node]
    if not (isinstance(node, np.ndarray) and node.dtype.kind == "U" and is_of_trials(key)):
        return node
    letters = np.ascontiguousarray(node).view("U1").reshape(*node.shape, -1)
    # Words do not repeat so few letters so often.
    if letters.shape[-1] < _FEWEST_LETTERS or len(np.unique(letters)) > min(
        _MOST_DISTINCT_LETTERS, letters.shape[-1] // 3
    ):
        return node
    return np.where(np.isin(letters, ["", " "]), np.array(None), letters)

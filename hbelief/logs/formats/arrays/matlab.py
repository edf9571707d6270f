"""MATLAB's files, of any version, as plain dicts, lists and arrays."""

import struct
import warnings
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.logs.formats.arrays.nested import Frame, Node
from hbelief.logs.formats.tables import as_written
from hbelief.logs.limits import Allowance

_HEADER_BYTES = 128
_COMPRESSED = 15
_BYTES_AN_ITEM = 128
_CHUNK = 2**14
"""Unpacked, this is at most a thousand times as much."""


def read_matlab(stored: Path, name: str, allowance: Allowance) -> Node:
    import h5py

    try:
        (_charge_hdf5 if h5py.is_hdf5(stored) else _charge_compressed)(stored, name, allowance)
        # It warns of objects that it cannot make sense of, which hold no trials.
        with warnings.catch_warnings(action="ignore"):
            from matio import load_from_mat

            variables = load_from_mat(stored)
        return {key: _plain(value) for key, value in variables.items() if not key.startswith("__")}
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
            end, unpacker, unpacked = file.tell() + size, zlib.decompressobj(), 0
            while kind == _COMPRESSED and (chunk := file.read(min(_CHUNK, end - file.tell()))):
                unpacked += len(unpacker.decompress(chunk))
                allowance.check(unpacked - size, name)
            allowance.spend(max(0, unpacked - size), name)
            file.seek(end)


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

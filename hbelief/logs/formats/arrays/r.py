"""R's `.rds` and `.RData` files, as plain dicts, lists and arrays. Functions and environments are passed over."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.logs.formats.arrays.nested import Frame, Labelled, Node
from hbelief.logs.formats.labelled import with_labels
from hbelief.logs.limits import Allowance
from hbelief.logs.rules.columns import ColumnMap

_LATIN1 = 1 << 2


def read_r(stored: Path, name: str, mapping: ColumnMap, allowance: Allowance) -> Node:
    """The library's own conversion loses a matrix of text's shape, and stops at some functions in a workspace."""
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_data

    def charged(expand: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """R saves 1:n as three numbers."""

        def expanded(state: Any) -> Any:
            allowance.spend(8 * int(abs(state.value[0])), name)
            return expand(state)

        return expanded

    compact = {kind: charged(expand) for kind, expand in DEFAULT_ALTREP_MAP.items() if kind.startswith(b"compact")}
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = parse_data(stored.read_bytes(), altrep_constructor_dict={**DEFAULT_ALTREP_MAP, **compact})
        return _plain(parsed.object, mapping)
    except InputError:
        raise
    except Exception as error:
        raise_if_out_of_memory(error)
        raise InputError(
            f"{name} is damaged, or holds an object that cannot be read ({error}). Save the trials alone with saveRDS."
        ) from error


def _plain(item: Any, mapping: ColumnMap) -> Node:
    kind, attributes = item.info.type.name, dict(_pairs(item.attributes))
    if kind == "LIST":
        return {key: _plain(value, mapping) for key, value in _pairs(item)}
    names = _vector(attributes["names"]).tolist() if "names" in attributes else []
    if kind == "VEC":
        if "data.frame" in _classes(attributes):
            return _frame(dict(zip(names, item.value, strict=True)), mapping)
        items = [_plain(inner, mapping) for inner in item.value]
        if "dim" in attributes and len(shape := _vector(attributes["dim"])) == 2:
            return [items[row :: shape[0]] for row in range(shape[0])]
        return dict(zip(names, items, strict=True)) if all(names) and len(set(names)) == len(items) else items
    if kind not in ("LGL", "INT", "REAL", "STR"):
        return None
    values = _vector(item)
    if "dim" not in attributes:
        return values.squeeze() if values.size else None
    values = values.reshape(_vector(attributes["dim"]), order="F")
    labels, axes = [None] * values.ndim, [""] * values.ndim
    if dimnames := attributes.get("dimnames"):
        labels = [_vector(along).tolist() if along.info.type.name == "STR" else None for along in dimnames.value]
        axes = _vector(named).tolist() if (named := dict(_pairs(dimnames.attributes)).get("names")) else axes
    long = [place for place, length in enumerate(values.shape) if length > 1]
    return Labelled(values.squeeze(), tuple(labels[place] for place in long), tuple(axes[place] for place in long))


def _frame(items: dict[str, Any], mapping: ColumnMap) -> Frame:
    """The package haven keeps SPSS's and Stata's labels and missing codes as attributes."""
    codes, labels = {}, {}
    for name, item in items.items():
        attributes = dict(_pairs(item.attributes))
        words = dict(_pairs(attributes["labels"].attributes)).get("names") if "labels" in attributes else None
        if (words or {"na_values", "na_range"} & attributes.keys()) and "levels" not in attributes:
            own = pd.Series(_vector(item))
            if "na_values" in attributes:
                own = own.mask(own.isin(_vector(attributes["na_values"])))
            if "na_range" in attributes:
                own = own.mask(own.between(*_vector(attributes["na_range"])))
            codes[name] = own
            labels[name] = dict(zip(_vector(attributes["labels"]), _vector(words), strict=True)) if words else {}
    labelled = {name: column.to_numpy() for name, column in with_labels(codes, labels, mapping).items()}
    return Frame({name: _plain(item, mapping) for name, item in items.items()} | labelled)


def _vector(item: Any) -> np.ndarray:
    attributes = dict(_pairs(item.attributes))
    if item.info.type.name == "STR":
        return np.array([_text(inner) for inner in item.value], dtype=object)
    values, missing = np.ma.getdata(item.value), np.ma.getmaskarray(item.value)
    if "levels" in attributes and "factor" in _classes(attributes):
        return np.array([None, *_vector(attributes["levels"])], dtype=object)[np.where(missing, 0, values)]
    if "integer64" in _classes(attributes):
        whole = values.view(np.int64)
        return np.where(whole == np.iinfo(np.int64).min, None, whole.astype(object))  # type: ignore[call-overload]
    # R's NA is a NaN that NumPy warns of.
    missing = missing | np.isnan(values)
    return np.where(missing, np.nan, values) if missing.any() else values + 0


def _classes(attributes: dict[str, Any]) -> list[str]:
    return list(map(_text, attributes["class"].value)) if "class" in attributes else []  # type: ignore[arg-type]


def _pairs(pairlist: Any) -> Iterator[tuple[str, Any]]:
    while pairlist is not None and pairlist.info.type.name == "LIST":
        value, rest = pairlist.value
        if tag := pairlist.tag:
            yield _text((tag.referenced_object or tag).value) or "", value
        pairlist = rest


def _text(item: Any) -> str | None:
    """Text with no mark is in the encoding of the machine that saved it."""
    if item.value is None:
        return None
    try:
        return str(item.value.decode("latin-1" if item.info.gp & _LATIN1 else "utf-8"))
    except UnicodeDecodeError:
        return str(item.value.decode("cp1252", errors="replace"))

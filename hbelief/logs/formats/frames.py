"""Tables that are given in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from hbelief._util.errors import InputError


def as_frame(given: Any) -> pd.DataFrame | None:
    """From a DataFrame, an Arrow table, a dict of columns or a list of rows as dicts. None for anything else."""
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, list | tuple) and given and all(_is_row(row) for row in given):
        return pd.DataFrame(list(given), dtype=object)
    try:
        if isinstance(given, Mapping):
            columns = [values for values in given.values() if not pd.api.types.is_scalar(values)]
            return pd.DataFrame(dict(given)) if columns and not any(map(_is_table, columns)) else None
        # As floats, whole numbers beside an empty cell could lose digits.
        return pa.table(given).to_pandas(integer_object_nulls=True) if _is_table(given) else None
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"The {type(given).__name__} that was given is no table: {error}") from error


def frames_by_name(given: Any) -> dict[str, pd.DataFrame] | None:
    """From a dict of tables, or a list of them, whose names are then 1, 2 and so on. None for anything else."""
    if isinstance(given, Sequence) and not isinstance(given, str | bytes):
        given = dict(enumerate(given, 1))
    if not isinstance(given, Mapping) or not given:
        return None
    frames = {str(name): as_frame(table) for name, table in given.items()}
    return frames if len(frames) == len(given) and all(frame is not None for frame in frames.values()) else None


def _is_table(given: Any) -> bool:
    """Of pandas, Arrow, Polars or the like."""
    return hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns")


def _is_row(given: Any) -> bool:
    return isinstance(given, Mapping) and any(pd.api.types.is_scalar(value) for value in given.values())

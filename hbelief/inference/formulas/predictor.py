"""One predictor of a formula, such as `group` or `scale(age)`, evaluated on the conditions."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, listing, raise_if_out_of_memory
from hbelief.inference.formulas.labels import is_call
from hbelief.logs import cells

type Setting = tuple[float, Floats]
"""A weight, and values that the predictor is set to."""

_HALF_STEP = 0.02
_LABELLING_CALLS = ("C(", "T(", "S(", "B(", "binary(")


@dataclass(frozen=True, eq=False)
class Predictor:
    """Centred, and numbers scaled so that 1 is two standard deviations: priors then mean the same in any unit."""

    name: str
    columns: Sequence[str]
    """Those of the log that it reads."""
    labels: Sequence[str]
    values: Floats  # (condition, label)
    comparisons: Mapping[str, Sequence[Setting]]
    """By an effect's name, the settings whose weighted sum of outcomes is that effect."""
    baseline: str
    """What an effect is measured against, in words."""


def columns_read_by(parsed: Any) -> list[str]:
    return sorted(parsed.var_names - {""})


def evaluate(parsed: Any, table: pd.DataFrame, weights: Floats) -> Predictor:
    columns = columns_read_by(parsed)
    found = _evaluated(parsed, table[columns].apply(lambda column: _as_meant(column, parsed)))
    raw = np.asarray(found.value, dtype=np.float64).reshape(len(table), -1) if np.size(found.value) else None
    if raw is not None and not np.isfinite(raw).all() and (table[columns].nunique() > 1).any():
        bad = table[columns].iloc[np.isfinite(raw).all(axis=1).argmin()]
        raise InputError(f"The predictor {parsed.name!r} is not a finite number where it reads {listing(bad)}.")
    if raw is None or not np.ptp(raw, axis=0).max() > 0:
        raise InputError(
            f"The predictor {parsed.name!r} is constant: {' and '.join(columns)} is {listing(table[columns].iloc[0])} "
            "or gives the same value for every trial that was kept, so it has no effect to estimate. Remove it."
        )
    centre = weights @ raw
    if found.kind == "categoric":
        # The reference is the level that the coding leaves at 0, if there is one.
        coded = found.contrast_matrix.matrix
        reference = int(np.abs(coded).any(axis=1).argmin())
        comparisons = {
            f"{parsed.name}[{level}]": [(1.0, row - centre), (-1.0, coded[reference] - centre)]
            for number, (level, row) in enumerate(zip(found.levels, coded, strict=True))
            if number != reference
        }
        return Predictor(parsed.name, columns, found.labels, raw - centre, comparisons, f"{found.levels[reference]}")
    two_valued = np.array([len(np.unique(column)) <= 2 for column in raw.T])
    unit = np.where(two_valued, np.ptp(raw, axis=0), 2 * np.sqrt(weights @ (raw - centre) ** 2))
    values = (raw - centre) / np.where(unit > 0, unit, 1)
    comparisons = {}
    for place, label in enumerate(found.labels):
        own, high, low = values[:, place], values.copy(), values.copy()
        high[:, place], low[:, place] = (
            (own.max(), own.min()) if two_valued[place] else (own + _HALF_STEP, own - _HALF_STEP)
        )
        gap = (high[0, place] - low[0, place]) * unit[place] or 1.0
        comparisons[label] = [(1 / gap, high), (-1 / gap, low)]
    return Predictor(parsed.name, columns, found.labels, values, comparisons, "")


def _as_meant(column: pd.Series, parsed: Any) -> pd.Series:
    """`block` and `context` are labels, but count as numbers in a call such as `scale(block)`."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or parsed.name.startswith(_LABELLING_CALLS):
        return column
    numbers = cells.numbers(column.array)
    if not (words := column[np.isnan(numbers)].unique()).size:
        return pd.Series(numbers) if is_call(parsed) else column
    if len(words) < column.nunique() / 2:
        raise InputError(
            f"The predictor {column.name!r} holds numbers, but also {listing(words)}. Correct that, or write "
            f"C({column.name}) if its values are labels."
        )
    return column


def _evaluated(parsed: Any, table: pd.DataFrame) -> Any:
    from formulae.environment import Environment

    found = deepcopy(parsed)
    try:
        # formulae prints its failures as well as raising them.
        with np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
            found.set_type(table, *([Environment([{"np": np}])] if is_call(found) else []))
            if found.kind not in ("numeric", "categoric"):
                raise ValueError("only numbers and labels can be predictors")
            found.set_data(False)
            np.reshape(found.value, (len(table), np.size(found.value) // len(table)))
    except Exception as error:
        raise_if_out_of_memory(error)
        labels = [name for name in table if isinstance(table[name].dtype, pd.CategoricalDtype)]
        hint = f" {labels[0]!r} holds the labels {listing(table[labels[0]].cat.categories)}." if labels else ""
        if isinstance(error, KeyError):
            hint = " There is no such function. NumPy's are written like np.log(dose)."
        raise InputError(f"Cannot evaluate the predictor {parsed.name!r}: {str(error).rstrip('.')}.{hint}") from error
    return found

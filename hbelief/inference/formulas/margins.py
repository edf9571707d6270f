"""The settings at which a predictor's groups and slopes are drawn."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief.inference.formulas.design import Design, Scenario

_POINTS_ON_A_SLOPE = 12
_MOST_LINES = 4


class Margin(NamedTuple):
    """Everyone's `column` set to `value`, and their `by` to `by_value` where the two interact."""

    column: str
    value: str
    position: float
    """On a numeric axis; NaN for a label."""
    by: str
    by_value: str
    scenario: Scenario


def margins_of(design: Design) -> list[Margin]:
    read = [predictor.columns for predictor in design.predictors.values()]
    columns = [name for name in design.conditions.table if [name] in read]
    margins = []
    for column in columns:
        partners = [
            other
            for term in design.fixed_terms
            if column in (in_term := [design.predictors[name].columns[0] for name in term.predictors])
            for other in in_term
            if other != column and other in columns and design.conditions.table[other].nunique() <= _MOST_LINES
        ]
        by = partners[0] if partners else ""
        for by_value, _, held in _settings(design, by) if by else [("", np.nan, {})]:
            margins += [Margin(column, *at[:2], by, by_value, {**held, **at[2]}) for at in _settings(design, column)]
    return margins


def _settings(design: Design, column: str) -> list[tuple[str, float, Scenario]]:
    """Observed values of the column, each with what every predictor made from it is there."""
    own = {name: predictor for name, predictor in design.predictors.items() if predictor.columns == [column]}
    distinct = design.conditions.table[column].drop_duplicates().sort_values()
    numeric = (
        pd.api.types.is_numeric_dtype(distinct) and len(distinct) > 2 and not any(e.baseline for e in own.values())
    )
    if numeric:
        evenly = np.linspace(distinct.iloc[0], distinct.iloc[-1], _POINTS_ON_A_SLOPE)
        distinct = distinct.iloc[np.unique(np.abs(distinct.to_numpy() - evenly[:, None]).argmin(axis=1))]
    return [
        (
            str(value),
            float(value) if numeric else np.nan,
            {name: predictor.values[row] for name, predictor in own.items()},
        )
        for row, value in distinct.items()
    ]

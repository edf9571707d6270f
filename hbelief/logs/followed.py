"""Columns that follow from the choice, where a log also says what any other choice would have led to.

Beside a column `X`, that is in `X_<option>`. After two choices, the reward is in `payoff2_<first>_<second>`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief.logs.column_names import STANDARD
from hbelief.logs.inputs import Input

if TYPE_CHECKING:
    from hbelief.logs.lanes import Lanes

AFTER_TWO_CHOICES = "payoff2"


def option_numbers(lanes: Lanes) -> Floats:
    """(trial, option) labels as numbers, and NaN for any that is none."""
    codes, labels = pd.factorize(lanes.option_keys.ravel())
    return pd.to_numeric(labels, errors="coerce").astype(np.float64)[codes].reshape(lanes.chosen.shape)


def as_read(source: Input, numbers: Floats, lanes: Lanes) -> Floats:
    """What a learner reads of a column that holds these numbers."""
    if source.kind == "number":
        return numbers
    if source.kind == "equals":
        return np.where(np.isnan(numbers), np.nan, numbers == pd.to_numeric(source.label, errors="coerce"))
    return np.where(np.isnan(numbers[:, None]), np.nan, numbers[:, None] == option_numbers(lanes))


def alternatives_in(lanes: Lanes) -> dict[str, Floats]:
    """By column, the (trial, option) numbers that each choice leads to. They agree with what the real one led to."""
    table = pd.DataFrame() if lanes.columns is None else lanes.columns.table
    numeric = {name for name in table if pd.api.types.is_numeric_dtype(table[name])}
    labelled = {name.rpartition("_")[0] for name in table if name not in numeric}
    found = {}
    for name in sorted({name.rpartition("_")[0] for name in numeric} & numeric - labelled - {*STANDARD}):
        of_options, met = (lanes.read(Input(kind, name)) for kind in ("of_option", "number"))
        is_complete = np.isfinite(of_options[lanes.offered & lanes.played[:, None]]).all()
        if is_complete and (of_options == met[:, None])[lanes.chosen & ~np.isnan(met[:, None])].all():
            found[name] = np.nan_to_num(of_options)
    return found


def payoffs_after_two_choices(lanes: Lanes, second: str) -> dict[str, Floats] | None:
    """By the first option's label, the (trial, second option) outcomes, if they agree with those that were shown."""
    labels = sorted(set(lanes.option_keys.flat))
    names = {f"{AFTER_TWO_CHOICES}_{first}_{then}" for first in labels for then in labels}
    if lanes.columns is None or not names <= set(lanes.columns.table) or np.isnan(option_numbers(lanes)).any():
        return None
    payoffs = {
        first: lanes.scale.as_seen(lanes.read(Input("of_option", f"{AFTER_TWO_CHOICES}_{first}"))) for first in labels
    }
    made, shown = lanes.read(Input("named_in", second)) == 1, lanes.chosen & lanes.shown
    for first, own in payoffs.items():
        here = shown & (lanes.option_keys == first) & made.any(axis=1, keepdims=True)
        paid = own[made & here.any(axis=1, keepdims=True)]
        if np.isnan(own).any() or not np.allclose(paid, lanes.outcome[here], rtol=0, atol=1e-6):
            return None
    return payoffs


def is_settled_by_the_offer(lanes: Lanes, column: str) -> bool:
    """Whether it is the same wherever a lane offers the same options, as the name of a pair is."""
    offers = np.packbits(lanes.offered, axis=1)
    cells = pd.DataFrame(offers).assign(lane=lanes.trial_lane, code=lanes.codes(column))[lanes.played]
    return not cells.drop_duplicates().duplicated(list(cells.columns[:-1])).any()

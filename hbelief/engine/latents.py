"""Trial-wise values, prediction errors and choice probabilities, in the log's own units."""

import numpy as np
import pandas as pd

from hbelief.arrays import Flags, Floats
from hbelief.engine.likelihood import Likelihood
from hbelief.logs.log import ChoiceLog

_CELLS_AT_ONCE = 500_000
_MOST_LABELLED_COLUMNS = 32


def latents(log: ChoiceLog, likelihood: Likelihood, points: Floats) -> pd.DataFrame:
    """One row per trial, in the log's order, averaged over `points` of shape (point, parameter, subject)."""
    lanes = log.lanes
    probabilities = np.zeros(lanes.chosen.shape)
    states = np.zeros((*lanes.chosen.shape, len(likelihood.step.state)))
    at_once = max(1, _CELLS_AT_ONCE // lanes.chosen.size)
    for first in range(0, len(points), at_once):
        trace = likelihood.trace(points[first : first + at_once])
        probabilities += trace.probabilities.sum(axis=0) / len(points)
        states += trace.states.sum(axis=0) / len(points)

    named = zip(likelihood.step.state_names, np.moveaxis(states, -1, 0), strict=True)
    by_name = {name: state for name, state in named if not name.startswith("_")}
    other = lanes.offered & ~lanes.chosen
    columns = {"p_choice": _the_one(probabilities, lanes.chosen)}
    per_option = {"p": probabilities}
    if "value" in by_name:
        error = np.where(lanes.shown, lanes.outcome - by_name["value"], np.nan) * log.span
        per_option["value"] = by_name["value"] = log.scale.in_log_units(by_name["value"])
        columns["prediction_error"] = _the_one(error, lanes.chosen)
        if (lanes.shown & other).any():
            columns["prediction_error_unchosen"] = _the_one(error, other)
    for name, state in by_name.items():
        columns |= {
            f"{name}_chosen": _the_one(state, lanes.chosen),
            f"{name}_unchosen": _the_one(state, other),
        }
    labels = sorted(set(log.option_labels.flat) - {""})
    if len(labels) <= _MOST_LABELLED_COLUMNS:
        for name, values in per_option.items():
            for label in labels:
                columns[f"{name}[{label}]"] = _the_one(values, (log.option_labels == label)[lanes.trial_lane])
    return _identifiers(log).join(pd.DataFrame(columns, index=log.rows), how="inner").reset_index(drop=True)


def _the_one(values: Floats, which: Flags) -> Floats:
    """The value of the one option marked on each trial; NaN where none or several are."""
    return np.where(which.sum(axis=1) == 1, np.where(which, values, 0).sum(axis=1), np.nan)


def _identifiers(log: ChoiceLog) -> pd.DataFrame:
    table = log.table
    if "trial" not in table:
        table = table.assign(trial=table.groupby([n for n in ("subject", "block") if n in table]).cumcount() + 1)
    scored = pd.Series(log.lanes.scored.astype(np.int8), index=log.rows).reindex(table.index, fill_value=0)
    names = [name for name in ("subject", "block", "context", "trial", "choice", "reward", "forced") if name in table]
    return table[names].assign(scored=scored)

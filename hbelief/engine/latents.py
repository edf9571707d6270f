"""Trial-wise values, prediction errors and choice probabilities, in the log's own units."""

from collections import defaultdict

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.step import response
from hbelief.logs.log import ChoiceLog
from hbelief.logs.times import time_name

_CELLS_AT_ONCE = 500_000
_MOST_LABELLED_COLUMNS = 32
_IDENTIFIERS = ("subject", "block", "context", "trial", "choice", "reward", "forced", "scored", "learner", "estimate")


def latents(log: ChoiceLog, likelihood: Likelihood, points: Floats) -> pd.DataFrame:
    """One row per trial, in the log's order, averaged over `points` of shape (point, parameter, subject)."""
    lanes, binding = log.lanes, likelihood.binding
    at_once = max(1, _CELLS_AT_ONCE // lanes.chosen.size)
    means: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(()))
    for first in range(0, len(points), at_once):
        trace = likelihood.trace(points[first : first + at_once])
        groups = {"p": {"": trace.probabilities}, "later": trace.later_choices}
        groups["state"] = trace.of_rule | trace.states
        groups["outcome"] = {} if trace.coded_outcome is None else {"": trace.coded_outcome}
        for group, traced in groups.items():
            for name, values in traced.items():
                means[group, name] = means[group, name] + values.sum(axis=0) / len(points)

    by_name = {name: state for (group, name), state in means.items() if group == "state" and not name.startswith("_")}
    made = ~binding["missed"]

    def sides(state: str) -> tuple[Flags, Flags]:
        """The option that was chosen from this state, and the others."""
        column = binding.step.stage_of(state).column if state in binding.step.states else "choice"
        chosen = lanes.chosen if column == "choice" else binding.values[response(column)] & made[:, None]
        return chosen, lanes.offered & ~chosen

    per_option = {"p": means["p", ""]}
    columns = {"p_choice": _the_one(per_option["p"], lanes.chosen)}
    columns |= {f"p_{name}": np.where(made, p, np.nan) for (group, name), p in means.items() if group == "later"}
    columns |= {time_name(column): lanes.response_times(column) for column in binding.step.timed_columns}
    if "value" in by_name and by_name["value"].ndim == 2:
        if not binding.step.reads_raw_outcomes:
            by_name["value"] = log.scale.in_log_units(by_name["value"])
        per_option["value"] = by_name["value"]
        outcome = log.scale.in_log_units(means.get(("outcome", ""), binding["outcome"]))
        error, (chosen, other) = np.where(binding["shown"], outcome - by_name["value"], np.nan), sides("value")
        # The log's outcome belongs to its first choice.
        if chosen is lanes.chosen:
            columns["prediction_error"] = _the_one(error, chosen)
            if (lanes.shown & other).any():
                columns["prediction_error_unchosen"] = _the_one(error, other)
    for name, state in by_name.items():
        if state.ndim == 1:
            columns[name if name not in _IDENTIFIERS else f"{name}_state"] = state
        else:
            chosen, other = sides(name)
            columns |= {f"{name}_chosen": _the_one(state, chosen), f"{name}_unchosen": _the_one(state, other)}
            per_option |= {name: state} if (other.sum(axis=1) > 1).any() else {}
    labels = sorted(set(log.option_labels.flat) - {""})
    if len(labels) <= _MOST_LABELLED_COLUMNS:
        for name, values in per_option.items():
            for label in labels:
                columns[f"{name}[{label}]"] = _the_one(values, (log.option_labels == label)[lanes.trial_lane])
    return (
        _identifiers(log, binding["scored"])
        .join(pd.DataFrame(columns, index=log.rows), how="inner")
        .reset_index(drop=True)
    )


def _the_one(values: Floats, which: Flags) -> Floats:
    """The value of the one option marked on each trial; NaN where none or several are."""
    return np.where(which.sum(axis=1) == 1, np.where(which, values, 0).sum(axis=1), np.nan)


def _identifiers(log: ChoiceLog, scored: Flags) -> pd.DataFrame:
    table = log.table
    if "trial" not in table:
        table = table.assign(trial=table.groupby([n for n in ("subject", "block") if n in table]).cumcount() + 1)
    table = table.assign(scored=pd.Series(scored.astype(np.int8), index=log.rows).reindex(table.index, fill_value=0))
    return table[[name for name in _IDENTIFIERS[:8] if name in table]]

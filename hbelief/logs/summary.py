"""What was understood of a log, in words: for `hbelief check` and the report."""

import numpy as np

from hbelief._util.errors import counted
from hbelief.logs.log import ChoiceLog


def _between(values: np.ndarray) -> str:
    low, high = values.min(), values.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def summarise(log: ChoiceLog) -> dict[str, str]:
    table, lanes, reading = log.table, log.lanes, log.reading
    played = np.asarray(table["choice"] != "")
    with_choice = table[played]

    def per_subject(name: str) -> str:
        return _between(with_choice.groupby("subject")[name].nunique().to_numpy())

    sources, (worst, best), scale = reading.sources, log.extremes, log.scale
    lines = {
        "Source": sources[0] if len(sources) == 1 else f"{counted(len(sources), 'file')}, from {sources[0]} on",
        "Subjects": f"{len(log.subjects):,}" + (f", and {len(log.left_out):,} left out" if log.left_out else ""),
        "Trials": f"{len(table):,} ({_between(table['subject'].value_counts().to_numpy())} per subject)",
        "Choices scored": f"{lanes.scored.sum():,}",
        "Missed": f"{(~played).sum():,}",
        "Forced": f"{with_choice['forced'].sum() if 'forced' in table else 0:,}",
        "Without feedback": f"{with_choice['reward'].isna().sum():,}",
        "Forgone outcomes shown": f"{lanes.forgone.sum():,}",
        "Options": f"{lanes.n_options}",
        "Blocks": f"{per_subject('block')} per subject; values reset at each"
        if "block" in table
        else "none; values never reset",
        "Contexts": f"{per_subject('context')} per subject" if "context" in table else "one",
        "Outcomes": f"{worst:g} to {best:g}; values start at {log.initial_value:g}",
    }
    if ((on_offer := lanes.offered.sum(axis=1)) < lanes.n_options).any():
        lines["Options"] += f" ({_between(on_offer)} on offer at a time)"
    if log.has_own_scale:
        lines["Scale"] = f"learners see {scale.low:g} as 0 and {scale.high:g} as 1"
    optional = {
        "Columns": "; ".join(f"{name}={rule}" for name, rule in reading.columns.items()),
        "Axes": ", ".join(reading.axes),
        "A trial starts where": reading.trial_start,
        "Covariates": reading.covariates,
        "Read as missed": ", ".join(reading.missed),
        "Read as no outcome": ", ".join(reading.no_outcome),
        "Read as real outcomes": ", ".join(reading.real_outcome),
        "Kept where": reading.where,
        "Scored where": reading.score_where,
        "Rows skipped": "; ".join(f"{count:,} {why}" for why, count in reading.skipped.items()),
    }
    return lines | {name: line for name, line in optional.items() if line}

"""The options that a log still needs after `ChoiceLog.write`, since the standard format has no place for them."""

from collections.abc import Sequence

import numpy as np

from hbelief.logs.doubts.clocks import trials_run_on
from hbelief.logs.doubts.codes import doubtful_outcomes, shown_outcomes
from hbelief.logs.log import ChoiceLog


def still_needed(log: ChoiceLog) -> str:
    reading, table = log.reading, log.table
    numbers: dict[str, Sequence[float | None]] = {
        "--options": [reading.options],
        "--initial-value": [reading.initial_value],
        "--outcome-range": reading.outcome_range or [None],
    }
    needed = [
        f"{name} {' '.join(repr(value).removesuffix('.0') for value in values)}"
        for name, values in numbers.items()
        if None not in values
    ]
    shown, real = shown_outcomes(table), list[str]()
    while doubtful := doubtful_outcomes(shown, real):
        real += doubtful
    needed += [f"--real-outcome={value}" for value in real]
    if "block" in table:
        needed += ["--blocks-reset"] * reading.blocks_reset
        if trials_run_on(table):
            in_time = table.sort_values(["subject", "trial"], kind="stable")[["subject", "block"]]
            n_stretches = np.any(in_time != in_time.shift(), axis=1).sum()
            needed += ["--column block=block"] * bool(n_stretches > len(in_time.drop_duplicates()))
    return " ".join(needed)

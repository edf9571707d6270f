"""Schedules and choices, as a log in the standard format."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Integers
from hbelief.experiments.tasks.schedule import Schedules
from hbelief.experiments.tasks.task import Task
from hbelief.logs.lanes import NO_OPTION


def by_option(prefix: str, values: Floats) -> dict[str, Floats]:
    """Options are called 1, 2 and so on in the log. Their letters differ from block to block."""
    return {f"{prefix}_{option + 1}": column for option, column in enumerate(values.T)}


def log_table(task: Task, schedules: Schedules, choices: Integers) -> pd.DataFrame:
    """`choices` has an option for every trial, subject after subject. Those on forced trials are ignored."""
    blocks = [block for own in schedules for block in own]
    of_blocks = pd.DataFrame(
        {"subject": subject, "block": number, "feedback": planned.block.feedback, **planned.block.labels}
        for subject, own in enumerate(schedules, 1)
        for number, planned in enumerate(own, 1)
    )
    of_blocks = of_blocks.loc[of_blocks.index.repeat([len(block) for block in blocks])].reset_index(drop=True)
    context, chances, payoffs, forced_choice, listed = (
        np.concatenate([getattr(block, name) for block in blocks])
        for name in ("context", "chances", "payoffs", "forced_choice", "listed")
    )
    choices = np.where(forced_choice != NO_OPTION, forced_choice, choices)
    played, n_options = choices != NO_OPTION, chances.shape[1]
    chosen = np.arange(n_options) == choices[:, None]

    def of_chosen(values: Floats) -> Floats:
        return np.where(played, np.where(chosen, values, 0).sum(axis=1), np.nan)

    forgone = np.where(~chosen & (played & (of_blocks["feedback"] == "full").to_numpy())[:, None], payoffs, np.nan)
    shown = {"forgone": np.fmax(*forgone.T)} if n_options == 2 else by_option("forgone", forgone)
    offered = np.array(["|".join(map(str, range(1, count + 1))) for count in range(n_options + 1)])
    standard = {
        "context": context + 1,
        "trial": np.concatenate([np.arange(1, len(block) + 1) for block in blocks]),
        "offered": offered[np.isfinite(chances).sum(axis=1)],
        "choice": pd.Series(choices + 1, dtype="Int64").where(played),
        "reward": of_chosen(payoffs),
        "forced": (forced_choice != NO_OPTION).astype(int),
        **(shown if (of_blocks["feedback"] == "full").any() else {}),
        "regret": np.round(task.scale.difference_in_log_units(np.nanmax(chances, axis=1) - of_chosen(chances)), 12),
        "listed_first": listed[:, 0] + 1,
        **by_option("payoff", payoffs),
        **by_option("chance", chances),
    }
    place = ["subject", "block"]
    return pd.concat([of_blocks[place], pd.DataFrame(standard), of_blocks.drop(columns=place)], axis=1)

"""A task as its TOML file, and as lists of trials that an experiment's software can load."""

from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from hbelief.experiments.tasks.schedule import schedule_for
from hbelief.experiments.tasks.table import joined, log_table
from hbelief.experiments.tasks.task import Feature, Task
from hbelief.logs.lanes import NO_OPTION


def as_toml(task: Task) -> str:
    described = task.model_dump(mode="json", exclude_defaults=True)
    for block in described["blocks"]:
        rows = tomlkit.array().multiline(True)
        for context in block.pop("contexts"):
            rows.append(options := tomlkit.array())
            for option in context:
                options.add_line(_inline(option), indent=" " * 8)
            options.add_line(indent=" " * 4)
        block["contexts"] = rows
    return tomlkit.dumps(described)


def _inline(option: Any) -> Any:
    if not isinstance(option, dict):
        return option
    (table := tomlkit.inline_table()).update(option)
    return table


def trial_lists(task: Task, n_subjects: int, seed: int) -> pd.DataFrame:
    """The very schedules that `run` plays. The names keep clear of PsychoPy's own, such as `trial` and `feedback`."""
    schedules = [schedule_for(task, seed, subject) for subject in range(n_subjects)]
    listed, forced = joined(schedules, "listed"), joined(schedules, "forced_choice")
    log, payoffs = log_table(task, schedules, listed[:, 0]), joined(schedules, "payoffs")
    letters = [block.letters[context] for own in schedules for block in own for context in block.context]
    width = int((listed != NO_OPTION).sum(axis=1).max())
    places = ("left", "right") if width == 2 else [f"at_{place + 1}" for place in range(width)]
    table = log[["subject", "block", "context", "offered"]].assign(trial_number=log["trial"])
    for place, options in zip(places, listed.T, strict=False):
        is_there = options != NO_OPTION
        table[f"option_{place}"] = pd.Series(options + 1, dtype="Int64").where(is_there)
        table[f"stimulus_{place}"] = pd.Series(
            [own[option] for own, option in zip(letters, options, strict=True)]
        ).where(is_there)
        table[f"outcome_{place}"] = np.where(is_there, payoffs[np.arange(len(options)), options], np.nan)
    table = table.assign(
        shows_outcome=(log["feedback"] != "none").astype(int),
        shows_forgone=(log["feedback"] == "full").astype(int),
        forced=log["forced"],
        forced_option=forced + 1,
    )
    labels = log.columns[log.columns.get_loc("feedback") + 1 :]
    of_options = r"(payoff|chance|expected|gain|loss|stake|state2|payoff2_\d+)_\d+"
    kept = [*log.filter(regex=f"^(listed_first|stake|{of_options})$"), *labels]
    table = table.join(log[[name for name in dict.fromkeys(kept) if name not in table]])
    # With a second stage, what a first choice pays is yet to be decided.
    undecided = (
        table.filter(regex=r"^(outcome_(left|right|at_\d+)|payoff_\d+)$") if Feature.STAGES in task.features else []
    )
    return table.drop(columns=list(undecided))

"""Schedules and choices, as a log in the standard format."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.experiments.tasks.schedule import BlockSchedule, Schedules
from hbelief.experiments.tasks.task import Feature, Task
from hbelief.logs.followed import AFTER_TWO_CHOICES
from hbelief.logs.lanes import NO_OPTION


def by_option(prefix: str, values: Floats) -> dict[str, Floats]:
    """Options are called 1, 2 and so on in the log. Their letters differ from block to block."""
    return {f"{prefix}_{option + 1}": column for option, column in enumerate(values.T)}


def joined(schedules: Schedules, name: str) -> np.ndarray:
    """One array of all blocks' schedules, subject after subject."""
    return np.concatenate([getattr(block, name) for own in schedules for block in own])


def log_table(task: Task, schedules: Schedules, choices: Integers) -> pd.DataFrame:
    """`choices` has an option for every trial, subject after subject. Those on forced trials are ignored.

    Where there is a second stage, it may have a row for each. Without one, the second choice is the first option.
    """
    of_phases, features = _of_phases(task, schedules), task.features
    payoffs, expected, forced_choice = (joined(schedules, name) for name in ("payoffs", "expected", "forced_choice"))
    choices, second = choices if choices.ndim > 1 else (choices, np.zeros_like(choices))
    of_second_stage: dict[str, np.ndarray] = {}
    if Feature.STAGES in features:
        after_both = joined(schedules, "second_payoffs")
        payoffs, of_second_stage = after_both[np.arange(len(second)), :, second], {"choice2": second + 1}
        for first in range(task.n_options):
            of_second_stage |= by_option(f"{AFTER_TWO_CHOICES}_{first + 1}", after_both[:, first])
    choices = np.where(forced_choice != NO_OPTION, forced_choice, choices)
    played, n_options = choices != NO_OPTION, payoffs.shape[1]
    chosen, feedback = np.arange(n_options) == choices[:, None], of_phases["feedback"].to_numpy()

    def of_chosen(values: Floats) -> Floats:
        return np.where(played, np.where(chosen, values, 0).sum(axis=1), np.nan)

    forgone = np.where(~chosen & (played & (feedback == "full"))[:, None], payoffs, np.nan)
    shown = {"forgone": np.fmax(*forgone.T)} if n_options == 2 else by_option("forgone", forgone)
    odds = ("chance", joined(schedules, "chances")) if task.pays_by_probabilities else ("expected", expected.round(12))
    further: dict[str, np.ndarray] = {}
    for name, values in _further_columns(task, schedules).items():
        # A stake is on show before the choice, and the others come with its outcome.
        met = {} if name == "stake" else {name: of_chosen(values)}
        further |= met | by_option(name, values)
    standard = {
        "context": joined(schedules, "context") + 1,
        "trial": np.concatenate([np.arange(1, len(block) + 1) for own in schedules for block in own]),
        "offered": _listed(np.isfinite(payoffs)),
        "choice": pd.Series(choices + 1, dtype="Int64").where(played),
        "reward": np.where(feedback == "none", np.nan, of_chosen(payoffs)),
        "forced": (forced_choice != NO_OPTION).astype(int),
        **(shown if (feedback == "full").any() else {}),
        "regret": np.round(np.where(np.isnan(payoffs), -np.inf, expected).max(axis=1) - of_chosen(expected), 12),
        "listed_first": joined(schedules, "listed")[:, 0] + 1,
        **by_option("payoff", payoffs),
        **(by_option(*odds) if np.isfinite(odds[1]).any() else {}),
        # Where options from different contexts meet, the higher stake is the trial's.
        **({"stake": np.nanmax(joined(schedules, "stakes"), axis=1)} if Feature.STAKES in features else {}),
    }
    return pd.DataFrame({"subject": None, "block": None, **standard, **further, **of_second_stage, **of_phases})


def _further_columns(task: Task, schedules: Schedules) -> dict[str, Floats]:
    """Beside a block with losses, one without them gains all that it pays."""
    blocks = [block for own in schedules for block in own]
    of_blocks = [
        block.columns or {"gain": block.payoffs, "loss": 0 * abs(block.payoffs)}
        if Feature.LOSSES in task.features
        else block.columns
        for block in blocks
    ]
    return {name: np.concatenate([own[name] for own in of_blocks]) for name in of_blocks[0]}


def _of_phases(task: Task, schedules: Schedules) -> pd.DataFrame:
    """For each trial, what its phase says of it. Later phases keep the block's labels."""
    has_phases = Feature.PHASES in task.features

    def rows(planned: BlockSchedule) -> list[dict[str, object]]:
        return [
            {"feedback": phase.feedback, **({"phase": number} if has_phases else {})}
            | {**planned.block.labels, **phase.labels}
            for number, phase in enumerate(planned.block.all_phases, 1)
        ]

    table = pd.DataFrame(
        {"subject": subject, "block": number, **row}
        for subject, own in enumerate(schedules, 1)
        for number, planned in enumerate(own, 1)
        for row in rows(planned)
    )
    lengths = np.concatenate([np.bincount(planned.phase) for own in schedules for planned in own])
    table, offer = table.loc[table.index.repeat(lengths)].reset_index(drop=True), joined(schedules, "offer")
    for name in {name for phase in task.phases for name, label in phase.labels.items() if isinstance(label, list)}:
        labels = zip(table[name], offer, strict=True)
        table[name] = [label[place] if isinstance(label, list) else label for label, place in labels]
    return table


def _listed(offered: Flags) -> np.ndarray:
    """As "1|3"."""
    options = np.arange(offered.shape[1])
    which, sets = pd.factorize(offered @ (1 << options))
    return np.array(["|".join(map(str, options[bits >> options & 1 == 1] + 1)) for bits in sets])[which]

"""Subjects who play a task by the plain NumPy learners of `library.py`, so that no choice comes from the package.

Those learners score a row and only later learn from it. So a copy for each option but the last gives its chance.
"""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd

from tests.support import library


def played(name, schedule, subjects, scale, rng):
    """`schedule` is any agent's log of a task, and `subjects` has the parameters of each of its subjects."""
    ends = {"LOW": scale.low, "HIGH": scale.high, "SPAN": scale.span, "MIDDLE": (scale.low + scale.high) / 2}
    play, plain = _two_stages if "choice2" in schedule else _one_stage, library.MODELS[name].plain
    with patch.multiple(library, **ends):
        tables = [
            pd.DataFrame(play(plain, parameters, rows.to_dict("records"), rng))
            for parameters, (_, rows) in zip(subjects, schedule.groupby("subject"), strict=True)
        ]
    return pd.concat(tables, ignore_index=True).drop(columns=["regret", "agent"])


def _drawn(options, copies, suppose, rng):
    chances = []
    for option, copy in zip(options[:-1], copies, strict=True):
        suppose(option)
        chances.append(np.exp(next(copy)))
    suppose(choice := options[int((rng.random() > np.cumsum(chances)).sum())])
    return choice


def _one_stage(plain, parameters, trials, rng):
    options = sorted({option for cells in trials for option in cells["offered"].split("|")})
    rows = [SimpleNamespace(**cells) for cells in trials]
    for row, cells in zip(rows, trials, strict=True):
        row.offered, row.lane, row.counts = cells["offered"].split("|"), (row.block, row.context), True
        row.options = row.there = options
        row.stake = {option: cells.get(f"stake_{option}") for option in options}
    copies = [plain(parameters, rows) for _ in rows[0].offered[1:]]
    for row, cells in zip(rows, trials, strict=True):
        choice = _drawn(row.offered, copies, lambda option, row=row: setattr(row, "choice", option), rng)
        seen = {"partial": [choice], "full": row.offered, "none": []}[row.feedback]
        row.shown = {option: cells[f"payoff_{option}"] for option in seen}
        row.unshown = [option for option in row.offered if option not in seen] * bool(seen)
        met = {"choice": choice, "reward": row.shown.get(choice, np.nan)}
        met |= {name: cells[f"{name}_{choice}"] for name in ("gain", "loss") if name in cells}
        vars(row).update(met)
        forgone = {name: np.nan for name in cells if name.startswith("forgone_")}
        forgone |= {f"forgone_{option}": paid for option, paid in row.shown.items() if option != choice}
        yield cells | met | forgone


def _two_stages(plain, parameters, trials, rng):
    rows = [cells | {"left1": cells["listed_first"]} for cells in trials]
    copies = [plain(parameters, rows)]
    for row in rows:
        first = _drawn([1, 2], copies, lambda option, row=row: row.update(choice=option), rng)
        row["state2"] = row[f"state2_{first}"]
        second = _drawn([1, 2], copies, lambda option, row=row: row.update(choice2=option), rng)
        row["reward"] = row[f"payoff2_{first}_{second}"]
        row |= {f"payoff_{option}": row[f"payoff2_{option}_{second}"] for option in (1, 2)}
        yield {name: cell for name, cell in row.items() if name != "left1"}

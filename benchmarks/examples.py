"""An example log for each of the library's learners: hBayesDM's, the authors' own, or 30 simulated subjects.

The folder holds `hbayesdm/TASK_exampleData.txt`, and `two-step`, `rlwm`, `range` and `llm-relative` as `.csv.gz`.
hBayesDM's Iowa and aversive files have fewer than five subjects, so those tasks are simulated.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief.learners.moments import draw_value
from hbelief.learners.own_tasks import own_task_of, typical
from tests.support.library_players import played

_HBAYESDM = {
    "prl": ("fictitious", "ewa", "hidden-state", "pearce-hall"),
    "bandit4arm2": ("kalman",),
    "hgf_ibrb": ("hgf",),
    "bandit4arm": ("gain-loss",),
    "gng": ("go-nogo",),
    "ts": ("two-step",),
    "pstRT": ("rw+",),
}
_N_SIMULATED = 30


def example_for(learner: str, folder: Path, most_subjects: int | None = None) -> hb.ChoiceLog:
    """`most_subjects` cuts the authors' large files short."""

    def authors(name: str) -> pd.DataFrame:
        trials = pd.read_csv(folder / f"{name}.csv.gz")
        return trials[trials["subject"].isin(trials["subject"].unique()[:most_subjects])]

    if learner == "two-step-side":
        return hb.read_log(authors("two-step"), columns={"choice": "choice1", "context": "none", "left": "left1"})
    if learner.startswith("rlwm"):
        return hb.read_log(authors("rlwm").query("rt > 0.15"), columns={"context": "stimulus"})
    if learner == "range":
        return hb.read_log(authors("range"), score_where="phase == 'learning'")
    if learner == "relative":
        runs = pd.read_csv(folder / "llm-relative.csv.gz").query(
            "task == 3 and llm == 'gpt-4' and prompt == 'standard'"
        )
        return hb.read_log(runs.dropna(axis=1, how="all"))
    for task, families in _HBAYESDM.items():
        if learner.startswith(families):
            return hb.read_log(folder / "hbayesdm" / f"{task}_exampleData.txt")
    return simulated(hb.get_learner(learner), _N_SIMULATED, seed=0)[0]


def simulated(learner: hb.Learner, n_subjects: int, seed: int) -> tuple[hb.ChoiceLog, pd.DataFrame]:
    """Plausible subjects on the learner's own task, played by its plain NumPy version, and their parameters."""
    task, rng = hb.get_task(own_task_of(learner)), np.random.default_rng(seed)
    truth = pd.DataFrame(
        {own.name: draw_value(own, typical(own, learner), rng, n_subjects) for own in learner.parameters}
    )
    schedule = hb.run(task, "random", subjects=n_subjects, seed=seed, progress=False).table
    table = played(learner.name, schedule, truth.to_dict("records"), task.scale, rng)
    return hb.read_log(table, real_outcome=task.amounts_in(task.blocks)), truth

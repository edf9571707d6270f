"""The demo's log, simulated with a known answer."""

from dataclasses import replace

import pandas as pd

from hbelief.experiments.agents.simulated import LearnerAgent
from hbelief.experiments.running.run import run
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log

TASK = "partial"
OPTIMISTS = {"alpha_pos": (0.4, 0.13), "alpha_neg": (0.15, 0.07), "beta": (12.0, 4.0)}
TRUE_ASYMMETRY = OPTIMISTS["alpha_pos"][0] - OPTIMISTS["alpha_neg"][0]


def simulate_optimists(n_subjects: int = 50, seed: int = 0) -> pd.DataFrame:
    """Optimistic learners play the `partial` task."""
    played = run(TASK, LearnerAgent("asymmetric", **OPTIMISTS), subjects=n_subjects, seed=seed, progress=False)
    return played.table[["subject", "trial", "context", "choice", "reward", "regret"]]


def demo_log(seed: int) -> ChoiceLog:
    log = read_log(simulate_optimists(seed=seed))
    return replace(log, reading=replace(log.reading, sources=["the demo's simulated study"]))

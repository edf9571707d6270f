"""Mean regret on free trials of the meta-RL and reference agents, which all meet the same outcomes."""

import argparse

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief.running.table import log_table
from hbelief.tasks.schedule import Stream, generator, schedule_for
from hbelief.tasks.task import Task

SPLIT_BY = {"partial": "feedback", "full": "feedback", "agency": "agency"}
AGENTS = ("meta-rl", "bayes-optimal", "thompson")
SEED = 1


def with_uniform_chances(task: Task, rng: np.random.Generator) -> Task:
    blocks = [
        block.model_copy(update={"repeat": 1, "contexts": [rng.random(len(each)).tolist() for each in block.contexts]})
        for block in task.blocks
        for _ in range(block.repeat)
    ]
    return task.model_copy(update={"blocks": blocks})


def regrets(name: str, n_subjects: int, uniform: bool) -> pd.DataFrame:
    """By kind of block and subject, with a column for each agent."""
    task, rng = hb.get_task(name), np.random.default_rng(SEED)
    schedules = [schedule_for(with_uniform_chances(task, rng) if uniform else task, SEED, n) for n in range(n_subjects)]
    found = {}
    for agent in AGENTS:
        rngs = [generator(SEED, Stream.AGENT, n) for n in range(n_subjects)]
        table = log_table(task, schedules, hb.get_agent(agent).play(task, schedules, rngs)[0])
        found[agent] = table.query("forced == 0").groupby([SPLIT_BY[name], "subject"])["regret"].mean()
    return pd.DataFrame(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=1000)
    parser.add_argument("--uniform", action="store_true", help="draw the probabilities as in training")
    given = parser.parse_args()
    print("Means, with standard errors over subjects")
    for name in SPLIT_BY:
        for kind, own in regrets(name, given.subjects, given.uniform).groupby(level=0):
            excess = (own["meta-rl"] - own["bayes-optimal"]) / own["bayes-optimal"].mean()
            cells = "  ".join(f"{agent} {own[agent].mean():.4f} ({own[agent].sem():.4f})" for agent in AGENTS)
            print(f"{name:<8}{kind:<8}{cells}  meta-rl over bayes-optimal {excess.mean():+.1%} ({excess.sem():.1%})")


if __name__ == "__main__":
    main()

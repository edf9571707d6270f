"""Mean regret on free trials of the meta-RL and reference agents, which all meet the same outcomes."""

import argparse

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief._util.seeds import generator
from hbelief.experiments.tasks.schedule import Stream, schedule_for
from hbelief.experiments.tasks.table import log_table
from hbelief.experiments.tasks.task import Task

SPLIT_BY = {"partial": "feedback", "full": "feedback", "agency": "agency"}
SEED = 1


def with_uniform_chances(task: Task, rng: np.random.Generator) -> Task:
    blocks = [
        block.model_copy(
            update={"repeat": 1, "contexts": [rng.random(len(context)).tolist() for context in block.contexts]}
        )
        for block in task.blocks
        for _ in range(block.repeat)
    ]
    return task.model_copy(update={"blocks": blocks})


def regrets(name: str, agents: list[str], n_subjects: int, uniform: bool) -> pd.DataFrame:
    """By kind of block and subject, with a column for each agent."""
    task, rng = hb.get_task(name), np.random.default_rng(SEED)
    schedules = [schedule_for(with_uniform_chances(task, rng) if uniform else task, SEED, n) for n in range(n_subjects)]
    found = {}
    for agent in agents:
        rngs = [generator(SEED, Stream.AGENT, n) for n in range(n_subjects)]
        table = log_table(task, schedules, hb.get_agent(agent.format(task=name)).play(task, schedules, rngs)[0])
        found[agent] = table.query("forced == 0").groupby([SPLIT_BY[name], "subject"])["regret"].mean()
    return pd.DataFrame(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", help="such as thompson, meta-rl or meta-rl:{task}.safetensors")
    parser.add_argument("--subjects", type=int, default=1000)
    parser.add_argument("--uniform", action="store_true", help="draw the probabilities as in training")
    given = parser.parse_args()
    print("Means, and the excess over bayes-optimal, with standard errors over subjects")
    for name in SPLIT_BY:
        found = regrets(name, ["bayes-optimal", *given.agents], given.subjects, given.uniform)
        for kind, own in found.groupby(level=0):
            for agent, regret in own.items():
                excess = (regret - own["bayes-optimal"]) / own["bayes-optimal"].mean()
                print(
                    f"{name:<9}{kind:<9}{regret.mean():.4f} ({regret.sem():.4f})  "
                    f"{excess.mean():+7.1%} ({excess.sem():.1%})  {agent}"
                )


if __name__ == "__main__":
    main()

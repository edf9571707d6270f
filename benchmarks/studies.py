"""What the slow statistical studies share: their arguments, resuming, and a posterior without cross-validation."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief._util.seeds import seed_for
from hbelief._util.workers import Workers
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.posterior import PosteriorFit, sample_posterior
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.convergence import Convergence
from hbelief.learners.library.rates import distinguishable
from hbelief.learners.lookup import get_learners
from hbelief.verdict.accounts import Accounts
from hbelief.verdict.averaging import Search
from hbelief.verdict.search import search
from tests.support.subjects import Sequences


def parser_for(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--keep", type=Path, default=Path("out") / f"{name}.jsonl", help="finished jobs, to resume")
    parser.add_argument("--workers", type=int, help="local processes; default: all cores")
    return parser


def results_of(work: Callable[[Any], dict], jobs: Sequence[dict], arguments: argparse.Namespace) -> pd.DataFrame:
    """A row for each job, with its own keys and those of its result."""
    arguments.keep.parent.mkdir(parents=True, exist_ok=True)
    with arguments.keep.open("a+") as kept:
        kept.seek(0)
        done = {json.dumps(job): result for job, result in map(json.loads, kept)}
        for job, result in Workers(count=arguments.workers).run(work, [j for j in jobs if json.dumps(j) not in done]):
            done[json.dumps(job)] = result
            print(json.dumps([job, result]), file=kept, flush=True)
    return pd.DataFrame([job | done[json.dumps(job)] for job in jobs])


def posterior_of(
    log: hb.ChoiceLog, learner: hb.Learner | str, formulas: Sequence[str] = (), seed: int = 0, **design: Any
) -> tuple[PosteriorFit, Convergence]:
    """The very draws that `hb.fit` makes with default settings."""
    learner = hb.get_learner(learner)
    likelihood, hierarchy = Likelihood(learner, log.lanes), Hierarchy(learner, design_of(log, formulas, **design))
    tree, convergence = sample_posterior(
        log, likelihood, default_priors(learner), hb.Sampling(), seed_for(learner.name, seed), hierarchy
    )
    return PosteriorFit(tree, pd.DataFrame()), convergence


def searched(log: hb.ChoiceLog, formulas: Sequence[str] = ()) -> Search:
    """The search of a default fit, with nothing sampled."""
    return search(Accounts(design_of(log, formulas), get_learners(distinguishable(log.lanes))))[0]


def for_simulator(name: str) -> str | Sequences:
    """The independent simulator knows `partial` and `full`, and takes a designed task's outcomes as numbers."""
    if name in ("partial", "full"):
        return name
    (block,) = hb.get_task(name).blocks
    amounts = np.array([[option.sequence for option in context] for context in block.contexts])
    return Sequences(amounts.swapaxes(1, 2), block.shows_forgone)


def simulate_groups(task: str, agents: Sequence[hb.LearnerAgent], n_subjects: int, seed: int) -> hb.ChoiceLog:
    """Groups `a`, `b` and so on, which share the subjects equally."""
    tables = [
        hb.run(task, agent, subjects=n_subjects // len(agents), seed=2 * seed + place, progress=False).table.assign(
            group=name, subject=lambda table, name=name: name + table["subject"].astype("str")
        )
        for place, (name, agent) in enumerate(zip("ab", agents, strict=False))
    ]
    return hb.read_log(pd.concat(tables, ignore_index=True))

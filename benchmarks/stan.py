"""Effective draws a second against the same model and priors in Stan. Needs CmdStan, found through $CMDSTAN."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cmdstanpy
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import hbelief as hb
from benchmarks.cmdstan import StanModel
from benchmarks.common import Cost, cost_of, sampler_for
from benchmarks.examples import example_for

LEARNERS = ("fictitious", "orl", "two-step", "rw+ddm", "asymmetric")


class Sampled(NamedTuple):
    population: np.ndarray  # (variable, chain, draw)
    divergences: int
    steps: float


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learner", choices=LEARNERS)
    parser.add_argument(
        "log", type=Path, help="a log with no forced trials or forgone outcomes, or the examples' folder"
    )
    parser.add_argument("--chains", type=int, default=hb.Sampling.chains)
    parser.add_argument("--tune", type=int, default=hb.Sampling.tune)
    parser.add_argument("--draws", type=int, default=hb.Sampling.draws)
    parser.add_argument("--seeds", type=int, default=1, help="Stan's runs")
    parser.add_argument("--beside", type=int, default=3, help="hbelief's runs before each of Stan's, and after it")
    parser.add_argument("--compiled-in", type=Path, default=Path("out/stan"), help="keeps Stan's compiled programs")
    return parser.parse_args()


def main() -> None:
    arguments = parsed()
    name, path = arguments.learner, arguments.log
    sampler = sampler_for(example_for(name, path) if path.is_dir() else hb.read_log(path), name)
    model = StanModel(sampler, arguments.compiled_in)
    run = hb.Sampling(arguments.chains, arguments.tune, arguments.draws).run(blockwise=True)
    names, of_stan = [variable.name for variable in sampler.hierarchy.variables], []

    def in_stan(seed: int) -> Sampled:
        chains = [chain.draws for chain in model.sample(run, seed)]
        of_stan.append(whole := pd.concat(chains))
        population = np.array([chain.filter(regex=r"^(mu|sigma)\.") for chain in chains]).transpose(2, 0, 1)
        return Sampled(population, whole["divergent__"].sum(), whole["n_leapfrog__"].mean())

    def in_hbelief(seed: int) -> Sampled:
        tree = sampler.sample(run, seed)
        population, statistics = np.array([tree.posterior[name] for name in names]), tree.sample_stats
        return Sampled(population, int(statistics["diverging"].sum()), float(statistics["n_steps"].mean()))

    # A short run is at the mercy of any slow spell, so hbelief gets more of them, around Stan's.
    order: list[Callable] = [*[in_hbelief] * arguments.beside, in_stan, *[in_hbelief] * arguments.beside]
    runs: dict[Callable, list[tuple[Cost, Sampled]]] = {in_stan: [], in_hbelief: []}
    for seed, sample in enumerate(order * arguments.seeds, 1):
        runs[sample].append(cost_of(partial(sample, seed)))

    print(
        f"{name} on {len(sampler.log.subjects)} subjects, {run}, CmdStan {cmdstanpy.cmdstan_version()}. Means of runs:"
    )
    table = pd.DataFrame({"Stan": scores(runs[in_stan]), "hbelief": scores(runs[in_hbelief])})
    print(table.assign(ratio=table["hbelief"] / table["Stan"]).round(3).to_string())
    print(f"At Stan's draws, the log-densities differ by a constant, to {model.disagreement(pd.concat(of_stan)):.0e}.")
    pooled = [np.concatenate([sampled.population for _, sampled in own], axis=1) for own in runs.values()]
    for variable, theirs, mine in zip(names, *pooled, strict=True):
        gap = (mine.mean() - theirs.mean()) / np.hypot(array_stats.mcse(mine), array_stats.mcse(theirs))
        both = (f"{draws.mean():6.3f} ± {draws.std():.3f}" for draws in (theirs, mine))
        print("{:<26} Stan {}, hbelief {}: {:+.1f} MCSE".format(variable, *both, gap))


def scores(runs: list[tuple[Cost, Sampled]]) -> dict[str, float]:
    wall, processor = np.mean([cost for cost, _ in runs], axis=0)
    ess = np.mean([array_stats.ess(sampled.population).min() for _, sampled in runs])
    return {
        "runs": len(runs),
        "seconds": wall,
        "processor seconds": processor,
        "gradients for a draw": np.mean([sampled.steps for _, sampled in runs]),
        "divergences": np.mean([sampled.divergences for _, sampled in runs]),
        "highest R-hat": np.mean([array_stats.rhat(sampled.population).max() for _, sampled in runs]),
        "lowest bulk ESS": ess,
        "ESS a second": ess / wall,
        "ESS a processor second": ess / processor,
    }


if __name__ == "__main__":
    main()

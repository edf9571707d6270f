"""What one stray outcome does where it is read, and how often real outcomes are taken for codes or strays."""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

import hbelief as hb
from tests.support.recurring import TASKS, played
from tests.support.studies import gaussian_rewards, skewed_rewards, symmetric_study


def binary_rewards(rng: np.random.Generator, option: int) -> float:
    return float(rng.random() < (0.3, 0.7)[option])


STUDIES = {
    "0 or 1": (binary_rewards, 0.5, 5, [-5, -1, -0.5, -0.1, 0.5, 1.1, 1.5, 2, 9, 100]),
    "normal": (gaussian_rewards, 50, 0.2, [-99, -50, -20, -10, -5, 0, 100, 110, 120, 150, 500]),
    "lognormal": (skewed_rewards, 11, 0.5, [-50, -20, -5, 0, 60, 100, 150, 300, 1000]),
}  # fmt: skip
"""Each has its rewards, starting value and beta, and the stray values to try."""
REAL = {
    "normal, rounded": lambda rng, n: rng.normal(rng.choice([45, 55], n), 10).round(),
    "normal, near 0": lambda rng, n: rng.normal(4, 1.5, n).round(),
    "Poisson": lambda rng, n: rng.poisson(2, n),
    "exponential": lambda rng, n: rng.exponential(10, n).round(),
    "lognormal, 0.5": lambda rng, n: rng.lognormal(2.3, 0.5, n),
    "lognormal, 1.5": lambda rng, n: rng.lognormal(2.3, 1.5, n).round(),
    "Pareto, 1.2": lambda rng, n: rng.pareto(1.2, n),
    "Student, 2": lambda rng, n: rng.standard_t(2, n),
}
CODES = [(1000, 0.01), (1000, 0.04), (-100, 0.04), (-1, 0.04), (-1, 0.12), (9, 0.12)]
"""Each takes the place of this share of outcomes of 0 and 1."""


def mean_asymmetry(table: pd.DataFrame) -> float:
    """NaN where the log is stopped."""
    try:
        log = hb.read_log(table, blocks_reset=True)
    except hb.InputError:
        return np.nan
    fitted = hb.fit(log, "asymmetric", method="map", progress=False).map
    return (fitted["alpha_pos"] - fitted["alpha_neg"]).mean()


def verdict(table: pd.DataFrame) -> str:
    try:
        notes = hb.read_log(table, blocks_reset=True).reading.notes
    except hb.InputError:
        return "stopped"
    return "noted" if any("stands apart" in note for note in notes) else "read"


def is_stopped(rewards: np.ndarray) -> bool:
    choices = np.resize(["A", "B"], len(rewards))
    return verdict(pd.DataFrame({"subject": "a", "choice": choices, "reward": rewards})) == "stopped"


def print_recurring(seeds: range) -> None:
    for n_subjects in (20, 1):
        for task in TASKS:
            print(n_subjects, "subjects,", task, Counter(verdict(played(task, seed, n_subjects)) for seed in seeds))
        studies = [symmetric_study(binary_rewards, 0.5, 5, seed, n_subjects) for seed in seeds]
        for code, share in CODES:
            found: Counter[str] = Counter()
            for seed, table in zip(seeds, studies, strict=True):
                coded = table["reward"].sample(frac=share, random_state=seed).index
                found[verdict(table.assign(reward=table["reward"].mask(table.index.isin(coded), code)))] += 1
            print(n_subjects, f"subjects, {code} in {share:.0%}", found, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--no-fits", action="store_true")
    arguments = parser.parse_args()
    first = arguments.first_seed
    print_recurring(range(first, first + 20))
    for name, draw in REAL.items():
        stops = {
            n: sum(is_stopped(draw(np.random.default_rng(first + seed), n)) for seed in range(200)) for n in (300, 2880)
        }
        print(f"{name:<20}stopped in {stops[300]} of 200 logs of 300 outcomes, and {stops[2880]} of 200 of 2,880")
    for name, (rewards, start, beta, strays) in () if arguments.no_fits else STUDIES.items():
        shifts = []
        for seed in range(first, first + 20):
            table = symmetric_study(rewards, start, beta, seed)
            cell, clean = table.index == np.random.default_rng(seed).integers(len(table)), mean_asymmetry(table)
            with_stray = (table.assign(reward=table["reward"].mask(cell, stray)) for stray in strays)
            shifts.append([abs(mean_asymmetry(changed) - clean) for changed in with_stray])
        found = pd.DataFrame(shifts, columns=strays)
        summary = {"stopped": found.isna().sum(), "moved by 0.02": (found >= 0.02).sum(), "largest shift": found.max()}
        print(f"\n{name}, in 20 studies\n{pd.DataFrame(summary).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()

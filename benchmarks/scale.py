"""Whether the default scale and start hang on one cell, or fake an asymmetry where outcomes are skewed."""

import argparse

import numpy as np
import pandas as pd

import hbelief as hb
from tests.support.studies import gaussian_rewards, skewed_rewards, symmetric_study


def asymmetry_in(table: pd.DataFrame) -> pd.DataFrame:
    """By MAP and by the posterior."""
    # One of the normal studies really draws a -1, which the reader would take for a code.
    result = hb.fit(hb.read_log(table, real_outcome=-1), "asymmetric", progress=False)
    summaries = {"map": result.map_summary, "posterior": result.summary}
    rows = {name: summary.set_index("quantity").loc["asymmetry"] for name, summary in summaries.items()}
    return pd.DataFrame(rows).T[["mean", "lower", "upper"]].astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    first = parser.parse_args().first_seed
    shifts, skewed = [], []
    for seed in range(first, first + 20):
        table = symmetric_study(gaussian_rewards, start=50, beta=0.2, seed=seed)
        stray = table.index == np.random.default_rng(seed).integers(len(table))
        with_stray = table.assign(reward=table["reward"].mask(stray, 0))
        shifts.append((asymmetry_in(with_stray) - asymmetry_in(table))["mean"].abs())
        skewed.append(asymmetry_in(symmetric_study(skewed_rewards, start=11, beta=0.5, seed=seed)))
    for method in ("map", "posterior"):
        found = pd.DataFrame([study.loc[method] for study in skewed])
        print(
            f"{method}: one cell of 0 moves the asymmetry by at most {max(shift[method] for shift in shifts):.4f}. "
            f"With skewed outcomes it averages {found['mean'].mean():.3f}, and its interval covers 0 in "
            f"{((found['lower'] < 0) & (found['upper'] > 0)).sum()} of {len(found)} studies."
        )


if __name__ == "__main__":
    main()

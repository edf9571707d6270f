"""Reading and checking 1,000,000 rows, against `pandas.read_csv` alone."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import hbelief as hb
from benchmarks.common import seconds_per_call
from hbelief.cli.demo_log import simulate_optimists

N_ROWS = 1_000_000


def main() -> None:
    rng = np.random.default_rng(0)
    standard = simulate_optimists(n_subjects=-(-N_ROWS // 96)).head(N_ROWS)
    logs = {
        "the demo's columns": standard,
        "with response times": standard.assign(rt=rng.gamma(4, 0.2, N_ROWS)),
        "rows shuffled": standard.sample(frac=1, random_state=rng),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for name, frame in logs.items():
            frame.to_csv(path, index=False)
            times = seconds_per_call({"pandas": lambda: pd.read_csv(path), "ours": lambda: hb.read_log(path)}, rounds=5)
            theirs, ours = times.values()
            print(f"{name:<22}pandas {theirs:.2f} s, hbelief {ours:.2f} s: {ours / theirs:.1f} x")


if __name__ == "__main__":
    main()

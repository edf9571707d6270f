"""The default `fit` of each experiment in a log that has a column `experiment`: its time, and whether it converges.

The caches start empty, and the experiments share them. A second checkout then fits the same logs.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import hbelief as hb
from benchmarks.checkouts import Checkout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", type=Path)
    parser.add_argument("--beside", type=Path, help="another checkout")
    parser.add_argument("--at-most", type=float, default=10, help="stop the other after so many times our total")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        root, logs, total = Path(temporary), {}, 0.0
        ours = Checkout(root / "ours")
        for name, table in pd.read_csv(arguments.experiments).groupby("experiment"):
            table.to_csv(logs.setdefault(name, root / f"{name}.csv"), index=False)
            ran = ours.command("fit", str(logs[name]), "--out", "out").succeeded()
            result, total = hb.load(ours.folder / "out"), total + ran.seconds
            failing = {learner: fit.failures for learner, fit in result.posterior_fits.items() if fit.failures}
            print(f"{name}: {ran.seconds:.0f} s, {len(result.learners)} learners, failing: {failing or 'none'}")
            print(f"  {result.verdict.answer}; {result.verdict.estimate}\n  {ran.longest_phases}", flush=True)
        print(f"In all, {total:.0f} s.", flush=True)
        if arguments.beside:
            _beside(Checkout(root / "theirs", arguments.beside), logs, total, arguments.at_most)


def _beside(theirs: Checkout, logs: dict, ours: float, at_most: float) -> None:
    total = 0.0
    for name, log in logs.items():
        try:
            ran = theirs.command("fit", str(log), "--out", "out", timeout=at_most * ours - total)
        except subprocess.TimeoutExpired:
            print(f"The other checkout was stopped in {name}, after {at_most:g} times our total.")
            return
        total += 0 if ran.error else ran.seconds
        print(f"The other checkout, {name}: {ran.seconds:.0f} s. {ran.error}", flush=True)
    print(f"In all, {total:.0f} s, of which ours is {ours / total:.2f}.")


if __name__ == "__main__":
    main()

"""The whole `hbelief fit` of the two-step data, with LOO and the report, against Stan's sampling alone."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import hbelief as hb
from benchmarks.cmdstan import StanModel
from benchmarks.common import cost_of, sampler_for

COLUMNS = {"choice": "choice1", "context": "none"}
_TO_WARM_UP = 8


def command(trials: pd.DataFrame, *options: str) -> pd.DataFrame:
    """Gives its comparison."""
    columns = [f"--column={name}={rule}" for name, rule in COLUMNS.items()]
    with tempfile.TemporaryDirectory() as folder:
        trials.to_csv(log := Path(folder, "log.csv"), index=False)
        arguments = ["fit", str(log), "--learners", "two-step", *columns, "--out", f"{folder}/fit", "--quiet", *options]
        subprocess.run([sys.executable, "-m", "hbelief", *arguments], check=True, stdout=subprocess.DEVNULL)
        return pd.read_csv(f"{folder}/fit/comparison.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="the trials of Kool, Cushman and Gershman (2016)")
    parser.add_argument("--multiple", type=float, default=5, help="stop Stan after so many times hbelief's wall time")
    parser.add_argument("--compiled-in", type=Path, default=Path("out/stan"), help="keeps Stan's compiled programs")
    arguments = parser.parse_args()
    trials, run = pd.read_csv(arguments.log), hb.Sampling().run()
    log = hb.read_log(trials, columns=COLUMNS)
    # Neither's compilation is timed.
    model = StanModel(sampler_for(log, "two-step"), arguments.compiled_in)
    command(trials[trials["subject"].isin(trials["subject"].unique()[:_TO_WARM_UP])])

    ours, comparison = cost_of(lambda: command(trials))
    print(f"hbelief, {len(log.subjects)} subjects: {ours.seconds:.1f} s, {ours.processor_seconds:.1f} processor s")
    print(comparison.filter(["learner", "elpd", "converged"]).to_string(index=False), flush=True)
    theirs, chains = cost_of(lambda: model.sample(run, 1, arguments.multiple * ours.seconds))
    iterations = [chain.iterations for chain in chains]
    print(f"Stan, {run}: {theirs.seconds:.1f} s, {theirs.processor_seconds:.1f} processor s")
    print(f"Its chains made {iterations} iterations, or {sum(iterations) / run.iterations:.0%} of all.")
    bound = "" if sum(iterations) == run.iterations else "less than "
    print(f"The command takes {bound}{ours.seconds / theirs.seconds:.3f} of Stan's sampling time.")


if __name__ == "__main__":
    main()

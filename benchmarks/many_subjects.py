"""The default `fit` of ever more subjects, of 200 trials each: its time, its memory and the size of its report."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

import hbelief as hb
from benchmarks.checkouts import Checkout

CHANCES = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
ROUNDS = 50


def simulated(n_subjects: int) -> tuple[pd.DataFrame, float]:
    """Optimists who also repeat their last choice, and their mean asymmetry."""
    rng, shape = np.random.default_rng(n_subjects), (n_subjects, len(CHANCES))
    level, gap, log_beta, stickiness = rng.normal([-0.9, 0.8, 1.6, 0.4], [0.7, 0.7, 0.45, 0.4], (1, n_subjects, 4)).T
    good, bad, (subject, context) = expit(level + gap / 2), expit(level - gap / 2), np.indices(shape)
    values, last, rounds = np.full((*shape, 2), 0.5), np.zeros(shape), []
    for number in range(ROUNDS):
        second = expit(np.exp(log_beta) * (values[..., 1] - values[..., 0]) + stickiness * last)
        choice = (rng.random(shape) < second).astype(int)
        reward = (rng.random(shape) < CHANCES[context, choice]).astype(int)
        error, last = reward - values[subject, context, choice], 2 * choice - 1
        values[subject, context, choice] += np.where(error > 0, good, bad) * error
        columns = {"subject": subject, "trial": number * len(CHANCES) + context, "context": context}
        columns |= {"choice": np.where(choice, "B", "A"), "reward": reward}
        rounds.append(pd.DataFrame({name: own.ravel() for name, own in columns.items()}))
    return pd.concat(rounds).sort_values(["subject", "trial"]), float((good - bad).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, nargs="+", default=[500, 5000])
    with TemporaryDirectory() as temporary:
        ours = Checkout(Path(temporary))
        simulated(40)[0].to_csv(ours.folder / "log.csv", index=False)
        ours.command("fit", "log.csv", "--out", "out").succeeded()  # Compiles all but the narrower kernels.
        for n_subjects in sorted(parser.parse_args().subjects):
            trials, truth = simulated(n_subjects)
            trials.to_csv(ours.folder / "log.csv", index=False)
            ran = ours.command("fit", "log.csv", "--out", "out").succeeded()
            result = hb.load(ours.folder / "out")
            print(
                f"{n_subjects} subjects: {ran.seconds:.0f} s, {ran.gigabytes:.1f} GB, a folder of "
                f"{ours.megabytes():.0f} MB, and a report of {ours.megabytes('report.html'):.1f} MB\n"
                f"  {ran.longest_phases}\n  {len(result.accounts)} accounts; the longest attempts and any failures: "
                f"{ {name: (fit.run.thin, *fit.failures) for name, fit in result.posterior_fits.items()} }\n"
                f"  {result.verdict.answer}; {result.verdict.estimate}, for a true {truth:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()

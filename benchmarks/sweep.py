"""Simulated trials per second against NumPy on one core, and the time for one full landscape on all of them."""

import argparse
from itertools import product

import numpy as np

from benchmarks.common import timed
from hbelief import normative
from hbelief.normative.environments import unequal_sets
from hbelief.normative.grid import RATES

TEMPERATURE = 0.1


def numpy_landscape(chances: np.ndarray, runs: int, trials: int) -> np.ndarray:
    """Vectorised across runs, with the same savings: draws shared by all rates, and no exponential in the loop."""
    rng = np.random.default_rng(0)
    richer, poorer = np.repeat(chances, runs, axis=0).T
    outcomes = (rng.random((trials, 2, len(richer))) < [richer, poorer]).astype(float)
    thresholds = rng.logistic(0, TEMPERATURE, (trials, len(richer)))
    rewards = []
    for confirming, disconfirming in product(RATES, RATES):
        values, rates = np.full((2, len(richer)), 0.5), np.array([disconfirming, confirming])
        chosen, n_richer = np.empty(values.shape, dtype=bool), np.zeros(len(richer))
        for outcome, threshold in zip(outcomes, thresholds, strict=True):
            np.greater(values[0] - values[1], threshold, out=chosen[0])
            np.invert(chosen[0], out=chosen[1])
            n_richer += chosen[0]
            error = outcome - values
            error *= rates.take((error > 0) == chosen)
            values += error
        rewards.append(np.mean(poorer + (richer - poorer) * n_richer / trials))
    return np.reshape(rewards, (len(RATES), len(RATES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1024, help="for the full landscape; the comparison has a quarter")
    trials = parser.parse_args().trials
    # 5,000 runs at once spread NumPy's cost per call, and still fit in the cache.
    chances, runs, short = np.array(unequal_sets()[::9]), 1000, trials // 4

    def ours() -> np.ndarray:
        result = normative.sweep(probabilities=chances, trials=short, runs=runs, workers=1, progress=False)
        return result["reward"].mean("probabilities").to_numpy()

    ours()
    contenders = {"hbelief": ours, "NumPy": lambda: numpy_landscape(chances, runs, short)}
    rounds = [{name: timed(work) for name, work in contenders.items()} for _ in range(3)]
    np.testing.assert_allclose(rounds[0]["hbelief"][1], rounds[0]["NumPy"][1], atol=0.01)
    seconds = {name: float(np.median([timings[name][0] for timings in rounds])) for name in contenders}
    for name, taken in seconds.items():
        rate = len(RATES) ** 2 * len(chances) * runs * short / taken
        print(f"{name:<10}{rate / 1e6:8,.0f} million trials a second{seconds['NumPy'] / taken:8.1f} x NumPy")
    full = timed(lambda: normative.sweep(trials=trials, runs=runs, progress=False))[0]
    print(f"361 pairs of rates x 45 of probabilities x {runs:,} runs x {trials:,} trials, on all cores: {full:.1f} s")


if __name__ == "__main__":
    main()

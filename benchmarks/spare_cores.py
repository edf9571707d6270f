"""One chain on a large log, alone and with its trials shared among all cores. The draws must be the same."""

import argparse
import os

import numpy as np

import hbelief as hb
from benchmarks.common import cost_of, sampler_for
from benchmarks.many_subjects import simulated
from hbelief._util.threads import CORES_VARIABLE, cores
from hbelief.inference.sampler.chains import Chains
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.runs import Run

RUN = Run(chains=1, tune=20, draws=300, target_accept=0.8)


def drawn(model: MixedModel, n_cores: int) -> tuple[float, np.ndarray]:
    os.environ[CORES_VARIABLE] = str(n_cores)
    cost, sampled = cost_of(lambda: Chains(model, RUN.chains, seed=0).sample(RUN))
    return cost.seconds, sampled.values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, nargs="+", default=[1000, 5000])
    n_cores = cores()
    for n_subjects in parser.parse_args().subjects:
        model = sampler_for(hb.read_log(simulated(n_subjects)[0])).model
        Chains(model, 1, seed=0).sample(Run(1, 20, 1, 0.8))  # Compiles.
        (alone, draws), (shared, same_draws) = drawn(model, 1), drawn(model, n_cores)
        np.testing.assert_array_equal(draws, same_draws)
        print(f"{n_subjects} subjects: {alone:.1f} s on one core, {shared:.1f} s on {n_cores}: {alone / shared:.2f}x")


if __name__ == "__main__":
    main()

"""Whether `rw+ddm` and `rw+race` converge by default and recover their parameters, on paths walked step by step."""

import argparse

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.intervals import INTERVAL
from hbelief.inference.posterior import sample_posterior
from hbelief.inference.priors import default_priors
from tests.support.accumulators import DIFFUSING, RACING, timed_study

STUDIES = {
    "diffusion": ("rw+ddm", DIFFUSING, 2),
    "race": ("rw+race", RACING, 3),
    "hasty": ("rw+ddm", DIFFUSING | {"non_decision": 0.15, "boundary": 0.8, "beta": 6.0, "contaminant": 0.08}, 2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    for study in arguments.studies:
        name, means, n_options = STUDIES[study]
        frame, truth = timed_study(means, n_subjects=30, n_trials=180, seed=arguments.seed, n_options=n_options)
        log, learner = hb.read_log(frame), hb.get_learner(name)
        tree, convergence = sample_posterior(
            log, Likelihood(learner, log.lanes), default_priors(learner), hb.Sampling(), 0
        )
        rows = {}
        for parameter, true in truth.items():
            draws = tree.posterior[f"{parameter}_subject"]
            lower, upper = draws.quantile(INTERVAL, ("chain", "draw")).to_numpy()
            means_found = draws.mean(("chain", "draw")).to_numpy()
            rows[parameter] = {"true mean": true.mean(), "estimated": means_found.mean()}
            rows[parameter] |= {"r": np.corrcoef(true, means_found)[0, 1], "covered": true.between(lower, upper).mean()}
        print(
            f"{study}: {name}, {convergence}, failing {convergence.failures}\n{pd.DataFrame(rows).T.round(3)}",
            flush=True,
        )


if __name__ == "__main__":
    main()

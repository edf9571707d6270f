"""The log-likelihood of `rw+ddm` and its gradient, beside HSSM's ways of computing the same, in processor time.

python -m venv hssm && hssm/bin/pip install hssm==0.3.0 "matplotlib<3.11" "pymc<6" "arviz<1" "numba>=0.63"
python -m benchmarks.diffusion hssm/bin/python
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from tests.support.accumulators import timed_study

N_DIFFUSIONS, ROUNDS, CALLS = 5000, 15, 300


def random_diffusions(rng: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Single responses and their log-densities, in the range in which HSSM does not floor its series."""
    drift, boundary, start = rng.uniform([-6, 0.5, 0.05], [6, 5, 0.95], (N_DIFFUSIONS, 3)).T
    rt, upper = (boundary**2 * 10 ** rng.uniform(-2, 1, N_DIFFUSIONS)).round(12), rng.integers(2, size=N_DIFFUSIONS)
    frame = pd.DataFrame({"subject": range(N_DIFFUSIONS), "choice": upper, "rt_s": rt, "reward": upper[::-1]})
    learner = hb.Learner(
        "diffusion",
        [hb.Parameter(name, "real") for name in "vaw"],
        choice=lambda _, trial, p: hb.Diffusion(p["v"] * trial.is_option(1), p["a"], 0.0, p["w"], trial.is_option(1)),
    )
    diffusions = np.array([drift, boundary, start])
    ours = Likelihood(learner, hb.read_log(frame.assign(offered="0|1")).lanes).value(diffusions[None])[0]
    return {"responses": np.column_stack([rt, 2 * upper - 1]), "diffusions": diffusions}, ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of an environment that has HSSM")
    python = parser.parse_args().python
    frame, truth = timed_study(n_subjects=30, n_trials=240)
    likelihood, point = Likelihood(hb.get_learner("rw+ddm"), hb.read_log(frame).lanes), truth.to_numpy().T.copy()
    ordered = frame.sort_values(["subject", "context", "trial"])
    lanes = {name: ordered[name].to_numpy().reshape(90, -1) for name in ordered}
    problem, densities = random_diffusions(np.random.default_rng(0))
    problem |= {
        "subject": lanes["subject"][:, 0] - 1,
        "choice": lanes["choice"] - 1,
        "left": lanes["listed_first"] == 2,
    }

    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "problem.npz"), point=point, rt=lanes["rt"], reward=lanes["reward"], **problem)
        command = [python, "-I", str(Path(__file__).with_name("hssm_peer.py")), str(path)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
            assert peer.stdin
            assert peer.stdout
            ways, answers = json.loads(peer.stdout.readline()), np.load(path.with_stem("answers"))
            value, gradient = likelihood.value_and_gradient(point[None])
            for name in ways:
                np.testing.assert_allclose(
                    np.append(value.sum(), gradient), answers[name], rtol=1e-6, atol=1e-5, err_msg=name
                )
            gap = abs(answers["densities"] - densities).max()
            print(f"Largest gap in log-density over {N_DIFFUSIONS:,} diffusions: {gap:.1e}")

            rounds = []
            for _ in range(ROUNDS):
                began = time.process_time()
                for _ in range(CALLS):
                    likelihood.value_and_gradient(point[None])
                rounds.append({"hbelief": (time.process_time() - began) / CALLS})
                for name in ways:
                    print(name, file=peer.stdin, flush=True)
                    rounds[-1][f"HSSM, {name}"] = float(peer.stdout.readline())
    times = pd.DataFrame(rounds).median()
    print(f"{len(frame):,} trials of {len(truth)} subjects:")
    for name, seconds in times.items():
        print(f"{name:<28}{seconds * 1e6:9.1f} µs{seconds / times['hbelief']:8.1f} x the time")


if __name__ == "__main__":
    main()

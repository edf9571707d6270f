"""The half of `benchmarks.diffusion` that runs in HSSM's own environment, which needs an older pandas than hbelief's.

It reads a problem from the file that it is given, and writes its answers beside it. Then it times each way that it is
asked for on standard input.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytensor
import pytensor.tensor as pt
from hssm.likelihoods.analytical import logp_ddm
from hssm.rl.likelihoods.two_armed_bandit import compute_v_subject_wise
from pymc.sampling.jax import get_jaxified_graph

TERMS = (20, 10)
"""Of each series: HSSM's default, and the fewest that agree with that to 1e-7."""


def mixed(problem: Any, drift: Any, by_lane: Any, n_terms: int) -> Any:
    """The log-likelihood, from (lane, trial) drifts. HSSM's `a` is half the boundary."""
    _, _, boundary, non_decision, bias, share = (pt.repeat(by_lane[n], problem["rt"].shape[1]) for n in range(6))
    rt, start = problem["rt"].ravel(), pt.switch(problem["left"].ravel(), bias, 1 - bias)
    data = np.column_stack([rt, 2 * problem["choice"].ravel() - 1])
    density = pt.exp(logp_ddm(data, drift.ravel(), boundary / 2, start, non_decision, k_terms=n_terms))
    return pt.log((1 - share) * density + share * (4 / (2 + rt) ** 3)).sum()


def by_jax(problem: Any, n_terms: int) -> Callable[[Any], Any]:
    """With HSSM's own learner."""
    inputs = [pt.dmatrix(shape=problem["rt"].shape), pt.dmatrix(shape=(6, len(problem["rt"])))]
    of_drifts = get_jaxified_graph(inputs, [mixed(problem, *inputs, n_terms)])
    subject, choice, reward = problem["subject"], problem["choice"], problem["reward"]

    def total(point: Any) -> Any:
        by_lane = point[:, subject]
        trials = jnp.stack(jnp.broadcast_arrays(by_lane[0, :, None], by_lane[1, :, None], choice, reward), axis=2)
        return of_drifts(jax.vmap(compute_v_subject_wise)(trials), by_lane)[0]

    compiled = jax.jit(jax.value_and_grad(total))
    return lambda point: jax.block_until_ready(compiled(point))


def by_pytensor(problem: Any, n_terms: int, mode: str | None = None) -> Callable[[Any], Any]:
    """On PyTensor's C back end by default, with the learner as a scan over all lanes at once."""

    def learn(second: Any, reward: Any, values: Any, rate: Any) -> Any:
        return values + pt.stack([1 - second, second]) * rate * (reward - values)

    point = pt.dmatrix()
    by_lane, first = point[:, problem["subject"]], pt.full((2, len(problem["rt"])), np.float64(0.5))
    trials = [pt.as_tensor(problem[name].T[:-1].astype(float)) for name in ("choice", "reward")]
    values = pt.concatenate([first[None], pytensor.scan(learn, trials, first, by_lane[0], return_updates=False)])
    total = mixed(problem, (by_lane[1] * (values[:, 1] - values[:, 0])).T, by_lane, n_terms)
    return pytensor.function([point], [total, pt.grad(total, point)], mode)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    path = Path(sys.argv[1])
    problem = dict(np.load(path))
    ways = {
        f"{name}, {n_terms} terms": make(problem, n_terms)
        for name, make in (("JAX", by_jax), ("PyTensor", by_pytensor))
        for n_terms in TERMS
    }
    ways[f"Numba, {TERMS[-1]} terms"] = by_pytensor(problem, TERMS[-1], "NUMBA")
    answers = {name: np.append(*way(problem["point"])) for name, way in ways.items()}
    data, (drift, boundary, start) = problem["responses"], problem["diffusions"]
    np.savez(path.with_stem("answers"), densities=logp_ddm(data, drift, boundary / 2, start, 0.0).eval(), **answers)
    print(json.dumps(list(ways)), flush=True)
    for line in sys.stdin:
        way, began = ways[line.strip()], time.process_time()
        for _ in range(10):
            way(problem["point"])
        print((time.process_time() - began) / 10, flush=True)


if __name__ == "__main__":
    main()

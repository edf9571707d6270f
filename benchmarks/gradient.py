"""Log-density plus gradient, as the sampler calls it: against the textbook scan, and as the log grows."""

import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pandas as pd

import hbelief as hb
from benchmarks.common import Rectangle, log_from_arguments, sampler_for, seconds_per_call
from benchmarks.textbook import textbook_model
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.sampler.moves import GRADIENTS, State
from hbelief.inference.sampler.target import Target

OWN_LEARNER = f"{Path(__file__).parent.parent / 'models' / 'pearce_hall.py'}:pearce_hall"
_ITERATIONS = 20


def position_of(size: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 0.5, size)


def caller(compiled: Any) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Call the very C function that nutpie calls for a PyMC model."""
    position = position_of(compiled.n_dim)
    gradient, value = np.empty_like(position), np.empty(1)
    pointers = [np.ctypeslib.as_ctypes(array) for array in (position, gradient, value)]
    function, data = compiled.compiled_logp_func.ctypes, compiled.user_data.ctypes.data

    def call(keep_alive: Any = compiled) -> tuple[np.ndarray, np.ndarray]:
        function(len(position), *pointers, data)
        return value, gradient

    return call


def ours(log: hb.ChoiceLog, name: str = "asymmetric") -> Callable[[], object]:
    """Some of a chain's iterations, so that the sampler's own work counts against each gradient."""
    target, rng = Target(sampler_for(log, name).model), np.random.default_rng(0)
    ones = np.ones(target.n_variables)
    state = State(position_of(len(ones)), 0 * ones, np.full(1 + len(log.subjects), 0.01), ones)
    return lambda: target.advance(state, 1, _ITERATIONS, rng)


def peak_bytes(log: hb.ChoiceLog) -> int:
    """To lay the log out for the kernel and take a gradient. Numba allocates through Python's traced allocator."""
    tracemalloc.start()
    Likelihood(hb.get_learner("asymmetric"), log.lanes).value_and_gradient(np.full((1, 3, len(log.subjects)), 0.3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    frame = log_from_arguments(__doc__)
    log = hb.read_log(frame)
    larger = {
        "10 x the subjects": pd.concat(frame.assign(subject=frame["subject"].astype(str) + f"-{n}") for n in range(10)),
        "10 x the trials": pd.concat(frame.assign(trial=frame["trial"] + n * len(frame)) for n in range(10)),
    }
    logs = {"hbelief": log} | {name: hb.read_log(table) for name, table in larger.items()}
    calls = {name: ours(sized) for name, sized in logs.items()}
    calls["a user's learner"] = ours(log, OWN_LEARNER)
    calls["textbook scan"] = caller(nutpie.compile_pymc_model(textbook_model(Rectangle.of(log))))
    target = Target(sampler_for(log).model)
    found = target.at(position_of(target.n_variables))
    for mine, theirs in zip((found.log_density, found.gradient), calls["textbook scan"](), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-8, atol=1e-8)

    times = {
        name: seconds / (1 if name == "textbook scan" else _ITERATIONS * GRADIENTS)
        for name, seconds in seconds_per_call(calls).items()
    }
    peak_bytes(log)
    for name, seconds in times.items():
        memory = f", {peak_bytes(logs[name]) / peak_bytes(log):.1f} x the memory" if name in larger else ""
        print(f"{name:<20}{seconds * 1e6:8.1f} µs{seconds / times['hbelief']:8.2f} x the time{memory}")


if __name__ == "__main__":
    main()

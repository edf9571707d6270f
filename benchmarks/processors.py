"""The kernel on an x86 processor with fewer instruction sets: its speed, and that it gives the same numbers."""

import json
import os
import subprocess
import sys

import numpy as np

import hbelief as hb
from benchmarks.common import seconds_per_call
from hbelief.cli.demo_log import simulate_optimists
from hbelief.engine.likelihood import Likelihood

PROCESSORS = {"this processor": None, "AVX2": "x86-64-v3", "SSE4.2": "x86-64-v2"}
LEARNERS = ("asymmetric", "asymmetric+v0+decay+forget+trace+lapse")
POINTS = 64


def measure() -> dict[str, tuple[float, list[float]]]:
    """For each learner, the seconds for a gradient, and the first subject's value and gradient."""
    lanes, found = hb.read_log(simulate_optimists()).lanes, {}
    for name in LEARNERS:
        likelihood = Likelihood(hb.get_learner(name), lanes)
        points = np.random.default_rng(0).uniform(0.1, 0.9, (POINTS, len(likelihood.learner.parameters), 50))
        seconds = seconds_per_call({name: lambda own=likelihood, at=points: own.value_and_gradient(at)})[name]
        value, gradient = likelihood.value_and_gradient(points)
        found[name] = seconds / POINTS, [value[0, 0], *gradient[0, :, 0]]
    return found


def main() -> None:
    script = "import json, benchmarks.processors as own; print(json.dumps(own.measure()))"
    found = {}
    for label, name in PROCESSORS.items():
        chosen = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ""} if name else {}
        found[label] = json.loads(subprocess.check_output([sys.executable, "-c", script], env=os.environ | chosen))
        for learner, (seconds, numbers) in found[label].items():
            usual, expected = found["this processor"][learner]
            gap = np.max(np.abs(np.divide(numbers, expected) - 1))
            print(f"{label}, {learner}: {seconds * 1e6:.1f} µs, {seconds / usual:.2f} times as long, off by {gap:.0e}")


if __name__ == "__main__":
    main()

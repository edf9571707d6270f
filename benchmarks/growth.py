"""How the time for a gradient grows from 3 to 15 parameters, in forward mode, in reverse, and as chosen."""

import math
from collections.abc import Callable
from unittest import mock

import numpy as np

import hbelief as hb
from benchmarks.common import log_from_arguments, seconds_per_call
from hbelief.engine import gradients, kernel
from hbelief.engine.likelihood import Likelihood

LEARNERS = [
    "asymmetric",
    "asymmetric+v0+decay",
    "asymmetric+v0+decay+trace",
    "four-rate+v0+decay+trace",
    "four-rate+v0+decay+trace+risk+forget",
    "agency-4+v0+decay+trace+risk+forget+relative+fictive",
]
N_POINTS = 200


def gradient_of(name: str, log: hb.ChoiceLog, most_derivatives: float) -> Callable[[], object]:
    likelihood, key = Likelihood(hb.get_learner(name), log.lanes), kernel.cache_key
    points = np.random.default_rng(0).uniform(
        0.1, 0.9, (N_POINTS, len(likelihood.learner.parameters), len(log.subjects))
    )
    with (
        mock.patch.object(gradients, "MOST_DERIVATIVES", most_derivatives),
        mock.patch.object(kernel, "cache_key", lambda *parts: key(*parts, most_derivatives)),
    ):
        loop = kernel.compile_loop.__wrapped__(likelihood.runner.loop("gradient"))

    def gradient() -> object:
        with mock.patch.object(kernel, "compile_loop", lambda _: loop):
            return likelihood.value_and_gradient(points)

    return gradient


def main() -> None:
    log = hb.read_log(log_from_arguments(__doc__))
    modes = {"forward": math.inf, "reverse": -1, "chosen": gradients.MOST_DERIVATIVES}
    for name in LEARNERS:
        times = seconds_per_call({mode: gradient_of(name, log, most) for mode, most in modes.items()})
        found = "".join(f"{mode:>9} {seconds / N_POINTS * 1e6:5.1f} µs" for mode, seconds in times.items())
        print(f"{len(hb.get_learner(name).parameters):2} parameters{found}  {name}")


if __name__ == "__main__":
    main()

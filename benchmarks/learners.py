"""The log-likelihood and its gradient for each add-on and example learner, against a textbook scan of each."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt

import hbelief as hb
from benchmarks import textbook_learners as textbook
from benchmarks.common import seconds_per_call
from hbelief.engine.likelihood import Likelihood
from tests.support.examples import example_learner

N_SUBJECTS, N_TRIALS = 50, 96
POINTS_IN_A_CALL = 20
"""The sampler calls the kernel from compiled code, so Python's share of a call is spread thin."""


def race(learner: hb.Learner, by_textbook: Callable[..., pt.TensorVariable], counts: dict[str, int], first: int) -> str:
    """`counts` gives each column's number of labels, which start at `first` in the log."""
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(count, size=(N_TRIALS, N_SUBJECTS)) for name, count in counts.items()}
    if "context" in columns:
        columns["context"] = rng.permuted(np.indices((N_TRIALS, N_SUBJECTS))[0] % counts["context"], axis=0)
    table = pd.DataFrame({name: values.T.ravel() + first * (name != "reward") for name, values in columns.items()})
    table["subject"] = np.arange(N_SUBJECTS).repeat(N_TRIALS)
    log = hb.read_log(table, columns={"offered": "none"} | ({} if "context" in table else {"context": "none"}))
    likelihood = Likelihood(learner, log.lanes)
    point = np.array([parameter.natural(rng.normal(size=N_SUBJECTS)) for parameter in learner.parameters])
    points, values = np.tile(point, (POINTS_IN_A_CALL, 1, 1)), pt.dmatrix()
    total = by_textbook({name: values[place] for place, name in enumerate(learner.parameter_names)}, columns)
    scan = pytensor.function([values], [total, pt.grad(total, values)], trust_input=True)

    (ours, our_gradient), (theirs, their_gradient) = likelihood.value_and_gradient(points), scan(point)
    np.testing.assert_allclose(ours[0].sum(), theirs, rtol=1e-9)
    np.testing.assert_allclose(our_gradient[0], their_gradient, rtol=1e-7, atol=1e-7)
    times = seconds_per_call({"ours": lambda: likelihood.value_and_gradient(points), "theirs": lambda: scan(point)}, 9)
    ours, theirs = times["ours"] / POINTS_IN_A_CALL * 1e6, times["theirs"] * 1e6
    return f"{learner.name:<22}{likelihood.engine:<8}{ours:7.1f} µs{theirs:8.0f} µs{theirs / ours:6.0f} x"


def main() -> None:
    bandit = {"context": 4, "choice": 2, "reward": 2, "listed_first": 2, "forced": 1}
    races = {name: (f"asymmetric+{name}", textbook.asymmetric, bandit, 0) for name in textbook.ADD_ONS}
    examples = {
        "hidden_state": (textbook.hidden_state, bandit, 0),
        "go_nogo": (textbook.go_nogo, {"cue": 4, "choice": 2, "reward": 2}, 0),
        "two_step": (textbook.two_step, dict.fromkeys(("choice", "left1", "state2", "choice2", "reward"), 2), 1),
    }
    races |= {name: (example_learner(name), *example) for name, example in examples.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(races)}; default: all")
    for name in parser.parse_args().names or races:
        learner, *rest = races[name]
        print(race(hb.get_learner(learner), *rest), flush=True)


if __name__ == "__main__":
    main()

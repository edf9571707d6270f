"""MAP fits of every subject, against 100 SciPy restarts over a Python loop."""

import math

import numpy as np
from scipy import optimize, stats

import hbelief as hb
from benchmarks.common import Rectangle, log_from_arguments, seconds_per_call, timed
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.map.fit import fit_map
from hbelief.inference.priors import default_priors

RESTARTS = 100
BOUNDS = [(1e-6, 1 - 1e-6), (1e-6, 1 - 1e-6), (1e-6, 100)]


def shape_of_prior(alpha_pos: float, alpha_neg: float, beta: float) -> float:
    return 0.1 * math.log(alpha_pos * (1 - alpha_pos) * alpha_neg * (1 - alpha_neg)) + 0.2 * math.log(beta) - beta / 5


NORMALISER = 2 * stats.beta.logpdf(0.5, 1.1, 1.1) + stats.gamma.logpdf(1, 1.2, scale=5) - shape_of_prior(0.5, 0.5, 1)


def negative_log_posterior(point: np.ndarray, trials: list[tuple[int, int, float]], span: float) -> float:
    """In plain floats and lists, which is as quick as a Python loop gets."""
    alpha_pos, alpha_neg, beta = point.tolist()
    total, values = NORMALISER + shape_of_prior(alpha_pos, alpha_neg, beta), [[0.5, 0.5] for _ in range(8)]
    for context, choice, reward in trials:
        value = values[context]
        total -= math.log1p(math.exp(beta * span * (value[1 - choice] - value[choice])))
        error = reward - value[choice]
        value[choice] += (alpha_pos if error > 0 else alpha_neg) * error
    return -total


def by_restarts(log: hb.ChoiceLog) -> np.ndarray:
    rng, best = np.random.default_rng(0), []
    for *columns, played in zip(*Rectangle.of(log), strict=True):
        trials = list(zip(*(column[played].tolist() for column in columns), strict=True))
        starts = rng.uniform(0.01, 0.99, (RESTARTS, 3)) * [1, 1, 20]
        fits = [optimize.minimize(negative_log_posterior, x, (trials, log.scale.span), bounds=BOUNDS) for x in starts]
        best.append(-min(fit.fun for fit in fits))
    return np.array(best)


def main() -> None:
    log, learner = hb.read_log(log_from_arguments(__doc__)), hb.get_learner("asymmetric")

    def in_hbelief() -> np.ndarray:
        return fit_map(log, Likelihood(learner, log.lanes), default_priors(learner)).table["log_posterior"].to_numpy()

    ours = seconds_per_call({"hbelief": in_hbelief})["hbelief"]
    theirs, reached = timed(lambda: by_restarts(log))
    gain = in_hbelief() - reached
    print(f"SciPy {theirs:.1f} s, hbelief {ours:.3f} s: {theirs / ours:.0f} x as fast")
    print(f"hbelief's log-posterior minus SciPy's, by subject: {gain.min():+.1e} to {gain.max():+.1e}")


if __name__ == "__main__":
    main()

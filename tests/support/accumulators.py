"""Diffusions and races in plain NumPy, sharing no code with the package: their densities, and paths in steps.

The densities take complex parameters, for the complex-step method.
"""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
from scipy.special import erfc

_NODES = np.exp(np.arange(-24, 9, 0.04))


def exact_log_wiener(time, drift, boundary, start):
    """At the upper bound, by the series for small times alone, in as many digits as it needs far into the tail."""
    with localcontext(prec=60 + int(3 * time / boundary**2)):
        t, v, a, w = Decimal(time), -Decimal(drift), Decimal(boundary), 1 - Decimal(start)
        x, reach = t / a**2, 12 + int(3 * time / boundary**2)
        series = sum((w + 2 * j) * (-((w + 2 * j) ** 2) / (2 * x)).exp() for j in range(-reach, reach + 1))
        return float(series.ln() - v * a * w - v * v * t / 2 - 2 * a.ln() - 3 * x.ln() / 2) - np.log(2 * np.pi) / 2


def wiener(time, drift, boundary, start):
    """At the upper bound."""
    x, way = np.atleast_1d(time / boundary**2)[:, None], 1 - start
    images, waves = way + 2 * np.arange(-15, 16), np.arange(1, 30)
    early = (images * np.exp(-(images**2) / (2 * x))).sum(axis=1) / np.sqrt(2 * np.pi * x[:, 0] ** 3)
    late = np.pi * (waves * np.exp(-((waves * np.pi) ** 2) * x / 2) * np.sin(waves * np.pi * way)).sum(axis=1)
    series = np.where(x[:, 0].real < 1, early, late)
    return series * np.exp(drift * boundary * way - drift**2 * time / 2) / boundary**2


def race(time, drifts, distances, winner):
    density = 1.0
    for racer, (v, b) in enumerate(zip(drifts, distances, strict=True)):
        if racer == winner:
            density = density * b / np.sqrt(2 * np.pi * time**3) * np.exp(-((v * time - b) ** 2) / (2 * time))
        else:
            root = np.sqrt(2 * time)
            density = density * (erfc((v * time - b) / root) - np.exp(2 * v * b) * erfc((v * time + b) / root)) / 2
    return np.atleast_1d(density)


def log_density(p, logits, chosen, left, rt):
    """Of the choice of the option at that place and, unless it is NaN, of its time. `left` is a place, or None."""
    logits, n_options = p.get("drift_scale", 1) * np.array(logits), len(logits)
    if n_options == 1:
        return 0.0
    starts = [
        0.5 if left is None else p["start_bias"] if own == left else 1 - p["start_bias"] for own in range(n_options)
    ]

    def deciding(time):
        if "urgency" not in p:
            return wiener(time, logits[chosen] - logits[1 - chosen], p["boundary"], starts[chosen])
        return race(time, p["urgency"] + logits - logits.mean(), 2 * p["boundary"] * (1 - np.array(starts)), chosen)

    if np.isnan(rt):
        decided, guessed = (deciding(_NODES) * _NODES).sum() * 0.04, 1
    else:
        decided = deciding(rt - p["non_decision"])[0] if rt > np.real(p["non_decision"]) else 0
        guessed = 8 / (2 + rt) ** 3
    return np.log((1 - p["contaminant"]) * decided + p["contaminant"] * guessed / n_options)


def walked(rng, drifts, distances, one_path, step=0.002):
    """For (case, option) drifts towards bounds at those distances, the option that arrives first, and when.

    With `one_path`, two options' bounds lie either side of one diffusion. Crossings between steps count too.
    """
    ahead, winner, time = distances.astype(float), np.zeros(len(drifts), int), np.zeros(len(drifts))
    going = np.arange(len(drifts))
    while len(going):
        noise = rng.normal(size=(len(going), 1)) * [1, -1] if one_path else rng.normal(size=ahead[going].shape)
        after = ahead[going] - drifts[going] * step - noise * step**0.5
        crossed = rng.random(after.shape) < np.exp(-2 * ahead[going] * np.maximum(after, 0) / step)
        ahead[going], winner[going] = after, (crossed * rng.random(after.shape)).argmax(axis=1)
        time[going] += step
        going = going[~crossed.any(axis=1)]
    return winner, time - step * rng.random(len(time))


DIFFUSING = {"alpha": 0.25, "beta": 3.0, "boundary": 1.6, "non_decision": 0.35, "start_bias": 0.55, "contaminant": 0.02}
RACING = DIFFUSING | {"boundary": 1.3, "urgency": 1.8}


def timed_study(means=DIFFUSING, n_subjects=30, n_trials=120, seed=0, n_options=2, scaled=None):
    """Subjects play three interleaved contexts, and race if they have an `urgency`. Gives the log and their parameters.

    `scaled` has factors on some parameters of the second half of the subjects, who are group b.
    """
    rng, everyone, rows = np.random.default_rng(seed), np.arange(n_subjects), []
    spread = {"alpha": 0.45, "beta": 0.35, "start_bias": 0.1, "contaminant": 0.5}
    p = {name: mean * np.exp(rng.normal(0, spread.get(name, 0.2), n_subjects)) for name, mean in means.items()}
    in_b = everyone >= n_subjects / 2
    p |= {name: p[name] * np.where(in_b, factor, 1) for name, factor in (scaled or {}).items()}
    chances = np.array([np.linspace(best, 1 - best, n_options) for best in (0.85, 0.72, 0.6)])
    values = np.full((n_subjects, 3, n_options), 0.5)
    for trial in range(n_trials):
        context, left = trial % 3, rng.integers(n_options, size=n_subjects)
        logits = p["beta"][:, None] * values[:, context]
        starts = np.where(np.arange(n_options) == left[:, None], p["start_bias"][:, None], 1 - p["start_bias"][:, None])
        distances = p["boundary"][:, None] * (1 - starts)
        if "urgency" in p:
            drifts = p["urgency"][:, None] + logits - logits.mean(axis=1, keepdims=True)
            choice, time = walked(rng, drifts, 2 * distances, one_path=False, step=0.005)
        else:
            choice, time = walked(rng, logits - logits[:, ::-1], distances, one_path=True, step=0.005)
        guesses = rng.random(n_subjects) < p["contaminant"]
        choice = np.where(guesses, rng.integers(n_options, size=n_subjects), choice)
        rt = np.where(guesses, 2 * rng.pareto(2, n_subjects), p["non_decision"] + time)
        reward = (rng.random(n_subjects) < chances[context, choice]).astype(float)
        error = reward - values[everyone, context, choice]
        rate = p["alpha"] if "alpha" in p else np.where(error > 0, p["alpha_pos"], p["alpha_neg"])
        values[everyone, context, choice] += rate * error
        rows.append(
            pd.DataFrame(
                {
                    "subject": everyone + 1,
                    "trial": trial + 1,
                    "context": context,
                    "choice": choice + 1,
                    "reward": reward,
                }
                | {"rt": rt.round(4).clip(1e-4), "listed_first": left + 1, "group": np.where(in_b, "b", "a")}
                | {"offered": "|".join(map(str, range(1, n_options + 1)))}
            )
        )
    return pd.concat(rows).sort_values(["subject", "trial"], ignore_index=True), pd.DataFrame(p)

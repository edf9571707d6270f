"""Simulated subjects of many kinds, in plain NumPy. Nothing here comes from hbelief, not even the tasks.

A kind is a set of mechanisms on top of a delta rule and a softmax. Values run from 0 for a loss to 1 for a win.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

SYMMETRIC = [
    "plain", "perseveration", "last choice", "low start", "high start", "falling rate", "forgetting", "epsilon-greedy",
    "lapses", "fictive", "relative", "stakes", "side bias", "exploration", "variance-averse", "win-stay", "bayesian",
    "sharpening", "slow about forgone", "matching", "concave utility", "variance-seeking", "pearce-hall",
]  # fmt: skip
UNMODELLED = ["thompson", "learning noise", "ucb", "fatigue"]
"""The search has no exact model of these."""


class Sequences(NamedTuple):
    """A task of one block, whose contexts pay fixed amounts from 0 to 1."""

    amounts: np.ndarray  # (context, turn, option)
    shows_both: bool


def _trials(task, n, rng):
    """(subject, trial) arrays of each trial's block, context and forcing, whether it shows both, and the chances."""
    if isinstance(task, Sequences):
        n_contexts, n_turns, _ = task.amounts.shape
        context = rng.permuted(np.tile(np.repeat(np.arange(n_contexts), n_turns), (n, 1)), axis=1)
        amounts = task.amounts.reshape(-1, 2)[context.argsort(axis=1, kind="stable").argsort(axis=1)]
        swapped = np.take_along_axis(rng.random((n, n_contexts)) < 0.5, context, axis=1)
        amounts = np.where(swapped[..., None], amounts[..., ::-1], amounts)
        return 0 * context, context, np.full(context.shape, -1), np.full(context.shape, task.shows_both), amounts
    if task == "partial":
        context = rng.permuted(np.tile(np.repeat(np.arange(4), 24), (n, 1)), axis=1)
        chances = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])[context]
        return 0 * context, context, np.full(context.shape, -1), context < 0, chances
    block = np.tile(np.repeat(np.arange(16), 40), (n, 1))
    kind = np.take_along_axis(rng.permuted(np.tile(np.arange(16) % 4, (n, 1)), axis=1), block, axis=1)
    forced = rng.permuted(np.tile(np.repeat([-1, -1, 0, 1], 10), (n, 16, 1)), axis=2).reshape(n, -1)
    chances = np.array([[0.9, 0.6], [0.4, 0.1]])[kind % 2]
    swapped = np.take_along_axis(rng.random((n, 16)) < 0.5, block, axis=1)
    return block, 0 * block, forced, kind >= 2, np.where(swapped[..., None], chances[..., ::-1], chances)


def simulate(task, kinds, seed, rates=None, confirmatory=True, mean_beta=6, own=None):
    """One subject for each of `kinds`, such as "forgetting+lapses". Gives the log and the true mean asymmetry.

    `rates` are the population's means for good and bad news. Without them each subject has one rate for both.
    `own` gives each subject's two rates and beta instead.
    """
    rng, n = np.random.default_rng(seed), len(kinds)
    block, context, forced, shows_both, chances = _trials(task, n, rng)

    def has(mechanism):
        return np.array([mechanism in kind.split("+") for kind in kinds])[:, None]

    def share(mean, sd):
        size = mean * (1 - mean) / sd**2 - 1
        return rng.beta(mean * size, (1 - mean) * size, (n, 1))

    def number(mean, sd):
        return rng.normal(mean, sd, (n, 1))

    assert {part for kind in kinds for part in kind.split("+")} <= {*SYMMETRIC, *UNMODELLED}
    good = bad = np.where(has("falling rate"), share(0.5, 0.15), share(0.3, 0.12))
    if rates:
        good, bad = share(rates[0], 0.13), share(rates[1], 0.07 if rates[1] < 0.2 else 0.13)
    beta = rng.gamma(9, mean_beta / 9, (n, 1))
    if own is not None:
        good, bad, beta = (np.asarray(values)[:, None] for values in own)
    start = np.select([has("low start"), has("high start")], [number(0.1, 0.1), number(0.9, 0.1)], 0.5)
    trace_rate = np.where(has("last choice"), 1.0, share(0.3, 0.1))
    trace_weight = has("perseveration") * number(2, 1) + has("last choice") * number(1, 0.5)
    slowing, forgetting = has("falling rate") * share(0.4, 0.15), has("forgetting") * share(0.2, 0.08)
    at_random = has("epsilon-greedy") * share(0.15, 0.06) + has("lapses") * share(0.2, 0.08)
    fictive, relative = has("fictive") * share(0.6, 0.15), has("relative") * share(0.7, 0.15)
    left_pull, novelty = has("side bias") * number(1, 0.4), has("exploration") * number(3, 1)
    confidence, aversion = (
        has("ucb") * share(0.25, 0.08),
        (1.0 * has("variance-averse") - has("variance-seeking")) * number(8, 2),
    )
    by_heuristic, sharpening = has("win-stay") * share(0.35, 0.12), has("sharpening") * number(1.5, 0.4).clip(0)
    of_forgone = np.where(has("slow about forgone"), share(0.4, 0.12), 1.0)
    noise, attention_rate, tiring = has("learning noise") * share(0.5, 0.12), share(0.4, 0.1), share(0.5, 0.15)
    curvature = np.where(has("concave utility"), share(0.6, 0.1), 1.0) if has("concave utility").any() else 1.0
    stake = np.where(has("stakes") & ((block + context) % 2 == 1), 10.0, 1.0)

    shape, everyone = (n, 16, 2), np.arange(n)
    value, trace, seen, wins = np.broadcast_to(start[..., None], shape).copy(), *np.zeros((3, *shape))
    variance, attention, level, favoured = np.full(shape, 0.25), np.ones(shape), *np.full((2, *shape), 0.5)
    visits, rows = np.zeros((n, 16, 1)), []
    name = "sequences" if isinstance(task, Sequences) else task
    unit, lowest = {"partial": (0.5, 0), "full": (2, -1), "sequences": (1, 0)}[name]
    for trial in range(block.shape[1]):
        at = everyone, block[:, trial] + context[:, trial]
        count, on_left = seen[at], np.eye(2)[rng.integers(2, size=n)]
        believed = np.where(has("bayesian"), (wins[at] + 1) / (count + 2), value[at])
        believed = believed + confidence * np.sqrt(np.log(visits[at] + 2) / (count + 1))
        believed = np.where(has("matching"), np.log(believed.clip(0) + 0.01) / 3, believed)
        sharpness = beta * np.where(has("sharpening"), 0.4 + sharpening * visits[at] / 24, 1.0)
        logit = sharpness * believed + trace_weight * trace[at] + left_pull * on_left
        logit += novelty / np.sqrt(1 + count) - aversion * variance[at]
        utility = np.select(
            [has("thompson"), has("epsilon-greedy")],
            [rng.beta(wins[at] + 1, count - wins[at] + 1), logit + 1e-9 * rng.random((n, 2))],
            logit + rng.gumbel(size=(n, 2)),
        )
        utility = np.where(rng.random((n, 1)) < by_heuristic, favoured[at] + 0.1 * rng.random((n, 2)), utility)
        lapsing = at_random + has("fatigue") * tiring * trial / block.shape[1]
        choice = np.where(rng.random((n, 1)) < lapsing, rng.random((n, 2)), utility).argmax(axis=1)
        choice = np.where(forced[:, trial] >= 0, forced[:, trial], choice)

        chosen, won = np.eye(2, dtype=bool)[choice], (rng.random((n, 2)) < chances[:, trial]) * 1.0
        amounts = chances[:, trial] if isinstance(task, Sequences) else won
        won = amounts**curvature
        shown, own = chosen | shows_both[:, [trial]], won[chosen][:, None]
        error = won - relative * (level[at] - 0.5) - value[at]
        is_good = (error > 0) == (chosen | (not confirmatory))
        rate = np.where(is_good, good, bad) / (1 + slowing * count) * np.where(chosen, 1.0, of_forgone)
        step = np.where(has("pearce-hall"), np.minimum(1.6 * rate, 1) * attention[at], rate) * error
        step += noise * abs(step) * rng.normal(size=(n, 2))
        unshown = fictive * good * (1 - own - value[at]) + forgetting * (start - value[at])
        value[at] += np.where(shown, step, unshown)
        variance[at] += shown * good * (error**2 - variance[at])
        attention[at] += shown * attention_rate * (abs(error) - attention[at])
        level[at] += 0.25 * ((won * shown).sum(axis=1, keepdims=True) / shown.sum(axis=1, keepdims=True) - level[at])
        trace[at] += trace_rate * (chosen - trace[at])
        favoured[at], seen[at], wins[at], visits[at] = (
            chosen == (own > 0.5),
            count + shown,
            wins[at] + shown * won,
            visits[at] + 1,
        )

        paid = stake[:, [trial]] * (unit * amounts + lowest)
        forgone = np.where(shows_both[:, trial], paid[~chosen], np.nan)
        rows.append([everyone, choice + 1, paid[chosen], forgone, on_left.argmax(axis=1) + 1])

    names = ["subject", "choice", "reward", "forgone", "listed_first"]
    table = pd.DataFrame(np.transpose(rows, (2, 0, 1)).reshape(-1, len(names)), columns=names)
    table = table.astype(dict.fromkeys(["subject", "choice", "listed_first"], int)).assign(
        block=block.ravel(), context=context.ravel(), forced=forced.ravel() >= 0
    )
    table = table.drop(columns=[] if name == "full" else ["forced", "block", *["forgone"] * (not shows_both.any())])
    # Most labs keep no record of sides.
    table = table if has("side bias").any() else table.drop(columns="listed_first")
    return table, rates[0] - rates[1] if rates else 0.0

"""Logs to test with, made without the package."""

import numpy as np
import pandas as pd

from tests.support import reference

PAIR = ("rw", "asymmetric")
OPTIMIST = {"alpha_pos": 0.5, "alpha_neg": 0.12, "beta": 6.0}


def study(name="asymmetric", means=OPTIMIST, n_subjects=12, n_trials=60, seed=0, forgone=False, forced=0.0):
    """Subjects play two interleaved contexts of two options, for outcomes of 0 or 1."""
    rng, rows = np.random.default_rng(seed), []
    for subject in range(1, n_subjects + 1):
        p = {key: mean * np.exp(rng.normal(0, 0.2)) for key, mean in means.items()}
        values = np.full((2, 2), 0.5)
        for trial in range(1, n_trials + 1):
            context, is_forced = rng.integers(2), rng.random() < forced
            value = values[context]
            choice = int(rng.random() < (0.5 if is_forced else 1 / (1 + np.exp(p["beta"] * (value[0] - value[1])))))
            outcomes = (rng.random(2) < [(0.3, 0.7), (0.4, 0.4)][context]).astype(float)
            for option in (0, 1) if forgone else (choice,):
                error = outcomes[option] - value[option]
                value[option] += error * reference.rate(name, p, error > 0, option == choice, is_forced)
            rows.append(
                {"subject": f"s{subject}", "trial": trial, "context": "xy"[context], "choice": "AB"[choice]}
                | {"reward": outcomes[choice]}
                | ({"forgone": outcomes[1 - choice]} if forgone else {})
                | ({"forced": int(is_forced)} if forced else {})
            )
    return pd.DataFrame(rows)


def with_predictors(frame):
    number = frame["subject"].str[1:].astype(int)
    return frame.assign(group=np.where(number % 2, "a", "b"), age=20 + number**2, site=number % 3)


def awkward(rng, n_options, lengths, continuous=False):
    """Random choices with everything that a log can hold: blocks, contexts, and trials of every kind."""
    options, rows = list("ABCDEFG"[:n_options]), []

    def outcome(share_shown):
        value = round(rng.random(), 6) if continuous else float(rng.integers(2))
        return value if rng.random() < share_shown else np.nan

    for subject, length in enumerate(lengths):
        plain = {
            "subject": f"s{subject}",
            "block": 1,
            "context": 0,
            "offered": "|".join(options),
            "scored": 1,
        }
        rows += [plain | {"choice": "A", "reward": reward, "forced": 0} for reward in (0.0, 1.0)]
        many_lanes = length < 1000
        for trial in range(length):
            offered = sorted(rng.choice(options, rng.integers(2, n_options + 1), replace=False))
            choice = rng.choice(offered)
            rows.append(
                plain
                | {"block": 1 + (many_lanes and trial > length / 2), "context": rng.integers(3) * many_lanes}
                | {"offered": "|".join(offered), "choice": choice if rng.random() > 0.1 else ""}
                | {
                    "reward": outcome(0.9),
                    "forced": int(rng.random() < 0.3),
                    "scored": int(rng.random() < 0.9),
                }
                | {f"forgone_{option}": outcome(0.5) for option in offered if option != choice}
            )
    return pd.DataFrame(rows), options


def rows_by_subject(frame):
    return [rows.to_dict("records") for _, rows in frame.groupby("subject", sort=False)]


def gaussian_rewards(rng, option):
    return round(rng.normal((45, 55)[option], 10))


def skewed_rewards(rng, option):
    return rng.lognormal(np.log((8, 12)[option]), 0.5)


def symmetric_study(rewards, start, beta, seed, n_subjects=30, n_trials=96, per_block=24):
    """Subjects with one rate, of about 0.3, play blocks of two options."""
    rng, rows = np.random.default_rng(seed), []
    for subject in range(n_subjects):
        rate, own_beta = rng.beta(6, 14), beta * rng.lognormal(0, 0.2)
        for block in range(n_trials // per_block):
            value = np.full(2, float(start))
            for _ in range(per_block):
                choice = int(rng.random() < 1 / (1 + np.exp(own_beta * (value[0] - value[1]))))
                reward = rewards(rng, choice)
                value[choice] += rate * (reward - value[choice])
                rows.append((f"s{subject}", block, "AB"[choice], reward))
    return pd.DataFrame(rows, columns=["subject", "block", "choice", "reward"])

"""Tasks whose real outcomes lie as far apart as codes do, played by learners that share no code with the package."""

import numpy as np
import pandas as pd

from tests.support.studies import gaussian_rewards


def _wins(rng, option):
    return float(rng.random() < (0.3, 0.7)[option])


TASKS = {
    "a jackpot": lambda rng, option, **_: 100 if option and rng.random() < 0.04 else _wins(rng, option),
    "a jackpot, counterbalanced": lambda rng, option, subject, **_: (
        100 if option == subject % 2 and rng.random() < 0.1 else _wins(rng, option)
    ),
    "a rare loss": lambda rng, option, **_: (-1150 if rng.random() < 0.1 else 100) if option else 50,
    "a rare loss among normal ones": lambda rng, option, **_: (
        -500 if option and rng.random() < 0.1 else gaussian_rewards(rng, option)
    ),
    "stakes of 1 and 10": lambda rng, option, block, **_: _wins(rng, option) * (1, 10)[block],
    "sure stakes of 1 and 100": lambda option, block, **_: option * (1, 100)[block],
    "stakes by subject": lambda rng, option, subject, **_: _wins(rng, option) * (1, 100)[subject % 2],
    "gain and loss contexts": lambda rng, option, context, **_: _wins(rng, option) - context,
    "go/no-go": lambda rng, option, context, block, **_: _wins(rng, option ^ block) - context,
    "losses on both options alike": lambda rng, option, **_: -1 if rng.random() < 0.2 else _wins(rng, option),
}


def played(task, seed, n_subjects=20, per_block=48):
    """Two blocks of two interleaved contexts. `task` is one of `TASKS`, or such a function."""
    rng, rows, pay = np.random.default_rng(seed), [], TASKS.get(task, task)
    for subject in range(n_subjects):
        for block in range(2):
            value = np.zeros((2, 2))
            for context in rng.integers(2, size=per_block):
                option = int((4 * value[context] + rng.gumbel(size=2)).argmax())
                reward = pay(rng=rng, option=option, subject=subject, block=block, context=context)
                value[context, option] += 0.3 * (np.clip(reward, -2, 2) - value[context, option])
                rows.append((f"s{subject}", block, context, "AB"[option], float(reward)))
    return pd.DataFrame(rows, columns=["subject", "block", "context", "choice", "reward"])

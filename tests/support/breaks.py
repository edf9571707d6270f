"""Studies in blocks, whose subjects keep or forget their values at a break. Made without the package."""

import numpy as np
import pandas as pd

HABITS = {
    "none": {},
    "side bias": {"side_bias": 1.5},
    "own liking for a label": {"liking_sd": 1.5},
    "shared liking for a label": {"liking": 1.0, "liking_sd": 0.5},
    "repeating the last choice": {"trace_weight": 1.5, "trace_rate": 1.0},
    "a slow choice trace": {"trace_weight": 3.0, "trace_rate": 0.1},
    "all of them": {"side_bias": 1.0, "liking": 0.5, "liking_sd": 1.0, "trace_weight": 2.0, "trace_rate": 0.3},
}
"""What crosses a break even where values reset."""


def study_in_blocks(
    seed, kept, n_subjects=30, n_blocks=4, per_block=24, same_better=True, n_options=2, gaussian=False,
    side_bias=0.0, liking=0.0, liking_sd=0.0, trace_weight=0.0, trace_rate=0.3,
):  # fmt: skip
    """`kept` is the share of a value that outlasts a break. `same_better` keeps the first option the best."""
    rng, everyone = np.random.default_rng(seed), np.arange(n_subjects)
    rate, beta = rng.beta(3, 6, n_subjects), 5 * rng.lognormal(0, 0.4, (n_subjects, 1))
    likes = rng.normal(0, liking_sd / np.sqrt(2), (n_subjects, n_options)) + liking * (np.arange(n_options) == 0)
    stickiness, leaning = trace_weight * rng.gamma(2, 0.5, (n_subjects, 1)), rng.normal(0, side_bias, (n_subjects, 1))
    value, trace, rows = np.full((n_subjects, n_options), 0.5), np.zeros((n_subjects, n_options)), []
    for block in range(n_blocks):
        value = 0.5 + kept * (value - 0.5)
        means = np.tile(np.linspace(0.7, 0.3, n_options), (n_subjects, 1))
        means = means if same_better else rng.permuted(means, axis=1)
        for step in range(per_block):
            on_left = np.arange(n_options) == rng.integers(n_options, size=(n_subjects, 1))
            utility = beta * value + likes + stickiness * trace + leaning * on_left
            choice = (utility + rng.gumbel(size=utility.shape)).argmax(axis=1)
            mean = means[everyone, choice]
            reward = rng.normal(mean, 0.3).round(2) if gaussian else (rng.random(n_subjects) < mean).astype(float)
            value[everyone, choice] += rate * (reward - value[everyone, choice])
            trace += trace_rate * ((np.arange(n_options) == choice[:, None]) - trace)
            place = np.full((2, n_subjects), [[block + 1], [block * per_block + step + 1]])
            rows.append(np.column_stack([everyone + 1, *place, choice + 1, reward]))
    table = pd.DataFrame(np.concatenate(rows), columns=["subject", "block", "trial", "choice", "reward"])
    return table.astype(dict.fromkeys(table.columns[:4], int)).sort_values(["subject", "trial"], ignore_index=True)

"""The `asymmetric` model as one would first write it in PyMC: a scan over trials that indexes a value table."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from benchmarks.common import Rectangle

COORDINATES = ("level", "asymmetry", "beta")


def textbook_model(trials: Rectangle) -> pm.Model:
    n_subjects = len(trials.choice)
    everyone = np.arange(n_subjects)

    def step(*inputs: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
        context, choice, reward, played, values, alpha_pos, alpha_neg, beta = inputs
        chosen = values[everyone, context, choice]
        log_probability = -pt.softplus(beta * (values[everyone, context, 1 - choice] - chosen))
        error = reward - chosen
        change = played * pt.switch(error > 0, alpha_pos, alpha_neg) * error
        return values[everyone, context, choice].set(chosen + change), played * log_probability

    with pm.Model() as model:
        mu = [
            pm.Normal(f"{name}_mu", *prior)
            for name, prior in zip(COORDINATES, [(0, 1.5), (0, 1.5), (1, 2)], strict=True)
        ]
        sigma = [pm.HalfNormal(f"{name}_sigma", 1.5) for name in COORDINATES]
        z = pm.Normal("z", shape=(3, n_subjects))
        level, contrast, beta = (mu[row] + sigma[row] * z[row] for row in range(3))
        _, log_probabilities = pytensor.scan(
            step,
            sequences=[pt.as_tensor(trial.T) for trial in trials],
            outputs_info=[pt.as_tensor(np.full((n_subjects, trials.context.max() + 1, 2), 0.5)), None],
            non_sequences=[
                pt.sigmoid(level + contrast / 2),
                pt.sigmoid(level - contrast / 2),
                5 * pt.softplus(beta),
            ],
            return_updates=False,
        )
        pm.Potential("choices", log_probabilities.sum())
    return model

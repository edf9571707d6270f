"""A simulated study with a known answer."""

import numpy as np
import pandas as pd

from hbelief.engine.simulate import FREE, Schedule, simulate
from hbelief.inference.hierarchy import Hierarchy
from hbelief.learners.builtin import BUILT_IN

_WIN_PROBABILITIES = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
_VISITS = 24
# The population's level, asymmetry and beta, on the link scale.
_MU = np.array([-1.1, 1.2, 0.9])
_SIGMA = np.array([0.6, 0.6, 0.6])


def true_asymmetry() -> float:
    return float(Hierarchy(BUILT_IN["asymmetric"]).of_population(_MU, _SIGMA, span=1)["asymmetry"])


def simulate_study(n_subjects: int = 50, seed: int = 0) -> pd.DataFrame:
    """Optimistic learners visit four casinos of two machines each, in shuffled order, and win 1 or 0."""
    rng, learner, n_contexts = np.random.default_rng(seed), BUILT_IN["asymmetric"], len(_WIN_PROBABILITIES)
    hierarchy = Hierarchy(learner)
    values = np.array(hierarchy.natural(hierarchy.locate(_MU, _SIGMA, rng.normal(size=(len(_MU), n_subjects)))))
    subject, context = np.divmod(np.arange(n_subjects * n_contexts), n_contexts)
    probabilities = _WIN_PROBABILITIES[context].T
    payoffs = (rng.random((_VISITS, *probabilities.shape)) < probabilities).astype(float)
    shape = (_VISITS, len(subject))
    schedule = Schedule(payoffs, np.ones(payoffs.shape, bool), np.full(shape, FREE), np.zeros(shape, bool))
    choice = simulate(learner, values[:, subject], schedule, rng)

    visit, lane = np.indices(shape)
    order = rng.permuted(np.tile(np.arange(1, _VISITS * n_contexts + 1), (n_subjects, 1)), axis=1)
    columns = {
        "subject": np.char.mod("s%02d", subject[lane] + 1),
        "trial": np.sort(order.reshape(-1, _VISITS), axis=1).T,
        "context": context[lane] + 1,
        "choice": np.array(["A", "B"])[choice],
        "reward": payoffs[visit, choice, lane].astype(int),
        "regret": probabilities.max(axis=0) - probabilities[choice, lane],
    }
    table = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    return table.sort_values(["subject", "trial"], ignore_index=True)

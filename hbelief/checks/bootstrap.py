"""The parametric bootstrap: the mean asymmetry that is fitted to logs that a symmetric learner played."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief.checks.candidates import Candidate
from hbelief.checks.replay.as_logs import as_played
from hbelief.checks.replay.replay import Replay
from hbelief.inference.intervals import INTERVAL, t_test
from hbelief.logs.log import ChoiceLog


def null_replicates(
    replay: Replay, rival: Candidate, values: Floats, tested: Sequence[Candidate], seed: int, numbers: Sequence[int]
) -> pd.DataFrame:
    drawn = [np.random.default_rng([seed, rival.stream, 0, number]).integers(len(values)) for number in numbers]
    replays = replay.play(rival.learner, values[drawn][..., replay.log.lanes.subject], [seed, rival.stream, 1], numbers)
    return pd.DataFrame(
        {"rival": rival.name, "replicate": number} | row
        for number, lanes in zip(numbers, replays, strict=True)
        for row in mean_asymmetries(tested, as_played(replay, lanes))
    )


def mean_asymmetries(tested: Sequence[Candidate], simulated: ChoiceLog) -> list[dict[str, object]]:
    rows = []
    for candidate in tested:
        by_subject = candidate.quantities(candidate.by_map(simulated))
        for contrast in candidate.learner.contrasts:
            differences = pd.Series(by_subject[contrast.name])
            rows.append(
                {
                    "learner": candidate.name,
                    "quantity": contrast.name,
                    "mean": differences.mean(),
                    "se": differences.sem(),
                    "n_subjects": differences.count(),
                }
            )
    return rows


def against_nulls(observed: pd.DataFrame, replicates: pd.DataFrame) -> pd.DataFrame:
    """`p` is twice the share of replicates that go as far as the observed mean, in its direction."""
    rows = []
    means = observed.set_index(["learner", "quantity"])["mean"]
    for (learner, quantity), nulls in replicates.groupby(["learner", "quantity"], sort=False):
        found = means[learner, quantity]
        for rival, played in nulls.groupby("rival", sort=False):
            null = played.dropna(subset="mean")
            as_far = (np.sign(found) * (null["mean"] - found) >= 0).sum()
            lower, upper = null["mean"].quantile(INTERVAL)
            tested = null.dropna(subset="se")
            t_tests = pd.DataFrame(t_test(tested["mean"], tested["se"], tested["n_subjects"] - 1))
            fooled = ((t_tests["lower"] > 0) | (t_tests["upper"] < 0)).mean()
            rows.append(
                {
                    "learner": learner,
                    "quantity": quantity,
                    "rival": rival,
                    "observed": found,
                    "null_mean": null["mean"].mean(),
                    "null_lower": lower,
                    "null_upper": upper,
                    "p": min(1.0, 2 * (1 + as_far) / (1 + len(null))),
                    "t_test_rate": fooled,
                    "replicates": len(null),
                }
            )
    return pd.DataFrame(rows)

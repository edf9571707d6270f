"""Whether a recurring value acts as an outcome does: it belongs to some options or blocks, or moves the next choice."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import lane_codes

_CLEAR = 3


class Traces(NamedTuple):
    real: bool
    confined: bool  # to one option, block or context, if only by chance
    unshown: bool  # it stands where feedback would be withheld


def traces_of(value: float, trials: pd.DataFrame, outcomes: Mapping[str, Floats], sign: int) -> Traces:
    """`sign` is 1 if the value lies above the usual outcomes, and -1 if below."""
    subject = trials["subject"].array.codes
    has_it = np.bincount(
        subject[np.any([shown == value for shown in outcomes.values()], axis=0)], minlength=subject.max() + 1
    )
    rows = np.flatnonzero(has_it.astype(bool)[subject])[:ROWS_TO_JUDGE_BY]
    labels = trials[[name for name in ("subject", "block", "context", "choice") if name in trials]].take(rows)
    # Those who get it may be on another scale, where it is one of only two outcomes.
    rewards = pd.Series(outcomes["reward"][rows])
    real, confined, unshown = rewards.nunique() == 2 and (rewards == value).sum() >= 10, True, False
    lanes = lane_codes(labels)
    order = np.argsort(lanes, kind="stable")
    for name, shown in outcomes.items():
        seen = order[~np.isnan(shown[rows[order]])]
        if not (marked := shown[rows[seen]] == value).any():
            continue
        lane, subject = pd.factorize(lanes[seen])[0], labels["subject"].array.codes[seen]
        groups = [labels[column].array.codes[seen].astype(np.int64) for column in labels.columns[1:]]
        follows, stays = np.diff(lane) == 0, np.diff(choice := groups[-1]) == 0
        # A phase without feedback goes on whatever is chosen.
        outlasts = marked[1:][follows & ~stays & marked[:-1]]
        unshown |= len(outlasts) >= 10 and outlasts.mean() > 0.9
        unshown |= marked.sum() >= 20 and value not in outcomes["reward"]
        confined &= "_" in name or any(np.ptp(group) > 0 == np.ptp(group[marked]) for group in groups)
        expected = pd.Series(marked).groupby(subject).transform("mean").to_numpy()
        # Which label is which option may differ between contexts, and between subjects.
        groups += [group * (choice.max() + 1) + choice for group in groups[:-1]]
        real = real or any(_is_tied(marked, expected, group, np.zeros_like(group)) for group in groups)
        own = (within * (int(choice.max()) + 1) + choice for within in (subject.astype(np.int64), lane))
        real = real or any(_is_tied(marked, expected, group, subject) for group in own)
        if name == "reward" and follows.any() and not real:
            surprise, stayed = (marked - expected)[:-1][follows], stays[follows]
            real = sign * (surprise * (stayed - stayed.mean())).sum() > _CLEAR * stayed.std() * np.linalg.norm(surprise)
    return Traces(bool(real), bool(confined), bool(unshown))


def _is_tied(marked: Flags, expected: Floats, group: Integers, stratum: Integers) -> bool:
    """Whether marks are clearly uneven among a stratum's groups: Pearson's test, with its variance for few marks."""
    group = pd.factorize(group)[0]
    found, due, spread = (np.bincount(group, weights) for weights in (marked, expected, expected * (1 - expected)))
    of_group, open_to = np.zeros(len(due), dtype=np.int64), spread > 0
    of_group[group] = stratum
    found, due, spread, of_group = found[open_to], due[open_to], spread[open_to], pd.factorize(of_group[open_to])[0]
    n_groups, n_marks = np.bincount(of_group), np.bincount(of_group, due)
    statistic, mean = ((found - due) ** 2 / spread).sum(), (n_groups - 1).sum()
    variance = 2 * mean + (1 / due).sum() - ((n_groups**2 + 2 * n_groups - 2) / n_marks).sum()
    # Codes may be slightly uneven too, which a large log would show.
    if not mean or variance <= 0 or statistic - mean < 0.05 * found.sum():
        return False
    ninth = variance / mean**2 / 9  # Wilson and Hilferty's normal approximation
    return bool((statistic / mean) ** (1 / 3) - 1 + ninth > _CLEAR * np.sqrt(ninth))

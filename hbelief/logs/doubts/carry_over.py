"""Whether blocks are only rest breaks, across which subjects keep what they have learned.

The first choices of each block are regressed on the values that a learner would have brought from before. A liking
for a label and a habit of repeating also cross a break, so the labels and earlier choices are held constant: what is
left is the effect of earlier *outcomes*.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import InputError
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import ChoiceLog, assemble

_TRIALS_BEFORE, _TRIALS_AFTER = 40, 24
_RATE, _OTHER_RATES = 0.3, (0.1, 1.0)
_TRACE_RATES = (0.03, 0.15, 0.4, 1.0)
_MOST_LABELS = 16
_MOST_BREAKS_TIMES_OPTIONS = 2000
_FEWEST_BREAKS = 8


class CarryOver(NamedTuple):
    above_none: float = 0.0
    """A z-score: do outcomes from before a break guide the choices after it?"""
    below_all: float = 0.0
    """A z-score: do they count for less than outcomes since the break?"""
    share: float = 0.0
    """Their weight, where 1 is that of outcomes since the break."""

    @property
    def is_shown(self) -> bool:
        return self.above_none > 3.5 and self.share > 0.5


def carry_over_in(log: ChoiceLog, when: Integers) -> CarryOver | None:
    """`when` orders each subject's rows of `log.table`. None if no options outlast a block."""
    some = log.table.head(ROWS_TO_JUDGE_BY)
    if not some.groupby("subject")["block"].nunique().max() > 1:
        return None
    some = some.take(np.lexsort((when[: len(some)], some["subject"].array.codes)))
    some = some.assign(subject=some["subject"].cat.remove_unused_categories())
    try:
        unbroken = assemble(
            some.drop(columns="block"), replace(log.reading, options=log.lanes.n_options), scale=log.scale
        )
    except InputError:
        return None  # Each block has options of its own.
    lanes, block = unbroken.lanes, some["block"].array.codes[unbroken.rows]
    # A lane's start is a break with nothing before it, and shows what subjects like before they have learned.
    breaks = np.flatnonzero((np.diff(block, prepend=block[0]) != 0) | (lanes.trial_step == 0))
    breaks = breaks[: _MOST_BREAKS_TIMES_OPTIONS // lanes.n_options]
    features, offered, chosen, of_break = _first_choices(unbroken, block, breaks)
    if not features[..., 0].any():
        return None
    if len(np.unique(of_break[features[..., 0].any(axis=1)])) < _FEWEST_BREAKS:
        return CarryOver()
    weights, covariances = _softmax_regression(
        features, offered, chosen, [of_break, lanes.trial_subject[breaks][of_break]]
    )

    def z_score(contrast: Floats) -> float:
        return float(contrast @ weights / np.sqrt(max(contrast @ matrix @ contrast for matrix in covariances)))

    brought, since = np.zeros((2, len(weights)))
    brought[0], since[1 : 2 + len(_OTHER_RATES)] = 1, 1
    return CarryOver(z_score(brought), z_score(since - brought), weights[0] / max(since @ weights, 1e-9))


def _first_choices(
    log: ChoiceLog, block: Integers, breaks: Integers
) -> tuple[Floats, np.ndarray, np.ndarray, Integers]:
    """Features as (choice, option, feature), the options offered and chosen, and the break that each choice follows.

    The features are the value brought over the break, values since it, traces of choices, and the options' labels.
    """
    lanes = log.lanes
    lane, shape = lanes.trial_lane, (len(breaks), lanes.n_options, 1)
    value_rates, trace_rates = np.array([_RATE, *_OTHER_RATES]), np.array(_TRACE_RATES)
    kept_values, kept_traces = np.zeros(shape), np.zeros(shape) * trace_rates
    values, traces = np.zeros(shape) * value_rates, np.zeros(shape) * trace_rates[-2:-1]
    labels = _label_features(log)[lane[breaks]]
    found = []
    for step in range(-_TRIALS_BEFORE, _TRIALS_AFTER):
        trial = (breaks + step).clip(0, len(lane) - 1)
        happened = (trial == breaks + step) & (lane[trial] == lane[breaks])
        if step >= 0:
            used = happened & (block[trial] == block[breaks]) & lanes.scored[trial]
            features = np.concatenate(
                [
                    kept_values - values[..., :1],
                    values,
                    kept_traces,
                    kept_traces[..., -1:] * (step == 0),
                    traces,
                    labels,
                ],
                axis=-1,
            )
            found.append((features[used], lanes.offered[trial[used]], lanes.chosen[trial[used]], np.flatnonzero(used)))
        shown = (lanes.shown[trial] & happened[:, None])[..., None]
        outcome = lanes.outcome[trial, :, None].clip(-1, 2) - lanes.initial_value
        chose, choice = (lanes.free[trial] & happened)[:, None, None], lanes.chosen[trial, :, None]
        kept_values += shown * _RATE * (outcome - kept_values)
        kept_traces += chose * trace_rates * (choice - kept_traces)
        if step >= 0:
            values += shown * value_rates * (outcome - values)
            traces += chose * trace_rates[-2] * (choice - traces)
    features, offered, chosen, of_break = map(np.concatenate, zip(*found, strict=True))
    return features, offered, chosen, of_break


def _label_features(log: ChoiceLog) -> Floats:
    """(lane, option, label): which of the commonest options each is, told apart by context."""
    first_rows = log.table.take(log.rows[log.lanes.first_trial])
    context = first_rows["context"].array.codes if "context" in first_rows else np.zeros(len(first_rows), dtype=int)
    labels, distinct = pd.factorize(log.option_labels.ravel())
    codes = labels.reshape(log.option_labels.shape) + len(distinct) * context[:, None].astype(np.int64)
    commonest = pd.Series(codes.ravel()).value_counts().index[:_MOST_LABELS].to_numpy()
    return (codes[..., None] == commonest).astype(float)


def _softmax_regression(
    features: Floats, offered: np.ndarray, chosen: np.ndarray, clusterings: list[Integers]
) -> tuple[Floats, list[Floats]]:
    """Weights, and their covariance: by the model, and as each way to cluster the choices would have it."""
    # A weak prior keeps the weights finite for agents that never err.
    prior = np.eye(features.shape[-1]) / 10**2

    def at(weights: Floats) -> tuple[float, Floats, Floats]:
        utility = np.where(offered, features @ weights, -np.inf)
        log_chances = utility - np.logaddexp.reduce(utility, axis=1, keepdims=True)
        chances = np.exp(log_chances)[..., None]
        centred = features - (chances * features).sum(axis=1, keepdims=True)
        scaled = (np.sqrt(chances) * centred).reshape(-1, len(weights))
        return log_chances[chosen].sum() - weights @ prior @ weights / 2, centred[chosen], scaled.T @ scaled + prior

    weights = np.zeros(features.shape[-1])
    fit, scores, information = at(weights)
    for _ in range(30):
        step = np.linalg.solve(information, scores.sum(axis=0) - prior @ weights)
        while (moved := at(weights + step))[0] < fit - 1e-9:
            step /= 2
        weights, gain, (fit, scores, information) = weights + step, moved[0] - fit, moved
        if gain < 1e-4:
            break
    covariance = np.linalg.inv(information)
    totals = [pd.DataFrame(scores).groupby(clusters).sum().to_numpy() @ covariance for clusters in clusterings]
    return weights, [covariance, *(total.T @ total for total in totals)]

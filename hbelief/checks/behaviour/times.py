"""Predictive checks of response times: their quantiles by the difficulty of the choice, and over learning."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.checks.behaviour.measures import History, stages_of
from hbelief.checks.behaviour.predictive import FEWEST_CHOICES, FEWEST_REPLAYS
from hbelief.checks.behaviour.tables import table_of
from hbelief.checks.replay.replay import Replay
from hbelief.inference.intervals import INTERVAL
from hbelief.logs.lanes import Lanes

QUANTILES = (0.1, 0.5, 0.9)
MISS_IN_SD = 3.5
"""More than for choices, since a learner is checked on twice as many quantiles."""
SMALLEST_MISS = 0.05
"""As a share of the subjects' time."""

_MOST_LEVELS = 4
_COLUMNS = {
    "learner": "str", "measure": "str", "best_known": bool, "difficulty": float, "first": float, "last": float,
    "quantile": float, "n_choices": int, "observed": float, "predicted": float, "lower": float, "upper": float,
    "missed": bool,
}  # fmt: skip


class TimeCheck:
    """Give it each replay in turn. As for choices, a trial's cell depends only on the task and on earlier trials."""

    def __init__(self, replay: Replay) -> None:
        self._lanes = lanes = replay.log.lanes
        self._expected, self._stages = replay.expected, stages_of(lanes)
        if self._expected is not None and not self._lead(lanes)[0][lanes.scored].any():
            self._expected = None
        leads = self._lead(lanes)[0][lanes.scored]
        levels = np.unique(leads)
        quartiles = np.unique(np.quantile(leads, np.linspace(0, 1, _MOST_LEVELS + 1)[1:-1], method="lower"))
        self._edges = levels[:-1] if len(levels) <= _MOST_LEVELS else quartiles
        by_difficulty = product(["better", "worse"], range(len(self._edges) + 1))
        self._cells = [{"measure": name, "difficulty": level + 1} for name, level in by_difficulty]
        self._cells += [{"measure": "learning", "first": a + 1, "last": b} for a, b in pairwise(self._stages)]
        self._predicted: list[Floats] = []

    def _lead(self, lanes: Lanes) -> tuple[Floats, Flags]:
        """How far the best option on offer is ahead of the next, and whether the choice was of a best one."""
        worth = History(lanes).paid if self._expected is None else self._expected
        worth = np.where(lanes.offered, worth.round(9), -np.inf)
        second, best = np.sort(worth, axis=1)[:, -2:].T
        lead = np.subtract(best, second, out=np.zeros_like(best), where=lanes.scored)
        return lead.round(9), ((worth == best[:, None]) & lanes.responses).any(axis=1)

    def _quantiles(self, lanes: Lanes) -> tuple[Integers, Floats]:
        """Each cell's number of times, and their (cell, quantile) values."""
        (lead, chose_best), times, n_levels = self._lead(lanes), lanes.response_times(), len(self._edges) + 1
        stage = np.searchsorted(self._stages, lanes.trial_step, side="right") - 1
        of_measures = [np.searchsorted(self._edges, lead) + n_levels * ~chose_best, 2 * n_levels + stage]
        counted = lanes.scored & ~np.isnan(times)
        by_cell = pd.Series(np.tile(times[counted], 2)).groupby(np.concatenate([own[counted] for own in of_measures]))
        every = range(len(self._cells))
        quantiles = by_cell.quantile(np.array(QUANTILES)).unstack().reindex(index=every, columns=QUANTILES)
        return by_cell.size().reindex(every, fill_value=0).to_numpy(), quantiles.to_numpy()

    def add(self, played: Lanes) -> None:
        self._predicted.append(self._quantiles(played)[1])

    def table(self, learner: str) -> pd.DataFrame:
        """One row for each quantile of each cell, in seconds. `difficulty` counts from 1, the hardest."""
        about, rows = {"learner": learner, "best_known": self._expected is not None}, []
        for cell, size, observed, predicted in zip(
            self._cells, *self._quantiles(self._lanes), np.transpose(self._predicted, (1, 2, 0)), strict=True
        ):
            rows += [
                about | cell | {"quantile": quantile, "n_choices": size} | _judged(seen, drawn[np.isfinite(drawn)])
                for quantile, seen, drawn in zip(QUANTILES, observed, predicted, strict=True)
                if size >= FEWEST_CHOICES
            ]
        return table_of(rows, _COLUMNS)


def _judged(observed: float, predicted: Floats) -> dict[str, object]:
    if len(predicted) < FEWEST_REPLAYS / 2:
        return {"observed": observed, "missed": False}
    # Contaminants give the replays' upper quantiles a long tail, which would draw a mean and a standard deviation out.
    lower, middle, upper = np.quantile(predicted, [INTERVAL[0], 0.5, INTERVAL[1]])
    gap, spread = abs(observed - middle), (upper - middle if observed > middle else middle - lower) / ndtri(INTERVAL[1])
    missed = gap >= SMALLEST_MISS * observed and gap > MISS_IN_SD * spread
    return {"observed": observed, "predicted": middle, "lower": lower, "upper": upper, "missed": missed}

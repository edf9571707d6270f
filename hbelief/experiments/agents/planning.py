"""The exact Bayes-optimal policy for one context, by dynamic programming over counts of wins.

The prior is uniform, only the chosen option's outcome is shown, and the aim is the most wins on free trials. Forced
trials come in random order, split evenly among the options, so those still to come are part of the state.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np

from hbelief._util.arrays import Flags, Floats, Integers

MAX_STATES = 300_000_000
_MAX_TABLES = 50_000
_TIE = 1e-11

type Counts = tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    n_options: int
    n_trials: int
    n_forced: int

    @property
    def most_forced(self) -> int:
        """On any one option."""
        return -(-self.n_forced // self.n_options)

    @property
    def tractable(self) -> bool:
        if comb(self.n_trials + self.n_options, self.n_options) > _MAX_TABLES:
            return False
        # One option's states after each number of free choices of it, then all options' by the total.
        free = np.arange(self.n_trials - self.n_forced + 1.0)
        of_one, of_all = (free[:, None] + np.arange(self.most_forced + 1) + 1).sum(axis=1), np.ones(1)
        for _ in range(self.n_options):
            of_all = np.convolve(of_all, of_one)[: len(free)]
        return bool(of_all.sum() <= MAX_STATES)


class Plan:
    """Each count of pulls has a table, with a row for each count of forced pulls and an axis for each option's wins."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._forced_shape = (problem.most_forced + 1,) * problem.n_options
        self._strides = (problem.most_forced + 1) ** np.arange(problem.n_options)[::-1]
        self._forced, self._next_forced = self._forcing()
        self._rows: dict[Counts, Integers] = {}
        self._best: dict[Counts, np.ndarray] = {}
        values: dict[Counts, Floats] = {}
        for trial in range(problem.n_trials, -1, -1):
            values = {pulls: self._solve(pulls, values) for pulls in _splits(trial, problem.n_options)}
        self.expected_wins = float(values[(0,) * problem.n_options].item())
        """On all free trials together."""

    def best(self, pulls: Integers, forced: Integers, wins: Integers) -> Flags:
        """The optimal options for a free trial. All are by lane and option, and `pulls` includes the forced ones."""
        best = np.empty(pulls.shape, dtype=bool)
        tables, table_of = np.unique(pulls, axis=0, return_inverse=True)
        for number, counts in enumerate(map(tuple, tables.tolist())):
            lanes, rows = table_of == number, self._rows[counts]
            row = rows.searchsorted(forced[lanes] @ self._strides)
            state = np.ravel_multi_index((row, *wins[lanes].T), (len(rows), *np.add(counts, 1)))
            best[lanes] = (self._best[counts][:, state // 8] >> (7 - state % 8) & 1).T
        return best

    def _forcing(self) -> tuple[Integers, Floats]:
        """Every count of forced pulls, and the probability that the next forced trial falls on each option."""
        problem = self._problem
        counts = np.array(list(product(*map(range, self._forced_shape))))
        complete = (counts.sum(axis=1) == problem.n_forced) & (counts >= problem.n_forced // problem.n_options).all(1)
        # All orders of the forced trials are equally likely, so count the ways to finish.
        ways, by_option = complete.astype(float), np.zeros(counts.shape)
        for row in range(len(counts) - 1, -1, -1):
            room = counts[row] < problem.most_forced
            by_option[row, room] = ways[row + self._strides[room]]
            ways[row] += by_option[row].sum()
        self._possible = ways > 0
        return counts, by_option / np.maximum(ways, 1)[:, None]

    def _solve(self, pulls: Counts, later: dict[Counts, Floats]) -> Floats:
        """The wins to come in each state, given those one trial later."""
        problem, trials_left = self._problem, self._problem.n_trials - sum(pulls)
        forced_left = problem.n_forced - self._forced.sum(axis=1)
        rows = np.flatnonzero(self._possible & (self._forced <= pulls).all(axis=1) & (forced_left <= trials_left))
        self._rows[pulls] = rows
        shape, by_row = (len(rows), *np.add(pulls, 1)), (-1, *[1] * problem.n_options)
        value = np.zeros(shape)
        if not trials_left or not len(rows):
            return value
        p_forced = forced_left[rows] / trials_left
        if_free = np.zeros((problem.n_options, *shape))
        for option in range(problem.n_options):
            after = (*pulls[:option], pulls[option] + 1, *pulls[option + 1 :])
            if not len(next_rows := self._rows[after]):
                continue
            p_win, expected = _over_outcome(later[after], option)
            # A row that the next table lacks is reached with probability 0, so any other may stand in.
            if_free[option] = expected.take(next_rows.searchsorted(rows), axis=0, mode="clip") + p_win
            if problem.n_forced:
                if_forced = expected.take(next_rows.searchsorted(rows + self._strides[option]), axis=0, mode="clip")
                value += (p_forced * self._next_forced[rows, option]).reshape(by_row) * if_forced
        most = if_free.max(axis=0)
        self._best[pulls] = np.packbits((if_free >= most - _TIE).reshape(problem.n_options, -1), axis=1)
        return value + (1 - p_forced).reshape(by_row) * most


def _over_outcome(after: Floats, option: int) -> tuple[Floats, Floats]:
    """The option's posterior mean, and the mean of a table that follows one more pull of it."""
    size, before = after.shape[option + 1], (slice(None),) * (option + 1)
    p_win = (np.arange(1, size) / size).reshape(-1, *[1] * (after.ndim - option - 2))
    lost, won = after[(*before, slice(-1))], after[(*before, slice(1, None))]
    return p_win, lost + p_win * (won - lost)


def _splits(total: int, n_options: int) -> Iterator[Counts]:
    for cuts in combinations_with_replacement(range(total + 1), n_options - 1):
        yield tuple(high - low for low, high in zip((0, *cuts), (*cuts, total), strict=True))

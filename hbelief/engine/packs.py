"""The kernel's memory layout: lanes of like length, side by side in packs of eight."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbelief.arrays import Floats, Integers
from hbelief.engine.simd import WIDTH
from hbelief.logs.lanes import UNSHOWN_OUTCOME, Lanes

PLAYED, FORCED, SCORED = range(3)
CHOSEN, OFFERED, SHOWN = range(3)


def option_flag(option: int, flag: int) -> int:
    """The column of `Packs.flags` for an option's flag. The trial's own three come first."""
    return 3 * (option + 1) + flag


class Packs(NamedTuple):
    """A pack is as long as its longest lane; the others are padded with missed trials."""

    layout: Integers  # (pack, 2 + WIDTH): first row, number of rows, and each lane's subject
    flags: NDArray[np.uint8]  # (row, flag), one bit a lane
    outcomes: Floats  # (row, option, WIDTH)
    scale: Floats  # (2, WIDTH): the initial value and the zero


def pack(lanes: Lanes) -> tuple[Packs, tuple[Integers, Integers]]:
    """The packs, and the row and column at which each trial lies in them."""
    order = np.argsort(-lanes.length, kind="stable")
    place = np.argsort(order)
    rows = lanes.length[order[::WIDTH]]
    first_row = np.cumsum(rows) - rows
    subjects = np.pad(lanes.subject[order], (0, -len(order) % WIDTH), mode="edge").reshape(-1, WIDTH)

    row = first_row[place // WIDTH][lanes.trial_lane] + lanes.trial_step
    column = (place % WIDTH)[lanes.trial_lane]
    of_options = np.stack([lanes.chosen, lanes.offered, lanes.shown], axis=2).reshape(len(row), -1)
    flags = np.zeros((rows.sum(), option_flag(lanes.n_options, 0), WIDTH), dtype=bool)
    flags[row, :, column] = np.column_stack([lanes.played, lanes.forced, lanes.scored, of_options])
    outcomes = np.full((rows.sum(), lanes.n_options, WIDTH), UNSHOWN_OUTCOME)
    outcomes[row, :, column] = lanes.outcome
    packs = Packs(
        layout=np.column_stack([first_row, rows, subjects]).astype(np.int64),
        flags=np.packbits(flags, axis=2, bitorder="little")[:, :, 0].copy(),
        outcomes=outcomes,
        scale=np.repeat([[lanes.initial_value], [lanes.zero]], WIDTH, axis=1).astype(np.float64),
    )
    return packs, (row, column)

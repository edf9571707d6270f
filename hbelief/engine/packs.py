"""The kernel's memory layout: lanes of like length, side by side in packs of eight."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbelief._util.arrays import Floats, Integers, Tensor
from hbelief.engine.binding import Trials
from hbelief.engine.loop import Loop
from hbelief.engine.simd import WIDTH


class Packs(NamedTuple):
    """A pack is as long as its longest lane, and the first pack is the longest. The others are padded."""

    layout: Integers  # (pack, 2 + WIDTH): first row, number of rows, and each lane's unit
    flags: NDArray[np.uint8]  # (row, flag), one bit a lane
    numbers: Floats  # (row, number, WIDTH)
    constants: Floats  # (constant, WIDTH)


def aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array whose vectors do not straddle cache lines, as NumPy's own may."""
    spare = np.empty(math.prod(shape) + WIDTH)
    skip = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[skip : skip + math.prod(shape)].reshape(shape)


def pack(loop: Loop, trials: Trials) -> tuple[Packs, tuple[Integers, Integers]]:
    """The packs, and the row and column at which each trial lies in them."""
    order = np.argsort(-trials.length, kind="stable")
    place = np.argsort(order)
    rows = trials.length[order[::WIDTH]]
    first_row = np.cumsum(rows) - rows
    units = np.pad(trials.unit[order], (0, -len(order) % WIDTH), mode="edge").reshape(-1, WIDTH)
    row = first_row[place // WIDTH].repeat(trials.length) + trials.step
    column = (place % WIDTH).repeat(trials.length)

    def filled(packed: np.ndarray, variables: list[Tensor]) -> np.ndarray:
        # One index is three times as quick as two.
        flat, cells, first = packed.reshape(-1), row * packed[0].size + column, 0
        for variable in variables:
            own = trials.values[variable].reshape(len(row), -1).T
            for values in np.broadcast_to(own, (loop.width([variable]), len(row))):
                packed[:, first] = trials.blank(variable)
                flat[first * WIDTH :][cells], first = values, first + 1
        return packed

    flags = filled(np.empty((rows.sum(), loop.width(loop.flags), WIDTH), dtype=bool), loop.flags)
    constants = np.concatenate([[], *(np.ravel(trials.values[variable]) for variable in loop.program.constants)])
    packs = Packs(
        layout=np.column_stack([first_row, rows, units]).astype(np.int64),
        flags=np.packbits(flags, bitorder="little").reshape(flags.shape[:2]),
        numbers=filled(aligned((int(rows.sum()), loop.width(loop.numbers), WIDTH)), loop.numbers),
        constants=constants[:, None].repeat(WIDTH, axis=1),
    )
    return packs, (row, column)

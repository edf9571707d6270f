"""Sorting millions of rows by a few labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers


def combined_codes(columns: Sequence[pd.Categorical]) -> Integers:
    """One number for each row, which sorts as the columns' categories do, the first foremost."""
    codes, most = columns[0].codes.astype(np.int64), len(columns[0].categories)
    for column in columns[1:]:
        if (most := most * len(column.categories)) >= 2**62:
            codes, most = np.unique(codes, return_inverse=True)[1], len(codes) * len(column.categories)
        codes *= len(column.categories)
        codes += column.codes
    return codes


def stable_order(codes: Integers) -> Integers:
    rows, bits = np.arange(len(codes)), len(codes).bit_length()
    if (codes[1:] >= codes[:-1]).all():
        return rows
    if int(codes.max()).bit_length() + bits > 62:
        return np.argsort(codes, kind="stable")
    # Sorting values, with each row's number in their low bits, is several times quicker than a stable argsort.
    return np.sort(codes << bits | rows) & (2**bits - 1)

"""Rows of text with fewer cells than the header. Cells left off the end do no harm; one lost earlier shifts others."""

from collections.abc import Sequence, Set
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Integers
from hbelief._util.errors import InputError, counted
from hbelief.logs import cells

_MOST_LABELS = 12
_FEWEST_FOR_A_HABIT = 3


def check_short_rows(
    rows: pd.DataFrame, header: Sequence[object], lengths: Integers, known: Set[str], delimiter: str, path: Path
) -> None:
    """Stop where a short row's cells suit other columns better than those that they fall under, or as well."""
    keys = [cells.header_key(heading) for heading in header]
    width = max((place + 1 for place, key in enumerate(keys) if key), default=0)
    used = np.array([key in known or key.startswith("forgone_") for key in keys[:width]])
    # A line of one cell is a title, a comment or empty.
    short = (lengths > 1) & (lengths < width)
    if not short.any() or not used.any():
        return
    # With no full row, the header names columns that nothing fills. Between spaces, one of its names has a space.
    full_length = width if delimiter == " " else min(width, int(lengths.max()))
    short, full = short & (lengths < full_length), lengths >= full_length
    columns = [cells.text(rows[place]) for place in range(full_length)]
    filled = np.array([np.asarray(column != "") for column in columns])
    trims = delimiter != " " and filled[-1, full].all() and short.sum() >= _FEWEST_FOR_A_HABIT

    @cache
    def misfits(source: int, target: int) -> Flags:
        column, usual = columns[source], columns[target][full]
        # A reward of 1 lies within the range of response times, but is far more at home among the rewards.
        at_home, there = (_times_among(column, others) for others in (column[full], usual))
        return filled[source] & (~_suits(column, usual) | (at_home >= _FEWEST_FOR_A_HABIT + 10 * there))

    shifted = np.zeros(len(rows), dtype=bool)
    for length in np.unique(lengths[short]).tolist():
        own, lost = short & (lengths == length), full_length - length
        lead, matters = np.zeros(own.sum(), dtype=int), np.zeros(own.sum(), dtype=bool)
        # For a gap before each cell in turn, from the last: how many more cells suit their columns then?
        for place in reversed(range(length)):
            lead += misfits(place, place)[own].astype(int) - misfits(place, place + lost)[own]
            matters |= filled[place, own] & (used[place] | used[place + lost])
            shifted[own] |= matters & (lead >= trims)
    if shifted.any():
        first, more = int(shifted.argmax()), int(shifted.sum()) - 1
        raise InputError(
            f"{path}, row {rows.index[first]}: there are {lengths[first]} cells under a header of {width}"
            f"{f' (and too few in {counted(more, "more row")})' if more else ''}, so some may have moved to another "
            "column. Write NA where a cell is empty"
            f"{', and no space within a name' if delimiter == ' ' else ''}."
        )


def _times_among(column: pd.Categorical, others: pd.Categorical) -> Integers:
    keys, other_keys = (cells.recode(texts, cells.label_keys) for texts in (column, others))
    return other_keys.value_counts().reindex(keys.categories, fill_value=0).to_numpy()[keys.codes]


def _suits(column: pd.Categorical, usual: pd.Categorical) -> Flags:
    """Whether each cell is like these others: one of their few labels, or the same kind of number or text."""
    texts, usual_texts = cells.distinct(column), cells.distinct(cells.in_use(usual))
    usual_texts = usual_texts[usual_texts != ""].reset_index(drop=True)
    if len(usual_texts) <= min(_MOST_LABELS, (usual != "").sum() / 3):
        suits = cells.label_keys(texts).isin(cells.label_keys(usual_texts)).to_numpy()
    else:
        numbers, usual_numbers = (cells.numbers(pd.Categorical(values)) for values in (texts, usual_texts))
        suits = np.isnan(numbers) & np.isnan(usual_numbers).any()
        if len(usual_numbers := usual_numbers[~np.isnan(usual_numbers)]):
            low, high = usual_numbers.min(), usual_numbers.max()
            near = (numbers >= low - (high - low)) & (numbers <= high + (high - low))
            suits |= near & ((numbers % 1 == 0) | (usual_numbers % 1 != 0).any())
    return (suits | texts.str.lower().isin(cells.NOTHING).to_numpy())[column.codes]

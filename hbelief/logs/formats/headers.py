"""Which of a table's first rows is its header, if any is."""

import re
from collections import Counter
from collections.abc import Sequence, Set

from hbelief.logs import cells
from hbelief.logs.cells import header_key
from hbelief.logs.column_names import NUMBERED

HEADER_WITHIN = 100
"""Rows in which to look for the header."""

_NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_COUNTED = re.compile(r"(.*?)[._]?(\d+)(?:[._](\D+))?")


def header_score(row: Sequence[object], known: Set[str]) -> tuple[int, bool, int]:
    keys = {header_key(cell) for cell in row} - {""}
    # A rule may name a column by its number, which any row of data may hold.
    return sum(not key.isdigit() for key in keys & known), len(keys) > 1, len(row)


def header_among(rows: Sequence[Sequence[object]], best: int, known: Set[str]) -> int:
    """The place of the first header. The best one may be a pasted file's, with trials above it."""
    n_known = header_score(rows[best], known)[0]
    for place, row in enumerate(rows[:best]):
        if header_score(row, known)[0] >= max(2, n_known - 2):
            below = [keys_of(later) for later in rows[place + 1 : best]]
            if sum(len(keys) == len(keys_of(row)) and any(map(str.isdigit, keys)) for keys in below) >= 2:
                return place
    return best


def keys_of(header: Sequence[object]) -> list[str]:
    keys = [header_key(heading) for heading in header]
    while keys and not keys[-1]:
        keys.pop()
    return keys


def numbered_header(width: int) -> list[str]:
    return [f"{NUMBERED}{number}" for number in range(1, width + 1)]


def first_row_of_data(rows: Sequence[Sequence[object]], known: Set[str] = frozenset()) -> int | None:
    """Where a table with no header begins, below any titles. None if it has one: words above its columns of numbers."""
    keyed = [keys_of(row) for row in rows]
    filled = [sum(map(bool, keys)) for keys in keyed]
    usual = Counter(count for count in filled[len(rows) // 2 :] if count > 1).most_common(1)
    if not usual:
        return None
    # A title has few cells. So may a missed trial, but they are numbers.
    top = next(
        place
        for place, keys in enumerate(keyed)
        if filled[place] > 1 and (filled[place] > usual[0][0] / 2 or any(map(_NUMBER.fullmatch, keys)))
    )
    first, *below = (keys for keys, count in zip(keyed[top:], filled[top:], strict=True) if count > 1)
    numbers = [key for key in first if _NUMBER.fullmatch(key)]
    counts_columns = numbers == list(map(str, range(max(3, len(numbers))))) or numbers == list(
        map(str, range(1, max(4, len(numbers)) + 1))
    )
    if not (numbers or cells.BLANKS & set(filter(None, first))) or not below or counts_columns:
        return None
    n_headings = 0
    for place, key in enumerate(first):
        column = [keys[place] for keys in below if place < len(keys) and keys[place] not in cells.NOTHING]
        if column and key not in (*cells.NOTHING, *column) and not _NUMBER.fullmatch(key):
            if key in known:
                return None
            n_headings += all(map(_NUMBER.fullmatch, column))
    # One word among numbers is a faulty cell.
    return None if 2 * n_headings > len(numbers) else top


def counted_columns(keys: Sequence[str], fewest: int) -> dict[str, dict[int, str]]:
    """Runs of names such as `choice_1`, `choice_2` or `t1.choice`, `t2.choice`: for each stem, the names by number."""
    stems: dict[str, dict[int, str]] = {}
    for key in keys:
        if match := _COUNTED.fullmatch(key):
            before = (
                ""
                if re.fullmatch(rf"[tvx]|trial|var|{NUMBERED}|", match[1])
                else re.sub(r"[._](t|trial)$", "", match[1])
            )
            stems.setdefault("_".join(filter(None, [before, match[3]])), {})[int(match[2])] = key
    return {stem: names for stem, names in stems.items() if len(names) >= fewest}

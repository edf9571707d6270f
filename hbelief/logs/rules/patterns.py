"""Users' regular expressions, some of which would search for ever."""

import math
import re
import time

import pandas as pd
import regex

from hbelief._util.errors import InputError

_SECONDS = 2.0
_SECONDS_A_CELL = 1e-4
_SECONDS_A_CHARACTER = 1e-6
_MOST_REPEATS = 100_000


def n_groups(pattern: str, about: str) -> int:
    """Refuses a pattern that is not valid."""
    try:
        # The library writes each required repeat out in full.
        counts = [(after, max(1, int(count or 2))) for after, count in re.findall(r"(\)?)(?:\{(\d+)|\+)", pattern)]
        most = max((count for after, count in counts if not after), default=1)
        if most * math.prod(count for after, count in counts if after) > _MOST_REPEATS:
            raise ValueError("it repeats too much")
        return re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise InputError(f"{about}: the pattern is not valid: {error}.") from error


def found_in(texts: pd.Series, pattern: str, about: str, any_case: bool = False) -> pd.Series:
    """For each text, what the first group matches, or else the whole pattern. NaN where the pattern is not found."""
    group = min(1, n_groups(pattern, about))
    allowed = _SECONDS + _SECONDS_A_CELL * len(texts) + _SECONDS_A_CHARACTER * texts.str.len().sum()
    try:
        compiled, end = regex.compile(pattern, regex.IGNORECASE * any_case), time.process_time() + allowed
        matches = (compiled.search(text, timeout=max(0.0, end - time.process_time())) for text in texts)
        return pd.Series([match and (match[group] or "") for match in matches], index=texts.index, dtype="str")
    except (TimeoutError, regex.error) as error:
        raise InputError(
            f"{about}: the pattern is too intricate to search with. Repeat no repeat, as (a+)+ does."
        ) from error

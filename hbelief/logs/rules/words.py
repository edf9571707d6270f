"""Words that labs write for outcomes. Their values are only ever suggested, since a loss may be 0 or -1."""

import re

import pandas as pd

from hbelief.logs import cells

_VALUES = {
    "1": r"correct|right|win|won|gain|reward(ed)?|hit|success|positive|good|yes|y",
    "0": r"incorrect|wrong|error|los[set]|no[ _-]?(win|gain|reward)|unrewarded|nothing|fail(ure)?|negative|bad|no|n",
    "none": r"(too[ _-]?)?(slow|late)|time[ _-]?out|miss(ed)?|no[ _-]?(response|feedback)",
}


def value_of_word(word: str) -> str | None:
    return next((value for value, pattern in _VALUES.items() if re.fullmatch(pattern, word)), None)


def values_of_words(column: pd.Categorical) -> str | None:
    """As in `correct=1,wrong=0`, if all of a column's words are known, and it has both good and bad ones."""
    words = sorted(set(cells.distinct(cells.in_use(column)).str.lower()) - cells.NOTHING)
    if len(words) > 8:
        return None
    found = {word: value for value in _VALUES for word in words if value_of_word(word) == value}
    known = len(found) == len(words) and {"0", "1"} <= set(found.values())
    return ",".join(f"{word}={value}" for word, value in found.items()) if known else None

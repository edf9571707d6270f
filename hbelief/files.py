"""Writing files so that a kill leaves no half of one, and a spreadsheet runs nothing in them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from hbelief.errors import InputError

_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"-\d+(?:\.\d+)?"


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which then takes the place of `path` in one step."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def quote_formulas(texts: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    risky = texts.str.match(_FORMULA, na=False) & ~texts.str.fullmatch(_PLAIN_NUMBER, na=False)
    return texts.mask(risky, "'" + texts)


def unquote_formulas(texts: pd.Series) -> pd.Series:
    """Undo `quote_formulas`."""
    return texts.mask(texts.str.match("'" + _FORMULA, na=False), texts.str[1:])


def write_csv(table: pd.DataFrame, path: Path) -> None:
    text_columns = table.select_dtypes(["str", "category", "object"]).columns
    safe = table.assign(**{name: quote_formulas(table[name].astype("str")) for name in text_columns})
    header = list(quote_formulas(pd.Series(table.columns, dtype="str")))
    with atomically(path) as temporary:
        safe.to_csv(temporary, index=False, header=header, encoding="utf-8", lineterminator="\n")

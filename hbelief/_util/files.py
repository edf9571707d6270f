"""Reading users' files, and writing ours so that a kill leaves no half of one and a spreadsheet runs nothing."""

import json
import os
import re
import runpy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow.csv
from bs4 import UnicodeDammit
from filelock import FileLock, Timeout

from hbelief._util.errors import InputError, is_full_disk, listing, raise_if_out_of_memory

OVERWRITE_FIX = "Choose another folder, or pass --overwrite to replace what is there."

_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"-\d+(?:\.\d+)?"
_TEMPORARY = re.compile(r"\.hbelief-[0-9a-f]{32}\.tmp")
_SECONDS_UNTIL_ABANDONED = 3600


@contextmanager
def reading(path: Traversable) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_out_of_memory(error)
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_out_of_memory(error)
        # Arrow puts a sentence of its own in `strerror`.
        reason = os.strerror(error.errno) if error.errno else error
        fix = " What was saved before is kept. Make room, and run it again." * is_full_disk(error)
        raise InputError(f"Cannot write {path}: {reason}.{fix}") from error


def read_text(path: Traversable) -> str:
    """UTF-8, Windows-1252, or whatever a byte-order mark says."""
    with reading(path):
        return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def run_python(path: Path) -> dict[str, Any]:
    """The names that a user's Python file defines."""
    if not path.expanduser().is_file():
        raise InputError(f"The file {path} does not exist.")
    try:
        return runpy.run_path(str(path.expanduser()))
    except Exception as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{path} failed to run: {type(error).__name__}: {error}") from error


@contextmanager
def sole_writer(lock: Path, busy: str) -> Iterator[None]:
    """Hold a lock file, which the system releases if the process dies."""
    held = FileLock(lock, timeout=0)
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        held.acquire()
    except Timeout as error:
        raise InputError(f"{busy} Wait for it, or choose another --out.") from error
    except OSError as error:
        raise InputError(f"Cannot use {lock.parent} as a folder: {error.strerror or error}.") from error
    try:
        yield
    finally:
        held.release()


@contextmanager
def claimed(folder: str | os.PathLike[str], names: Sequence[str], overwrite: bool) -> Iterator[list[Path]]:
    """Hold a folder, and yield the paths of these files in it."""
    root = Path(folder)
    with sole_writer(root / ".lock", f"Another command is writing to {root}."):
        if not overwrite and (present := [name for name in names if (root / name).exists()]):
            raise InputError(f"{root} already has {listing(present)}. {OVERWRITE_FIX}")
        yield [root / name for name in names]


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which then takes the place of `path` in one step."""
    temporary = path.with_name(f".hbelief-{uuid4().hex}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_leftovers(path)
        with _owning(temporary):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)


@contextmanager
def _owning(temporary: Path) -> Iterator[None]:
    """Hold a temporary file's lock, and remove both afterwards. Raises Timeout if a live writer has it.

    A process's number would not tell that of a writer on another machine, or in another container.
    """
    lock = temporary.with_suffix(".lock")
    held = FileLock(lock, timeout=0)
    held.acquire()
    try:
        temporary.touch()
        yield
    finally:
        temporary.unlink(missing_ok=True)
        held.release()
        lock.unlink(missing_ok=True)


def _clear_leftovers(path: Path) -> None:
    """Remove what killed writers left in the folder of `path`."""
    of_first_release = re.compile(rf"\.{re.escape(path.name)}\.\d+\.tmp")
    with suppress(OSError):
        for name in [name for name in os.listdir(path.parent) if name.endswith(".tmp")]:  # noqa: PTH208
            found = path.with_name(name)
            # Timeout is an OSError.
            with suppress(OSError):
                if _TEMPORARY.fullmatch(name):
                    with _owning(found):
                        pass
                elif (
                    of_first_release.fullmatch(name) and time.time() - found.stat().st_mtime > _SECONDS_UNTIL_ABANDONED
                ):
                    found.unlink()


def write_bytes(content: bytes, path: Path) -> None:
    with atomically(path) as temporary:
        temporary.write_bytes(content)


def write_json(content: object, path: Path) -> None:
    with atomically(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, default=int) + "\n", encoding="utf-8")


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    with atomically(path) as temporary:
        table.to_parquet(temporary, index=False)


def quote_formulas(texts: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    risky = texts.str.match(_FORMULA, na=False) & ~texts.str.fullmatch(_PLAIN_NUMBER, na=False)
    return texts.mask(risky, "'" + texts)


def unquote_formulas(texts: pd.Series) -> pd.Series:
    """Undo `quote_formulas`."""
    return texts.mask(texts.str.match("'" + _FORMULA, na=False), texts.str[1:])


def _disarmed(table: pd.DataFrame) -> pd.DataFrame:
    text_columns = table.select_dtypes(["str", "category", "object"]).columns
    safe = table.assign(**{name: quote_formulas(table[name].astype("str")) for name in text_columns})
    return safe.set_axis(quote_formulas(pd.Series(table.columns, dtype="str")), axis="columns")


def csv_bytes(table: pd.DataFrame) -> bytes:
    return str(_disarmed(table).to_csv(index=False, lineterminator="\n")).encode()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_bytes(csv_bytes(table), path)


def write_long_csv(table: pd.DataFrame, path: Path) -> None:
    """Several times quicker, and never whole in memory, but less tidy: all text is in quotes."""
    with atomically(path) as temporary:
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(_disarmed(table), preserve_index=False), temporary)

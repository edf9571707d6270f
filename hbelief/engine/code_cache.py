"""Looking after PyTensor's folder of compiled code, which other programs and other processes use too."""

import os
import pickle
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Timer

import pytensor

from hbelief._util.files import write_bytes
from hbelief._util.progress import Progress
from hbelief.engine.private_apis import NUMBA_CACHE_PATH, cache_index, lock_ctx, replace_compile_lock

DAY = 24 * 3600
MOST_IDLE_DAYS = 30
MOST_BYTES = 200_000_000
_SECONDS_WORTH_A_NOTICE = 1.0
# An entry is one pickle, or else Numba's index, its numbered data files, and whatever a kill left of either.
_OUR_FILE = re.compile(r"(string\.hbelief_\w+-\w+\.py\d+[a-z]*)\.(pickle|nbi|\d+\.nbc)(\.tmp\.[0-9a-f]+)?")


def remembered[T](kind: str, key: str, make: Callable[[], T]) -> T:
    """What `make` gave for this key, in this process or an earlier one."""
    path = cache_index(f"hbelief_{kind}", key).with_suffix(".pickle")
    mark_used(path)
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        return pickle.loads(path.read_bytes())
    write_bytes(pickle.dumps(made := make()), path)
    return made


def mark_used(path: Path) -> None:
    """An entry that is reused is only read, and many file systems do not record reading."""
    with suppress(OSError):
        os.utime(path)
    _prune_daily()


@cache
def _prune_daily() -> None:
    stamp = NUMBA_CACHE_PATH / "hbelief-pruned"
    with suppress(OSError):
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > DAY:
            stamp.touch()
            prune(NUMBA_CACHE_PATH)


def prune(folder: Path) -> None:
    """Remove hbelief's entries that are long unused, and the least recent beyond a total size, but none of today's.

    This needs no lock. A file is read whole, and one that is missing is made again.
    """
    entries: dict[str, dict[Path, os.stat_result]] = defaultdict(dict)
    for path in folder.iterdir():
        if ours := _OUR_FILE.fullmatch(path.name):
            with suppress(OSError):
                entries[ours[1]][path] = path.stat()
    now, total = time.time(), 0
    idle = {name: now - max(status.st_mtime for status in files.values()) for name, files in entries.items()}
    for name in sorted(entries, key=idle.__getitem__):
        total += sum(status.st_size for status in entries[name].values())
        if idle[name] > MOST_IDLE_DAYS * DAY or (total > MOST_BYTES and idle[name] > DAY):
            # The index goes last: a new one could otherwise point to old data, made for another processor.
            with suppress(OSError):
                for path in sorted(entries[name], key=lambda path: path.suffix == ".nbi"):
                    path.unlink(missing_ok=True)


@contextmanager
def _announced_lock(lock_dir: Path | None = None, *, timeout: float | None = None) -> Iterator[None]:
    message = (
        f"Waiting for another process to finish compiling: it holds PyTensor's lock on "
        f"{lock_dir or pytensor.config.compiledir}. If that process is suspended or stuck, resume it or end it."
    )
    notice = Timer(_SECONDS_WORTH_A_NOTICE, Progress().say, [message])
    # PyTensor also takes the lock as Python exits, when no thread may start.
    with suppress(RuntimeError):
        notice.start()
    try:
        with lock_ctx(lock_dir, timeout=timeout):
            notice.cancel()
            yield
    finally:
        notice.cancel()


def announce_waits() -> None:
    """PyTensor locks its folder while it builds C code, and waits for that lock in silence."""
    replace_compile_lock(_announced_lock)

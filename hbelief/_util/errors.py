"""The exceptions that users are meant to see, and help for wording them."""

import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

# PyTorch, HDF5, the loader of shared libraries and Python's threads say it in words alone.
_NO_MEMORY = re.compile(
    r"can't allocate memory|Cannot allocate memory|(CUDA|MPS backend) out of memory|memory allocation failed"
    r"|std::bad_alloc|failed to map segment|can't start new thread"
)


class InputError(ValueError):
    """Bad input. The message names the cause and the fix.

    It is a `ValueError`. A command prints the message, and exits with 2.

    Examples
    --------
    >>> try:
    ...     hb.get_learner("assymetric")
    ... except hb.InputError as error:
    ...     print(error)
    There is no learner 'assymetric'. Did you mean 'asymmetric'? ...
    """


class ServiceError(RuntimeError):
    """A model's server, or a download, failed.

    It is a `RuntimeError`. A command prints the message, and exits with 1. A run with `out` keeps the answers that it
    had, so the same call resumes it.

    Examples
    --------
    An agent of your own can raise it too.

    >>> def unreachable(situation):
    ...     raise hb.ServiceError("The server is down.")
    >>> try:
    ...     hb.run("partial", unreachable, subjects=1)
    ... except hb.ServiceError as error:
    ...     print(error)
    The server is down.
    """


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def lack_of_memory(error: BaseException) -> MemoryError | None:
    """The lack of memory behind an error, however a library or a handler has reworded it."""
    for cause in _with_causes(error):
        if isinstance(cause, MemoryError):
            return cause
        worded = isinstance(cause, RuntimeError | OSError | ImportError) and not isinstance(cause, ServiceError)
        if worded and _NO_MEMORY.search(str(cause)):
            return MemoryError(str(cause).partition("\n")[0])
    return None


def raise_if_out_of_memory(error: BaseException) -> None:
    """For a handler that would otherwise blame the user's input, or take a sound file for a damaged one."""
    if lack := lack_of_memory(error):
        raise lack from None


def is_interruption(error: BaseException) -> bool:
    """Ctrl-C during a Numba function surfaces while its result is boxed, as the cause of a SystemError."""
    return any(isinstance(cause, KeyboardInterrupt) for cause in _with_causes(error))


@contextmanager
def interruptible() -> Iterator[None]:
    """Round calls of compiled code, so that no handler takes Ctrl-C for an error."""
    try:
        yield
    except SystemError as error:
        if is_interruption(error):
            raise KeyboardInterrupt from None
        raise


def is_full_disk(error: BaseException) -> bool:
    full = (errno.ENOSPC, errno.EDQUOT)
    return any(isinstance(cause, OSError) and cause.errno in full for cause in _with_causes(error))


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def in_prose(items: Iterable[str], joiner: str = "and") -> str:
    *rest, last = list(items) or [""]
    return f"{', '.join(rest)} {joiner} {last}" if rest else last


def column_hint(missing: str, present: Sequence[str]) -> str:
    close = get_close_matches(missing, present, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"It has {listing(present, 30)}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""The exceptions that users are meant to see, and help for wording them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command prints it and exits with 2."""


class ServiceError(RuntimeError):
    """A model's server failed. The command prints its message and exits with 1."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def in_prose(items: Iterable[str], joiner: str = "and") -> str:
    *rest, last = items
    return f"{', '.join(rest)} {joiner} {last}" if rest else last


def column_hint(missing: str, present: Sequence[str]) -> str:
    close = get_close_matches(missing, present, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"It has {listing(present, 30)}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""A stop that comes with a likely answer, so that `hbelief check` can go on and find what else is wrong."""

import shlex
from collections.abc import Mapping
from typing import Any

from hbelief._util.errors import InputError


class Refusal(InputError):
    """`answer` is the first that the message offers, as arguments of `read_log`. Empty if only the user can know."""

    def __init__(self, message: str, answer: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.answer = dict(answer or {})


def by_rules(**rules: str) -> dict[str, Any]:
    return {"columns": rules}


def column_option(name: str, rule: str) -> str:
    """As it is typed in a shell."""
    return f"--column {quoted(f'{name}={rule}')}"


def quoted(word: str) -> str:
    """For a shell. Double quotes are easier to read round an expression that has single ones."""
    safe_in_double = not set(word.replace("!=", "")) & set('"`$\\!')
    return f'"{word}"' if "'" in word and safe_in_double else shlex.quote(word)

"""The largest log that is read. Past these, the answer is a quick refusal."""

from hbelief._util.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_OPTIONS = 128
MAX_ROWS_TIMES_OPTIONS = 100_000_000

ROWS_TO_JUDGE_BY = 50_000
"""Checks that weigh evidence, rather than look for one bad cell, use the first rows of a larger log."""


class TooLargeError(InputError):
    pass


class Allowance:
    """The bytes that a log's files may still take. What is compressed counts as it is when unpacked."""

    def __init__(self) -> None:
        self.left = MAX_BYTES

    def check(self, n_bytes: int, name: object) -> None:
        if n_bytes > self.left:
            raise TooLargeError(
                f"With {name}, the log takes over {MAX_BYTES / 1e6:,.0f} MB when unpacked, which is the most that "
                "hbelief reads. Drop the columns or variables that it does not need, or split it."
            )

    def spend(self, n_bytes: int, name: object) -> None:
        self.check(n_bytes, name)
        self.left -= n_bytes


def check_rows(n_rows: int, name: object) -> None:
    if n_rows > MAX_ROWS:
        raise TooLargeError(f"{name} has more than {MAX_ROWS:,} rows, the most that hbelief reads. Split it.")

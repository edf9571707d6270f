"""The largest log that is read. Past these, the answer is a quick refusal."""

MAX_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_OPTIONS = 128
MAX_ROWS_TIMES_OPTIONS = 100_000_000

ROWS_TO_JUDGE_BY = 50_000
"""Checks that weigh evidence, rather than look for one bad cell, use the first rows of a larger log."""

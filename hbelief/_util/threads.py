"""Work that releases Python's lock, shared out among this process's cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import local

import joblib

CORES_VARIABLE = "LOKY_MAX_CPU_COUNT"
"""Joblib's limit on the cores that a process counts as its own."""

_thread = local()


def cores() -> int:
    """How many the caller may use. Work that is already shared out has one."""
    return 1 if hasattr(_thread, "is_worker") else _counted(os.environ.get(CORES_VARIABLE))


@cache
def _counted(limit: str | None) -> int:
    """Counting reads several files."""
    return joblib.cpu_count()


def in_threads[Job, Answer](work: Callable[[Job], Answer], jobs: Iterable[Job]) -> Iterator[Answer]:
    """The answers, in the jobs' order. An error or Ctrl-C cancels the jobs that have not begun."""
    with ThreadPoolExecutor(cores(), initializer=setattr, initargs=(_thread, "is_worker", True)) as threads:
        yield from threads.map(work, jobs)

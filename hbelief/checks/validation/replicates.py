"""Running series of replicates on the workers, but for those that a folder already holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hbelief._util.errors import InputError, counted
from hbelief._util.files import sole_writer
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.checks.validation.replicate_store import Store

MAX_REPLICATES = 100_000

type Work = Callable[[Sequence[int]], pd.DataFrame]
"""From some replicates' numbers to their rows, with a column `replicate`. Each row depends on its number alone."""


class Series(NamedTuple):
    name: str
    inputs: Mapping[str, object]
    """All that its replicates depend on, under the names by which a message calls it."""
    work: Work
    per_job: int = 1


def check_count(replicates: int) -> None:
    if not (isinstance(replicates, Integral) and 1 <= replicates <= MAX_REPLICATES):
        raise InputError(f"--replicates is {replicates!r}, but must be a whole number from 1 to {MAX_REPLICATES:,}.")


@contextmanager
def open_store(
    root: Path | None, series: Sequence[Series], exports: Sequence[str], overwrite: bool
) -> Iterator[Store | None]:
    """Claim a folder, if there is one. `exports` names the files that the caller will write into it."""
    if root is None:
        yield None
        return
    if (root / "manifest.json").exists():
        raise InputError(f"{root} holds a fit, whose report this would replace. Choose another --out.")
    with sole_writer(root / ".lock", f"Another run is writing to {root}."):
        yield Store(root, {each.name: each.inputs for each in series}, exports, overwrite)


def run_series(
    series: Sequence[Series], count: int, store: Store | None, workers: Workers, progress: Progress
) -> pd.DataFrame:
    """The rows of each series' first `count` replicates, in an order that owes nothing to the workers."""
    tables = {each.name: store.finished(each.name, count) if store else [] for each in series}
    if store and store.superseded:
        progress.say(
            "Note: the earlier replicates came from another version of hbelief or its libraries, so they are made "
            f"again. They are kept in {store.superseded}."
        )
    jobs = []
    for each in series:
        missing = sorted(set(range(count)).difference(*(table["replicate"] for table in tables[each.name])))
        jobs += [(each.name, missing[first : first + each.per_job]) for first in range(0, len(missing), each.per_job)]
    total = count * len(series)
    if finished := total - sum(len(numbers) for _, numbers in jobs):
        progress.say(f"Reusing {counted(finished, 'finished replicate')} of {total:,}.")
    with progress.bar(f"Simulating and fitting {total:,} logs", total) as done:
        done(finished)
        work = partial(_perform, {each.name: each.work for each in series})
        for (name, numbers), table in workers.run(work, jobs, progress):
            if store:
                store.add(name, numbers[0], table)
            tables[name].append(table)
            done(finished := finished + len(numbers))
    ordered = pd.concat([pd.concat(each).sort_values("replicate", kind="stable") for each in tables.values()])
    return ordered[ordered["replicate"] < count].reset_index(drop=True)


def _perform(works: Mapping[str, Work], job: tuple[str, Sequence[int]]) -> pd.DataFrame:
    name, numbers = job
    return works[name](numbers)

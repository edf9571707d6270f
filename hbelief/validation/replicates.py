"""Running series of replicates on the workers, and keeping each finished one in a folder."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow

from hbelief.errors import InputError, counted, listing
from hbelief.files import atomically, sole_writer
from hbelief.progress import Progress
from hbelief.workers import Workers

FORMAT_VERSION = 1
MAX_REPLICATES = 100_000
_FIX = "Choose another folder, or pass --overwrite to replace them."
_PACKAGES = ("hbelief", "pytensor", "nutpie", "numba", "numpy", "scipy")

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


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


class Store:
    """`replicates.json` says what each series depends on, and `replicates/` holds a whole file for each job."""

    def __init__(self, root: Path, series: Sequence[Series], exports: Sequence[str], overwrite: bool) -> None:
        self._root, self._manifest, self._overwrite = root, root / "replicates.json", overwrite
        ours = {f"version of {name}": number for name, number in versions().items()}
        self._inputs = {each.name: {k: _digest(v) for k, v in {**each.inputs, **ours}.items()} for each in series}
        earlier, exported = self._earlier(overwrite)
        outdated = {name: change for name in earlier if (change := self._change(name, earlier[name]))}
        if outdated and not overwrite:
            raise InputError(f"{root} holds other results: {next(iter(outdated.values()))}. {_FIX}")
        if not overwrite and (foreign := [name for name in exports if name not in exported and (root / name).exists()]):
            raise InputError(f"{root} already has {listing(foreign)}. {_FIX}")
        stale = [path for name in outdated for path in self._parts(name, earlier[name])]
        for path in [*stale, *(root / Path(name).name for name in exported if outdated)]:
            path.unlink(missing_ok=True)
        content = {"format_version": FORMAT_VERSION, "series": self._inputs, "exports": list(exports)}
        with atomically(self._manifest) as temporary:
            temporary.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def finished(self, name: str, count: int) -> list[pd.DataFrame]:
        """What earlier runs saved. A damaged file is dropped, and its replicates are run again."""
        tables = []
        for path in self._parts(name, self._inputs[name]):
            try:
                tables.append(pd.read_parquet(path))
            except (OSError, pyarrow.ArrowException):
                path.unlink(missing_ok=True)
        if (held := len({n for each in tables for n in each["replicate"]})) > count and not self._overwrite:
            raise InputError(
                f"{self._root} holds {held:,} replicates, and its report would shrink to {count:,}. "
                f"Pass --replicates {held}, or --overwrite."
            )
        return tables

    def add(self, name: str, first: int, table: pd.DataFrame) -> None:
        with atomically(self._root / "replicates" / f"{_digest((name, self._inputs[name]))}-{first}.parquet") as path:
            table.to_parquet(path, index=False)

    def _parts(self, name: str, inputs: Mapping[str, str]) -> list[Path]:
        return sorted((self._root / "replicates").glob(f"{_digest((name, inputs))}-*.parquet"))

    def _change(self, name: str, theirs: Mapping[str, str]) -> str | None:
        if name not in self._inputs:
            return f"it has replicates of {name}, which this run leaves out"
        mine = self._inputs[name]
        return next(
            (f"they were made with another {key}" for key in {**mine, **theirs} if mine.get(key) != theirs.get(key)),
            None,
        )

    def _earlier(self, overwrite: bool) -> tuple[dict[str, dict[str, str]], list[str]]:
        if not self._manifest.exists():
            return {}, []
        try:
            content = json.loads(self._manifest.read_bytes())
            if content["format_version"] <= FORMAT_VERSION:
                return {name: dict(each) for name, each in content["series"].items()}, list(
                    map(str, content["exports"])
                )
            problem = "is from a later hbelief"
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            problem = "is damaged, or was not written by hbelief"
        if overwrite:
            return {}, []
        raise InputError(f"{self._manifest} {problem}. Choose another folder, or pass --overwrite to replace it.")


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
        yield Store(root, series, exports, overwrite)


def run_series(
    series: Sequence[Series], count: int, store: Store | None, workers: Workers, progress: Progress
) -> pd.DataFrame:
    """The rows of each series' first `count` replicates, in an order that owes nothing to the workers."""
    tables = {each.name: store.finished(each.name, count) if store else [] for each in series}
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

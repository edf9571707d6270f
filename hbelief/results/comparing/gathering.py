"""From results and folders, named or not, to results with names of their own."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hbelief._util.errors import InputError, listing
from hbelief.results.result import Result
from hbelief.results.store.loading import ResultLike, as_result

MAX_RESULTS = 24


def gather(given: Mapping[str, ResultLike] | Iterable[ResultLike]) -> dict[str, Result]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError("A comparison takes a list of results or folders, or a dictionary of them by name.")
    items = list(given.values() if isinstance(given, Mapping) else given)
    if not 2 <= len(items) <= MAX_RESULTS:
        raise InputError(f"A comparison takes 2 to {MAX_RESULTS} results, not {len(items):,}.")
    sources = [_source(each) for each in items]
    if twice := [each for each, count in Counter(sources).items() if count > 1]:
        raise InputError(f"{twice[0] if isinstance(twice[0], Path) else 'One result'} is given twice. Give it once.")
    names = [str(each).strip() for each in given] if isinstance(given, Mapping) else _names(sources)
    if len(set(names) - {""}) < len(names):
        raise InputError(f"Each result needs a name of its own, and these are {listing(names)}.")
    return {name: as_result(source) for name, source in zip(names, sources, strict=True)}


def _source(given: ResultLike) -> Result | Path:
    if not isinstance(given, Result | str | os.PathLike):
        raise InputError(
            f"Cannot compare a {type(given).__name__}. Give what `fit` returns, or a folder that it wrote."
        )
    return given if isinstance(given, Result) else Path(given).expanduser().resolve()


def _names(items: Sequence[Result | Path]) -> list[str]:
    """A folder is called by as much of its path as sets it apart, and a result by its log's file."""
    folders = [each.parts for each in items if isinstance(each, Path)]

    def name_of(item: Result | Path) -> str:
        if isinstance(item, Result):
            first = Path(item.log.reading.sources[0])
            return first.stem if first.suffix and len(item.log.reading.sources) == 1 else "result"
        parts = item.parts
        depth = next(n for n in range(1, len(parts) + 1) if sum(each[-n:] == parts[-n:] for each in folders) == 1)
        return Path(*parts[-depth:]).as_posix()

    names = [name_of(each) for each in items]
    return [f"{name} {place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]

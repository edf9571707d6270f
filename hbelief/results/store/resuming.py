"""How a rerun takes up a folder: it reuses the jobs whose inputs are the same, and replaces nothing unasked."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from hbelief._util.errors import InputError, listing
from hbelief._util.files import OVERWRITE_FIX
from hbelief._util.progress import Progress

type Inputs = Mapping[str, object]
"""What something depends on, under names that finish the sentence "They were made with another ..."."""


class Job(NamedTuple):
    inputs: Inputs
    files: Sequence[Path]


class Contents(NamedTuple):
    """What a manifest says that its folder holds, or is to hold."""

    shared: Inputs
    jobs: Mapping[str, Job]
    """Under names that finish the sentence "It has ..."."""
    exports: Sequence[Path]
    """Made from all the jobs, and so outdated with any one."""
    other_files: Sequence[Path] = ()


class Store[Manifest](ABC):
    """Only the manifest says what is ours, and nothing is changed before every reason to refuse has been tried."""

    def __init__(self, path: Path, plan: Manifest, overwrite: bool, progress: Progress) -> None:
        root, wanted, earlier = path.parent, self._contents(plan), self._earlier(path, overwrite)
        if earlier and not overwrite and self._is_superseded(earlier):
            kept_in = _set_aside(path, [*self._companions(), *_files(self._contents(earlier))])
            progress.say(
                f"Note: The results in {root} came from another version of hbelief or its libraries, so they are made "
                f"again. The earlier ones are kept in {kept_in}."
            )
            earlier = None
        held = self._contents(earlier) if earlier else Contents({}, {}, [])
        changes = {name: _change(name, held, wanted) for name in (self._finished(earlier) if earlier else ())}
        self._outdated = [name for name, change in changes.items() if change]
        if self._outdated and not overwrite:
            raise InputError(f"{root} holds other results: {changes[self._outdated[0]]}. {OVERWRITE_FIX}")
        ours = set(_files(held))
        if not overwrite and (foreign := sorted(file for file in _files(wanted) if file not in ours and file.exists())):
            raise InputError(f"{root} already has {listing(file.name for file in foreign)}. {OVERWRITE_FIX}")
        self._begin(earlier, [name for name, change in changes.items() if not change])
        if self._outdated:
            for file in [*held.exports, *(file for name in self._outdated for file in held.jobs[name].files)]:
                file.unlink(missing_ok=True)

    @abstractmethod
    def _read(self, path: Path) -> Manifest: ...

    @abstractmethod
    def _contents(self, manifest: Manifest) -> Contents: ...

    @abstractmethod
    def _finished(self, manifest: Manifest) -> Iterable[str]:
        """The jobs of which something is saved."""

    @abstractmethod
    def _is_superseded(self, earlier: Manifest) -> bool:
        """Whether other code made it, so that it is to be kept aside and made again."""

    @abstractmethod
    def _companions(self) -> list[Path]:
        """What no manifest lists, and yet is set aside with the rest."""

    @abstractmethod
    def _begin(self, earlier: Manifest | None, reused: Sequence[str]) -> None:
        """Write this run's manifest."""

    def _earlier(self, path: Path, overwrite: bool) -> Manifest | None:
        try:
            return self._read(path) if path.exists() else None
        except InputError as error:
            if overwrite:
                return None
            raise InputError(f"{error} {OVERWRITE_FIX}") from error


def read_manifest[Manifest](path: Path, latest_format: int, parse: Callable[[dict[str, Any]], Manifest]) -> Manifest:
    try:
        content = json.loads(path.read_bytes())
        if (version := content.pop("format_version")) <= latest_format:
            return parse(content)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or was not written by hbelief ({error!r}).") from error
    raise InputError(f"{path} has format {version}, from a later hbelief. Upgrade hbelief to open it.")


def _files(contents: Contents) -> list[Path]:
    return [*contents.exports, *(file for job in contents.jobs.values() for file in job.files), *contents.other_files]


def _change(job: str, held: Contents, wanted: Contents) -> str | None:
    """Why an earlier job is not one of this run's."""
    if change := _other_input(held.shared, wanted.shared):
        return change
    if job not in wanted.jobs:
        return f"it has {job}, which this run leaves out"
    return _other_input(held.jobs[job].inputs, wanted.jobs[job].inputs)


def _other_input(theirs: Inputs, mine: Inputs) -> str | None:
    differing = (name for name in {**mine, **theirs} if mine.get(name) != theirs.get(name))
    return next((f"they were made with another {name}" for name in differing), None)


def _set_aside(manifest: Path, paths: Iterable[Path]) -> Path:
    """Move a folder's results into one of their own, which opens as the folder did, and give that one.

    The manifest's date names it, and the manifest moves last, so the next run finishes a move that was cut short.
    """
    root = manifest.parent
    kept = root / "superseded" / f"{datetime.fromtimestamp(manifest.stat().st_mtime, UTC):%Y-%m-%d-%H%M%S}"
    try:
        for path in filter(Path.exists, [*paths, manifest]):
            target = kept / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    except OSError as error:
        raise InputError(f"Cannot move the earlier results to {kept}: {error.strerror or error}.") from error
    return kept

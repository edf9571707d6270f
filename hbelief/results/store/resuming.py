"""How a rerun takes up a folder: it reuses the jobs whose inputs are the same, and replaces nothing unasked."""

import json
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

    @property
    def files(self) -> list[Path]:
        return [*self.exports, *(file for job in self.jobs.values() for file in job.files), *self.other_files]


NOTHING = Contents({}, {}, [])


def resume(root: Path, held: Contents, wanted: Contents, overwrite: bool, record: Callable[[list[str]], None]) -> bool:
    """Refuse the folder untouched, or `record` the jobs that can be reused and remove the rest. True if any went."""
    changes = {job: _change(job, held, wanted) for job in held.jobs}
    outdated, ours = [job for job, change in changes.items() if change], set(held.files)
    if outdated and not overwrite:
        raise InputError(f"{root} holds other results: {changes[outdated[0]]}. {OVERWRITE_FIX}")
    if not overwrite and (foreign := sorted(file for file in wanted.files if file not in ours and file.exists())):
        raise InputError(f"{root} already has {listing(file.name for file in foreign)}. {OVERWRITE_FIX}")
    record([job for job in changes if job not in outdated])
    for file in [*held.exports, *(file for job in outdated for file in held.jobs[job].files)] if outdated else ():
        file.unlink(missing_ok=True)
    return bool(outdated)


def earlier_manifest[Manifest](path: Path, read: Callable[[Path], Manifest], overwrite: bool) -> Manifest | None:
    try:
        return read(path) if path.exists() else None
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


def supersede(manifest: Path, paths: Iterable[Path], progress: Progress) -> None:
    """Move what other code made into a folder of its own, which opens as this one did.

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
    progress.say(
        f"Note: The results in {root} came from another version of hbelief or its libraries, so they are made again. "
        f"The earlier ones are kept in {kept}."
    )

"""Keeping what other code made, when a rerun makes it again."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from hbelief._util.errors import InputError


def set_aside(manifest: Path, paths: Iterable[Path]) -> Path:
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

"""Writing an export into a folder in which its user may have changed files."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from hbelief._util.errors import InputError, listing
from hbelief._util.files import OVERWRITE_FIX, reading, sole_writer, write_bytes, write_json

_RECORD = ".hbelief-export.json"
"""For each file, the hashes of what an export has put there."""


@dataclass(frozen=True)
class Export:
    """What `Result.export` wrote.

    Attributes
    ----------
    folder : pathlib.Path
        Where the files are.
    files : list of str
        Their paths within that folder.
    notes : list of str
        Anything to know before you use them, such as that a file of yours was kept.

    Examples
    --------
    >>> written = hb.load("hbelief-demo").export("manuscript", only="methods")
    >>> written.folder.name, "methods.txt" in written.files
    ('manuscript', True)
    """

    folder: Path
    files: Sequence[str] = field(repr=False)
    notes: Sequence[str]


def _hash(content: bytes) -> str:
    return sha256(content).hexdigest()


def _found(path: Path) -> str | None:
    with reading(path):
        return _hash(path.read_bytes()) if path.exists() else None


def _recorded(root: Path) -> dict[str, list[str]]:
    """Without a sound record, every file counts as the user's."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        record = json.loads((root / _RECORD).read_text(encoding="utf-8"))
        return {
            name: list(own) for name, own in record.items() if (root / name).resolve().is_relative_to(root.resolve())
        }
    return {}


def write_export(files: Mapping[str, bytes], replacing: tuple[str, ...], root: Path, overwrite: bool) -> list[str]:
    """Unless told to, it changes nothing at all if that would lose a change of the user's. Gives notes on any.

    `replacing` has the starts of the names of the earlier files whose place these take.
    """
    with sole_writer(root / ".lock", f"Another command is writing to {root}."):
        ours, new = _recorded(root), {name: _hash(content) for name, content in files.items()}
        others = {name: own for name, own in ours.items() if name not in new and not name.startswith(replacing)}
        found = {name: own for name in {**ours, **new} if name not in others and (own := _found(root / name))}
        edited = [name for name, own in found.items() if own not in (*ours.get(name, ()), new.get(name))]
        # An edit can stay as long as the file that it was made to would be the same again.
        kept = [name for name in edited if name not in new or (not overwrite and ours.get(name) == [new[name]])]
        if not overwrite and (at_risk := [name for name in edited if name not in kept]):
            raise InputError(
                f"{root} has {listing(at_risk)}, which you wrote or changed, and which this export would replace. "
                f"Nothing was written. {OVERWRITE_FIX}"
            )
        changing = [name for name in new if name not in kept and found.get(name) != new[name]]
        # After a kill, a file may hold its old content or its new one.
        write_json(ours | {name: [*ours.get(name, ()), new[name]] for name in changing}, root / _RECORD)
        for name in changing:
            write_bytes(files[name], root / name)
        for name in found.keys() - new.keys() - set(kept):
            (root / name).unlink()
        write_json(others | {name: [own] for name, own in new.items()}, root / _RECORD)
    notes = {
        "Your changes to {} were kept, since the export has nothing new there.": [own for own in kept if own in new],
        "This result no longer has {}. Since you made changes there, nothing was removed.": [
            own for own in kept if own not in new
        ],
    }
    return [note.format(listing(names)) for note, names in notes.items() if names]

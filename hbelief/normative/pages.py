"""Self-contained pages in the report's style, and the folders that they go to."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hbelief.errors import InputError, listing
from hbelief.files import sole_writer
from hbelief.normative.figures import KEY
from hbelief.report import rendering


def write_page(template: str, path: Path, **content: Any) -> None:
    rendering.write_page(template, path, key=KEY, version=version("hbelief"), **content)


@contextmanager
def claimed(folder: str | os.PathLike[str], names: Sequence[str], overwrite: bool) -> Iterator[list[Path]]:
    """Hold a folder, and yield the paths of these files in it."""
    root = Path(folder)
    with sole_writer(root / ".lock", f"Another command is writing to {root}."):
        if not overwrite and (present := [name for name in names if (root / name).exists()]):
            raise InputError(f"{root} already has {listing(present)}. Choose another folder, or pass --overwrite.")
        yield [root / name for name in names]

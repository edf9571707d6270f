"""Self-contained pages in the report's style, and the folders that they go to."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hbelief.errors import InputError, listing
from hbelief.files import atomically, sole_writer
from hbelief.normative.figures import KEY
from hbelief.report import wording


def write_page(package: str, template: str, path: Path, **content: Any) -> None:
    """`package` has the template, in its folder `templates`."""
    loader = ChoiceLoader([PackageLoader(each) for each in (package, __package__, "hbelief.report")])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters.update(number=wording.number)
    page = templates.get_template(template).render(key=KEY, version=version("hbelief"), **content)
    with atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


@contextmanager
def claimed(folder: str | os.PathLike[str], names: Sequence[str], overwrite: bool) -> Iterator[list[Path]]:
    """Hold a folder, and yield the paths of these files in it."""
    root = Path(folder)
    with sole_writer(root / ".lock", f"Another command is writing to {root}."):
        if not overwrite and (present := [name for name in names if (root / name).exists()]):
            raise InputError(f"{root} already has {listing(present)}. Choose another folder, or pass --overwrite.")
        yield [root / name for name in names]

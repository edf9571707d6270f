"""Knowing at a glance that a folder already holds the whole answer to a question."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.files import write_bytes
from hbelief._util.progress import Progress
from hbelief._util.versions import hash_of_reporting_code, versions
from hbelief.logs.log import ChoiceLog
from hbelief.results.result import Result
from hbelief.results.store.layout import Layout
from hbelief.results.store.loading import load
from hbelief.results.store.manifest import Manifest


def mark_finished(root: Path, log: ChoiceLog, asked: object) -> None:
    """`asked` has in its repr all that the results depend on, but for the log and the code."""
    write_bytes(_signature(Layout(root), log, asked), Layout(root).signature)


def unchanged_result(root: Path, log: ChoiceLog, asked: object, progress: Progress) -> Result | None:
    """None if anything differs from when the folder was marked, even the time at which a file was written."""
    layout = Layout(root)
    with suppress(OSError, InputError):
        if layout.signature.read_bytes() == _signature(layout, log, asked):
            result = load(root)
            for note in result.notes:
                progress.say(f"Note: {note}")
            progress.say(f"Nothing has changed: reusing the saved fits and the report in {root}")
            return result
    return None


def _signature(layout: Layout, log: ChoiceLog, asked: object) -> bytes:
    fits = [file for fit in Manifest.read(layout.manifest).planned for file in layout.files_of(*fit)]
    files = filter(Path.exists, [layout.manifest, layout.log, *layout.search, *layout.exports, *fits])
    stamps = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    # Formulas, learners and the saved log may use any column, and the order of its labels.
    kinds = {name: (str(kind), list(getattr(kind, "categories", ()))) for name, kind in log.table.dtypes.items()}
    described = repr(
        (asked, log.fingerprint, log.reading, log.scale, kinds, versions(), hash_of_reporting_code(), stamps)
    )
    cells = pd.util.hash_pandas_object(log.table).to_numpy().tobytes()
    return sha256(described.encode() + cells).hexdigest().encode()

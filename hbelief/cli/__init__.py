"""The `hbelief` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import os
import signal
import sys

from hbelief._util.errors import InputError, ServiceError, is_full_disk, is_interruption, lack_of_memory
from hbelief.cli import design, normative, reproduce, train, validate
from hbelief.cli.commands import app
from hbelief.cli.export import export
from hbelief.cli.learners import learners
from hbelief.cli.probe import probe
from hbelief.cli.run import run

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

app.command()(export)
app.command()(learners)
app.command()(run)
app.command()(probe)
for module in (design, validate, train, normative):
    app.add_typer(module.commands)
app.add_typer(reproduce.papers, name="reproduce")


def main() -> None:
    os.environ.setdefault("MPLBACKEND", "agg")
    # Imports make many objects that live to the end. Searching them for garbage would take a fifth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        if is_interruption(error):
            sys.exit(128 + signal.SIGINT)
        if not (told := _told(error)):
            raise
        print(f"hbelief: {told[0]}", file=sys.stderr)
        sys.exit(told[1])


def _told(error: Exception) -> tuple[str, int] | None:
    """The message and the exit code, unless the error is a bug."""
    if lack := lack_of_memory(error):
        detail = f" ({str(lack).rstrip('.')})" if str(lack) else ""
        fix = " ".join(getattr(lack, "__notes__", ["Close other programs, ask for less, or use a larger machine."]))
        return f"Out of memory{detail}. What was saved before is kept. {fix}", 1
    if isinstance(error, InputError):
        return str(error), 2
    if is_full_disk(error):
        return (
            "No space is left on a disk. Besides its results, hbelief writes compiled code to ~/.pytensor and "
            "downloads to its cache. What was saved before is kept. Make room, and run it again."
        ), 2
    return (str(error), 1) if isinstance(error, ServiceError) else None

"""The `hbelief` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import os
import sys

from hbelief.cli import normative, reproduce, train, validate
from hbelief.cli.commands import app
from hbelief.cli.run import run
from hbelief.errors import InputError, ServiceError

app.command()(run)
for module in (validate, train, normative):
    app.add_typer(module.commands)
app.add_typer(reproduce.papers, name="reproduce")


def main() -> None:
    os.environ.setdefault("MPLBACKEND", "agg")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, ServiceError) as error:
        print(f"hbelief: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)

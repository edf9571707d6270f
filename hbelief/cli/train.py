"""`hbelief train`."""

from typer import Typer

commands = Typer()

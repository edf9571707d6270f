"""`hbelief recover` and `hbelief bootstrap`."""

from typer import Typer

commands = Typer()

"""`hbelief sweep` and `hbelief reproduce`."""

from typer import Typer

commands = Typer()

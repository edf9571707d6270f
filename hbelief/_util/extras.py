"""The optional dependencies."""

from importlib import import_module
from typing import Any

from hbelief._util.errors import InputError


def import_extra(module: str, extra: str, wanted_by: str = "This agent") -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{wanted_by} needs {error.name}. In hbelief's folder, run `uv sync --extra {extra}` "
            f'or `pip install ".[{extra}]"`.'
        ) from error


def require_torch() -> None:
    for module in ("torch", "safetensors"):
        import_extra(module, "torch", "Meta-RL")

"""Measure how humans, LLMs and meta-RL agents learn from good and bad news."""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that `hbelief --help` is instant.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _imported(name)

"""Measure how humans, LLMs and meta-RL agents learn from good and bad news."""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that `hbelief --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

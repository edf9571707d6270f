"""The benchmarks are too slow to run here, but a change that breaks their imports should not go unseen."""

import importlib
import pkgutil

import pytest

import benchmarks

PEERS = {"cmdstanpy", "gguf", "hssm", "jax"}


@pytest.mark.slow
@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_it_imports(name):
    try:
        assert importlib.import_module(f"benchmarks.{name}").__doc__
    except ModuleNotFoundError as error:
        assert error.name in PEERS

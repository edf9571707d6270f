"""Giving generated code to Numba, and keeping what it compiles on disk."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numba
from numba.extending import intrinsic
from pytensor.link.numba.cache import compile_numba_function_src

inner_function = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")
"""For functions that only compiled code calls."""


@cache
def _generator_hash(module: str) -> str:
    engine = sorted((each for each in files(__package__).iterdir() if each.is_file()), key=lambda each: each.name)
    sources = [each.read_bytes() for each in engine] + [inspect.getsource(sys.modules[module]).encode()]
    return sha256(b"".join(sources)).hexdigest()


def cache_key(module: str, *details: object) -> str:
    """Numba cannot see that generated code has changed, so the engine's and `module`'s source are in the key."""
    return sha256(repr((_generator_hash(module), details)).encode()).hexdigest()


def cacheable(function: Any, key: str) -> Callable[..., Any]:
    """Numba will not cache a closure. PyTensor can file a plain caller of one under a key of our choosing."""
    name = f"hbelief_{function.__name__}"
    arguments = ", ".join(inspect.signature(function.py_func).parameters)
    source = f"def {name}({arguments}): return function({arguments})"
    return compile_numba_function_src(source, name, {"function": function, "__name__": __name__}, cache_key=key)


def over_arrays(write: Callable[..., None]) -> Any:
    """A Numba function of (arrays, integers), two tuples, whose body `write(builder, pointers, integers)` adds."""

    @intrinsic
    def function(typing_context: Any, arrays: Any, integers: Any) -> Any:
        def write_body(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointers = [
                context.make_array(kind)(context, builder, builder.extract_value(arguments[0], place)).data
                for place, kind in enumerate(arrays)
            ]
            write(builder, pointers, [builder.extract_value(arguments[1], place) for place in range(len(integers))])
            return context.get_dummy_value()

        contiguous = all(kind.layout == "C" for kind in arrays)
        return (numba.void(arrays, integers), write_body) if contiguous else None

    return function

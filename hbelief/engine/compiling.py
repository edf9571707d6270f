"""Giving generated code to Numba, and keeping what it compiles on disk."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic
from numba.types import CPointer

from hbelief.engine.code_cache import announce_waits, mark_used
from hbelief.engine.private_apis import array_data, cgutils, compile_numba_function_src, njit_without_wrappers

announce_waits()

type Writer = Callable[[Any, Sequence[Any], Sequence[Any]], None]
"""Given LLVM's builder, some pointers and some integers, it adds instructions."""

inner_function = njit_without_wrappers(error_model="numpy")
"""For functions that only compiled code calls."""


@cache
def _generator_hash(module: str) -> str:
    engine = sorted((file for file in files(__package__).iterdir() if file.is_file()), key=lambda file: file.name)
    sources = [file.read_bytes() for file in engine] + [inspect.getsource(sys.modules[module]).encode()]
    return sha256(b"".join(sources)).hexdigest()


def cache_key(module: str, *details: object) -> str:
    """Numba cannot see that generated code has changed, so the engine's and `module`'s source are in the key."""
    return sha256(repr((_generator_hash(module), details)).encode()).hexdigest()


def cacheable(function: Any, key: str) -> Callable[..., Any]:
    """Numba will not cache a closure. PyTensor can file a plain caller of one under a key of our choosing."""
    arguments = ", ".join(inspect.signature(function.py_func).parameters)
    return _caller(function, f"hbelief_{function.__name__}", arguments, arguments, key)


def _caller(function: Any, name: str, taken: str, passed: str, key: str) -> Callable[..., Any]:
    mark_used(name, key)
    source = f"def {name}({taken}): return function({passed})"
    return compile_numba_function_src(source, name, {"function": function, "__name__": __name__}, cache_key=key)


def over_arrays(write: Writer) -> Any:
    """A Numba function of two tuples, (arrays or pointers, integers), whose body `write` adds."""

    @intrinsic
    def function(typing_context: Any, arrays: Any, integers: Any) -> Any:
        def write_body(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            given, numbers = (cgutils.unpack_tuple(builder, argument) for argument in arguments)
            pointers = [
                array if isinstance(kind, CPointer) else array_data(context, builder, kind, array)
                for kind, array in zip(arrays, given, strict=True)
            ]
            write(builder, pointers, numbers)

        contiguous = all(isinstance(kind, CPointer) or kind.layout == "C" for kind in arrays)
        return (numba.void(arrays, integers), write_body) if contiguous else None

    return function


def c_function(write: Writer, elements: Sequence[Any], n_integers: int, key: str) -> Any:
    """What `write` adds, as a function of pointers to `elements` and then of integers. Call it with `by_address`.

    This compiles ten times faster than the same instructions inside a Numba function that handles arrays.
    """
    pointers = "".join(f"pointer_{number}, " for number in range(len(elements)))
    integers = "".join(f"integer_{number}, " for number in range(n_integers))
    caller = _caller(over_arrays(write), "hbelief_loop", pointers + integers, f"({pointers}), ({integers})", key)
    return numba.cfunc(numba.void(*map(CPointer, elements), *[numba.int64] * n_integers), cache=True)(caller)


@over_arrays
def by_address(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
    """The first integer is a C function's address, and the rest follow the arrays as its arguments."""
    address, *rest = integers
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in (*pointers, *rest)])
    builder.call(builder.inttoptr(address, kind.as_pointer()), [*pointers, *rest])

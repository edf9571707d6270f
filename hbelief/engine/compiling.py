"""Compiling generated code, and keeping the result on disk."""

import ctypes
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from threading import RLock
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numba.types import CPointer

from hbelief.engine.code_cache import announce_waits, mark_used, remembered
from hbelief.engine.private_apis import (
    array_data,
    cache_index,
    cgutils,
    compile_numba_function_src,
    loaded_address,
    machine_code,
    njit_without_wrappers,
    processor,
)

announce_waits()

type Writer = Callable[[Any, Sequence[Any], Sequence[Any]], None]
"""Given LLVM's builder, some pointers and some integers, it adds instructions."""

DOUBLE, INTEGER, BYTE = ir.DoubleType(), ir.IntType(64), ir.IntType(8)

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
    name, arguments = f"hbelief_{function.__name__}", ", ".join(inspect.signature(function.py_func).parameters)
    mark_used(cache_index(name, key))
    source = f"def {name}({arguments}): return function({arguments})"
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


@intrinsic
def pointer(typing_context: Any, address: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return numba.types.voidptr(address), write


class CFunction(NamedTuple):
    """Compiled code calls it with `by_address`."""

    address: int

    def __call__(self, *arrays: np.ndarray) -> None:
        """For one that takes no integers. Nothing checks the arrays' types or sizes."""
        ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(self.address)(*(one.ctypes.data for one in arrays))


def module_of(write: Writer, elements: Sequence[ir.Type], n_integers: int, name: str) -> ir.Module:
    """With what `write` adds, as one function of pointers to `elements` and then of integers."""
    kind = ir.FunctionType(ir.VoidType(), [*(element.as_pointer() for element in elements), *[INTEGER] * n_integers])
    function = ir.Function(ir.Module(name), kind, name)
    builder = ir.IRBuilder(function.append_basic_block())
    write(builder, function.args[: len(elements)], function.args[len(elements) :])
    builder.ret_void()
    return function.module


_loaded: dict[str, CFunction] = {}
_one_at_a_time = RLock()


def c_function(write: Writer, elements: Sequence[ir.Type], n_integers: int, key: str) -> CFunction:
    """`module_of`, compiled. `write` is called only if no code for this key and this processor is on disk.

    Numba's own route through a Python function would optimise and compile the same instructions three times over.
    """
    with _one_at_a_time:
        if key not in _loaded:
            full_key = sha256(repr((key, processor(), numba.__version__, llvmlite.__version__)).encode()).hexdigest()
            name = f"hbelief_{full_key}"
            code = remembered("code", full_key, lambda: machine_code(module_of(write, elements, n_integers, name)))
            _loaded[key] = CFunction(loaded_address(code, name))
    return _loaded[key]


@over_arrays
def by_address(builder: Any, pointers: Sequence[Any], integers: Sequence[Any]) -> None:
    """The first integer is a C function's address, and the rest follow the arrays as its arguments."""
    address, *rest = integers
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in (*pointers, *rest)])
    builder.call(builder.inttoptr(address, kind.as_pointer()), [*pointers, *rest])

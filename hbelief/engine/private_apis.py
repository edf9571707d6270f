"""All that hbelief uses of PyTensor and Numba beyond their public interfaces.

Any minor release may change these, so pyproject.toml pins each library to one. After raising a pin, run
tests/engine/test_private_apis.py.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from pytensor.compile.compilelock import lock_ctx
from pytensor.link.numba.cache import NUMBA_CACHE_PATH, compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.raise_op import Assert
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize

__all__ = [
    "NUMBA_CACHE_PATH", "Assert", "Sum", "array_data", "cache_index", "cgutils", "compile_numba_function_src",
    "loaded_address", "lock_ctx", "machine_code", "njit_without_wrappers", "numba_njit", "processor",
    "register_canonicalize", "register_funcify_and_cache_key", "replace_compile_lock",
]  # fmt: skip

njit_without_wrappers = partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""What it compiles cannot be called from Python, and compiles sooner."""


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """Inside a Numba intrinsic, the pointer to an array's first element."""
    return context.make_array(kind)(context, builder, array).data


def processor() -> tuple[str, str, str]:
    """The platform, the processor and the instruction sets that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


@global_compiler_lock
def machine_code(module: ir.Module) -> object:
    """Optimised and compiled by Numba's LLVM, which knows each platform's needs. It can be pickled."""
    library = cpu_target.target_context.codegen().create_library(module.name)
    library.enable_object_caching()
    target = library.create_ir_module(module.name)
    module.triple, module.data_layout = target.triple, target.data_layout
    library.add_ir_module(module)
    library.finalize()
    return library.serialize_using_object_code()


@global_compiler_lock
def loaded_address(code: object, function: str) -> int:
    """It holds for as long as this process runs."""
    return cpu_target.target_context.codegen().unserialize_library(code).get_pointer_to_function(function)


def cache_index(function: str, key: str) -> Path:
    """The file in which Numba lists what it compiled from `compile_numba_function_src`."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}{getattr(sys, 'abiflags', '')}"
    return NUMBA_CACHE_PATH / f"string.{function}-{key}.{python}.nbi"


def replace_compile_lock(replacement: Callable[..., Any]) -> None:
    """PyTensor offers no hook, and each of its modules holds its own reference to `lock_ctx`."""
    for name, module in list(sys.modules.items()):
        if name.startswith("pytensor.") and vars(module).get("lock_ctx") is lock_ctx:
            vars(module)["lock_ctx"] = replacement

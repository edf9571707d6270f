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
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from pytensor.compile.compilelock import lock_ctx
from pytensor.link.numba.cache import NUMBA_CACHE_PATH, compile_numba_function_src
from pytensor.raise_op import Assert
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize

__all__ = [
    "NUMBA_CACHE_PATH", "Assert", "Sum", "array_data", "cache_index", "cgutils", "compile_numba_function_src",
    "loaded_address", "lock_ctx", "machine_code", "njit_without_wrappers", "numba_dispatch", "processor",
    "register_canonicalize", "replace_compile_lock",
]  # fmt: skip

njit_without_wrappers = partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""What it compiles cannot be called from Python, and compiles sooner."""


def numba_dispatch() -> tuple[Any, Any]:
    """PyTensor's own `njit`, and the decorator that gives an `Op` its Numba form and that one's key in the cache."""
    from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

    return numba_njit, register_funcify_and_cache_key


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """Inside a Numba intrinsic, the pointer to an array's first element."""
    return context.make_array(kind)(context, builder, array).data


def processor() -> tuple[str, str, str]:
    """The platform, the processor and the instruction sets that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


@global_compiler_lock
def machine_code(module: ir.Module) -> bytes:
    """An object file, from Numba's target machine, which knows each platform's needs.

    The code is written as vectors already, so these few passes make it as quick as Numba's hundreds do.
    """
    machine = cpu_target.target_context.codegen()._tm
    module.triple, module.data_layout = binding.get_process_triple(), str(machine.target_data)
    parsed, passes = binding.parse_assembly(str(module)), binding.create_new_module_pass_manager()
    parsed.verify()
    for name in ("sroa", "new_gvn", "instruction_combine", "simplify_cfg", "loop_rotate", "aggressive_dce"):
        getattr(passes, f"add_{name}_pass")()
    passes.run(parsed, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(0)))
    return machine.emit_object(parsed)


@global_compiler_lock
def loaded_address(code: bytes, function: str) -> int:
    """It holds for as long as this process runs."""
    engine = cpu_target.target_context.codegen()._engine._ee
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    if not (address := engine.get_function_address(function)):
        raise RuntimeError(f"The compiled code lacks {function}. Delete {NUMBA_CACHE_PATH} to have it made again.")
    return address


def cache_index(function: str, key: str) -> Path:
    """The file in which Numba lists what it compiled from `compile_numba_function_src`."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}{getattr(sys, 'abiflags', '')}"
    return NUMBA_CACHE_PATH / f"string.{function}-{key}.{python}.nbi"


def replace_compile_lock(replacement: Callable[..., Any]) -> None:
    """PyTensor offers no hook, and each of its modules holds its own reference to `lock_ctx`."""
    for name, module in list(sys.modules.items()):
        if name.startswith("pytensor.") and vars(module).get("lock_ctx") is lock_ctx:
            vars(module)["lock_ctx"] = replacement

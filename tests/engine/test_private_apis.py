"""What hbelief uses of PyTensor and Numba beyond their public interfaces stays in one module, and works."""

import ast
import tomllib
from importlib.metadata import version

import pytest

from tests.conftest import ROOT

LIBRARIES = ("llvmlite", "numba", "pytensor")
PUBLIC = {
    "llvmlite", "numba", "numba.extending", "numba.types", "pytensor", "pytensor.gradient", "pytensor.graph",
    "pytensor.graph.basic", "pytensor.graph.replace", "pytensor.graph.traversal", "pytensor.scalar", "pytensor.tensor",
    "pytensor.tensor.elemwise",
}  # fmt: skip


def modules_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def test_only_one_module_imports_what_is_not_public():
    private = [
        f"{path.relative_to(ROOT)}: {module}"
        for path in (ROOT / "hbelief").rglob("*.py")
        if path.name != "private_apis.py"
        for module in modules_imported_by(path)
        if module.split(".")[0] in LIBRARIES and module not in PUBLIC
    ]
    assert not private, "Import these through hbelief/engine/private_apis.py, or list them in PUBLIC if they are."


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library_is_pinned_to_the_minor_version_that_is_tested(library):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    (pin,) = (dependency for dependency in dependencies if dependency.startswith(f"{library}>"))
    major, minor = version(library).split(".")[:2]
    assert pin.startswith(f"{library}>={major}.{minor}") and pin.endswith(f",<{major}.{int(minor) + 1}")


def cached_intrinsic():
    """`cgutils`, arrays' data, the wrapper options, `compile_numba_function_src` and the names of its files."""
    import numba
    import numpy as np

    from hbelief.engine import private_apis
    from hbelief.engine.compiling import cache_key, cacheable, inner_function, over_arrays

    helpers = "alloca_once for_range for_range_slice gep get_or_insert_function int32_t intp_t unpack_tuple voidptr_t"
    assert set(helpers.split()) <= set(dir(private_apis.cgutils))
    store = over_arrays(lambda builder, pointers, integers: builder.store(integers[0], pointers[0]))

    @inner_function
    def probe(array):
        store((array,), (len(array),))

    array, key = np.zeros(2, dtype=np.int64), cache_key(__name__)
    numba.njit(cacheable(probe, key), cache=True)(array)
    assert list(array) == [2, 0] and private_apis.cache_index("hbelief_probe", key).exists()


def numba_form_of_an_op():
    from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

    from hbelief.engine.kernel_op import KernelTotal

    assert numba_funcify_and_cache_key.dispatch(KernelTotal).__name__ == "_numba_form"


def object_code():
    import numpy as np

    from hbelief.engine import compiling, private_apis

    def write(builder, pointers, integers):
        builder.store(compiling.INTEGER(7), pointers[0])

    code = private_apis.machine_code(compiling.module_of(write, [compiling.INTEGER], 0, "hbelief_probe"))
    compiling.CFunction(private_apis.loaded_address(code, "hbelief_probe"))(array := np.zeros(1, np.int64))
    assert array[0] == 7 and len(private_apis.processor()) == 3


def compile_lock():
    from pytensor.link.c import cmodule

    from hbelief.engine import code_cache

    code_cache.announce_waits()
    assert cmodule.lock_ctx is code_cache._announced_lock


# Each probe does its own imports, so that a name that has gone gets the message too.
@pytest.mark.parametrize("probe", [cached_intrinsic, numba_form_of_an_op, object_code, compile_lock])
def test_a_private_api_is_as_hbelief_expects(probe):
    try:
        probe()
    except Exception as error:
        installed = ", ".join(f"{library} {version(library)}" for library in LIBRARIES)
        raise AssertionError(
            f"A private API has changed: {probe.__name__} fails with {installed}. "
            "Adapt hbelief/engine/private_apis.py, or install the versions that pyproject.toml pins."
        ) from error

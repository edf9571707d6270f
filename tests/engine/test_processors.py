"""Compiled code is kept for each kind of processor apart, and the kernel has a form for ARM's vectors."""

import os
import platform
import re
import subprocess
import sys
from functools import partial

import llvmlite.binding as llvm
import numpy as np
import pytest

import hbelief as hb
from hbelief._util import threads
from hbelief.cli.demo_log import simulate_optimists
from hbelief.engine import code_cache, kernel
from hbelief.engine.compiling import module_of
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.loop import write_loop
from tests.conftest import ROOT

SCRIPT = """
import numpy as np, pytensor.tensor as pt
from hbelief.engine.rows import compile_expressions, on_rows
def expressions():
    print("made")
    return [x := pt.dscalar()], [pt.exp(x) * x]
print(on_rows(compile_expressions(expressions, "key"), np.array([[2.0]]), 1).item())
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="It names an x86 processor.")
def test_code_for_one_processor_is_not_loaded_on_another(tmp_path):
    def compiles(**processor):
        environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"} | processor
        *made, value = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, env=environment).split()
        assert float(value) == pytest.approx(2 * np.exp(2), rel=1e-13)
        return bool(made)

    oldest = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    assert [compiles(), compiles(**oldest), compiles()] == [True, True, False]


@pytest.mark.parametrize("left", [b"", b"\x80\x04\x95"])
def test_an_entry_that_was_cut_short_is_made_again(tmp_path, monkeypatch, left):
    monkeypatch.setattr(code_cache, "cache_index", lambda kind, key: tmp_path / f"{kind}-{key}.nbi")
    assert [code_cache.remembered("test", "a", lambda made=made: made) for made in (1, 2)] == [1, 1]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(left)
    assert [code_cache.remembered("test", "a", lambda made=made: made) for made in (3, 4)] == [3, 3]


@pytest.fixture(scope="module")
def likelihood():
    return Likelihood(hb.get_learner("asymmetric"), hb.read_log(simulate_optimists(n_subjects=5)).lanes)


def test_on_arm_the_kernel_is_all_vector_arithmetic_and_calls_nothing(likelihood):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(features="+neon")
    written = module_of(partial(write_loop, likelihood.runner.loop("gradient")), *kernel.LOOP_ARGUMENTS, "loop")
    module = llvm.parse_assembly(str(written))
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes.getModulePassManager().run(module, passes)
    assembly = machine.emit_assembly(module)
    arithmetic = re.findall(r"\tf(?:add|sub|mul|div|mla|mls|madd)\t(\w)", assembly)
    assert len(arithmetic) > 100 and set(arithmetic) == {"v"} and "\tbl\t" not in assembly


def test_threads_that_share_a_large_call_give_what_one_does(likelihood, monkeypatch):
    points = np.random.default_rng(0).uniform(0.1, 0.9, (7, 3, 5))
    alone, parts = likelihood.value_and_gradient(points), []
    monkeypatch.setattr(kernel, "_WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(kernel, "cores", lambda: 3)
    monkeypatch.setattr(kernel, "in_threads", lambda work, jobs: threads.in_threads(work, parts.extend(jobs) or jobs))
    for mine, theirs in zip(likelihood.value_and_gradient(points), alone, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    assert list(map(len, parts)) == [3, 2, 2]

"""Full disks, no memory, kills and waits: nothing finished is lost, and the message names the cause."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import joblib
import numpy as np
import pandas as pd
import pyarrow
import pytest
from filelock import FileLock

import hbelief as hb
from hbelief._util.files import write_csv, write_json, write_parquet
from hbelief._util.workers import Workers
from hbelief.engine import code_cache
from hbelief.engine.code_cache import DAY
from hbelief.engine.likelihood import Likelihood
from hbelief.experiments.running.transcript import Transcript
from hbelief.results.store.layout import Layout
from tests.conftest import ROOT, require

resource = pytest.importorskip("resource")
TOO_MUCH = 2**60


def python(script, *arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], cwd=ROOT, **pipes, **options)


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.slow
def test_a_posterior_or_a_sweep_that_does_not_fit_on_the_disk(tmp_path):
    script = """
import resource, sys, pathlib, numpy as np, pandas as pd, xarray as xr, hbelief as hb
from hbelief.inference.posterior import PosteriorFit
from hbelief.normative.sweep_files import save_sweep
from hbelief.results.store.layout import Layout
folder = pathlib.Path(sys.argv[1])
draws = xr.Dataset({name: (("chain", "draw"), np.ones((4, 5000))) for name in "abc"})
fit = PosteriorFit(xr.DataTree.from_dict({"posterior": draws, "sample_stats": draws}), pd.DataFrame({"a": [1]}))
for size in (5_000, 100_000, 600_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    try:
        Layout(folder).write_fit("rw", "posterior", fit)
    except hb.InputError as error:
        print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
try:
    save_sweep(draws, folder)
except hb.InputError as error:
    print(error)
"""
    (tmp_path / "rw.nc").write_text("earlier")
    said, complaints = (process := python(script, tmp_path)).communicate()
    assert (process.returncode, complaints) == (0, "")
    names = ["rw.nc"] * 3 + ["sweep.nc"]
    assert said.splitlines() == [f"Cannot write {tmp_path / name}: File too large." for name in names]
    assert (tmp_path / "rw.nc").read_text() == "earlier" and not list(tmp_path.glob(".hbelief*"))


@pytest.mark.parametrize("write", [write_csv, write_parquet, lambda table, path: write_json(table.to_dict(), path)])
def test_a_table_that_does_not_fit_leaves_the_earlier_one(tmp_path, write):
    (path := tmp_path / "table").write_text("earlier")
    with pytest.raises(hb.InputError, match=r"table: File too large\.$"), files_limited_to(2000):
        write(pd.DataFrame({"a": np.arange(5000) / 7}), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_a_transcript_stays_whole_if_room_comes_free_again(tmp_path):
    transcript, read = Transcript(tmp_path / "log.csv"), Transcript(None)
    transcript.add("settings", format_version=1)
    with pytest.raises(hb.InputError, match="File too large"), files_limited_to(200):
        transcript.add("answer", reply="long" * 100)
    transcript.add("answer", reply="short")
    read.read(tmp_path / "log.transcript.jsonl")
    assert [answer["reply"] for answer in read.of_kind("answer")] == ["short"]


def test_a_full_disk_is_named_wherever_it_is_met(hbelief_command, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    line = "run --task partial --agent random --subjects 1 --out log.csv"
    monkeypatch.setattr(os, "fsync", full)
    code, _, said = hbelief_command(line)
    assert code == 2 and "log.transcript.jsonl: No space left on device. What was saved before is kept" in said
    monkeypatch.setattr("hbelief.experiments.running.run._simulate", full)
    monkeypatch.setattr(os, "fsync", lambda file: None)
    code, _, said = hbelief_command(line)
    assert code == 2 and "No space is left on a disk" in said


@pytest.mark.slow
def test_the_next_write_clears_a_killed_save_but_not_a_live_one(tmp_path):
    script = """
import pathlib, sys
from hbelief._util.files import atomically
with atomically(pathlib.Path(sys.argv[1])) as temporary:
    temporary.write_text("whole")
    print(flush=True)
    input()
"""
    killed, live = writers = [python(script, tmp_path / name) for name in ("killed", "live")]
    for writer in writers:
        writer.stdout.readline()
    killed.kill()
    killed.communicate()
    for name, age in {".next.123.tmp": DAY, ".next.456.tmp": 0, ".mine.123.tmp": DAY}.items():
        aged(tmp_path / name, age)
    assert len(list(tmp_path.glob(".hbelief*.tmp"))) == 2
    write_json({}, tmp_path / "next")
    assert len(list(tmp_path.glob(".hbelief*.tmp"))) == 1
    live.communicate("\n")
    assert (tmp_path / "live").read_text() == "whole"
    assert {path.name for path in tmp_path.iterdir()} == {"live", "next", ".next.456.tmp", ".mine.123.tmp"}


@pytest.mark.parametrize(
    "source",
    [
        f"import numpy\nnumpy.empty({TOO_MUCH}, 'u1')",
        f"def pick(situation): return bytes({TOO_MUCH})",
        f"def pick(situation):\n import torch\n torch.empty({TOO_MUCH // 8})",
        "import hbelief\ndef pick(situation): raise hbelief.InputError('Your formula is wrong.') from MemoryError()",
    ],
)
def test_the_command_says_that_memory_ran_out(hbelief_command, tmp_path, source):
    if "torch" in source:
        require("torch")
    (tmp_path / "mine.py").write_text(source)
    code, _, said = hbelief_command("run --task partial --agent mine.py:pick --out log.csv --quiet")
    assert code == 1 and said.startswith("hbelief: Out of memory") and said.count("\n") == 1


def test_a_bug_is_not_taken_for_a_lack_of_memory(hbelief_command, tmp_path):
    (tmp_path / "mine.py").write_text("def pick(situation): raise RuntimeError('a bug')")
    with pytest.raises(RuntimeError, match="a bug"):
        hbelief_command("run --task partial --agent mine.py:pick --out log.csv")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["kernel", "scan"])
def test_ctrl_c_in_compiled_code_is_a_keyboard_interrupt(optimists, engine):
    lanes = hb.read_log(optimists).lanes
    likelihood, points = Likelihood(hb.get_learner("rw"), lanes, engine), np.full((2000, 2, lanes.n_subjects), 0.5)
    likelihood.value(points[:1])
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
                while True:
                    likelihood.value(points)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_the_command_stops_quietly_however_ctrl_c_was_reworded(hbelief_command, tmp_path):
    (tmp_path / "mine.py").write_text("def pick(situation): raise SystemError from KeyboardInterrupt()")
    assert hbelief_command("run --task partial --agent mine.py:pick --out log.csv --quiet") == (130, "", "")


def test_python_gets_a_memory_error_and_no_file_is_called_damaged(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(f"bytes({TOO_MUCH})")
    with pytest.raises(MemoryError):
        hb.get_agent(f"{tmp_path / 'mine.py'}:pick")
    monkeypatch.setattr(pd, "read_parquet", lambda path: pyarrow.allocate_buffer(TOO_MUCH))
    with pytest.raises(MemoryError):
        Layout(tmp_path).read_log()


@pytest.mark.parametrize("count", [1, 2])
def test_a_worker_that_runs_out_of_memory_says_so(count):
    def work(job):
        try:
            bytes(TOO_MUCH)
        except Exception as error:
            raise hb.InputError("Your learner is wrong.") from error

    with pytest.raises(MemoryError) as caught:
        list(Workers(count=count).run(work, [1, 2]))
    assert ("--workers" in str(getattr(caught.value, "__notes__", ""))) == (min(count, joblib.cpu_count()) > 1)


@pytest.mark.slow
def test_a_wait_for_the_compile_lock_is_announced(tmp_path):
    script = """
import sys, pytensor, hbelief.engine.compiling
from pytensor.compile.compilelock import lock_ctx
with lock_ctx(sys.argv[1]):
    pass
print("free", file=sys.stderr, flush=True)
with lock_ctx(sys.argv[2]):
    print("compiled")
"""
    with FileLock(tmp_path / "held" / ".lock"):
        waiting = python(script, tmp_path, tmp_path / "held")
        first, second = waiting.stderr.readline(), waiting.stderr.readline()
    assert first == "free\n" and "Waiting for another process" in second and str(tmp_path / "held") in second
    assert waiting.communicate()[0] == "compiled\n"


def aged(path, seconds, size=None):
    path.touch() if size is None else path.write_bytes(bytes(size))
    os.utime(path, (time.time() - seconds,) * 2)


def test_pruning_takes_only_our_idle_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "MOST_BYTES", 350)
    days = {"hbelief_loop-a": 0, "hbelief_loop-b": 2, "hbelief_loop-c": 3, "hbelief_kernel-d": 4, "add-e": 400}
    for name, idle in days.items():
        aged(tmp_path / f"string.{name}.py312.nbi", idle * DAY, 0)
        aged(tmp_path / f"string.{name}.py312.1.nbc", 400 * DAY, 100)
    aged(tmp_path / "string.hbelief_loop-f.py312.1.nbc.tmp.0a1b", 40 * DAY)
    aged(tmp_path / "string.hbelief_notes.txt", 400 * DAY)

    def left():
        code_cache.prune(tmp_path)
        return "".join(sorted(path.name.split(".")[1][-1] for path in tmp_path.iterdir()))

    assert left() == "aabbccees"
    monkeypatch.setattr(code_cache, "MOST_BYTES", 0)
    assert left() == "aaees"


@pytest.mark.slow
def test_code_that_is_in_use_outlives_code_that_is_not(tmp_path):
    script = """
import sys, numba
from hbelief.engine.compiling import cacheable
@numba.njit
def add(x): return x + 1
for key in sys.argv[1:]:
    compiled = numba.njit(cacheable(add, key), cache=True)
    print(compiled(1), len(compiled.stats.cache_hits))
"""
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    assert python(script, "used", "idle", env=environment).communicate()[0] == "2 0\n2 0\n"
    for path in (tmp_path / "numba").iterdir():
        aged(path, 40 * DAY)
    assert python(script, "used", "idle", env=environment).communicate()[0] == "2 1\n2 0\n"


def test_the_compile_lock_can_be_taken_as_python_exits():
    script = (
        "import atexit, hbelief.engine.compiling\n"
        "from pytensor.link.c import cmodule\n"
        "@atexit.register\n"
        "def locked():\n"
        "    with cmodule.lock_ctx():\n"
        "        print('taken')"
    )
    process = python(script)
    assert process.communicate() == ("taken\n", "") and process.returncode == 0

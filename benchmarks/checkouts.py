"""Running one version of hbelief in new processes, with a working folder and a cache of its own."""

import compileall
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import timed

WITH_PHASES = """
import atexit, builtins, collections, contextlib, json, resource, sys, time
phases, depth, plain_import = collections.Counter(), [], builtins.__import__
def timed_import(*arguments, **options):
    depth.append(time.perf_counter())
    try:
        return plain_import(*arguments, **options)
    finally:
        start = depth.pop()
        phases["imports"] += 0 if depth else time.perf_counter() - start
builtins.__import__ = timed_import
from hbelief._util.progress import Progress
bar = Progress.bar
@contextlib.contextmanager
def timed_bar(self, description, total=None):
    start = time.perf_counter()
    with bar(self, description, total) as done:
        yield done
    phases[description.rpartition(": ")[2]] += time.perf_counter() - start
Progress.bar = timed_bar
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
atexit.register(lambda: print(json.dumps([phases, peak()])))
from hbelief.cli import main
main()
"""


class Ran(NamedTuple):
    seconds: float
    error: str = ""
    phases: dict[str, float] | None = None
    gigabytes: float = float("nan")
    """The most memory that the main process held."""

    def succeeded(self) -> "Ran":
        return sys.exit(self.error) if self.error else self

    @property
    def longest_phases(self) -> str:
        longest = sorted((self.phases or {}).items(), key=lambda phase: -phase[1])[:7]
        return ", ".join(f"{name} {own:.1f}" for name, own in longest if own > self.seconds / 25)


class Checkout:
    def __init__(self, folder: Path, source: Path | None = None) -> None:
        """The default is this checkout, whose commands also tell their phases."""
        self.folder, self._is_ours = folder, source is None
        self._source = (source or Path(__file__).parent.parent).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        # As pip does when it installs a package.
        compileall.compile_dir(self._source / "hbelief", quiet=1)

    def python(self, *arguments: str, cold: bool = False, timeout: float | None = None) -> Ran:
        cache = self.folder / ("cold" if cold else "cache")
        for used in (self.folder / "out", self.folder / "cold"):
            shutil.rmtree(used, ignore_errors=True)
        places = {"PYTHONPATH": str(self._source), "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        environment = os.environ | places | {"NUMBA_CACHE_DIR": str(cache)}
        how = {"cwd": self.folder, "env": environment, "capture_output": True, "text": True, "timeout": timeout}
        seconds, ended = timed(lambda: subprocess.run([sys.executable, *arguments], check=False, **how))
        if ended.returncode:
            return Ran(seconds, f"{arguments[2:] or arguments} failed:\n{ended.stderr[-2000:]}")
        told = json.loads(ended.stdout.splitlines()[-1]) if WITH_PHASES in arguments else ()
        return Ran(seconds, "", *told)

    def command(self, *arguments: str, cold: bool = False, timeout: float | None = None) -> Ran:
        start = ("-c", WITH_PHASES) if self._is_ours else ("-m", "hbelief")
        return self.python(*start, *arguments, cold=cold, timeout=timeout)

    @property
    def n_cached(self) -> int:
        return sum(1 for _ in (self.folder / "cache").rglob("*.*"))

    def megabytes(self, pattern: str = "*") -> float:
        """Of what the last run wrote to `out`."""
        return sum(path.stat().st_size for path in (self.folder / "out").rglob(pattern) if path.is_file()) / 1e6

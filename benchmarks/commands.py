"""Every feature as a whole command and as a Python call, in units of importing the libraries that hbelief builds on.

Each runs in a new process, with warm caches unless its name says cold. A second checkout, such as the last release,
runs the same commands in turn. A phase is what one progress bar covers, and includes any imports within it.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.common import timed
from hbelief.cli.demo_log import simulate_optimists

UNIT = "import pymc, arviz, nutpie, bambi, matplotlib.pyplot"
AGENT = "asymmetric:alpha_pos=0.4,alpha_neg=0.15,beta=8"
PAIR, MAP = "--learners rw,asymmetric", "['rw', 'asymmetric'], method='map'"


class Feature(NamedTuple):
    command: str | None
    call: str | None = None
    """Without a folder, where the command has one."""


FEATURES = {
    "check": Feature("check log.csv", "hb.read_log('log.csv')"),
    "check, large": Feature("check large.csv", "hb.read_log('large.csv')"),
    "fit by MAP": Feature(f"fit log.csv --method map {PAIR} --out out", f"hb.fit('log.csv', {MAP})"),
    "fit by MAP, large": Feature(f"fit large.csv --method map {PAIR} --out out", f"hb.fit('large.csv', {MAP})"),
    "fit of two": Feature(f"fit log.csv {PAIR} --out out", "hb.fit('log.csv', ['rw', 'asymmetric'])"),
    "fit": Feature("fit log.csv --out out", "hb.fit('log.csv').verdict"),
    "fit, cold": Feature("fit log.csv --out out"),
    "fit again": Feature("fit log.csv --out saved", "hb.fit('log.csv', out='saved')"),
    "demo, cold": Feature("demo --out out"),
    "report": Feature("report saved --out out/report.html", "hb.load('saved').report('out/report.html')"),
    "load": Feature(None, "hb.load('saved')"),
    "run": Feature(f"run --task partial --agent {AGENT} --out out/log.csv", f"hb.run('partial', '{AGENT}')"),
    "design": Feature("design --out out", "hb.design()"),
    "probe": Feature(f"probe --agent {AGENT} --out out", f"hb.probe('{AGENT}')"),
    "recover": Feature(
        f"recover saved {PAIR} --replicates 2 --out out", "hb.recover('saved', ['rw', 'asymmetric'], replicates=2)"
    ),
    "bootstrap": Feature("bootstrap saved --replicates 100 --out out", "hb.bootstrap('saved', replicates=100)"),
    "sweep": Feature("sweep --out out", "hb.normative.sweep()"),
    "reproduce": Feature("reproduce lefebvre2022 --no-download --out out"),
    "PyMC": Feature(None, "import pymc; pymc.sample(model=hb.build_model('log.csv', 'asymmetric'), random_seed=0)"),
}

WITH_PHASES = """
import atexit, collections, contextlib, json, sys, time
from hbelief._util.progress import Progress
phases, bar = collections.Counter(), Progress.bar
@contextlib.contextmanager
def timed_bar(self, description, total=None):
    start = time.perf_counter()
    with bar(self, description, total) as done:
        yield done
    phases[description.rpartition(": ")[2]] += time.perf_counter() - start
Progress.bar = timed_bar
atexit.register(lambda: print(json.dumps(phases)))
from hbelief.cli import main
main()
"""


class Checkout(NamedTuple):
    """One version of hbelief, with a working folder and a cache of its own."""

    source: Path
    folder: Path

    def run(self, *arguments: str, cold: bool = False) -> tuple[float, subprocess.CompletedProcess[str]]:
        cache = self.folder / ("cold" if cold else "cache")
        for used in (self.folder / "out", self.folder / "cold"):
            shutil.rmtree(used, ignore_errors=True)
        places = {"PYTHONPATH": str(self.source), "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        environment = os.environ | places | {"NUMBA_CACHE_DIR": str(cache)}
        how = {"cwd": self.folder, "env": environment, "capture_output": True, "text": True}
        return timed(lambda: subprocess.run([sys.executable, *arguments], check=False, **how))

    def seconds(self, *arguments: str, cold: bool = False) -> float:
        """NaN if it fails, as a command that this version lacks does."""
        seconds, ended = self.run(*arguments, cold=cold)
        return float("nan") if ended.returncode else seconds

    def phases(self, command: list[str], cold: bool) -> tuple[float, str]:
        seconds, ended = self.run("-X", "importtime", "-c", WITH_PHASES, *command, cold=cold)
        if ended.returncode:
            sys.exit(f"`hbelief {shlex.join(command)}` failed:\n{ended.stderr[-2000:]}")
        imports = sum(map(int, re.findall(r"^import time: +\d+ \| +(\d+) \| \S", ended.stderr, re.MULTILINE))) / 1e6
        phases = {"imports": imports} | json.loads(ended.stdout.splitlines()[-1])
        longest = sorted(phases.items(), key=lambda phase: -phase[1])[:6]
        return seconds, ", ".join(f"{name} {own:.1f}" for name, own in longest if own > seconds / 25)

    @property
    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in (self.folder / "out").rglob("*") if path.is_file()) / 1e6


def row(name: str, feature: Feature, ours: Checkout, theirs: Checkout | None, unit: float) -> list[str]:
    cold, of_command, of_other, of_call, phases = "cold" in name, "", "", "", ""
    if feature.command:
        command = shlex.split(feature.command)
        if not cold:
            ours.run("-m", "hbelief", *command)
        seconds, phases = ours.phases(command, cold)
        of_command = f"{seconds:.1f} s, {seconds / unit:.1f} units, {ours.megabytes:.0f} MB"
        if theirs and (cold or theirs.run("-m", "hbelief", *command)[1].returncode == 0):
            other = theirs.seconds("-m", "hbelief", *command, cold=cold)
            of_other = f"{other:.1f} s, {theirs.megabytes:.0f} MB; ours takes {seconds / other:.2f} of that"
    if feature.call:
        # A command has warmed the caches already, if there is one.
        times = [ours.seconds("-c", f"import hbelief as hb; {feature.call}") for _ in range(1 + (not feature.command))]
        of_call = f"{times[-1]:.1f} s, {times[-1] / unit:.1f} units"
    return [name, of_command, of_other, of_call, phases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, nargs="?", help="default: the demo's")
    parser.add_argument("--beside", type=Path, help="another checkout")
    parser.add_argument("--only", nargs="+", choices=list(FEATURES), default=list(FEATURES), metavar="FEATURE")
    parser.add_argument("--large", type=int, default=1000, help="the subjects of the large, simulated log")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the caches between runs")
    arguments = parser.parse_args()
    features = {name: FEATURES[name] for name in arguments.only}
    with TemporaryDirectory() as temporary:
        root = (arguments.keep or Path(temporary)).resolve()
        ours = Checkout(Path(__file__).parent.parent, root / "ours")
        theirs = arguments.beside and Checkout(arguments.beside.resolve(), root / "theirs")
        small = arguments.log.read_text() if arguments.log else simulate_optimists().to_csv(index=False)
        large = simulate_optimists(arguments.large, seed=1).to_csv(index=False) if "large" in repr(features) else ""
        for checkout in filter(None, (ours, theirs)):
            checkout.folder.mkdir(parents=True, exist_ok=True)
            (checkout.folder / "log.csv").write_text(small)
            (checkout.folder / "large.csv").write_text(large)
            if "saved" in repr(features):
                checkout.run("-m", "hbelief", "fit", "log.csv", "--out", "saved", "--overwrite")
        unit = sorted(ours.seconds("-c", UNIT) for _ in range(3))[1]
        print(f"One unit is {unit:.2f} s.\n\n| feature | command | the other checkout's | Python | phases, in s |")
        print("|---" * 5 + "|")
        for name, feature in features.items():
            print("|", " | ".join(row(name, feature, ours, theirs, unit)), "|", flush=True)


if __name__ == "__main__":
    main()

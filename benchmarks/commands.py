"""Every feature as a whole command and as a Python call, in units of importing the libraries that hbelief builds on.

Each runs in a new process, with warm caches unless its name says cold. A short one counts its quickest of up to three
runs, and the unit is measured again for every row. A second checkout, such as the last release, runs the same commands
on the small log. A phase is what one progress bar covers, and includes any imports within it.
"""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.checkouts import Checkout, Ran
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
    "fit of two, large": Feature(f"fit large.csv {PAIR} --out out"),
    "fit": Feature("fit log.csv --out out", "hb.fit('log.csv').verdict"),
    "fit, cold": Feature("fit log.csv --out out"),
    "fit again": Feature("fit log.csv --out saved", "hb.fit('log.csv', out='saved')"),
    "demo, cold": Feature("demo --out out"),
    "report": Feature("report saved --out out/report.html", "hb.load('saved').report('out/report.html')"),
    "load": Feature(None, "hb.load('saved')"),
    "report, large": Feature("report of-many --out out/report.html"),
    "load, large": Feature(None, "hb.load('of-many')"),
    "run, large": Feature(f"run --task partial --agent {AGENT} --subjects 5000 --out out/log.csv"),
    "run": Feature(f"run --task partial --agent {AGENT} --out out/log.csv", f"hb.run('partial', '{AGENT}')"),
    "design": Feature("design --out out", "hb.design()"),
    "probe": Feature(f"probe --agent {AGENT} --out out", f"hb.probe('{AGENT}')"),
    "recover": Feature(
        f"recover saved {PAIR} --replicates 2 --out out", "hb.recover('saved', ['rw', 'asymmetric'], replicates=2)"
    ),
    "bootstrap": Feature("bootstrap saved --replicates 100 --out out", "hb.bootstrap('saved', replicates=100)"),
    "bootstrap, large": Feature("bootstrap of-many --replicates 10 --out out"),
    "sweep": Feature("sweep --out out", "hb.normative.sweep()"),
    "reproduce": Feature("reproduce lefebvre2022 --no-download --out out"),
    "PyMC": Feature(None, "import pymc; pymc.sample(model=hb.build_model('log.csv', 'asymmetric'), random_seed=0)"),
}

_MOST_RUNS, _SECONDS_FOR_RUNS = 3, 12.0


def quickest(checkout: Checkout, run: Callable[[], Ran], cold: bool = False) -> Ran:
    """A first run that had to compile does not count."""
    runs, is_first = list[Ran](), True
    while len(runs) < _MOST_RUNS and sum(ran.seconds for ran in runs) < _SECONDS_FOR_RUNS:
        n_cached, ran = checkout.n_cached, run()
        if cold or ran.error:
            return ran
        if not is_first or checkout.n_cached == n_cached:
            runs.append(ran)
        is_first = False
    return min(runs, key=lambda ran: ran.seconds)


def row(name: str, feature: Feature, ours: Checkout, theirs: Checkout | None) -> list[str]:
    cold, of_command, of_other, of_call, phases = "cold" in name, "", "", "", ""
    unit = min(ours.python("-c", UNIT).succeeded().seconds for _ in range(2))
    if feature.command:
        command = shlex.split(feature.command)
        ran = quickest(ours, lambda: ours.command(*command, cold=cold), cold).succeeded()
        of_command = f"{ran.seconds:.1f} s, {ran.seconds / unit:.2f} units, {ours.megabytes():.0f} MB"
        phases = ran.longest_phases
        if theirs and "large" not in name:
            other = quickest(theirs, lambda: theirs.command(*command, cold=cold), cold)
            share = f"ours takes {ran.seconds / other.seconds:.2f} of that"
            of_other = "" if other.error else f"{other.seconds:.1f} s, {theirs.megabytes():.0f} MB; {share}"
    if feature.call:
        ran = quickest(ours, lambda: ours.python("-c", f"import hbelief as hb; {feature.call}")).succeeded()
        of_call = f"{ran.seconds:.1f} s, {ran.seconds / unit:.2f} units"
    return [name, f"{unit:.2f}", of_command, of_other, of_call, phases]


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
        ours, theirs = Checkout(root / "ours"), arguments.beside and Checkout(root / "theirs", arguments.beside)
        small = arguments.log.read_text() if arguments.log else simulate_optimists().to_csv(index=False)
        large = simulate_optimists(arguments.large, seed=1).to_csv(index=False) if "large" in repr(features) else ""
        for checkout in filter(None, (ours, theirs)):
            (checkout.folder / "log.csv").write_text(small)
            (checkout.folder / "large.csv").write_text(large)
            if "saved" in repr(features):
                checkout.command("fit", "log.csv", "--out", "saved", "--overwrite").succeeded()
        if "of-many" in repr(features):
            ours.command("fit", "large.csv", *PAIR.split(), "--out", "of-many", "--overwrite").succeeded()
        print("| feature | unit, s | command | the other checkout's | Python | phases, in s |\n" + "|---" * 6 + "|")
        for name, feature in features.items():
            print("|", " | ".join(row(name, feature, ours, theirs)), "|", flush=True)


if __name__ == "__main__":
    main()

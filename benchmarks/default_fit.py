"""The whole default `hbelief fit`, beside that of another checkout, with cold caches and with warm."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import timed


def seconds_of(checkout: Path, log: Path, cache: Path, out: Path) -> float:
    places = {"PYTHONPATH": str(checkout), "PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "hbelief", "fit", log, "--out", out, "--quiet"]
    return timed(
        lambda: subprocess.run(command, cwd=checkout, env=os.environ | places, check=True, capture_output=True)
    )[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout, such as that of the last release")
    parser.add_argument("logs", type=Path, nargs="+")
    arguments = parser.parse_args()
    checkouts = {"this": Path(__file__).parent.parent, "other": arguments.other.resolve()}
    for log in arguments.logs:
        with TemporaryDirectory() as name:
            for caches in ("cold", "warm"):
                ours, theirs = (
                    seconds_of(checkout, log.resolve(), Path(name, which), Path(name, f"{which}-{caches}"))
                    for which, checkout in checkouts.items()
                )
                print(f"{log.name}, {caches}: {ours:.0f} s against {theirs:.0f} s, or {ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()

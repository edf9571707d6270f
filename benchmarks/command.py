"""The whole `hbelief fit` command for two learners, against the textbook scan's sampling of one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nutpie
import pandas as pd

import hbelief as hb
from benchmarks.common import Rectangle, log_from_arguments, timed
from benchmarks.textbook import textbook_model


def run_fit(folder: Path, out: str, *options: str) -> str:
    """Its time and peak memory, with compiled code cached in `folder`."""
    command = [sys.executable, "-m", "hbelief", "fit", "log.csv", "--out", out, "--quiet", *options]
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={folder / 'cache'}"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as running:
        seconds, (_, status, usage) = timed(lambda: os.wait4(running.pid, 0))
    if status:
        raise SystemExit(f"{command} failed")
    return f"{seconds:6.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def main() -> None:
    frame = log_from_arguments(__doc__)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "log.csv", index=False)
        for caches in ("cold", "warm"):
            print(f"hbelief fit, {caches} caches:   {run_fit(folder, caches, '--learners', 'rw,asymmetric')}")
        compiled = nutpie.compile_pymc_model(textbook_model(Rectangle.of(hb.read_log(frame))))
        seconds, _ = timed(lambda: nutpie.sample(compiled, chains=4, tune=1000, draws=1000, seed=0, progress_bar=False))
        print(f"textbook scan, sampling only:{seconds:6.1f} s")

        print(
            f"--engine scan, cold caches: {run_fit(folder, 'scan', '--learners', 'rw,asymmetric', '--engine', 'scan')}"
        )
        kernel, scan = (pd.read_csv(folder / run / "posterior.csv", index_col=[0, 1]) for run in ("warm", "scan"))
        columns = ["mean", "lower", "upper"]
        print(pd.concat({"kernel": kernel[columns], "scan": scan[columns]}, axis=1).round(3))
        for run in ("warm", "scan"):
            print(pd.read_csv(folder / run / "comparison.csv").round(2).to_string(index=False))


if __name__ == "__main__":
    main()

"""Several whole fits started at once on one empty compile cache: do all finish, and with the same numbers?"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hbelief.cli.demo_log import simulate_optimists

FITS = 4


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        simulate_optimists(n_subjects=8).to_csv(folder / "log.csv", index=False)
        cold = {"PYTENSOR_FLAGS": f"base_compiledir={folder / 'pytensor'}", "NUMBA_CACHE_DIR": str(folder / "numba")}
        command = [sys.executable, "-m", "hbelief", "fit", folder / "log.csv", "--learners", "asymmetric", "--quiet"]

        def start(number: int) -> subprocess.Popen[bytes]:
            out = ["--out", folder / str(number)]
            return subprocess.Popen([*command, *out], env=os.environ | cold, stdout=subprocess.DEVNULL)

        codes = [process.wait() for process in [start(number) for number in range(FITS)]]
        # One more reads whatever the race left in the cache.
        codes.append(start(FITS).wait())
        tables = {path.read_bytes() for path in folder.glob("*/posterior.csv")}
    print(f"{codes[:-1].count(0)} of {FITS} fits finished. A later one exited with {codes[-1]}.")
    print(f"Their posteriors are {'identical' if len(tables) == 1 else 'not identical'}.")
    sys.exit(int(any(codes) or len(tables) != 1))


if __name__ == "__main__":
    main()

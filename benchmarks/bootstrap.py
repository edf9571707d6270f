"""1,000 bootstrap replicates, against 100 SciPy restarts over a Python loop for the one observed log.

SciPy is timed on every fifth subject and scaled up. The bootstrap's time includes starting its workers and its report.
"""

from tempfile import TemporaryDirectory

import hbelief as hb
from benchmarks.common import log_from_arguments, timed
from benchmarks.map import by_restarts
from hbelief.results.simulations.bootstrap import bootstrap

REPLICATES = 1000
EVERY = 5


def main() -> None:
    table = log_from_arguments(__doc__)
    result = hb.fit(table, ["rw", "asymmetric"], method="map", progress=False)
    everyone = table["subject"].unique()
    some = everyone[::EVERY]
    theirs = timed(lambda: by_restarts(hb.read_log(table[table["subject"].isin(some)])))[0] * len(everyone) / len(some)
    with TemporaryDirectory() as folder:
        ours, found = timed(lambda: bootstrap(result, replicates=REPLICATES, out=folder, progress=False))
    print(found)
    print(f"SciPy {theirs:.1f} s, {REPLICATES:,} replicates {ours:.1f} s: {ours / theirs:.2f} x as long")


if __name__ == "__main__":
    main()

"""Convergence with default settings on published logs: the two learners of Schubert et al. (2024), three seeds each."""

import time
from pathlib import Path

import pandas as pd

import hbelief as hb
from benchmarks.studies import parser_for, posterior_of, results_of

LEARNERS = {
    "partial": ("rw", "asymmetric"),
    "full": ("confirmatory", "four-rate"),
    "palminteri2017": ("confirmatory", "four-rate"),
    "agency": ("agency-3", "agency-4"),
}


def fit(job: dict) -> dict:
    log = hb.read_log(job["file"], where=f"llm == {job['llm']!r}" if job["llm"] else None)
    start = time.process_time()
    _, found = posterior_of(log, job["learner"], seed=job["seed"])
    return vars(found) | {"converged": not found.failures, "seconds": time.process_time() - start}


def main() -> None:
    parser = parser_for(__doc__, "convergence")
    parser.add_argument("folder", type=Path, help="logs whose names start with their task, as in partial-human.csv")
    arguments = parser.parse_args()
    jobs = [
        {"file": str(file), "llm": llm, "learner": learner, "seed": seed}
        for seed in range(3)
        for file in sorted(arguments.folder.glob("*.csv"))
        for llm in pd.read_csv(file).get("llm", pd.Series([""])).unique()
        for learner in LEARNERS[file.stem.partition("-")[0]]
    ]
    table = results_of(fit, jobs, arguments)
    table["log"] = (table["file"].map(lambda file: Path(file).stem) + " " + table["llm"]).str.strip()
    worst = {"r_hat": "max", "ess_bulk": "min", "divergences": "max", "converged": "sum", "seconds": "mean"}
    print("The worst of three seeds, the number that converged, and the mean seconds on one core:")
    print(table.groupby(["log", "learner"], sort=False).agg(worst).round(4).to_string())


if __name__ == "__main__":
    main()

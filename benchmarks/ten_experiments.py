"""The default verdict on each of the ten human experiments that Vidal-Perez, Dolan and Moran (2025) collected.

`experiments` is one log of them all, with a column `experiment`. It shows C2's forgone outcome on every trial, though
half of the blocks hid it, so `c2` is that experiment's log as its authors ran it.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import hbelief as hb
from hbelief._util.workers import Workers

ODDITIES = {
    "C3": "Its contexts do not match its blocks: some span two, and some blocks are cut in two.",
    "S1a": "It is sorted by context, so the order of trials across contexts is lost. S1b has the same people.",
    "S1b": "As S1a.",
}


def verdict(job: tuple[str, pd.DataFrame, Path | None]) -> dict:
    (name, table, out), start = job, time.process_time()
    result = hb.fit(table, method="both" if out else "map", out=out and out / name, progress=False)
    found = result.verdict
    return {
        "experiment": name,
        "subjects": len(result.log.subjects),
        "with no rival": str(found.search.plain(found.contrast)),
        "estimate": str(found.estimate),
        "answer": found.answer,
        "headline": found.headline,
        "best account": result.accounts.at[0, "learner"],
        "support for equal rates": round(result.accounts.query("not has_asymmetry")["support"].sum(), 3),
        "oddity": ODDITIES.get(name, ""),
        "seconds": round(time.process_time() - start),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", type=Path)
    parser.add_argument("c2", type=Path)
    parser.add_argument("--only", nargs="+", help="default: all ten")
    parser.add_argument("--out", type=Path, help="sample the posteriors too, and keep the results in this folder")
    parser.add_argument("--workers", type=int, help="local processes; default: all cores")
    arguments = parser.parse_args()
    tables = dict(list(pd.read_csv(arguments.experiments).groupby("experiment"))) | {"C2": pd.read_csv(arguments.c2)}
    jobs = [(name, tables[name], arguments.out) for name in arguments.only or tables]
    for _, row in Workers(count=arguments.workers).run(verdict, jobs):
        print(*(f"{key}: {value}" for key, value in row.items() if value != ""), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()

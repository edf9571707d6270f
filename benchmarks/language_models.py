"""The default verdict on each cell of Hayes, Yax and Palminteri (2024): five tasks, four language models, two prompts.

`log` has them all, with the columns `task`, `llm` and `prompt`. Each fit is the default one but by MAP: it has the
search and the predictive checks, and samples nothing.
"""

import time
from pathlib import Path

import pandas as pd

import hbelief as hb
from benchmarks.studies import parser_for, results_of
from tests.support.field import CELL


def verdict(job: dict) -> dict:
    start, trials = time.process_time(), pd.read_csv(job["log"])
    runs = trials[(trials[CELL] == [job[name] for name in CELL]).all(axis=1)].dropna(axis=1, how="all")
    result = hb.fit(runs, method="map", progress=False)
    found = result.verdict
    return {
        "answer": found.answer,
        "by the search alone": found.search.answer(found.contrast),
        "contrast": found.contrast,
        "estimate": found.estimate[:3],
        "with no rival": found.search.plain(found.contrast)[:3],
        "best account": result.accounts.at[0, "learner"],
        "headline": found.headline,
        "doubt": found.claims[found.contrast].doubt,
        "seconds": round(time.process_time() - start),
    }


def main() -> None:
    parser = parser_for(__doc__, "language_models")
    parser.add_argument("log", type=Path)
    parser.add_argument("--where", help="such as \"task == 3 and llm == 'gpt-4'\"; default: all 40 cells")
    arguments = parser.parse_args()
    cells = pd.read_csv(arguments.log, usecols=CELL).drop_duplicates()
    cells = cells.query(arguments.where) if arguments.where else cells
    table = results_of(verdict, cells.assign(log=str(arguments.log)).to_dict("records"), arguments).drop(columns="log")
    for name in ("estimate", "with no rival"):
        table[name] = ["{:.2f} ({:.2f} to {:.2f})".format(*figures) for figures in table[name]]
    for row in table.to_dict("records"):
        print(*(f"{key}: {value}" for key, value in row.items()), sep="\n  ")
    print(pd.crosstab(table["llm"], table["answer"], margins=True))


if __name__ == "__main__":
    main()

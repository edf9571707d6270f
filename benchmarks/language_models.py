"""The default verdict's answer on each cell of Hayes, Yax and Palminteri (2024): five tasks, four models, two prompts.

`log` has them all, with the columns `task`, `llm` and `prompt`. This is the default fit's search. A whole fit also
samples the leading accounts, and withholds a claim if the best of them misses a predictive check badly. `--confirm`
makes that fit for each cell in which the search finds an asymmetry.
"""

import time
from pathlib import Path

import pandas as pd

import hbelief as hb
from benchmarks.studies import parser_for, results_of, searched
from tests.support.field import CELL


def log_of(job: dict) -> hb.ChoiceLog:
    trials = pd.read_csv(job["log"])
    return hb.read_log(trials[(trials[CELL] == [job[name] for name in CELL]).all(axis=1)].dropna(axis=1, how="all"))


def whole_fit(job: dict) -> dict:
    start, verdict = time.process_time(), hb.fit(log_of(job), progress=False).verdict
    found = {"answer": verdict.answer, "estimate": str(verdict.estimate), "headline": verdict.headline}
    return found | {"seconds": round(time.process_time() - start)}


def answer(job: dict) -> dict:
    start, found = time.process_time(), searched(log_of(job))
    leading = found.accounts.query("has_asymmetry")["learner"].iloc[0]
    answers = {name: found.answer(name) for name in found.draws.loc[found.draws["learner"] == leading, "quantity"]}
    # As in a verdict, no other pair of rates may leave room for an asymmetry.
    contrast = max(answers, key=lambda name: (answers[name] == "asymmetry", answers[name] == "cannot tell"))
    return {
        "answer": answers[contrast],
        "contrast": contrast,
        "estimate": found.average(contrast).estimate[:3],
        "with no rival": found.plain(contrast)[:3],
        "best account": found.accounts.at[0, "learner"],
        "most needed": "; ".join(found.explanations(answers[contrast] == "explained")[:2]),
        "seconds": round(time.process_time() - start),
    }


def main() -> None:
    parser = parser_for(__doc__, "language_models")
    parser.add_argument("log", type=Path)
    parser.add_argument("--where", help="such as \"task == 3 and llm == 'gpt-4'\"; default: all 40 cells")
    parser.add_argument("--confirm", action="store_true")
    arguments = parser.parse_args()
    cells = pd.read_csv(arguments.log, usecols=CELL).drop_duplicates()
    cells = cells.query(arguments.where) if arguments.where else cells
    table = results_of(answer, cells.assign(log=str(arguments.log)).to_dict("records"), arguments).drop(columns="log")
    table["brief"] = [
        f"{plain[0]:z.2f} → {found[0]:z.2f}, {said}"
        for plain, found, said in table[["with no rival", "estimate", "answer"]].to_numpy()
    ]
    for name in ("estimate", "with no rival"):
        table[name] = ["{:.2f} ({:.2f} to {:.2f})".format(*figures) for figures in table[name]]
    print(table.drop(columns="brief").to_string(index=False), end="\n\n")
    brief = table.pivot(index=["task", "prompt"], columns="llm", values="brief").fillna("").reset_index()
    for cells in (brief.columns, *brief.to_numpy()):
        print("|", " | ".join(map(str, cells)), "|")
    if arguments.confirm:
        jobs = table.query("answer == 'asymmetry'")[CELL].assign(log=str(arguments.log), whole=True)
        print(results_of(whole_fit, jobs.to_dict("records"), arguments).drop(columns=["log", "whole"]).to_string())


if __name__ == "__main__":
    main()

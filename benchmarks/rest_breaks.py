"""How often the reader stops over blocks: where values truly reset, and where they carry over."""

import argparse
from itertools import product

import pandas as pd

import hbelief as hb
from tests.support.breaks import HABITS, study_in_blocks

DESIGNS = {
    "30 subjects, 4 blocks of 24": {},
    "the same, with 4 options and Gaussian outcomes": {"n_options": 4, "gaussian": True},
    "200 subjects, 6 blocks of 20": {"n_subjects": 200, "n_blocks": 6, "per_block": 20},
}


def answer_to(table: pd.DataFrame) -> str:
    try:
        notes = hb.read_log(table, options=table["choice"].nunique()).reading.notes
    except hb.InputError as error:
        return "stop" if "--blocks-reset" in str(error) else "other stop"
    return "note" if any("--blocks-reset" in note for note in notes) else "read"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    cases = [*product(DESIGNS, HABITS, [0.0], [True, False]), *product(DESIGNS, HABITS, [1.0], [True])]
    rows, seed = [], arguments.first_seed
    for (design, habit, kept, same_better), _ in product(cases, range(arguments.seeds)):
        table = study_in_blocks(seed := seed + 1, kept, same_better=same_better, **DESIGNS[design], **HABITS[habit])
        rows.append(
            {"values": "kept" if kept else "reset", "design": design, "habit": habit, "answer": answer_to(table)}
        )
    found = pd.DataFrame(rows)
    for column in ("design", "habit"):
        print(pd.crosstab([found["values"], found[column]], found["answer"]).to_string(), end="\n\n")


if __name__ == "__main__":
    main()

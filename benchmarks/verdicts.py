"""How often the verdict is right, on simulated studies from a simulator that shares no code with it.

By default each study gets the search alone, with approximate posteriors and no predictive check. With `--full` it gets
a whole default fit too, and the two verdicts are compared. The rules were tuned on seeds below 400.
"""

import time
from zlib import crc32

import pandas as pd

import hbelief as hb
from benchmarks.studies import for_simulator, parser_for, results_of, searched
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.lookup import RIVALS
from tests.support.subjects import UNMODELLED, simulate

RATES = (0.4, 0.15)
IN_SEARCH = {
    "perseveration": "trace", "last choice": "sticky", "low start": "v0", "high start": "v0", "falling rate": "decay",
    "forgetting": "forget", "epsilon-greedy": "lapse", "lapses": "lapse", "fictive": "fictive", "relative": "relative",
    "stakes": "stakes", "side bias": "side", "exploration": "explore", "variance-averse": "risk",
    "win-stay": "win-stay", "bayesian": "bayes", "sharpening": "sharpen", "slow about forgone": "unchosen",
    "matching": "matching", "variance-seeking": "risk", "concave utility": "utility", "pearce-hall": "surprise",
}  # fmt: skip
ON_TOP = ["perseveration", "low start", "falling rate", "forgetting", "lapses"]
# A slash parts the kinds of a mixed population or, in the last two, those of two groups.
CELLS = {
    "one mechanism": ["plain", *IN_SEARCH],
    "no exact model": UNMODELLED,
    "two mechanisms": ["perseveration+low start", "forgetting+lapses", "fictive+last choice"],
    "mixed population": [
        "plain/perseveration", "forgetting/epsilon-greedy/fictive", "bayesian/win-stay/variance-averse"
    ],
    "asymmetric": ["plain", *ON_TOP],
    "asymmetric by valence": ["plain"],
    "symmetric groups": [f"plain/{kind}" for kind in ("perseveration", "epsilon-greedy")],
    "asymmetric groups": [f"plain/{kind}" for kind in ("perseveration", "low start")],
}  # fmt: skip
ONLY_ON = {
    "slow about forgone": ("full", "diagnostic"),
    "asymmetric by valence": ("diagnostic",),
    "variance-seeking": ("diagnostic", "diagnostic-partial"),
    "concave utility": ("diagnostic", "diagnostic-partial"),
}


def study(job: dict) -> dict:
    task, cell, kinds = job["task"], job["cell"], job["kind"].split("/")
    rates = RATES if cell.startswith("asymmetric") else None
    n_subjects, seed = job.get("subjects", 50), [job["seed"], crc32(f"{cell} {kinds}".encode())]
    everyone = (kinds * n_subjects)[:n_subjects]
    table, truth = simulate(for_simulator(task), everyone, seed, rates, confirmatory="valence" not in cell)
    formulas, quantity = [], "asymmetry"
    if cell.endswith("groups"):
        table["group"] = table["subject"].mod(2).map({0: "a", 1: "b"})
        formulas, quantity, truth = ["asymmetry ~ group"], "asymmetry:group[b]", 0.0
    log, start = hb.read_log(table), time.process_time()
    found = searched(log, formulas)
    average, answer = found.average(quantity), found.answer("asymmetry")
    row = {
        "truth": truth,
        **dict(zip(["mean", "lower", "upper"], average.estimate, strict=False)),
        "claimed": average.estimate.sign * (bool(formulas) or answer == "asymmetry"),
        "plain_claimed": found.plain(quantity).sign,
        "answer": answer,
        "named": found.confusions(quantity) if answer == "cannot tell" else found.explanations(answer == "explained"),
        "lookalikes": found.lookalikes(answer in ("explained", "cannot tell")),
        "best": found.accounts.at[0, "learner"],
        "if_present": average.if_present[:3],
        "chance_of_none": average.chance_of_none,
        "chance_of_sizeable": average.chance_of_sizeable,
        "accounts": len(found.accounts),
        "seconds": time.process_time() - start,
    }
    if job["full"]:
        verdict = hb.fit(log, formulas=formulas, progress=False).verdict
        claim = verdict.claims[quantity]
        row |= {f"full_{name}": value for name, value in zip(["mean", "lower", "upper"], claim.estimate, strict=False)}
        row |= {"full_claimed": claim.sign, "full_answer": verdict.answer, "full_failed": list(verdict.failures)}
    return row


def _names_it(row: pd.Series) -> float:
    if row["cell"] != "one mechanism" or row["kind"] not in IN_SEARCH:
        return float("nan")
    name = IN_SEARCH[row["kind"]]
    return float(
        (RIVALS.get(name) or ADD_ONS[name].description)
        in [*row["named"][:3], *map(row["lookalikes"].get, row["named"][:3])]
    )


def summary(table: pd.DataFrame) -> None:
    table = table.assign(
        studies=1,
        plain=table["plain_claimed"] != 0,
        claims=table["claimed"].where(table["truth"] == 0, table["claimed"] > 0) != 0,
        covers=table["truth"].between(table["lower"], table["upper"]),
        names=table.apply(_names_it, axis=1),
        **{answer: table["answer"] == answer for answer in ("none", "explained", "cannot tell")},
    )
    counts = ["studies", "plain", "claims", "covers", "names", "none", "explained", "cannot tell"]
    for keys in (["task", "cell", "kind"], ["task", "cell"]):
        print(
            table.groupby(keys, sort=False)[counts]
            .sum()
            .astype(int)
            .sort_index(level=0, sort_remaining=False)
            .to_string()
        )
    print(table.groupby("task")[["accounts", "seconds"]].median().to_string())


def agreement(table: pd.DataFrame) -> None:
    widths = (table["full_upper"] - table["full_lower"]) / (table["upper"] - table["lower"])
    shifts = pd.concat([(table[f"full_{name}"] - table[name]).abs() for name in ("mean", "lower", "upper")], axis=1)
    differing = table[(table["claimed"] != table["full_claimed"]) | (table["answer"] != table["full_answer"])]
    print(f"{len(table)} full fits, of which {table['full_failed'].map(bool).sum()} had a learner fail a diagnostic.")
    print(f"Their intervals are {widths.median():.2f} times as wide (at most {widths.max():.2f}).")
    print(f"A mean or a bound moves by {shifts.max(axis=1).median():.3f} (at most {shifts.max(axis=None):.3f}).")
    print(differing[["task", "cell", "kind", "claimed", "full_claimed", "answer", "full_answer"]].to_string())


def main() -> None:
    parser = parser_for(__doc__, "verdicts")
    parser.add_argument("--studies", type=int, default=20, help="of each kind on each task")
    parser.add_argument("--subjects", type=int, help="default: 50")
    parser.add_argument("--first-seed", type=int, default=400)
    parser.add_argument("--tasks", nargs="+", default=["partial", "full"])
    parser.add_argument("--cells", nargs="+", default=list(CELLS))
    parser.add_argument("--kinds", nargs="+", help="default: all")
    parser.add_argument("--full", action="store_true", help="make whole default fits too")
    arguments = parser.parse_args()
    jobs = [
        {"task": task, "cell": cell, "kind": kind, "seed": seed, "full": arguments.full}
        | ({"subjects": arguments.subjects} if arguments.subjects else {})
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.studies)
        for task in arguments.tasks
        for cell in arguments.cells
        for kind in CELLS[cell]
        if kind in (arguments.kinds or [kind]) and task in ONLY_ON.get(kind, ONLY_ON.get(cell, [task]))
    ]
    table = results_of(study, jobs, arguments)
    summary(table)
    if arguments.full:
        agreement(table)


if __name__ == "__main__":
    main()

"""How often 95% intervals cover the truth for a trait's correlation, a reliability and a difference of conditions.

In each study, people play blocks of `partial`, 96 trials each. The simulator shares no code with hbelief, and its
populations are not the model's. Each figure is estimated inside the hierarchy, and two-stage from MAP estimates.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import hbelief as hb
from benchmarks.studies import parser_for, posterior_of, results_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.subject_estimates import summarise_conditions
from tests.support.individuals import People


class Case(NamedTuple):
    people: People
    sessions: tuple[int, ...]
    options: dict
    asked: dict[str, str]
    """For each label, the kind of truth."""
    learner: str = "rw"
    n_subjects: int = 40
    n_returning: int = 40
    """For the second session."""


CASES = {
    "trait": Case(People((0.5, 0)), (1,), {"formulas": ["alpha ~ anxiety"]}, {"correlation(anxiety)": "correlation"}),
    "trait, asymmetry": Case(
        People((0.6, -0.4), bad_rate=0.15), (1,), {"formulas": ["asymmetry ~ anxiety"]},
        {"correlation(anxiety)": "correlation"}, "asymmetric",
    ),
    "retest": Case(People(steadiness=(0.8, 0.5)), (1, 2), {"retest": "session"}, {"retest(session)": "reliability"}),
    "halves": Case(
        People(steadiness=(0.3, 0.9)), (1, 2, 1, 2), {"split_half": "block"}, {"split_half(block)": "reliability"}
    ),
    "conditions": Case(
        People(steadiness=(0.7, 1), second_means=(0.4, 6)), (1, 2), {"formulas": ["alpha ~ session"]},
        {"session": "change"},
    ),
    "trait, good news alone": Case(
        People((0.75, 0), bad_rate=0.12), (1,), {"formulas": ["asymmetry ~ anxiety"]},
        {"correlation(anxiety)": "correlation"}, "asymmetric",
    ),
    "trait, 12 people": Case(
        People((0.5, 0)), (1,), {"formulas": ["alpha ~ anxiety"]}, {"correlation(anxiety)": "correlation"},
        n_subjects=12,
    ),
    "retest, a quarter return": Case(
        People(steadiness=(0.4, 0)), (1, 2), {"retest": "session"}, {"retest(session)": "reliability"},
        n_subjects=100, n_returning=25,
    ),
}  # fmt: skip


@cache
def truth_of(case: str, name: str) -> dict[str, float]:
    return CASES[case].people.truth(name)


def study(job: dict) -> dict:
    people, sessions, options, asked, learner, n_subjects, n_returning = CASES[job["case"]]
    table, occasions = people.play(n_subjects, 10_000 * (1 + list(CASES).index(job["case"])) + job["study"], sessions)
    table = table[(table["session"] == 1) | (table["subject"] < n_returning)]
    by_map = hb.fit(table, learner, method="map", progress=False, **options)
    fit, convergence = posterior_of(by_map.log, learner, **options)
    two_stage, rows = by_map.map_summary.set_index("quantity"), []
    for name in ("alpha" if learner == "rw" else "asymmetry", "beta"):
        for label, kind in asked.items():
            quantity, truth = f"{name}:{label}", truth_of(job["case"], name)[kind]
            for method, found in (("joint", fit.summarise(quantity)), ("two-stage", two_stage.loc[quantity])):
                if np.isfinite(found["mean"]):
                    converged = method != "joint" or not convergence.failures
                    rows.append(_row(quantity, method, truth, found["mean"], found["lower"], found["upper"], converged))
        if "correlation" in asked.values():
            means = fit.tree.posterior[f"{name}_subject"].mean(["chain", "draw"])
            circular = np.corrcoef(means, table.groupby("subject")["anxiety"].first())[0, 1]
            rows.append({"quantity": quantity, "method": "circular", "truth": truth, "estimate": circular})
        if job["case"] == "conditions":
            hierarchy = Hierarchy(hb.get_learner(learner), by_map.design)
            own = summarise_conditions(hierarchy, fit.tree.posterior.to_dataset())[name].to_numpy()
            true = np.column_stack([values[name] for values in occasions]).ravel()
            rows.append(_row(f"{name} of each subject and session", "joint", true, *own, True))
    return {"rows": rows}


def _row(quantity: str, method: str, truth: float, mean: float, lower: float, upper: float, converged: bool) -> dict:
    figures = {"truth": truth, "estimate": mean, "width": upper - lower, "converged": converged}
    figures["covered"] = (lower <= truth) & (truth <= upper)
    return {"quantity": quantity, "method": method} | {name: float(np.mean(own)) for name, own in figures.items()}


def main() -> None:
    parser = parser_for(__doc__, "individual_differences")
    parser.add_argument("--studies", type=int, default=50, help="of each case")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    arguments = parser.parse_args()
    jobs = [{"case": case, "study": n} for n in range(arguments.studies) for case in arguments.cases]
    studies = results_of(study, jobs, arguments)
    table = pd.DataFrame(row | {"case": found.case} for found in studies.itertuples() for row in found.rows)
    means = dict.fromkeys(["truth", "estimate", "width"], "mean")
    counts = dict.fromkeys(["covered", "converged", "studies"], "sum")
    print(table.assign(studies=1).groupby(["case", "quantity", "method"]).agg(means | counts).round(3).to_string())


if __name__ == "__main__":
    main()

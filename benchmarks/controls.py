"""How often the default verdict claims an asymmetry, or a group's effect on it, in simulated studies of 30 subjects.

A claim needs the same sign under the leading learner and all four of its controls. Fitting therefore stops at the
first that denies it, which gives the default verdict at a fraction of its cost.
"""

import time
from functools import cache

import hbelief as hb
from benchmarks.studies import parser_for, posterior_of, results_of, simulate_groups
from hbelief.engine.identify import prepare
from hbelief.inference.map.fit import optima
from hbelief.inference.priors import default_priors
from hbelief.learners.library.rates import distinguishable
from hbelief.learners.lookup import get_learners
from hbelief.verdict.claims import agreed_sign
from hbelief.verdict.controls import controls_of, leading_learner
from hbelief.verdict.findings import Estimate

# Each cell's add-on, whose control is the likeliest to deny a claim and so is fitted first.
CELLS = {
    "perseveration": "trace",
    "low start": "v0",
    "falling rate": "decay",
    "one group perseverates": "trace",
    "asymmetry": "",
}


def agents_of(cell: str, task: str) -> list[hb.LearnerAgent]:
    """Parameters are (mean, standard deviation) over subjects."""
    span = hb.get_task(task).scale.span
    usual = {"alpha": (0.3, 0.12), "beta": (6 / span, 2 / span)}
    repeating = hb.LearnerAgent("rw+trace", **usual, trace_rate=(0.3, 0.1), trace_weight=(2, 1))
    name, first, second = ("asymmetric", "pos", "neg") if task == "partial" else ("confirmatory", "conf", "disconf")
    rates = {f"alpha_{first}": (0.4, 0.13), f"alpha_{second}": (0.15, 0.07)}
    return {
        "perseveration": [repeating],
        "low start": [hb.LearnerAgent("rw+v0", **usual, v0=(0.1, 0.1))],
        "falling rate": [hb.LearnerAgent("rw+decay", alpha=(0.5, 0.15), beta=usual["beta"], decay=(0.4, 0.15))],
        "one group perseverates": [
            hb.LearnerAgent("rw+trace", **usual, trace_rate=(0.3, 0.1), trace_weight=(0, 0.5)),
            repeating,
        ],
        "asymmetry": [hb.LearnerAgent(name, **rates, beta=usual["beta"])],
    }[cell]


def verdict(job: dict) -> dict:
    start, agents = time.process_time(), agents_of(job["cell"], job["task"])
    log = simulate_groups(job["task"], agents, 30, 100 * list(CELLS).index(job["cell"]) + job["study"])
    formulas = ["asymmetry ~ group"] if len(agents) > 1 else []
    plain = prepare(get_learners(distinguishable(log.lanes)), log.lanes, "kernel")[0]
    leader = leading_learner(plain, lambda likelihood: optima(likelihood, default_priors(likelihood.learner)))
    likeliest = {CELLS[job["cell"]], "habit"} if CELLS[job["cell"]] == "trace" else {CELLS[job["cell"]]}
    family = [leader, *sorted(controls_of(leader, log)[:-1], key=lambda learner: not set(learner.add_ons) <= likeliest)]
    fitted, seen = cache(lambda learner: posterior_of(log, learner, formulas)), {}

    def estimate(learner: hb.Learner, quantity: str) -> Estimate:
        fit, convergence = fitted(learner)
        found = fit.summarise(quantity)
        seen[f"{learner.name} {quantity}"] = [found["mean"], found["lower"], found["upper"], not convergence.failures]
        return Estimate(*seen[f"{learner.name} {quantity}"])

    quantities = ["asymmetry:group[b]"] if formulas else [contrast.name for contrast in leader.contrasts]
    signs = [agreed_sign(estimate(member, quantity) for member in family) for quantity in quantities]
    return {
        "claimed": signs[0] > 0 if job["cell"] == "asymmetry" else any(signs),
        "without controls": any(estimate(leader, quantity).sign for quantity in quantities),
        "denied for not converging": not any(signs) and not all(found[3] for found in seen.values()),
        "estimates": seen,
        "seconds": time.process_time() - start,
    }


def main() -> None:
    parser = parser_for(__doc__, "controls")
    parser.add_argument("--studies", type=int, default=30, help="in each cell")
    arguments = parser.parse_args()
    jobs = [
        {"task": task, "cell": cell, "study": study}
        for study in range(arguments.studies)
        for task in ("partial", "full")
        for cell in CELLS
    ]
    table = results_of(verdict, jobs, arguments)
    counts = ["without controls", "claimed", "denied for not converging"]
    print(table.groupby(["cell", "task"], sort=False)[counts].sum().assign(studies=arguments.studies).to_string())
    print(f"False claims overall: {table.query('cell != "asymmetry"')['claimed'].mean():.1%}")
    print(f"Processor time: {table['seconds'].sum() / 60:.0f} minutes")


if __name__ == "__main__":
    main()

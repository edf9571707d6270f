"""How often the 95% interval of a group's effect on the asymmetry covers the truth, in simulated studies.

Two groups of 20 play `partial`. Their rates come from beta distributions, not the model's logit-normal ones.
"""

import hbelief as hb
from benchmarks.studies import parser_for, posterior_of, results_of, simulate_groups

USUAL = {"alpha_pos": (0.4, 0.13), "alpha_neg": (0.2, 0.09), "beta": (12, 4)}
CASES = {
    "a true effect": {"alpha_pos": (0.3, 0.12), "alpha_neg": (0.3, 0.12)},
    "no difference": {},
    "beta differs": {"beta": (6, 2)},
    "both rates differ": {"alpha_pos": (0.6, 0.13), "alpha_neg": (0.4, 0.13)},
}


def study(job: dict) -> dict:
    groups = [USUAL, USUAL | CASES[job["case"]]]
    first, second = (group["alpha_pos"][0] - group["alpha_neg"][0] for group in groups)
    agents = [hb.LearnerAgent("asymmetric", **group) for group in groups]
    log = simulate_groups("partial", agents, 40, 1000 * list(CASES).index(job["case"]) + job["study"])
    fit, convergence = posterior_of(log, "asymmetric", ["asymmetry ~ group"])
    found, truth = fit.summarise("asymmetry:group[b]"), second - first
    return {
        "truth": truth,
        "estimate": found["mean"],
        "covered": bool(found["lower"] <= truth <= found["upper"]),
        "excludes 0": bool(found["lower"] > 0 or found["upper"] < 0),
        "converged": not convergence.failures,
    }


def main() -> None:
    parser = parser_for(__doc__, "coverage")
    parser.add_argument("--studies", type=int, default=50, help="of each case")
    arguments = parser.parse_args()
    table = results_of(
        study, [{"case": case, "study": n} for n in range(arguments.studies) for case in CASES], arguments
    )
    print(table.drop(columns="study").groupby("case", sort=False).mean().round(3))
    print(f"Covered in {table['covered'].sum()} of {len(table)} studies")


if __name__ == "__main__":
    main()

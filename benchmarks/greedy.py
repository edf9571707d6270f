"""Would the search spare a real asymmetry in an agent as greedy as Claude? Each study has 50 runs of `partial`."""

import hbelief as hb
from benchmarks.studies import parser_for, results_of, searched, simulate_groups

# The mean and spread over runs in the posterior of `asymmetric` for Claude 1.2 in Schubert et al. (2024).
AS_CLAUDE = {"alpha_pos": (0.63, 0.17), "alpha_neg": (0.012, 0.01), "beta": (41.0, 6.0)}


def verdict(job: dict) -> dict:
    log = simulate_groups("partial", [hb.LearnerAgent("asymmetric", **AS_CLAUDE)], 50, job["study"])
    found = searched(log)
    return {"answer": found.answer("asymmetry"), **found.average("asymmetry").estimate._asdict()}


def main() -> None:
    parser = parser_for(__doc__, "greedy")
    parser.add_argument("--studies", type=int, default=10)
    arguments = parser.parse_args()
    table = results_of(verdict, [{"study": number} for number in range(arguments.studies)], arguments)
    print(table.drop(columns="trusted").to_string(index=False, float_format="{:.2f}".format))
    print(table["answer"].value_counts().to_string())


if __name__ == "__main__":
    main()

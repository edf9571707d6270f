"""Would the controls spare a real asymmetry in an agent as greedy as Claude? Each study has 50 runs of `partial`."""

from functools import cache

import hbelief as hb
from benchmarks.studies import parser_for, posterior_of, results_of, simulate_groups
from hbelief.verdict.claims import agreed_sign
from hbelief.verdict.controls import controls_of
from hbelief.verdict.findings import Estimate

# The mean and spread over runs in the posterior of `asymmetric` for Claude 1.2 in Schubert et al. (2024).
AS_CLAUDE = {"alpha_pos": (0.63, 0.17), "alpha_neg": (0.012, 0.01), "beta": (41.0, 6.0)}


def verdict(job: dict) -> dict:
    log = simulate_groups("partial", [hb.LearnerAgent("asymmetric", **AS_CLAUDE)], 50, job["study"])
    plain = hb.get_learner("asymmetric")
    *singles, every, _ = controls_of(plain, log)

    @cache
    def estimate(learner: hb.Learner) -> Estimate:
        fit, convergence = posterior_of(log, learner)
        found = fit.summarise("asymmetry")
        return Estimate(found["mean"], found["lower"], found["upper"], not convergence.failures)

    return {"survives": agreed_sign(map(estimate, [every, plain, *singles])) > 0, **estimate(every)._asdict()}


def main() -> None:
    parser = parser_for(__doc__, "greedy")
    parser.add_argument("--studies", type=int, default=10)
    arguments = parser.parse_args()
    table = results_of(verdict, [{"study": number} for number in range(arguments.studies)], arguments)
    print(f"The asymmetry under all three controls:\n{table.to_string(index=False, float_format='{:.2f}'.format)}")
    print(f"It survives in {table['survives'].sum()} of {len(table)} studies.")


if __name__ == "__main__":
    main()

"""Convergence with default settings of each of the library's learners, on its example log. See `examples.py`."""

from pathlib import Path

from benchmarks.common import cost_of, sampler_for
from benchmarks.examples import example_for
from benchmarks.studies import parser_for, posterior_of, results_of
from hbelief._util.progress import SILENT
from hbelief.inference.draws import draws_of
from hbelief.inference.loo.subjects import pareto_k_limit, subject_loo
from hbelief.learners.lookup import BUILT_IN, LIBRARY

LEARNERS = [*(name for name in LIBRARY if name not in BUILT_IN), "rw+ddm"]


def fit(job: dict) -> dict:
    log = example_for(job["learner"], Path(job["folder"]), job["most"])
    sampler = sampler_for(log, job["learner"])
    cost, (fitted, found) = cost_of(lambda: posterior_of(log, sampler.hierarchy.learner, seed=job["seed"]))
    posterior = fitted.tree.posterior.to_dataset()
    _, loo = subject_loo(sampler, posterior, draws_of(posterior, sampler.hierarchy), None, job["seed"], SILENT)
    return {
        "subjects": len(log.subjects),
        "converged": not found.failures,
        "thin": fitted.run.thin,
        **{name: getattr(found, name) for name in ("r_hat", "ess_bulk", "ess_tail", "divergences")},
        "integration_error": float(loo["integration_error"].max()),
        "refits": int((loo["pareto_k"] > pareto_k_limit(found.draws)).sum()),
        "seconds": cost.processor_seconds,
    }


def main() -> None:
    parser = parser_for(__doc__, "library_convergence")
    parser.add_argument("folder", type=Path, help="the example logs")
    parser.add_argument("--only", nargs="+", default=LEARNERS, choices=LEARNERS, metavar="LEARNER")
    parser.add_argument("--subjects", type=int, help="at most so many from the authors' large files; default: all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    jobs = [
        {"folder": str(arguments.folder), "most": arguments.subjects, "learner": learner, "seed": seed}
        for seed in arguments.seeds
        for learner in arguments.only
    ]
    table = results_of(fit, jobs, arguments).drop(columns=["folder", "most"])
    print("`refits` counts those that LOO would make. Seconds are the processor time of sampling, over all attempts.")
    print(table.round(3).round(dict.fromkeys(["ess_bulk", "ess_tail", "seconds"], 0)).to_string(index=False))


if __name__ == "__main__":
    main()

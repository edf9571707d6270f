"""How well each learner of the library gives back its parameters on its own task, by MAP with the default priors.

The subjects are the plain NumPy learners of the tests. With --write, the correlations replace those that
`hbelief learners NAME` shows.
"""

import time
from pathlib import Path

import pandas as pd

import hbelief as hb
from benchmarks.examples import simulated
from benchmarks.studies import parser_for, results_of
from hbelief.learners.lookup import LIBRARY
from hbelief.learners.own_tasks import RECOVERY_FILE, own_task_of


def recovered(job: dict) -> dict:
    start, learner = time.process_time(), LIBRARY[job["learner"]]
    task, (log, truth) = hb.get_task(own_task_of(learner)), simulated(learner, job["subjects"], job["seed"])
    fitted = hb.fit(log, learner, method="map", progress=False).map
    fitted = fitted.set_index(fitted["subject"].astype(int) - 1)
    found = {}
    for parameter in learner.parameters:
        true, estimate = parameter.reported(truth[parameter.name], task.scale), fitted[parameter.name]
        found[parameter.name] = [true.corr(estimate), true.mean(), estimate.mean()]
    return {"parameters": found, "seconds": round(time.process_time() - start, 1)}


def main() -> None:
    parser = parser_for(__doc__, "library_recovery")
    parser.add_argument("--only", nargs="+", help="learners; default: all")
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    names = arguments.only or [name for name, learner in LIBRARY.items() if own_task_of(learner)]
    jobs = [{"learner": name, "subjects": arguments.subjects, "seed": arguments.seed} for name in names]
    table = pd.DataFrame(
        [
            (row.learner, parameter, *figures, row.seconds)
            for row in results_of(recovered, jobs, arguments).itertuples()
            for parameter, figures in row.parameters.items()
        ],
        columns=["learner", "parameter", "correlation", "true mean", "mean estimate", "seconds"],
    )
    print(table.round(2).to_string(index=False))
    if arguments.write:
        table.iloc[:, :3].to_csv(Path(str(RECOVERY_FILE)), index=False, float_format="%.2f")


if __name__ == "__main__":
    main()

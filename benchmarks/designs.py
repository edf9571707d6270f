"""Whether the designed tasks give narrower intervals than `partial`, and errors of the size that `hb.design` predicts.

The subjects come from a simulator that shares no code with hbelief, and that no search has seen. By default each
study gets a variational fit, as in the verdict's search. With `--sampled` it gets the posterior.
"""

from zlib import crc32

import arviz as az
import numpy as np
import pandas as pd

import hbelief as hb
from benchmarks.studies import for_simulator, parser_for, results_of
from hbelief.engine.likelihood import Likelihood
from hbelief.inference import population
from hbelief.inference.draws import with_quantities
from hbelief.inference.evidence import Approximation, Effort
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.linear_model import LinearModel
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.learner import Sampler
from tests.support.subjects import simulate

N_SUBJECTS, TASKS = 50, ["partial", "diagnostic", "diagnostic-partial"]
SUBJECTS = {
    "symmetric": {"kind": "plain"},
    "confirmatory": {"kind": "plain", "rates": (0.4, 0.15)},
    "pessimistic, noisy and perseverating": {
        "kind": "perseveration+low start", "rates": (0.15, 0.4), "confirmatory": False, "mean_beta": 3
    },
}  # fmt: skip
RIVALS = {"all": None, "perseveration and start": "trace,v0", "none": "none"}


def log_of(task: str, subjects: str, seed: int) -> tuple[hb.ChoiceLog, float]:
    how = dict(SUBJECTS[subjects])
    kinds = [how.pop("kind")] * N_SUBJECTS
    table, truth = simulate(for_simulator(task), kinds, [seed, crc32(subjects.encode())], **how)
    return hb.read_log(table), truth


def predicted(task: str, rivals: str, subjects: str, learner: hb.Learner) -> float:
    """By `hb.design`, when it is told how the subjects are drawn. It cannot be told that two rates are equal."""
    how, unit = SUBJECTS[subjects], 0.5 if task == "partial" else 1
    if "rates" not in how:
        return np.nan
    (first, second), beta = how["rates"], how.get("mean_beta", 6) / unit
    good, bad = (first, 0.13), (second, 0.07 if second < 0.2 else 0.13)
    for_unchosen = (bad, good) if how.get("confirmatory", True) else (good, bad)
    known = {
        "alpha_pos": good, "alpha_neg": bad, "alpha_pos_chosen": good, "alpha_neg_chosen": bad,
        "alpha_pos_unchosen": for_unchosen[0], "alpha_neg_unchosen": for_unchosen[1], "beta": (beta, beta / 3),
        "v0": 0.5, "trace_weight": 0, "stickiness": 0, "risk_aversion": 0, "exploration": 0, "sharpening": 0,
        "utility_power": 1,
    }  # fmt: skip
    if how["kind"] != "plain":
        known |= {"v0": (0.1, 0.1), "trace_weight": (2, 1), "trace_rate": (0.3, 0.1)}
    given = {name: value for name, value in known.items() if name in learner.parameter_names}
    return hb.design(task=task, rivals=RIVALS[rivals], population=given, progress=False).errors.at[0, "error"]


def asymmetry_of(log: hb.ChoiceLog, learner: hb.Learner, sampled: bool) -> np.ndarray:
    """(chain, draw). Sampling gets one attempt, since only this quantity has to converge."""
    hierarchy, priors = Hierarchy(learner, design_of(log)), default_priors(learner)
    likelihood, model = Likelihood(learner, log.lanes), LinearModel(hierarchy, priors)
    fit = Approximation(model, lambda points: likelihood.runner.totals(np.ascontiguousarray(points), gradient=True))
    fit.improve(Effort(32, 60, 0.1))
    if not sampled:
        return population.overall(hierarchy, model.population(fit.solution, 1024))["asymmetry"][None]
    run, guide = hb.Sampling(chains=2, tune=300, draws=600).run(), model.draws(fit.solution, 256)
    tree = Sampler(log, likelihood, priors, hierarchy).sample(run, 0, guide)
    return with_quantities(tree.posterior.to_dataset(), hierarchy)["asymmetry"].to_numpy()


def study(job: dict) -> dict:
    log, truth = log_of(job["task"], job["subjects"], job["seed"])
    draws = asymmetry_of(log, hb.get_learner(job["learner"]), job["sampled"])
    r_hat = float(az.rhat(draws)) if job["sampled"] else np.nan
    lower, upper = np.quantile(draws, [0.025, 0.975])
    return {
        "miss": draws.mean() - truth,
        "sd": draws.std(),
        "width": upper - lower,
        "covers": bool(lower <= truth <= upper),
        "r_hat": r_hat,
    }


def main() -> None:
    parser = parser_for(__doc__, "designs")
    parser.add_argument("--studies", type=int, default=20, help="of each kind of subject on each task")
    parser.add_argument("--rivals", nargs="+", default=list(RIVALS), choices=list(RIVALS))
    parser.add_argument("--sampled", action="store_true")
    arguments = parser.parse_args()
    learners = {
        (task, rivals): hb.design(task=task, rivals=RIVALS[rivals], progress=False).question.learners[0]
        for task in TASKS
        for rivals in arguments.rivals
    }
    jobs = [
        {"task": task, "rivals": rivals, "learner": learner.name}
        | {"subjects": subjects, "seed": seed, "sampled": arguments.sampled}
        for seed in range(200, 200 + arguments.studies)
        for subjects, how in SUBJECTS.items()
        for (task, rivals), learner in learners.items()
        # A learner that lacks what the subjects do has a bias, which no design predicts.
        if rivals != "none" or how["kind"] == "plain"
    ]
    by_cell = results_of(study, jobs, arguments).groupby(["rivals", "subjects", "task"], sort=False)
    table = by_cell.agg(
        width=("width", "mean"), sd=("sd", "mean"), covers=("covers", "mean"), r_hat=("r_hat", "max"),
        rmse=("miss", lambda misses: np.sqrt((misses**2).mean())),
    )  # fmt: skip
    table["of_partial"] = table["width"] / table["width"].xs("partial", level="task")
    table["predicted"] = [predicted(task, rivals, kind, learners[task, rivals]) for rivals, kind, task in table.index]
    with pd.option_context("display.width", 200):
        print(table.sort_index(level="rivals", sort_remaining=False).round(3).to_string())


if __name__ == "__main__":
    main()

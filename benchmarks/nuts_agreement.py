"""Whether the blockwise chains give the posterior that nutpie's NUTS gives for the same model, compiled by PyMC.

Gaps are in Monte Carlo standard errors, so their root mean square should be near 1, and the largest below about 4.
"""

from dataclasses import replace

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

import hbelief as hb
from benchmarks.studies import parser_for, posterior_of, results_of
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import with_quantities
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.model import hierarchical_model
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.convergence import group_draws
from hbelief.inference.sampler.nuts import compile_for_nuts, run_nutpie
from tests.support.accumulators import timed_study
from tests.support.studies import study, with_predictors

CASES = {
    "a weakly identified account": ("asymmetric+trace+forget+lapse", [], False),
    "a grouping factor": ("asymmetric", ["asymmetry ~ group * scale(age) + (1 | subject) + (1 | site)"], False),
    "correlated slopes within subjects": ("asymmetric", ["beta ~ context + (context | subject)"], True),
    "response times": ("rw+ddm", [], False),
}
_TAILS = (0.025, 0.975)


def gaps(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For (quantity, chain, draw) draws: in the mean, the variance, and the share beyond each end of the interval."""
    pooled = np.concatenate([ours, theirs], axis=1)
    centre, ends = pooled.mean(axis=(1, 2), keepdims=True), np.quantile(pooled, _TAILS, axis=(1, 2), keepdims=True)
    both = [np.array([draws, (draws - centre) ** 2, *(draws < ends)]) for draws in (ours, theirs)]
    return np.subtract(*(own.mean(axis=(2, 3)) for own in both)) / np.hypot(*map(array_stats.mcse, both))


def of_subjects(tree: xr.DataTree) -> np.ndarray:
    names = sorted(name for name in tree.posterior.data_vars if name.endswith("_subject"))
    return np.concatenate([np.moveaxis(tree.posterior[name].to_numpy(), 2, 0) for name in names])


def compared(job: dict) -> dict:
    name, formulas, correlated = CASES[job["case"]]
    learner = hb.get_learner(name)
    log = hb.read_log(timed_study(n_subjects=6, n_trials=120)[0] if "ddm" in name else with_predictors(study()))
    hierarchy = Hierarchy(learner, design_of(log, formulas, correlated=correlated))
    likelihood = Likelihood(learner, log.lanes).regrouped(hierarchy.design.conditions.of_lane)
    names = [*(variable.name for variable in hierarchy.variables), "z"]
    compiled = compile_for_nuts(hierarchical_model(log, hierarchy, likelihood, default_priors(learner)), names)
    theirs = run_nutpie(compiled, names, replace(hb.Sampling().run(), target_accept=0.9), job["seed"])
    theirs["posterior"] = with_quantities(theirs.posterior.to_dataset(), hierarchy)
    ours, convergence = posterior_of(log, learner, formulas, job["seed"], correlated=correlated)
    population = [group_draws(tree) for tree in (ours.tree, theirs)]
    found = {
        "population": gaps(*(np.array([draws[key] for key in population[0]]) for draws in population)),
        "subjects": gaps(of_subjects(ours.tree), of_subjects(theirs)),
    }
    row = {"converged": not convergence.failures, "NUTS's divergences": int(theirs.sample_stats["diverging"].sum())}
    for level, own in found.items():
        row |= {f"{level}: gaps": own.size, f"{level}: RMS": np.sqrt(np.mean(own**2)), f"{level}: most": abs(own).max()}
    return row


def main() -> None:
    parser = parser_for(__doc__, "nuts_agreement")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table = results_of(compared, [{"case": case, "seed": arguments.seed} for case in CASES], arguments)
    print(table.drop(columns="seed").round(2).to_string(index=False))


if __name__ == "__main__":
    main()

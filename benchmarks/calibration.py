"""Simulation-based calibration of the default hierarchical model (Talts et al. 2018).

Each replicate draws a population and its subjects from the priors, lets them play, and samples the posterior. If the
model, the simulator and the sampler agree, the rank of the truth among the draws is uniform. A rerun resumes.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import hbelief as hb
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.checks.candidates import Candidate
from hbelief.checks.replay.as_logs import as_played
from hbelief.checks.replay.replay import Replay, replay_of
from hbelief.inference.posterior import sample_posterior
from hbelief.results.simulations.from_fit import candidates_for
from hbelief.results.store.replicates import Series, open_store, run_series

SUBJECTS = 10
# So few of the 4,000 draws that they are nearly independent.
KEPT = 99
BINS = 10
LEVEL = 0.05


def from_the_prior(log: hb.ChoiceLog, candidate: Candidate, count: int) -> dict[str, np.ndarray]:
    """Every variable of the PyMC model that has no dimension, and the subjects' parameters."""
    built = hb.build_model(log, candidate.learner)
    of_subjects = [built[f"{name}_subject"] for name in candidate.learner.parameter_names]
    variables = [variable for variable in [*built.free_RVs, *built.deterministics] if not variable.ndim] + of_subjects
    drawn = pm.draw(variables, max(2, count), random_seed=0, mode="FAST_COMPILE")
    return {variable.name: values for variable, values in zip(variables, drawn, strict=True)}


def ranks(replay: Replay, candidate: Candidate, truths: dict[str, np.ndarray], numbers: Sequence[int]) -> pd.DataFrame:
    (number,), log = numbers, replay.log
    truth = {name: values[number] for name, values in truths.items()}
    values = candidate.as_seen(
        np.array([truth[f"{name}_subject"] for name in candidate.learner.parameter_names]), log.scale
    )
    (lanes,) = replay.play(candidate.learner, values[None, :, log.lanes.subject], 0, numbers)
    simulated = as_played(replay, lanes)
    likelihood, priors = candidate.likelihood(simulated), candidate.priors_for("posterior")
    tree, convergence = sample_posterior(simulated, likelihood, priors, hb.Sampling(), number)
    rows = []
    for name in (name for name in truth if name in tree.posterior):
        # Of the subjects' parameters, only the first subject's: the ranks within one study are not independent.
        draws = tree.posterior[name].to_numpy().reshape(-1, np.size(truth[name]))[:, 0]
        rank = (draws[np.arange(KEPT) * len(draws) // KEPT] < np.ravel(truth[name])[0]).sum()
        rows.append({"replicate": number, "quantity": name, "rank": rank, "converged": not convergence.failures})
    return pd.DataFrame(rows)


def uniformity(ranks: pd.Series) -> pd.Series:
    counts = np.bincount(ranks * BINS // (KEPT + 1), minlength=BINS)
    smooth = (ranks + np.random.default_rng(0).random(len(ranks))) / (KEPT + 1)
    tests = {"chi-squared p": stats.chisquare(counts).pvalue, "KS p": stats.kstest(smooth, "uniform").pvalue}
    return pd.Series({"counts": " ".join(map(str, counts)), "inside 90%": ranks.between(5, 94).mean(), **tests})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path(gettempdir()) / "hbelief-calibration")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()

    log = hb.read_log(hb.run("partial", "random", subjects=SUBJECTS, progress=False).table)
    replay = replay_of(log, "partial")
    (candidate,), _ = candidates_for("asymmetric", replay, None)
    truths = from_the_prior(log, candidate, given.replicates)
    folders = [Path(str(files(f"hbelief.{name}"))) for name in ("engine", "inference", "checks.replay")]
    source = [
        path.read_bytes() for path in [Path(__file__), *(p for folder in folders for p in sorted(folder.rglob("*.py")))]
    ]
    inputs = {"replay": replay.fingerprint, "candidate": candidate.definition, "source": source}
    series = [Series("calibration", inputs, partial(ranks, replay, candidate, truths))]
    with open_store(given.out, series, [], overwrite=True, progress=Progress()) as store:
        found = run_series(series, given.replicates, store, Workers(count=given.workers), Progress())

    table = found.groupby("quantity", sort=False)["rank"].apply(uniformity).unstack(sort=False)
    print(table.to_string(float_format="{:.3f}".format))
    p_values = table[["chi-squared p", "KS p"]].to_numpy(float)
    failed = (~found.drop_duplicates("replicate")["converged"]).sum()
    print(f"{given.replicates} replicates of {SUBJECTS} subjects; {failed} did not converge, and are counted.")
    bound = LEVEL / p_values.size
    print(f"The least of {p_values.size} p-values is {p_values.min():.4f}; Bonferroni's bound is {bound:.4f}.")
    sys.exit(int(p_values.min() < bound))


if __name__ == "__main__":
    main()

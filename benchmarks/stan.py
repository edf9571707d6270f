"""Effective samples per second against the same model in Stan. Needs CmdStan, found through $CMDSTAN."""

import logging
import shutil
import tempfile
from functools import partial
from pathlib import Path

import cmdstanpy
import numpy as np
from arviz_stats.base import array_stats
from joblib import cpu_count

import hbelief as hb
from benchmarks.common import Rectangle, log_from_arguments, sampler_for, timed

# A one-second run is at the mercy of any slow spell, so hbelief gets more, spread between Stan's.
N_SEEDS = {"Stan": 2, "hbelief": 30}


def main() -> None:
    logging.getLogger("cmdstanpy").disabled = True
    log = hb.read_log(log_from_arguments(__doc__))
    trials, sampler, run = Rectangle.of(log), sampler_for(log), hb.Sampling(tune=1000).run(0)
    n_subjects, n_trials = trials.choice.shape
    data = {"N": n_subjects, "T": n_trials, "C": trials.context.max() + 1, "reward": trials.reward}
    data |= {"context": trials.context + 1, "choice": trials.choice + 1, "played": trials.played.astype(int)}
    names = [variable.name for variable in sampler.hierarchy.variables]

    def in_stan(seed: int) -> np.ndarray:
        fit = model.sample(
            data, chains=run.chains, parallel_chains=cpu_count(), seed=seed, iter_warmup=run.tune,
            iter_sampling=run.draws, adapt_delta=run.target_accept, show_progress=False,
        )  # fmt: skip
        first = fit.column_names.index("mu[1]")
        return fit.draws()[:, :, first : first + len(names)].T

    def in_hbelief(seed: int) -> np.ndarray:
        posterior = sampler.sample(run, seed).posterior
        return np.array([posterior[name] for name in names])

    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).with_name("asymmetric.stan"), folder)
        model = cmdstanpy.CmdStanModel(
            stan_file=source, stanc_options={"O1": True}, cpp_options={"STAN_NO_RANGE_CHECKS": True}
        )
        runs: dict[str, list[tuple[float, np.ndarray]]] = {"Stan": [], "hbelief": []}
        for seed in range(1, N_SEEDS["hbelief"] + 1):
            runs["hbelief"].append(timed(partial(in_hbelief, seed)))
            if seed % (N_SEEDS["hbelief"] // N_SEEDS["Stan"]) == 5:
                runs["Stan"].append(timed(partial(in_stan, seed)))

    print(f"CmdStan {'.'.join(map(str, cmdstanpy.cmdstan_version()))}; sums over seeds: {N_SEEDS}")
    rates, pooled = [], []
    for name, own in runs.items():
        seconds, ess = sum(first for first, _ in own), sum(array_stats.ess(draws).min() for _, draws in own)
        rates.append(ess / seconds)
        pooled.append(np.concatenate([draws for _, draws in own], axis=1))
        print(f"{name:<8}{seconds:8.2f} s, lowest bulk ESS {ess:.0f}, {rates[-1]:.1f} per second")
    print(f"hbelief is {rates[1] / rates[0]:.0f} x as fast")
    for name, theirs, mine in zip(names, *pooled, strict=True):
        gap = (mine.mean() - theirs.mean()) / np.hypot(array_stats.mcse(mine), array_stats.mcse(theirs))
        both = (f"{draws.mean():.3f} ± {draws.std():.3f}" for draws in (theirs, mine))
        print("{:<16} Stan {}, hbelief {}: {:+.1f} MCSE".format(name, *both, gap))


if __name__ == "__main__":
    main()

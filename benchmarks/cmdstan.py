"""One of hbelief's default models in Stan: its program, data and priors, and a run that can be cut short."""

import logging
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cmdstanpy
import numpy as np
import pandas as pd
from joblib import cpu_count

from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.learner import Sampler
from hbelief.inference.sampler.runs import Run

_PROGRAMS = Path(__file__).with_name("stan_programs")


class Chain(NamedTuple):
    iterations: int
    draws: pd.DataFrame | None
    """None if it was stopped."""


class StanModel:
    def __init__(self, sampler: Sampler, compiled_in: Path) -> None:
        """A program is compiled again only if it has changed since it was last put in `compiled_in`."""
        logging.getLogger("cmdstanpy").disabled = True
        shutil.copytree(_PROGRAMS, compiled_in, dirs_exist_ok=True, copy_function=_copy_if_changed)
        self._sampler, self._data = sampler, _trials(sampler) | _priors(sampler)
        # From afar, Stan's chains can stick where non-decision times are above the response times. This favours Stan.
        self._starts = draws_of(sampler.sample(Run(4, 200, 50, 0.8), 0).posterior.to_dataset(), sampler.hierarchy)
        self._program = cmdstanpy.compile_stan_file(
            compiled_in / f"{re.sub('[-+]', '_', sampler.hierarchy.learner.name)}.stan",
            stanc_options={"O1": True},
            cpp_options={"STAN_NO_RANGE_CHECKS": True},
        )

    def sample(self, run: Run, seed: int, most_seconds: float = 1e6) -> list[Chain]:
        """A chain on each core at a time."""
        deadline = time.monotonic() + most_seconds
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cpu_count()) as threads:
            cmdstanpy.write_stan_json(f"{folder}/data.json", self._data)
            return list(threads.map(lambda chain: self._chain(run, seed, chain, folder, deadline), range(run.chains)))

    def _chain(self, run: Run, seed: int, chain: int, folder: str, deadline: float) -> Chain:
        (mu, scale, _), z = self._starts
        draw = np.random.default_rng([seed, chain]).integers(len(z))
        start = {"mu": mu[draw], "sigma": np.diag(scale[draw]), "z": z[draw]}
        cmdstanpy.write_stan_json(f"{folder}/{chain}.json", start)
        arguments = (
            f"sample num_warmup={run.tune} num_samples={run.draws} adapt delta={run.target_accept} id={chain + 1} "
            f"random seed={seed} data file=data.json init={chain}.json output file={chain}.csv refresh=5 sig_figs=12"
        )
        try:
            subprocess.run(
                [self._program, *arguments.split()], cwd=folder, check=True, capture_output=True,
                timeout=max(0, deadline - time.monotonic()),
            )  # fmt: skip
        except subprocess.TimeoutExpired as stopped:
            return Chain(max(map(int, re.findall(rb"Iteration: +(\d+)", stopped.stdout or b"")), default=0), None)
        return Chain(run.tune + run.draws, pd.read_csv(f"{folder}/{chain}.csv", comment="#"))

    def disagreement(self, draws: pd.DataFrame) -> float:
        """How far Stan's log-density strays from hbelief's over these draws, once their constant gap is taken off."""
        data, hierarchy = self._data, self._sampler.hierarchy
        mu, sigma, z = (draws.filter(regex=rf"^{name}\.").to_numpy() for name in ("mu", "sigma", "z"))
        points = Draws(hierarchy.population(np.hstack([mu, sigma])), z.reshape(len(z), data["N"], -1).mT).points(
            hierarchy
        )
        scores = np.hstack([(mu - data["mu_mean"]) / data["mu_sd"], sigma / data["sigma_sd"], z])
        log_prior = np.log(sigma).sum(axis=1) - (scores**2).sum(axis=1) / 2
        gap = draws["lp__"] - log_prior - self._sampler.likelihood.value(points).sum(axis=1)
        return float(abs(gap - gap.median()).max())


def _copy_if_changed(source: str, target: str) -> None:
    if not Path(target).exists() or Path(target).read_bytes() != Path(source).read_bytes():
        shutil.copy(source, target)


def _priors(sampler: Sampler) -> dict[str, Any]:
    priors = default_priors(sampler.hierarchy.learner)
    texts = [priors[variable.prior] for variable in sampler.hierarchy.variables]
    numbers = [re.fullmatch(r"(?:Normal\((.+), |HalfNormal\()(.+)\)", text).groups("0") for text in texts]
    (mu_mean, _), (mu_sd, sigma_sd) = np.array(numbers, dtype=float).T.reshape(2, 2, -1)
    return {"P": len(mu_mean), "mu_mean": mu_mean, "mu_sd": mu_sd, "sigma_sd": sigma_sd}


def _trials(sampler: Sampler) -> dict[str, Any]:
    log, played = sampler.log, sampler.likelihood.binding["played"]
    trials = log.table.take(log.rows[played])
    lanes, lengths = np.unique(log.lanes.trial_lane[played], return_counts=True)
    is_iowa = sampler.hierarchy.learner.name == "orl"
    return {
        "N": len(log.subjects),
        "T": len(trials),
        "L": len(lanes),
        "subject": log.lanes.subject[lanes] + 1,
        "first": lengths.cumsum() - lengths + 1,
        "last": lengths.cumsum(),
        "reward": (trials["reward"] / 100 if is_iowa else log.scale.as_seen(trials["reward"])).to_numpy(),
        **{
            name: pd.factorize(trials[name].astype("str"), sort=True)[0] + 1
            for name in ("choice", "state2", "choice2")
            if name in trials
        },
        **({"rt": trials["rt"].to_numpy(float)} if "rt" in trials else {}),
    }

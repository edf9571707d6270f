"""The hierarchical fit of one learner: sample until the chains agree, then cross-validate."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from hbelief.engine.latents import latents
from hbelief.engine.likelihood import Likelihood
from hbelief.errors import InputError
from hbelief.inference.convergence import Convergence, check_convergence
from hbelief.inference.draws import draws_of, with_quantities
from hbelief.inference.priors import Priors
from hbelief.inference.sampler import Run, Sampler
from hbelief.inference.subject_loo import MAX_INTEGRATION_ERROR, MAX_PARETO_K, subject_loo
from hbelief.inference.trial_loo import trial_loo
from hbelief.logs.log import ChoiceLog
from hbelief.progress import SILENT, Progress

INTERVAL = (0.025, 0.975)
LATENT_DRAWS = 200


@dataclass(frozen=True)
class Sampling:
    """The first attempt's settings. Up to two more follow, each longer and more careful, until one converges."""

    chains: int = 4
    tune: int = 1000
    draws: int = 1000
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        if self.chains < 2 or self.tune < 100 or self.draws < 100 or not 0.5 <= self.target_accept < 1:
            raise InputError(
                "Sampling needs at least 2 chains, 100 tuning steps and 100 draws, "
                "and a target acceptance rate of at least 0.5 and below 1."
            )

    @property
    def attempts(self) -> list[Run]:
        return [
            Run(self.chains, self.tune * longer, self.draws, max(self.target_accept, accept), thin)
            for longer, accept, thin in ((1, 0.0, 1), (1, 0.95, 3), (2, 0.99, 8))
        ]


@dataclass(frozen=True, eq=False)
class PosteriorFit:
    tree: xr.DataTree
    """Groups `posterior`, `sample_stats`, `log_likelihood` and `loo`."""
    trials: pd.DataFrame

    @property
    def convergence(self) -> Convergence:
        return Convergence(**json.loads(self.tree.sample_stats.attrs["convergence"]))

    @property
    def run(self) -> Run:
        """The attempt that gave these draws."""
        return Run(**json.loads(self.tree.sample_stats.attrs["run"]))

    @cached_property
    def loo(self) -> pd.DataFrame:
        """By subject."""
        return self.tree["loo"].to_dataset().to_dataframe()

    @property
    def unsettled_subjects(self) -> pd.Index:
        """Those with a high Pareto k and no refit."""
        return self.loo.index[(self.loo["pareto_k"] > MAX_PARETO_K) & ~self.loo["refitted"]]

    @property
    def imprecise_subjects(self) -> pd.Index:
        """Those whose integration error is too large, or unknown."""
        return self.loo.index[~(self.loo["integration_error"] <= MAX_INTEGRATION_ERROR)]

    @property
    def failures(self) -> list[str]:
        """The checks of sampling and of LOO that did not pass."""
        failing = {"pareto_k": self.unsettled_subjects, "integration_error": self.imprecise_subjects}
        return self.convergence.failures + [name for name, subjects in failing.items() if len(subjects)]

    def summarise(self, quantity: str) -> dict[str, float]:
        draws = self.tree.posterior[quantity].to_numpy()
        lower, upper = np.quantile(draws, INTERVAL)
        return {
            "mean": draws.mean(),
            "lower": lower,
            "upper": upper,
            "p_positive": (draws > 0).mean(),
            "r_hat": float(array_stats.rhat(draws)),
            "ess_bulk": float(array_stats.ess(draws)),
        }


def fit_posterior(
    log: ChoiceLog,
    likelihood: Likelihood,
    priors: Priors,
    sampling: Sampling,
    seed: int,
    progress: Progress = SILENT,
) -> PosteriorFit:
    name = likelihood.learner.name
    # Each learner has a stream of its own, so that adding one leaves the others' results as they were.
    seed = int(np.random.SeedSequence([seed, crc32(name.encode())]).generate_state(1)[0])
    with progress.bar(f"{name}: compiling"):
        sampler = Sampler(log, likelihood, priors)
    tree, run, convergence = _sample_until_converged(sampler, sampling, seed, progress)
    tree.sample_stats.attrs.update(run=json.dumps(asdict(run)), convergence=json.dumps(asdict(convergence)))
    posterior = tree.posterior.to_dataset()
    draws = draws_of(posterior, sampler.hierarchy)
    # Refits would be slow and no more trustworthy than a fit that did not converge.
    refits = None if convergence.failures else run
    tree["log_likelihood"], by_subject = subject_loo(sampler, posterior, refits, seed, progress)
    tree["loo"] = by_subject.merge(trial_loo(likelihood, draws, progress))
    points = sampler.hierarchy.natural(draws.thinned(LATENT_DRAWS).coordinates(sampler.hierarchy))
    return PosteriorFit(tree, latents(log, likelihood, np.stack(points, axis=1)))


def sample_posterior(
    log: ChoiceLog, likelihood: Likelihood, priors: Priors, sampling: Sampling, seed: int
) -> tuple[xr.DataTree, Convergence]:
    """The draws alone, with no cross-validation: for studies that fit hundreds of simulated logs."""
    tree, _, convergence = _sample_until_converged(Sampler(log, likelihood, priors), sampling, seed, SILENT)
    return tree, convergence


def _sample_until_converged(
    sampler: Sampler, sampling: Sampling, seed: int, progress: Progress
) -> tuple[xr.DataTree, Run, Convergence]:
    guide = None
    for attempt, run in enumerate(sampling.attempts):
        description = f"{sampler.likelihood.learner.name}: sampling{' again, with more care' if attempt else ''}"
        with progress.bar(description, run.iterations) as done:
            tree = sampler.sample(run, seed + attempt, guide, done=done)
        tree["posterior"] = posterior = with_quantities(
            tree.posterior.to_dataset(), sampler.hierarchy, sampler.log.span
        )
        convergence = check_convergence(tree)
        if not convergence.failures:
            break
        guide = draws_of(posterior, sampler.hierarchy)
    return tree, run, convergence

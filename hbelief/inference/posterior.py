"""The hierarchical fit of one learner: sample until the chains agree, then cross-validate."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError
from hbelief._util.progress import SILENT, Progress
from hbelief._util.seeds import seed_for
from hbelief.engine.latents import latents
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import Draws, compacted, draws_of, points_by_lane, summarise_margins, with_quantities
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.intervals import INTERVAL
from hbelief.inference.loo.subjects import MAX_INTEGRATION_ERROR, pareto_k_limit, subject_loo
from hbelief.inference.loo.trials import trial_loo
from hbelief.inference.priors import Priors
from hbelief.inference.sampler.convergence import (
    MAX_SUBJECT_R_HAT,
    Convergence,
    check_convergence,
    diagnose,
    diagnose_reported,
    subjects_r_hat,
)
from hbelief.inference.sampler.learner import Sampler
from hbelief.inference.sampler.runs import Attempt, Run, until_converged
from hbelief.inference.sensitivity import log_prior, sensitivity
from hbelief.inference.unused import unused_at
from hbelief.logs.log import ChoiceLog

LATENT_DRAWS = 200
_MOST_THIN_WITHOUT_A_CLAIM = 8


@dataclass(frozen=True)
class Sampling:
    """The sampler's settings for its first attempt.

    If that does not converge, longer and more careful ones follow, up to a limit.

    Parameters
    ----------
    chains : int, default 4
        At least 2.
    tune : int, default 500
        The warm-up steps of each chain. At least 100.
    draws : int, default 1000
        The draws that are kept from each chain. At least 100.
    target_accept : float, default 0.8
        From 0.5 to below 1. A higher one gives smaller steps, and so fewer divergences.

    Examples
    --------
    Pass this to `fit` as `sampling=`, for more precise intervals.

    >>> hb.Sampling(draws=4000)
    Sampling(chains=4, tune=500, draws=4000, target_accept=0.8)
    """

    chains: int = 4
    tune: int = 500
    draws: int = 1000
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        if self.chains < 2 or self.tune < 100 or self.draws < 100 or not 0.5 <= self.target_accept < 1:
            raise InputError(
                "Sampling needs at least 2 chains, 100 tuning steps and 100 draws, "
                "and a target acceptance rate of at least 0.5 and below 1."
            )

    def run(self, blockwise: bool = False) -> Run:
        return Run(self.chains, self.tune, self.draws, self.target_accept, blockwise=blockwise)


class Shortcut(NamedTuple):
    """What a search knows of a learner that it chose, and that makes its many parameters affordable to sample."""

    guide: Draws | None
    """From an approximate posterior. Chains start around it."""
    incidental: Sequence[str]
    """Parameters that no one asked about. Each is judged, but none calls for a longer run."""
    carries_a_claim: bool
    """If not, it is not worth the longest attempts, which can take many minutes."""


@dataclass(frozen=True, eq=False)
class PosteriorFit:
    """One learner's hierarchical fit, as `Result.posterior_fits` holds it.

    Attributes
    ----------
    tree : xarray.DataTree
        Its groups are `posterior`, `sample_stats`, `log_likelihood`, `loo`, `log_prior`, `sensitivity`, `margins` and
        `unused`.

    Examples
    --------
    >>> fit = hb.load("hbelief-demo").posterior_fits["asymmetric"]
    >>> fit.tree.posterior.sizes["draw"]
    1000
    """

    tree: xr.DataTree
    trials: pd.DataFrame

    @cached_property
    def convergence(self) -> Convergence:
        """A posterior that was saved without its tail ESS gets it from its draws."""
        saved = Convergence(**json.loads(self.tree.sample_stats.attrs["convergence"]))
        if saved.ess_tail is None and saved.draws:
            return replace(saved, ess_tail=check_convergence(self.tree).ess_tail)
        return saved

    @property
    def run(self) -> Run:
        """The attempt that gave these draws."""
        return Run(**json.loads(self.tree.sample_stats.attrs["run"]))

    @cached_property
    def loo(self) -> pd.DataFrame:
        """Cross-validation, by the subject who was left out.

        Returns
        -------
        pandas.DataFrame
            Each subject's `elpd`, its diagnostics `pareto_k` and `integration_error`, and whether the model was
            `refitted` without them.

        Examples
        --------
        >>> round(float(hb.load("hbelief-demo").posterior_fits["asymmetric"].loo["elpd"].mean()), 1)
        -41.5
        """
        return self.tree["loo"].to_dataset().to_dataframe()

    @property
    def pareto_k_limit(self) -> float:
        return pareto_k_limit(self.convergence.draws)

    @property
    def unsettled_subjects(self) -> pd.Index:
        """Those with a high Pareto k and no refit."""
        return self.loo.index[(self.loo["pareto_k"] > self.pareto_k_limit) & ~self.loo["refitted"]]

    @property
    def imprecise_subjects(self) -> pd.Index:
        """Those whose integration error is too large, or unknown."""
        return self.loo.index[~(self.loo["integration_error"] <= MAX_INTEGRATION_ERROR)]

    @property
    def failures(self) -> list[str]:
        """The checks of sampling and of cross-validation that did not pass.

        Returns
        -------
        list of str
            Their names. `Verdict.failures` has the same in words.

        Examples
        --------
        >>> hb.load("hbelief-demo").posterior_fits["asymmetric"].failures
        []
        """
        failing = {"pareto_k": self.unsettled_subjects, "integration_error": self.imprecise_subjects}
        return self.convergence.failures + [name for name, subjects in failing.items() if len(subjects)]

    @property
    def effects(self) -> list[str]:
        """The names of the formulas' effects, and of any correlations."""
        posterior = self.tree["posterior"]
        return posterior["quantity"].to_numpy().tolist() if "effect" in posterior else []

    @property
    def margins(self) -> pd.DataFrame:
        """The population's means at each level of each predictor, and along each slope.

        Returns
        -------
        pandas.DataFrame
            By `quantity` and by the predictor's `value`, the `mean` and the 95% credible interval from `lower` to
            `upper`. It is empty if the fit has no formula.

        Examples
        --------
        The demo has no formula. The notebook on a group study shows this table for one that has.

        >>> hb.load("hbelief-demo").posterior_fits["asymmetric"].margins.empty
        True
        """
        return self.tree["margins"].to_dataset().to_dataframe() if "margins" in self.tree else pd.DataFrame()

    def unused(self, parameters: Sequence[str]) -> pd.DataFrame:
        """Flags by subject and parameter. A tree that was saved without these marks has none."""
        if "unused" not in self.tree:
            return pd.DataFrame(False, self.loo.index, list(parameters))
        return self.tree["unused"].to_dataset().to_dataframe()[list(parameters)]

    @cached_property
    def unmixed_subjects(self) -> pd.Series:
        """The subjects on whose own parameters the chains disagree.

        Returns
        -------
        pandas.Series
            Their R-hats, the worst first. Do not report these subjects' own estimates.

        Examples
        --------
        >>> hb.load("hbelief-demo").posterior_fits["asymmetric"].unmixed_subjects.to_dict()
        {}
        """
        if not self.convergence.subject_r_hat > MAX_SUBJECT_R_HAT:
            return pd.Series(dtype=float)
        r_hat = pd.Series(subjects_r_hat(self.tree), self.tree.posterior["subject"].to_numpy())
        return r_hat[r_hat > MAX_SUBJECT_R_HAT].sort_values(ascending=False)

    def draws_of(self, quantity: str) -> Floats:
        """The posterior draws of one quantity of the population.

        Parameters
        ----------
        quantity : str
            A parameter, a contrast or an effect, as `Result.summary` names it.

        Returns
        -------
        numpy.ndarray
            By chain and draw.

        Examples
        --------
        How probable is it that the rate for good news is more than 1.5 times that for bad news?

        >>> fit = hb.load("hbelief-demo").posterior_fits["asymmetric"]
        >>> round(float((fit.draws_of("alpha_pos") > 1.5 * fit.draws_of("alpha_neg")).mean()), 2)
        1.0
        """
        posterior = self.tree["posterior"].to_dataset()
        return np.array(posterior["effect"].sel(quantity=quantity) if quantity in self.effects else posterior[quantity])

    def is_reliable(self, quantity: str) -> bool:
        """By its own R-hat and ESS, and by the checks that bear on every quantity."""
        own, whole = self.summarise(quantity), self.convergence
        judged = replace(whole, r_hat=own["r_hat"], ess_bulk=own["ess_bulk"], ess_tail=own["ess_tail"])
        return not replace(judged, hidden_r_hat=float(np.fmax(whole.hidden_r_hat, whole.r_hat))).failures

    @cached_property
    def _summaries(self) -> dict[str, dict[str, float]]:
        return {}

    def summarise(self, quantity: str) -> dict[str, float]:
        """Kept, since a verdict and a report ask for each quantity's diagnostics many times."""
        if quantity not in self._summaries:
            self._summaries[quantity] = self._summary_of(quantity)
        return dict(self._summaries[quantity])

    def _summary_of(self, quantity: str) -> dict[str, float]:
        draws = self.draws_of(quantity)
        lower, upper = np.quantile(draws, INTERVAL)
        estimate = {"mean": draws.mean(), "lower": lower, "upper": upper, "p_positive": (draws > 0).mean()}
        return estimate | (self._saved_diagnostics.get(quantity) or diagnose(draws))

    @cached_property
    def _saved_diagnostics(self) -> dict[str, dict[str, float]]:
        """With these, a saved fit gives its verdict without importing ArviZ."""
        return json.loads(self.tree.sample_stats.attrs.get("diagnostics", "{}"))


def fit_posterior(
    log: ChoiceLog,
    likelihood: Likelihood,
    priors: Priors,
    sampling: Sampling,
    seed: int,
    progress: Progress = SILENT,
    hierarchy: Hierarchy | None = None,
    shortcut: Shortcut | None = None,
) -> PosteriorFit:
    name = likelihood.learner.name
    if not likelihood.learner.parameters:
        return _with_nothing_to_sample(log, likelihood, sampling)
    seed = seed_for(name, seed)
    with progress.bar(f"{name}: compiling"):
        sampler = Sampler(log, likelihood, priors, hierarchy)
    tree, run, convergence = _sample_until_converged(sampler, sampling, seed, progress, shortcut)
    hierarchy, posterior = sampler.hierarchy, tree.posterior.to_dataset()
    draws = draws_of(posterior, hierarchy)
    # Refits would be slow and no more trustworthy than a fit that did not converge.
    refits = None if convergence.failures else run
    tree["log_likelihood"], tree["loo"] = subject_loo(sampler, posterior, draws, refits, seed, progress)
    return completed(tree, run, convergence, log, likelihood, hierarchy, priors, progress)


def completed(
    tree: xr.DataTree, run: Run, convergence: Convergence, log: ChoiceLog, likelihood: Likelihood,
    hierarchy: Hierarchy, priors: Priors, progress: Progress,
) -> PosteriorFit:  # fmt: skip
    """With all that follows from the draws and their new-subject LOO, whoever sampled them."""
    tree.sample_stats.attrs.update(run=json.dumps(asdict(run)), convergence=json.dumps(asdict(convergence)))
    tree.sample_stats.attrs["diagnostics"] = json.dumps(diagnose_reported(tree))
    posterior, by_condition = tree.posterior.to_dataset(), likelihood.regrouped(hierarchy.design.conditions.of_lane)
    draws = draws_of(posterior, hierarchy)
    tree["loo"] = tree["loo"].to_dataset().merge(trial_loo(hierarchy, by_condition, draws, progress))
    tree["log_prior"] = log_prior(hierarchy, posterior, priors)
    tree["sensitivity"] = sensitivity(tree)
    if margins := summarise_margins(hierarchy, draws):
        tree["margins"] = margins
    tree["unused"] = _unused(log, by_condition, hierarchy, draws)
    tree["posterior"] = compacted(posterior, hierarchy)
    return PosteriorFit(tree, latents(log, likelihood.by_lane(), points_by_lane(hierarchy, draws, LATENT_DRAWS)))


def _unused(log: ChoiceLog, likelihood: Likelihood, hierarchy: Hierarchy, draws: Draws) -> xr.Dataset:
    """For each parameter, the subjects who use it in none of their conditions, at their posterior means."""
    by_condition = unused_at(likelihood, draws.thinned(LATENT_DRAWS).points(hierarchy).mean(axis=0))
    table = pd.DataFrame(by_condition.T, columns=hierarchy.learner.parameter_names)
    by_subject = table.groupby(hierarchy.design.conditions.subject).all()
    return xr.Dataset({name: ("subject", flags) for name, flags in by_subject.items()}, {"subject": log.subjects})


def sample_posterior(
    log: ChoiceLog,
    likelihood: Likelihood,
    priors: Priors,
    sampling: Sampling,
    seed: int,
    hierarchy: Hierarchy | None = None,
) -> tuple[xr.DataTree, Convergence]:
    """The draws alone, with no cross-validation: for studies that fit hundreds of simulated logs."""
    sampler = Sampler(log, likelihood, priors, hierarchy)
    tree, run, convergence = _sample_until_converged(sampler, sampling, seed, SILENT)
    tree.sample_stats.attrs["run"] = json.dumps(asdict(run))
    return tree, convergence


def _with_nothing_to_sample(log: ChoiceLog, likelihood: Likelihood, sampling: Sampling) -> PosteriorFit:
    """With no parameters, the likelihood is itself the prediction for a new subject."""
    points = np.empty((1, 0, len(log.subjects)))
    exact, zeros = likelihood.value(points)[0], np.zeros(len(log.subjects))
    loo = dict.fromkeys(("elpd", "trial_elpd"), exact) | dict.fromkeys(
        ("pareto_k", "shift", "integration_error"), zeros
    )
    loo |= {"refitted": zeros.astype(bool), "trial_high_k": zeros.astype(np.int64)}
    checks: dict[str, Any] = {"run": sampling.run(), "convergence": Convergence(np.nan, np.nan, np.nan, 0, 0)}
    coords = {"subject": log.subjects}
    groups = {
        "posterior": xr.Dataset(coords=coords),
        "sample_stats": xr.Dataset(attrs={name: json.dumps(asdict(check)) for name, check in checks.items()}),
        "log_likelihood": xr.Dataset({"choices": (("chain", "draw", "subject"), exact[None, None])}, coords),
        "loo": xr.Dataset({name: ("subject", values) for name, values in loo.items()}, coords),
    }
    return PosteriorFit(xr.DataTree.from_dict(groups), latents(log, likelihood, points))


def _sample_until_converged(
    sampler: Sampler, sampling: Sampling, seed: int, progress: Progress, shortcut: Shortcut | None = None
) -> Attempt[xr.DataTree]:
    guide, incidental, carries_a_claim = shortcut or (None, (), True)
    sample, first = sampler.attempts(seed, guide), sampling.run(blockwise=sampler.model is not None)

    def attempt(run: Run) -> tuple[xr.DataTree, Convergence]:
        description = f"{sampler.likelihood.learner.name}: sampling{'' if run == first else ' further'}"
        with progress.bar(description, run.iterations) as done:
            tree = sample(run, done)
        tree["posterior"] = with_quantities(tree.posterior.to_dataset(), sampler.hierarchy)
        return tree, check_convergence(tree, incidental)

    return until_converged(attempt, first, None if carries_a_claim else _MOST_THIN_WITHOUT_A_CLAIM)

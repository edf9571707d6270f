"""The fit of a model that was extended in PyMC: sampled here or by its author, and then treated as any other."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, listing, raise_if_out_of_memory
from hbelief._util.progress import Progress
from hbelief.inference.draws import with_quantities
from hbelief.inference.extension import Extension
from hbelief.inference.loo.extended import Predictor, flat_draws
from hbelief.inference.loo.integrate import Integral
from hbelief.inference.loo.subjects import leave_subjects_out, shortened
from hbelief.inference.posterior import PosteriorFit, Sampling, completed
from hbelief.inference.sampler.convergence import Convergence, check_convergence
from hbelief.inference.sampler.nuts import compile_for_nuts, run_nutpie
from hbelief.inference.sampler.runs import Run, until_converged
from hbelief.inference.sensitivity import sensitivity

_MOST_REPORTED = 50
"""Numbers of one added variable. A larger one is kept, but neither judged nor shown."""


def fit_extended(
    extension: Extension, given: object, sampling: Sampling, seed: int, progress: Progress
) -> tuple[PosteriorFit, list[str]]:
    """The fit, and the names of the added quantities among its effects. It is sampled unless draws are `given`."""
    hierarchy, responses, name = extension.hierarchy, extension.responses, extension.hierarchy.learner.name
    sample = _sampler(extension, progress)
    if given is None and extension.discrete:
        raise InputError(
            f"NUTS cannot sample {listing(own.name for own in extension.discrete)}, which is discrete. Sample the "
            "model with pm.sample, and pass its draws too."
        )
    seeds = count(seed)

    def attempt(run: Run) -> tuple[tuple[xr.DataTree, xr.Dataset, dict[str, Floats]], Convergence]:
        tree = sample(run, next(seeds), None) if given is None else extension.checked_draws(given)
        sampled = tree.posterior.to_dataset()
        added = _added_quantities(sampled.drop_vars(extension.own))
        tree["posterior"] = _with_effects(with_quantities(sampled[extension.own], hierarchy), added)
        return (tree, sampled, added), check_convergence(tree)

    (tree, sampled, added), run, convergence = until_converged(attempt, sampling.run(), None if given is None else 1)
    predictor = Predictor(extension, sampled, seed)
    with progress.bar(f"{name}: new-subject LOO", convergence.draws) as done:
        predictions = predictor.under(sampled, done)

    def refit(subject: int) -> Floats:
        without = sample(short := shortened(run), seed + 1 + subject, subject).posterior.to_dataset()
        return predictor.under(without).choices.log_likelihood[:, subject].reshape(short.chains, -1)

    integrals = list(map(Integral, *(values.T for values in predictions.choices)))
    can_refit = not (convergence.failures or extension.discrete)
    tree["log_likelihood"], tree["loo"] = leave_subjects_out(
        name, tree.posterior.to_dataset(), integrals, refit if can_refit else None, progress
    )
    # How given draws were tuned is not known.
    as_run = run if given is None else replace(run, chains=sampled.sizes["chain"], draws=sampled.sizes["draw"], tune=0)
    priors = extension.origin.priors
    fit = completed(tree, as_run, convergence, responses.log, responses.likelihood, hierarchy, priors, progress)
    _allow_for_added_terms(fit.tree, extension, sampled, predictions.added)
    fit.tree["posterior"] = fit.tree.posterior.to_dataset().merge(sampled.drop_vars(extension.own), compat="override")
    return fit, list(added)


def _sampler(extension: Extension, progress: Progress) -> Callable[[Run, int, int | None], xr.DataTree]:
    """Of all subjects' choices, or all but one's. It compiles when first called."""
    name, names = extension.hierarchy.learner.name, [*extension.free, *extension.derived]

    @cache
    def compiled() -> Any:
        with progress.bar(f"{name}: compiling"):
            return compile_for_nuts(extension.model, names)

    def sample(run: Run, seed: int, without: int | None) -> xr.DataTree:
        included = np.where(np.arange(len(extension.responses.log.subjects)) == without, 0.0, 1.0)
        model = compiled().with_data(included=included)
        try:
            with progress.bar(f"{name}: sampling", run.iterations) as done:
                return run_nutpie(model, names, run, seed, done)
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise InputError(f"Sampling the model failed: {reason}. Try model.debug() on what you added.") from error

    return sample


def _added_quantities(added: xr.Dataset) -> dict[str, Floats]:
    """(chain, draw) for each number that is no single subject's, named like `slope` or `weights[a]`."""
    found = {}
    for name, draws in added.items():
        if "subject" not in draws.dims and draws[0, 0].size <= _MOST_REPORTED:
            for place in np.ndindex(draws.shape[2:]):
                labels = ", ".join(str(draws[dim].values[at]) for dim, at in zip(draws.dims[2:], place, strict=True))
                found[f"{name}[{labels}]" if place else str(name)] = draws.to_numpy()[:, :, *place].astype(np.float64)
    return {name: values for name, values in found.items() if np.ptp(values) > 0}


def _with_effects(posterior: xr.Dataset, added: dict[str, Floats]) -> xr.Dataset:
    """Among the effects, they are judged, summarised and tested for their sensitivity to the priors."""
    if not added:
        return posterior
    own = {
        str(name): posterior["effect"].sel(quantity=name).to_numpy() for name in np.array(posterior.get("quantity", []))
    }
    effects = own | added
    posterior = posterior.drop_vars(["effect", "quantity"], errors="ignore").assign_coords(quantity=list(effects))
    return posterior.assign(effect=(("chain", "draw", "quantity"), np.stack(list(effects.values()), axis=-1)))


def _allow_for_added_terms(tree: xr.DataTree, extension: Extension, sampled: xr.Dataset, personal: Floats) -> None:
    """In the sensitivities, the added priors count among the priors, and the added observations in the likelihood."""
    flat, shape = flat_draws(sampled, extension.free), (sampled.sizes["chain"], sampled.sizes["draw"])

    def by_draw(terms: Floats) -> tuple[tuple[str, str], Floats]:
        return ("chain", "draw"), np.broadcast_to(terms.sum(axis=-1).ravel(), len(personal)).reshape(shape)

    densities = extension.densities(flat, flat["z"][:, None])
    observed = [own.name for own in extension.model.observed_RVs if own.name in densities]
    likelihoods = {name: by_draw(densities[name]) for name in observed if name not in extension.personal}
    tree["log_prior"] = (
        tree["log_prior"].to_dataset().assign({name: by_draw(densities[name]) for name in extension.with_fixed_priors})
    )
    whole = tree.copy()
    whole["log_likelihood"] = tree["log_likelihood"].to_dataset().assign(likelihoods | {"z": by_draw(personal)})
    tree["sensitivity"] = sensitivity(whole)

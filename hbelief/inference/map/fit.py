"""Per-subject maximum a posteriori fits and BIC, after Schubert, Jagadish, Binz and Schulz (2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd
from scipy.stats import qmc

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError
from hbelief._util.progress import SILENT, Progress
from hbelief.engine.latents import latents
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.optimise import maximise
from hbelief.inference.map.two_stage import COLUMNS, two_stage
from hbelief.inference.priors import Priors, parse_prior
from hbelief.inference.unused import unused_at
from hbelief.learners.contract import Learner
from hbelief.learners.parameters import Kind
from hbelief.logs.log import ChoiceLog
from hbelief.logs.scale import UNIT_SCALE, Scale

N_SCREENED = 512
N_STARTS = 32
UNUSED = "unused_parameters"
PUBLISHED_SPANS = (0.5, 2.0)
"""The paper's prior on beta was meant for outcomes whose span lies in this range."""

_SEARCHED_LINKS = {"unit": (-6.0, 5.0), "positive": (-3.0, 7.0), "real": (-5.0, 5.0)}
_SUBJECTS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class MapFit:
    table: pd.DataFrame
    """One row per subject. `unused_parameters` names those that their trials never use, with spaces between."""
    trials: pd.DataFrame
    effects: pd.DataFrame
    """The two-stage estimates of the formulas' effects."""

    def unused(self, parameters: Sequence[str]) -> pd.DataFrame:
        """Flags by subject and parameter. A table that was saved without these marks has none."""
        marks = self.table.set_index("subject").reindex(columns=[UNUSED], fill_value="")[UNUSED]
        return marks.str.get_dummies(" ").reindex(columns=list(parameters), fill_value=0).astype(bool)


def prior_follows_reward_units(scale: Scale) -> bool:
    """Whether the prior is on beta itself, as published, or else on beta times the span."""
    return PUBLISHED_SPANS[0] <= round(scale.span, 12) <= PUBLISHED_SPANS[1]


@cache
def _searched(kind: Kind, prior: str) -> tuple[float, float]:
    """The links to screen. A real parameter has no natural range, so its prior gives one."""
    if kind != "real":
        return _SEARCHED_LINKS[kind]
    grid = np.linspace(*_SEARCHED_LINKS[kind], 1001)
    density = parse_prior(prior).at(grid)
    likely = grid[density >= density.max() - 1]
    return likely[0] - 0.01, likely[-1] + 0.01


@dataclass(frozen=True, eq=False)
class MapObjective:
    """The log-posterior on the natural scale, with no Jacobian: links only keep the search within bounds."""

    likelihood: Likelihood
    priors: Priors

    def log_prior(self, natural: Floats) -> tuple[Floats, Floats]:
        scale = self.likelihood.lanes.scale
        unit = scale if prior_follows_reward_units(scale) else UNIT_SCALE
        total, gradient = np.zeros(natural.shape[::2]), np.empty_like(natural)
        for place, parameter in enumerate(self.likelihood.learner.parameters):
            density, slope = parse_prior(self.priors[f"{parameter.name}_map"]).density_and_slope(
                parameter.reported(natural[:, place], unit)
            )
            total += density
            gradient[:, place] = parameter.reported(slope, unit)
        return total, gradient

    def natural(self, links: Floats) -> Floats:
        parameters = self.likelihood.learner.parameters
        return np.stack([parameter.natural(links[:, place]) for place, parameter in enumerate(parameters)], axis=1)

    def __call__(self, links: Floats) -> tuple[Floats, Floats]:
        natural = self.natural(links)
        value, gradient = self.likelihood.value_and_gradient(natural)
        prior, prior_gradient = self.log_prior(natural)
        gradient = gradient + prior_gradient
        for place, parameter in enumerate(self.likelihood.learner.parameters):
            gradient[:, place] *= parameter.slope(links[:, place])
        usable = np.isfinite(value + prior + gradient.sum(axis=1))
        return np.where(usable, value + prior, -np.inf), np.where(usable[:, None], gradient, 0.0)

    def optimum(self) -> Floats:
        """Each subject's best parameters, (parameter, subject). The starts are fixed, so no seed is needed."""
        parameters, n_subjects = self.likelihood.learner.parameters, self.likelihood.lanes.n_subjects
        if not parameters:
            return np.empty((0, n_subjects))
        low, high = np.array(
            [own.usual_links or _searched(own.kind, self.priors[f"{own.name}_map"]) for own in parameters]
        ).T
        grid = qmc.scale(qmc.Sobol(len(parameters), rng=0).random(N_SCREENED), low, high)
        natural = self.natural(grid[:, :, None])
        screened = self.likelihood.value(natural.repeat(n_subjects, axis=2)) + self.log_prior(natural)[0]
        # The best points tend to share a basin, so half of the starts are the best of sixteen only.
        half = N_STARTS // 2
        screened = np.nan_to_num(screened, nan=-np.inf)
        of_sixteen = screened[: 16 * half].reshape(half, 16, -1).argmax(axis=1) + 16 * np.arange(half)[:, None]
        best = np.argsort(-screened[16 * half :], axis=0, kind="stable")[:half] + 16 * half
        with np.errstate(all="ignore"):
            links, values = maximise(self, grid[np.concatenate([best, of_sixteen])].swapaxes(1, 2))
        if not np.isfinite(values.max(axis=0)).all():
            name = self.likelihood.learner.name
            raise InputError(f"For some subject, learner {name!r} has no finite log-posterior and gradient anywhere.")
        return self.natural(np.take_along_axis(links, values.argmax(axis=0)[None, None], axis=0))[0]


def point_in(table: pd.DataFrame, learner: Learner, scale: Scale) -> Floats:
    """From a row of reported estimates for each subject, to (parameter, subject) as the learner sees them."""
    return np.array([parameter.as_seen(table[parameter.name].to_numpy(), scale) for parameter in learner.parameters])


def bic_of(likelihood: Likelihood, log_likelihood: Floats) -> Floats:
    return len(likelihood.learner.parameters) * np.log(likelihood.n_choices) - 2 * log_likelihood


def optima(likelihood: Likelihood, priors: Priors, progress: Progress = SILENT, what: str = "MAP") -> Floats:
    """(parameter, subject)."""
    n_subjects, found = likelihood.lanes.n_subjects, []
    with progress.bar(f"{likelihood.learner.name}: {what}", n_subjects) as done:
        for first in range(0, n_subjects, _SUBJECTS_AT_ONCE):
            subjects = np.arange(first, min(first + _SUBJECTS_AT_ONCE, n_subjects))
            found.append(MapObjective(likelihood.take(subjects), priors).optimum())
            done(subjects[-1] + 1)
    return np.hstack(found)


def effects_by_map(
    hierarchy: Hierarchy | None, likelihood: Likelihood, priors: Priors, optimum: Floats, progress: Progress = SILENT
) -> pd.DataFrame:
    """The two-stage estimates. Conditions are fitted apart, unless they are the subjects whose `optimum` is given."""
    if not (hierarchy and hierarchy.design.fixed_terms and likelihood.learner.parameters):
        return pd.DataFrame(columns=COLUMNS)
    split = likelihood.regrouped(hierarchy.design.conditions.of_lane)
    of_conditions = optimum if split is likelihood else optima(split, priors, progress, "MAP by condition")
    return two_stage(hierarchy, of_conditions, unused_at(split, of_conditions))


def fit_map(
    log: ChoiceLog,
    likelihood: Likelihood,
    priors: Priors,
    progress: Progress = SILENT,
    hierarchy: Hierarchy | None = None,
) -> MapFit:
    learner, natural = likelihood.learner, optima(likelihood, priors, progress)[None]
    effects = effects_by_map(hierarchy, likelihood, priors, natural[0], progress)
    log_likelihood = likelihood.value(natural)[0]
    unused = [" ".join(compress(learner.parameter_names, flags)) for flags in unused_at(likelihood, natural[0]).T]
    table = pd.DataFrame(
        {
            "subject": log.subjects,
            "learner": learner.name,
            "n_choices": likelihood.n_choices,
            "log_likelihood": log_likelihood,
            "log_posterior": log_likelihood + MapObjective(likelihood, priors).log_prior(natural)[0][0],
            "bic": bic_of(likelihood, log_likelihood),
        }
        | {
            parameter.name: parameter.reported(natural[0, place], log.scale)
            for place, parameter in enumerate(learner.parameters)
        }
        | {UNUSED: unused}
    )
    return MapFit(table, latents(log, likelihood, natural), effects)

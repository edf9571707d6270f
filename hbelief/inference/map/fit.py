"""Per-subject maximum a posteriori fits and BIC, after Schubert, Jagadish, Binz and Schulz (2024)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError
from hbelief._util.progress import SILENT, Progress
from hbelief.engine.code_cache import remembered
from hbelief.engine.latents import latents
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.optimise import Objective, maximise
from hbelief.inference.map.split import Split, split_of
from hbelief.inference.map.two_stage import COLUMNS, two_stage, two_stage_correlations
from hbelief.inference.priors import Priors, parse_prior
from hbelief.inference.unused import unused_at
from hbelief.learners.contract import Learner
from hbelief.learners.parameters import Kind
from hbelief.logs.log import ChoiceLog
from hbelief.logs.scale import UNIT_SCALE, Scale

N_SCREENED = 512
N_STARTS = 32
UNUSED, N_PARAMETERS = "unused_parameters", "n_parameters"
PUBLISHED_SPANS = (0.5, 2.0)
"""The paper's prior on beta was meant for outcomes whose span lies in this range."""

_SEARCHED_LINKS = {"unit": (-6.0, 5.0), "positive": (-3.0, 7.0), "real": (-5.0, 5.0)}
_SUBJECTS_AT_ONCE = 128
_AT_BOUND = 20.0
"""A link that stands for an infinite one."""


@dataclass(frozen=True, eq=False)
class MapFit:
    table: pd.DataFrame
    """One row per subject. `unused_parameters` names those that their trials never use, with spaces between."""
    trials: pd.DataFrame
    effects: pd.DataFrame
    """The two-stage estimates of the formulas' effects, and of the correlations."""
    conditions: pd.DataFrame | None = None
    """The estimates and marks for each condition, if a subject has several. `table` then has each one's means."""

    def unused(self, parameters: Sequence[str]) -> pd.DataFrame:
        """Flags by subject and parameter."""
        return unused_in(self.table, parameters)

    def points_by_lane(self, hierarchy: Hierarchy) -> Floats:
        """(1, parameter, lane), on the scale that the learner sees."""
        learner, lanes, of_lane = hierarchy.learner, hierarchy.design.lanes, hierarchy.design.conditions.of_lane
        table, row = (self.table, lanes.subject) if self.conditions is None else (self.conditions, of_lane)
        return point_in(table, learner, lanes.scale)[None, :, row]


def unused_in(table: pd.DataFrame, parameters: Sequence[str]) -> pd.DataFrame:
    """Flags by row and parameter. A table that was saved without these marks has none."""
    marks = table.set_index("subject").reindex(columns=[UNUSED], fill_value="")[UNUSED]
    return marks.str.get_dummies(" ").reindex(columns=list(parameters), fill_value=0).astype(bool)


def prior_follows_reward_units(scale: Scale) -> bool:
    """Whether the prior is on beta itself, as published, or else on beta times the span."""
    return PUBLISHED_SPANS[0] <= round(scale.span, 12) <= PUBLISHED_SPANS[1]


@cache
def _evenly_spread(size: int) -> Floats:
    """Points in the unit cube. They are kept, since importing `scipy.stats` takes longer than most MAP fits."""
    key = f"{size}_{N_SCREENED}_{scipy.__version__.replace('.', '_')}"
    return remembered("sobol", key, lambda: scipy.stats.qmc.Sobol(size, rng=0).random(N_SCREENED))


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
    prior_weights: Floats | None = None  # (parameter, subject)

    def log_prior(self, natural: Floats) -> tuple[Floats, Floats]:
        scale = self.likelihood.lanes.scale
        unit = scale if prior_follows_reward_units(scale) else UNIT_SCALE
        total, gradient = np.zeros(natural.shape[::2]), np.empty_like(natural)
        for place, parameter in enumerate(self.likelihood.learner.parameters):
            density, slope = parse_prior(self.priors[f"{parameter.name}_map"]).density_and_slope(
                parameter.reported(natural[:, place], unit)
            )
            weight = 1.0 if self.prior_weights is None else self.prior_weights[place]
            total += weight * density
            gradient[:, place] = weight * parameter.reported(slope, unit)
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

    def value(self, links: Floats) -> Floats:
        """With no gradient. `links` may have one column for all subjects."""
        natural = self.natural(links)
        everyone = np.broadcast_to(natural, (*natural.shape[:2], self.likelihood.lanes.n_subjects))
        return self.likelihood.value(everyone) + self.log_prior(natural)[0]

    def optimum(self) -> Floats:
        """Each subject's best parameters, (parameter, subject)."""
        if not (n_parameters := len(self.likelihood.learner.parameters)):
            return np.empty((0, self.likelihood.lanes.n_subjects))
        return self.natural(self._best(self, self._starts(range(n_parameters), self.value)))[0]

    def optimum_with(self, split: Split, likely: Sequence[Floats]) -> Floats:
        """(parameter, condition), where the likelihood's units are conditions. `likely` links are further starts."""

        def objective(free: Floats) -> tuple[Floats, Floats]:
            value, gradient = self(split.links(free))
            return split.by_subject(value), split.pulled_back(gradient)

        def value(free: Floats) -> Floats:
            return split.by_subject(self.value(split.links(free.repeat(split.subject[-1] + 1, axis=2))))

        starts = np.concatenate([list(map(split.near, likely)), self._starts(split.parameter, value)])
        return self.natural(split.links(self._best(objective, starts)))[0]

    def _starts(self, places: Iterable[int], value: Callable[[Floats], Floats]) -> Floats:
        """(start, place, subject) links of the parameters in these places. They are fixed, so no seed is needed."""
        parameters = [self.likelihood.learner.parameters[place] for place in places]
        low, high = np.array(
            [own.usual_links or _searched(own.kind, self.priors[f"{own.name}_map"]) for own in parameters]
        ).T
        grid = low + _evenly_spread(len(parameters)) * (high - low)
        # The best points tend to share a basin, so half of the starts are the best of sixteen only.
        half = N_STARTS // 2
        screened = np.nan_to_num(value(grid[:, :, None]), nan=-np.inf)
        of_sixteen = screened[: 16 * half].reshape(half, 16, -1).argmax(axis=1) + 16 * np.arange(half)[:, None]
        best = np.argsort(-screened[16 * half :], axis=0, kind="stable")[:half] + 16 * half
        return grid[np.concatenate([best, of_sixteen])].swapaxes(1, 2)

    def _best(self, objective: Objective, starts: Floats) -> Floats:
        with np.errstate(all="ignore"):
            links, values = maximise(objective, starts)
        if not np.isfinite(values.max(axis=0)).all():
            name = self.likelihood.learner.name
            raise InputError(f"For some subject, learner {name!r} has no finite log-posterior and gradient anywhere.")
        return np.take_along_axis(links, values.argmax(axis=0)[None, None], axis=0)


def point_in(table: pd.DataFrame, learner: Learner, scale: Scale) -> Floats:
    """From a row of reported estimates for each subject, to (parameter, subject) as the learner sees them."""
    return np.array([parameter.as_seen(table[parameter.name].to_numpy(), scale) for parameter in learner.parameters])


def bic_of(n_parameters: Integers | int, n_choices: Integers, log_likelihood: Floats) -> Floats:
    return n_parameters * np.log(n_choices) - 2 * log_likelihood


def _in_batches(work: Callable[[Integers], Floats], n_subjects: int, progress: Progress, what: str) -> Floats:
    found = []
    with progress.bar(what, n_subjects) as done:
        for first in range(0, n_subjects, _SUBJECTS_AT_ONCE):
            subjects = np.arange(first, min(first + _SUBJECTS_AT_ONCE, n_subjects))
            found.append(work(subjects))
            done(subjects[-1] + 1)
    return np.hstack(found)


def optima(likelihood: Likelihood, priors: Priors, progress: Progress = SILENT, what: str = "MAP") -> Floats:
    """(parameter, subject)."""
    return _in_batches(
        lambda subjects: MapObjective(likelihood.take(subjects), priors).optimum(),
        likelihood.lanes.n_subjects,
        progress,
        f"{likelihood.learner.name}: {what}",
    )


class _Estimates(NamedTuple):
    """Of each condition. With no `split`, those are the subjects."""

    objective: MapObjective
    natural: Floats  # (parameter, condition)
    unused: Flags  # (parameter, condition)
    split: Split | None

    @property
    def scores(self) -> Floats:
        """Each subject's log-likelihood and log-prior."""
        point = self.natural[None]
        scores = np.vstack([self.objective.likelihood.value(point), self.objective.log_prior(point)[0]])
        return self.split.by_subject(scores) if self.split else scores

    def bic(self, likelihood: Likelihood) -> Floats:
        """A split parameter counts once for each of its free values."""
        n_parameters = self.split.n_free if self.split else len(likelihood.learner.parameters)
        return bic_of(n_parameters, likelihood.n_choices, self.scores[0])


def _estimates(
    hierarchy: Hierarchy | None, likelihood: Likelihood, priors: Priors, optimum: Floats, progress: Progress
) -> _Estimates:
    """`optimum` is each subject's, with every parameter shared between their conditions."""
    learner = likelihood.learner
    if not (hierarchy and hierarchy.design.splits_subjects and learner.parameters):
        return _Estimates(MapObjective(likelihood, priors), optimum, unused_at(likelihood, optimum), None)
    split, by_condition = split_of(hierarchy), likelihood.regrouped(hierarchy.design.conditions.of_lane)
    # The best fit tends to lie near one of the two that share all and nothing, whose searches are smaller.
    with np.errstate(all="ignore"):
        likely = [
            np.array([parameter.link(own) for parameter, own in zip(learner.parameters, natural, strict=True)])
            for natural in (optimum[:, split.subject], optima(by_condition, priors, progress, "MAP by condition"))
        ]

    def of_batch(subjects: Integers) -> Floats:
        conditions, own = split.conditions_of(subjects), split.take(subjects)
        starts = [np.nan_to_num(links[:, conditions], posinf=_AT_BOUND, neginf=-_AT_BOUND) for links in likely]
        return MapObjective(by_condition.take(conditions), priors, own.leverage).optimum_with(own, starts)

    natural = _in_batches(of_batch, likelihood.lanes.n_subjects, progress, f"{learner.name}: MAP of all conditions")
    unused = split.uninformed(unused_at(by_condition, natural))
    return _Estimates(MapObjective(by_condition, priors, split.leverage), natural, unused, split)


def estimates_by_condition(hierarchy: Hierarchy | None, likelihood: Likelihood, priors: Priors) -> tuple[Floats, Flags]:
    """(parameter, condition) as `fit_map` gives them, and which are unused. With no hierarchy, of each subject."""
    found = _estimates(hierarchy, likelihood, priors, optima(likelihood, priors), SILENT)
    return found.natural, found.unused


def bic_and_effects(
    hierarchy: Hierarchy, likelihood: Likelihood, priors: Priors, optimum: Floats
) -> tuple[Floats, pd.DataFrame]:
    """As `fit_map` gives them, from each subject's `optimum` with every parameter shared."""
    found = _estimates(hierarchy, likelihood, priors, optimum, SILENT)
    return found.bic(likelihood), _two_stage(hierarchy, found)


def _two_stage(hierarchy: Hierarchy | None, found: _Estimates) -> pd.DataFrame:
    if not (hierarchy and hierarchy.design.fixed_terms and hierarchy.learner.parameters):
        return pd.DataFrame(columns=COLUMNS)
    tables = [analysis(hierarchy, found.natural, found.unused) for analysis in (two_stage, two_stage_correlations)]
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def fit_map(
    log: ChoiceLog,
    likelihood: Likelihood,
    priors: Priors,
    progress: Progress = SILENT,
    hierarchy: Hierarchy | None = None,
) -> MapFit:
    """Where a predictor varies within subjects, the parameters that its formula names differ with it."""
    learner = likelihood.learner
    found = _estimates(hierarchy, likelihood, priors, optima(likelihood, priors, progress), progress)
    (_, natural, unused, split), (log_likelihood, log_prior) = found, found.scores

    def columns(natural: Floats, unused: Flags) -> dict[str, object]:
        pairs = zip(learner.parameters, natural, strict=True)
        estimates = {parameter.name: parameter.reported(values, log.scale) for parameter, values in pairs}
        return estimates | {UNUSED: [" ".join(compress(learner.parameter_names, flags)) for flags in unused.T]}

    if hierarchy and split:
        conditions = pd.DataFrame({"subject": np.array(log.subjects)[split.subject]} | columns(natural, unused))
        trials = latents(log, likelihood.by_lane(), natural[None, :, hierarchy.design.conditions.of_lane])
        n_informed = split.by_subject(~unused)
        # A subject's mean leaves out the values that are only the prior's mode, unless all of them are.
        counted = ~unused | (n_informed == 0)[:, split.subject]
        means = split.by_subject(natural * counted) / split.by_subject(counted)
        of_subjects = {N_PARAMETERS: split.n_free} | columns(means, n_informed == 0)
    else:
        conditions, trials, of_subjects = None, latents(log, likelihood, natural[None]), columns(natural, unused)
    table = {
        "subject": log.subjects,
        "learner": learner.name,
        "n_choices": likelihood.n_choices,
        "log_likelihood": log_likelihood,
        "log_posterior": log_likelihood + log_prior,
        "bic": found.bic(likelihood),
    }
    return MapFit(pd.DataFrame(table | of_subjects), trials, _two_stage(hierarchy, found), conditions)

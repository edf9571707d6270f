"""Fitting learners to choice probabilities themselves.

No choice was drawn, so the cross-entropy is no likelihood, and it gives neither standard errors nor a BIC. What is left
to chance is which histories were shown. So each set is left out in turn: the spread of those fits gives a jackknife
interval, and the set that was left out gives a fair comparison of learners.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy.special import expit, log_expit, xlogy

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.progress import Progress
from hbelief.experiments.probing.odds import Odds
from hbelief.inference.intervals import t_test
from hbelief.inference.map.optimise import maximise
from hbelief.inference.probing.surprises import ESTIMATE, over_sets
from hbelief.logs.scale import Scale

FIT_COLUMNS = ["learner", "n_parameters", "divergence", "held_out", "explained", "excess", "lower", "upper"]
PARAMETER_COLUMNS = ["learner", "quantity", *ESTIMATE]
_MOST_FOLDS = 24
_N_STARTS = 16
_START_WITHIN = 2.5
"""On the link scale. Further out the gradient fades, and a fit that began there would not come back."""
_NO_EFFECT = 1e-7
"""In nats for each history."""


class Targets(NamedTuple):
    """For each history, its set and the bounds of its log-odds. They are equal unless a probability was censored."""

    set: Integers
    at_least: Floats
    at_most: Floats

    @property
    def known(self) -> Flags:
        """Whether anything is."""
        return (self.at_least > -np.inf) | (self.at_most < np.inf)

    def divergence(self, log_odds: Floats) -> tuple[Floats, Floats]:
        """The cross-entropy less the agent's own entropy, and its slope. It is 0 anywhere within the bounds."""
        nearest = log_odds.clip(self.at_least, self.at_most)
        target, other = expit(nearest), expit(-nearest)
        cross_entropy = -target * log_expit(log_odds) - other * log_expit(-log_odds)
        return np.maximum(cross_entropy + xlogy(target, target) + xlogy(other, other), 0), expit(log_odds) - target


def targets_in(probabilities: pd.DataFrame) -> Targets:
    """The mean log-odds over wordings. That cancels a liking for a letter or a place, which a mean of probabilities
    would turn into a lapse."""
    by_history = probabilities.groupby("history")
    least, most = (by_history[name].mean(skipna=False).to_numpy() for name in ("at_least", "at_most"))
    return Targets(by_history["set"].first().to_numpy(), np.fmax(least, -np.inf), np.fmin(most, np.inf))


@dataclass(frozen=True, eq=False)
class _Fitter:
    """`links` are (start, parameter, fold), and `weights` (fold, history)."""

    odds: Odds
    targets: Targets

    def _points(self, links: Floats) -> Floats:
        natural = np.empty_like(links)
        for place, parameter in enumerate(self.odds.learner.parameters):
            natural[:, place] = parameter.natural(links[:, place])
        flat = natural.swapaxes(1, 2).reshape(len(links) * links.shape[2], links.shape[1], 1)
        return flat.repeat(len(self.targets.set), axis=2)

    def divergences(self, links: Floats) -> Floats:
        """(fold, history), of (parameter, fold) links."""
        return self.targets.divergence(self.odds.value(self._points(links[None])))[0]

    def _objective(self, weights: Floats, links: Floats) -> tuple[Floats, Floats]:
        log_odds, gradient = self.odds.value_and_gradient(self._points(links))
        divergence, slope = self.targets.divergence(log_odds.reshape(len(links), *weights.shape))
        value = -(divergence * weights).sum(axis=2)
        gradient = -np.einsum(
            "sfph,sfh->spf", gradient.reshape(len(links), len(weights), -1, weights.shape[1]), slope * weights
        )
        for place, parameter in enumerate(self.odds.learner.parameters):
            gradient[:, place] *= parameter.slope(links[:, place])
        usable = np.isfinite(value + gradient.sum(axis=1))
        return np.where(usable, value, -np.inf), np.where(usable[:, None], gradient, 0.0)

    def _best(self, starts: Floats, weights: Floats) -> Floats:
        with np.errstate(all="ignore"):
            links, values = maximise(partial(self._objective, weights), starts.repeat(len(weights), axis=2))
        return np.take_along_axis(links, values.argmax(axis=0)[None, None], axis=0)[0]

    def links(self, weights: Floats) -> Floats:
        """(parameter, 1 + fold): fitted to all histories, and then to each fold's."""
        if not (size := len(self.odds.learner.parameters)):
            return np.empty((0, 1 + len(weights)))
        starts = _START_WITHIN * (2 * scipy.stats.qmc.Sobol(size, rng=0).random(_N_STARTS) - 1)
        best = self._best(starts[:, :, None], np.ones_like(weights[:1]))
        return np.hstack([best, self._best(np.stack([best, best.clip(-_START_WITHIN, _START_WITHIN)]), weights)])

    def estimates(self, links: Floats, scale: Scale) -> dict[str, Floats]:
        """For each column of `links`. One that changes nothing, as a trace's rate where its weight is 0, is NaN."""
        learner, fitted, found = self.odds.learner, self.divergences(links[:, :1]).mean(), {}
        for place, parameter in enumerate(learner.parameters):
            moved = links[:, [0, 0]]
            moved[place] = -1, 1
            matters = np.abs(self.divergences(moved).mean(axis=1) - fitted).max() > _NO_EFFECT
            found[parameter.name] = np.where(
                matters, parameter.reported(parameter.natural(links[place]), scale), np.nan
            )
        return {pair.name: found[pair.first] - found[pair.second] for pair in learner.contrasts} | found


def fit_probabilities(
    learners: Sequence[Odds], targets: Targets, scale: Scale, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The learners from the nearest to the furthest, and their parameters."""
    known = targets.known
    fold = np.searchsorted(np.unique(targets.set[known]), targets.set) % _MOST_FOLDS * known
    weights = (fold != np.arange(fold.max() + 1)[:, None]).astype(float)
    rows, held_out, parameters = [], {}, []
    with progress.bar("Fitting learners to the probabilities", len(learners)) as done:
        for number, odds in enumerate(learners, 1):
            fitter, learner = _Fitter(odds, targets), odds.learner
            divergences = fitter.divergences(links := fitter.links(weights))
            held_out[learner.name] = divergences[1 + fold, np.arange(len(fold))][known]
            rows.append((learner.name, len(links), divergences[0, known].mean(), held_out[learner.name].mean()))
            bounds = {parameter.name: parameter.bounds for parameter in learner.parameters}
            for pair in learner.contrasts:
                bounds[pair.name] = tuple(np.subtract(bounds[pair.first], bounds[pair.second][::-1]))
            for name, values in fitter.estimates(links, scale).items():
                parameters.append((learner.name, name, values[0], *_jackknife(values).clip(*bounds[name])))
            done(number)
    fits = pd.DataFrame(rows, columns=FIT_COLUMNS[:4]).sort_values("held_out", kind="stable", ignore_index=True)
    by_chance = targets.divergence(np.zeros(len(fold)))[0][known].mean()
    fits["explained"] = 1 - fits["held_out"] / by_chance if by_chance > _NO_EFFECT else np.nan
    nearest, sets = held_out[fits["learner"][0]], pd.Series(targets.set[known])
    excesses = pd.DataFrame(over_sets(pd.Series(held_out[name] - nearest), sets) for name in fits["learner"])
    fits[["excess", "lower", "upper"]] = excesses[ESTIMATE]
    return fits, pd.DataFrame(parameters, columns=PARAMETER_COLUMNS)


def _jackknife(values: Floats) -> Floats:
    """The ends of the interval, from the estimate and then each fold's."""
    degrees = len(values) - 2
    found = t_test(values[0], values[1:].std() * np.sqrt(degrees), degrees)
    return np.array([found["lower"], found["upper"]])

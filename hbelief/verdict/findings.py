"""One quantity under one learner, as each method estimates it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hbelief.inference.intervals import INTERVAL, sign_of

if TYPE_CHECKING:
    from hbelief.results.result import Result

MIN_SUBJECTS = 5
"""With fewer, the spread between subjects is too uncertain to rank learners or speak of a population."""
TOO_FEW = f"a claim about a population takes at least {MIN_SUBJECTS} subjects"


class Estimate(NamedTuple):
    """A mean and its 95% interval. Printing it gives both in words.

    Attributes
    ----------
    mean, lower, upper : float
        The interval is a credible one, unless it comes from MAP estimates alone: then it is a confidence interval.
    trusted : bool
        Whether it has an interval, and passed its diagnostics.

    Examples
    --------
    >>> mean, lower, upper, trusted = hb.load("hbelief-demo").verdict.estimate
    >>> f"{mean:.2f} [{lower:.2f}, {upper:.2f}]"
    '0.21 [0.13, 0.29]'
    """

    mean: float
    lower: float
    upper: float
    trusted: bool

    @property
    def sign(self) -> int:
        """The side of 0 on which the interval lies.

        Returns
        -------
        int
            1 or -1. It is 0 unless the interval can be trusted and excludes 0.

        Examples
        --------
        >>> hb.load("hbelief-demo").verdict.estimate.sign
        1
        """
        return sign_of(self.lower, self.upper) if self.trusted else 0

    def __str__(self) -> str:
        if np.isnan(self.mean):
            return "unknown"
        # An effect for each unit of a predictor can be tiny.
        style = ".3f" if np.nanmax(np.abs([self.mean, self.lower, self.upper])) >= 0.01 else ".2g"
        interval = f" (95% interval {self.lower:{style}} to {self.upper:{style}})" if np.isfinite(self.lower) else ""
        return f"{self.mean:{style}}{interval}"


class Finding(NamedTuple):
    learner: str
    quantity: str
    map: Estimate | None
    posterior: Estimate | None

    @property
    def estimate(self) -> Estimate:
        """The one that the verdict rests on."""
        return next(found for found in (self.posterior, self.map) if found)


def sign_for_population(lower: float, upper: float, converged: bool, n_subjects: int) -> int:
    """The sign that an interval of a mean over subjects supports, or 0."""
    return sign_of(lower, upper) if converged and n_subjects >= MIN_SUBJECTS else 0


def name_in_prose(result: Result, learner: str, quantity: str) -> str:
    """As in "the inverse temperature"."""
    return "the " + next(record for record in result.learners if record.name == learner).called(quantity).name


def finding_of(result: Result, learner: str, quantity: str) -> Finding:
    """Of the population or, for a contrast in a log of one subject, of that subject."""

    def estimate(summary: pd.DataFrame, trusted: bool) -> Estimate:
        row = summary.set_index(["learner", "quantity"]).loc[learner, quantity]
        return Estimate(row["mean"], row["lower"], row["upper"], trusted and bool(np.isfinite(row["lower"])))

    by_map, by_posterior = estimate(result.map_summary, True) if result.map_fits else None, None
    if fit := result.posterior_fits.get(learner):
        by_posterior = estimate(result.summary, fit.is_reliable(quantity))
        if len(result.log.subjects) == 1 and quantity not in fit.effects:
            own = fit.tree.posterior[f"{quantity}_subject"].to_numpy()
            lower, upper = np.quantile(own, INTERVAL)
            by_posterior = Estimate(own.mean(), lower, upper, by_posterior.trusted and fit.unmixed_subjects.empty)
    return Finding(learner, quantity, by_map, by_posterior)

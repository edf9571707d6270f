"""Whether fitted subjects' bias pays: the numbers, their reading, and the page."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from hbelief._util.errors import counted
from hbelief._util.files import claimed, write_csv
from hbelief._util.numerals import number
from hbelief.inference.intervals import INTERVAL, t_test
from hbelief.normative.adaptive_figure import on_the_landscape
from hbelief.normative.batches import mean_and_error
from hbelief.normative.figures import digits_for
from hbelief.normative.fitted import Fitted
from hbelief.report.charts.files import embed
from hbelief.report.rendering import write_page
from hbelief.verdict.findings import MIN_SUBJECTS, TOO_FEW, sign_for_population

FILES = ("adaptive.csv", "adaptive-subjects.csv", "adaptive.html")
BASELINES = {"best": "the best unbiased learner", "matched": "an unbiased learner with their mean rate"}


@dataclass(frozen=True, eq=False, repr=False)
class Adaptiveness:
    """What `adaptiveness` found. Printing it gives the findings in words. All rewards are per free choice.

    Attributes
    ----------
    landscape : xarray.Dataset
        A `sweep` over the pair of rates, with the other parameters at the population's means.

    Examples
    --------
    >>> found = hb.normative.adaptiveness("hbelief-demo", draws=40, runs=40, workers=1)
    >>> dict(found.landscape["reward"].sizes)
    {'alpha_pos': 25, 'alpha_neg': 25}
    """

    fitted: Fitted
    rewards: xr.Dataset
    """`fitted`, `best` and `matched` by (draw, batch); each `_subject` and `best_rate`, by (draw, subject)."""
    landscape: xr.Dataset
    finding: str
    """The fit's own headline."""
    log_hash: str

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The subjects' mean gain over each unbiased counterpart.

        Returns
        -------
        pandas.DataFrame
            By baseline, the `reward`, the `baseline_reward` and the `gain`. The 95% interval from `lower` to `upper`
            includes the simulation's error. It is a credible interval or, for a MAP fit, a confidence interval.

        Examples
        --------
        This is what a hundred choices earn.

        >>> found = hb.normative.adaptiveness("hbelief-demo", draws=40, runs=40, workers=1)
        >>> (100 * found.summary[["reward", "baseline_reward"]]).round(1)
                  reward  baseline_reward
        baseline
        best        28.7             28.8
        matched     28.7             28.7
        """
        rows = []
        for name in BASELINES:
            by_draw, error = mean_and_error(self.rewards["fitted"] - self.rewards[name])
            gain, lower, upper = float(by_draw.mean()), np.nan, np.nan
            if self.fitted.by_posterior:
                normal = xr.DataArray(stats.norm.ppf(np.linspace(0.005, 0.995, 100)), dims="error")
                lower, upper = np.quantile(by_draw + error * normal, INTERVAL)
            elif (gains := self.subjects[f"gain_over_{name}"]).size > 1:
                found = t_test(gain, np.hypot(gains.sem(), error.item()), len(gains) - 1)
                lower, upper = found["lower"], found["upper"]
            rewards = {
                "reward": float(self.rewards["fitted"].mean()),
                "baseline_reward": float(self.rewards[name].mean()),
            }
            rows.append({"baseline": name, **rewards, "gain": gain, "lower": lower, "upper": upper})
        return pd.DataFrame(rows).set_index("baseline")

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """What each subject earns.

        Returns
        -------
        pandas.DataFrame
            Their parameters, `reward`, `best_unbiased_rate`, `gain_over_best` and `gain_over_matched`, as means over
            the draws.

        Examples
        --------
        >>> found = hb.normative.adaptiveness("hbelief-demo", draws=40, runs=40, workers=1)
        >>> found.subjects[["alpha_pos", "alpha_neg", "reward"]].mean().round(2).to_dict()
        {'alpha_pos': 0.4, 'alpha_neg': 0.17, 'reward': 0.29}
        """
        columns = {"reward": self.rewards["fitted_subject"], "best_unbiased_rate": self.rewards["best_rate"]}
        columns |= {f"gain_over_{name}": columns["reward"] - self.rewards[f"{name}_subject"] for name in BASELINES}
        return self.fitted.subjects.assign(columns).mean("draw").to_dataframe()

    def sign(self, baseline: str = "best") -> int:
        """Whether the subjects earn more or less than an unbiased counterpart.

        Parameters
        ----------
        baseline : {"best", "matched"}, default "best"
            The counterpart with the rate that earns most, or with the mean of the subject's rates.

        Returns
        -------
        int
            1 for a gain, -1 for a loss, and 0 where the fit cannot tell.

        Examples
        --------
        >>> result = hb.fit("hbelief-demo/choices.csv", "asymmetric", task="partial", method="map")
        >>> found = hb.normative.adaptiveness(result, workers=1)
        >>> found.sign()
        -1
        """
        row = self.summary.loc[baseline]
        return sign_for_population(row["lower"], row["upper"], self.fitted.converged, len(self.subjects))

    @property
    def headline(self) -> str:
        """The finding in a sentence.

        Returns
        -------
        str
            It is about the best unbiased learner.

        Examples
        --------
        >>> result = hb.fit("hbelief-demo/choices.csv", "asymmetric", task="partial", method="map")
        >>> found = hb.normative.adaptiveness(result, workers=1)
        >>> print(found.headline)
        The subjects earn less than the best unbiased learner.
        """
        if not self.sign():
            return f"Cannot tell whether the subjects earn more or less than {BASELINES['best']}."
        return f"The subjects earn {'more' if self.sign() > 0 else 'less'} than {BASELINES['best']}."

    @property
    def sentences(self) -> list[str]:
        scale = self.fitted.task.scale
        shown = partial(number, digits=digits_for(scale.span, 5))
        earned = shown(self.summary["reward"].iloc[0])
        sentences = [f"Simulated as {self.fitted.learner.name}, they earn {earned} per free choice."]
        for name, row in self.summary.iterrows():
            interval = (
                f" (95% interval {shown(row['lower'])} to {shown(row['upper'])})" if np.isfinite(row["lower"]) else ""
            )
            sentences.append(
                f"Against {BASELINES[name]}, the difference is {shown(row['gain'])}{interval}, "
                f"or {number(scale.difference_as_seen(100 * row['gain']), 1)} wins in 100 choices."
            )
        if self.sign("best") < 0 < self.sign("matched"):
            sentences.append("So the bias helps at their speed of learning, but another speed would help more.")
        elif self.sign("best") < 0 == self.sign("matched"):
            sentences.append("So another speed of learning would help, while the bias itself has no clear effect.")
        elif self.sign("matched"):
            sentences.append(f"So the bias itself {'earns' if self.sign('matched') > 0 else 'costs'} reward.")
        if (learner := self.fitted.learner).base:
            sentences.append(
                "The best unbiased learner may drop their add-ons, while the other keeps them. Under plain "
                f"{learner.base.name} their rates differ, and the answer can too."
            )
        return sentences

    @property
    def paragraphs(self) -> list[str]:
        """The evidence for the finding.

        Returns
        -------
        list of str
            One for each baseline, one for what follows, and one on whether there is a bias at all.

        Examples
        --------
        >>> found = hb.normative.adaptiveness("hbelief-demo", draws=40, runs=40, workers=1)
        >>> print(found.paragraphs[-1])
        This takes the fitted rates at face value. ...
        """
        earned, best, matched, *rest = self.sentences
        premise = f"This takes the fitted rates at face value. On whether there is a bias at all: “{self.finding}”"
        return [f"{earned} {best}", matched, *([" ".join(rest)] if rest else []), premise]

    @property
    def notes(self) -> list[str]:
        """Whatever was left out, or limits the finding.

        Returns
        -------
        list of str
            Such as a fit that has no posterior, or did not converge.

        Examples
        --------
        >>> result = hb.fit("hbelief-demo/choices.csv", "asymmetric", task="partial", method="map")
        >>> print(*hb.normative.adaptiveness(result, runs=40, workers=1).notes)
        The fit has no posterior, so each subject's MAP estimates were treated as exact.
        """
        notes = list(self.fitted.notes)
        if not self.fitted.converged:
            notes.append("The fit's chains did not converge, so these numbers are not reliable.")
        if len(self.subjects) < MIN_SUBJECTS:
            notes.append(f"Nothing is concluded from {counted(len(self.subjects), 'subject')}: {TOO_FEW}.")
        if not self.fitted.by_posterior:
            notes.append("The fit has no posterior, so each subject's MAP estimates were treated as exact.")
        return notes

    def write(self, summary: Path, subjects: Path, page: Path) -> None:
        write_csv(self.summary.reset_index(), summary)
        write_csv(self.subjects.reset_index(), subjects)
        write_page("adaptive.html", page, found=self, figure=embed(on_the_landscape(self)), baselines=BASELINES)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write `adaptive.html`, `adaptive.csv` and `adaptive-subjects.csv`.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.
        overwrite : bool, default False
            Replace those files.

        Returns
        -------
        pathlib.Path
            That folder.

        Examples
        --------
        >>> found = hb.normative.adaptiveness("hbelief-demo", draws=40, runs=40, workers=1)
        >>> sorted(file.name for file in found.save("pays").glob("adaptive*"))
        ['adaptive-subjects.csv', 'adaptive.csv', 'adaptive.html']
        """
        with claimed(folder, FILES, overwrite) as paths:
            self.write(*paths)
        return Path(folder)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.paragraphs, *(f"Note: {note}" for note in self.notes)])

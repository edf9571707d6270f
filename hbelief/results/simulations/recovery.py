"""What `recover` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import pandas as pd

from hbelief.checks.candidates import Candidate
from hbelief.checks.recovery import parameter_recovery
from hbelief.checks.roster import Roster
from hbelief.inference.posterior import Sampling
from hbelief.report.simulation_pages import write_recovery
from hbelief.results.simulations.simulation import Simulation
from hbelief.verdict.power import verdict_power_in
from hbelief.verdict.power_curve import Curves, curves_of, sample_sizes_in
from hbelief.verdict.power_wording import on_power
from hbelief.verdict.recovery import confusion_in, on_recovery, power_in

_TABLES = ("verdict_power", "sample_sizes", "verdicts", "parameters", "confusion", "power", "replicates")


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Simulation):
    """What `recover` found. Printing it gives the conclusion and the recovery of the parameters.

    `verdict_power` and `sample_sizes` sum up `verdicts`. `parameters`, `confusion` and `power` sum up `replicates`.

    Attributes
    ----------
    replicates : pandas.DataFrame
        Each estimate of a single learner, beside its truth. Subject 0 is the population.
    verdicts : pandas.DataFrame
        For each study and question, the sign that is `claimed` after a search for rivals.
    size : tuple of int
        The subjects and trials at which recovery was measured.
    seed : int
        As it was given.
    notes : list of str
        Whatever was left out or changed.

    Examples
    --------
    >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
    >>> recovery.size
    (20, 96)
    """

    TABLES: ClassVar = {f"{name}.csv": name for name in _TABLES}

    verdicts: pd.DataFrame
    roster: Roster
    populations: Mapping[Candidate, str]
    size: tuple[int, int]
    source: str | None
    """Names the task, if there was no log."""
    sampling: Sampling

    @cached_property
    def verdict_power(self) -> pd.DataFrame:
        """The power of the verdict, with its search for rivals. Quote this to plan a study.

        Returns
        -------
        pandas.DataFrame
            For each question and size, the share of studies whose claim is `positive` or `negative`. `power` is the
            share on the side of the `truth`. Where that is 0, `false_claims` stands in its place.

        Examples
        --------
        One study for each learner shows the table's form. A figure to publish takes a hundred or more.

        >>> recovery = hb.recover(task="partial", subjects=20, replicates=1, method="map", workers=1)
        >>> recovery.verdict_power[["subjects", "truth", "power", "false_claims"]].round(2)
           subjects  truth  power  false_claims
        0        20   0.25    1.0           NaN
        1        20   0.00    NaN           0.0
        """
        return verdict_power_in(self.verdicts)

    @cached_property
    def curves(self) -> Curves:
        return curves_of(self.verdict_power)

    @cached_property
    def sample_sizes(self) -> pd.DataFrame:
        """The number of subjects that gives the verdict 80% power.

        Returns
        -------
        pandas.DataFrame
            For each question and number of trials, the `subjects`, with a 95% confidence interval from `subjects_lower`
            to `subjects_upper`. It is empty without the search, and needs several sizes and many replicates to be
            precise.

        Examples
        --------
        This quick study has no search, so it shows only the table's columns.

        >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
        >>> list(recovery.sample_sizes.columns)
        [..., 'trials', 'subjects', 'subjects_lower', 'subjects_upper', 'extrapolated', 'curve_fits']
        """
        return sample_sizes_in(self.curves)

    @cached_property
    def recovered(self) -> pd.DataFrame:
        """The estimates at that size of the learners that played."""
        rows = self.replicates
        return rows[(rows["subjects"] == self.size[0]) & (rows["trials"] == self.size[1]) & rows["truth"].notna()]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """How well each parameter comes back.

        Returns
        -------
        pandas.DataFrame
            By learner, quantity and method. For single subjects, `correlation`, `rmse` and the `coverage` of 95%
            credible intervals. For the population's mean, `true_mean`, `bias` and `mean_coverage`.

        Examples
        --------
        >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
        >>> recovery.parameters.query("quantity == 'asymmetry'")[["true_mean", "bias"]].round(2)
           true_mean  bias
        2       0.25  0.01
        """
        return parameter_recovery(self.recovered)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """How often each learner is taken for each other.

        Returns
        -------
        pandas.DataFrame
            For BIC and for cross-validation, the share of each `simulated` learner's studies in which each `learner`
            `leads`, and is `decisive`.

        Examples
        --------
        >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
        >>> recovery.confusion[["simulated", "learner", "leads"]]
            simulated     learner  leads
        0          rw          rw    1.0
        1          rw  asymmetric    0.0
        2  asymmetric          rw    0.5
        3  asymmetric  asymmetric    0.5
        """
        return confusion_in(self.replicates, [candidate.name for candidate in self.populations])

    @cached_property
    def power(self) -> pd.DataFrame:
        """The power of single learners' intervals, with no rival allowed for.

        Returns
        -------
        pandas.DataFrame
            The share of studies in which the interval of a contrast or an effect is `positive` or `negative`. `power`
            is the share on the side of the truth.

        Examples
        --------
        >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
        >>> recovery.power[["simulated", "quantity", "positive", "negative"]]
            simulated   quantity  positive  negative
        0          rw  asymmetry       0.5       0.0
        1  asymmetric  asymmetry       1.0       0.0
        """
        return power_in(self.replicates, [candidate.learner for candidate in self.populations])

    @property
    def false_claims(self) -> pd.DataFrame:
        """The rows of `power` for populations that lack the asymmetry or the effect.

        Returns
        -------
        pandas.DataFrame
            In these, `positive` and `negative` are both false findings.

        Examples
        --------
        With no rivals allowed for, MAP finds an asymmetry in one of these two studies of a learner that has none.

        >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
        >>> recovery.false_claims[["simulated", "quantity", "positive", "negative"]]
          simulated   quantity  positive  negative
        0        rw  asymmetry       0.5       0.0
        """
        symmetric = [candidate.name for candidate in self.populations if not candidate.learner.contrasts]
        contrasts = [pair.name for candidate in self.populations for pair in candidate.learner.contrasts]
        power = self.power
        of_contrasts = power["quantity"].map(lambda name: name.partition(":")[0] in contrasts).astype(bool)
        is_zero = power["truth"].notna() & power["power"].isna()
        return power[(power["simulated"].isin(symmetric) & of_contrasts) | is_zero]

    @cached_property
    def _conclusions(self) -> tuple[str, list[list[str]]]:
        """The verdict's power leads, where it was measured."""
        of_learners, sentences = on_recovery(self)
        if not len(self.verdicts):
            return of_learners, [sentences]
        headline, on_verdict = on_power(self)
        return headline, [on_verdict, ["Each learner was also fitted alone, with no rivals.", of_learners, *sentences]]

    @property
    def conclusion(self) -> tuple[str, list[str]]:
        headline, paragraphs = self._conclusions
        return headline, [sentence for paragraph in paragraphs for sentence in paragraph]

    @property
    def paragraphs(self) -> list[str]:
        """The evidence for the conclusion.

        Returns
        -------
        list of str
            As they follow the headline.

        Examples
        --------
        >>> recovery = hb.recover(task="partial", subjects=20, replicates=2, method="map", search=False, workers=1)
        >>> print(recovery.paragraphs[0])
        These figures are for MAP, on simulated studies. ...
        """
        return list(map(" ".join, self._conclusions[1]))

    @property
    def overview(self) -> pd.DataFrame:
        return self.parameters.drop(columns="rmse")

    def _write_report(self, path: Path) -> None:
        write_recovery(self, path)

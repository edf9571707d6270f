"""What `recover` returns: tables of parameter recovery, model recovery and power, and what they amount to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import number, percent
from hbelief.checks.validation import figures
from hbelief.checks.validation.candidates import Candidate
from hbelief.checks.validation.findings import Findings
from hbelief.checks.validation.refitting import POPULATION, SCORES
from hbelief.inference.comparison import compare_by_bic
from hbelief.inference.posterior import Sampling
from hbelief.verdict.controls import left_open_by
from hbelief.verdict.ranking import MIN_PXP, Ranking, rank_by_bic, rank_by_loo

_NO_ASYMMETRY = 0.005
"""A population's mean contrast is computed from its members, so one that is meant to be 0 is only about that."""
_POWER_COLUMNS = [
    "simulated", "learner", "quantity", "method", "subjects", "trials", "truth", "positive", "negative", "power",
    "power_lower", "power_upper", "not_converged",
]  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Findings):
    """The tables `parameters`, `confusion` and `power` sum up `replicates`, which has a row for each estimate."""

    TEMPLATE: ClassVar = "recovery.html"
    TABLES: ClassVar = {f"{name}.csv": name for name in ("parameters", "confusion", "power", "replicates")}

    populations: Mapping[Candidate, str]
    size: tuple[int, int]
    """The subjects and trials at which recovery was measured."""
    source: str | None
    """Names the task, if the design is no log's."""
    sampling: Sampling

    @cached_property
    def _recovered(self) -> pd.DataFrame:
        rows = self.replicates
        return rows[(rows["subjects"] == self.size[0]) & (rows["trials"] == self.size[1]) & rows["truth"].notna()]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """How well each learner gives back its own parameters, for single subjects and for the population's mean."""
        rows = []
        for key, both in self._recovered.groupby(["learner", "quantity", "method"], sort=False):
            of_subjects, of_means = both[both["subject"] != POPULATION], both[both["subject"] == POPULATION]
            truth, estimate = of_subjects["truth"], of_subjects["estimate"]
            rows.append(
                dict(zip(("learner", "quantity", "method"), key, strict=True))
                | {"correlation": truth.corr(estimate) if min(truth.std(), estimate.std()) > 1e-9 else np.nan}
                | {"rmse": np.sqrt(((estimate - truth) ** 2).mean()), "coverage": _coverage(of_subjects)}
                | {"true_mean": of_means["truth"].iloc[0], "bias": (of_means["estimate"] - of_means["truth"]).mean()}
                | {"mean_coverage": _coverage(of_means)}
            )
        table = pd.DataFrame(rows)
        order = table.groupby(["learner", "quantity"], sort=False).ngroup().argsort(kind="stable")
        return table.iloc[order].reset_index(drop=True)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The share of each learner's studies in which each fitted learner leads, and leads decisively."""
        names, rows = [each.name for each in self.populations], []
        scores = self.replicates[self.replicates["quantity"] == self.replicates["method"].map(SCORES)]
        for (method, simulated), studies in scores.groupby(["method", "simulated"], sort=False):
            criterion = "BIC" if method == "map" else "LOO"
            ranked = [_ranking(method, scores)[:2] for _, scores in studies.groupby("replicate")]
            leaders, decisive = map(np.array, zip(*ranked, strict=True))
            for name in names:
                leads = leaders == name
                rows.append((criterion, simulated, name, leads.mean(), (leads & decisive).mean()))
        table = pd.DataFrame(rows, columns=["criterion", "simulated", "learner", "leads", "decisive"])
        return table.sort_values("criterion", kind="stable", ignore_index=True)

    @cached_property
    def power(self) -> pd.DataFrame:
        """The share of studies whose 95% interval for a mean contrast lies above 0, and below it.

        `power` is the share on the side of the truth. A fit that did not converge finds nothing.
        """
        contrasts = {
            (candidate.name, each.name) for candidate in self.populations for each in candidate.learner.contrasts
        }
        means, rows = self.replicates[self.replicates["subject"] == POPULATION], []
        for key, studies in means.groupby(_POWER_COLUMNS[:6], sort=False):
            if key[1:3] in contrasts:
                truth, converged = studies["truth"].iloc[0], studies["converged"]
                positive, negative = (converged & (studies["lower"] > 0)), (converged & (studies["upper"] < 0))
                power = [np.nan] * 3
                if abs(truth) > _NO_ASYMMETRY:
                    found = stats.binomtest(int((positive if truth > 0 else negative).sum()), len(studies))
                    power = [found.statistic, *found.proportion_ci(method="wilson")]
                rows.append([*key, truth, positive.mean(), negative.mean(), *power, (~converged).sum()])
        return pd.DataFrame(rows, columns=_POWER_COLUMNS)

    @property
    def false_claims(self) -> pd.DataFrame:
        """The rows of `power` for populations with no asymmetry."""
        symmetric = [each.name for each in self.populations if not each.learner.contrasts]
        return self.power[self.power["simulated"].isin(symmetric) | (self.power["truth"].abs() <= _NO_ASYMMETRY)]

    @property
    def _method(self) -> str:
        return str(self.replicates["method"].iloc[-1])

    def _at_size(self, table: pd.DataFrame) -> pd.DataFrame:
        here = (table["subjects"] == self.size[0]) & (table["trials"] == self.size[1])
        return table[here & (table["method"] == self._method)]

    def _count(self, share: float) -> str:
        return f"{round(share * self.n_replicates):,} of {self.n_replicates:,}"

    @property
    def headline(self) -> str:
        size = f"{counted(self.size[0], 'subject')} and {counted(self.size[1], 'trial')}"
        if not len(powered := self._at_size(self.power.dropna(subset="power"))):
            return f"Recovery with {size}."
        learner, truth, power = powered[["learner", "truth", "power"]].iloc[0]
        return f"With {size}, {learner} finds an asymmetry of {number(truth)} in {self._count(power)} studies."

    @property
    def sentences(self) -> list[str]:
        by = "MAP" if self._method == "map" else "the hierarchical posterior"
        sentences = [f"These figures are for {by}, on simulated studies."]
        sentences += [
            f"When {row.simulated} plays with no asymmetry, {row.learner} reports one in "
            f"{self._count(row.positive + row.negative)}."
            for row in self._at_size(self.false_claims).drop_duplicates(["simulated", "learner"]).itertuples()
        ]
        if any(model.learner.contrasts and left_open_by(model.learner.add_ons) for model in self.populations):
            sentences.append("A verdict claims an asymmetry only under all the controls, and so has less power.")
        right = self.confusion[self.confusion["simulated"] == self.confusion["learner"]]
        if shares := [
            f"{percent(each['leads'].mean())} of studies by {name}" for name, each in right.groupby("criterion")
        ]:
            sentences.append(f"The learner that played leads the comparison in {in_prose(shares)}.")
        correlated = self.parameters[self.parameters["method"] == self._method].dropna(subset="correlation")
        if len(correlated):
            worst = correlated.loc[correlated["correlation"].idxmin()]
            sentences.append(
                f"For single subjects, {worst['quantity']} of {worst['learner']} is recovered worst, with a "
                f"correlation of {number(worst['correlation'])}."
            )
        fits = self.replicates.drop_duplicates(["simulated", "subjects", "trials", "replicate", "learner", "method"])
        if failed := int((~fits["converged"]).sum()):
            total = (fits["method"] == "posterior").sum()
            sentences.append(
                f"{failed:,} of {total:,} hierarchical fits did not converge. They find no asymmetry and name no "
                "winner, but count in the other figures."
            )
        return sentences

    @property
    def overview(self) -> pd.DataFrame:
        return self.parameters.drop(columns="rmse")

    def _page(self) -> dict[str, Any]:
        of_subjects = self._recovered[self._recovered["subject"] != POPULATION]
        drawn = {f"scatter {name}": figures.scatters(rows) for name, rows in of_subjects.groupby("learner")}
        if len(self.confusion):
            drawn["confusion"] = figures.confusion(self.confusion)
        powered = self.power.dropna(subset="power")
        if len(powered.drop_duplicates(["subjects", "trials"])) > 1:
            drawn["power"] = figures.power(powered)
        return {"figures": drawn, "powered": powered, "limits": {"pxp": MIN_PXP}}


def _coverage(rows: pd.DataFrame) -> float:
    given = rows.dropna(subset="lower")
    return float(given["truth"].between(given["lower"], given["upper"]).mean())


def _ranking(method: str, scores: pd.DataFrame) -> Ranking:
    """What a fit's verdict would say of one simulated log."""
    by_subject = scores.pivot(index="subject", columns="learner", values="estimate")
    if method == "map":
        return rank_by_bic(compare_by_bic(by_subject), len(by_subject))
    return rank_by_loo(by_subject, list(scores.loc[~scores["passed"], "learner"].unique()))

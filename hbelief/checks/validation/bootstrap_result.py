"""What `bootstrap` returns: the null distributions, and what may be concluded from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, interval, p_value
from hbelief.checks.validation import figures
from hbelief.checks.validation.candidates import Candidate
from hbelief.checks.validation.findings import Findings
from hbelief.inference.intervals import INTERVAL, t_test
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.verdict.controls import add_ons_for, left_open_by

LEVEL = 0.05
FEWEST_REPLICATES = 100
"""With fewer, a null distribution's tails are too uncertain for a claim."""


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Findings):
    """`summary` has a row for each contrast and rival, and `replicates` one for each simulated log as well."""

    TEMPLATE: ClassVar = "bootstrap.html"
    TABLES: ClassVar = {"bootstrap.csv": "summary", "null.csv": "replicates"}

    observed: pd.DataFrame
    tested: Sequence[Candidate]
    rivals: Mapping[Candidate, str]
    """With where each one's parameters came from."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`p` is twice the share of replicates that go as far as the observed mean, in its direction."""
        rows = []
        observed = self.observed.set_index(["learner", "quantity"])["mean"]
        for (learner, quantity), nulls in self.replicates.groupby(["learner", "quantity"], sort=False):
            found = observed[learner, quantity]
            for rival, played in nulls.groupby("rival", sort=False):
                null = played.dropna(subset="mean")
                as_far = (np.sign(found) * (null["mean"] - found) >= 0).sum()
                lower, upper = null["mean"].quantile(INTERVAL)
                tests = null.dropna(subset="se")
                fooled = pd.Series(t_test(tests["mean"], tests["se"], tests["n_subjects"] - 1)["p"] < LEVEL).mean()
                rows.append(
                    {
                        "learner": learner,
                        "quantity": quantity,
                        "rival": rival,
                        "observed": found,
                        "null_mean": null["mean"].mean(),
                        "null_lower": lower,
                        "null_upper": upper,
                        "p": min(1.0, 2 * (1 + as_far) / (1 + len(null))),
                        "t_test_rate": fooled,
                        "replicates": len(null),
                    }
                )
        return pd.DataFrame(rows)

    @property
    def _leading(self) -> pd.DataFrame:
        """The rows of the first learner's first contrast, which the conclusion is about."""
        return self.summary.iloc[: len(self.rivals)]

    @property
    def _ruled_out(self) -> pd.Series:
        """For each rival. A slight asymmetry on the far side of 0 from a rival's large one is no case against it."""
        rows = self._leading
        return (rows["p"] < LEVEL) & (rows["observed"].abs() > rows["null_mean"].abs())

    @property
    def survives(self) -> bool:
        """Whether that asymmetry is beyond what every rival gives."""
        return self.n_replicates >= FEWEST_REPLICATES and bool(self._ruled_out.all())

    @property
    def headline(self) -> str:
        if self.n_replicates < FEWEST_REPLICATES:
            return f"Cannot tell: a bootstrap takes at least {FEWEST_REPLICATES} replicates."
        if self.survives:
            return f"The asymmetry is larger than {in_prose(self._leading['rival'], 'or')} would give."
        enough = self._leading.loc[~self._ruled_out, "rival"]
        return f"A learner with no asymmetry could have given one as large: {in_prose(enough, 'or')}."

    @property
    def sentences(self) -> list[str]:
        first, contrast = self._leading.iloc[0], self.tested[0].learner.contrasts[0]
        sentences = [
            f"Fitted by MAP, {first['learner']} gives a mean {contrast.first} − {contrast.second} of "
            f"{estimate(first['observed'])}."
        ]
        sentences += [
            f"When {row.rival} plays, the same fit gives {estimate(row.null_mean)} (95% of replicates from "
            f"{interval(row.null_lower, row.null_upper)}; {p_value(row.p)})."
            for row in self._leading.itertuples()
        ]
        others = self.summary.iloc[len(self.rivals) :].groupby(["learner", "quantity"], sort=False)
        sentences += [
            f"The {quantity} of {name} is {estimate(rows['observed'].iloc[0])} "
            f"({p_value(rows['p'].max())} against the closest rival)."
            for (name, quantity), rows in others
        ]
        untried = left_open_by([name for rival in self.rivals for name in rival.learner.add_ons])
        if self.survives and untried:
            sentences.append(
                f"No rival had {in_prose(untried, 'or')}, which can pass for an asymmetry. "
                f"Try --rivals {'+'.join([SYMMETRIC, *add_ons_for(self.design.log)])}."
            )
        learner = self.tested[0].learner
        explaining = [rival for rival, out in zip(self.rivals, self._ruled_out, strict=True) if not out]
        lacking = [
            name for name in (explaining[0].learner.add_ons if explaining else ()) if name not in learner.add_ons
        ]
        if lacking and not any(set(lacking) <= set(each.learner.add_ons) for each in self.tested):
            sentences.append(
                "That does not show the asymmetry to be false, since add-ons that are fitted to truly asymmetric "
                "subjects imitate them. For a sharper and slower test, give the learner the same add-ons: "
                f"--learners {'+'.join([learner.name, *lacking])}."
            )
        if not self.design.plays_freely:
            sentences.append("The rivals could not play freely, so bias that builds up over trials is not captured.")
        return sentences

    @property
    def overview(self) -> pd.DataFrame:
        return self.summary.drop(columns=["t_test_rate", "replicates"])

    def _page(self) -> dict[str, Any]:
        return {"figures": {"nulls": figures.null_distributions(self.summary, self.replicates)}}

"""What single learners' fits find in simulated logs: which learner leads, and which intervals exclude 0."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import estimate, number, percent
from hbelief.checks.recovery import POPULATION, SCORES
from hbelief.inference.comparison import compare_by_bic
from hbelief.learners.contract import Learner
from hbelief.verdict.power import SHARE_COLUMNS, shares_of
from hbelief.verdict.ranking import Ranking, rank_by_bic, rank_by_loo

if TYPE_CHECKING:
    from hbelief.results.simulations.recovery import Recovery

_KEYS = ["simulated", "learner", "quantity", "method", "subjects", "trials"]


def confusion_in(replicates: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The share of each learner's logs in which each fitted learner leads, and leads decisively."""
    rows = []
    scores = replicates[replicates["quantity"] == replicates["method"].map(SCORES)]
    for (method, simulated), logs in scores.groupby(["method", "simulated"], sort=False):
        criterion = "BIC" if method == "map" else "LOO"
        ranked = [_ranking(method, of_log)[:2] for _, of_log in logs.groupby("replicate")]
        leaders, decisive = map(np.array, zip(*ranked, strict=True))
        for name in names:
            leads = leaders == name
            rows.append((criterion, simulated, name, leads.mean(), (leads & decisive).mean()))
    table = pd.DataFrame(rows, columns=["criterion", "simulated", "learner", "leads", "decisive"])
    return table.sort_values("criterion", kind="stable", ignore_index=True)


def _ranking(method: str, scores: pd.DataFrame) -> Ranking:
    """What a fit's verdict would say of one simulated log."""
    by_subject = scores.pivot(index="subject", columns="learner", values="estimate")
    if method == "map":
        return rank_by_bic(compare_by_bic(by_subject), len(by_subject))
    return rank_by_loo(by_subject, list(scores.loc[~scores["passed"], "learner"].unique()))


def power_in(replicates: pd.DataFrame, learners: Sequence[Learner]) -> pd.DataFrame:
    """The share of logs whose 95% interval for a mean contrast, or for an effect, lies above 0 and below it.

    A fit that did not converge finds nothing.
    """
    contrasts = {(learner.name, pair.name) for learner in learners for pair in learner.contrasts}
    means, rows = replicates[replicates["subject"] == POPULATION], []
    for key, logs in means.groupby(_KEYS, sort=False):
        if key[1:3] in contrasts or ":" in key[2]:
            truth, converged = logs["truth"].iloc[0], logs["converged"]
            signs = ((logs["lower"] > 0).astype(int) - (logs["upper"] < 0)) * converged
            rows.append([*key, truth, *shares_of(signs, key[2], truth), (~converged).sum()])
    return pd.DataFrame(rows, columns=[*_KEYS, "truth", *SHARE_COLUMNS, "not_converged"])


def on_recovery(found: Recovery) -> tuple[str, list[str]]:
    """A headline and its sentences, for the first size and the last method."""
    (n_subjects, n_trials), method = found.size, found.replicates["method"].iloc[-1]

    def at_size(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["subjects"] == n_subjects) & (table["trials"] == n_trials) & (table["method"] == method)]

    def count(share: float) -> str:
        return f"{round(share * found.n_replicates):,} of {found.n_replicates:,}"

    size = f"{counted(n_subjects, 'subject')} and {counted(n_trials, 'trial')}"
    correlated = found.parameters[found.parameters["method"] == method].dropna(subset="correlation")
    headline = f"Recovery with {size}."
    if len(correlated):
        ends = " to ".join(dict.fromkeys(map(number, correlated["correlation"].agg(["min", "max"]))))
        headline = f"With {size}, subjects' estimates correlate with the truth at {ends}."
    if len(powered := at_size(found.power.dropna(subset="power"))):
        row = max(powered.itertuples(), key=lambda row: ":" in row.quantity)
        what = f"an asymmetry of {number(row.truth)}"
        what = f"{row.quantity}, which is {estimate(row.truth)}," if ":" in row.quantity else what
        headline = f"With {size}, {row.learner} finds {what} in {count(row.power)} studies."
    by = "MAP" if method == "map" else "the hierarchical posterior"
    sentences = [f"These figures are for {by}, on simulated studies."]
    false = at_size(found.false_claims)
    false = false.loc[[":" not in quantity for quantity in false["quantity"]]]
    sentences += [
        f"When {row.simulated} plays with no asymmetry, {row.learner} reports one in "
        f"{count(row.positive + row.negative)}."
        for row in false.drop_duplicates(["simulated", "learner"]).itertuples()
    ]
    if len(found.power) and not len(found.verdicts):
        sentences.append("A verdict claims an asymmetry only against every rival, and so has less power.")
    right = found.confusion[found.confusion["simulated"] == found.confusion["learner"]]
    if shares := [f"{percent(rows['leads'].mean())} of studies by {name}" for name, rows in right.groupby("criterion")]:
        sentences.append(f"The learner that played leads the comparison in {in_prose(shares)}.")
    if len(correlated):
        worst = correlated.loc[correlated["correlation"].idxmin()]
        sentences.append(
            f"For single subjects, {worst['quantity']} of {worst['learner']} is recovered worst, with a "
            f"correlation of {number(worst['correlation'])}."
        )
    fits = found.replicates.drop_duplicates(["simulated", "subjects", "trials", "replicate", "learner", "method"])
    if failed := int((~fits["converged"]).sum()):
        total = (fits["method"] == "posterior").sum()
        sentences.append(
            f"{failed:,} of {total:,} hierarchical fits did not converge. They find no asymmetry and name no "
            "winner, but count in the other figures."
        )
    return headline, sentences

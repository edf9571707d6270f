"""An estimate under every account that the search tried, against the account's support."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.errors import counted
from hbelief._util.numerals import estimate, interval
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import MAP, POSTERIOR, THIRD, colour, ink, thickness
from hbelief.report.names import Quantity, learner_name, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.results.result import Result
    from hbelief.verdict.averaging import Search

MOST_PANELS = 6
_TICKS = [0, 5, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]
_KINDS = {"plain": ("With no rival", MAP, "s"), "rivals": ("With rivals", POSTERIOR, "o")}
_EQUAL = "equal rates"


def averaged_in(result: Result) -> list[str]:
    """The quantities that the verdict averages over accounts."""
    return [code for code, claim in result.verdict.claims.items() if claim.average]


def _rows(search: Search, code: str) -> pd.DataFrame:
    having, symmetric = search.estimates(code), search.accounts[~search.accounts["has_asymmetry"]]
    at_zero = symmetric[~symmetric["learner"].isin(having["learner"]) & search.needs_asymmetry(code)]
    having = having.assign(kind=np.where(having["learner"] == having["base"], "plain", "rivals"))
    rows = pd.concat([having, at_zero.assign(kind=_EQUAL, mean=0.0)], ignore_index=True)
    rows = rows.assign(quantity=code, behind=0.0 - rows["log_odds"])
    return rows[["quantity", "learner", "kind", "behind", "mean", "lower", "upper"]]


def _label(named: Quantity) -> str:
    if ":" not in named.code:
        return named.label
    predictor = named.code.partition(":")[2]
    return f"Effect of {predictor} on {named.name.removesuffix(f': {predictor}')}" + f" ({named.unit})" * bool(
        named.unit
    )


def _panel(ax: Axes, *, rows: pd.DataFrame, label: str, quoted: tuple[float, float], deepest: float) -> None:
    for kind, (name, place, marker) in _KINDS.items():
        if (own := rows[rows["kind"] == kind]).empty:
            continue
        # Those with no say fade, so that their number does not outweigh the few that have one.
        lag = own["behind"] - rows.loc[rows["kind"] != _EQUAL, "behind"].min()
        strengths = np.select([(lag < 2) | (kind == "plain"), lag < 6], [1.0, 0.55], 0.22)
        for strength, alike in own.groupby(strengths):
            ends, height = (alike["lower"], alike["upper"]), alike["behind"]
            marks.segments(ax, ends, (height, height), color=colour(place), alpha=strength, linewidth=thickness(0.8))
            marks.points(ax, alike["mean"], height, colour(place), marker, alpha=strength, markeredgewidth=0)
        marks.entry(ax, name, color=colour(place), marker=marker)
    equal = rows[rows["kind"] == _EQUAL]
    marks.points(
        ax, equal["mean"], equal["behind"], colour(THIRD), "D", 0.85, markeredgewidth=0, label="With equal rates"
    )
    ax.axvspan(*quoted, color=ink(), alpha=0.1, linewidth=0, zorder=0)
    marks.band_entry(ax, "The verdict’s interval", ink(), 0.1)
    marks.reference(ax, "x")
    ax.set_yscale("symlog", linthresh=10, linscale=1.5)
    ax.set_yticks(ticks := [tick for tick in _TICKS if tick < deepest], [f"{tick:,}" for tick in ticks])
    ax.set_yticks([], minor=True)
    ax.set(ylim=(deepest, -1.6), xlabel=label, ylabel="Log-probability behind the best")


def accounts(result: Result, codes: list[str] | None = None) -> Chart:
    """A panel for each quantity."""
    search, claims = result.verdict.search, result.verdict.claims
    assert search
    tables = {code: _rows(search, code) for code in codes or averaged_in(result)[:MOST_PANELS]}
    # By the learner's name alone, since accounts differ in the rates that a contrast compares.
    named = {code: quantity(code, claims[code].finding.learner, result.log.scale) for code in tables}
    deepest = max(12.0, -1.4 * search.accounts["log_odds"].min())
    quoted = {code: (claims[code].estimate.lower, claims[code].estimate.upper) for code in tables}
    data = pd.concat(tables.values(), ignore_index=True)
    return Chart(
        id="accounts",
        title="The estimate under each account",
        caption="Each dot or square is one account’s mean, with its 95% credible interval, which is approximate unless "
        "the account was sampled. "
        + "A diamond is an account with equal rates, in which the quantity is 0. "
        * bool((data["kind"] == _EQUAL).any())
        + "The higher a mark stands, the better the data support that account: one that is 5 behind has a 150th of "
        "the best one’s support.",
        alt=f"Estimates under {counted(data['learner'].nunique(), 'account')}, of which the most probable is "
        f"{learner_name(search.accounts['learner'].iloc[0])}. Over all accounts: "
        + "; ".join(
            f"{named[code].name} is {estimate(claims[code].estimate.mean)} ({interval(*quoted[code])})"
            for code in tables
        )
        + ".",
        data=data.rename(columns={"behind": "log_probability_behind"}),
        panels=[
            partial(_panel, rows=rows, label=_label(named[code]), quoted=quoted[code], deepest=deepest)
            for code, rows in tables.items()
        ],
        across=1 if len(tables) == 1 else 2,
        height=2.0,
        section="accounts",
    )

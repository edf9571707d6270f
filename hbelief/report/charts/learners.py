"""All of a result's learners at once: how well each foresaw the choices, and how they compare."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hbelief._util.arrays import Floats
from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, number
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import POSTERIOR, colour, dashes, ink
from hbelief.report.names import learner_name
from hbelief.verdict.findings import MIN_SUBJECTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.logs.log import ChoiceLog
    from hbelief.results.result import Result

_MOST_POINTS = 40
_VALUES_PER_POINT = 40
FAILED = " A hollow dot is from a fit whose diagnostics failed."


def observed_in(log: ChoiceLog) -> dict[str, Floats]:
    """The outcomes, and any regrets, in the order of the lanes' trials."""
    has_regret = "regret" in log.table and log.table["regret"].dtype == float and log.table["regret"].notna().any()
    columns = {"outcome": "reward"} | ({"regret": "regret"} if has_regret else {})
    return {name: log.table[column].to_numpy()[log.rows] for name, column in columns.items()}


def curve_of(log: ChoiceLog, values: Floats) -> pd.DataFrame:
    """The mean over subjects of their scored trials, in bins wide enough to show a trend, and its 95% interval."""
    lanes = log.lanes
    n_points = np.clip(lanes.scored.sum() // _VALUES_PER_POINT, 6, _MOST_POINTS)
    width, kept = -(-lanes.length.max() // n_points), lanes.scored & np.isfinite(values)
    cell, shape = lanes.trial_step[kept] // width * len(log.subjects) + lanes.trial_subject[kept], (n_points, -1)
    counts, totals = (
        np.bincount(cell, weights, n_points * len(log.subjects)).reshape(shape) for weights in (None, values[kept])
    )
    bins = np.flatnonzero(counts.any(axis=1))
    means = np.ma.masked_array(totals[bins] / counts[bins].clip(1), counts[bins] == 0)
    mean, n = means.mean(axis=1).filled(np.nan), means.count(axis=1)
    margin = stdtrit(n - 1, 0.975) * means.std(axis=1).filled(np.nan) / np.sqrt((n - 1).clip(1))
    # Late trials that only a few subjects reach would have a band that dwarfs the curve.
    margin[n < min(MIN_SUBJECTS, len(log.subjects))] = np.nan
    last = np.minimum((bins + 1) * width, lanes.length.max())
    return pd.DataFrame(
        {"trial": (bins * width + 1 + last) / 2, "mean": mean, "lower": mean - margin, "upper": mean + margin}
    )


def on_bands(curves: Iterable[pd.DataFrame]) -> str:
    """For a caption."""
    banded = pd.concat(curves)["lower"].notna()
    where = " where enough subjects played" * (not banded.all())
    return "Means over subjects" + f", with bands for their 95% confidence intervals{where}" * bool(banded.any()) + "."


def draw_curve(ax: Axes, curve: pd.DataFrame, own: object, band: bool = False, linestyle: str = "-") -> None:
    trial = curve["trial"].to_numpy()
    ax.plot(trial, curve["mean"].to_numpy(), color=own, linestyle=linestyle, marker="." if len(curve) < 13 else "")
    if band:
        marks.band(ax, trial, curve["lower"], curve["upper"], own, 0.13)


def measures_of(log: ChoiceLog) -> list[str]:
    return [*observed_in(log), "forecast"]


def _observed_panel(ax: Axes, *, name: str, curve: pd.DataFrame) -> None:
    draw_curve(ax, curve, ink(), band=True)
    marks.whole_numbers(ax)
    ax.set(title=name.capitalize(), xlabel=marks.LANE_TIME, ylabel=f"Mean {name} ({marks.REWARD})")


def _foreseen_panel(ax: Axes, *, curves: Mapping[str, pd.DataFrame], chance: pd.DataFrame) -> None:
    for place, (name, curve) in enumerate(curves.items()):
        draw_curve(ax, curve, colour(place), linestyle=dashes(place))
        marks.entry(ax, learner_name(name), color=colour(place), linestyle=dashes(place))
    marks.chance(ax, chance["trial"], chance["mean"])
    marks.whole_numbers(ax)
    ax.set(title="The learners’ forecasts", xlabel=marks.LANE_TIME, ylabel="Probability of the choice made")


def curves(result: Result, measures: list[str] | None = None) -> Chart:
    """A panel for each of `measures_of` its log, or for some of them."""
    log = result.log
    observed = {name: curve_of(log, own) for name, own in observed_in(log).items()}
    in_lane_order, fits = np.searchsorted(np.sort(log.rows), log.rows), result.posterior_fits or result.map_fits
    foreseen = {
        name: curve_of(log, fits[name].trials["p_choice"].to_numpy()[in_lane_order])
        for name in result.comparison["learner"]
    }
    chance = curve_of(log, 1 / log.lanes.offered.sum(axis=1).clip(1))
    panels = {name: partial(_observed_panel, name=name, curve=curve) for name, curve in observed.items()}
    panels["forecast"] = partial(_foreseen_panel, curves=foreseen, chance=chance)
    lines = {(name, ""): curve for name, curve in observed.items()}
    lines |= {("forecast", name): curve[["trial", "mean"]] for name, curve in (foreseen | {"(chance)": chance}).items()}
    changes = [
        f"the mean {name} goes from {estimate(curve['mean'].iloc[0])} to {estimate(curve['mean'].iloc[-1])}"
        for name, curve in observed.items()
        if len(curve)
    ]
    return Chart(
        id="curves",
        title="Scored choices over time",
        caption=f"{on_bands(observed.values())} "
        * (len(log.subjects) > 1)
        + "A forecast is the probability that a fitted learner gave to the choice that was made, from the trials "
        "before it.",
        alt="Learning curves, and how well each learner foresaw the choices."
        + (f" From the first trials to the last, {in_prose(changes)}." if changes else ""),
        data=pd.concat(lines, names=["measure", "learner"]).reset_index([0, 1]).reset_index(drop=True),
        panels=[panels[name] for name in measures or panels],
        across=3,
        height=1.5,
        section="curves",
    )


def _elpd_panel(ax: Axes, *, rows: pd.DataFrame) -> None:
    marks.intervals(ax, np.arange(len(rows)), rows, colour(POSTERIOR))
    marks.reference(ax, "x")
    marks.name_rows(ax, map(learner_name, rows["learner"]), striped=True)
    ax.set_xlabel("elpd for a new subject, minus the best learner’s (log-probability)")


def elpd(result: Result) -> Chart:
    table = result.comparison[["learner", "elpd", "elpd_diff", "dse"]]
    passed = [not result.posterior_fits[name].failures for name in table["learner"]]
    behind, error = table["elpd_diff"].astype(float), table["dse"].astype(float)
    rows = table.assign(mean=behind, lower=behind - error, upper=behind + error, trusted=passed)
    others = [f"{learner_name(row.learner)} by {number(-row.elpd_diff, 1)}" for row in table.iloc[1:].itertuples()]
    return Chart(
        id="loo",
        title="Prediction for a new subject",
        caption="Each learner’s expected log predictive density (elpd), summed over subjects who were left out one at "
        "a time. Higher is better."
        + " Bars span one standard error of the difference on each side." * bool((error > 0).any())
        + FAILED * (not all(passed)),
        alt=f"{learner_name(table['learner'].iloc[0])} predicts best"
        + (f", ahead of {in_prose(others)}." if others else "."),
        data=table.assign(passed_diagnostics=passed),
        panels=[partial(_elpd_panel, rows=rows)],
        across=1,
        height=max(0.6, 0.22 * len(rows)),
        section="comparison",
    )


def _shares_panel(ax: Axes, *, shares: pd.DataFrame, edges: np.ndarray) -> None:
    tops = shares.cumsum(axis=1).to_numpy()
    for place, name in enumerate(shares):
        above, below = tops[:, place], tops[:, place] - shares[name].to_numpy()
        strength = 1.0 if dashes(place) == "-" else 0.45
        marks.band(ax, edges.repeat(2)[1:-1], below.repeat(2), above.repeat(2), colour(place), strength)
        marks.band_entry(ax, learner_name(name), colour(place), strength)
    marks.whole_numbers(ax)
    ax.set(xlim=(0, edges[-1]), ylim=(0, 1), xlabel="Subjects, sorted", ylabel="Posterior probability")


def bic_shares(result: Result) -> Chart:
    order = list(result.comparison["learner"])
    shares = result.map.pivot(index="subject", columns="learner", values="pp")[order].sort_values(
        order, ascending=False
    )
    count = len(shares)
    edges = np.unique(np.linspace(0, count, marks.MOST_IN_A_CLOUD + 1).round().astype(int))
    columns = pd.DataFrame(np.add.reduceat(shares.to_numpy(), edges[:-1]) / np.diff(edges)[:, None], columns=order)
    means = in_prose(f"{learner_name(name)} {share:.2f}" for name, share in shares.mean().items())
    return Chart(
        id="bic",
        title="Posterior probabilities from BIC",
        caption=(
            "Each subject is one column, which is shared out among the learners."
            if len(columns) == count
            else f"Each column is the mean of about {count / len(columns):.0f} like subjects, and is shared out among "
            "the learners."
        ),
        alt=f"Each subject’s probabilities of the learners, stacked. Their means are: {means}.",
        data=shares.rename_axis(columns=None).add_prefix("pp_").reset_index(),
        panels=[partial(_shares_panel, shares=columns, edges=edges)],
        across=1,
        height=1.3,
        section="comparison",
    )

"""Curves, rates and model comparisons, with all of several results in each figure."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, interval
from hbelief.logs.scale import UNIT_SCALE
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.estimates import HOLLOW
from hbelief.report.charts.learners import FAILED, curve_of, draw_curve, observed_in, on_bands
from hbelief.report.charts.style import MAP, POSTERIOR, THIRD, colour, dashes, grey, ink
from hbelief.report.names import learner_name, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.logs.log import ChoiceLog
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

MOST_LEARNERS, _MOST_BANDS = 6, 5
_METHODS = {
    "map": ("Per-subject MAP", MAP, "s"),
    "posterior": ("Hierarchical posterior", POSTERIOR, "o"),
    "accounts": ("Over all accounts", THIRD, "^"),
}


def _on_intervals(methods: set[str]) -> str:
    if len(methods) > 1 and "map" in methods:
        return "Means with 95% intervals, which are confidence intervals for MAP and credible intervals otherwise."
    return f"Means with 95% {'confidence' if 'map' in methods else 'credible'} intervals."


def _curves_panel(ax: Axes, *, rows: pd.DataFrame, names: list[str], measure: str, unit: str) -> None:
    for name, curve in rows.groupby("result", sort=False):
        place = names.index(name)
        draw_curve(ax, curve, colour(place), len(names) <= _MOST_BANDS, dashes(place))
        marks.entry(ax, name, color=colour(place), linestyle=dashes(place))
    marks.whole_numbers(ax)
    ax.set(title=measure.capitalize(), xlabel=marks.LANE_TIME, ylabel=f"Mean {measure} ({unit})")


def curves(logs: Mapping[str, ChoiceLog]) -> Chart:
    """In the rewards' own unit where all logs share it."""
    rescaled = len({(log.scale.low, log.scale.high) for log in logs.values()}) > 1
    observed = {name: observed_in(log) for name, log in logs.items()}
    lacking = [name for name, own in observed.items() if "regret" not in own]
    measures, tables = ["regret"] * (len(lacking) < len(logs)) + ["outcome"] * bool(lacking), []
    for name, log in logs.items():
        scale = log.scale if rescaled else UNIT_SCALE
        for measure in (measure for measure in measures if measure in observed[name]):
            values = (scale.difference_as_seen if measure == "regret" else scale.unrounded)(observed[name][measure])
            tables.append(curve_of(log, values).assign(result=name, measure=measure))
    data = pd.concat(tables, ignore_index=True)[["result", "measure", "trial", "mean", "lower", "upper"]]
    unit = "share of each log’s range" if rescaled else marks.REWARD
    levels = data[data["measure"] == measures[-1]].groupby("result", sort=False)["mean"].median()
    return Chart(
        id="curves",
        title="Scored choices over time",
        caption=(on_bands(tables) if len(logs) <= _MOST_BANDS else "Means over subjects.")
        + (f" There is no column of regret in {in_prose(lacking)}." if len(measures) > 1 else ""),
        alt=f"A learning curve for each log. The mean {measures[-1]} is typically "
        f"{in_prose(f'{estimate(mean)} in {name}' for name, mean in levels.items())}.",
        data=data,
        panels=[
            partial(_curves_panel, rows=data[data["measure"] == measure], names=list(logs), measure=measure, unit=unit)
            for measure in measures
        ],
        across=1 if len(measures) == 1 else 2,
        height=1.9,
    )


def _asymmetries_panel(ax: Axes, *, rows: pd.DataFrame) -> None:
    leading = rows.groupby("result", sort=False)["learner"].first()
    methods = [method for method in _METHODS if method in set(rows["method"])]
    for place, method in enumerate(methods):
        own, (title, shade, marker) = rows[rows["method"] == method], _METHODS[method]
        places = leading.index.get_indexer(own["result"]) + marks.dodge(place, len(methods), 0.24)
        marks.intervals(ax, places, own, colour(shade), marker=marker)
        marks.entry(ax, title, color=colour(shade), marker=marker)
    marks.reference(ax, "x")
    marks.name_rows(ax, [f"{name} ({learner_name(learner)})" for name, learner in leading.items()], striped=True)
    ax.set_xlabel("Asymmetry (difference of two learning rates)")


def asymmetries(results: Mapping[str, Result]) -> Chart:
    """The contrast that leads each verdict."""
    found = []
    for name, result in results.items():
        for finding in result.verdict.contrasts[:1]:
            average = result.verdict.claims[finding.quantity].average
            for method, own in zip(
                _METHODS, (finding.map, finding.posterior, average and average.estimate), strict=True
            ):
                found += (
                    [{"result": name, "learner": finding.learner, "method": method, **own._asdict()}] if own else []
                )
    rows = pd.DataFrame(found)
    last = rows.drop_duplicates("result", keep="last").itertuples()
    return Chart(
        id="asymmetries",
        title="Asymmetry",
        caption=f"{_on_intervals(set(rows['method']))} Each result’s leading learner is in brackets."
        + " A hollow mark cannot be relied on." * (not rows["trusted"].all()),
        alt="The asymmetry is "
        + in_prose(f"{estimate(row.mean)} ({interval(row.lower, row.upper)}) in {row.result}" for row in last)
        + ".",
        data=rows,
        panels=[partial(_asymmetries_panel, rows=rows)],
        across=1,
        height=0.6,
        row_height=0.38,
    )


def _rates_panel(ax: Axes, *, rows: pd.DataFrame, names: list[str], rates: Mapping[str, str], title: str) -> None:
    for place, (code, heading) in enumerate(rates.items()):
        own = rows[rows["quantity"] == code]
        # The first two colours stand for the methods.
        shade, marker = colour(THIRD + place), "osD^v"[place % 5]
        places = own["result"].map(names.index) + marks.dodge(place, len(rates), 0.24)
        marks.intervals(ax, places, own.assign(trusted=own["converged"]), shade, marker=marker)
        marks.entry(ax, heading, color=shade, marker=marker)
    for row in (row for row, name in enumerate(names) if name not in set(rows["result"])):
        ax.text(0.03, row, "not fitted", va="center", color=grey(0.7), fontsize="small")
    marks.name_rows(ax, names, striped=True)
    ax.set(title=title, xlabel="Learning rate (0 to 1)", xlim=(0, 1))


def rates(learner: LearnerRecord, estimates: pd.DataFrame) -> Chart:
    """From the rows of one learner's rates."""
    named = {code: quantity(code, learner).heading for code in estimates["quantity"].unique()}
    last = estimates.drop_duplicates(["result", "quantity"], keep="last").groupby("result", sort=False)["mean"]
    means = [f"{in_prose(map(estimate, own))} in {name}" for name, own in last]
    return Chart(
        id=f"rates-{learner.name}",
        title=f"Learning rates under the {learner_name(learner)} learner",
        caption=_on_intervals(set(estimates["method"])) + HOLLOW * (not estimates["converged"].all()),
        alt=f"The means of the {in_prose(quantity(code, learner).name for code in named)}: {'; '.join(means)}.",
        data=estimates,
        panels=[
            partial(
                _rates_panel, rows=own, names=list(estimates["result"].unique()), rates=named, title=_METHODS[method][0]
            )
            for method, own in estimates.groupby("method")
        ],
        height=0.6,
        row_height=0.1 + 0.1 * len(named),
        learner=learner.name,
    )


def _rankings_panel(ax: Axes, *, rows: pd.DataFrame, by_bic: bool, title: str) -> None:
    mean = rows["mean_pp" if by_bic else "elpd_diff"]
    reach = rows["pp_margin" if by_bic else "dse"]
    found = pd.DataFrame(
        {"mean": mean, "lower": mean - reach, "upper": mean + reach, "trusted": rows["passed"] | by_bic}
    )
    marks.intervals(
        ax, np.arange(len(rows)), found, colour(MAP if by_bic else POSTERIOR), marker="s" if by_bic else "o"
    )
    marks.name_rows(ax, map(learner_name, rows["learner"]), striped=True)
    if by_bic:
        ax.set(title=f"{title}, by BIC", xlabel="Mean posterior probability", xlim=(-0.03, 1.03))
    else:
        marks.reference(ax, "x", color=ink())
        ax.set(title=f"{title}, by LOO", xlabel="elpd minus the best’s (log-probability)")


def rankings(results: Mapping[str, Result]) -> Chart:
    """Each result's leading learners, by each method."""
    tables = {name: _leading(result) for name, result in results.items()}
    methods = [
        (name, by_bic)
        for name, result in results.items()
        for by_bic in [True] * bool(result.map_fits) + [False] * bool(result.posterior_fits)
    ]
    kinds = {by_bic for _, by_bic in methods}
    return Chart(
        id="rankings",
        title="Each result’s best learners",
        caption=f"Each panel has a result’s best {MOST_LEARNERS} learners, or all if it has no more."
        + " Posterior probabilities are shared among the learners that the result holds, and have 95% confidence "
        "intervals over subjects."
        * (True in kinds)
        + " An elpd has one standard error of the difference on each side." * (False in kinds)
        + FAILED * any(not by_bic and not tables[name]["passed"].all() for name, by_bic in methods),
        alt="The best learner is "
        + in_prose(f"{learner_name(table['learner'].iloc[0])} in {name}" for name, table in tables.items())
        + ".",
        data=pd.concat(tables, names=["result"]).reset_index(0).reset_index(drop=True),
        panels=[partial(_rankings_panel, rows=tables[name], by_bic=by_bic, title=name) for name, by_bic in methods],
        height=0.5,
        row_height=0.2,
    )


def _leading(result: Result) -> pd.DataFrame:
    table = result.comparison.set_index("learner")[["mean_pp", "elpd_diff", "dse"]].astype(float)
    t = stdtrit(len(result.log.subjects) - 1, 0.975)
    table["pp_margin"] = t * result.map.groupby("learner")["pp"].sem() if result.map_fits else np.nan
    fits = result.posterior_fits
    table["passed"] = [name in fits and not fits[name].failures for name in table.index]
    # The two methods need not agree on which are best.
    place = np.fmin(np.arange(len(table)), table["mean_pp"].rank(ascending=False, method="first") - 0.5)
    return table[place.rank() <= MOST_LEARNERS].reset_index()

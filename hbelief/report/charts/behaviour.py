"""The measures of behaviour: as the regressions estimate them, and as fitted learners predict them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hbelief._util.errors import counted, in_prose
from hbelief.checks.behaviour.regressions import Regressions
from hbelief.report import behaviour_wording as words
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import MAP, POSTERIOR, colour, dashes, ink, size, thickness
from hbelief.report.names import learner_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = {"staying": "The trial before", "preference": "Context"}
_SHARE = "Share of choices"
_OF_REPLAYS = "the central 95% of its replays, which is a predictive interval"
_NOT_DATA = ["best_known", "n_draws", "n_replays", "source", "description"]


def _middles(cells: pd.DataFrame) -> np.ndarray:
    return ((cells["first"] + cells["last"]) / 2).to_numpy()


def _row_names(measure: str, cells: pd.DataFrame) -> list[str]:
    if measure == "preference":
        return [words.paid(cell).capitalize() for cell in cells.itertuples()]
    return [words.after(cell).capitalize() for cell in cells.itertuples()]


def _estimated_staying(ax: Axes, *, cells: pd.DataFrame, groups: list[str], title: str) -> None:
    names = pd.Series(_row_names("staying", cells), cells.index)
    order = pd.Index(names.unique())
    for group, own in cells.groupby("group", sort=False):
        place = groups.index(group)
        rows = order.get_indexer(names[own.index]) + marks.dodge(place, len(groups))
        marks.intervals(ax, rows, own, colour(place), marker=_marker(ax, groups, place))
        marks.points(ax, own["observed"], rows, ink(), "|", 1.5, zorder=4)
    marks.chance(ax, cells["chance"].groupby(names).mean()[order].repeat(2), marks.spans(len(order)))
    marks.name_rows(ax, order, striped=True)
    ax.set(xlim=(0, 1.02), xlabel="Probability", ylabel=_ROWS["staying"], title=title)


def _estimated_learning(ax: Axes, *, cells: pd.DataFrame, groups: list[str], title: str) -> None:
    for group, own in cells.groupby("group", sort=False):
        place, x = groups.index(group), _middles(own)
        marks.band(ax, x, own["lower"], own["upper"], colour(place), 0.13)
        ax.plot(x, own["mean"].to_numpy(), color=colour(place), marker=_marker(ax, groups, place))
        marks.points(ax, x, own["observed"], ink(), "_", 1.5, zorder=4)
    chance = cells["chance"].groupby(_middles(cells)).mean()
    marks.chance(ax, chance.index, chance)
    marks.whole_numbers(ax)
    ax.set(xlabel=marks.LANE_TIME, ylabel="Probability", title=title)


def _marker(ax: Axes, groups: list[str], place: int) -> str:
    """Of a group, which it also enters in the key."""
    marker = {"-": "o", "--": "s", "-.": "^"}[dashes(place)]
    if len(groups) > 1:
        marks.entry(ax, groups[place], color=colour(place), marker=marker)
    return marker


def regressions(found: Regressions, measures: Sequence[str] | None = None) -> Chart:
    best_known = bool(found.fits["best_known"].any())
    cells = found.cells[found.cells["measure"].isin(measures)] if measures else found.cells
    groups = list(cells["group"].unique())
    by_measure = {name: cells[cells["measure"] == name] for name in measures or cells["measure"].unique()}
    staying = cells[cells["measure"] == "staying"]
    ranges = [
        f"choosing {words.share_of(name, best_known)} ranges from {own['mean'].min():.2f} to {own['mean'].max():.2f}"
        for name, own in by_measure.items()
    ]
    return Chart(
        id="regressions",
        title="Choices, by what came before",
        caption="Dots are the population’s means, with 95% credible intervals. The short ticks are the means of the "
        "subjects’ raw shares."
        + " The log does not settle that any option was truly better." * (not best_known and "learning" in by_measure),
        alt=f"The probability of {', and that of '.join(ranges)}.",
        data=cells,
        panels=[
            partial(
                _estimated_staying if name == "staying" else _estimated_learning, cells=own, groups=groups,
                title=f"Choosing {words.share_of(name, best_known)}",
            )
            for name, own in by_measure.items()
        ],
        height=max(1.4, 0.09 * len(staying) + 0.1 * len(set(_row_names("staying", staying)))),
        section="regressions",
    )  # fmt: skip


def _predicted_panel(
    ax: Axes, *, measure: str, cells: pd.DataFrame, colours: Mapping[str, int], limits: tuple[float, float]
) -> None:
    is_curve = measure == "learning"
    names = pd.Series(
        [f"{a:,.0f}" + f"–{b:,.0f}" * (b > a) for a, b in zip(cells["first"], cells["last"], strict=True)]
        if is_curve
        else _row_names(measure, cells),
        cells.index,
    )
    order, turn = pd.Index(names.unique()), 1 if is_curve else -1
    observed = cells.groupby(names)[["observed", "chance"]].mean().loc[order]
    places = np.arange(len(order))
    ends = (places - 0.42, places + 0.42), (observed["observed"], observed["observed"])
    marks.segments(ax, *ends[::turn], color=ink(), linewidth=thickness(1.1), label="Subjects", zorder=2)
    for place, (name, own) in enumerate(colours.items()):
        rows = cells[cells["learner"] == name]
        at = order.get_indexer(names[rows.index]) + marks.dodge(place, len(colours))
        predicted, missed = rows["predicted"].to_numpy(), rows["missed"].to_numpy(dtype=bool)
        ends = (at, at), (rows["lower"], rows["upper"])
        marks.segments(ax, *ends[::turn], color=colour(own), linewidth=thickness(0.8))
        for which, marker, times in ((~missed, "o", 0.8), (missed, "X", 1.6)):
            x, y = (at[which], predicted[which])[::turn]
            marks.points(ax, x, y, colour(own), marker, times, markeredgewidth=0)
        marks.entry(ax, learner_name(name), color=colour(own), marker="o", markersize=size(0.8))
    marks.chance(ax, *(marks.spans(len(order)), observed["chance"].repeat(2))[::turn])
    if cells["missed"].any():
        marks.entry(ax, "A miss", color=ink(), marker="X", markersize=size(1.6), markeredgewidth=0, linestyle="")
    if is_curve:
        marks.name_columns(ax, order)
        ax.set(xlabel="Trials within block and context", ylabel=_SHARE, ylim=limits)
    else:
        marks.name_rows(ax, order, striped=True)
        ax.set(xlabel=_SHARE, ylabel=_ROWS[measure], xlim=limits)
    ax.set_title(words.TITLES[measure])


def predictions(
    checks: pd.DataFrame, colours: Mapping[str, int], chosen: Sequence[str] | None = None, continued: int = 0
) -> Chart:
    """The learners in `colours`, on scales that suit all those in `checks`."""
    shown = checks[checks["learner"].isin(list(colours))]
    measures = {name: shown[shown["measure"] == name] for name in chosen or shown["measure"].unique()}
    limits = {
        name: marks.padded(own[["observed", "lower", "upper", "chance"]]) for name, own in checks.groupby("measure")
    }
    meanings = [
        f"{words.TITLES[name]}: choices of {words.share_of(name, own['best_known'].iloc[0])}."
        for name, own in measures.items()
    ]
    misses = shown.groupby("learner", sort=False)["missed"].agg(["sum", "size"])
    return Chart(
        id="predictions" + f"-{continued + 1}" * bool(continued),
        title="Observed against predicted choices" + ", continued" * bool(continued),
        caption="The solid lines are the subjects’ shares of choices, pooled. Each dot is a learner’s mean share, and "
        f"its bar is {_OF_REPLAYS}. "
        + "A cross in place of a dot marks a miss. " * bool(shown["missed"].any())
        + " ".join(meanings)
        + " A context is rich or poor by what it has paid so far." * ("preference" in measures),
        alt="Subjects’ and learners’ shares of choices. "
        + in_prose(f"{learner_name(name)} misses {n} of {counted(of, 'point')}" for name, (n, of) in misses.iterrows())
        + ".",
        data=shown.drop(columns=_NOT_DATA, errors="ignore"),
        panels=[
            partial(_predicted_panel, measure=name, cells=own, colours=colours, limits=limits[name])
            for name, own in measures.items()
        ],
        height=1.4,
        row_height=0.1 + 0.07 * len(colours),
        section="predictions",
    )


def _times_panel(ax: Axes, *, measure: str, cells: pd.DataFrame, n_levels: int, limits: tuple[float, float]) -> None:
    own, is_curve = colour(POSTERIOR), measure == "learning"
    for share, rows in cells.groupby("quantile"):
        x = _middles(rows) if is_curve else rows["difficulty"].to_numpy() - 1
        predicted, missed, observed = (rows[part].to_numpy() for part in ("predicted", "missed", "observed"))
        if is_curve:
            marks.band(ax, x, rows["lower"], rows["upper"], own, 0.25)
            ax.plot(x, predicted, color=own)
        else:
            ax.bar(x, rows["upper"] - rows["lower"], 0.5, rows["lower"], color=own, alpha=0.25, linewidth=0)
            marks.segments(ax, (x - 0.25, x + 0.25), (predicted, predicted), color=own)
        marks.points(ax, x[~missed], observed[~missed], ink(), times=0.8, label="Subjects")
        marks.points(
            ax, x[missed], observed[missed], colour(MAP), "X", 1.6, markeredgewidth=0, label="Subjects, missed"
        )
        beside: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "ha": "right", "va": "center"}
        ax.annotate(f"{share:.0%}", (1, observed[-1]), fontsize="small", **beside)
    marks.entry(ax, "Learner", color=own)
    marks.band_entry(ax, "Its 95% predictive interval", own, 0.25)
    if is_curve:
        marks.whole_numbers(ax)
    else:
        marks.name_columns(ax, [words.difficulty(level + 1, n_levels) for level in range(n_levels)])
    low, high = ax.get_xlim()
    ax.set(xlim=(low, high + 0.14 * (high - low)), ylim=limits, ylabel="Response time (s)")
    ax.set(title=words.TIME_TITLES[measure], xlabel=marks.LANE_TIME if is_curve else "Difficulty")


def times(checks: pd.DataFrame, learner: str) -> Chart:
    """On a scale that suits all the learners in `checks`."""
    shown = checks[checks["learner"] == learner]
    # A rare cell's interval can reach far up.
    limits = marks.padded(checks[["observed", "lower", "upper"]].clip(upper=1.5 * checks["observed"].max()))
    n_levels = int(checks["difficulty"].fillna(1).max())
    worth = "expected outcome" if shown["best_known"].all() else "mean outcome so far"
    quantiles = in_prose(f"{share:.0%}" for share in sorted(set(shown["quantile"])))
    return Chart(
        id=f"times-{learner}",
        title=f"Response times under the {learner_name(learner)} learner",
        caption=f"The {quantiles} quantiles of response times, pooled over subjects. The shading is {_OF_REPLAYS}."
        + f" A choice is the easier, the further the best option on offer leads the next in {worth}." * (n_levels > 1),
        alt=f"Observed and predicted quantiles of response times. The learner misses {shown['missed'].sum()} of "
        f"{counted(len(shown), 'quantile')}.",
        data=shown.drop(columns=_NOT_DATA, errors="ignore"),
        panels=[
            partial(_times_panel, measure=name, cells=own, n_levels=n_levels, limits=limits)
            for name, own in shown.groupby("measure", sort=False)
        ],
        across=3 if n_levels < 3 else 2,
        section="response-times",
        learner=learner,
    )

"""One learner's estimates: each subject's, by MAP and under the hierarchy, and the population's."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, interval
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import MAP, POSTERIOR, colour, grey, ink, thickness
from hbelief.report.names import Quantity, learner_name, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

HOLLOW = " A hollow mark is from chains that did not converge."
_BESIDE = 0.3


class _Method(NamedTuple):
    name: str
    title: str
    colour: int
    subjects: pd.DataFrame
    means: pd.DataFrame
    """By quantity."""


def _methods(result: Result, learner: LearnerRecord) -> list[_Method]:
    def own(summary: pd.DataFrame, trusted: pd.Series | bool) -> pd.DataFrame:
        rows = summary.assign(trusted=trusted)[summary["learner"] == learner.name].set_index("quantity")
        return rows[["mean", "lower", "upper", "trusted"]]

    methods = []
    if result.map_fits:
        subjects, means = result.map_estimates(learner), own(result.map_summary, True)
        methods.append(_Method("MAP", "Per-subject MAP", MAP, subjects, means))
    if result.posterior_fits:
        subjects, means = result.posterior_estimates(learner), own(result.summary, result.summary["converged"])
        subjects = subjects.reindex(methods[0].subjects.index) if methods else subjects
        methods.append(_Method("Posterior", "Hierarchical posterior", POSTERIOR, subjects, means))
    return methods


def _data(methods: Sequence[_Method], codes: list[str]) -> pd.DataFrame:
    """The rows of the population's means have no subject."""
    parts = []
    for method in methods:
        subjects = method.subjects[codes].rename_axis("subject").reset_index()
        of_subjects = subjects.melt("subject", var_name="quantity", value_name="mean")
        means = method.means.loc[codes].drop(columns="trusted").reset_index()
        parts += [part.assign(method=method.name.lower()) for part in (means, of_subjects)]
    return pd.concat(parts, ignore_index=True)[["method", "quantity", "subject", "mean", "lower", "upper"]]


def _on_means(methods: Sequence[_Method], codes: list[str]) -> str:
    kinds = {
        "MAP": "the mean of the MAP estimates with its 95% confidence interval",
        "Posterior": "the population’s mean with its 95% credible interval",
    }
    if len(methods[0].subjects) == 1:
        kinds["MAP"] = "the MAP estimate"
    is_hollow = not all(method.means.loc[codes, "trusted"].all() for method in methods)
    return f"Diamonds give {', and '.join(kinds[method.name] for method in methods)}." + HOLLOW * is_hollow


def _in_numbers(method: _Method, named: Sequence[Quantity]) -> str:
    means = in_prose(f"{own.name} {estimate(method.means.loc[own.code, 'mean'])}" for own in named)
    return f"The {'MAP' if method.name == 'MAP' else 'posterior'} means are: {means}."


def _clouds(
    ax: Axes, *, columns: np.ndarray, means: pd.DataFrame, names: list[str], colours: list[int],
    joined: list[tuple[int, int]],
) -> None:  # fmt: skip
    """A cloud of subjects for each column, with a line through each subject's dots in the joined columns."""
    for first, second in joined if len(columns) <= marks.MOST_IN_A_CLOUD else ():
        shift, faint = marks.jitter(len(columns)), grey(0.12 + 0.2 * min(1, 20 / len(columns)))
        ends = columns[:, first], columns[:, second]
        marks.segments(ax, (first + shift, second + shift), ends, color=faint, linewidth=thickness(0.4), zorder=1)
    for place, own in enumerate(colours):
        marks.cloud(ax, place, columns[:, place], colour(own))
    marks.intervals(ax, np.arange(len(names)) + _BESIDE, means, ink(), "y", "D", 1.2)
    marks.name_columns(ax, names)


def _rates_panel(ax: Axes, *, title: str, top: float, **clouds: object) -> None:
    _clouds(ax, **clouds)  # type: ignore[arg-type]
    ax.set(title=title, ylabel="Learning rate (0 to 1)", ylim=(-0.03 * top, 1.03 * top))


def rates(result: Result, learner: LearnerRecord) -> Chart:
    """On one scale, with a panel for each method."""
    methods, codes = _methods(result, learner), list(learner.rates)
    named, data = [quantity(code, learner) for code in codes], _data(methods, codes)
    pairs = [(codes.index(contrast.first), codes.index(contrast.second)) for contrast in learner.contrasts]
    top, count = min(1.0, 1.05 * data[["mean", "upper"]].max(axis=None)), len(result.log.subjects)
    meanings = in_prose(f"{own.symbol} is the {own.name}" for own in named if own.symbol != own.name)
    return Chart(
        id=f"rates-{learner.name}",
        title=f"Learning rates under the {learner_name(learner)} learner",
        caption=f"{marks.cloud_in_words(count)} "
        + "A line joins the two rates that are compared. " * (bool(pairs) and count <= marks.MOST_IN_A_CLOUD)
        + _on_means(methods, codes)
        + (f" {meanings}." if meanings else ""),
        alt=f"Subjects’ learning rates, side by side. {_in_numbers(methods[-1], named)}",
        data=data,
        panels=[
            partial(
                _rates_panel, title=method.title, top=top, columns=method.subjects[codes].to_numpy(), joined=pairs,
                means=method.means.loc[codes], names=[own.symbol for own in named],
                colours=[method.colour] * len(codes),
            )
            for method in methods
        ],
        section="estimates",
        learner=learner.name,
    )  # fmt: skip


def _parameter_panel(ax: Axes, *, named: Quantity, is_contrast: bool, **clouds: object) -> None:
    _clouds(ax, **clouds)  # type: ignore[arg-type]
    if is_contrast:
        marks.reference(ax, "y")
    ax.set(title=named.title, ylabel=named.short_label)


def parameters(result: Result, learner: LearnerRecord, codes: list[str] | None = None) -> Chart:
    """Each on a scale of its own."""
    methods, count = _methods(result, learner), len(result.log.subjects)
    codes = codes or [*(pair.name for pair in learner.contrasts), *learner.parameters]
    named = [quantity(code, learner, result.log.scale) for code in codes]
    joined = (
        "A line joins a subject’s MAP estimate to their posterior mean. Those that move furthest are the ones that "
        "their own choices pin down least. "
    )
    return Chart(
        id=f"parameters-{learner.name}",
        title=f"Each parameter of the {learner_name(learner)} learner",
        caption=f"{marks.cloud_in_words(count)} "
        + joined * (len(methods) > 1 and 1 < count <= marks.MOST_IN_A_CLOUD)
        + _on_means(methods, codes)
        + "".join(f" “{own.title}” is {own.symbol}." for own in named if own.code not in learner.parameters),
        alt=f"Subjects’ estimates, with a panel for each quantity. {_in_numbers(methods[-1], named)}",
        data=_data(methods, codes),
        panels=[
            partial(
                _parameter_panel, named=own, is_contrast=own.code not in learner.parameters,
                columns=np.column_stack([method.subjects[own.code] for method in methods]),
                means=pd.DataFrame([method.means.loc[own.code] for method in methods]),
                names=[method.name for method in methods], colours=[method.colour for method in methods],
                joined=[(0, 1)] * (len(methods) > 1),
            )
            for own in named
        ],
        across=3,
        height=1.45,
        section="estimates",
        learner=learner.name,
    )  # fmt: skip


def _forest_panel(ax: Axes, *, rows: pd.DataFrame, names: list[str], label: str) -> None:
    places = np.arange(len(rows))
    middle = rows["lower_50"], rows["upper_50"]
    marks.segments(ax, middle, (places, places), color=colour(POSTERIOR), linewidth=thickness(2.4))
    marks.intervals(ax, places, rows, colour(POSTERIOR), weight=0.8)
    marks.points(ax, rows["mean"][rows["trusted"]], places[rows["trusted"]], ink(), times=0.9)
    marks.reference(ax, "x")
    marks.name_rows(ax, names)
    ax.set_xlabel(label)


def forest(result: Result, learner: LearnerRecord, codes: list[str] | None = None) -> Chart:
    """By default the rates and their differences, which share a scale."""
    fit = result.posterior_fits[learner.name]
    codes = codes or [*learner.rates, *(contrast.name for contrast in learner.contrasts)]
    named = [quantity(code, learner, result.log.scale) for code in codes]
    rows = pd.DataFrame([fit.summarise(code) for code in codes], codes)[["mean", "lower", "upper"]]
    rows[["lower_50", "upper_50"]] = [np.quantile(fit.draws_of(code), [0.25, 0.75]) for code in codes]
    rows["trusted"] = [fit.is_reliable(code) for code in codes]
    are_rates = {*learner.rates, *(contrast.name for contrast in learner.contrasts)} >= set(codes)
    units = {own.unit for own in named}
    unit = "on the scale of a rate" if are_rates else units.pop() if len(units) == 1 else ""
    label = ("Posterior mean" if set(codes) & set(fit.effects) else "Population mean") + f" ({unit})" * bool(unit)
    return Chart(
        id=f"forest-{learner.name}",
        title=f"Population means under the {learner_name(learner)} learner",
        caption="Posterior means, with 50% (thick) and 95% (thin) credible intervals."
        + HOLLOW * (not rows["trusted"].all()),
        alt="The 95% credible intervals are: "
        + in_prose(f"{own.name} {interval(*rows.loc[own.code, ['lower', 'upper']])}" for own in named)
        + ".",
        data=rows.rename(columns={"trusted": "converged"}).rename_axis("quantity").reset_index(),
        panels=[
            partial(_forest_panel, rows=rows, names=[own.heading if unit else own.label for own in named], label=label)
        ],
        across=1,
        height=0.26 * len(codes),
        section="estimates",
        learner=learner.name,
    )

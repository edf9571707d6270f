"""The figures that are not heat maps."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import colour, thickness

_OPTIONS = ["Richer option", "Poorer option"]
_COURSES = {
    "value": ("Value of the richer option", "Mean value (0 to 1)"),
    "value_sd": ("Its spread over runs", "Standard deviation of the value"),
    "chosen": ("Choices of it", "Share of runs"),
}


def _lines(ax: Axes, table: pd.DataFrame, marker: str = "") -> None:
    for place, name in enumerate(table):
        ax.plot(table[name], color=colour(place), marker=marker, label=name)


def _noise_panel(ax: Axes, *, table: pd.DataFrame) -> None:
    _lines(ax, table, "o")
    ax.set(xlabel="Temperature (units of value)", ylabel="Mean reward per trial", xticks=table.index)


def by_noise(table: pd.DataFrame) -> Chart:
    """From a row for each temperature, and a column for each learner."""
    return Chart(data=table.reset_index(), panels=[partial(_noise_panel, table=table)], across=1)


def _length_panel(ax: Axes, *, gains: pd.DataFrame, title: str, limits: tuple[float, float]) -> None:
    marks.reference(ax, "y")
    _lines(ax, gains, ".")
    ax.set_xscale("log", base=2)
    ax.set_xticks(gains.index[::2], [f"{trials:,}" for trials in gains.index[::2]])
    ax.minorticks_off()
    ax.set(title=title, xlabel="Trials (logarithmic axis)", ylabel="Gain in reward (%)", ylim=limits)


def by_length(gains: Mapping[str, pd.DataFrame]) -> Chart:
    """For each environment, percentages with a row for each length and a column for each level of noise."""
    data = pd.concat(gains, names=["environment", "trials"])
    panels = [partial(_length_panel, gains=own, title=name, limits=marks.padded(data)) for name, own in gains.items()]
    return Chart(data=data.reset_index(), panels=panels, height=1.4)


def _course_panel(ax: Axes, *, table: pd.DataFrame, variable: str, true_value: float) -> None:
    _lines(ax, table)
    if variable == "value":
        marks.reference(ax, "y", true_value, linestyle="--")
    ax.set(title=_COURSES[variable][0], xlabel="Trial", ylabel=_COURSES[variable][1])


def courses(course: xr.Dataset, names: Sequence[str], true_value: float) -> Chart:
    """Of the first option, under each of these learners."""
    tables = {
        variable: pd.DataFrame(course[variable].isel(option=0).T, course["trial"].to_numpy(), list(names))
        for variable in _COURSES
    }
    return Chart(
        data=pd.concat(tables, names=["measure", "trial"]).reset_index(),
        panels=[
            partial(_course_panel, table=own, variable=name, true_value=true_value) for name, own in tables.items()
        ],
        across=3,
    )


def _settled_panel(
    ax: Axes, *, rows: pd.DataFrame, theory: xr.DataArray, critical: float, title: str, limits: tuple[float, float]
) -> None:
    marks.reference(ax, "x", critical)
    for option, name in enumerate(_OPTIONS):
        for belief, line in zip(theory[:, option], ["-", "--"], strict=True):
            ax.plot(theory["bias"], belief, line, color=colour(option), linewidth=thickness(0.8))
        own = rows[rows["option"] == name]
        spread = own.assign(lower=own["mean"] - own["sd"], upper=own["mean"] + own["sd"])
        marks.intervals(ax, own["bias"] + 0.04 * option - 0.02, spread, colour(option), "y", weight=0.6)
        marks.entry(ax, name, color=colour(option), marker="o")
    ax.set(title=title, xlabel="Bias, b = αᶜ / αᵈ (ratio)", ylabel="Value (0 to 1)", ylim=limits)


def settled(ends: Mapping[str, xr.Dataset], biases: Sequence[float], theory: xr.DataArray, critical: float) -> Chart:
    """Simulated values at each bias, over the theory's lines."""
    data = pd.DataFrame(
        (title, name, bias, float(mean), float(sd))
        for title, end in ends.items()
        for option, name in enumerate(_OPTIONS)
        for bias, mean, sd in zip(biases, end["value"][:, option], end["value_sd"][:, option], strict=True)
    ).set_axis(["start", "option", "bias", "mean", "sd"], axis=1)
    limits = marks.padded([*theory.to_numpy().flat, *(data["mean"] - data["sd"]), *(data["mean"] + data["sd"])])
    draw = partial(_settled_panel, theory=theory, critical=critical, limits=limits)
    panels = [partial(draw, rows=own, title=title) for title, own in data.groupby("start", sort=False)]
    return Chart(data=data, panels=panels, height=2.0)

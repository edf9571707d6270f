"""Curves, rates and model comparisons, with all results in each figure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hbelief.logs.log import ChoiceLog
from hbelief.logs.scale import UNIT_SCALE
from hbelief.report.drawing import COLOURS, INK, MAP, POSTERIOR, WIDTH, panels
from hbelief.report.figures.curves import curve, regret_in

if TYPE_CHECKING:
    from hbelief.results.result import Result

MOST_LEARNERS = 6

_METHODS = {"map": ("Per-subject MAP", MAP), "posterior": ("Hierarchical posterior", POSTERIOR)}
# Blue and orange are taken: they stand for the methods.
_RATE_COLOURS = COLOURS[2:6] + COLOURS[7:]


def _label(name: str) -> str:
    return fill(name, 28, max_lines=2, placeholder="…")


def _key(figure: Figure, handles: Iterable[tuple[str, Any]]) -> None:
    labels, artists = zip(*handles, strict=True)
    figure.legend(artists, labels, loc="outside lower center", ncols=min(4, len(labels)), fontsize=9)


def curves(logs: Mapping[str, ChoiceLog]) -> Figure:
    """In the rewards' own unit where all logs share it."""
    rescaled = len({(log.scale.low, log.scale.high) for log in logs.values()}) > 1
    has_regret = [regret_in(log) is not None for log in logs.values()]
    titles = ["Regret"] * any(has_regret) + ["Outcome"] * (not all(has_regret))
    figure, axes = panels(len(titles), height=3.2 + 0.25 * (len(logs) // 4), sharex=True)
    figure.set_figwidth(WIDTH)
    handles = []
    for place, (name, log) in enumerate(logs.items()):
        scale = log.scale if rescaled else UNIT_SCALE
        colour, dashes = COLOURS[place % 8], ["-", "--", ":"][place // 8]
        values = {"Regret": regret_in(log), "Outcome": log.table["reward"].to_numpy()[log.rows] - scale.low}
        for ax, title in zip(axes, titles, strict=True):
            if (own := values[title]) is not None:
                curve(ax, log, scale.difference_as_seen(own), colour, band=len(logs) <= 5)
                ax.lines[-1].set_linestyle(dashes)
        handles.append((_label(name), axes[-1].lines[-1]))
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xlabel="Trial within block and context", ylabel="On each log's own scale" * rescaled)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _key(figure, handles)
    return figure


def _rows(ax: Any, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def asymmetries(results: Mapping[str, Result]) -> Figure:
    """The contrast that leads each verdict."""
    findings = {name: result.verdict.contrasts[0] for name, result in results.items() if result.verdict.contrasts}
    figure = Figure(figsize=(WIDTH, 1.1 + 0.5 * len(findings)))
    ax, handles = figure.subplots(), {}
    for row, (name, finding) in enumerate(findings.items()):
        average = results[name].verdict.claims[finding.quantity].average
        estimates = finding.map, finding.posterior, average and average.estimate
        styles = *_METHODS.values(), ("Over all accounts", INK)
        for found, shift, (title, colour) in zip(estimates, (-0.2, 0, 0.2), styles, strict=True):
            if found:
                ax.plot([found.lower, found.upper], [row + shift] * 2, color=colour)
                ax.plot(
                    found.mean, row + shift, "o", color=colour, markerfacecolor=colour if found.trusted else "white"
                )
                handles[title] = Line2D([], [], color=colour, marker="o")
    ax.axvline(0, color=INK, linewidth=0.7, zorder=0)
    _rows(ax, [f"{_label(name)}\n({finding.learner})" for name, finding in findings.items()])
    ax.set_xlabel("Difference of two learning rates")
    _key(figure, handles.items())
    return figure


def rates(estimates: pd.DataFrame) -> Figure:
    """From the rows of one learner's rates."""
    names, quantities = (pd.Index(estimates[column].unique()) for column in ("result", "quantity"))
    methods = dict(list(estimates.groupby("method")))
    figure = Figure(figsize=(WIDTH, 1.2 + len(names) * max(0.4, 0.1 + 0.17 * len(quantities))))
    axes = figure.subplots(1, len(methods), sharex=True, sharey=True, squeeze=False)[0]
    thickness, colours = 0.8 / len(quantities), np.resize(_RATE_COLOURS, len(quantities))
    for ax, (method, own) in zip(axes, methods.items(), strict=True):
        place = quantities.get_indexer(own["quantity"])
        rows = names.get_indexer(own["result"]) - 0.4 + thickness * (place + 0.5)
        faces = np.where(own["converged"], colours[place], "white")
        ax.barh(rows, own["mean"], 0.9 * thickness, color=faces, edgecolor=colours[place])
        ax.hlines(rows, own["lower"], own["upper"], color=INK, linewidth=1.1)
        for row in np.flatnonzero(~names.isin(own["result"])):
            ax.text(0.02, row, "not fitted", transform=ax.get_yaxis_transform(), va="center", color="#666666", size=9)
        ax.set(title=_METHODS[method][0], xlabel="Rate", xlim=(0, 1))
        _rows(ax, [_label(name) for name in names])
    _key(figure, [(name, Patch(color=colour)) for name, colour in zip(quantities, colours, strict=True)])
    return figure


def rankings(results: Mapping[str, Result]) -> Figure:
    """Each result's leading learners, under a row with its name."""
    tables = {name: _leading(result) for name, result in results.items()}
    labels = [label for name, table in tables.items() for label in (_label(name), *table.index)]
    firsts = np.cumsum([0, *(len(table) + 1 for table in tables.values())])[:-1]
    rows = pd.concat(tables.values()).assign(row=np.delete(np.arange(len(labels)), firsts))
    shown = [column for column in ("mean_pp", "elpd_diff") if rows[column].notna().any()]
    figure = Figure(figsize=(WIDTH, 0.9 + 0.23 * len(labels)))
    for ax, column in zip(figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True):
        if column == "mean_pp":
            ax.barh(rows["row"], rows["mean_pp"], 0.7, xerr=rows["margin"], color=MAP, error_kw={"linewidth": 1.1})
            ax.set(title="BIC", xlabel="Mean posterior probability", xlim=(0, 1))
        else:
            ax.hlines(rows["row"], rows[column] - rows["dse"], rows[column] + rows["dse"], color=POSTERIOR)
            faces = np.where(rows["passed"], POSTERIOR, "white")
            ax.scatter(rows[column], rows["row"], 24, faces, edgecolors=POSTERIOR, zorder=3)
            ax.axvline(0, color=INK, linewidth=0.7, zorder=0)
            ax.set(title="New-subject LOO", xlabel="elpd, relative to the result's best")
        for first in firsts:
            ax.axhspan(first - 0.4, first + 0.4, color="#f4f7f9", zorder=-1)
        _rows(ax, labels)
    for first in firsts:
        figure.axes[0].get_yticklabels()[first].set_fontweight("bold")
    return figure


def _leading(result: Result) -> pd.DataFrame:
    table = result.comparison.set_index("learner").astype({"mean_pp": float, "elpd_diff": float, "dse": float})
    table["margin"] = 1.96 * result.map.groupby("learner")["pp"].sem() if result.map_fits else np.nan
    table["passed"] = [
        name in result.posterior_fits and not result.posterior_fits[name].failures for name in table.index
    ]
    # The two methods need not agree on which are best.
    place = np.fmin(np.arange(len(table)), table["mean_pp"].rank(ascending=False, method="first") - 0.5)
    return table[place.rank() <= MOST_LEARNERS]

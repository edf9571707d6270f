"""Groups and slopes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hbelief.report.drawing import COLOURS, FAINT, INK, MAP, POSTERIOR, dot_style, panels

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_LONGEST_LABEL = 24


def _short(label: object) -> str:
    text = str(label)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def groups_and_slopes(result: Result, learner: LearnerRecord, margins: pd.DataFrame) -> Figure:
    """`margins` are those of one column. Subjects are drawn where it does not vary within them."""
    column, by = margins["column"].iloc[0], margins["by"].iloc[0]
    names = [*(contrast.name for contrast in learner.contrasts), *learner.parameters]
    conditions = result.design.conditions
    of_subjects = conditions.table[column].groupby(conditions.subject)
    between = bool((of_subjects.nunique() == 1).all())
    estimates = result.posterior_estimates(learner)
    levels, numeric = list(dict.fromkeys(margins["value"])), bool(margins["position"].notna().all())
    figure, axes = panels(len(names), height=2.5)
    for ax, name in zip(axes, names, strict=True):
        if between:
            own = of_subjects.first()
            jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(own))
            places = own if numeric else own.astype("str").map(levels.index) + jitter
            ax.scatter(places, estimates[name], color=FAINT, **dot_style(len(own)) | {"alpha": 0.7})
        lines = margins[margins["quantity"] == name].groupby("by_value", sort=False)
        for number, (label, line) in enumerate(lines):
            shift = 0.12 * (number - (len(lines) - 1) / 2)
            _line(ax, line, numeric, shift, COLOURS[number], f"{_short(by)} = {_short(label)}")
        if not numeric:
            slant = {"rotation": 30, "ha": "right"} if sum(len(_short(level)) + 2 for level in levels) > 32 else {}
            ax.set_xticks(range(len(levels)), map(_short, levels), **slant)
            ax.set_xlim(-0.5, len(levels) - 0.5)
        if name not in learner.parameters:
            ax.axhline(0, color=INK, linewidth=0.7, zorder=0)
        ax.set_title(name)
    figure.supxlabel(column, fontsize=10)
    if by:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, fontsize=9)
    return figure


def _line(ax: Any, line: pd.DataFrame, numeric: bool, shift: float, colour: str, label: str) -> None:
    if numeric:
        ax.plot(line["position"], line["mean"], color=colour, label=label)
        ax.fill_between(line["position"], line["lower"], line["upper"], color=colour, alpha=0.16, linewidth=0)
    else:
        places = np.arange(len(line)) + shift
        ax.vlines(places, line["lower"], line["upper"], color=colour, linewidth=2)
        ax.plot(places, line["mean"], "D", color=colour, markersize=5, label=label)


def correlations_by_method(table: pd.DataFrame) -> Figure:
    """One learner's rows of `correlations`, with a panel for each `label` and a line for each `target`."""
    by_label = list(table.groupby("label", sort=False))
    figure, axes = panels(len(by_label), height=1.1 + 0.4 * max(len(rows) for _, rows in by_label))
    methods = [("Two-stage MAP", "map_", MAP), ("Joint posterior", "", POSTERIOR)]
    methods = [method for method in methods if table[f"{method[1]}mean"].notna().any()]
    for ax, (label, rows) in zip(axes, by_label, strict=True):
        for number, (name, prefix, colour) in enumerate(methods):
            places = np.arange(len(rows)) + 0.26 * (number - (len(methods) - 1) / 2)
            ax.hlines(places, rows[f"{prefix}lower"], rows[f"{prefix}upper"], color=colour, linewidth=2)
            ax.plot(rows[f"{prefix}mean"], places, "D", color=colour, markersize=5, label=name)
        ax.axvline(0, color=INK, linewidth=0.7, zorder=0)
        ax.set_yticks(range(len(rows)), map(_short, rows["target"]))
        ax.set(xlim=(-1.04, 1.04), xticks=[-1, -0.5, 0, 0.5, 1], ylim=(len(rows) - 0.5, -0.5), title=_short(label))
    if methods:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, fontsize=9)
    return figure

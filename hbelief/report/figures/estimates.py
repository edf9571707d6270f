"""Each subject's estimates, by MAP and under the hierarchy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hbelief.report.drawing import FAINT, INK, MAP, POSTERIOR, WIDTH, dot_style, panels

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


def _dots(ax: Any, columns: pd.DataFrame, colours: list[str], joined: list[tuple[int, int]]) -> None:
    """A cloud of subjects for each column, with a line through each subject's dots in the joined columns."""
    n_subjects, style = len(columns), dot_style(len(columns))
    jitter = np.random.default_rng(0).uniform(-0.13, 0.13, n_subjects) * (n_subjects > 1)
    points = np.stack([np.arange(columns.shape[1]) + jitter[:, None], columns.to_numpy()], axis=-1)
    for pair in joined:
        lines = list(points[:, list(pair)])
        ax.add_collection(LineCollection(lines, color=FAINT, linewidth=0.6, alpha=style["alpha"], zorder=1))
    for place, colour in enumerate(colours):
        ax.scatter(*points[:, place].T, color=colour, zorder=2, **style)
    ax.set_xticks(range(columns.shape[1]), columns.columns)
    ax.set_xlim(-0.5, columns.shape[1] - 0.5)


class _Source(NamedTuple):
    title: str
    label: str
    subjects: pd.DataFrame
    means: pd.DataFrame
    colour: str


def _sources(result: Result, learner: LearnerRecord) -> list[_Source]:
    def own(summary: pd.DataFrame) -> pd.DataFrame:
        return summary[summary["learner"] == learner.name].set_index("quantity")

    sources = []
    if result.map_fits:
        sources.append(_Source("Per-subject MAP", "MAP", result.map_estimates(learner), own(result.map_summary), MAP))
    if result.posterior_fits:
        subjects = result.posterior_estimates(learner)
        sources.append(_Source("Hierarchical posterior", "Posterior", subjects, own(result.summary), POSTERIOR))
    return sources


def _means(ax: Any, means: pd.DataFrame) -> None:
    """A row beside each cloud."""
    beside = np.arange(len(means)) + 0.27
    ax.vlines(beside, means["lower"], means["upper"], color=INK, linewidth=1.8, zorder=3)
    ax.scatter(beside, means["mean"], color=INK, marker="D", s=26, zorder=3)


def rates(result: Result, learner: LearnerRecord) -> Figure:
    sources, names = _sources(result, learner), list(learner.rates)
    pairs = [(names.index(contrast.first), names.index(contrast.second)) for contrast in learner.contrasts]
    figure, axes = panels(len(sources), height=3.3, sharey=True)
    for ax, source in zip(axes, sources, strict=True):
        _dots(ax, source.subjects[names], [source.colour] * len(names), pairs)
        _means(ax, source.means.loc[names])
        ax.set_title(source.title)
        if sum(map(len, names)) > 40:
            ax.set_xticklabels([name.replace("_", "\n").replace("\n", "_", 1) for name in names])
    top = min(1.0, axes[0].get_ylim()[1])
    axes[0].set(ylabel="Rate", ylim=(-0.03 * top, 1.03 * top))
    return figure


def parameters(result: Result, learner: LearnerRecord) -> Figure:
    """Each on a scale of its own."""
    sources, names = _sources(result, learner), [*(pair.name for pair in learner.contrasts), *learner.parameters]
    figure, axes = panels(len(names), height=2.4)
    for ax, name in zip(axes, names, strict=True):
        columns = pd.DataFrame({source.label: source.subjects[name] for source in sources})
        _dots(ax, columns, [source.colour for source in sources], [(0, 1)] * (len(sources) > 1))
        _means(ax, pd.DataFrame([source.means.loc[name] for source in sources]))
        if name not in learner.parameters:
            ax.axhline(0, color=INK, linewidth=0.7, zorder=0)
        ax.set_title(name)
    return figure


def posterior_probabilities(result: Result) -> Figure:
    order = result.comparison["learner"]
    shares = result.map.pivot(index="subject", columns="learner", values="pp")[order]
    shares = shares.sort_values(list(order), ascending=False)
    figure = Figure(figsize=(WIDTH, 2.3))
    ax = figure.subplots()
    edges, below = np.arange(len(shares) + 1), np.zeros(len(shares))
    fitted = [learner.name for learner in result.learners]
    for name in order:
        above = below + shares[name].to_numpy()
        ax.stairs(above, edges, baseline=below, fill=True, label=name, color=f"C{fitted.index(name)}")
        below = above
    ax.set(
        xlim=(0, len(shares)),
        ylim=(0, 1),
        xticks=[],
        xlabel="Subjects, sorted",
        ylabel="Posterior probability",
    )
    ax.legend(fontsize=8.5, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2)
    return figure

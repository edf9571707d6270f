"""The paper's figures 2 to 9 and 11, and two of our own."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbelief.papers.schubert2024 import panels
from hbelief.papers.schubert2024.evidence import Dossier, Evidence, on_task
from hbelief.papers.schubert2024.experiments import AGENTS, LEARNERS
from hbelief.papers.schubert2024.layouts import BLOCK_TYPES
from hbelief.papers.schubert2024.outcomes import Row
from hbelief.papers.schubert2024.regret import curves
from hbelief.report.drawing import WIDTH

_ROW_HEIGHT = 2.7


def _mosaic(layout: str) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(WIDTH, 0.3 + _ROW_HEIGHT * (layout.count(";") + 1)))
    figure.set_layout_engine("constrained", hspace=0.08, wspace=0.05)
    return figure, figure.subplot_mosaic(layout)


def _with_key(figure: Figure) -> Figure:
    panels.add_key(figure)
    return figure


def _regret_of(axes: Axes, dossier: Dossier, task: str, agents: Sequence[str], title: str) -> None:
    panels.regret(axes, {AGENTS[agent]: curves(dossier, task, agent) for agent in agents}, title)


def partial_feedback(dossier: Dossier) -> Figure:
    """Figure 2."""
    figure, axes = _mosaic("ab;cd")
    claude, people, _ = on_task(dossier, "partial")
    _regret_of(axes["a"], dossier, "partial", ["claude", "human"], "Regret")
    panels.probabilities(axes["b"], [claude, people], "asymmetric")
    panels.rates(axes["c"], claude, "asymmetric")
    panels.rates(axes["d"], people, "asymmetric")
    return _with_key(figure)


def in_blocks(dossier: Dossier, task: str, learner: str) -> Figure:
    """Figures 3 and 4."""
    figure, axes = _mosaic("aabbcc;dddeee")
    for key, agent in zip("ab", ("claude", "human"), strict=True):
        lines = {name.capitalize(): curves(dossier, task, agent, place) for place, name in enumerate(BLOCK_TYPES[task])}
        panels.regret(axes[key], lines, AGENTS[agent], by_block_type=True)
    _regret_of(axes["c"], dossier, task, ["claude", "human"], BLOCK_TYPES[task][1].capitalize())
    for key, evidence in zip("de", on_task(dossier, task), strict=False):
        panels.rates(axes[key], evidence, learner)
    return _with_key(figure)


def meta_rl(dossier: Dossier) -> Figure:
    """Figure 5."""
    figure, axes = _mosaic("ab;cd")
    shown = [("partial", "asymmetric"), ("full", "four-rate"), ("full", "confirmatory"), ("agency", "agency-3")]
    for ax, (task, learner) in zip(axes.values(), shown, strict=True):
        panels.rates(ax, dossier[f"{task}-meta-rl"], learner, f"The {task} task, by {learner}")
    return _with_key(figure)


def rates_of_each(everyone: Sequence[Evidence]) -> Figure:
    """Figures 6 and 7, in two rows."""
    figure = Figure(figsize=(WIDTH, 1.8 * _ROW_HEIGHT))
    for axes, evidence in zip(figure.subplots(2, len(everyone) // 2, sharey=True).flat, everyone, strict=True):
        panels.rates(axes, evidence, "asymmetric")
    return _with_key(figure)


def comparison(everyone: Sequence[Evidence], learner: str) -> Figure:
    """Figures 8 and 9: one learner's rates, and then the paper's two learners compared."""
    figure, axes = _mosaic("aabbcc;dddeee")
    for key, evidence in zip("abc", everyone, strict=True):
        panels.rates(axes[key], evidence, learner)
    simpler, richer = everyone[0].experiment.learners
    panels.probabilities(axes["d"], everyone, simpler)
    if any(evidence.posterior for evidence in everyone):
        panels.leads(axes["e"], everyone, simpler, richer)
    else:
        axes["e"].set_axis_off()
    return _with_key(figure)


def performance(dossier: Dossier) -> Figure:
    """Figure 11."""
    figure, axes = _mosaic("abc")
    for ax, task in zip(axes.values(), LEARNERS, strict=True):
        _regret_of(ax, dossier, task, list(AGENTS), f"The {task} task")
    return figure


def forest(groups: Mapping[str, Sequence[Row]], measure: str, share_scale: bool = True) -> Figure:
    """Each row's estimates by every method, in a panel for each group."""
    heights = [len(rows) + 0.2 for rows in groups.values()]
    figure = Figure(figsize=(WIDTH, 0.9 + sum((0.3 if share_scale else 0.7) + 0.36 * height for height in heights)))
    stack = figure.subplots(len(groups), sharex=share_scale, height_ratios=heights, squeeze=False)[:, 0]
    kinds = (panels.PUBLISHED, panels.OURS, panels.SAMPLED, panels.CONTROLLED)
    for axes, (title, rows) in zip(stack, groups.items(), strict=True):
        found = [[cell.found if cell else None for cell in row.cells] for row in rows]
        panels.dots(axes, dict(zip(kinds, zip(*found, strict=True), strict=True)), [row.agent for row in rows], True)
        axes.set_title(title, loc="left", fontweight="bold")
        for place in range(0, len(rows), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="#f4f7f9", zorder=-1)
    stack[-1].set_xlabel(measure)
    return _with_key(figure)

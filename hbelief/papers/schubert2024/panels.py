"""The kinds of panel that the paper's figures are made of."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbelief.learners.lookup import get_learner
from hbelief.papers.schubert2024.evidence import Evidence, mean_of, mean_probability, pp_of
from hbelief.papers.schubert2024.regret import Curves
from hbelief.report.drawing import COLOURS, FAINT, INK, MAP, POSTERIOR
from hbelief.verdict.findings import Estimate

PUBLISHED, OURS, SAMPLED, CONTROLLED = "As published", "Our MAP", "Posterior", "Against its rivals"
_MARKS = {PUBLISHED: ("#777777", "s"), OURS: (MAP, "D"), SAMPLED: (POSTERIOR, "o"), CONTROLLED: (COLOURS[2], "^")}
_FAILED = "Hollow: diagnostics failed"
_CURVE_COLOURS = (COLOURS[8], COLOURS[4], COLOURS[3])
_SYMBOLS = {"alpha_pos": "α+", "alpha_neg": "α−", "alpha_conf": "α\nconfirming", "alpha_disconf": "α\ndisconfirming"}

type Series = Mapping[str, Sequence[Estimate | None]]
"""For each kind of estimate, one at each place along an axis."""


def dots(axes: Axes, series: Series, labels: Sequence[str], across: bool = False) -> None:
    """Means and 95% intervals. An estimate whose chains did not converge is hollow."""
    shown = {name: values for name, values in series.items() if any(values)}
    shifts = (np.arange(len(shown)) - (len(shown) - 1) / 2) * (0.2 if across else 0.21)
    for shift, (name, estimates) in zip(shifts, shown.items(), strict=True):
        colour, marker = _MARKS[name]
        for place, found in ((place + shift, estimate) for place, estimate in enumerate(estimates) if estimate):
            bar, point = ([place, place], [found.lower, found.upper]), (place, found.mean)
            axes.plot(*bar[:: -1 if across else 1], color=colour, linewidth=1.4)
            axes.plot(
                *point[:: -1 if across else 1], marker, color=colour, markersize=4.5, clip_on=False,
                markerfacecolor=colour if found.trusted else "white", label=name if found.trusted else _FAILED,
            )  # fmt: skip
    if across:
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.axvline(0, color=FAINT, linewidth=1, zorder=0)
    else:
        axes.set_xticks(range(len(labels)), labels)
        axes.set_xlim(-0.55, len(labels) - 0.45)


def add_key(figure: Figure) -> None:
    found = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(
        handles=[found[name] for name in (*_MARKS, _FAILED) if name in found],
        loc="outside upper center",
        ncols=5,
        columnspacing=1,
        handletextpad=0,
    )


def _symbol(rate: str) -> str:
    stem, _, kind = rate.rpartition("_")
    return _SYMBOLS.get(rate) or f"{_SYMBOLS.get(stem, 'α')}\n{kind}"


def rates(axes: Axes, evidence: Evidence, learner: str, title: str = "") -> None:
    names = [name for name in get_learner(learner).parameter_names if name != "beta"]
    tables = {PUBLISHED: evidence.experiment.published, OURS: evidence.ours}
    series = {
        kind: [mean_of(fits.loc[learner, name]) for name in names] for kind, fits in tables.items() if fits is not None
    }
    if evidence.posterior:
        series[SAMPLED] = [evidence.posterior.estimates[learner, name] for name in names]
    dots(axes, series, list(map(_symbol, names)))
    axes.tick_params(axis="x", labelsize=8.5 if len(names) > 2 else None)
    usual_top = 1.0 if evidence.experiment.task == "partial" else 0.6
    axes.set(title=title or _titled(evidence), ylim=(0, max(usual_top, axes.dataLim.ymax)))
    if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        axes.set_ylabel("Learning rate")


def _titled(evidence: Evidence) -> str:
    return evidence.experiment.label + (
        " (log missing)" if evidence.ours is None else " (log unverified)" * evidence.unverified
    )


def probabilities(axes: Axes, everyone: Sequence[Evidence], learner: str) -> None:
    """The mean posterior probability of one of the paper's two learners. The other has the rest."""
    tables = {
        PUBLISHED: [evidence.experiment.published for evidence in everyone],
        OURS: [evidence.ours for evidence in everyone],
    }
    series = {
        kind: [None if fits is None else mean_probability(pp_of(fits, learner)) for fits in of_kind]
        for kind, of_kind in tables.items()
    }
    dots(axes, series, [evidence.experiment.label for evidence in everyone])
    axes.axhline(0.5, color=FAINT, linewidth=1, zorder=0)
    axes.set(title=f"BIC: probability of {learner}", ylim=(0, 1.04))


def leads(axes: Axes, everyone: Sequence[Evidence], learner: str, other: str) -> None:
    posteriors = [evidence.posterior for evidence in everyone]
    series = {SAMPLED: [posterior.lead(learner, other) if posterior else None for posterior in posteriors]}
    dots(axes, series, [evidence.experiment.label for evidence in everyone])
    axes.axhline(0, color=FAINT, linewidth=1, zorder=0)
    axes.set(title=f"LOO: lead of {learner}", ylabel="elpd ± 2 standard errors")


def regret(axes: Axes, lines: Mapping[str, Curves], title: str, by_block_type: bool = False) -> None:
    """Agents keep their colours from panel to panel, and two types of block differ by their dashes."""
    for place, (label, by_subject) in enumerate(lines.items()):
        if by_subject is None:
            continue
        colour = INK if by_block_type else _CURVE_COLOURS[place]
        mean, lower, upper = np.array([mean_of(by_subject[column])[:3] for column in by_subject]).T
        axes.fill_between(by_subject.columns, lower, upper, color=colour, alpha=0.13, linewidth=0)
        axes.plot(by_subject.columns, mean, "--" if by_block_type and not place else "-", color=colour, label=label)
    axes.set(title=title, xlabel="Free choice in the casino", ylabel="Regret")
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="x", integer=True, nbins=5)
    if axes.lines:
        axes.set_ylim(top=1.2 * axes.get_ylim()[1])
        axes.legend(fontsize=8.5, loc="upper right")
    else:
        axes.text(0.5, 0.5, "The log is missing", ha="center", color="#777777", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])

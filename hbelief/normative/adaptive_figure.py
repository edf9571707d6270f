"""Fitted subjects on their task's landscape, and what their bias gains them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hbelief._util.numerals import estimate
from hbelief.normative.figures import FOR_COLOUR_BAR, KEY, REWARD, heat_map
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import THIRD, colour, ink
from hbelief.report.names import Quantity, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.normative.adaptive_result import Adaptiveness

_BASELINES = {"best": "the best unbiased rate", "matched": "their mean rate"}


def _landscape_panel(
    ax: Axes, *, subjects: pd.DataFrame, draws: pd.DataFrame, centre: pd.Series, first: Quantity, second: Quantity,
    **landscape: Any,
) -> None:  # fmt: skip
    heat_map(ax, first=first, second=second, title="The landscape", **landscape)
    marks.points(
        ax, draws[second.code], draws[first.code], colour(THIRD), times=0.45, alpha=0.25, markeredgewidth=0, zorder=1
    )
    marks.subjects(ax, subjects[second.code], subjects[first.code], ink())
    marks.entry(ax, "Subjects", color=ink(), marker="o", alpha=0.6, markeredgewidth=0, linestyle="")
    marks.points(ax, centre[second.code], centre[first.code], colour(THIRD), "D", 1.2, label="Their mean")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=second.label, ylabel=first.label)


def _gains_panel(ax: Axes, *, gains: pd.DataFrame, summary: pd.DataFrame) -> None:
    for place, name in enumerate(summary.index):
        marks.cloud(ax, place, gains[f"gain_over_{name}"], ink())
    marks.intervals(
        ax, np.arange(len(summary)) + 0.3, summary.assign(mean=summary["gain"]), colour(THIRD), "y", "D", 1.5
    )
    marks.reference(ax, "y")
    marks.name_columns(ax, [f"Over {_BASELINES[name]}" for name in summary.index])
    ax.set(title="The gain from the bias", ylabel=f"Gain per free choice ({marks.REWARD})")


def on_the_landscape(
    found: Adaptiveness, others: str = "with the decision noise and every other parameter at the population’s mean"
) -> Chart:
    """`others` says what the landscape makes of the other parameters."""
    fitted, subjects, summary = found.fitted, found.subjects, found.summary
    pair, is_only_pair = fitted.learner.contrasts[0], len(fitted.learner.contrasts) == 1
    first, second = (quantity(code, fitted.learner) for code in (pair.first, pair.second))
    population = fitted.population.to_dataframe()
    draws = marks.some_of(population) if fitted.by_posterior else population.iloc[:0]
    shown = marks.some_of(subjects)
    caption = [
        f"Colour gives the {REWARD}, {others}.",
        KEY if is_only_pair else "The star is the best cell. The other pair keeps its bias, so no cell is unbiased.",
        f"The map has {len(shown)} of the subjects, taken at random." * (len(shown) < len(subjects)),
        "The green cloud is the posterior of the population’s mean rates." * fitted.by_posterior,
        f"The gains are over two unbiased learners. {marks.cloud_in_words(len(subjects))}",
        f"Bars are 95% {'credible' if fitted.by_posterior else 'confidence'} intervals of the mean gain."
        * bool(summary["lower"].notna().any()),
    ]
    gains = " and ".join(f"{estimate(gain)} over {_BASELINES[name]}" for name, gain in summary["gain"].items())
    return Chart(
        id="adaptive",
        title="The subjects on their task’s landscape",
        caption=" ".join(filter(None, caption)),
        alt=f"A heat map of reward over the two rates, with the subjects on it. Their mean gain is {gains}.",
        data=subjects.reset_index(),
        panels=[
            partial(
                _landscape_panel, subjects=shown, draws=draws, centre=population.mean(), first=first,
                second=second, by_batch=found.landscape["reward_by_batch"], rates=is_only_pair,
            ),
            partial(_gains_panel, gains=subjects, summary=summary),
        ],
        square=True,
        headroom=FOR_COLOUR_BAR,
    )  # fmt: skip

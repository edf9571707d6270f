"""The learning curve of a meta-RL training."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import colour, grey, thickness

_MEASURES = {
    "regret": ("Regret on a free trial of a training block", f"Mean regret ({marks.REWARD})"),
    "entropy": ("Entropy of the policy", "Entropy (nats)"),
}


def _panel(ax: Axes, *, values: pd.Series, title: str, label: str) -> None:
    window = max(1, len(values) // 50)
    ax.plot(values, color=grey(0.3), linewidth=thickness(0.4), label="Each episode")
    smooth = values.rolling(window, center=True, min_periods=1).mean()
    ax.plot(smooth, color=colour(0), label=f"Running mean of {window:,}")
    ax.update_datalim([(1, 0)])
    marks.whole_numbers(ax)
    ax.set(title=title, xlabel="Episode", ylabel=label, ylim=(0, None))


def learning_curve(curve: pd.DataFrame) -> Chart:
    panels = [
        partial(_panel, values=curve[name], title=title, label=label) for name, (title, label) in _MEASURES.items()
    ]
    return Chart(id="training", data=curve.reset_index(), panels=panels, height=1.9)

"""The learning curve of a meta-RL training."""

from pathlib import Path

import pandas as pd

from hbelief._util.files import atomically
from hbelief.report.drawing import COLOURS, FAINT, house_style, panels

_TITLES = {
    "regret": "Regret on a free trial of a training block",
    "entropy": "Entropy of the policy (nats)",
}


def write_learning_curve(curve: pd.DataFrame, path: Path) -> None:
    window = max(1, len(curve) // 50)
    smooth = curve.rolling(window, center=True, min_periods=1).mean()
    with house_style():
        figure, axes = panels(2, 3.2)
        for axis, (column, title) in zip(axes, _TITLES.items(), strict=True):
            axis.plot(curve[column], color=FAINT, linewidth=0.5, label="each episode")
            axis.plot(smooth[column], color=COLOURS[0], label=f"running mean of {window:,}")
            axis.update_datalim([(1, 0)])
            axis.set(title=title, xlabel="Episode", ylim=(0, None))
        axes[0].legend()
        with atomically(path) as temporary:
            figure.savefig(temporary, format="png", dpi=120, metadata={"Software": None})
